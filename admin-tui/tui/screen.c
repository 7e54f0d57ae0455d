/* What surrounds the panels: state, views, a notice and the keys. */

#include <inttypes.h>
#include <string.h>

#include "base/clock.h"
#include "tui/console.h"

#define MIN_WIDTH       60
#define MIN_HEIGHT      16
#define HEADER_ROWS     2
#define MAX_NOTICE_ROWS 4
#define STALE_MS        3000
#define APPROVALS_VIEW  4

static int64_t
silence_ms(const mce_console_t *console)
{
    bool asked = console->heartbeat.tag != 0 || !console->client.welcomed;
    int64_t elapsed_ms = mce_clock_steady_ms() - console->heard_ms;

    return asked && elapsed_ms > STALE_MS ? elapsed_ms : 0;
}

static int
draw_state(const mce_console_t *console, mce_canvas_t line)
{
    mce_tone_t tone = console->healthy ? MCE_TONE_GOOD : MCE_TONE_ALARM;
    const char *state = console->healthy ? mce_glyph(" ● healthy ", " healthy ")
                                         : " UNHEALTHY ";

    if (console->client.fd == -1) {
        tone = MCE_TONE_ALARM;
        state = " DISCONNECTED ";

    } else if (silence_ms(console) > 0) {
        tone = MCE_TONE_ATTENTION;
        state = " STALE ";

    } else if (!console->client.welcomed || !console->views[0]->loaded) {
        tone = MCE_TONE_DIM;
        state = " connecting ";
    }

    return mce_canvas_right(line, line.width, 0, tone, mce_str(state));
}

static void
draw_header(const mce_console_t *console, mce_canvas_t line)
{
    mce_auto_buf mce_buf_t flag = MCE_BUF(128);
    int end_x = draw_state(console, line) - 1;

    if (console->approvals > 0) {
        mce_buf_printf(&flag, " %" PRId64 " waiting for approval ",
                       console->approvals);
        end_x = mce_canvas_right(line, end_x, 0, MCE_TONE_ATTENTION,
                                 mce_buf_str(&flag));
    }

    line = mce_canvas_part(line, 0, 0, end_x - 1, 1);

    int x = mce_canvas_text(line, 1, 0, MCE_TONE_HEADING, MCE_STR("MCE"));

    mce_canvas_text(line, x + 2, 0, MCE_TONE_DIM, mce_str(console->paths->dir));
}

static void
draw_views(const mce_console_t *console, mce_canvas_t line)
{
    bool wide = line.width >= 86;
    bool narrow = line.width < 78;
    int x = 0;

    for (size_t i = 0; i < MCE_VIEW_COUNT; i++) {
        bool current = i == console->view;
        bool flagged = i == APPROVALS_VIEW && console->approvals > 0;
        mce_tone_t tone = flagged ? MCE_TONE_WARNING : MCE_TONE_PLAIN;
        int len = narrow && !current ? 4 : INT8_MAX;

        x = mce_canvas_printf(
            line, x, 0, current ? MCE_TONE_SELECTED : MCE_TONE_DIM, "%s%zu%c",
            current || x == 0 ? " " : "", i + 1, wide ? ' ' : ':');
        x = mce_canvas_printf(line, x, 0, current ? MCE_TONE_SELECTED : tone,
                              "%.*s", len, console->views[i]->ops->title);

        /* On a narrow screen, neighbours share the blank between them. */
        if (wide || i + 1 != console->view) {
            x = mce_canvas_text(line, x, 0, current ? MCE_TONE_SELECTED : tone,
                                MCE_STR(" "));
        }

        x += wide && i + 1 != console->view;
    }
}

/* From the left, or ending at the right.  False if it does not fit. */
static bool
draw_hint(mce_canvas_t *line, const mce_binding_t *binding, bool right)
{
    mce_auto_buf mce_buf_t key = MCE_BUF(64);
    bool destructive = binding->flags & MCE_BIND_DESTRUCTIVE;

    mce_press_name(&key, binding->presses[0]);

    int width = (int) (key.len + strlen(binding->hint)) + 3;

    if (width > line->width) {
        return false;
    }

    int x = mce_canvas_text(*line, right ? line->width - width + 1 : 1, 0,
                            destructive ? MCE_TONE_BAD : MCE_TONE_HEADING,
                            mce_buf_str(&key));

    mce_canvas_text(*line, x + 1, 0, MCE_TONE_PLAIN, mce_str(binding->hint));
    *line =
        mce_canvas_part(*line, right ? 0 : width, 0, line->width - width, 1);

    return true;
}

