/*
 * Drives an exchange.  Every event updates the job and calls
 * ngx_http_mce_run(), and ngx_http_mce_stop() is the one way to undo a wait.
 */

#include "http/ngx_http_mce_module.h"


/* In milliseconds.  A refusal is not kept waiting for a slow audit. */
#define NGX_HTTP_MCE_AUDIT_TIMEOUT 1000


static void       ngx_http_mce_begin(ngx_http_mce_ctx_t *ctx);
static ngx_int_t  ngx_http_mce_run(ngx_http_request_t *r);
static ngx_uint_t ngx_http_mce_renew(ngx_http_request_t *r,
                                     ngx_http_mce_ctx_t *ctx);
static ngx_int_t  ngx_http_mce_advance(ngx_http_request_t *r,
                                       ngx_http_mce_ctx_t *ctx, mce_err_t *err);
static ngx_int_t  ngx_http_mce_send_frame(ngx_http_request_t *r,
                                          ngx_http_mce_ctx_t *ctx,
                                          mce_err_t          *err);
static ngx_int_t  ngx_http_mce_wait(ngx_http_request_t *r,
                                    ngx_http_mce_ctx_t *ctx);
static void       ngx_http_mce_client_handler(ngx_http_request_t *r);
static void       ngx_http_mce_abort(ngx_http_request_t *r, ngx_int_t rc);
static void       ngx_http_mce_stop_job(ngx_http_mce_ctx_t *ctx);
static void       ngx_http_mce_stop(void *data);
static ngx_int_t  ngx_http_mce_frame_handler(ngx_http_request_t *r,
                                             const mce_frame_t  *frame);
static void ngx_http_mce_fail(ngx_http_request_t *r, const mce_err_t *err);
static void ngx_http_mce_error_handler(ngx_http_request_t *r,
                                       const mce_err_t    *err);
static void ngx_http_mce_wait_handler(ngx_event_t *ev);
static void ngx_http_mce_keepalive_handler(ngx_event_t *ev);


void
ngx_http_mce_start(ngx_http_request_t *r)
{
    ngx_http_mce_begin(ngx_http_get_module_ctx(r, ngx_http_mce_module));

    (void) ngx_http_mce_run(r);
}


static void
ngx_http_mce_begin(ngx_http_mce_ctx_t *ctx)
{
    mce_mcp_input_t in;

    in.toolset = ctx->toolset;
    in.headers = &ctx->headers;
    in.key = ctx->key;
    in.scope = ctx->caller.scope;
    in.body = ctx->body;
    in.endpoint = ctx->endpoint;

    mce_mcp_start(&ctx->exchange, &in);
}


/* NGX_AGAIN if the same job goes on; after NGX_DONE the request may be gone. */
static ngx_int_t
ngx_http_mce_run(ngx_http_request_t *r)
{
    mce_err_t           err;
    mce_mcp_step_t      step;
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    for (;;) {
        step = mce_mcp_next(&ctx->exchange);

        if (mce_mcp_missed(&ctx->exchange) && ngx_http_mce_renew(r, ctx)) {
            step = MCE_MCP_PAUSE;
        }

        if (step == MCE_MCP_DONE) {
            ngx_http_mce_stop(ctx);
            ngx_http_finalize_request(r, ngx_http_mce_send_reply(r));
            return NGX_DONE;
        }

        if (ngx_http_mce_wait(r, ctx) != NGX_OK) {
            ngx_http_finalize_request(r, NGX_HTTP_INTERNAL_SERVER_ERROR);
            return NGX_DONE;
        }

        /* A timer, since a posted event would not keep an old worker alive. */

        if (step == MCE_MCP_PAUSE) {
            ngx_http_mce_stop_job(ctx);
            ngx_add_timer(&ctx->wait, 1);
            return NGX_DONE;
        }

        if (ngx_http_mce_advance(r, ctx, &err) == NGX_OK) {
            return NGX_AGAIN;
        }

        ngx_http_mce_fail(r, &err);
    }
}


