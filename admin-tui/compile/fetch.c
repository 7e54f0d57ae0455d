#include "compile/fetch.h"

#include <inttypes.h>
#include <string.h>

#include "base/frame.h"
#include "net/curl.h"
#include "state/record.h"

#define STALL_SECONDS  15L /* at under STALL_BYTES a second */
#define STALL_BYTES    100L
#define TOTAL_SECONDS  120L
#define MAX_REDIRECTS  5
#define HEAD_MAX_BYTES (1 << 20)

/* The response headers that are kept, and the conditions made of them. */
static const struct {
    const char *name;
    const char *condition;
} validators[] = {
    {"ETag", "If-None-Match"},
    {"Last-Modified", "If-Modified-Since"},
};

struct mce_download_s {
    const char *url;
    mce_buf_t body;
    const char *validators[MCE_COUNT(validators)];
    bool fresh; /* it is not the copy */

    const char *failure; /* or NULL */
    mce_code_t code;
};

static const char *
copy_path(const mce_fetcher_t *f, const char *url)
{
    char digest[MCE_DIGEST_TEXT_SIZE];

    return mce_arena_printf(f->arena, "%s/%s", f->copies,
                            mce_digest_text(digest, mce_str(url)))
        .data;
}

/* A copy is one frame.  One that cannot be read is no loss. */
static bool
read_copy(mce_fetcher_t *f, const char *url, mce_buf_t *file, mce_frame_t *copy)
{
    mce_err_t err;

    return f->copies != NULL
           && mce_file_read(copy_path(f, url), file, &err) == MCE_OK
           && mce_frame_parse(mce_buf_str(file), file->len, copy, &err)
                  == MCE_OK
           && mce_json_is(copy->type, "copy");
}

static CURLcode
perform(mce_fetcher_t *f, const char *url, struct curl_slist *headers,
        mce_buf_t *body, char detail[CURL_ERROR_SIZE])
{
    const mce_server_t *server = f->server;
    mce_err_t ignored;

    /* A private API's description may be on a public host. */
    bool elsewhere = server->base_url[0] != '\0'
                     && strcmp(mce_url_origin(url, f->arena),
                               mce_url_origin(server->base_url, f->arena))
                            != 0;
    mce_curl_options_t options = {
        .no_proxy = f->config->no_proxy,
        .ca_file = server->ca_file,
        .system_roots = elsewhere,
        .client_cert = server->client_cert,
        .client_key = server->client_key,
        .timeout_ms = TOTAL_SECONDS * 1000,
        .headers = headers,
        .body = body,
        .detail = detail,
    };

    if (mce_url_parse(&options.url, mce_str(url), f->arena, &ignored) != MCE_OK)
    {
        return CURLE_URL_MALFORMAT;
    }

    options.proxy =
        options.url.tls ? f->config->https_proxy : f->config->http_proxy;
    mce_buf_truncate(body, 0);

    return mce_curl_prepare(&f->curl, &options)
                   && MCE_CURL_SET(f->curl, ACCEPT_ENCODING, "")
                   && MCE_CURL_SET(f->curl, MAXFILESIZE_LARGE,
                                   (curl_off_t) body->max_bytes)
                   && MCE_CURL_SET(f->curl, LOW_SPEED_TIME, STALL_SECONDS)
                   && MCE_CURL_SET(f->curl, LOW_SPEED_LIMIT, STALL_BYTES)
               ? curl_easy_perform(f->curl)
               : CURLE_FAILED_INIT;
}

/* The size is known only if it was declared, and the body is not compressed. */
static int
size_error(const mce_fetcher_t *f, const mce_buf_t *body, mce_err_t *err)
{
    int64_t size;

    if (!body->failed
        && mce_str_to_int(mce_curl_header(f->curl, "Content-Length"), &size))
    {
        return mce_fail(err, MCE_E_LIMIT,
                        "at %" PRId64 " bytes, it is larger than the limit of "
                        "%zu bytes",
                        size, body->max_bytes);
    }

    return mce_fail(err, MCE_E_LIMIT,
                    "it is larger than the limit of %zu bytes",
                    body->max_bytes);
}

