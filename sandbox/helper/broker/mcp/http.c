#include "helper/broker/mcp/http.h"

#include <stdlib.h>

#include "base/clock.h"
#include "net/sse.h"

#define IDLE_MS         (10 * 60 * 1000)
#define LINGER_MS       50 /* a stream that ends by then keeps its connection */
#define MIN_RETRY_MS    100
#define ID_MAX_BYTES    1024
#define ARENA_MAX_BYTES (1 << 20)

#define MAX_NOTICES            256
#define MAX_NOTICES_PER_SERVER 16
#define NOTICE_TIMEOUT_MS      5000

/* A request of its own, which owns all that it needs. */
typedef struct notice_s {
    LIST_ENTRY(notice_s) link;
    mce_arena_t arena;
    mce_generation_t *generation;
    mce_http_request_t request;
    mce_exchange_options_t options;
    mce_exchange_t exchange;
    mce_str_t message;
    bool started;
} notice_t;

typedef struct {
    LIST_HEAD(, notice_s) all;
    uv_timer_t timer; /* libcurl starts nothing from within its callbacks */
} notices_t;

/* What is kept of a session that the server has given an id. */
typedef struct {
    char id[ID_MAX_BYTES];
    notice_t *farewell;
} link_t;

typedef struct {
    mce_sse_t sse;
    bool resumed;
} stream_t;

mce_str_t
mce_mcp_header_value(mce_str_t text, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t encoded = MCE_BUF(MCE_HEADERS_MAX_BYTES);

    if (mce_str_plain_length(text, 0x7f, 0x7f, 0x7f) == text.len
        && mce_str_trim(text).len == text.len
        && !mce_str_starts(text, "=?base64?"))
    {
        return mce_arena_copy(arena, text);
    }

    mce_base64_encode(&encoded, text);
    arena->failed |= encoded.failed;

    return mce_arena_printf(arena, "=?base64?%s?=", mce_buf_str(&encoded).data);
}

static void
set_header(mce_http_request_t *request, const char *name, mce_str_t value,
           mce_arena_t *arena)
{
    mce_headers_remove(&request->headers, mce_str(name));

    if (value.len > 0) {
        mce_headers_add(&request->headers, mce_str(name),
                        mce_arena_copy(arena, value), arena);
    }
}

/* A POST to the endpoint, with the call's credentials.  It borrows nothing. */
static mce_http_request_t
make_request(const mce_mcp_call_t *call, mce_arena_t *arena)
{
    const mce_http_headers_t *given = &call->delivery->request->headers;
    const mce_mcp_session_t *session = call->session;
    const link_t *link = session->own;
    mce_http_request_t request = {.method = MCE_STR("POST"),
                                  .url = call->delivery->endpoint};

    request.url.userinfo = MCE_STR_EMPTY;
    request.url.host = mce_arena_copy(arena, request.url.host);
    request.url.path = mce_arena_copy(arena, request.url.path);
    request.url.query = mce_arena_copy(arena, request.url.query);

    for (size_t i = 0; i < given->count; i++) {
        if (!mce_str_starts(given->items[i].name, "Mcp-Param-")
            || (session->modern && call->tool.len > 0))
        {
            mce_headers_add(
                &request.headers, mce_arena_copy(arena, given->items[i].name),
                mce_arena_copy(arena, given->items[i].value), arena);
        }
    }

    set_header(&request, "Content-Type", MCE_STR("application/json"), arena);
    set_header(&request, "Accept",
               MCE_STR("application/json, text/event-stream"), arena);
    set_header(&request, "MCP-Protocol-Version",
               mce_str(session->modern ? MCE_MCP_MODERN : session->version),
               arena);
    set_header(&request, "Mcp-Session-Id", mce_str(link ? link->id : ""),
               arena);

    return request;
}

static void
free_notice(notice_t *notice)
{
    if (notice != NULL) {
        mce_exchange_end(&notice->exchange);
        mce_generation_release(notice->generation);
        mce_arena_free(&notice->arena);
        free(notice);
    }
}

static void
on_notice_done(void *data, const mce_fault_t *fault)
{
    notice_t *notice = data;

    (void) fault;

    LIST_REMOVE(notice, link);
    free_notice(notice);
}

