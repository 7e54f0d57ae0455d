#include "mcp/rpc.h"

#include "base/encode.h"
#include "base/version.h"

#define MAX_ID_BYTES   1024
#define MAX_NAME_BYTES 8192

typedef struct {
    mce_str_t key;
    mce_json_t *value;
} member_t;

/* Reads several members in one pass: a script may lie between them. */
static void
pick(mce_json_t object, const member_t *members, size_t count)
{
    mce_json_iter_t iter = mce_json_iter(object);
    mce_json_t key;
    mce_json_t value;

    while (iter.object && mce_json_next(&iter, &key, &value)) {
        for (size_t i = 0; i < count; i++) {
            if (mce_json_eq(key, members[i].key)) {
                *members[i].value = value;
                break;
            }
        }
    }
}

/* A string or an integer, of any magnitude: it is echoed as it came. */
static bool
is_id(mce_json_t value)
{
    if (value.raw.len == 0 || value.raw.len > MAX_ID_BYTES) {
        return false;
    }

    if (mce_json_type(value) != MCE_JSON_NUMBER) {
        return mce_json_type(value) == MCE_JSON_STRING;
    }

    size_t digits = value.raw.len - (mce_str_ends(value.raw, ".0") ? 2 : 0);

    for (size_t i = 1; i < digits; i++) {
        if (!mce_is_digit(value.raw.data[i])) {
            return false;
        }
    }

    return true;
}

static void
read_params(mce_rpc_t *rpc, mce_json_t params)
{
    mce_json_t meta = {0};

    const member_t in_params[] = {
        {MCE_STR_INIT("_meta"), &meta},
        {MCE_STR_INIT("name"), &rpc->name},
        {MCE_STR_INIT("arguments"), &rpc->arguments},
        {MCE_STR_INIT("uri"), &rpc->uri},
        {MCE_STR_INIT("taskId"), &rpc->task_id},
        {MCE_STR_INIT("capabilities"), &rpc->legacy_capabilities},
        {MCE_STR_INIT("inputResponses"), &rpc->responses},
        {MCE_STR_INIT("cursor"), &rpc->cursor},
        {MCE_STR_INIT("notifications"), &rpc->notifications},
        {MCE_STR_INIT("protocolVersion"), &rpc->legacy_version},
    };
    const member_t in_meta[] = {
        {MCE_STR_INIT(MCE_MCP_META "protocolVersion"), &rpc->version},
        {MCE_STR_INIT(MCE_MCP_META "clientCapabilities"), &rpc->capabilities},
        {MCE_STR_INIT("progressToken"), &rpc->progress_token},
        {MCE_STR_INIT("traceparent"), &rpc->traceparent},
    };

    pick(params, in_params, MCE_COUNT(in_params));
    pick(meta, in_meta, MCE_COUNT(in_meta));

    rpc->modern = mce_json_type(rpc->version) != MCE_JSON_ABSENT;

    if (!is_id(rpc->progress_token)) {
        rpc->progress_token = (mce_json_t){0};
    }
}

static int
fail_shape(mce_rpc_fault_t *fault, const char *why)
{
    return mce_rpc_fail(fault, 400, MCE_RPC_INVALID_REQUEST,
                        "not a JSON-RPC message: %s", why);
}

int
mce_rpc_read(mce_rpc_t *rpc, mce_json_t message, mce_rpc_fault_t *fault)
{
    mce_json_t jsonrpc = {0};
    mce_json_t id = {0};
    mce_json_t params = {0};
    mce_json_t outcome = {0};

    const member_t members[] = {
        {MCE_STR_INIT("jsonrpc"), &jsonrpc},
        {MCE_STR_INIT("id"), &id},
        {MCE_STR_INIT("method"), &rpc->method},
        {MCE_STR_INIT("params"), &params},
        {MCE_STR_INIT("result"), &outcome},
        {MCE_STR_INIT("error"), &outcome},
    };

    *rpc = (mce_rpc_t){0};
    pick(message, members, MCE_COUNT(members));

    if (is_id(id)) {
        rpc->id = id;
    }

    if (!mce_json_is(jsonrpc, "2.0")) {
        return fail_shape(fault,
                          "it must be an object with \"jsonrpc\": \"2.0\"");
    }

    if (rpc->method.raw.len == 0 && outcome.raw.len > 0) {
        return MCE_OK;
    }

    if (mce_json_type(rpc->method) != MCE_JSON_STRING) {
        return fail_shape(fault, "\"method\" must be a string");
    }

    if (id.raw.len != rpc->id.raw.len) {
        return fail_shape(fault, "\"id\" must be a string or an integer, of "
                                 "at most 1024 bytes");
    }

    if (!mce_json_is_unset(params) && mce_json_type(params) != MCE_JSON_OBJECT)
    {
        return fail_shape(fault, "\"params\" must be an object");
    }

    rpc->wants_reply = id.raw.len > 0;
    read_params(rpc, params);

    return MCE_OK;
}

