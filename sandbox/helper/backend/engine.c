#include "helper/backend/engine.h"

#include <arpa/inet.h>
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/un.h>
#include <unistd.h>

#include "config/trust.h"

#define CONNECT_TIMEOUT_MS 5000L
#define MAX_REPLY_BYTES    (32 * 1024 * 1024)
#define MAX_URL_BYTES      1024

static bool
is_loopback(mce_str_t host)
{
    char text[INET_ADDRSTRLEN];
    struct in_addr address;

    if (mce_str_is_nocase(host, "localhost") || mce_str_is(host, "[::1]")) {
        return true;
    }

    return mce_str_copy(text, sizeof(text), host)
           && inet_pton(AF_INET, text, &address) == 1
           && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET;
}

static int
find_certificates(mce_engine_t *engine, const char *folder, const char *dir,
                  mce_arena_t *arena, mce_err_t *err)
{
    const char *names[] = {"ca.pem", "cert.pem", "key.pem"};
    const char **paths[] = {&engine->ca_file, &engine->cert_file,
                            &engine->key_file};

    if (folder[0] != '/') {
        folder = mce_arena_printf(arena, "%s/%s", dir, folder).data;
    }

    for (size_t i = 0; i < MCE_COUNT(names); i++) {
        *paths[i] = mce_arena_printf(arena, "%s/%s", folder, names[i]).data;

        if (access(*paths[i], R_OK) == -1) {
            return mce_fail_errno(err, "MCE_DOCKER_CERT_PATH: read \"%s\"",
                                  *paths[i]);
        }
    }

    return MCE_OK;
}

static int
init_tcp(mce_engine_t *engine, mce_str_t authority, bool tls,
         mce_arena_t *arena, mce_err_t *err)
{
    if (mce_str_ends(authority, "/")) {
        authority.len--;
    }

    const char *colon = memrchr(authority.data, ':', authority.len);
    mce_str_t host = authority;
    int64_t port = tls ? 2376 : 2375;

    if (colon != NULL && !mce_str_ends(authority, "]")) {
        host.len = (size_t) (colon - host.data);

        if (!mce_str_to_int(mce_str_slice(authority, host.len + 1, SIZE_MAX),
                            &port)) {
            port = 0;
        }
    }

    if (host.len == 0 || host.len > 255 || port < 1 || port > 65535
        || strcspn(host.data, "/@?# ") < host.len)
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST must be tcp://HOST:PORT");
    }

    if (!tls && !is_loopback(host)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST is another machine, which needs TLS: "
                        "set MCE_DOCKER_CERT_PATH to a folder with ca.pem, "
                        "cert.pem and key.pem");
    }

    engine->authority =
        mce_arena_printf(arena, "%.*s:%" PRId64, MCE_STR_ARG(host), port).data;

    return MCE_OK;
}

static int
init_socket(mce_engine_t *engine, const char *path, mce_err_t *err)
{
    if (path[0] != '/') {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST must be unix:///PATH or "
                        "tcp://HOST:PORT");
    }

    if (strlen(path) >= sizeof(((struct sockaddr_un *) NULL)->sun_path)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_DOCKER_HOST is too long for a socket's path");
    }

    engine->socket = path;
    engine->authority = "localhost";

    return MCE_OK;
}

int
mce_engine_init(mce_engine_t *engine, const mce_settings_t *settings,
                const char *dir, mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t host = mce_arena_copy(arena, mce_str(settings->docker_host));
    const char *folder = settings->docker_cert_path;
    bool tls = folder[0] != '\0';

    *engine = (mce_engine_t){.host = host.data};

    if (!mce_str_starts(host, "tcp://")) {
        size_t skip = mce_str_starts(host, "unix://") ? strlen("unix://") : 0;

        return init_socket(engine, host.data + skip, err);
    }

    host = mce_str_slice(host, strlen("tcp://"), host.len);

    if (init_tcp(engine, host, tls, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return tls ? find_certificates(engine, folder, dir, arena, err) : MCE_OK;
}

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

/* A child that inherited a sandbox's stream would keep the sandbox alive. */
static curl_socket_t
open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void) data;
    (void) purpose;

    return socket(address->family, address->socktype | SOCK_CLOEXEC,
                  address->protocol);
}

CURL *
mce_engine_handle(const mce_engine_t *engine, const char *path)
{
    char url[MAX_URL_BYTES];
    CURL *easy = curl_easy_init();

    (void) snprintf(url, sizeof(url), "%s://%s%s",
                    engine->ca_file ? "https" : "http", engine->authority,
                    path);

    if (easy == NULL || curl_easy_setopt(easy, CURLOPT_URL, url)
        || curl_easy_setopt(easy, CURLOPT_PROXY, "")
        || curl_easy_setopt(easy, CURLOPT_UNIX_SOCKET_PATH, engine->socket)
        || mce_trust_only(easy, engine->ca_file)
        || curl_easy_setopt(easy, CURLOPT_SSLCERT, engine->cert_file)
        || curl_easy_setopt(easy, CURLOPT_SSLKEY, engine->key_file))
    {
        curl_easy_cleanup(easy);
        return NULL;
    }

    (void) curl_easy_setopt(easy, CURLOPT_HTTP_VERSION,
                            (long) CURL_HTTP_VERSION_1_1);
    (void) curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    (void) curl_easy_setopt(easy, CURLOPT_OPENSOCKETFUNCTION, open_socket);
    (void) curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE,
                            (long) (engine->socket == NULL));
    (void) curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT_MS,
                            CONNECT_TIMEOUT_MS);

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

    } else if (engine->ca_file != NULL && code != CURLE_COULDNT_CONNECT) {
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
    long status = 0;
    mce_err_t err;

    if (answered) {
        (void) curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE,
                                 &status);

    } else {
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

    call->headers = curl_slist_append(NULL, "Content-Type: application/json");

    return call->headers != NULL
           && curl_slist_append(call->headers, "Expect:") != NULL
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
    char path[MAX_URL_BYTES / 2];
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
