/* The live executions, followed by those that have just ended. */

#include "tui/views.h"

#define RECENT_ROWS 100

static const mce_form_spec_t kill_form = {
    .title = "Kill execution",
    .operation = "execution.kill",
    .button = "Kill",
    .destructive = true,
};

static mce_effect_t
confirm_kill(const mce_panel_t *panel, mce_json_t id, mce_json_t row)
{
    mce_panel_t *form =
        mce_form_open(&kill_form, panel->paths, id, (mce_json_t){0});

    mce_form_carry(form, "id", id);
    mce_form_quote(form, MCE_TONE_STRONG, mce_json_get(row, "caller"));
    mce_form_say(form, MCE_TONE_PLAIN, ": ");
    mce_form_quote(form, MCE_TONE_PLAIN, mce_json_get(row, "description"));
    mce_form_say(form, MCE_TONE_PLAIN,
                 "\n\nIts client is told that you ended it. A write that is "
                 "already on its way still arrives.");

    return mce_push(form);
}

static bool
is_live(const mce_panel_t *panel)
{
    return mce_json_is_unset(mce_panel_cell(panel, "duration_ms"));
}

static bool
ask(mce_panel_t *panel, mce_buf_t *request)
{
    (void) panel;

    mce_json_put_bool(request, "recent", true);
    mce_json_put_int(request, "limit", RECENT_ROWS);

    return true;
}

/* The selection keeps to the top until it is on a live one, or is moved. */
static void
update(mce_panel_t *panel, mce_json_t rows)
{
    bool following = panel->table.selected == 0 && !is_live(panel);

    mce_tui_table_replace(&panel->table, rows);

    if (following) {
        mce_tui_table_act(&panel->table, MCE_DO_FIRST);
    }
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    if (action == MCE_DO_REMOVE) {
        return confirm_kill(panel, mce_panel_cell(panel, "id"),
                            mce_tui_table_selected(&panel->table));
    }

    return action == MCE_DO_OPEN
               ? mce_panel_push(panel, &mce_execution_page, "id")
               : MCE_EFFECT(UNHANDLED);
}

static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    return action != MCE_DO_REMOVE || is_live(panel);
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "open", MCE_BIND_CHANGE},
    {{'x'}, MCE_DO_REMOVE, "kill", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_executions_view = {
    .title = "Executions",
    .bindings = bindings,
    .operation = "execution.list",
    .topics = MCE_TOPIC_EXECUTIONS | MCE_TOPIC_APPROVALS,
    .listing = &mce_execution_listing,
    .advice = "Scripts appear here as agents, or \"mce run\", send them.",
    .report = mce_report_calls,
    .detail_title = "API calls",
    .detail_operation = "execution.show",
    .ask = ask,
    .update = update,
    .act = act,
    .allows = allows,
};

const mce_panel_ops_t mce_execution_page = {
    .title = "Entry",
    .operation = "execution.show",
    .topics = MCE_TOPIC_EXECUTIONS | MCE_TOPIC_APPROVALS,
    .subject_key = "id",
    .report = mce_report_execution,
};