static int
transport_error(mce_fetcher_t *f, const char *origin, CURLcode result,
                const char *detail, const mce_buf_t *body, mce_err_t *err)
{
    if (body->failed || result == CURLE_FILESIZE_EXCEEDED) {
        return size_error(f, body, err);
    }

    mce_err_set(err, MCE_E_UNAVAILABLE, "%s%s",
                detail[0] != '\0' ? detail : curl_easy_strerror(result),
                result == CURLE_PEER_FAILED_VERIFICATION
                    ? "; for a private CA, set the server's ca_file"
                    : "");

    /* These mean that the host is down, rather than that its answer is bad. */
    if (result == CURLE_COULDNT_RESOLVE_HOST || result == CURLE_COULDNT_CONNECT
        || result == CURLE_COULDNT_RESOLVE_PROXY
        || result == CURLE_OPERATION_TIMEDOUT || result == CURLE_GOT_NOTHING)
    {
        f->silent_origin = origin;
        f->silence = mce_arena_copy(f->arena, mce_str(err->message)).data;
    }

    return MCE_ERROR;
}

static int
follow(mce_fetcher_t *f, const char *url, struct curl_slist *headers,
       mce_buf_t *body, long *status, mce_err_t *err)
{
    const char *origin = mce_url_origin(url, f->arena);

    for (int hop = 0; hop <= MAX_REDIRECTS; hop++) {
        char detail[CURL_ERROR_SIZE] = "";
        char *next = NULL;
        CURLcode result = perform(f, url, headers, body, detail);

        curl_easy_setopt(f->curl, CURLOPT_ERRORBUFFER, NULL);

        if (result != CURLE_OK) {
            return transport_error(f, origin, result, detail, body, err);
        }

        *status = mce_curl_status(f->curl);
        curl_easy_getinfo(f->curl, CURLINFO_REDIRECT_URL, &next);

        if (next == NULL || *status == 304) {
            return MCE_OK;
        }

        url = mce_arena_copy(f->arena, mce_str(next)).data;

        if (strcmp(mce_url_origin(url, f->arena), origin) != 0) {
            return mce_fail(err, MCE_E_DENIED,
                            "redirects to another origin, \"%.300s\"; if you "
                            "trust it, configure that URL",
                            mce_url_public(url, f->arena));
        }
    }

    return mce_fail(err, MCE_E_UNAVAILABLE, "redirects more than %d times",
                    MAX_REDIRECTS);
}

static int
ask(mce_fetcher_t *f, mce_download_t *d, mce_json_t known, long *status,
    mce_err_t *err)
{
    struct curl_slist lines[MCE_COUNT(validators)];
    struct curl_slist *headers = NULL;

    if (f->silence != NULL
        && strcmp(mce_url_origin(d->url, f->arena), f->silent_origin) == 0)
    {
        return mce_fail(err, MCE_E_UNAVAILABLE, "%s", f->silence);
    }

    /* The first that is known: a date alone misses changes within a second. */
    for (size_t i = 0; i < MCE_COUNT(validators) && headers == NULL; i++) {
        mce_str_t value = mce_json_get_str(known, validators[i].name, f->arena);

        if (value.len > 0 && strpbrk(value.data, "\r\n") == NULL) {
            mce_str_t line = mce_arena_printf(
                f->arena, "%s: %.512s", validators[i].condition, value.data);

            lines[i] = (struct curl_slist){(char *) line.data, NULL};
            headers = &lines[i];
        }
    }

    int rc = follow(f, d->url, headers, &d->body, status, err);

    curl_easy_setopt(f->curl, CURLOPT_HTTPHEADER, NULL);

    return rc;
}