static notice_t *
make_notice(const mce_mcp_call_t *call, mce_str_t message)
{
    const mce_exchange_options_t *options = &call->delivery->options;
    notice_t *notice = calloc(1, sizeof(*notice));

    if (notice != NULL) {
        notice->arena = MCE_ARENA_SECRET(ARENA_MAX_BYTES);
        notice->generation = mce_generation_retain(call->delivery->generation);
        notice->request = make_request(call, &notice->arena);
        notice->message = mce_arena_copy(&notice->arena, message);
        notice->options = (mce_exchange_options_t){
            .http = options->http,
            .server = options->server,
            .config = options->config,
            .timeout_ms = NOTICE_TIMEOUT_MS,
            .max_response_bytes = ID_MAX_BYTES,
            .done = on_notice_done,
            .data = notice,
        };
    }

    return notice;
}

static void
start_notices(uv_timer_t *timer)
{
    notices_t *notices = timer->data;
    notice_t *notice = LIST_FIRST(&notices->all);
    mce_err_t ignored;

    for (notice_t *next; notice != NULL && !notice->started; notice = next) {
        next = LIST_NEXT(notice, link);
        notice->started = true;
        notice->request.body = (mce_buf_t){
            .data = (char *) notice->message.data, .len = notice->message.len};

        if (notice->arena.failed
            || mce_exchange_start(&notice->exchange, &notice->request,
                                  &notice->options, &ignored)
                   != MCE_OK)
        {
            on_notice_done(notice, NULL);
        }
    }
}

/* Takes the notice, and drops it if too many are on their way. */
static void
post_notice(mce_mcp_session_t *session, notice_t *notice)
{
    notices_t *notices = *session->shared;
    size_t count = 0;
    size_t own_count = 0;
    const notice_t *other;

    if (notices == NULL && (notices = calloc(1, sizeof(*notices))) != NULL) {
        (void) uv_timer_init(session->context->loop, &notices->timer);
        notices->timer.data = notices;
        *session->shared = notices;
    }

    if (notices == NULL || notice == NULL) {
        free_notice(notice);
        return;
    }

    LIST_FOREACH (other, &notices->all, link) {
        count++;
        own_count += strcmp(other->options.server->module,
                            notice->options.server->module)
                     == 0;
    }

    if (count >= MAX_NOTICES || own_count >= MAX_NOTICES_PER_SERVER) {
        free_notice(notice);
        return;
    }

    LIST_INSERT_HEAD(&notices->all, notice, link);
    (void) uv_timer_start(&notices->timer, start_notices, 0, 0);
}

/* In the new era a server asks nothing, and hanging up is what cancels. */
static void
tell(mce_mcp_session_t *session, mce_mcp_call_t *call, mce_str_t message)
{
    if (!session->modern) {
        post_notice(session, make_notice(call, message));
    }
}

static void
close_link(mce_mcp_session_t *session)
{
    link_t *link = session->own;

    if (link->farewell != NULL) {
        link->farewell->request.method = MCE_STR("DELETE");
        post_notice(session, link->farewell);
    }

    free(link);
}

static void
on_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static void
stop(void *shared)
{
    notices_t *notices = shared;
    notice_t *notice = LIST_FIRST(&notices->all);

    for (notice_t *next; notice != NULL; notice = next) {
        next = LIST_NEXT(notice, link);
        free_notice(notice);
    }

    uv_close((uv_handle_t *) &notices->timer, on_closed);
}

static void
take_session_id(mce_mcp_call_t *call)
{
    mce_mcp_session_t *session = call->session;
    mce_str_t id = mce_headers_get(&call->delivery->exchange->response.headers,
                                   "Mcp-Session-Id");

    if (call->step != MCE_MCP_INITIALIZE || session->own != NULL || id.len == 0
        || !mce_header_is_value(id))
    {
        return;
    }

    link_t *link = calloc(1, sizeof(*link));

    if (link != NULL) {
        session->own = link;
        session->may_expire = mce_str_copy(link->id, sizeof(link->id), id);
    }
}

static bool
is_stream(const mce_http_response_t *response)
{
    return response->status == 200
           && mce_str_is_nocase(mce_media_essence(mce_headers_get(
                                    &response->headers, "Content-Type")),
                                "text/event-stream");
}

static void
on_event(void *data, mce_str_t text)
{
    mce_mcp_call_t *call = data;

    mce_mcp_receive(call->session, call, text);
}

static void
on_bytes(void *data, mce_str_t bytes)
{
    mce_mcp_call_t *call = data;
    stream_t *stream = call->own;

    take_session_id(call);

    if (is_stream(&call->delivery->exchange->response)) {
        (void) mce_sse_feed(&stream->sse, bytes, on_event, call);
    }
}

static bool
on_growth(void *data, size_t bytes)
{
    const mce_exchange_options_t *options =
        &((mce_mcp_call_t *) data)->delivery->options;

    return options->admit(options->data, bytes);
}

