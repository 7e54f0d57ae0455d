/* Responses: whole ones, and event streams. */

#include "http/ngx_http_mce_module.h"


#define NGX_HTTP_MCE_JSON   "application/json"
#define NGX_HTTP_MCE_EVENTS "text/event-stream"

/* For a refusal or a keep-alive. */
#define NGX_HTTP_MCE_MAX_NOTE 16384


static ngx_int_t ngx_http_mce_add_cors(ngx_http_request_t *r);
static ngx_int_t ngx_http_mce_add_remedy(ngx_http_request_t *r,
                                         ngx_uint_t          status);
static ngx_int_t ngx_http_mce_start_stream(ngx_http_request_t *r);
static ngx_int_t ngx_http_mce_send_body(ngx_http_request_t *r, mce_str_t body,
                                        ngx_uint_t last);
static void      ngx_http_mce_set_answered(ngx_http_mce_ctx_t *ctx);


ngx_int_t
ngx_http_mce_add_header(ngx_http_request_t *r, const char *key, mce_str_t value)
{
    ngx_table_elt_t *h;

    h = value.data ? ngx_list_push(&r->headers_out.headers) : NULL;
    if (h == NULL) {
        return NGX_ERROR;
    }

    ngx_memzero(h, sizeof(ngx_table_elt_t));

    h->hash = 1;
    h->key.data = (u_char *) key;
    h->key.len = ngx_strlen(key);
    h->value.data = (u_char *) value.data;
    h->value.len = value.len;

    return NGX_OK;
}


static ngx_int_t
ngx_http_mce_add_cors(ngx_http_request_t *r)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    if (ctx == NULL || !ctx->origin_allowed) {
        return NGX_OK;
    }

    if (ngx_http_mce_add_header(r, "Access-Control-Allow-Origin",
                                ctx->headers.origin)
            != NGX_OK
        || ngx_http_mce_add_header(r, "Access-Control-Expose-Headers",
                                   MCE_STR("WWW-Authenticate, Mcp-Session-Id"))
               != NGX_OK)
    {
        return NGX_ERROR;
    }

    return ngx_http_mce_add_header(r, "Vary", MCE_STR("Origin"));
}


/* The header that tells a refused client what to do instead. */
static ngx_int_t
ngx_http_mce_add_remedy(ngx_http_request_t *r, ngx_uint_t status)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    switch (status) {

    case NGX_HTTP_UNAUTHORIZED:
        ctx->verdict = "unauthorized";

        return ngx_http_mce_add_header(
            r, "WWW-Authenticate",
            ngx_http_mce_challenge(r, ctx->key.len ? "invalid_token" : NULL));

    case NGX_HTTP_FORBIDDEN:
        ctx->verdict = "forbidden";

        return mce_caller_is_person(ctx->caller.id) ? ngx_http_mce_add_header(
                   r, "WWW-Authenticate",
                   ngx_http_mce_challenge(r, "insufficient_scope"))
                                                    : NGX_OK;

    case NGX_HTTP_SERVICE_UNAVAILABLE:
        ctx->verdict = "unavailable";
        return ngx_http_mce_add_header(r, "Retry-After", MCE_STR("2"));

    case NGX_HTTP_NOT_ALLOWED:
        ctx->verdict = "invalid";
        return ngx_http_mce_add_header(r, "Allow", MCE_STR("POST"));

    default:
        ctx->verdict = "invalid";
        return NGX_OK;
    }
}


ngx_int_t
ngx_http_mce_send_header(ngx_http_request_t *r, ngx_uint_t status,
                         const char *type, off_t length)
{
    mce_str_t           session;
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    session = mce_str(ctx ? ctx->exchange.session : NULL);

    if (ngx_http_mce_add_cors(r) != NGX_OK
        || (session.len
            && ngx_http_mce_add_header(r, "Mcp-Session-Id", session) != NGX_OK))
    {
        return NGX_ERROR;
    }

    r->headers_out.status = status;
    r->headers_out.content_length_n = length;

    if (type) {
        r->headers_out.content_type.data = (u_char *) type;
        r->headers_out.content_type.len = ngx_strlen(type);
        r->headers_out.content_type_len = r->headers_out.content_type.len;
    }

    /* If-Match and the like must not turn a finished call into a 412. */

    r->disable_not_modified = 1;

    return ngx_http_send_header(r);
}


static ngx_int_t
ngx_http_mce_send_body(ngx_http_request_t *r, mce_str_t body, ngx_uint_t last)
{
    ngx_buf_t  *b;
    ngx_chain_t out;

    b = ngx_calloc_buf(r->pool);
    if (b == NULL) {
        return NGX_ERROR;
    }

    if (body.len) {
        b->pos = (u_char *) body.data;
        b->last = b->pos + body.len;
        b->memory = 1;
    }

    b->flush = !last;
    b->last_buf = last;
    b->last_in_chain = last;

    out.buf = b;
    out.next = NULL;

    return ngx_http_output_filter(r, &out);
}


ngx_int_t
ngx_http_mce_send(ngx_http_request_t *r, ngx_uint_t status, const char *type,
                  mce_str_t body)
{
    ngx_int_t rc;

    if (body.data == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    rc = ngx_http_discard_request_body(r);

    if (rc != NGX_OK) {
        return rc;
    }

    rc = ngx_http_mce_send_header(r, status, type, (off_t) body.len);

    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        return rc;
    }

    return ngx_http_mce_send_body(r, body, 1);
}


