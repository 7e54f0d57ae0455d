/* The $mce_* variables.  No value can do anything to a log or a terminal. */

#include "http/ngx_http_mce_module.h"


#define NGX_HTTP_MCE_MAX_VALUE 128


typedef enum {
    NGX_HTTP_MCE_METHOD,
    NGX_HTTP_MCE_TOOL,
    NGX_HTTP_MCE_VERDICT,
    NGX_HTTP_MCE_EXECUTION_ID,
    NGX_HTTP_MCE_DURATION
} ngx_http_mce_variable_e;


static ngx_int_t   ngx_http_mce_variable(ngx_http_request_t        *r,
                                         ngx_http_variable_value_t *v,
                                         uintptr_t                  data);
static ngx_int_t   ngx_http_mce_caller_variable(ngx_http_request_t        *r,
                                                ngx_http_variable_value_t *v,
                                                uintptr_t                  data);
static const char *ngx_http_mce_verdict(ngx_http_mce_ctx_t *ctx);
static ngx_int_t   ngx_http_mce_set_value(ngx_http_request_t        *r,
                                          ngx_http_variable_value_t *v,
                                          mce_str_t                  text);


/* clang-format off */

static ngx_http_variable_t  ngx_http_mce_variables[] = {

    { ngx_string("mce_method"), NULL, ngx_http_mce_variable,
      NGX_HTTP_MCE_METHOD, NGX_HTTP_VAR_NOCACHEABLE, 0 },

    { ngx_string("mce_tool"), NULL, ngx_http_mce_variable,
      NGX_HTTP_MCE_TOOL, NGX_HTTP_VAR_NOCACHEABLE, 0 },

    { ngx_string("mce_caller"), NULL, ngx_http_mce_caller_variable,
      0, NGX_HTTP_VAR_NOCACHEABLE, 0 },

    { ngx_string("mce_verdict"), NULL, ngx_http_mce_variable,
      NGX_HTTP_MCE_VERDICT, NGX_HTTP_VAR_NOCACHEABLE, 0 },

    { ngx_string("mce_execution_id"), NULL, ngx_http_mce_variable,
      NGX_HTTP_MCE_EXECUTION_ID, NGX_HTTP_VAR_NOCACHEABLE, 0 },

    { ngx_string("mce_duration_ms"), NULL, ngx_http_mce_variable,
      NGX_HTTP_MCE_DURATION, NGX_HTTP_VAR_NOCACHEABLE, 0 },

      ngx_http_null_variable
};

/* clang-format on */


ngx_int_t
ngx_http_mce_add_variables(ngx_conf_t *cf)
{
    ngx_http_variable_t *var, *v;

    for (v = ngx_http_mce_variables; v->name.len; v++) {
        var = ngx_http_add_variable(cf, &v->name, v->flags);
        if (var == NULL) {
            return NGX_ERROR;
        }

        var->get_handler = v->get_handler;
        var->data = v->data;
    }

    return NGX_OK;
}


static ngx_int_t
ngx_http_mce_variable(ngx_http_request_t *r, ngx_http_variable_value_t *v,
                      uintptr_t data)
{
    mce_mcp_t             *x;
    ngx_http_mce_ctx_t    *ctx;

    mce_auto_buf mce_buf_t text = MCE_BUF(NGX_HTTP_MCE_MAX_VALUE);

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    if (ctx == NULL) {
        v->not_found = 1;
        return NGX_OK;
    }

    x = &ctx->exchange;

    switch (data) {

    case NGX_HTTP_MCE_METHOD:
        mce_json_unescape(&text, x->method);
        break;

    case NGX_HTTP_MCE_TOOL:
        mce_json_unescape(&text, x->tool);
        break;

    case NGX_HTTP_MCE_VERDICT:
        mce_buf_puts(&text, ngx_http_mce_verdict(ctx));
        break;

    case NGX_HTTP_MCE_EXECUTION_ID:
        mce_buf_puts(&text, x->job.execution_id);
        break;

    default: /* NGX_HTTP_MCE_DURATION */
        mce_buf_printf(&text, "%lu",
                       (unsigned long) (ctx->answered
                                            ? ctx->duration
                                            : ngx_current_msec - ctx->started));
    }

    return ngx_http_mce_set_value(r, v, mce_buf_str(&text));
}


static const char *
ngx_http_mce_verdict(ngx_http_mce_ctx_t *ctx)
{
    if (ctx->waiting && !ctx->answered) {
        return "cancelled";
    }

    return ctx->verdict ? ctx->verdict : ctx->exchange.verdict;
}


/* It works before the content phase too, as the key of a limit_req zone. */
static ngx_int_t
ngx_http_mce_caller_variable(ngx_http_request_t        *r,
                             ngx_http_variable_value_t *v, uintptr_t data)
{
    mce_err_t                err;
    mce_str_t                key;
    mce_caller_t             caller;
    mce_mcp_headers_t        headers;
    ngx_http_mce_ctx_t      *ctx;
    ngx_http_mce_loc_conf_t *mlcf;

    r = r->main;
    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    if (ctx && ctx->toolset) {
        return ngx_http_mce_set_value(r, v, mce_str(ctx->caller.name));
    }

    if (ctx == NULL && mlcf->handler == ngx_http_mce_handler) {
        ngx_http_mce_read_headers(r, &headers);
        key = mce_mcp_headers_key(&headers);

        if (ngx_http_mce_authenticate(r, key, &caller, &err)) {
            return ngx_http_mce_set_value(r, v, mce_str(caller.name));
        }
    }

    v->not_found = 1;

    return NGX_OK;
}


static ngx_int_t
ngx_http_mce_set_value(ngx_http_request_t *r, ngx_http_variable_value_t *v,
                       mce_str_t text)
{
    char   c;
    size_t i;

    if (text.len == 0) {
        v->not_found = 1;
        return NGX_OK;
    }

    v->data = ngx_pnalloc(r->pool, text.len);
    if (v->data == NULL) {
        return NGX_ERROR;
    }

    for (i = 0; i < text.len; i++) {
        c = text.data[i];

        if (!mce_is_alnum(c)
            && mce_str_find_char(MCE_STR("_-./@"), c) == MCE_NOT_FOUND) {
            c = '?';
        }

        v->data[i] = c;
    }

    v->len = text.len;
    v->valid = 1;
    v->no_cacheable = 1;
    v->not_found = 0;

    return NGX_OK;
}
