/*
 * One JSON-RPC message: its shape, its era, and the envelope of its reply.
 *
 * "Legacy" revisions open with initialize.  In the "modern" one each request
 * describes itself in params._meta, and repeats some of that in headers.
 */

#ifndef MCE_RPC_H
#define MCE_RPC_H

#include "base/json.h"
#include "base/utf8.h"
#include "mcp/headers.h"

#define MCE_MCP_MODERN        "2026-07-28"
#define MCE_MCP_NEWEST_LEGACY "2025-11-25"
#define MCE_MCP_BATCHING      "2025-03-26"
#define MCE_MCP_META          "io.modelcontextprotocol/"
#define MCE_MCP_TASKS         MCE_MCP_META "tasks"

/* The most of a client's own text that an error repeats. */
#define MCE_ECHO(text) MCE_STR_ARG(mce_utf8_head(text, 100))

typedef enum {
    MCE_RPC_PARSE_ERROR = -32700,
    MCE_RPC_INVALID_REQUEST = -32600,
    MCE_RPC_METHOD_NOT_FOUND = -32601,
    MCE_RPC_INVALID_PARAMS = -32602,
    MCE_RPC_INTERNAL_ERROR = -32603,
    MCE_RPC_URL_REQUIRED = -32042, /* legacy only */
    MCE_RPC_UNSUPPORTED_VERSION = -32022,
    MCE_RPC_MISSING_CAPABILITY = -32021,
    MCE_RPC_HEADER_MISMATCH = -32020,
    MCE_RPC_RESOURCE_NOT_FOUND = -32002 /* legacy only */
} mce_rpc_code_t;

/* It borrows the message. */
typedef struct {
    mce_json_t id; /* absent unless it is one that can be echoed */
    mce_json_t method;
    bool wants_reply; /* false for a notification or a response */
    bool modern;
    bool needs_input;  /* its result asks the client for something */
    bool becomes_task; /* its result is a task, which the client then polls */

    /* Of params. */
    mce_json_t name;
    mce_json_t arguments;
    mce_json_t uri;
    mce_json_t task_id;
    mce_json_t cursor;
    mce_json_t notifications;
    mce_json_t legacy_version;
    mce_json_t legacy_capabilities;
    mce_json_t responses;

    /* Of params._meta. */
    mce_json_t version;
    mce_json_t capabilities;
    mce_json_t progress_token; /* absent unless it can be echoed */
    mce_json_t traceparent;
} mce_rpc_t;

typedef struct {
    int status; /* of HTTP */
    int code;
    mce_err_t err;
} mce_rpc_fault_t;

/* mce_rpc_fail(fault, status, code, fmt, ...) has the value MCE_ERROR. */
#define mce_rpc_fail(fault, http_status, rpc_code, ...)                        \
    ((fault)->status = (http_status), (fault)->code = (rpc_code),              \
     mce_fail(&(fault)->err, MCE_E_VALIDATION, __VA_ARGS__))

/* Checks the shape.  Even on failure "rpc" has the id, if it could be read. */
int mce_rpc_read(mce_rpc_t *rpc, mce_json_t message, mce_rpc_fault_t *fault);

/* Checks a request's revision, and its headers against its body. */
int mce_rpc_check_era(const mce_rpc_t *rpc, const mce_mcp_headers_t *headers,
                      mce_rpc_fault_t *fault);

bool mce_rpc_is_legacy_version(mce_str_t version);

/* The caller adds the result's own members between these two. */
void mce_rpc_begin_result(mce_buf_t *out, const mce_rpc_t *rpc);
void mce_rpc_end_result(mce_buf_t *out, const mce_rpc_t *rpc);

/* Opens a notification and its params; two mce_json_end_object() close it. */
void mce_rpc_begin_notice(mce_buf_t *out, const char *method);

void mce_rpc_put_server_info(mce_buf_t *out, const char *key);
void mce_rpc_put_error(mce_buf_t *out, const mce_rpc_t *rpc, int code,
                       const char *message);

/* The same, left open for "data"; two mce_json_end_object() close it. */
void mce_rpc_begin_error(mce_buf_t *out, const mce_rpc_t *rpc, int code,
                         const char *message);

#endif /* MCE_RPC_H */