/* Starts again, once, if a newer generation has just been published. */
static ngx_uint_t
ngx_http_mce_renew(ngx_http_request_t *r, ngx_http_mce_ctx_t *ctx)
{
    mce_err_t                err;
    mce_caller_t             caller;
    mce_toolset_t           *toolset;
    ngx_http_mce_loc_conf_t *mlcf;

    if (ctx->renewed || r->header_sent) {
        return 0;
    }

    ctx->renewed = 1;

    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    if (ngx_http_mce_folder_refresh(mlcf->folder, 1, r->connection->log)
        == ctx->toolset)
    {
        return 0;
    }

    toolset = ngx_http_mce_authenticate(r, ctx->key, &caller, &err);
    if (toolset == NULL) {
        return 0;
    }

    mce_mcp_free(&ctx->exchange);
    mce_toolset_release(ctx->toolset);

    ctx->toolset = mce_toolset_retain(toolset);
    ctx->caller = caller;

    ngx_http_mce_begin(ctx);

    return 1;
}


static ngx_int_t
ngx_http_mce_advance(ngx_http_request_t *r, ngx_http_mce_ctx_t *ctx,
                     mce_err_t *err)
{
    ngx_msec_t               limit;
    ngx_http_mce_loc_conf_t *mlcf;

    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    switch (ctx->exchange.job.step) {

    case MCE_JOB_GUARD:
        ngx_add_timer(&ctx->wait, mlcf->guard_timeout);
        return ngx_http_mce_guard_submit(r, err);

    case MCE_JOB_SEND:
        return ngx_http_mce_send_frame(r, ctx, err);

    default: /* MCE_JOB_WAIT, after "accepted" or "progress" */
        limit = (ngx_msec_t) mce_job_silence_ms(&ctx->exchange.job);

        ngx_http_mce_helper_expect(&ctx->helper, limit + mlcf->helper_timeout);
        return NGX_OK;
    }
}


static ngx_int_t
ngx_http_mce_send_frame(ngx_http_request_t *r, ngx_http_mce_ctx_t *ctx,
                        mce_err_t *err)
{
    mce_job_t               *job;
    ngx_msec_t               timeout;
    ngx_http_mce_helper_t   *h;
    ngx_http_mce_loc_conf_t *mlcf;

    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);
    job = &ctx->exchange.job;
    h = &ctx->helper;

    if (h->connection == NULL) {
        h->request = r;
        h->frame_handler = ngx_http_mce_frame_handler;
        h->error_handler = ngx_http_mce_error_handler;

        if (ngx_http_mce_helper_connect(h, err) != NGX_OK) {
            return NGX_ERROR;
        }
    }

    if (mce_job_write(job, &h->out, err) != MCE_OK) {
        return NGX_ERROR;
    }

    timeout = mlcf->connect_timeout;

    if (job->frame == MCE_JOB_REFUSED) {
        timeout = ngx_min(timeout, NGX_HTTP_MCE_AUDIT_TIMEOUT);
    }

    ngx_http_mce_helper_send(h);
    ngx_http_mce_helper_expect(h, timeout);

    return NGX_OK;
}


/* Prepares a request that cannot be answered at once. */
static ngx_int_t
ngx_http_mce_wait(ngx_http_request_t *r, ngx_http_mce_ctx_t *ctx)
{
    ngx_http_cleanup_t      *cln;
    ngx_http_mce_loc_conf_t *mlcf;

    if (ctx->waiting) {
        return NGX_OK;
    }

    cln = ngx_http_cleanup_add(r, 0);
    if (cln == NULL) {
        return NGX_ERROR;
    }

    cln->handler = ngx_http_mce_stop;
    cln->data = ctx;

    ctx->waiting = 1;

    ctx->wait.handler = ngx_http_mce_wait_handler;
    ctx->wait.data = r;
    ctx->wait.log = r->connection->log;

    ctx->keepalive.handler = ngx_http_mce_keepalive_handler;
    ctx->keepalive.data = r;
    ctx->keepalive.log = r->connection->log;
    ctx->keepalive.cancelable = 1;

    if (ctx->headers.accepts_stream) {
        mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);
        ngx_add_timer(&ctx->keepalive, mlcf->stream_after);
    }

    ngx_http_mce_watch_client(r);

    return NGX_OK;
}


void
ngx_http_mce_watch_client(ngx_http_request_t *r)
{
    ngx_event_t *rev;

    rev = r->connection->read;
    r->read_event_handler = ngx_http_mce_client_handler;

    /* The end of the stream may have come with the body, and not come again. */

    if (rev->ready || rev->pending_eof) {
        ngx_post_event(rev, &ngx_posted_events);

    } else {
        (void) ngx_handle_read_event(rev, 0);
    }
}


