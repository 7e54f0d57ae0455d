/* The servers of swaggers.yaml, and the forms that add and change them. */

#include "tui/views.h"

#define AUTH_TYPES "none static jwt basic api_key oauth2 keycloak session"

typedef struct {
    mce_panel_t panel;
    mce_action_t asked_for; /* why "server.show" was last sent */
} servers_t;

/* clang-format off */
#define NAME_INPUT \
    {"name", "Name", MCE_INPUT_TEXT, "Scripts import NAME.functions.", NULL, \
     NULL, NULL}

#define POLICY_INPUTS \
    {"is_read_only", "Read-only", MCE_INPUT_SWITCH, \
     "If yes, only reads are compiled. Space changes it.", NULL, NULL, NULL}, \
    {"writes", "Writes", MCE_INPUT_CHOICE, \
     "With ask, each write waits in Approvals. Space changes it.", \
     "allow confirm ask deny", "is_read_only", "no"}, \
    {"auth", "Auth", MCE_INPUT_CHOICE, \
     "jwt is any bearer token. Secrets are set next, in Credentials.", \
     AUTH_TYPES, NULL, NULL}, \
    {"auth_in", "  Sent in", MCE_INPUT_CHOICE, "Where the API expects its key.", \
     "header query cookie", "auth", "api_key"}, \
    {"auth_name", "  Named", MCE_INPUT_TEXT, "Such as X-API-Key.", NULL, "auth", \
     "api_key"}, \
    {"auth_url", "  URL", MCE_INPUT_TEXT, \
     "The token URL, Keycloak's base URL, or the login URL.", NULL, "auth", \
     "oauth2 keycloak session"}, \
    {"auth_realm", "  Realm", MCE_INPUT_TEXT, "The client's realm.", NULL, \
     "auth", "keycloak"}, \
    {"auth_scope", "  Scope", MCE_INPUT_TEXT, "Optional; separated by blanks.", \
     NULL, "auth", "oauth2 keycloak"}, \
    {"auth_audience", "  Audience", MCE_INPUT_TEXT, "Optional; Auth0 needs it.", \
     NULL, "auth", "oauth2 keycloak"}, \
    {"reads", "Reads", MCE_INPUT_TEXT, \
     "Optional; POST functions that only read, such as search_*, query.", NULL, \
     NULL, NULL}, \
    {"rate_limit", "Rate limit", MCE_INPUT_TEXT, \
     "Optional; such as 10/s or 5000/h, for all callers together.", NULL, NULL, \
     NULL}

/* clang-format on */

static const mce_input_t entry_inputs[] = {
    NAME_INPUT,
    {"swagger_url", "Description", MCE_INPUT_LOCATION,
     "A path or URL: OpenAPI 3 or Swagger 2, in YAML or JSON.", NULL, NULL,
     NULL},
    {"base_url", "Base URL", MCE_INPUT_TEXT,
     "Where calls go. If empty, where the description says.", NULL, NULL, NULL},
    POLICY_INPUTS,
    {0},
};

static const mce_input_t mcp_inputs[] = {
    NAME_INPUT,
    {"mcp_url", "MCP URL", MCE_INPUT_TEXT, "Its Streamable HTTP endpoint.",
     NULL, NULL, NULL},
    POLICY_INPUTS,
    {0},
};

static const mce_input_t graphql_inputs[] = {
    NAME_INPUT,
    {"graphql_url", "GraphQL URL", MCE_INPUT_TEXT, "Where queries go.", NULL,
     NULL, NULL},
    POLICY_INPUTS,
    {0},
};

static const mce_input_t program_inputs[] = {NAME_INPUT, POLICY_INPUTS, {0}};

/* In an edit the name stays, since scripts and scopes rely on it. */
#define FORMS(list)                                                            \
    {.title = "Add a server",                                                  \
     .operation = "server.add",                                                \
     .button = "Add",                                                          \
     .inputs = (list)},                                                        \
    {                                                                          \
        .title = "Edit server", .operation = "server.edit", .button = "Save",  \
        .inputs = (list) + 1                                                   \
    }

static const struct {
    mce_form_spec_t add;
    mce_form_spec_t edit;
} forms[] = {{FORMS(entry_inputs)},
             {FORMS(graphql_inputs)},
             {FORMS(mcp_inputs)},
             {FORMS(program_inputs)}};

/* The forms whose second input has a value; else those for a program. */
static size_t
find_forms(mce_json_t values)
{
    size_t i = 0;

    while (
        i + 1 < MCE_COUNT(forms)
        && (mce_json_is_unset(mce_json_get(values, forms[i].edit.inputs->key))
            || mce_json_is(mce_json_get(values, forms[i].edit.inputs->key),
                           "")))
    {
        i++;
    }

    return i;
}

static const mce_form_spec_t remove_form = {
    .title = "Remove server",
    .operation = "server.remove",
    .button = "Remove",
    .destructive = true,
};

static mce_panel_t *
propose(const mce_panel_t *first, mce_json_t answer)
{
    size_t kind = find_forms(mce_json_get(answer, "form"));
    mce_panel_t *form =
        mce_form_open(&forms[kind].add, first->paths, (mce_json_t){0},
                      mce_json_get(answer, "form"));

    if (kind > 0) {
        return form;
    }

    mce_form_quote(form, MCE_TONE_STRONG, mce_json_get(answer, "title"));
    mce_form_say(form, MCE_TONE_PLAIN, " has ");
    mce_form_quote(form, MCE_TONE_PLAIN, mce_json_get(answer, "functions"));
    mce_form_say(form, MCE_TONE_PLAIN, " functions.");

    mce_json_t url = mce_json_get(mce_json_get(answer, "form"), "base_url");

    if (!mce_str_starts_nocase(url.raw, "\"http")) {
        mce_form_say(form, MCE_TONE_WARNING,
                     " It names no host: give the base URL.");
    }

    return form;
}

