/*
 * The pages for people.  They go by cookies alone: a bearer token, which is all
 * that an agent has, opens none.
 */

#include "http/ngx_http_mce_module.h"

#include "base/clock.h"
#include "base/version.h"
#include "mcp/page.h"


#define NGX_HTTP_MCE_MAX_FORM     65536
#define NGX_HTTP_MCE_MAX_HTML     (48 * 1024 * 1024)
#define NGX_HTTP_MCE_PAGE_TIMEOUT 30000


static void              ngx_http_mce_page_ask(ngx_http_request_t *r);
static void              ngx_http_mce_page_put_cookies(ngx_http_request_t *r,
                                                       mce_buf_t          *out);
static void              ngx_http_mce_page_cleanup(void *data);
static ngx_int_t         ngx_http_mce_page_frame(ngx_http_request_t *r,
                                                 const mce_frame_t  *frame);
static ngx_int_t         ngx_http_mce_page_headers(ngx_http_request_t *r,
                                                   mce_json_t          head);
static void              ngx_http_mce_page_error(ngx_http_request_t *r,
                                                 const mce_err_t    *err);


static const char *const ngx_http_mce_page_fixed[][2] = {
    {"Content-Security-Policy", MCE_PAGE_POLICY},
    {"X-Frame-Options", "DENY"},
    {"X-Content-Type-Options", "nosniff"},
    {"Cross-Origin-Opener-Policy", "same-origin"},
    {"Cache-Control", "no-store"},
    {"Referrer-Policy", "same-origin"},
};

/*
 * The helper's name for each, and the browser's.  No other host can set one
 * with this prefix, and browsers take it from loopback without TLS too.
 */
static const char *const ngx_http_mce_cookies[][2] = {
    {"session", "__Host-mce-session"},
    {"flow", "__Host-mce-flow"},
};


ngx_int_t
ngx_http_mce_page_handler(ngx_http_request_t *r)
{
    ngx_int_t                rc;
    ngx_str_t                value;
    mce_str_t                origin, url;
    const mce_view_t        *view;
    ngx_http_mce_ctx_t      *ctx;
    ngx_http_mce_loc_conf_t *mlcf;

    if ((ngx_http_arg(r, (u_char *) "page", 4, &value) != NGX_OK
         && ngx_http_arg(r, (u_char *) "state", 5, &value) != NGX_OK)
        || (view = ngx_http_mce_signin_view(r)) == NULL)
    {
        return NGX_DECLINED;
    }

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    url = view->public_url;
    origin = mce_str_slice(url, 0, url.len - mce_url_written_path(url).len);

    if (!(r->method & (NGX_HTTP_GET | NGX_HTTP_POST))) {
        return NGX_HTTP_NOT_ALLOWED;
    }

    if (r->method == NGX_HTTP_POST
        && !mce_str_eq_nocase(ctx->headers.origin, origin))
    {
        return NGX_HTTP_FORBIDDEN;
    }

    if (r->headers_in.content_length_n > NGX_HTTP_MCE_MAX_FORM) {
        return NGX_HTTP_REQUEST_ENTITY_TOO_LARGE;
    }

    if (!mce_may_ask(&mlcf->folder->pages_until_ms, mce_clock_steady_ms())) {
        return NGX_HTTP_SERVICE_UNAVAILABLE;
    }

    rc = ngx_http_read_client_request_body(r, ngx_http_mce_page_ask);

    return rc >= NGX_HTTP_SPECIAL_RESPONSE ? rc : NGX_DONE;
}


static void
ngx_http_mce_page_ask(ngx_http_request_t *r)
{
    size_t                 start;
    mce_err_t              err;
    ngx_http_cleanup_t    *cln;
    ngx_http_mce_ctx_t    *ctx;
    ngx_http_mce_helper_t *h;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    cln = ngx_http_cleanup_add(r, 0);

    if (cln == NULL || ngx_http_mce_gather_body(r, &ctx->body) != NGX_OK
        || ctx->body.len > NGX_HTTP_MCE_MAX_FORM)
    {
        ngx_http_finalize_request(r, NGX_HTTP_BAD_REQUEST);
        return;
    }

    h = &ctx->helper;
    h->request = r;
    h->frame_handler = ngx_http_mce_page_frame;
    h->error_handler = ngx_http_mce_page_error;

    cln->handler = ngx_http_mce_page_cleanup;
    cln->data = h;

    if (ngx_http_mce_helper_connect(h, &err) != NGX_OK) {
        ngx_http_mce_page_error(r, &err);
        return;
    }

    start = mce_frame_begin(&h->out, "page");
    mce_json_put_int(&h->out, "version", MCE_WORKER_PROTOCOL);
    mce_page_put_fields(&h->out, "query", ngx_http_mce_str(r->args));

    if (r->method == NGX_HTTP_POST) {
        mce_page_put_fields(&h->out, "form", ctx->body);
    }

    ngx_http_mce_page_put_cookies(r, &h->out);
    mce_frame_end(&h->out, start, MCE_STR_EMPTY);

    ngx_http_mce_helper_send(h);
    ngx_http_mce_helper_expect(h, NGX_HTTP_MCE_PAGE_TIMEOUT);
}


