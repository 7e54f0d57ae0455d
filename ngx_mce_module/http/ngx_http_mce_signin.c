/* MCE as an OAuth resource server: its metadata, its challenge, new tokens. */

#include "http/ngx_http_mce_module.h"

#include "base/clock.h"
#include "base/version.h"


#define NGX_HTTP_MCE_WELL_KNOWN "/.well-known/oauth-protected-resource"

#define NGX_HTTP_MCE_MAX_METADATA 65536

/* In milliseconds: for the provider's answer, and for how long it holds. */
#define NGX_HTTP_MCE_IDENTIFY_TIMEOUT 15000
#define NGX_HTTP_MCE_IDENTIFIED       30000


static void      ngx_http_mce_identify_cleanup(void *data);
static ngx_int_t ngx_http_mce_identify_frame(ngx_http_request_t *r,
                                             const mce_frame_t  *frame);
static void      ngx_http_mce_identify_error(ngx_http_request_t *r,
                                             const mce_err_t    *err);


const mce_view_t *
ngx_http_mce_signin_view(ngx_http_request_t *r)
{
    mce_toolset_t           *toolset;
    ngx_http_mce_loc_conf_t *mlcf;

    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);
    toolset = ngx_http_mce_folder_refresh(mlcf->folder, 1, r->connection->log);

    return toolset && mce_toolset_view(toolset)->signin.issuer.len
               ? mce_toolset_view(toolset)
               : NULL;
}


