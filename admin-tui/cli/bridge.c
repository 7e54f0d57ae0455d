#include "cli/bridge.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "cli/local.h"
#include "net/sse.h"

#define PARSE_ERROR    (-32700)
#define INTERNAL_ERROR (-32603)

#define TOTAL_SECONDS    7500L /* the longest script, and approvals for it */
#define IDLE_MS          60000
#define HEADER_MAX_BYTES 8192

struct mce_bridge_exchange_s {
    LIST_ENTRY(mce_bridge_exchange_s) link;
    mce_bridge_t *bridge;
    CURL *curl;
    struct curl_slist *headers;
    char detail[CURL_ERROR_SIZE];

    mce_buf_t text;
    mce_json_t request; /* in "text" */
    mce_buf_t body;     /* unless it is a stream of events */
    mce_sse_t events;
    bool answered;
};

static void
write_message(mce_bridge_t *bridge, mce_json_t message)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(message.raw.len + 1);
    mce_err_t err;

    mce_json_put_compact(&line, NULL, message);
    mce_buf_putc(&line, '\n');

    if (line.failed
        || mce_fd_write_all(STDOUT_FILENO, mce_buf_str(&line), &err) != MCE_OK)
    {
        bridge->output_closed = true;
    }
}

static void
put_error(mce_buf_t *out, mce_json_t id, int64_t code, const char *why)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "jsonrpc", "2.0");

    if (!mce_json_is_unset(id)) {
        mce_json_put_raw(out, "id", id.raw);
    }

    mce_json_begin_object(out, "error");
    mce_json_put_int(out, "code", code);
    mce_json_put_text(out, "message", why);
    mce_json_end_object(out);
    mce_json_end_object(out);
}

void
mce_bridge_refuse(mce_bridge_t *bridge, const char *why)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_BRIDGE_MAX_MESSAGE_BYTES);

    put_error(&out, (mce_json_t){0}, PARSE_ERROR, why);
    write_message(bridge, (mce_json_t){mce_buf_str(&out)});
}

/* Absent for a notification, and for a client's own response. */
static mce_json_t
request_id(mce_json_t message)
{
    return !mce_json_has(message, "method") ? (mce_json_t){0}
                                            : mce_json_get(message, "id");
}

static bool
wants_answer(mce_json_t message)
{
    if (mce_json_type(message) != MCE_JSON_ARRAY) {
        return !mce_json_is_unset(request_id(message));
    }

    mce_json_each (one, message) {
        if (!mce_json_is_unset(request_id(one))) {
            return true;
        }
    }

    return false;
}

/* Answers each request in a message or a batch with the same error. */
static void
fail(mce_bridge_t *bridge, mce_json_t request, int64_t code, const char *why)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_BRIDGE_MAX_MESSAGE_BYTES);

    mce_say(stderr, "mce: %s", why);

    if (!wants_answer(request)) {
        return;
    }

    if (mce_json_type(request) == MCE_JSON_ARRAY) {
        mce_json_begin_array(&out, NULL);

        mce_json_each (one, request) {
            if (!mce_json_is_unset(request_id(one))) {
                put_error(&out, request_id(one), code, why);
            }
        }

        mce_json_end_array(&out);

    } else {
        put_error(&out, request_id(request), code, why);
    }

    if (!out.failed) {
        write_message(bridge, (mce_json_t){mce_buf_str(&out)});
    }
}

/* Not a proxy's own JSON, nor an error that names no request. */
static bool
is_answer(mce_json_t message, mce_json_t request)
{
    if (mce_json_type(message) == MCE_JSON_ARRAY) {
        return mce_json_type(request) == MCE_JSON_ARRAY
               && mce_json_is(mce_json_get(mce_json_first(message), "jsonrpc"),
                              "2.0");
    }

    return mce_json_is(mce_json_get(message, "jsonrpc"), "2.0")
           && !mce_json_has(message, "method") && mce_json_has(message, "id");
}

/* Passes on the answer, and the server's own notices and requests. */
static void
relay(void *data, mce_str_t text)
{
    mce_bridge_exchange_t *x = data;
    mce_auto_buf mce_buf_t version = MCE_BUF(HEADER_MAX_BYTES);
    mce_json_t message;
    mce_err_t err;

    if (mce_json_parse(text, &message, &err) != MCE_OK) {
        return;
    }

    bool answer = is_answer(message, x->request);

    if (!answer && !mce_json_has(message, "method")) {
        return;
    }

    mce_json_unescape(&version, mce_json_get(mce_json_get(message, "result"),
                                             "protocolVersion"));

    if (version.len > 0
        && mce_json_is(mce_json_get(x->request, "method"), "initialize"))
    {
        mce_str_copy(x->bridge->legacy_version,
                     sizeof(x->bridge->legacy_version), mce_buf_str(&version));
    }

    x->answered |= answer;
    write_message(x->bridge, message);
}

