/*
 * A script's file, at its URL.  The helper is asked for a part only when the
 * client has taken the last, so a download holds one part's memory.
 */

#include "http/ngx_http_mce_module.h"

#include "base/encode.h"
#include "base/version.h"
#include "wire/attachment.h"


#define NGX_HTTP_MCE_MAX_TOKEN 128


static void      ngx_http_mce_file_cleanup(void *data);
static void      ngx_http_mce_file_ask(ngx_http_request_t *r);
static ngx_int_t ngx_http_mce_file_frame(ngx_http_request_t *r,
                                         const mce_frame_t  *frame);
static ngx_int_t ngx_http_mce_file_header(ngx_http_request_t *r,
                                          const mce_frame_t  *frame);
static void      ngx_http_mce_file_writer(ngx_http_request_t *r);
static ngx_int_t ngx_http_mce_file_sent(ngx_http_request_t *r, ngx_int_t rc);
static void      ngx_http_mce_file_error(ngx_http_request_t *r,
                                         const mce_err_t    *err);
static void ngx_http_mce_file_refuse(ngx_http_request_t *r, ngx_uint_t status,
                                     mce_str_t text);
static ngx_int_t         ngx_http_mce_file_finalize(ngx_http_request_t *r,
                                                    ngx_int_t           rc);


/* Whatever a script put into it, no browser shows or runs it. */
static const char *const ngx_http_mce_file_headers[][2] = {
    {"X-Content-Type-Options", "nosniff"},
    {"Content-Security-Policy", "default-src 'none'; sandbox allow-downloads"},
    {"Cross-Origin-Resource-Policy", "same-origin"},
    {"Cache-Control", "private, no-store"},
    {"Referrer-Policy", "no-referrer"},
};


mce_str_t
ngx_http_mce_endpoint(ngx_http_request_t *r)
{
    mce_str_t              path;
    mce_auto_buf mce_buf_t url = MCE_BUF(4096);

    if (r->headers_in.host == NULL
        || r->connection->local_sockaddr->sa_family == AF_UNIX)
    {
        return MCE_STR_EMPTY;
    }

    path = ngx_http_mce_str(r->unparsed_uri);

    mce_buf_puts(&url, "http");

#if (NGX_SSL)
    mce_buf_puts(&url, r->connection->ssl ? "s" : "");
#endif

    mce_buf_puts(&url, "://");
    mce_buf_append(&url, ngx_http_mce_str(r->headers_in.host->value));
    mce_buf_append(&url, mce_str_slice(path, 0, mce_str_find_char(path, '?')));

    path = ngx_http_mce_keep(r, &url);

    return path.data ? path : MCE_STR_EMPTY;
}


ngx_int_t
ngx_http_mce_file_handler(ngx_http_request_t *r)
{
    ngx_str_t           token;
    mce_err_t           err;
    ngx_int_t           rc;
    ngx_http_cleanup_t *cln;
    ngx_http_mce_ctx_t *ctx;

    if (!(r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD))
        || ngx_http_arg(r, (u_char *) MCE_FILE_ARGUMENT,
                        sizeof(MCE_FILE_ARGUMENT) - 1, &token)
               != NGX_OK)
    {
        return NGX_DECLINED;
    }

    rc = ngx_http_discard_request_body(r);

    if (rc != NGX_OK) {
        return rc;
    }

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    cln = ngx_http_cleanup_add(r, 0);
    if (cln == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    cln->handler = ngx_http_mce_file_cleanup;
    cln->data = &ctx->helper;

    ctx->token =
        mce_str_slice(ngx_http_mce_str(token), 0, NGX_HTTP_MCE_MAX_TOKEN);
    ctx->helper.request = r;
    ctx->helper.frame_handler = ngx_http_mce_file_frame;
    ctx->helper.error_handler = ngx_http_mce_file_error;

    r->main->count++;

    if (ngx_http_mce_helper_connect(&ctx->helper, &err) != NGX_OK) {
        ngx_http_mce_file_error(r, &err);
        return NGX_DONE;
    }

    ngx_http_mce_file_ask(r);

    return NGX_DONE;
}


static void
ngx_http_mce_file_cleanup(void *data)
{
    ngx_http_mce_helper_close(data);
}


static void
ngx_http_mce_file_ask(ngx_http_request_t *r)
{
    size_t                   start;
    ngx_http_mce_ctx_t      *ctx;
    ngx_http_mce_helper_t   *h;
    ngx_http_mce_loc_conf_t *mlcf;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);
    h = &ctx->helper;

    mce_buf_consume(&h->out, h->sent);
    h->sent = 0;

    start = mce_frame_begin(&h->out, "download");
    mce_json_put_int(&h->out, "version", MCE_WORKER_PROTOCOL);
    mce_json_put_str(&h->out, "token", ctx->token);
    mce_json_put_int(&h->out, "part", ctx->part_count++);
    mce_frame_end(&h->out, start, MCE_STR_EMPTY);

    r->write_event_handler = ngx_http_request_empty_handler;

    ngx_http_mce_helper_send(h);
    ngx_http_mce_helper_expect(h, mlcf->helper_timeout);
}


