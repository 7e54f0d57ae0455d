/* mce admin: one loop over the terminal, the helper and signals. */

#include "tui/console.h"

#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "tui/views.h"

#define TICK_MS        1000
#define NOTICE_MS      10000
#define FIRST_REPLY_MS 1000

void
mce_console_notify(mce_console_t *console, mce_tone_t tone, mce_str_t text)
{
    mce_document_add(mce_pager_clear(&console->notice), tone, text);
    console->notice_until_ms = mce_clock_steady_ms() + NOTICE_MS;
}

static void
pop(mce_console_t *console)
{
    mce_panel_t *panel = console->top;

    if (panel->parent != NULL) {
        console->top = panel->parent;
        mce_panel_close(panel);
    }
}

static void
push(mce_console_t *console, mce_panel_t *panel)
{
    if (panel == NULL) {
        mce_console_notify(console, MCE_TONE_BAD, MCE_STR("out of memory"));
        return;
    }

    panel->parent = console->top;
    console->top = panel;
    console->filtering = false;
}

void
mce_console_apply(mce_console_t *console, mce_effect_t effect)
{
    if (effect.kind == MCE_EFFECT_POP || effect.kind == MCE_EFFECT_REPLACE) {
        pop(console);
    }

    if (effect.kind == MCE_EFFECT_PUSH || effect.kind == MCE_EFFECT_REPLACE) {
        push(console, effect.panel);
    }

    if (effect.kind == MCE_EFFECT_SEND) {
        mce_traffic_send(console, console->top);
    }
}

static void
go_to_view(mce_console_t *console, size_t view)
{
    while (console->top->parent != NULL) {
        pop(console);
    }

    console->view = view % MCE_VIEW_COUNT;
    console->top = console->views[console->view];
    console->top->load.due = true;
}

static void
go_back(mce_console_t *console)
{
    mce_panel_t *panel = console->top;

    if (panel->filter.text.len > 0) {
        mce_field_set(&panel->filter, MCE_STR_EMPTY);
        mce_panel_filter(panel);

    } else if (!console->filtering) {
        pop(console);
    }

    console->filtering = false;
}

static void
act(mce_console_t *console, mce_action_t action, uint32_t press)
{
    if (console->filtering && action == MCE_DO_OPEN) {
        console->filtering = false;
        return;
    }

    mce_effect_t effect = mce_panel_act(console->top, action);

    if (effect.kind != MCE_EFFECT_UNHANDLED) {
        mce_console_apply(console, effect);
        return;
    }

    switch (action) {
    case MCE_DO_FILTER:
        console->filtering = true;
        break;

    case MCE_DO_BACK:
        go_back(console);
        break;

    case MCE_DO_HELP:
        push(console, mce_keymap_help(console));
        break;

    case MCE_DO_REPAINT:
        mce_terminal_repaint();
        break;

    case MCE_DO_GO_TO_VIEW:
        go_to_view(console, press - '1');
        break;

    case MCE_DO_NEXT_VIEW:
        go_to_view(console, console->view + 1);
        break;

    case MCE_DO_PREVIOUS_VIEW:
        go_to_view(console, console->view + MCE_VIEW_COUNT - 1);
        break;

    default:
        console->quitting = action == MCE_DO_QUIT;
    }
}

static void
type(mce_console_t *console, uint32_t press)
{
    mce_panel_t *panel = console->top;

    if (panel->ops->type != NULL) {
        panel->ops->type(panel, press);

    } else if (console->filtering && mce_field_press(&panel->filter, press)) {
        mce_panel_filter(panel);
    }
}

static void
handle_press(mce_console_t *console, uint32_t press)
{
    const mce_binding_t *bindings[MCE_MAX_BINDINGS];
    size_t count = console->pasting ? 0 : mce_keymap_collect(console, bindings);

    if (press == MCE_PRESS_PASTE_BEGIN || press == MCE_PRESS_PASTE_END
        || press == MCE_PRESS_ESCAPE)
    {
        console->pasting = press == MCE_PRESS_PASTE_BEGIN;
    }

    mce_pager_clear(&console->notice);

    for (size_t i = 0; i < count; i++) {
        if (mce_binding_has(bindings[i], press)) {
            act(console, bindings[i]->action, press);
            return;
        }
    }

    type(console, press);
}

