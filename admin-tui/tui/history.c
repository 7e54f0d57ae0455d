/* The audit trail, a page at a time, filtered by the helper. */

#include "base/wildcard.h"
#include "tui/views.h"

#define PAGE_ROWS 200

typedef struct {
    mce_panel_t panel;
    bool refiltered; /* the rows are those of an earlier filter */
    bool appending;  /* the request in flight is for an older page */
    bool complete;   /* there is no older page */
} history_t;

/* "caller:ci verdict:timeout some text" */
static void
put_filter(mce_buf_t *request, mce_str_t rest)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(2 * MCE_FIELD_MAX_BYTES);
    mce_str_t word;

    while (mce_str_next(&rest, ' ', &word)) {
        mce_str_t key = mce_str_before(word, ':');

        if (key.len < word.len && mce_words_have("caller server verdict", key))
        {
            mce_json_put_key(request, key);
            mce_json_put_str(request, NULL,
                             mce_str_slice(word, key.len + 1, word.len));

        } else {
            mce_buf_printf(&text, "%.*s ", MCE_STR_ARG(word));
        }
    }

    mce_json_put_str(request, "text", mce_str_trim(mce_buf_str(&text)));
}

/*
 * Load new entries only while the top row is selected, so that the list does
 * not move under a reader.
 */
static bool
ask(mce_panel_t *panel, mce_buf_t *request)
{
    history_t *history = (history_t *) panel;
    const mce_tui_table_t *table = &panel->table;
    bool at_top = table->selected == 0 || history->refiltered;

    history->appending = !at_top && !history->complete
                         && table->selected + PAGE_ROWS / 2 >= table->row_count;
    history->refiltered = false;
    panel->note = at_top ? NULL : "paused; g resumes";

    if (history->appending) {
        mce_json_put_raw(
            request, "before_seq",
            mce_json_get(table->rows[table->row_count - 1], "seq").raw);
    }

    put_filter(request, mce_buf_str(&panel->filter.text));
    mce_json_put_int(request, "limit", PAGE_ROWS);

    return at_top || history->appending;
}

static void
update(mce_panel_t *panel, mce_json_t rows)
{
    history_t *history = (history_t *) panel;
    mce_tui_table_t *table = &panel->table;
    bool at_top = table->selected == 0;

    history->complete = mce_json_count(rows) < PAGE_ROWS;

    if (history->appending) {
        history->complete |= !mce_tui_table_append(table, rows);
        return;
    }

    mce_tui_table_replace(table, rows);

    if (at_top) {
        mce_tui_table_act(table, MCE_DO_FIRST);
    }
}

static void
filter(mce_panel_t *panel)
{
    ((history_t *) panel)->refiltered = true;
    panel->load.due = true;
    mce_tui_table_act(&panel->table, MCE_DO_FIRST);
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    if (action == MCE_DO_OPEN) {
        return mce_panel_push(panel, &mce_execution_page, "id");
    }

    if (action == MCE_DO_SCRIPTS) {
        return mce_push(
            mce_panel_open(&mce_scripts_page, panel->paths, (mce_json_t){0}));
    }

    /* A move may come near the end of what is here, or back to the top. */
    panel->load.due = true;

    return MCE_EFFECT(UNHANDLED);
}

/* Only a part of the trail is here, so any other order would mislead. */
static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    (void) panel;

    return action != MCE_DO_SORT && action != MCE_DO_REVERSE;
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "open", MCE_BIND_CHANGE},
    {{'c'}, MCE_DO_SCRIPTS, "scripts", MCE_BIND_ONLINE},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_history_view = {
    .title = "History",
    .size = sizeof(history_t),
    .bindings = bindings,
    .operation = "audit.list",
    .topics = MCE_TOPIC_EXECUTIONS | MCE_TOPIC_APPROVALS,
    .listing = &mce_audit_listing,
    .advice = "Every execution, and every change by an admin, is kept here.",
    .filter_hint = "text, caller:NAME, server:NAME, verdict:WORD",
    .ask = ask,
    .update = update,
    .filter = filter,
    .act = act,
    .allows = allows,
};