bool
mce_rpc_is_legacy_version(mce_str_t version)
{
    return mce_str_is(version, MCE_MCP_NEWEST_LEGACY)
           || mce_str_is(version, "2025-06-18")
           || mce_str_is(version, MCE_MCP_BATCHING);
}

static int
fail_meta(mce_rpc_fault_t *fault)
{
    return mce_rpc_fail(fault, 400, MCE_RPC_INVALID_PARAMS,
                        "params._meta must hold the string \"" MCE_MCP_META
                        "protocolVersion\" and the object \"" MCE_MCP_META
                        "clientCapabilities\"");
}

static int
check_header(const char *name, mce_str_t header, mce_json_t value,
             mce_rpc_fault_t *fault)
{
    if (header.data != NULL && mce_json_eq(value, header)) {
        return MCE_OK;
    }

    return mce_rpc_fail(fault, 400, MCE_RPC_HEADER_MISMATCH,
                        "the %s header %s; the body has %.*s", name,
                        header.data ? "differs" : "is missing",
                        MCE_ECHO(value.raw));
}

static int
check_name_header(const mce_rpc_t *rpc, mce_str_t header,
                  mce_rpc_fault_t *fault)
{
    mce_auto_buf mce_buf_t decoded = MCE_BUF(MAX_NAME_BYTES);
    mce_json_t name = {0};

    if (mce_json_is(rpc->method, "tools/call")
        || mce_json_is(rpc->method, "prompts/get"))
    {
        name = rpc->name;

    } else if (mce_json_is(rpc->method, "resources/read")) {
        name = rpc->uri;

    } else if (mce_json_is(rpc->method, "tasks/get")
               || mce_json_is(rpc->method, "tasks/cancel")
               || mce_json_is(rpc->method, "tasks/update"))
    {
        name = rpc->task_id;
    }

    /* The method itself reports a name that it lacks. */
    if (mce_json_type(name) != MCE_JSON_STRING) {
        return MCE_OK;
    }

    if (mce_str_starts(header, "=?base64?") && mce_str_ends(header, "?=")) {
        mce_str_t text =
            mce_str_slice(header, sizeof("=?base64?") - 1, header.len - 2);

        if (!mce_base64_decode(&decoded, text)) {
            return mce_rpc_fail(fault, 400, MCE_RPC_HEADER_MISMATCH,
                                "the Mcp-Name header is not valid Base64");
        }

        header = mce_buf_str(&decoded);
    }

    return check_header("Mcp-Name", header, name, fault);
}

