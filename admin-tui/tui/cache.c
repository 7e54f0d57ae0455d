/* The scripts that callers can run again by their ids. */

#include "tui/views.h"

static const mce_form_spec_t remove_form = {
    .title = "Remove script",
    .operation = "cache.remove",
    .button = "Remove",
    .destructive = true,
};

static const mce_form_spec_t clear_form = {
    .title = "Empty the script cache",
    .operation = "cache.remove",
    .button = "Empty",
    .destructive = true,
};

static const mce_panel_ops_t script_page = {
    .title = "Script",
    .operation = "cache.list",
    .subject_key = "id",
    .report = mce_report_script,
};

static mce_effect_t
confirm_clear(const mce_panel_t *panel)
{
    mce_panel_t *form = mce_form_open(&clear_form, panel->paths,
                                      (mce_json_t){0}, (mce_json_t){0});

    mce_form_carry(form, "all", (mce_json_t){MCE_STR("true")});
    mce_form_say(form, MCE_TONE_PLAIN,
                 "Every caller will have to send its scripts again.");

    return mce_push(form);
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    switch (action) {
    case MCE_DO_OPEN:
        return mce_panel_push(panel, &script_page, "id");

    case MCE_DO_REMOVE:
        return mce_form_confirm(panel, &remove_form, "id",
                                "Its caller will have to send it again.");

    case MCE_DO_REMOVE_ALL:
        return confirm_clear(panel);

    default:
        return MCE_EFFECT(UNHANDLED);
    }
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "open", MCE_BIND_CHANGE},
    {{'x'}, MCE_DO_REMOVE, "remove", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{'X'}, MCE_DO_REMOVE_ALL, "empty", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_cache_page = {
    .title = "Script cache",
    .bindings = bindings,
    .operation = "cache.list",
    .topics = MCE_TOPIC_EXECUTIONS,
    .listing = &mce_script_listing,
    .advice = "A script that succeeds is kept for run_cached_code.",
    .report = mce_report_script,
    .detail_title = "Script",
    .detail_operation = "cache.list",
    .act = act,
};