static bool
is_anchored(const mce_binding_t *binding)
{
    return binding->action == MCE_DO_HELP || binding->action == MCE_DO_QUIT;
}

static void
draw_footer(const mce_console_t *console, mce_canvas_t line)
{
    const mce_binding_t *bindings[MCE_MAX_BINDINGS];
    size_t count = mce_keymap_collect(console, bindings);

    for (; count > 0 && is_anchored(bindings[count - 1]); count--) {
        draw_hint(&line, bindings[count - 1], true);
    }

    for (size_t i = 0; i < count; i++) {
        if (!(bindings[i]->flags & MCE_BIND_HELP_ONLY)
            && !draw_hint(&line, bindings[i], false))
        {
            break;
        }
    }
}

static void
draw_filter(const mce_panel_t *panel, mce_canvas_t line)
{
    mce_canvas_text(line, 0, 0, MCE_TONE_HEADING, MCE_STR("/"));
    line = mce_canvas_part(line, 1, 0, line.width, 1);
    mce_field_draw(&panel->filter, line, MCE_TONE_PLAIN, false, true);

    if (panel->filter.text.len == 0) {
        mce_canvas_text(line, 1, 0, MCE_TONE_DIM,
                        mce_str(panel->ops->filter_hint));
    }
}

/* A lasting problem, which is shown in place of any brief notice. */
static bool
write_problem(mce_document_t *document, const mce_console_t *console)
{
    if (console->client.fd == -1) {
        mce_document_printf(document, MCE_TONE_BAD,
                            "Disconnected: %s. Retrying; what is shown is old.",
                            console->offline.message);

    } else if (silence_ms(console) > 0) {
        mce_document_printf(document, MCE_TONE_WARNING,
                            "The helper has not answered for %" PRId64
                            " s; what is shown is old. See its log.",
                            silence_ms(console) / 1000);

    } else {
        mce_document_add(document, MCE_TONE_BAD,
                         mce_str(console->top->fault.message));
    }

    return document->text.len > 0;
}

/* Above the footer.  Returns the number of rows that it took. */
static int
show_notice(mce_console_t *console, mce_canvas_t screen)
{
    mce_pager_t problem;
    int width = screen.width - 2;

    if (console->filtering) {
        draw_filter(console->top,
                    mce_canvas_part(screen, 1, screen.height - 2, width, 1));
        return 1;
    }

    mce_pager_init(&problem);

    mce_pager_t *notice =
        write_problem(&problem.document, console) ? &problem : &console->notice;
    int lines = mce_pager_wrap(notice, width);
    int rows = MCE_MAX(MCE_MIN(lines, MAX_NOTICE_ROWS), 1);

    mce_pager_place(notice, mce_canvas_part(screen, 1, screen.height - 1 - rows,
                                            width, rows));
    mce_pager_draw(notice);
    mce_pager_clear(&problem);

    return rows;
}

static void
show_panel(mce_panel_t *panel, mce_canvas_t canvas)
{
    if (panel->ops->type != NULL) {
        mce_panel_place(panel->parent, canvas);
        mce_panel_draw(panel->parent);
        mce_terminal_fade(canvas);
    }

    mce_panel_place(panel, canvas);
    mce_panel_draw(panel);
}

void
mce_screen_show(mce_console_t *console)
{
    mce_canvas_t screen = mce_terminal_begin();
    int width = screen.width;

    if (width < MIN_WIDTH || screen.height < MIN_HEIGHT) {
        mce_canvas_text(screen, 0, 0, MCE_TONE_STRONG,
                        MCE_STR("The window is too small."));
        mce_canvas_printf(screen, 0, 1, MCE_TONE_PLAIN,
                          "It needs %dx%d, and is %dx%d.", MIN_WIDTH,
                          MIN_HEIGHT, width, screen.height);
        mce_terminal_end();
        return;
    }

    int body_rows =
        screen.height - HEADER_ROWS - show_notice(console, screen) - 1;

    draw_header(console, mce_canvas_part(screen, 0, 0, width, 1));
    draw_views(console, mce_canvas_part(screen, 0, 1, width, 1));
    show_panel(console->top,
               mce_canvas_part(screen, 0, HEADER_ROWS, width, body_rows));
    draw_footer(console,
                mce_canvas_part(screen, 0, screen.height - 1, width, 1));
    mce_terminal_end();
}
