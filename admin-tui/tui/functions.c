/* Functions as an agent sees them, read from the view and not the helper. */

#include "client/functions.h"

#include "tui/views.h"

#define ROWS_MAX_BYTES (128 << 20)

typedef struct {
    mce_panel_t panel;
    mce_view_t *view;
} functions_t;

static void
search(mce_panel_t *panel)
{
    const mce_view_t *view = ((functions_t *) panel)->view;
    mce_auto_buf mce_buf_t rows = MCE_BUF(ROWS_MAX_BYTES);
    const mce_compiled_server_t *server = NULL;
    mce_err_t *fault = &panel->fault;

    if (view == NULL) {
        return;
    }

    fault->message[0] = '\0';

    if (panel->subject.len > 0) {
        server = mce_functions_server(view, panel->subject, fault);
    }

    if (fault->message[0] != '\0'
        || mce_functions_put(&rows, view, server,
                             mce_buf_str(&panel->filter.text), fault)
               != MCE_OK)
    {
        mce_buf_truncate(&rows, 0);
    }

    mce_tui_table_replace(&panel->table, (mce_json_t){mce_buf_str(&rows)});
}

static void
filter(mce_panel_t *panel)
{
    search(panel);
    mce_tui_table_act(&panel->table, MCE_DO_FIRST);
}

static void
close_view(mce_panel_t *panel)
{
    mce_view_release(((functions_t *) panel)->view);
}

static void
update(mce_panel_t *panel, mce_json_t answer)
{
    functions_t *functions = (functions_t *) panel;

    (void) answer;

    if (functions->view == NULL
        || !mce_view_is_current(functions->view, panel->paths))
    {
        close_view(panel);
        functions->view = mce_view_open(panel->paths, &panel->fault);
    }

    search(panel);
}

static void
write_docs(mce_document_t *document, const mce_view_t *view, mce_json_t row)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(1 << 20);
    mce_str_t module = mce_json_get_str(row, "server", &arena);
    mce_str_t name = mce_json_get_str(row, "name", &arena);
    const mce_compiled_server_t *server =
        view ? mce_view_find(view, module) : NULL;
    mce_err_t err;

    if (server != NULL
        && mce_functions_describe(document, server, name, &err) != MCE_OK)
    {
        mce_document_add(document, MCE_TONE_BAD, mce_str(err.message));
    }
}

static void
describe(mce_panel_t *panel, mce_json_t row)
{
    write_docs(&panel->pager.document, ((functions_t *) panel)->view, row);
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    static const mce_panel_ops_t docs_page = {.title = "Function"};

    if (action != MCE_DO_OPEN) {
        return MCE_EFFECT(UNHANDLED);
    }

    mce_effect_t effect = mce_panel_push(panel, &docs_page, "id");

    if (effect.panel != NULL) {
        write_docs(&effect.panel->pager.document, ((functions_t *) panel)->view,
                   mce_tui_table_selected(&panel->table));
    }

    return effect;
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "read", MCE_BIND_ROW},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_functions_page = {
    .title = "Functions",
    .size = sizeof(functions_t),
    .bindings = bindings,
    .topics = MCE_TOPIC_SERVERS,
    .listing = &mce_function_listing,
    .filter_hint = "everyday words, ranked as for an agent's search_functions",
    .detail_title = "As an agent reads it",
    .update = update,
    .describe = describe,
    .filter = filter,
    .act = act,
    .close = close_view,
};
