/* The scripts that are tools, and those that callers have saved or cached. */

#include "tui/views.h"

static const mce_form_spec_t remove_form = {
    .title = "Remove script",
    .operation = "script.remove",
    .button = "Remove",
    .destructive = true,
};

static const mce_input_t publish_inputs[] = {
    {"name", "Name", MCE_INPUT_TEXT,
     "Of the tool, and of its file in scripts/.", NULL, NULL, NULL},
    {"replace", "Replace", MCE_INPUT_SWITCH, "Overwrite a file of that name.",
     NULL, NULL, NULL},
    {0},
};

static const mce_form_spec_t publish_form = {
    .title = "Publish script",
    .operation = "script.publish",
    .button = "Publish",
    .inputs = publish_inputs,
};

static const mce_form_spec_t clear_form = {
    .title = "Empty the script cache",
    .operation = "cache.remove",
    .button = "Empty",
    .destructive = true,
};

static const mce_panel_ops_t script_page = {
    .title = "Script",
    .operation = "script.show",
    .subject_key = "id",
    .report = mce_report_kept_script,
};

static mce_effect_t
confirm_clear(const mce_panel_t *panel)
{
    mce_panel_t *form = mce_form_open(&clear_form, panel->paths,
                                      (mce_json_t){0}, (mce_json_t){0});

    mce_form_carry(form, "all", (mce_json_t){MCE_STR("true")});
    mce_form_say(
        form, MCE_TONE_PLAIN,
        "Every caller will have to send its scripts again. Saved ones and tools stay.");

    return mce_push(form);
}

static mce_effect_t
confirm_publish(const mce_panel_t *panel)
{
    mce_json_t id = mce_panel_cell(panel, "id");

    mce_panel_t *form = mce_form_open(&publish_form, panel->paths, id,
                                      mce_tui_table_selected(&panel->table));

    mce_form_carry(form, "id", id);
    mce_form_say(
        form, MCE_TONE_PLAIN,
        "It becomes a tool for every caller whose scope covers its imports.");

    return mce_push(form);
}

static bool
is_tool(const mce_panel_t *panel)
{
    return mce_json_is(mce_panel_cell(panel, "kind"), "tool");
}

static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    return action != MCE_DO_ADD || !is_tool(panel);
}

static bool
ask(mce_panel_t *panel, mce_buf_t *request)
{
    (void) panel;

    mce_json_put_bool(request, "all", true);

    return true;
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    switch (action) {
    case MCE_DO_OPEN:
        return mce_panel_push(panel, &script_page, "id");

    case MCE_DO_REMOVE:
        return mce_form_confirm(
            panel, &remove_form, "id",
            is_tool(panel)
                ? "Its file is deleted, and no caller has the tool any more."
                : "Its caller will have to send it again.");

    case MCE_DO_ADD:
        return confirm_publish(panel);

    case MCE_DO_REMOVE_ALL:
        return confirm_clear(panel);

    default:
        return MCE_EFFECT(UNHANDLED);
    }
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "open", MCE_BIND_CHANGE},
    {{'p'}, MCE_DO_ADD, "publish", MCE_BIND_CHANGE},
    {{'x'}, MCE_DO_REMOVE, "remove", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{'X'},
     MCE_DO_REMOVE_ALL,
     "empty cache",
     MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_scripts_page = {
    .title = "Scripts",
    .bindings = bindings,
    .operation = "script.list",
    .topics = MCE_TOPIC_EXECUTIONS | MCE_TOPIC_SERVERS,
    .listing = &mce_script_listing,
    .advice =
        "A script that succeeds is cached, and a file scripts/NAME.py is a tool.",
    .report = mce_report_kept_script,
    .detail_title = "Script",
    .detail_operation = "script.show",
    .ask = ask,
    .allows = allows,
    .act = act,
};