/* In this order, a mismatch outranks an unknown version. */
static int
check_modern(const mce_rpc_t *rpc, const mce_mcp_headers_t *headers,
             mce_rpc_fault_t *fault)
{
    if (mce_json_type(rpc->version) != MCE_JSON_STRING
        || mce_json_type(rpc->capabilities) != MCE_JSON_OBJECT)
    {
        return fail_meta(fault);
    }

    if (check_header("MCP-Protocol-Version", headers->version, rpc->version,
                     fault)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (!mce_str_is(headers->version, MCE_MCP_MODERN)) {
        return mce_rpc_fail(fault, 400, MCE_RPC_UNSUPPORTED_VERSION,
                            "unsupported protocol version \"%.*s\"; send "
                            "%s, or open with initialize",
                            MCE_ECHO(headers->version), MCE_MCP_MODERN);
    }

    if (check_header("Mcp-Method", headers->method, rpc->method, fault)
        != MCE_OK) {
        return MCE_ERROR;
    }

    return check_name_header(rpc, headers->name, fault);
}

int
mce_rpc_check_era(const mce_rpc_t *rpc, const mce_mcp_headers_t *headers,
                  mce_rpc_fault_t *fault)
{
    if (rpc->modern) {
        return check_modern(rpc, headers, fault);
    }

    if (mce_str_is(headers->version, MCE_MCP_MODERN)) {
        return fail_meta(fault);
    }

    if (headers->version.data == NULL
        || mce_rpc_is_legacy_version(headers->version)
        || mce_json_is(rpc->method, "initialize"))
    {
        return MCE_OK;
    }

    return mce_rpc_fail(fault, 400, MCE_RPC_INVALID_REQUEST,
                        "unsupported MCP-Protocol-Version \"%.*s\"; this "
                        "server speaks " MCE_MCP_BATCHING
                        ", 2025-06-18, " MCE_MCP_NEWEST_LEGACY
                        " and " MCE_MCP_MODERN,
                        MCE_ECHO(headers->version));
}

static void
begin_message(mce_buf_t *out, mce_json_t id)
{
    mce_json_put_raw(out, NULL, MCE_STR("{\"jsonrpc\":\"2.0\""));

    if (id.raw.len > 0) {
        mce_json_put_raw(out, "id", id.raw);
    }
}

void
mce_rpc_put_server_info(mce_buf_t *out, const char *key)
{
    mce_json_put_raw(
        out, key,
        MCE_STR("{\"name\":\"mce\",\"version\":\"" MCE_VERSION "\"}"));
}

void
mce_rpc_begin_result(mce_buf_t *out, const mce_rpc_t *rpc)
{
    begin_message(out, rpc->id);
    mce_json_begin_object(out, "result");
}

void
mce_rpc_end_result(mce_buf_t *out, const mce_rpc_t *rpc)
{
    if (rpc->modern) {
        mce_json_put_text(out, "resultType",
                          rpc->becomes_task  ? "task"
                          : rpc->needs_input ? "input_required"
                                             : "complete");
        mce_json_begin_object(out, "_meta");
        mce_rpc_put_server_info(out, MCE_MCP_META "serverInfo");

        if (mce_json_is(rpc->method, "subscriptions/listen")) {
            mce_json_put_raw(out, MCE_MCP_META "subscriptionId", rpc->id.raw);
        }

        mce_json_end_object(out);
    }

    mce_json_end_object(out);
    mce_json_end_object(out);
}

void
mce_rpc_begin_notice(mce_buf_t *out, const char *method)
{
    begin_message(out, (mce_json_t){0});
    mce_json_put_text(out, "method", method);
    mce_json_begin_object(out, "params");
}

void
mce_rpc_begin_error(mce_buf_t *out, const mce_rpc_t *rpc, int code,
                    const char *message)
{
    begin_message(out, rpc->id);
    mce_json_begin_object(out, "error");
    mce_json_put_int(out, "code", code);
    mce_json_put_text(out, "message", message);
}

void
mce_rpc_put_error(mce_buf_t *out, const mce_rpc_t *rpc, int code,
                  const char *message)
{
    mce_rpc_begin_error(out, rpc, code, message);

    if (code == MCE_RPC_UNSUPPORTED_VERSION) {
        mce_json_begin_object(out, "data");
        mce_json_put_raw(out, "supported", MCE_STR("[\"" MCE_MCP_MODERN "\"]"));
        mce_json_put_raw(out, "requested", rpc->version.raw);
        mce_json_end_object(out);

    } else if (code == MCE_RPC_MISSING_CAPABILITY) {
        mce_json_put_raw(
            out, "data",
            MCE_STR(
                "{\"requiredCapabilities\":{\"extensions\":{\"" MCE_MCP_TASKS
                "\":{}}}}"));

    } else if (mce_json_is(rpc->method, "resources/read")
               && mce_json_type(rpc->uri) == MCE_JSON_STRING
               && rpc->uri.raw.len <= MAX_NAME_BYTES)
    {
        mce_json_begin_object(out, "data");
        mce_json_put_raw(out, "uri", rpc->uri.raw);
        mce_json_end_object(out);
    }

    mce_json_end_object(out);
    mce_json_end_object(out);
}
