/* The writes that wait for an admin, each beside the script that asks. */

#include "tui/views.h"

typedef struct {
    mce_panel_t panel; /* whose pager has the request */
    mce_pager_t script;
    int table_rows;
    bool enlarged; /* the table has made way, and the keys scroll the rest */
    bool shown;    /* the selected request has come, and can be judged */
} approvals_t;

static const mce_form_spec_t approve_form = {
    .title = "Approve request",
    .operation = "approval.grant",
    .button = "Approve",
    .destructive = true,
};

static const mce_form_spec_t deny_form = {
    .title = "Deny request",
    .operation = "approval.deny",
    .button = "Deny",
    .inputs =
        (const mce_input_t[]){
            {"reason", "Reason", MCE_INPUT_TEXT,
             "The agent is told this, so say what it should do instead.", NULL,
             NULL, NULL},
            {0},
        },
};

static void
describe(mce_panel_t *panel, mce_json_t row)
{
    approvals_t *approvals = (approvals_t *) panel;
    mce_document_t *script = mce_pager_clear(&approvals->script);

    approvals->shown = !mce_json_is_unset(row);

    if (approvals->shown) {
        mce_report_request(&panel->pager.document, row);
        mce_report_script(script, row);

    } else {
        /* Another request must not slip into the place of one being read. */
        approvals->enlarged = false;
    }
}

static void
open_script(mce_panel_t *panel)
{
    mce_pager_init(&((approvals_t *) panel)->script);
}

static void
close_script(mce_panel_t *panel)
{
    mce_pager_clear(&((approvals_t *) panel)->script);
}

static void
update(mce_panel_t *panel, mce_json_t rows)
{
    approvals_t *approvals = (approvals_t *) panel;

    mce_tui_table_replace(&panel->table, rows);

    /* A request never changes, and its body may be large. */
    panel->detail.due = !approvals->shown;
}

static mce_effect_t
ask_admin(const mce_panel_t *panel, const mce_form_spec_t *spec)
{
    mce_effect_t effect = mce_form_confirm(panel, spec, "id", "");
    mce_json_t method = mce_panel_cell(panel, "method");

    mce_form_quote(effect.panel, MCE_TONE_STRONG,
                   mce_panel_cell(panel, "caller"));
    mce_form_say(effect.panel, MCE_TONE_PLAIN, " asks to send, once:\n");
    mce_form_quote(effect.panel, mce_value_tone(method), method);
    mce_form_say(effect.panel, MCE_TONE_PLAIN, " ");
    mce_form_quote(effect.panel, MCE_TONE_STRONG, mce_panel_cell(panel, "url"));

    return effect;
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    approvals_t *approvals = (approvals_t *) panel;

    if (action == MCE_DO_APPROVE || action == MCE_DO_DENY) {
        return ask_admin(panel,
                         action == MCE_DO_DENY ? &deny_form : &approve_form);
    }

    if (action == MCE_DO_OPEN || action == MCE_DO_DETAILS) {
        approvals->enlarged = action == MCE_DO_OPEN;
        panel->pager.top = 0;
        approvals->script.top = 0;
        return MCE_EFFECT(REDRAW);
    }

    if (approvals->enlarged && mce_pager_act(&panel->pager, action)) {
        mce_pager_act(&approvals->script, action);
        return MCE_EFFECT(REDRAW);
    }

    return MCE_EFFECT(UNHANDLED);
}

static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    const approvals_t *approvals = (const approvals_t *) panel;

    switch (action) {
    case MCE_DO_APPROVE:
        return approvals->shown;

    case MCE_DO_DETAILS:
        return approvals->enlarged;

    case MCE_DO_OPEN:
    case MCE_DO_FILTER:
    case MCE_DO_SORT:
    case MCE_DO_REVERSE:
        return !approvals->enlarged;

    default:
        return true;
    }
}

static void
place(mce_panel_t *panel, mce_canvas_t canvas)
{
    approvals_t *approvals = (approvals_t *) panel;
    int count = (int) panel->table.shown_count;
    int y = count == 0 ? canvas.height : MCE_MIN(count + 3, canvas.height / 3);
    int half = canvas.width / 2;

    y = approvals->enlarged ? 0 : y;
    approvals->table_rows = y;

    mce_tui_table_place(&panel->table, mce_canvas_inside(mce_canvas_part(
                                           canvas, 0, 0, canvas.width, y)));
    mce_pager_place(&panel->pager, mce_canvas_inside(mce_canvas_part(
                                       canvas, 0, y, half, canvas.height)));
    mce_pager_place(&approvals->script,
                    mce_canvas_inside(mce_canvas_part(
                        canvas, half, y, canvas.width, canvas.height)));
}

static void
draw(const mce_panel_t *panel)
{
    const approvals_t *approvals = (const approvals_t *) panel;
    mce_canvas_t canvas = panel->canvas;

    if (approvals->table_rows > 0) {
        mce_panel_draw_table(panel, mce_canvas_part(canvas, 0, 0, canvas.width,
                                                    approvals->table_rows));
    }

    if (approvals->table_rows < canvas.height) {
        mce_pager_draw_boxed(&panel->pager, MCE_STR("Request"));
        mce_pager_draw_boxed(&approvals->script, MCE_STR("Script"));
    }
}

static const mce_binding_t bindings[] = {
    {{'a'}, MCE_DO_APPROVE, "approve", MCE_BIND_CHANGE},
    {{'d'}, MCE_DO_DENY, "deny", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "read all", MCE_BIND_ROW},
    {{MCE_PRESS_ESCAPE}, MCE_DO_DETAILS, "back", 0},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_approvals_view = {
    .title = "Approvals",
    .size = sizeof(approvals_t),
    .bindings = bindings,
    .operation = "approval.list",
    .topics = MCE_TOPIC_APPROVALS,
    .listing = &mce_approval_listing,
    .advice = "Writes wait here when a server's policy for them is ask.",
    .detail_operation = "approval.list",
    .open = open_script,
    .update = update,
    .describe = describe,
    .act = act,
    .allows = allows,
    .place = place,
    .draw = draw,
    .close = close_script,
};