mce_str_t
ngx_http_mce_keep(ngx_http_request_t *r, const mce_buf_t *buf)
{
    char *p;

    p = buf->failed ? NULL : ngx_pnalloc(r->pool, buf->len);

    if (p) {
        ngx_memcpy(p, mce_buf_str(buf).data, buf->len);
    }

    return (mce_str_t){p, buf->len};
}


static void
ngx_http_mce_set_answered(ngx_http_mce_ctx_t *ctx)
{
    ctx->answered = 1;
    ctx->duration = ngx_current_msec - ctx->started;
}


ngx_int_t
ngx_http_mce_send_refusal(ngx_http_request_t *r, ngx_uint_t status,
                          const char *message)
{
    mce_auto_buf mce_buf_t json = MCE_BUF(NGX_HTTP_MCE_MAX_NOTE);

    ngx_log_error(NGX_LOG_INFO, r->connection->log, 0, "mce: %s", message);

    ngx_http_mce_set_answered(ngx_http_get_module_ctx(r, ngx_http_mce_module));

    if (ngx_http_mce_add_remedy(r, status) != NGX_OK) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    mce_rpc_put_error(&json, &(mce_rpc_t){0}, (int) status, message);

    return ngx_http_mce_send(r, status, NGX_HTTP_MCE_JSON,
                             ngx_http_mce_keep(r, &json));
}


ngx_int_t
ngx_http_mce_send_preflight(ngx_http_request_t *r)
{
    ngx_http_mce_set_answered(ngx_http_get_module_ctx(r, ngx_http_mce_module));

    if (ngx_http_mce_add_header(r, "Allow", MCE_STR("POST")) != NGX_OK
        || ngx_http_mce_add_header(r, "Access-Control-Allow-Methods",
                                   MCE_STR("POST"))
               != NGX_OK
        || ngx_http_mce_add_header(
               r, "Access-Control-Allow-Headers",
               MCE_STR("Authorization, Content-Type, MCP-Protocol-Version, "
                       "Mcp-Method, Mcp-Name, Mcp-Session-Id, Last-Event-ID, "
                       "traceparent, tracestate"))
               != NGX_OK
        || ngx_http_mce_add_header(r, "Access-Control-Max-Age", MCE_STR("600"))
               != NGX_OK)
    {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    return ngx_http_mce_send(r, NGX_HTTP_NO_CONTENT, NULL, MCE_STR_EMPTY);
}


static ngx_int_t
ngx_http_mce_start_stream(ngx_http_request_t *r)
{
    ngx_int_t rc;

    if (r->header_sent) {
        return NGX_OK;
    }

    if (ngx_http_mce_add_header(r, "Cache-Control", MCE_STR("no-cache"))
            != NGX_OK
        || ngx_http_mce_add_header(r, "X-Accel-Buffering", MCE_STR("no"))
               != NGX_OK)
    {
        return NGX_ERROR;
    }

    rc = ngx_http_mce_send_header(r, NGX_HTTP_OK, NGX_HTTP_MCE_EVENTS, -1);

    if (rc == NGX_ERROR || rc > NGX_OK || r->header_only) {
        return NGX_ERROR;
    }

    return NGX_OK;
}


/*
 * No write handler is needed.  If a slow client has not taken the last output,
 * that is sent again here and nothing is added.  Finalizing installs nginx's
 * own writer.
 */
ngx_int_t
ngx_http_mce_send_keepalive(ngx_http_request_t *r)
{
    mce_str_t              event;
    ngx_http_mce_ctx_t    *ctx;

    mce_auto_buf mce_buf_t text = MCE_BUF(NGX_HTTP_MCE_MAX_NOTE);

    if (r->header_sent && r->connection->buffered) {
        return ngx_http_output_filter(r, NULL);
    }

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    mce_mcp_put_keepalive(&ctx->exchange, &text);
    event = ngx_http_mce_keep(r, &text);

    if (event.data == NULL || ngx_http_mce_start_stream(r) != NGX_OK) {
        return NGX_ERROR;
    }

    return ngx_http_mce_send_body(r, event, 0);
}


ngx_int_t
ngx_http_mce_send_reply(ngx_http_request_t *r)
{
    ngx_uint_t          stream;
    mce_mcp_t          *x;
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    x = &ctx->exchange;
    stream = r->header_sent || x->must_stream;

    ngx_http_mce_set_answered(ctx);

    if (stream) {
        mce_mcp_to_events(x);
    }

    if (x->reply.failed) {
        ngx_log_error(NGX_LOG_ERR, r->connection->log, 0,
                      "mce: no memory for the reply");
        return r->header_sent ? NGX_ERROR : NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    if (!stream) {
        return ngx_http_mce_send(r, (ngx_uint_t) x->status,
                                 x->reply.len ? NGX_HTTP_MCE_JSON : NULL,
                                 mce_buf_str(&x->reply));
    }

    if (ngx_http_mce_start_stream(r) != NGX_OK) {
        return NGX_ERROR;
    }

    return ngx_http_mce_send_body(r, mce_buf_str(&x->reply), 1);
}