static size_t
on_body(char *bytes, size_t size, size_t count, void *data)
{
    mce_bridge_exchange_t *x = data;
    mce_str_t part = {bytes, size * count};

    if (mce_str_starts_nocase(mce_curl_header(x->curl, "Content-Type"),
                              "text/event-stream"))
    {
        return mce_sse_feed(&x->events, part, relay, x) ? part.len : 0;
    }

    mce_buf_append(&x->body, part);

    return x->body.failed ? 0 : part.len;
}

static void
drop(mce_bridge_exchange_t *x)
{
    LIST_REMOVE(x, link);
    x->bridge->exchange_count--;

    curl_multi_remove_handle(x->bridge->multi, x->curl);
    curl_easy_cleanup(x->curl);
    mce_curl_free_headers(x->headers);
    mce_buf_free(&x->text);
    mce_buf_free(&x->body);
    mce_buf_free(&x->events.line);
    mce_buf_free(&x->events.data);
    free(x);
}

static void
finish(mce_bridge_exchange_t *x, CURLcode result)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MCE_BRIDGE_MAX_MESSAGE_BYTES);
    mce_json_t body = {0};
    long status = mce_curl_status(x->curl);
    mce_err_t err;

    if (result == CURLE_OK) {
        relay(x, mce_buf_str(&x->body));
    }

    if (x->answered || (status == 202 && !wants_answer(x->request))) {
        return;
    }

    if (mce_json_parse(mce_buf_str(&x->body), &body, &err) != MCE_OK) {
        body = (mce_json_t){0};
    }

    mce_json_t error = mce_json_get(body, "error");
    mce_str_t said = mce_json_get_str(error, "message", &arena);

    if (result != CURLE_OK) {
        mce_err_set(&err, MCE_E_UNAVAILABLE, "no answer from %s: %s",
                    mce_url_public(x->bridge->url, &arena),
                    x->detail[0] ? x->detail : curl_easy_strerror(result));

    } else {
        mce_err_set(&err, MCE_E_UNAVAILABLE, "the server gave HTTP %ld: %s%s",
                    status, said.len > 0 ? said.data : "no MCP answer",
                    status == 401
                        ? " (\"mce stdio\" takes its key from MCE_KEY "
                          "or --key-file)"
                        : "");
    }

    fail(x->bridge, x->request,
         mce_json_int(mce_json_get(error, "code"), INTERNAL_ERROR),
         err.message);
}

/* A value that a header cannot carry as it is goes in Base64. */
static bool
add_header(mce_bridge_exchange_t *x, const char *start, mce_str_t value)
{
    mce_auto_buf mce_buf_t line = MCE_BUF_SECRET(HEADER_MAX_BYTES);
    bool plain = mce_str_plain_length(value, 0, 0, 0) == value.len
                 && mce_str_trim(value).len == value.len
                 && !mce_str_starts(value, "=?base64?");

    if (value.len == 0) {
        return true;
    }

    mce_buf_puts(&line, start);

    if (plain) {
        mce_buf_append(&line, value);

    } else {
        mce_buf_puts(&line, "=?base64?");
        mce_base64_encode(&line, value);
        mce_buf_puts(&line, "?=");
    }

    return !line.failed && mce_curl_add_header(&x->headers, line.data);
}

/* A modern request repeats its version, method and name as headers. */
static bool
add_headers(mce_bridge_exchange_t *x)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MCE_BRIDGE_MAX_MESSAGE_BYTES);
    mce_json_t params = mce_json_get(x->request, "params");
    mce_str_t method = mce_json_get_str(x->request, "method", &arena);
    mce_str_t version =
        mce_json_get_str(mce_json_get(params, "_meta"),
                         "io.modelcontextprotocol/protocolVersion", &arena);
    mce_json_t name =
        mce_json_get(params, mce_str_is(method, "resources/read") ? "uri"
                             : mce_str_starts(method, "tasks/")   ? "taskId"
                                                                  : "name");
    bool modern = version.len > 0;

    if (!modern && !mce_str_is(method, "initialize")) {
        version = mce_str(x->bridge->legacy_version);
    }

    return add_header(x, "Content-Type: ", MCE_STR("application/json"))
           && add_header(
               x, "Accept: ", MCE_STR("application/json, text/event-stream"))
           && add_header(x, "Authorization: Bearer ", mce_str(x->bridge->key))
           && add_header(x, "MCP-Protocol-Version: ", version)
           && (!modern
               || (add_header(x, "Mcp-Method: ", method)
                   && add_header(x, "Mcp-Name: ", mce_json_str(name, &arena))));
}

