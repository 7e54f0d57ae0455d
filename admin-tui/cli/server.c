/* mce server: the entries of swaggers.yaml, and their functions. */

#include <string.h>

#include "cli/local.h"
#include "cli/remote.h"
#include "client/functions.h"
#include "net/url.h"

/* The options that give a member of the server's form as they are. */
static const char *const form_options[][2] = {
    {"ref-root", "ref_root"},
    {"writes", "writes"},
    {"reads", "reads"},
    {"rate-limit", "rate_limit"},
    {"auth", "auth"},
    {"auth-in", "auth_in"},
    {"auth-name", "auth_name"},
    {"auth-url", "auth_url"},
    {"auth-realm", "auth_realm"},
    {"auth-scope", "auth_scope"},
    {"auth-audience", "auth_audience"},
    {"auth-resource", "auth_resource"},
};

/* An option wins over what "proposal" has. */
static void
put_form(mce_buf_t *request, const mce_invocation_t *call, mce_json_t proposal)
{
    for (size_t i = 0; i < MCE_COUNT(form_options); i++) {
        const char *given = mce_option(call, form_options[i][0]);
        mce_json_t proposed = mce_json_get(proposal, form_options[i][1]);

        if (given != NULL) {
            mce_json_put_text(request, form_options[i][1], given);

        } else if (!mce_json_is_unset(proposed)) {
            mce_json_put_raw(request, form_options[i][1], proposed.raw);
        }
    }

    if (mce_option(call, "read-only") != NULL) {
        mce_json_put_bool(request, "is_read_only", true);
    }
}

/* What follows the host; all of a URL that has none. */
static const char *
path_of(const char *url)
{
    const char *host = mce_url_is_http(url) ? strstr(url, "//") + 2 : NULL;

    return host != NULL ? host + strcspn(host, "/") : url;
}

/* A --base-url that names only a host keeps the path of the one it replaces. */
static void
put_base_url(mce_buf_t *request, const mce_invocation_t *call, mce_str_t old)
{
    const char *url = mce_option(call, "base-url");

    if (url == NULL) {
        url = old.data;

    } else if (mce_url_is_http(url) && strlen(path_of(url)) <= 1
               && strlen(path_of(old.data)) > 1 && path_of(old.data)[0] == '/')
    {
        url =
            mce_arena_printf(call->arena, "%.*s%s", (int) (path_of(url) - url),
                             url, path_of(old.data))
                .data;
        mce_say(stderr, "mce: --base-url has no path, so calls go to %s", url);
    }

    mce_json_put_text(request, "base_url", url);
}

/* Sends the form, and then waits until the server's functions are served. */
static mce_exit_t
save(const mce_invocation_t *call, mce_buf_t *request, mce_str_t name)
{
    mce_auto_buf mce_buf_t compile = mce_request_begin("server.compile");

    mce_json_put_str(request, "name", name);
    mce_json_put_str(&compile, "name", name);

    mce_exit_t status = mce_remote_change(call, request, MCE_STR_EMPTY);

    return status == MCE_EXIT_OK
               ? mce_remote_change(call, &compile, MCE_STR_EMPTY)
               : status;
}