static void
ngx_http_mce_client_handler(ngx_http_request_t *r)
{
    ngx_connection_t *c = r->connection;

    if (c->error || c->read->error || c->read->pending_eof) {
        ngx_log_error(NGX_LOG_INFO, c->log, 0,
                      "mce: the client has left, which cancels its call");

        c->error = 1;
        ngx_http_mce_abort(r, NGX_HTTP_CLIENT_CLOSED_REQUEST);
        return;
    }

    ngx_http_test_reading(r);
}


/*
 * The request's cleanup would be too late: "post_action" keeps a finalized
 * request alive, and erases the context that our events look for.
 */
static void
ngx_http_mce_abort(ngx_http_request_t *r, ngx_int_t rc)
{
    ngx_http_mce_stop(ngx_http_get_module_ctx(r, ngx_http_mce_module));
    ngx_http_finalize_request(r, rc);
}


static void
ngx_http_mce_stop_job(ngx_http_mce_ctx_t *ctx)
{
    ngx_http_mce_guard_cancel(ctx);
    ngx_http_mce_helper_close(&ctx->helper);

    if (ctx->wait.timer_set) {
        ngx_del_timer(&ctx->wait);
    }
}


static void
ngx_http_mce_stop(void *data)
{
    ngx_http_mce_ctx_t *ctx = data;

    ngx_http_mce_stop_job(ctx);

    if (ctx->keepalive.timer_set) {
        ngx_del_timer(&ctx->keepalive);
    }
}


void
ngx_http_mce_guarded(ngx_http_request_t *r, const mce_err_t *refusal)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    if (ctx->wait.timer_set) {
        ngx_del_timer(&ctx->wait);
    }

    mce_job_guarded(&ctx->exchange.job, refusal);

    (void) ngx_http_mce_run(r);
}


static ngx_int_t
ngx_http_mce_frame_handler(ngx_http_request_t *r, const mce_frame_t *frame)
{
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    mce_job_read(&ctx->exchange.job, frame);

    return ngx_http_mce_run(r);
}


static void
ngx_http_mce_fail(ngx_http_request_t *r, const mce_err_t *err)
{
    ngx_uint_t          level;
    ngx_http_mce_ctx_t *ctx;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    level = (err->code == MCE_E_BUSY) ? NGX_LOG_WARN : NGX_LOG_ERR;

    ngx_log_error(level, r->connection->log, err->saved_errno, "mce: %s",
                  err->message);

    mce_job_fail(&ctx->exchange.job, err);
}


static void
ngx_http_mce_error_handler(ngx_http_request_t *r, const mce_err_t *err)
{
    ngx_http_mce_fail(r, err);

    (void) ngx_http_mce_run(r);
}


static void
ngx_http_mce_wait_handler(ngx_event_t *ev)
{
    mce_err_t           err;
    ngx_connection_t   *c;
    ngx_http_request_t *r;
    ngx_http_mce_ctx_t *ctx;

    r = ev->data;
    c = r->connection;
    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);

    ngx_http_set_log_request(c->log, r);

    if (ctx->check) {
        mce_err_set(&err, MCE_E_BUSY,
                    "the script could not be checked within "
                    "\"mce_guard_timeout\" and did not run; try again shortly");
        ngx_http_mce_fail(r, &err);
    }

    (void) ngx_http_mce_run(r);

    ngx_http_run_posted_requests(c);
}


static void
ngx_http_mce_keepalive_handler(ngx_event_t *ev)
{
    ngx_connection_t        *c;
    ngx_http_request_t      *r;
    ngx_http_mce_loc_conf_t *mlcf;

    r = ev->data;
    c = r->connection;
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);

    ngx_http_set_log_request(c->log, r);

    /* It goes on while a worker exits: the job's own deadline bounds it. */

    ngx_add_timer(ev, mlcf->stream_keepalive);

    if (ngx_http_mce_send_keepalive(r) == NGX_ERROR) {
        ngx_http_mce_abort(r, NGX_ERROR);
    }

    ngx_http_run_posted_requests(c);
}