static void resume(mce_mcp_call_t *call);

static void
on_done(void *data, const mce_fault_t *fault)
{
    mce_mcp_call_t *call = data;
    stream_t *stream = call->own;
    mce_http_response_t *response = &call->delivery->exchange->response;
    mce_fault_t lost = {.kind = "transport"};

    if (stream->resumed && !is_stream(response)) {
        response->status = 0;
        mce_err_set(&lost.err, MCE_E_UNAVAILABLE,
                    "the server hung up, and would not go on with its reply");
        mce_mcp_sent(call, &lost);
        return;
    }

    if (is_stream(response) && call->answer.len == 0 && !call->session->modern
        && stream->sse.id.len > 0
        && mce_header_is_value(mce_buf_str(&stream->sse.id))
        && (fault == NULL || mce_str_is(mce_str(fault->kind), "transport")))
    {
        mce_mcp_after(call, MCE_MAX(stream->sse.retry_ms, MIN_RETRY_MS),
                      resume);
        return;
    }

    if (fault == NULL && response->status / 100 == 2 && !is_stream(response)) {
        mce_mcp_receive(call->session, call, mce_buf_str(&response->body));
    }

    mce_mcp_sent(call, fault);
}

static int
start_exchange(mce_mcp_call_t *call, const mce_http_request_t *request,
               const mce_arena_t *arena, mce_err_t *err)
{
    mce_exchange_options_t options = call->delivery->options;

    options.timeout_ms = call->deadline_ms - mce_clock_steady_ms();
    options.admit = on_growth;
    options.watch = on_bytes;
    options.done = on_done;
    options.data = call;

    return mce_arena_check(arena, "the request", err) == MCE_OK
               ? mce_exchange_start(call->delivery->exchange, request, &options,
                                    err)
               : MCE_ERROR;
}

/* An old server may hang up after an event with an id, and go on at a GET. */
static void
resume(mce_mcp_call_t *call)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(ARENA_MAX_BYTES);
    mce_http_request_t request = make_request(call, &arena);
    mce_exchange_t *exchange = call->delivery->exchange;
    stream_t *stream = call->own;
    mce_fault_t fault = {0};

    request.method = MCE_STR("GET");
    set_header(&request, "Last-Event-ID", mce_buf_str(&stream->sse.id), &arena);
    stream->resumed = true;
    mce_buf_truncate(&stream->sse.line, 0);
    mce_buf_truncate(&stream->sse.data, 0);
    mce_exchange_end(exchange);

    if (start_exchange(call, &request, &arena, &fault.err) != MCE_OK) {
        mce_mcp_sent(call, &fault);
    }

    exchange->sent = true;
}

static int
send_message(mce_mcp_call_t *call, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(ARENA_MAX_BYTES);
    mce_http_request_t request = make_request(call, &arena);
    size_t max_bytes = call->delivery->options.max_response_bytes;
    link_t *link = call->session->own;
    stream_t *stream = malloc(sizeof(*stream));

    if (stream == NULL) {
        return mce_fail_memory(err);
    }

    *stream = (stream_t){.sse = {.line = MCE_BUF(max_bytes),
                                 .data = MCE_BUF(max_bytes),
                                 .id = MCE_BUF(ID_MAX_BYTES)}};
    call->own = stream;
    request.body = call->message;

    if (link != NULL && link->farewell == NULL) {
        link->farewell = make_notice(call, MCE_STR_EMPTY);
    }

    if (call->session->modern) {
        set_header(&request, "Mcp-Method", mce_str(call->method), &arena);
        set_header(&request, "Mcp-Name",
                   mce_mcp_header_value(call->tool, &arena), &arena);
    }

    return start_exchange(call, &request, &arena, err);
}

static void
release(mce_mcp_call_t *call)
{
    stream_t *stream = call->own;

    mce_exchange_stop(call->delivery->exchange);

    if (stream != NULL) {
        mce_buf_free(&stream->sse.line);
        mce_buf_free(&stream->sse.data);
        mce_buf_free(&stream->sse.id);
        free(stream);
        call->own = NULL;
    }
}

static bool
serves(const mce_server_t *server)
{
    return server->command == NULL;
}

const mce_mcp_transport_t mce_mcp_http = {
    .serves = serves,
    .send = send_message,
    .release = release,
    .tell = tell,
    .close = close_link,
    .stop = stop,
    .idle_ms = IDLE_MS,
    .linger_ms = LINGER_MS,
};