static bool
start(mce_bridge_exchange_t *x)
{
    const mce_bridge_t *bridge = x->bridge;
    bool has_headers = add_headers(x);
    mce_curl_options_t options = {
        .url = bridge->address,
        .socket = bridge->socket,
        .proxy = mce_url_is_loopback(&bridge->address) ? "" : NULL,
        .ca_file = bridge->ca_file,
        .timeout_ms = TOTAL_SECONDS * 1000,
        .headers = x->headers,
        .detail = x->detail,
    };

    /*
     * libcurl sends a request again if a reused connection dies under it, and
     * a script must not run twice; so a call of a tool has its own.
     */
    long once = mce_json_is(mce_json_get(x->request, "method"), "tools/call")
                || mce_json_type(x->request) == MCE_JSON_ARRAY;

    return has_headers && mce_curl_prepare(&x->curl, &options)
           && MCE_CURL_SET(x->curl, POSTFIELDS, x->text.data)
           && MCE_CURL_SET(x->curl, WRITEFUNCTION, on_body)
           && MCE_CURL_SET(x->curl, WRITEDATA, x)
           && MCE_CURL_SET(x->curl, PRIVATE, x)
           && MCE_CURL_SET(x->curl, FRESH_CONNECT, once)
           && MCE_CURL_SET(x->curl, FORBID_REUSE, once)
           && curl_multi_add_handle(bridge->multi, x->curl) == CURLM_OK;
}

/* Over HTTP, a request is cancelled by hanging up on it. */
static void
cancel(mce_bridge_t *bridge, mce_json_t id)
{
    mce_bridge_exchange_t *x;

    LIST_FOREACH (x, &bridge->exchanges, link) {
        if (id.raw.len > 0 && mce_str_eq(request_id(x->request).raw, id.raw)) {
            drop(x);
            return;
        }
    }
}

void
mce_bridge_send(mce_bridge_t *bridge, mce_str_t line)
{
    mce_json_t message;
    mce_err_t err;

    if (mce_json_parse(line, &message, &err) != MCE_OK) {
        mce_bridge_refuse(bridge, err.message);
        return;
    }

    if (mce_json_is(mce_json_get(message, "method"), "notifications/cancelled"))
    {
        cancel(bridge,
               mce_json_get(mce_json_get(message, "params"), "requestId"));
        return;
    }

    mce_bridge_exchange_t *x = calloc(1, sizeof(*x));

    if (x == NULL) {
        fail(bridge, message, INTERNAL_ERROR, "out of memory");
        return;
    }

    x->bridge = bridge;
    x->text = x->body = x->events.line = x->events.data =
        MCE_BUF(MCE_BRIDGE_MAX_MESSAGE_BYTES);
    LIST_INSERT_HEAD(&bridge->exchanges, x, link);
    bridge->exchange_count++;

    mce_buf_append(&x->text, message.raw);
    x->request.raw = mce_buf_str(&x->text);

    if (x->text.failed || !start(x)) {
        fail(bridge, message, INTERNAL_ERROR,
             "the request cannot be sent: a name in it is too long, or memory "
             "is short");
        drop(x);
    }
}

void
mce_bridge_poll(mce_bridge_t *bridge, struct curl_waitfd *others,
                unsigned count)
{
    int left;

    curl_multi_poll(bridge->multi, others, count, IDLE_MS, NULL);
    curl_multi_perform(bridge->multi, &left);

    for (CURLMsg *done; (done = curl_multi_info_read(bridge->multi, &left));) {
        void *x = NULL;

        curl_easy_getinfo(done->easy_handle, CURLINFO_PRIVATE, &x);
        finish(x, done->data.result);
        drop(x);
    }
}

int
mce_bridge_open(mce_bridge_t *bridge, mce_err_t *err)
{
    bridge->multi = curl_multi_init();

    return bridge->multi != NULL ? MCE_OK : mce_fail_memory(err);
}

void
mce_bridge_close(mce_bridge_t *bridge)
{
    while (!LIST_EMPTY(&bridge->exchanges)) {
        drop(LIST_FIRST(&bridge->exchanges));
    }

    curl_multi_cleanup(bridge->multi);
    bridge->multi = NULL;
}
