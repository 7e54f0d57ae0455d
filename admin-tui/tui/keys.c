/* The callers' keys. */

#include "tui/views.h"

/* clang-format off */
#define SCOPE_INPUTS                                                           \
    {"servers", "Servers", MCE_INPUT_TEXT,                                     \
     "Such as github:read,jira. Empty, or *, is all of them.",                 \
     NULL, NULL, NULL},                                                        \
    {"read_only", "Read-only", MCE_INPUT_SWITCH,                               \
     "If yes, it writes to no server. Space changes it.", NULL, NULL, NULL}
/* clang-format on */

static mce_panel_t *
show_once(const mce_panel_t *form, mce_json_t answer)
{
    static const mce_panel_ops_t ops = {.title = "New key"};
    mce_panel_t *page =
        mce_panel_open(&ops, form->paths, mce_json_get(answer, "name"));

    if (page != NULL) {
        mce_document_t *document = &page->pager.document;

        mce_document_add(document, MCE_TONE_WARNING,
                         MCE_STR("\nCopy it now. Only its hash is kept, so it "
                                 "cannot be shown again.\n\n"));
        mce_document_value(document, MCE_TONE_STRONG,
                           mce_json_get(answer, "key"));
        mce_document_add(document, MCE_TONE_DIM,
                         MCE_STR("\n\nA client sends it in the header "
                                 "\"Authorization: Bearer KEY\"."));
    }

    return page;
}

static const mce_form_spec_t add_form = {
    .title = "Create a key",
    .operation = "key.add",
    .button = "Create",
    .inputs =
        (const mce_input_t[]){
            {"name", "Name", MCE_INPUT_TEXT,
             "Who holds it, as the audit trail will say.", NULL, NULL, NULL},
            SCOPE_INPUTS,
            {"expires", "Expires", MCE_INPUT_TEXT,
             "Such as 12h, 30d or 2027-01-31. Empty is never.", NULL, NULL,
             NULL},
            {0},
        },
    .next = show_once,
};

static const mce_form_spec_t scope_form = {
    .title = "Scope of key",
    .operation = "key.scope",
    .button = "Save",
    .inputs = (const mce_input_t[]){SCOPE_INPUTS, {0}},
};

static const mce_form_spec_t revoke_form = {
    .title = "Revoke key",
    .operation = "key.revoke",
    .button = "Revoke",
    .destructive = true,
};

static mce_effect_t
edit_scope(const mce_panel_t *panel)
{
    mce_auto_buf mce_buf_t values = MCE_BUF(MCE_FIELD_MAX_BYTES);
    mce_json_t name = mce_panel_cell(panel, "name");

    mce_json_begin_object(&values, NULL);
    mce_json_put_raw(&values, "servers", mce_panel_cell(panel, "scope").raw);
    mce_json_end_object(&values);

    /* An empty form would offer the key every server. */
    mce_panel_t *form = values.failed
                            ? NULL
                            : mce_form_open(&scope_form, panel->paths, name,
                                            (mce_json_t){mce_buf_str(&values)});

    mce_form_carry(form, "name", name);

    return mce_push(form);
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    switch (action) {
    case MCE_DO_ADD:
        return mce_push(mce_form_open(&add_form, panel->paths, (mce_json_t){0},
                                      (mce_json_t){0}));

    case MCE_DO_PEOPLE:
        return mce_push(
            mce_panel_open(&mce_people_page, panel->paths, (mce_json_t){0}));

    case MCE_DO_EDIT:
        return edit_scope(panel);

    case MCE_DO_REMOVE:
        return mce_form_confirm(panel, &revoke_form, "name",
                                "Whoever holds it is refused from now on. This "
                                "cannot be undone.");

    default:
        return MCE_EFFECT(UNHANDLED);
    }
}

/* A revoked key's name may have passed to a new one. */
static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    return (action != MCE_DO_EDIT && action != MCE_DO_REMOVE)
           || !mce_json_is(mce_panel_cell(panel, "state"), "revoked");
}

static const mce_binding_t bindings[] = {
    {{'a'}, MCE_DO_ADD, "create", MCE_BIND_ONLINE},
    {{'e', MCE_PRESS_ENTER}, MCE_DO_EDIT, "scope", MCE_BIND_CHANGE},
    {{'x'}, MCE_DO_REMOVE, "revoke", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{'p'}, MCE_DO_PEOPLE, "people", MCE_BIND_ONLINE},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_keys_view = {
    .title = "Keys",
    .bindings = bindings,
    .operation = "key.list",
    .topics = MCE_TOPIC_SERVERS | MCE_TOPIC_EXECUTIONS,
    .listing = &mce_key_listing,
    .advice = "Press a to create one for each agent or person.",
    .act = act,
    .allows = allows,
};