/* RFC 9728. */
ngx_int_t
ngx_http_mce_metadata_handler(ngx_http_request_t *r)
{
    mce_str_t              scopes, scope;
    const mce_view_t      *view;

    mce_auto_buf mce_buf_t json = MCE_BUF(NGX_HTTP_MCE_MAX_METADATA);

    if (!mce_str_starts(ngx_http_mce_str(r->uri), NGX_HTTP_MCE_WELL_KNOWN)) {
        return NGX_DECLINED;
    }

    view = ngx_http_mce_signin_view(r);

    if (view == NULL) {
        return NGX_HTTP_NOT_FOUND;
    }

    if (!(r->method & (NGX_HTTP_GET | NGX_HTTP_HEAD | NGX_HTTP_OPTIONS))) {
        return NGX_HTTP_NOT_ALLOWED;
    }

    mce_json_begin_object(&json, NULL);
    mce_json_put_str(&json, "resource", view->public_url);
    mce_json_begin_array(&json, "authorization_servers");
    mce_json_put_str(&json, NULL, view->signin.issuer);
    mce_json_end_array(&json);
    mce_json_put_raw(&json, "bearer_methods_supported",
                     MCE_STR("[\"header\"]"));

    if (view->signin.scopes.len) {
        mce_json_begin_array(&json, "scopes_supported");

        for (scopes = view->signin.scopes; mce_str_next(&scopes, ' ', &scope);)
        {
            if (scope.len) {
                mce_json_put_str(&json, NULL, scope);
            }
        }

        mce_json_end_array(&json);
    }

    mce_json_end_object(&json);

    if (ngx_http_mce_add_header(r, "Access-Control-Allow-Origin", MCE_STR("*"))
            != NGX_OK
        || ngx_http_mce_add_header(r, "Access-Control-Allow-Headers",
                                   MCE_STR("MCP-Protocol-Version"))
               != NGX_OK)
    {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    return ngx_http_mce_send(r, NGX_HTTP_OK, "application/json",
                             ngx_http_mce_keep(r, &json));
}


mce_str_t
ngx_http_mce_challenge(ngx_http_request_t *r, const char *error)
{
    mce_str_t              url, path;
    const mce_view_t      *view;

    mce_auto_buf mce_buf_t text = MCE_BUF(NGX_HTTP_MCE_MAX_METADATA);

    view = ngx_http_mce_signin_view(r);

    mce_buf_puts(&text, "Bearer realm=\"mce\"");

    if (error) {
        mce_buf_printf(&text, ", error=\"%s\"", error);
    }

    if (view) {
        url = view->public_url;
        path = mce_url_written_path(url);

        mce_buf_printf(&text,
                       ", resource_metadata=\"%.*s" NGX_HTTP_MCE_WELL_KNOWN
                       "%.*s\"",
                       (int) (url.len - path.len), url.data,
                       (int) (mce_str_is(path, "/") ? 0 : path.len), path.data);
    }

    if (view && view->signin.scopes.len) {
        mce_buf_printf(&text, ", scope=\"%.*s\"",
                       MCE_STR_ARG(view->signin.scopes));
    }

    return ngx_http_mce_keep(r, &text);
}


ngx_int_t
ngx_http_mce_identify(ngx_http_request_t *r)
{
    size_t                   start;
    mce_err_t                err;
    ngx_http_cleanup_t      *cln;
    ngx_http_mce_ctx_t      *ctx;
    ngx_http_mce_helper_t   *h;
    ngx_http_mce_loc_conf_t *mlcf;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    if (!mce_may_ask(&mlcf->folder->tokens.asked_until_ms,
                     mce_clock_steady_ms())) {
        return ngx_http_mce_send_refusal(
            r, NGX_HTTP_SERVICE_UNAVAILABLE,
            "too many new tokens are being checked; try again shortly");
    }

    cln = ngx_http_cleanup_add(r, 0);
    if (cln == NULL) {
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    }

    h = &ctx->helper;
    h->request = r;
    h->frame_handler = ngx_http_mce_identify_frame;
    h->error_handler = ngx_http_mce_identify_error;

    cln->handler = ngx_http_mce_identify_cleanup;
    cln->data = h;

    if (ngx_http_mce_helper_connect(h, &err) != NGX_OK) {
        return ngx_http_mce_send_refusal(r, NGX_HTTP_SERVICE_UNAVAILABLE,
                                         err.message);
    }

    start = mce_frame_begin(&h->out, "identify");
    mce_json_put_int(&h->out, "version", MCE_WORKER_PROTOCOL);
    mce_json_put_str(&h->out, "key", ctx->key);
    mce_frame_end(&h->out, start, MCE_STR_EMPTY);

    ngx_http_mce_helper_send(h);
    ngx_http_mce_helper_expect(h, NGX_HTTP_MCE_IDENTIFY_TIMEOUT);

    ctx->identified = 1;
    r->main->count++;

    return NGX_DONE;
}


static void
ngx_http_mce_identify_cleanup(void *data)
{
    ngx_http_mce_helper_close(data);
}


static ngx_int_t
ngx_http_mce_identify_frame(ngx_http_request_t *r, const mce_frame_t *frame)
{
    mce_err_t                err;
    mce_json_t               verdict, claims;
    ngx_http_mce_ctx_t      *ctx;
    ngx_http_mce_loc_conf_t *mlcf;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    verdict = mce_json_get(frame->head, "verdict");
    claims = mce_json_get(frame->head, "claims");

    if (!mce_json_is(verdict, "success") && !mce_json_is(verdict, "security")) {
        mce_err_set(
            &err, MCE_E_UNAVAILABLE,
            "the identity provider cannot be asked about the token; try "
            "again, and \"mce doctor\" tells the operator why");
        ngx_http_mce_identify_error(r, &err);
        return NGX_DONE;
    }

    /* For a JWT, the answer is the keys in the view. */

    if (!mce_token_is_jwt(ctx->key)) {
        (void) mce_token_cache_put(&mlcf->folder->tokens, ctx->key, claims.raw,
                                   mce_clock_wall_ms()
                                       + NGX_HTTP_MCE_IDENTIFIED);
    }

    ngx_http_mce_helper_close(&ctx->helper);
    ngx_http_finalize_request(r, ngx_http_mce_serve(r));

    return NGX_DONE;
}


static void
ngx_http_mce_identify_error(ngx_http_request_t *r, const mce_err_t *err)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    ngx_http_mce_helper_close(&ctx->helper);
    ngx_http_finalize_request(
        r, ngx_http_mce_send_refusal(r, NGX_HTTP_SERVICE_UNAVAILABLE,
                                     err->message));
}
