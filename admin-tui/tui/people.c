/* The people who sign in. */

#include "tui/views.h"

static const mce_form_spec_t block_form = {
    .title = "Block person",
    .operation = "person.block",
    .button = "Block",
    .destructive = true,
};

static const mce_form_spec_t unblock_form = {
    .title = "Unblock person",
    .operation = "person.unblock",
    .button = "Unblock",
};

/* Names need not be unique, so the request carries the id. */
static mce_effect_t
confirm(const mce_panel_t *panel, const mce_form_spec_t *spec)
{
    mce_panel_t *form = mce_form_open(
        spec, panel->paths, mce_panel_cell(panel, "name"), (mce_json_t){0});

    mce_form_carry(form, "name", mce_panel_cell(panel, "id"));

    return mce_push(form);
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    switch (action) {
    case MCE_DO_REMOVE:
        return confirm(panel, &block_form);

    case MCE_DO_EDIT:
        return confirm(panel, &unblock_form);

    default:
        return MCE_EFFECT(UNHANDLED);
    }
}

static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    bool blocked = mce_json_is(mce_panel_cell(panel, "state"), "blocked");

    return action != (blocked ? MCE_DO_REMOVE : MCE_DO_EDIT);
}

static const mce_binding_t bindings[] = {
    {{'x'}, MCE_DO_REMOVE, "block", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{'u'}, MCE_DO_EDIT, "unblock", MCE_BIND_CHANGE},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_people_page = {
    .title = "People",
    .bindings = bindings,
    .operation = "person.list",
    .topics = MCE_TOPIC_SERVERS | MCE_TOPIC_EXECUTIONS,
    .listing = &mce_person_listing,
    .advice = "With MCE_OIDC_ISSUER set, each appears at their first script.",
    .act = act,
    .allows = allows,
};