/* The digest makes sure that no more is accepted than was printed. */
static mce_exit_t
accept_waiting(const mce_invocation_t *call, mce_str_t name)
{
    mce_auto_buf mce_buf_t show = mce_request_begin("server.show");
    mce_auto_buf mce_buf_t request = mce_request_begin("server.accept");
    mce_json_t server;
    mce_err_t err;

    mce_json_put_str(&show, "name", name);
    mce_json_put_str(&request, "name", name);

    if (mce_remote_call(call, &show, MCE_STR_EMPTY, &server, &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    mce_exit_t status = mce_print_report(call, server, mce_report_waiting);

    mce_json_put_raw(&request, "waiting_digest",
                     mce_json_get(server, "waiting_digest").raw);

    return status == MCE_EXIT_OK
               ? mce_remote_change(call, &request, MCE_STR_EMPTY)
               : status;
}

/* Such a server cannot describe itself until its secrets are set. */
static mce_exit_t
add_endpoint(const mce_invocation_t *call, mce_json_t proposal, const char *key,
             mce_str_t name)
{
    mce_auto_buf mce_buf_t request = mce_request_begin("server.add");
    const char *auth = mce_option(call, "auth");
    bool is_mcp = strcmp(key, "mcp_url") == 0;

    if (mce_option(call, "base-url") != NULL) {
        return mce_command_usage(call, "--base-url is only for OpenAPI");
    }

    mce_json_put_raw(&request, key, mce_json_get(proposal, key).raw);
    put_form(&request, call, proposal);

    if (auth ? strcmp(auth, "none") == 0
             : mce_json_is(mce_json_get(proposal, "auth"), "none"))
    {
        mce_exit_t status = save(call, &request, name);

        return status == MCE_EXIT_OK && is_mcp ? accept_waiting(call, name)
                                               : status;
    }

    mce_json_put_str(&request, "name", name);

    mce_exit_t status = mce_remote_change(call, &request, MCE_STR_EMPTY);

    if (status == MCE_EXIT_OK) {
        mce_say(stderr, "mce: it compiles once its credentials are set%s",
                is_mcp
                    ? "; \"mce server accept\" then shows which tools only read"
                    : "");
    }

    return status;
}

static mce_exit_t
run_add(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t inspect = mce_request_begin("server.inspect");
    mce_auto_buf mce_buf_t request = mce_request_begin("server.add");
    mce_str_t location = mce_client_locate(
        &call->paths, mce_str(mce_location(call, call->operands[0])),
        call->arena);
    const char *name = mce_option(call, "name");
    mce_json_t answer = {0};
    mce_err_t err;

    mce_json_put_str(&inspect, "swagger_url", location);

    /* What lies outside its own folder cannot be read before it is an entry. */
    bool readable = name == NULL || mce_option(call, "ref-root") == NULL;

    if (readable
        && mce_remote_call(call, &inspect, MCE_STR_EMPTY, &answer, &err)
               != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_json_t proposal = mce_json_get(answer, "form");
    mce_str_t base_url = mce_json_get_str(proposal, "base_url", call->arena);

    mce_str_t chosen = name != NULL
                           ? mce_str(name)
                           : mce_json_get_str(proposal, "name", call->arena);

    if (readable && mce_json_is_unset(mce_json_get(proposal, "swagger_url"))) {
        return add_endpoint(call, proposal,
                            mce_json_is_unset(mce_json_get(proposal, "mcp_url"))
                                ? "graphql_url"
                                : "mcp_url",
                            chosen);
    }

    if (readable && !mce_url_is_http(base_url.data)
        && mce_option(call, "base-url") == NULL)
    {
        mce_err_set(&err, MCE_E_VALIDATION,
                    "the description does not say which host serves the API; "
                    "give --base-url");
        return mce_command_fail(&err);
    }

    mce_json_put_str(&request, "swagger_url", location);
    put_base_url(&request, call, base_url);
    put_form(&request, call, proposal);

    return save(call, &request, chosen);
}

static mce_exit_t
run_edit(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request = mce_request_begin("server.edit");
    const char *location = mce_option(call, "swagger-url");
    size_t bare_len = request.len;

    if (mce_option(call, "read-write") != NULL) {
        if (mce_option(call, "read-only") != NULL) {
            return mce_command_usage(call, "give --read-only or --read-write");
        }

        mce_json_put_bool(&request, "is_read_only", false);
    }

    if (location != NULL) {
        mce_json_put_str(
            &request, "swagger_url",
            mce_client_locate(&call->paths, mce_str(location), call->arena));
    }

    if (mce_option(call, "base-url") != NULL) {
        mce_auto_buf mce_buf_t show =
            mce_remote_request(call, "server.show", "name");
        mce_json_t server;
        mce_err_t err;

        if (mce_remote_call(call, &show, MCE_STR_EMPTY, &server, &err)
            != MCE_OK) {
            return mce_command_fail(&err);
        }

        put_base_url(&request, call,
                     mce_json_get_str(server, "base_url", call->arena));
    }

    put_form(&request, call, (mce_json_t){0});

    if (request.len == bare_len) {
        return mce_command_usage(call, "no option says what to change");
    }

    return save(call, &request, mce_str(call->operands[0]));
}

static mce_exit_t
run_accept(const mce_invocation_t *call)
{
    return accept_waiting(call, mce_str(call->operands[0]));
}

static mce_exit_t
print_docs(const mce_compiled_server_t *server, const char *name)
{
    mce_auto_document mce_document_t docs = MCE_DOCUMENT(MCE_ANSWER_MAX_BYTES);
    mce_err_t err;

    mce_print_prepare();

    if (mce_functions_describe(&docs, server, mce_str(name), &err) != MCE_OK) {
        err.code = MCE_E_NOT_FOUND;
        return mce_command_fail(&err);
    }

    mce_document_break(&docs);

    return mce_print_document(&docs);
}

static mce_exit_t
print_functions(const mce_invocation_t *call, const mce_view_t *view)
{
    mce_auto_buf mce_buf_t rows = MCE_BUF(MCE_ANSWER_MAX_BYTES);
    const mce_compiled_server_t *server = NULL;
    mce_err_t err;

    if (call->operand_count > 0) {
        server = mce_functions_server(view, mce_str(call->operands[0]), &err);

        if (server == NULL) {
            return mce_command_fail(&err);
        }
    }

    if (call->operand_count > 1) {
        return print_docs(server, call->operands[1]);
    }

    if (mce_functions_put(&rows, view, server,
                          mce_str(mce_option(call, "search")), &err)
        != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    return mce_print_rows(call, (mce_json_t){mce_buf_str(&rows)},
                          &mce_function_listing);
}

static mce_exit_t
run_functions(const mce_invocation_t *call)
{
    mce_err_t err;
    mce_view_t *view = mce_view_open(&call->paths, &err);

    if (view == NULL) {
        return mce_command_fail(&err);
    }

    mce_exit_t status = print_functions(call, view);

    mce_view_release(view);

    return status;
}

/* clang-format off */
#define FORM_OPTIONS                                                           \
    {"base-url", "URL", "where calls go"},                                     \
    {"ref-root", "PATH", "the folder that $refs must stay in"},                \
    {"read-only", NULL, "compile and allow only reads"},                          \
    {"writes", "ACTION", "allow, confirm, ask or deny"},                        \
    {"reads", "NAMES", "functions that only read though they use POST; "       \
                       "globs, separated by commas"},                          \
    {"rate-limit", "RATE", "such as 10/s or 5000/h; empty for none"},          \
    {"auth", "TYPE", "none, static, jwt, basic, api_key, oauth2, keycloak "    \
                     "or session"},                                            \
    {"auth-in", "PLACE", "api_key: header, query or cookie"},                  \
    {"auth-name", "NAME", "api_key: its name there"},                          \
    {"auth-url", "URL", "oauth2: token URL; keycloak: base URL; session: "     \
                        "login URL"},                                          \
    {"auth-realm", "REALM", "keycloak: the realm"},                            \
    {"auth-scope", "SCOPE", "oauth2 and keycloak: the scope to ask for"},      \
    {"auth-audience", "API", "oauth2 and keycloak: the token's audience"},     \
    {"auth-resource", "URI", "oauth2 and keycloak: the token's resource"}
/* clang-format on */

const mce_command_t mce_server_commands[] = {
    {
        .name = "server list",
        .summary = "list the servers and their states",
        .options = (const mce_option_t[]){MCE_JSON_OPTION, {0}},
        .run = mce_remote_act,
        .operation = "server.list",
        .listing = &mce_server_listing,
    },
    {
        .name = "server show",
        .operands = "NAME",
        .summary = "show a server, and what was skipped or repaired",
        .options = (const mce_option_t[]){MCE_JSON_OPTION, {0}},
        .run = mce_remote_act,
        .operation = "server.show",
        .operand_key = "name",
        .report = mce_report_server,
    },
    {
        .name = "server add",
        .operands = MCE_LOCATION,
        .summary = "add an OpenAPI description, MCP server or GraphQL API",
        .help =
            "The name, base URL and type of authentication come from the\n"
            "description, unless options give them. Each secret becomes a\n"
            "variable, which \"mce secret set\" fills. For a URL that holds a\n"
            "token, give @FILE, which keeps it off the command line.",
        .options =
            (const mce_option_t[]){
                {"name", "NAME", "what scripts import it as"},
                FORM_OPTIONS,
                {0},
            },
        .run = run_add,
        .slow = true,
    },
    {
        .name = "server import",
        .operands = "FILE",
        .summary = "add the MCP servers of Claude, Cursor or VS Code",
        .help =
            "FILE is the client's JSON file with \"mcpServers\" or \"servers\".\n"
            "Secrets go into .env. FILE stays as it is.",
        .options =
            (const mce_option_t[]){
                {"network", NULL, "let their programs use the network"},
                {0},
            },
        .run = mce_server_import,
    },
    {
        .name = "server edit",
        .operands = "NAME",
        .summary = "change a server's entry, and compile it",
        .help = "The rest of swaggers.yaml, comments too, stays as it is.",
        .options =
            (const mce_option_t[]){
                {"swagger-url", MCE_LOCATION, "its description"},
                {"read-write", NULL, "undo --read-only"},
                FORM_OPTIONS,
                {0},
            },
        .run = run_edit,
        .slow = true,
    },
    {
        .name = "server remove",
        .operands = "NAME",
        .summary = "remove a server from swaggers.yaml",
        .run = mce_remote_act,
        .operation = "server.remove",
        .operand_key = "name",
    },
    {
        .name = "server compile",
        .operands = "[NAME]",
        .summary = "have the helper fetch and compile one server, or all",
        .run = mce_remote_act,
        .operation = "server.compile",
        .operand_key = "name",
        .slow = true,
    },
    {
        .name = "server accept",
        .operands = "NAME",
        .summary = "accept new operations, and an MCP server's changes",
        .help =
            "\"reads\" and allowing rules stand for the operations that they\n"
            "first matched, and an MCP server's tools are pinned. This\n"
            "prints and accepts what is new or has changed since.\n"
            "\"mce server show\" lists them without accepting.",
        .run = run_accept,
    },
    {
        .name = "server test",
        .operands = "NAME",
        .summary = "test a server and its credentials with one read",
        .help =
            "It fails if there is no answer, or one of 401, 403, 404 or 5xx.",
        .run = mce_remote_act,
        .operation = "server.test",
        .operand_key = "name",
    },
    {
        .name = "server functions",
        .operands = "[NAME [FUNCTION]]",
        .summary = "list, search or read functions as an agent sees them",
        .options =
            (const mce_option_t[]){
                {"search", "WORDS",
                 "the best matches, as search_functions ranks"},
                MCE_JSON_OPTION,
                {0},
            },
        .run = run_functions,
    },
    {0},
};