static void
read_presses(mce_console_t *console)
{
    uint32_t press;

    while (!console->quitting
           && (press = mce_terminal_read()) != MCE_PRESS_NONE) {
        handle_press(console, press);
    }
}

static int
wait_and_serve(mce_console_t *console, int64_t timeout_ms, mce_err_t *err)
{
    struct pollfd sources[] = {
        {STDIN_FILENO, POLLIN, 0},
        {mce_terminal_signal_fd(), POLLIN, 0},
        {console->client.fd, mce_client_interest(&console->client), 0},
    };

    if (poll(sources, MCE_COUNT(sources), (int) MCE_MAX(timeout_ms, 0)) == -1) {
        return errno == EINTR ? MCE_OK : mce_fail_errno(err, "wait for input");
    }

    /* Keys come first: they were pressed on what the screen shows now. */
    if (sources[0].revents == POLLIN) {
        read_presses(console);
    }

    if ((sources[0].revents & ~POLLIN) != 0
        || (sources[1].revents != 0 && !mce_terminal_handle_signal()))
    {
        console->quitting = true;
    }

    if (sources[2].revents != 0) {
        mce_traffic_serve(console);
    }

    return MCE_OK;
}

static int
loop(mce_console_t *console, mce_err_t *err)
{
    int64_t tick_ms = 0;

    while (!console->quitting) {
        int64_t now_ms = mce_clock_steady_ms();

        if (now_ms >= tick_ms) {
            mce_traffic_tick(console);
            tick_ms = now_ms + TICK_MS;
        }

        if (now_ms >= console->notice_until_ms) {
            mce_pager_clear(&console->notice);
        }

        mce_traffic_fetch(console);
        mce_screen_show(console);

        if (wait_and_serve(console, tick_ms - now_ms, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
open_views(mce_console_t *console, mce_err_t *err)
{
    static const mce_panel_ops_t *const views[MCE_VIEW_COUNT] = {
        &mce_overview_view,   &mce_servers_view,   &mce_credentials_view,
        &mce_executions_view, &mce_approvals_view, &mce_keys_view,
        &mce_history_view,
    };

    for (size_t i = 0; i < MCE_VIEW_COUNT; i++) {
        console->views[i] =
            mce_panel_open(views[i], console->paths, (mce_json_t){0});

        if (console->views[i] == NULL) {
            return mce_fail_memory(err);
        }
    }

    console->top = console->views[0];

    return MCE_OK;
}

static void
close_console(mce_console_t *console)
{
    if (console->top != NULL) {
        go_to_view(console, 0);
    }

    for (size_t i = 0; i < MCE_VIEW_COUNT && console->views[i] != NULL; i++) {
        mce_panel_close(console->views[i]);
    }

    mce_pager_clear(&console->notice);
    mce_client_close(&console->client);
}

/* A refusal's hint is of more use at the shell than on a screen. */
static bool
is_refused(const mce_paths_t *paths, mce_err_t *err)
{
    mce_auto_client mce_client_t client = MCE_CLIENT;
    mce_auto_buf mce_buf_t request = mce_request_begin("status");
    mce_json_t status;

    return (mce_client_open(&client, paths, err) != MCE_OK
            || mce_client_call(&client, &request, MCE_STR_EMPTY, FIRST_REPLY_MS,
                               &status, err)
                   != MCE_OK)
           && err->code == MCE_E_DENIED;
}

int
mce_console_run(const mce_paths_t *paths, mce_err_t *err)
{
    __attribute__((cleanup(close_console))) mce_console_t console = {
        .paths = paths,
        .client = MCE_CLIENT,
    };

    mce_pager_init(&console.notice);

    if (is_refused(paths, err) || open_views(&console, err) != MCE_OK
        || mce_terminal_open(err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    int status = loop(&console, err);

    mce_terminal_close();

    return status;
}
