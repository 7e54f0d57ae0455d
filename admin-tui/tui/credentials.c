/* The variables that servers use.  No value ever comes to the console. */

#include "tui/views.h"

static const mce_input_t inputs[] = {
    {"name", "Name", MCE_INPUT_TEXT,
     "As in ${NAME} in swaggers.yaml, or MCE_<SERVER>_AUTH.", NULL, NULL, NULL},
    {"value", "Value", MCE_INPUT_HIDDEN,
     "It is kept in .env, never shown again, and used from the next call.",
     NULL, NULL, NULL},
    {0},
};

static const mce_form_spec_t add_form = {
    .title = "Set a credential",
    .operation = "secret.set",
    .button = "Set",
    .inputs = inputs,
};

static const mce_form_spec_t set_form = {
    .title = "Set",
    .operation = "secret.set",
    .button = "Set",
    .inputs = inputs + 1,
};

static const mce_form_spec_t remove_form = {
    .title = "Remove",
    .operation = "secret.remove",
    .button = "Remove",
    .destructive = true,
};

static void
report(mce_document_t *document, mce_json_t row)
{
    mce_json_t source = mce_json_get(row, "source");

    mce_document_field(document, "Used by", MCE_TONE_PLAIN,
                       mce_json_get(row, "servers"));
    mce_document_field(document, "File", MCE_TONE_PLAIN,
                       mce_json_get(row, "file"));
    mce_document_label(document, "To change");

    if (mce_json_is(source, "file")) {
        mce_document_add(document, MCE_TONE_WARNING,
                         MCE_STR("Write the new value in that file."));

    } else if (mce_json_is(source, "environment")) {
        mce_document_add(document, MCE_TONE_WARNING,
                         MCE_STR("Change or unset it in the helper's "
                                 "environment, and restart the helper."));

    } else {
        mce_document_add(document, MCE_TONE_PLAIN,
                         MCE_STR("Press Enter, and type or paste the value."));
    }
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    switch (action) {
    case MCE_DO_OPEN:
        return mce_form_confirm(panel, &set_form, "name", "");

    case MCE_DO_ADD:
        return mce_push(mce_form_open(&add_form, panel->paths, (mce_json_t){0},
                                      (mce_json_t){0}));

    case MCE_DO_REMOVE:
        return mce_form_confirm(panel, &remove_form, "name",
                                "The value is erased from .env. Calls that "
                                "need it fail until it is set again.");

    default:
        return MCE_EFFECT(UNHANDLED);
    }
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER, 'e'}, MCE_DO_OPEN, "set or rotate", MCE_BIND_CHANGE},
    {{'a'}, MCE_DO_ADD, "add", MCE_BIND_ONLINE},
    {{'x'}, MCE_DO_REMOVE, "remove", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{0}, 0, NULL, 0},
};

/* An execution may fetch a token, and so change when that expires. */
const mce_panel_ops_t mce_credentials_view = {
    .title = "Credentials",
    .bindings = bindings,
    .operation = "secret.list",
    .topics = MCE_TOPIC_SERVERS | MCE_TOPIC_EXECUTIONS,
    .listing = &mce_secret_listing,
    .advice = "Give a server a type of auth in Servers, and they appear here.",
    .report = report,
    .detail_title = "Details",
    .act = act,
};