static void
ngx_http_mce_page_put_cookies(ngx_http_request_t *r, mce_buf_t *out)
{
    ngx_uint_t             i;
    ngx_list_part_t       *part;
    ngx_table_elt_t       *header;

    mce_auto_buf mce_buf_t all = MCE_BUF_SECRET(NGX_HTTP_MCE_MAX_FORM);

    for (part = &r->headers_in.headers.part; part; part = part->next) {
        header = part->elts;

        for (i = 0; i < part->nelts; i++) {
            if (mce_str_is_nocase(ngx_http_mce_str(header[i].key), "cookie")) {
                mce_buf_append(&all, ngx_http_mce_str(header[i].value));
                mce_buf_putc(&all, ';');
            }
        }
    }

    for (i = 0; i < MCE_COUNT(ngx_http_mce_cookies); i++) {
        mce_json_put_str(out, ngx_http_mce_cookies[i][0],
                         mce_page_cookie(mce_buf_str(&all),
                                         mce_str(ngx_http_mce_cookies[i][1])));
    }
}


static void
ngx_http_mce_page_cleanup(void *data)
{
    ngx_http_mce_helper_close(data);
}


static ngx_int_t
ngx_http_mce_page_frame(ngx_http_request_t *r, const mce_frame_t *frame)
{
    mce_err_t              err;
    ngx_int_t              rc;
    ngx_uint_t             status;
    mce_json_t             blocks;
    ngx_http_mce_ctx_t    *ctx;

    mce_auto_buf mce_buf_t html = MCE_BUF(NGX_HTTP_MCE_MAX_HTML);

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    status = (ngx_uint_t) mce_json_int(mce_json_get(frame->head, "status"), 0);

    if (!mce_json_is(frame->type, "page")
        || mce_json_parse(frame->blob, &blocks, &err) != MCE_OK)
    {
        mce_err_set(&err, MCE_E_UNAVAILABLE,
                    "mce-helper refuses to make a page");
        ngx_http_mce_page_error(r, &err);
        return NGX_DONE;
    }

    mce_page_put_html(&html, frame->head, blocks);
    rc = ngx_http_mce_page_headers(r, frame->head);

    ctx->verdict = status < NGX_HTTP_BAD_REQUEST ? "success" : "invalid";
    ngx_http_mce_helper_close(&ctx->helper);

    ngx_http_finalize_request(r, rc == NGX_OK ? ngx_http_mce_send(
                                     r, status, "text/html; charset=utf-8",
                                     ngx_http_mce_keep(r, &html))
                                              : NGX_HTTP_INTERNAL_SERVER_ERROR);

    return NGX_DONE;
}


static ngx_int_t
ngx_http_mce_page_headers(ngx_http_request_t *r, mce_json_t head)
{
    ngx_uint_t          i;
    mce_str_t           text;
    mce_json_t          value;
    mce_arena_t        *arena;
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    arena = &ctx->arena;

    for (i = 0; i < MCE_COUNT(ngx_http_mce_page_fixed); i++) {
        if (ngx_http_mce_add_header(r, ngx_http_mce_page_fixed[i][0],
                                    mce_str(ngx_http_mce_page_fixed[i][1]))
            != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    for (i = 0; i < MCE_COUNT(ngx_http_mce_cookies); i++) {
        value = mce_json_get(head, ngx_http_mce_cookies[i][0]);
        text = mce_arena_printf(
            arena, "%s=%s; Path=/; Secure; HttpOnly; SameSite=Lax%s",
            ngx_http_mce_cookies[i][1], mce_json_str(value, arena).data,
            mce_json_is(value, "") ? "; Max-Age=0" : "");

        if (!mce_json_is_unset(value)
            && ngx_http_mce_add_header(r, "Set-Cookie", text) != NGX_OK)
        {
            return NGX_ERROR;
        }
    }

    text = mce_json_str(mce_json_get(head, "location"), arena);

    if (text.len && ngx_http_mce_add_header(r, "Location", text) != NGX_OK) {
        return NGX_ERROR;
    }

    return arena->failed ? NGX_ERROR : NGX_OK;
}


static void
ngx_http_mce_page_error(ngx_http_request_t *r, const mce_err_t *err)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    ctx->verdict = "unavailable";

    ngx_log_error(NGX_LOG_ERR, r->connection->log, err->saved_errno, "mce: %s",
                  err->message);

    ngx_http_mce_helper_close(&ctx->helper);
    ngx_http_finalize_request(r, NGX_HTTP_SERVICE_UNAVAILABLE);
}