static const mce_form_spec_t inspect_form = {
    .title = "Add a server",
    .operation = "server.inspect",
    .button = "Read it",
    .inputs =
        (const mce_input_t[]){
            {"swagger_url", "Description", MCE_INPUT_LOCATION,
             "An OpenAPI description's path or URL, or an MCP or GraphQL URL.",
             NULL, NULL, NULL},
            {0},
        },
    .next = propose,
};

static const mce_panel_ops_t details_page = {
    .title = "Server",
    .operation = "server.show",
    .topics = MCE_TOPIC_SERVERS,
    .subject_key = "name",
    .report = mce_report_server,
};

static const mce_form_spec_t accept_form = {
    .title = "Accept new operations",
    .operation = "server.accept",
    .button = "Accept",
    .destructive = true,
};

/* The digest makes sure that no more is accepted than was shown. */
static mce_effect_t
confirm_waiting(const mce_panel_t *panel, mce_json_t server)
{
    mce_json_t name = mce_json_get(server, "name");
    mce_panel_t *form =
        mce_form_open(&accept_form, panel->paths, name, (mce_json_t){0});

    mce_form_carry(form, "name", name);
    mce_form_carry(form, "waiting_digest",
                   mce_json_get(server, "waiting_digest"));
    mce_form_quote(form, MCE_TONE_STRONG,
                   mce_json_get(server, "waiting_count"));
    mce_form_say(form, MCE_TONE_PLAIN,
                 " in all will be served, count as reads, or go unasked. For "
                 "a list that scrolls, cancel and press i.");

    if (form != NULL) {
        mce_report_waiting(&form->pager.document, server);
    }

    return mce_push(form);
}

static mce_effect_t
send_for_row(mce_panel_t *panel, const char *operation)
{
    panel->request = mce_request_begin(operation);
    mce_json_put_raw(&panel->request, "name",
                     mce_panel_cell(panel, "name").raw);

    return MCE_EFFECT(SEND);
}

static bool
allows(const mce_panel_t *panel, mce_action_t action)
{
    return action != MCE_DO_ACCEPT
           || mce_json_int(mce_panel_cell(panel, "waiting_count"), 0) > 0;
}

static mce_effect_t
act(mce_panel_t *panel, mce_action_t action)
{
    switch (action) {
    case MCE_DO_OPEN:
        return mce_panel_push(panel, &mce_functions_page, "name");

    case MCE_DO_FUNCTIONS:
        return mce_push(
            mce_panel_open(&mce_functions_page, panel->paths, (mce_json_t){0}));

    case MCE_DO_DETAILS:
        return mce_panel_push(panel, &details_page, "name");

    case MCE_DO_ADD:
        return mce_push(mce_form_open(&inspect_form, panel->paths,
                                      (mce_json_t){0}, (mce_json_t){0}));

    case MCE_DO_EDIT:
    case MCE_DO_ACCEPT:
        ((servers_t *) panel)->asked_for = action;
        return send_for_row(panel, "server.show");

    case MCE_DO_COMPILE:
        return send_for_row(panel, "server.compile");

    case MCE_DO_TEST:
        return send_for_row(panel, "server.test");

    case MCE_DO_REMOVE:
        return mce_form_confirm(panel, &remove_form, "name",
                                "Its entry leaves swaggers.yaml, and agents "
                                "lose its functions. Its credentials stay in "
                                ".env.");

    default:
        return MCE_EFFECT(UNHANDLED);
    }
}

/* The digest makes the edit fail if the file changes while the form is open. */
static mce_effect_t
answered(mce_panel_t *panel, const mce_message_t *message)
{
    mce_json_t name = mce_json_get(message->answer, "name");
    mce_json_t values = mce_json_get(message->answer, "form");

    if (mce_json_is_unset(values)) {
        return MCE_EFFECT(UNHANDLED);
    }

    if (((servers_t *) panel)->asked_for == MCE_DO_ACCEPT) {
        return confirm_waiting(panel, message->answer);
    }

    mce_panel_t *form = mce_form_open(&forms[find_forms(values)].edit,
                                      panel->paths, name, values);

    mce_form_carry(form, "name", name);
    mce_form_carry(form, "digest", mce_json_get(message->answer, "digest"));

    return mce_push(form);
}

static const mce_binding_t bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "open", MCE_BIND_ROW},
    {{'A'}, MCE_DO_ACCEPT, "accept", MCE_BIND_CHANGE},
    {{'a'}, MCE_DO_ADD, "add", MCE_BIND_ONLINE},
    {{'e'}, MCE_DO_EDIT, "edit", MCE_BIND_CHANGE},
    {{'t'}, MCE_DO_TEST, "test", MCE_BIND_CHANGE},
    {{'c'}, MCE_DO_COMPILE, "compile", MCE_BIND_CHANGE},
    {{'x'}, MCE_DO_REMOVE, "remove", MCE_BIND_CHANGE | MCE_BIND_DESTRUCTIVE},
    {{'i'}, MCE_DO_DETAILS, "info", MCE_BIND_CHANGE},
    {{'f'}, MCE_DO_FUNCTIONS, "all functions", MCE_BIND_ROW},
    {{0}, 0, NULL, 0},
};

const mce_panel_ops_t mce_servers_view = {
    .title = "Servers",
    .size = sizeof(servers_t),
    .bindings = bindings,
    .operation = "server.list",
    .topics = MCE_TOPIC_SERVERS,
    .listing = &mce_server_listing,
    .advice = "Press a to add one from its OpenAPI description.",
    .report = mce_report_server,
    .detail_title = "Details",
    .allows = allows,
    .act = act,
    .answered = answered,
};
