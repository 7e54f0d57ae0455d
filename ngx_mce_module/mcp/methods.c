#include "mcp/methods.h"

#include "mcp/elicit.h"
#include "mcp/guidance.h"

/* Short, so that a client's cache does not hold up a change. */
#define TTL_MS 1000

#define CAPABILITIES "\"tools\":{},\"prompts\":{},\"resources\":{}"
#define EXTENSIONS   "\"extensions\":{\"" MCE_MCP_TASKS "\":{}}"

enum {
    LEGACY = 1 << 0,
    MODERN = 1 << 1,
    CACHEABLE = 1 << 2,
    PAGED = 1 << 3,
    OWN_ENVELOPE = 1 << 4, /* otherwise it writes only the result's members */

    BOTH = LEGACY | MODERN,
    LIST = BOTH | CACHEABLE | PAGED
};

typedef struct {
    mce_str_t name;
    int (*handler)(mce_mcp_t *x, mce_rpc_fault_t *fault);
    unsigned flags;
} method_t;

static void
put_greeting(mce_mcp_t *x)
{
    mce_json_put_raw(&x->reply, "capabilities",
                     x->rpc.modern
                         ? MCE_STR("{" CAPABILITIES "," EXTENSIONS "}")
                         : MCE_STR("{" CAPABILITIES "}"));
    mce_guidance_put_instructions(&x->reply, mce_toolset_view(x->in.toolset),
                                  x->in.scope);
}

static int
initialize(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    if (mce_json_type(x->rpc.legacy_version) != MCE_JSON_STRING) {
        return mce_rpc_fail(fault, 200, MCE_RPC_INVALID_PARAMS,
                            "params.protocolVersion must be a string, such "
                            "as " MCE_MCP_NEWEST_LEGACY);
    }

    mce_str_t version = mce_json_str(x->rpc.legacy_version, &x->arena);

    if (!mce_rpc_is_legacy_version(version)) {
        version = MCE_STR(MCE_MCP_NEWEST_LEGACY);
    }

    mce_elicit_note_client(x, version);
    mce_json_put_str(&x->reply, "protocolVersion", version);
    mce_rpc_put_server_info(&x->reply, "serverInfo");
    put_greeting(x);

    return MCE_OK;
}

static int
discover(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    (void) fault;

    mce_json_put_raw(&x->reply, "supportedVersions",
                     MCE_STR("[\"" MCE_MCP_MODERN "\"]"));
    put_greeting(x);

    return MCE_OK;
}

static int
list_tools(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    (void) fault;

    mce_toolset_put_tools(&x->reply, x->in.toolset, x->in.scope);

    return MCE_OK;
}

static int
list_prompts(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    (void) fault;

    mce_json_put_raw(&x->reply, "prompts",
                     MCE_STR("[{\"name\":\"" MCE_GUIDE_NAME "\","
                             "\"description\":\"" MCE_GUIDE_DESCRIPTION
                             "\"}]"));

    return MCE_OK;
}

static int
get_prompt(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    mce_buf_t *out = &x->reply;

    if (!mce_json_is(x->rpc.name, MCE_GUIDE_NAME)) {
        return mce_rpc_fail(fault, 200, MCE_RPC_INVALID_PARAMS,
                            "unknown prompt; params.name must be "
                            "\"" MCE_GUIDE_NAME "\"");
    }

    mce_json_put_text(out, "description", MCE_GUIDE_DESCRIPTION);
    mce_json_begin_array(out, "messages");
    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "role", "user");

    mce_json_begin_object(out, "content");
    mce_json_put_text(out, "type", "text");
    mce_json_put_str(out, "text", mce_guidance_guide());
    mce_json_end_object(out);

    mce_json_end_object(out);
    mce_json_end_array(out);

    return MCE_OK;
}

static bool
has_skills(const mce_mcp_t *x, const mce_compiled_server_t *server)
{
    return server != NULL && server->skills.len > 0
           && mce_server_access(server, x->in.scope) != MCE_ACCESS_NONE;
}

static int
list_resources(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    const mce_view_t *view = mce_toolset_view(x->in.toolset);
    mce_buf_t *out = &x->reply;

    (void) fault;

    mce_json_begin_array(out, "resources");

    for (size_t i = 0; i < view->server_count; i++) {
        const mce_compiled_server_t *server = &view->servers[i];

        if (!has_skills(x, server)) {
            continue;
        }

        mce_json_begin_object(out, NULL);
        mce_json_put_str(out, "uri",
                         mce_arena_printf(&x->arena, MCE_SKILLS_SCHEME "%.*s",
                                          MCE_STR_ARG(server->module)));
        mce_json_put_str(out, "name", server->module);
        mce_json_put_text(out, "description",
                          "The operator's guide to this API");
        mce_json_put_text(out, "mimeType", "text/markdown");
        mce_json_put_int(out, "size", (int64_t) server->skills.len);
        mce_json_end_object(out);
    }

    mce_json_end_array(out);

    return MCE_OK;
}

static int
list_templates(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    (void) fault;

    mce_json_put_raw(&x->reply, "resourceTemplates", MCE_STR("[]"));

    return MCE_OK;
}