static ngx_int_t
ngx_http_mce_file_frame(ngx_http_request_t *r, const mce_frame_t *frame)
{
    int64_t             size;
    ngx_int_t           rc;
    ngx_buf_t          *b;
    ngx_chain_t         out;
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    size = mce_json_int(mce_json_get(frame->head, "size"), 0);

    if (!mce_json_is(frame->type, "part")) {
        rc = mce_json_is(mce_json_get(frame->head, "verdict"), "validation");

        ngx_http_mce_file_refuse(
            r, rc ? NGX_HTTP_NOT_FOUND : NGX_HTTP_SERVICE_UNAVAILABLE,
            rc ? MCE_STR(
                "This file has expired, or never was. Ask the agent for it again.\n")
               : MCE_STR("This file cannot be read now. Try again later.\n"));
        return NGX_DONE;
    }

    if (!r->header_sent) {
        ctx->part = ngx_create_temp_buf(r->pool, frame->blob.len + 1);
        rc = ctx->part ? ngx_http_mce_file_header(r, frame) : NGX_ERROR;

        if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
            return ngx_http_mce_file_finalize(r, rc);
        }
    }

    b = ctx->part;

    if (frame->blob.len >= (size_t) (b->end - b->start)
        || r->write_event_handler == ngx_http_mce_file_writer)
    {
        return ngx_http_mce_file_finalize(r, NGX_ERROR);
    }

    b->pos = b->start;
    b->last = ngx_cpymem(b->start, frame->blob.data, frame->blob.len);
    b->temporary = frame->blob.len > 0;
    b->recycled = 1;
    b->flush = 1;
    b->last_buf = ctx->part_count * MCE_PART_BYTES >= size;

    out.buf = b;
    out.next = NULL;

    if (b->last_buf) {
        return ngx_http_mce_file_finalize(r, ngx_http_output_filter(r, &out));
    }

    return ngx_http_mce_file_sent(r, ngx_http_output_filter(r, &out));
}


static ngx_int_t
ngx_http_mce_file_header(ngx_http_request_t *r, const mce_frame_t *frame)
{
    mce_str_t              kept;
    ngx_uint_t             i;
    ngx_http_mce_ctx_t    *ctx;

    mce_auto_buf mce_buf_t name = MCE_BUF(4 * MCE_FILE_NAME_MAX_BYTES);
    mce_auto_buf mce_buf_t value = MCE_BUF(16 * MCE_FILE_NAME_MAX_BYTES);

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    ctx->verdict = "success";

    mce_json_unescape(&name, mce_json_get(frame->head, "name"));

    /* The first form is for clients such as curl, which know only that. */

    mce_buf_puts(&value, "attachment; filename=\"");
    mce_percent_encode(&value, mce_buf_str(&name), " ");
    mce_buf_puts(&value, "\"; filename*=UTF-8''");
    mce_percent_encode(&value, mce_buf_str(&name), "");

    kept = ngx_http_mce_keep(r, &value);

    if (kept.data == NULL
        || ngx_http_mce_add_header(r, "Content-Disposition", kept) != NGX_OK)
    {
        return NGX_ERROR;
    }

    for (i = 0; i < MCE_COUNT(ngx_http_mce_file_headers); i++) {
        if (ngx_http_mce_add_header(r, ngx_http_mce_file_headers[i][0],
                                    mce_str(ngx_http_mce_file_headers[i][1]))
            != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    return ngx_http_mce_send_header(
        r, NGX_HTTP_OK, "application/octet-stream",
        mce_json_int(mce_json_get(frame->head, "size"), 0));
}


static void
ngx_http_mce_file_writer(ngx_http_request_t *r)
{
    ngx_event_t *wev = r->connection->write;

    if (wev->timedout) {
        r->connection->timedout = 1;
        (void) ngx_http_mce_file_finalize(r, NGX_HTTP_REQUEST_TIME_OUT);
        return;
    }

    (void) ngx_http_mce_file_sent(
        r, wev->delayed ? NGX_AGAIN : ngx_http_output_filter(r, NULL));
}


/* Asks for the next part, or waits for the client to take this one. */
static ngx_int_t
ngx_http_mce_file_sent(ngx_http_request_t *r, ngx_int_t rc)
{
    ngx_event_t              *wev;
    ngx_http_mce_ctx_t       *ctx;
    ngx_http_core_loc_conf_t *clcf;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    clcf = ngx_http_get_module_loc_conf(r, ngx_http_core_module);
    wev = r->connection->write;

    if (rc == NGX_ERROR
        || ngx_handle_write_event(wev, clcf->send_lowat) != NGX_OK) {
        return ngx_http_mce_file_finalize(r, NGX_ERROR);
    }

    if (ctx->part->pos < ctx->part->last || r->connection->buffered
        || wev->delayed) {
        r->write_event_handler = ngx_http_mce_file_writer;

        if (!wev->delayed) {
            ngx_add_timer(wev, clcf->send_timeout);
        }

        return NGX_AGAIN;
    }

    if (wev->timer_set) {
        ngx_del_timer(wev);
    }

    ngx_http_mce_file_ask(r);

    return NGX_AGAIN;
}


static void
ngx_http_mce_file_error(ngx_http_request_t *r, const mce_err_t *err)
{
    ngx_log_error(NGX_LOG_ERR, r->connection->log, err->saved_errno, "mce: %s",
                  err->message);

    ngx_http_mce_file_refuse(
        r, NGX_HTTP_SERVICE_UNAVAILABLE,
        MCE_STR("This file cannot be read now. Try again later.\n"));
}


/* Once its length has been sent, a file that breaks off is seen to. */
static void
ngx_http_mce_file_refuse(ngx_http_request_t *r, ngx_uint_t status,
                         mce_str_t text)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    ctx->verdict = status == NGX_HTTP_NOT_FOUND ? "invalid" : "unavailable";

    (void) ngx_http_mce_file_finalize(
        r, r->header_sent ? NGX_ERROR
                          : ngx_http_mce_send(r, status, "text/plain", text));
}


static ngx_int_t
ngx_http_mce_file_finalize(ngx_http_request_t *r, ngx_int_t rc)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    ngx_http_mce_helper_close(&ctx->helper);
    ngx_http_finalize_request(r, rc);

    return NGX_DONE;
}
