#include "helper/backend/engine.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#define MAX_REPLY_BYTES (32 * 1024 * 1024)
#define MAX_PATH_BYTES  512

/* The x of "1.x", or -1. */
static int64_t
minor_version(mce_json_t value)
{
    mce_str_t raw = value.raw;
    int64_t minor;

    if (!mce_str_starts(raw, "\"1.")
        || !mce_str_to_int(mce_str_slice(raw, 3, raw.len - 1), &minor))
    {
        return -1;
    }

    return minor;
}

int
mce_engine_negotiate(mce_engine_t *engine, mce_json_t version, mce_err_t *err)
{
    int64_t newest = minor_version(mce_json_get(version, "ApiVersion"));
    int64_t oldest = minor_version(mce_json_get(version, "MinAPIVersion"));

    if (newest < 0) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "%s does not answer as a Docker engine; check "
                        "MCE_DOCKER_HOST",
                        engine->host);
    }

    if (newest < MCE_ENGINE_OLDEST_API) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the Docker engine speaks API 1.%" PRId64
                        ", and 1.%d is needed; upgrade it to 19.03 or later",
                        newest, MCE_ENGINE_OLDEST_API);
    }

    /* An engine that has dropped our newest is tried at its own oldest. */
    engine->api = MCE_MIN(newest, MCE_MAX(oldest, MCE_ENGINE_NEWEST_API));

    return MCE_OK;
}

CURL *
mce_engine_handle(const mce_engine_t *engine, const char *path)
{
    mce_curl_options_t options = engine->address;
    CURL *easy = NULL;

    options.url.path = mce_str(path);

    if (!mce_curl_prepare(&easy, &options)
        || !MCE_CURL_SET(easy, HTTP_VERSION, (long) CURL_HTTP_VERSION_1_1))
    {
        curl_easy_cleanup(easy);
        return NULL;
    }

    return easy;
}

void
mce_engine_explain(const mce_engine_t *engine, CURL *easy, CURLcode code,
                   mce_err_t *err)
{
    const char *hint = "start Docker, or correct MCE_DOCKER_HOST";
    long os_errno = 0;

    (void) curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &os_errno);

    if (code == CURLE_OPERATION_TIMEDOUT) {
        hint = "check that Docker is running, and not overloaded";

    } else if (os_errno == EACCES) {
        hint = "add the helper's user to the \"docker\" group";

    } else if (engine->address.url.tls && code != CURLE_COULDNT_CONNECT) {
        hint = "check the certificates in MCE_DOCKER_CERT_PATH";
    }

    mce_err_set(err, MCE_E_UNAVAILABLE,
                "cannot reach the Docker engine at %s: %s; %s", engine->host,
                code == CURLE_COULDNT_CONNECT && os_errno != 0
                    ? strerror((int) os_errno)
                    : curl_easy_strerror(code),
                hint);
}

void
mce_engine_refusal(const char *what, long status, mce_str_t reply,
                   mce_err_t *err)
{
    mce_auto_buf mce_buf_t message = MCE_BUF(MAX_REPLY_BYTES);
    mce_json_t body;

    if (mce_json_parse(reply, &body, err) == MCE_OK) {
        mce_json_unescape(&message, mce_json_get(body, "message"));
        reply = mce_buf_str(&message);
    }

    reply = mce_str_trim(mce_str_slice(reply, 0, 400));

    mce_err_set(err, MCE_E_UNAVAILABLE,
                "the Docker engine refused to %s (status %ld): %.*s", what,
                status, MCE_STR_ARG(reply));
}

static bool
has_enough(const mce_engine_call_t *call)
{
    return call->until != NULL
           && mce_str_find(mce_buf_str(&call->reply), mce_str(call->until))
                  != MCE_NOT_FOUND;
}

static size_t
on_reply_bytes(char *bytes, size_t size, size_t count, void *data)
{
    mce_engine_call_t *call = data;

    mce_buf_append(&call->reply, (mce_str_t){bytes, size * count});

    return call->reply.failed || has_enough(call) ? 0 : size * count;
}

static void
reset(mce_engine_call_t *call)
{
    curl_easy_cleanup(call->transfer.easy);
    curl_slist_free_all(call->headers);
    mce_buf_free(&call->reply);

    *call = (mce_engine_call_t){0};
}

static void
on_transfer_done(mce_transfer_t *transfer, CURLcode code)
{
    mce_engine_call_t *call = transfer->data;
    bool answered = code == CURLE_OK || has_enough(call);
    mce_engine_done_pt done = call->done;
    void *data = call->data;
    long status = answered ? mce_curl_status(transfer->easy) : 0;
    mce_err_t err;

    if (!answered) {
        mce_engine_explain(call->engine, transfer->easy, code, &err);
    }

    mce_auto_buf mce_buf_t reply = call->reply;

    call->reply = MCE_BUF(0);
    reset(call);

    done(data, status, mce_buf_str(&reply), answered ? NULL : &err);
}

static bool
set_request(mce_engine_call_t *call, const mce_engine_request_t *request)
{
    CURL *easy = call->transfer.easy;

    (void) curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, request->timeout_ms);
    (void) curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_reply_bytes);
    (void) curl_easy_setopt(easy, CURLOPT_WRITEDATA, call);

    if (strcmp(request->method, "POST") != 0) {
        return !curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, request->method);
    }

    return mce_curl_add_header(&call->headers, "Content-Type: application/json")
           && mce_curl_add_header(&call->headers, "Expect:")
           && !curl_easy_setopt(easy, CURLOPT_HTTPHEADER, call->headers)
           && !curl_easy_setopt(easy, CURLOPT_POSTFIELDSIZE,
                                (long) request->json.len)
           && !curl_easy_setopt(easy, CURLOPT_COPYPOSTFIELDS,
                                request->json.len ? request->json.data : "");
}

void
mce_engine_call(mce_engine_call_t *call, const mce_engine_t *engine,
                const mce_engine_request_t *request, mce_engine_done_pt done,
                void *data)
{
    char path[MAX_PATH_BYTES];
    mce_err_t err;

    (void) snprintf(path, sizeof(path), "/v1.%" PRId64 "%s", engine->api,
                    request->path);

    CURL *easy =
        mce_engine_handle(engine, request->unversioned ? request->path : path);

    *call = (mce_engine_call_t){
        .transfer = {.easy = easy, .data = call, .done = on_transfer_done},
        .engine = engine,
        .reply = MCE_BUF(MAX_REPLY_BYTES),
        .until = request->until,
        .done = done,
        .data = data,
    };

    if (easy == NULL || !set_request(call, request)) {
        (void) mce_fail_memory(&err);

    } else if (mce_http_start(engine->http, &call->transfer, &err) == MCE_OK) {
        return;
    }

    reset(call);
    done(data, 0, MCE_STR_EMPTY, &err);
}

bool
mce_engine_call_is_active(const mce_engine_call_t *call)
{
    return call->transfer.easy != NULL;
}

void
mce_engine_call_cancel(mce_engine_call_t *call)
{
    if (mce_engine_call_is_active(call)) {
        mce_http_cancel(call->engine->http, &call->transfer);
        reset(call);
    }
}