static int
download(mce_fetcher_t *f, mce_download_t *d, mce_err_t *err)
{
    mce_auto_buf mce_buf_t file = MCE_BUF(d->body.max_bytes + HEAD_MAX_BYTES);
    mce_frame_t copy = {0};
    bool has_copy = read_copy(f, d->url, &file, &copy);
    long status = 0;
    mce_json_t known =
        has_copy && !f->unconditional ? copy.head : (mce_json_t){0};
    int rc = ask(f, d, known, &status, err);
    bool down = rc != MCE_OK && f->silence != NULL
                && strcmp(err->message, f->silence) == 0;

    if (has_copy && (down || (rc == MCE_OK && status == 304))) {
        f->used_copy |= down;
        mce_buf_truncate(&d->body, 0);
        mce_buf_append(&d->body, copy.blob);

        return mce_buf_check(&d->body, "the document", err);
    }

    if (rc != MCE_OK) {
        return MCE_ERROR;
    }

    if (status != 200) {
        return mce_fail(
            err, status == 404 ? MCE_E_NOT_FOUND : MCE_E_UNAVAILABLE,
            "the answer was HTTP %ld%s", status,
            status == 401 || status == 403
                ? "; it is fetched without the server's credentials, so save "
                  "it as a file"
                : "");
    }

    for (size_t i = 0; i < MCE_COUNT(validators); i++) {
        d->validators[i] =
            mce_arena_copy(f->arena,
                           mce_curl_header(f->curl, validators[i].name))
                .data;
    }

    d->fresh = true;

    return MCE_OK;
}

static mce_download_t *
find_or_download(mce_fetcher_t *f, const char *url, size_t max_bytes)
{
    for (size_t i = 0; i < f->download_count; i++) {
        if (strcmp(f->downloads[i].url, url) == 0) {
            return &f->downloads[i];
        }
    }

    mce_download_t *d =
        mce_arena_grow(f->arena, f->downloads, f->download_count, sizeof(*d));
    mce_err_t err;

    if (d == NULL) {
        return NULL;
    }

    f->downloads = d;
    d += f->download_count++;
    *d = (mce_download_t){.url = mce_arena_copy(f->arena, mce_str(url)).data,
                          .body = MCE_BUF(max_bytes)};

    if (download(f, d, &err) != MCE_OK) {
        mce_buf_free(&d->body);
        d->failure = mce_arena_copy(f->arena, mce_str(err.message)).data;
        d->code = err.code;
    }

    return d;
}

int
mce_fetch(mce_fetcher_t *fetcher, const char *url, mce_buf_t *out,
          mce_err_t *err)
{
    const mce_download_t *d =
        find_or_download(fetcher, url, out->max_bytes - out->len);

    if (d == NULL) {
        return mce_fail_memory(err);
    }

    if (d->failure != NULL) {
        return mce_fail(err, d->code, "fetch %.300s: %s",
                        mce_url_public(url, fetcher->arena), d->failure);
    }

    mce_buf_append(out, mce_buf_str(&d->body));

    return mce_buf_check(out, "the description", err);
}

static int
write_copy(mce_fetcher_t *f, const mce_download_t *d, mce_err_t *err)
{
    mce_auto_buf mce_buf_t file = MCE_BUF(d->body.len + HEAD_MAX_BYTES);
    size_t start = mce_frame_begin(&file, "copy");

    for (size_t i = 0; i < MCE_COUNT(validators); i++) {
        mce_json_put_text(&file, validators[i].name, d->validators[i]);
    }

    mce_frame_end(&file, start, mce_buf_str(&d->body));

    if (mce_buf_check(&file, "the copy", err) != MCE_OK
        || mce_dir_make(f->copies, 0700, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_file_update(copy_path(f, d->url), mce_buf_str(&file), 0600,
                           false, err);
}

int
mce_fetcher_keep(mce_fetcher_t *fetcher, mce_err_t *err)
{
    for (size_t i = 0; i < fetcher->download_count; i++) {
        if (fetcher->downloads[i].fresh
            && write_copy(fetcher, &fetcher->downloads[i], err) != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

void
mce_fetcher_close(mce_fetcher_t *fetcher)
{
    for (size_t i = 0; i < fetcher->download_count; i++) {
        mce_buf_free(&fetcher->downloads[i].body);
    }

    curl_easy_cleanup(fetcher->curl);
    fetcher->curl = NULL;
    fetcher->download_count = 0;
}