static int
read_resource(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    mce_str_t uri = mce_json_str(x->rpc.uri, &x->arena);
    const mce_compiled_server_t *server = NULL;
    mce_buf_t *out = &x->reply;

    if (mce_json_type(x->rpc.uri) != MCE_JSON_STRING) {
        return mce_rpc_fail(fault, 200, MCE_RPC_INVALID_PARAMS,
                            "params.uri must be a string");
    }

    if (mce_str_starts(uri, MCE_SKILLS_SCHEME)) {
        /* Some URL libraries add a slash to an empty path. */
        mce_str_t name = mce_str_slice(uri, sizeof(MCE_SKILLS_SCHEME) - 1,
                                       uri.len - mce_str_ends(uri, "/"));

        server = mce_view_find(mce_toolset_view(x->in.toolset), name);
    }

    if (!has_skills(x, server)) {
        x->missed = true;

        return mce_rpc_fail(fault, 200,
                            x->rpc.modern ? MCE_RPC_INVALID_PARAMS
                                          : MCE_RPC_RESOURCE_NOT_FOUND,
                            "unknown resource \"%.*s\"; resources/list names "
                            "those there are",
                            MCE_ECHO(uri));
    }

    mce_json_begin_array(out, "contents");
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "uri", uri);
    mce_json_put_text(out, "mimeType", "text/markdown");
    mce_json_put_str(out, "text", server->skills);
    mce_json_end_object(out);
    mce_json_end_array(out);

    return MCE_OK;
}

/*
 * We send no change notifications, so the stream grants none and ends at once.
 */
static int
subscribe(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    mce_buf_t *out = &x->reply;

    if (mce_json_type(x->rpc.notifications) != MCE_JSON_OBJECT) {
        return mce_rpc_fail(fault, 200, MCE_RPC_INVALID_PARAMS,
                            "params.notifications must be an object");
    }

    mce_json_begin_array(out, NULL);

    mce_rpc_begin_notice(out, "notifications/subscriptions/acknowledged");
    mce_json_put_raw(out, "notifications", MCE_STR("{}"));
    mce_json_begin_object(out, "_meta");
    mce_json_put_raw(out, MCE_MCP_META "subscriptionId", x->rpc.id.raw);
    mce_json_end_object(out);
    mce_json_end_object(out);
    mce_json_end_object(out);

    mce_rpc_begin_result(out, &x->rpc);
    mce_rpc_end_result(out, &x->rpc);

    mce_json_end_array(out);

    x->must_stream = true;
    x->verdict = "success";

    return MCE_OK;
}

static const method_t methods[] = {
    {MCE_STR_INIT("tools/call"), mce_tools_call, BOTH | OWN_ENVELOPE},
    {MCE_STR_INIT("tools/list"), list_tools, LIST},
    {MCE_STR_INIT("initialize"), initialize, LEGACY},
    {MCE_STR_INIT("ping"), NULL, LEGACY},
    {MCE_STR_INIT("server/discover"), discover, MODERN | CACHEABLE},
    {MCE_STR_INIT("prompts/list"), list_prompts, LIST},
    {MCE_STR_INIT("prompts/get"), get_prompt, BOTH},
    {MCE_STR_INIT("resources/list"), list_resources, LIST},
    {MCE_STR_INIT("resources/templates/list"), list_templates, LIST},
    {MCE_STR_INIT("resources/read"), read_resource, BOTH | CACHEABLE},
    {MCE_STR_INIT("subscriptions/listen"), subscribe, MODERN | OWN_ENVELOPE},
    {MCE_STR_INIT("tasks/get"), mce_tasks_ask, MODERN | OWN_ENVELOPE},
    {MCE_STR_INIT("tasks/cancel"), mce_tasks_ask, MODERN | OWN_ENVELOPE},
    {MCE_STR_INIT("tasks/update"), mce_tasks_ask, MODERN | OWN_ENVELOPE},
};

static const method_t *
find_method(const mce_rpc_t *rpc)
{
    for (size_t i = 0; i < MCE_COUNT(methods); i++) {
        if (mce_json_eq(rpc->method, methods[i].name)
            && (methods[i].flags & (rpc->modern ? MODERN : LEGACY)))
        {
            return &methods[i];
        }
    }

    return NULL;
}

int
mce_methods_dispatch(mce_mcp_t *x, mce_rpc_fault_t *fault)
{
    const mce_rpc_t *rpc = &x->rpc;
    const method_t *method = find_method(rpc);

    /* A legacy client would read 404 as the end of its session. */
    if (method == NULL) {
        return mce_rpc_fail(fault, rpc->modern ? 404 : 200,
                            MCE_RPC_METHOD_NOT_FOUND, "unknown method %.*s",
                            MCE_ECHO(rpc->method.raw));
    }

    if ((method->flags & PAGED) && !mce_json_is_unset(rpc->cursor)
        && !mce_json_is(rpc->cursor, ""))
    {
        return mce_rpc_fail(fault, 200, MCE_RPC_INVALID_PARAMS,
                            "invalid cursor: this list has one page");
    }

    if (method->flags & OWN_ENVELOPE) {
        return method->handler(x, fault);
    }

    if (mce_files_ask(x)) {
        return MCE_OK;
    }

    mce_rpc_begin_result(&x->reply, rpc);

    if (method->handler != NULL && method->handler(x, fault) != MCE_OK) {
        return MCE_ERROR;
    }

    if (rpc->modern && (method->flags & CACHEABLE)) {
        mce_json_put_int(&x->reply, "ttlMs", TTL_MS);
        mce_json_put_text(&x->reply, "cacheScope", "private");
    }

    mce_rpc_end_result(&x->reply, rpc);
    x->verdict = "success";

    return MCE_OK;
}
