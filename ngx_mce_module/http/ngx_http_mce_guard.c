/*
 * The guard, on a thread pool.  A check owns copies of all that its thread
 * reads, so a request that ends meanwhile just lets go of it.
 */

#include "http/ngx_http_mce_module.h"

#include "guard/guard.h"


/* CPU time for one script, in milliseconds. */
#define NGX_HTTP_MCE_GUARD_BUDGET 1000

/* A script over this size is checked at a lower priority. */
#define NGX_HTTP_MCE_SMALL_SCRIPT 4096
#define NGX_HTTP_MCE_NICENESS     10


struct ngx_http_mce_check_s {
    mce_backlog_entry_t entry; /* first, to get from there to here */
    ngx_thread_task_t   task;
    ngx_thread_pool_t  *thread_pool;
    mce_backlog_t      *backlog;
    ngx_http_request_t *request; /* NULL once it has let go */

    mce_toolset_t      *toolset;
    const mce_view_t   *view;
    mce_str_t           scope; /* it follows the code */

    mce_buf_t           servers;
    int                 rc;
    mce_err_t           err;
    char                code[];
};


static void  ngx_http_mce_guard_dispatch(mce_backlog_t *backlog);
static void  ngx_http_mce_guard_thread(void *data, ngx_log_t *log);
static void *ngx_http_mce_guard_humbly(void *data);
static void  ngx_http_mce_guard_check(ngx_http_mce_check_t *check);
static void  ngx_http_mce_guard_done(ngx_event_t *ev);
static void  ngx_http_mce_guard_free(ngx_http_mce_check_t *check);


ngx_int_t
ngx_http_mce_guard_submit(ngx_http_request_t *r, mce_err_t *err)
{
    mce_str_t                 code, scope;
    ngx_http_mce_ctx_t       *ctx;
    ngx_http_mce_check_t     *check;
    ngx_http_mce_loc_conf_t  *mlcf;
    ngx_http_mce_main_conf_t *mmcf;

    ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
    mlcf = ngx_http_get_module_loc_conf(r, ngx_http_mce_module);
    mmcf = ngx_http_get_module_main_conf(r, ngx_http_mce_module);

    code = ctx->exchange.job.code;

    scope = ctx->caller.scope;

    check = ngx_calloc(sizeof(ngx_http_mce_check_t) + code.len + scope.len,
                       r->connection->log);
    if (check == NULL) {
        mce_err_set(err, MCE_E_INTERNAL, "out of memory");
        return NGX_ERROR;
    }

    ngx_memcpy(check->entry.caller_id, ctx->caller.id, MCE_CALLER_ID_SIZE);
    check->entry.code_bytes = code.len;

    if (!mce_backlog_add(&mmcf->backlog, &check->entry)) {
        ngx_free(check);
        mce_err_set(err, MCE_E_BUSY,
                    "too many scripts wait to be checked, and this one did "
                    "not run; send fewer at once, and try again shortly");
        return NGX_ERROR;
    }

    ngx_memcpy(check->code, code.data, code.len);
    ngx_memcpy(check->code + code.len, scope.data, scope.len);

    check->thread_pool = mlcf->thread_pool;
    check->backlog = &mmcf->backlog;
    check->request = r;
    check->servers = MCE_BUF(MCE_GUARD_SERVERS_MAX_BYTES);
    check->toolset = mce_toolset_retain(ctx->toolset);
    check->view = mce_toolset_view(ctx->toolset);
    check->scope = (mce_str_t){check->code + code.len, scope.len};

    check->task.ctx = check;
    check->task.handler = ngx_http_mce_guard_thread;
    check->task.event.handler = ngx_http_mce_guard_done;
    check->task.event.data = check;
    check->task.event.log = ngx_cycle->log;

    ctx->check = check;

    ngx_http_mce_guard_dispatch(check->backlog);

    return NGX_OK;
}


void
ngx_http_mce_guard_cancel(ngx_http_mce_ctx_t *ctx)
{
    ngx_http_mce_check_t *check;

    check = ctx->check;

    if (check == NULL) {
        return;
    }

    ctx->check = NULL;
    check->request = NULL;

    if (!check->entry.running) {
        ngx_http_mce_guard_free(check);
    }
}


static void
ngx_http_mce_guard_dispatch(mce_backlog_t *backlog)
{
    ngx_http_mce_check_t *check;

    for (;;) {
        check = (ngx_http_mce_check_t *) mce_backlog_take(backlog);
        if (check == NULL) {
            return;
        }

        if (ngx_thread_task_post(check->thread_pool, &check->task) != NGX_OK) {
            check->rc = mce_fail(&check->err, MCE_E_BUSY,
                                 "nginx's thread pool is full, and the script "
                                 "did not run; try again shortly");

            ngx_post_event(&check->task.event, &ngx_posted_events);
        }
    }
}


/*
 * A large script should yield to the workers.  But a thread cannot take its
 * priority back, and the pool may serve others too: hence one more thread.
 */
static void
ngx_http_mce_guard_thread(void *data, ngx_log_t *log)
{
    pthread_t             thread;
    ngx_http_mce_check_t *check;

    check = data;

    if (check->entry.code_bytes > NGX_HTTP_MCE_SMALL_SCRIPT
        && pthread_create(&thread, NULL, ngx_http_mce_guard_humbly, check) == 0)
    {
        (void) pthread_join(thread, NULL);
        return;
    }

    ngx_http_mce_guard_check(check);
}


static void *
ngx_http_mce_guard_humbly(void *data)
{
#if (NGX_LINUX)
    /* Here, unlike in POSIX, these apply to the calling thread alone. */
    (void) setpriority(PRIO_PROCESS, 0,
                       getpriority(PRIO_PROCESS, 0) + NGX_HTTP_MCE_NICENESS);
#endif

    ngx_http_mce_guard_check(data);

    return NULL;
}


static void
ngx_http_mce_guard_check(ngx_http_mce_check_t *check)
{
    mce_str_t code = {check->code, check->entry.code_bytes};

    check->rc = mce_guard_check(code, check->view, check->scope,
                                NGX_HTTP_MCE_GUARD_BUDGET, &check->servers,
                                &check->err);
}


static void
ngx_http_mce_guard_done(ngx_event_t *ev)
{
    mce_backlog_t        *backlog;
    ngx_connection_t     *c;
    ngx_http_request_t   *r;
    ngx_http_mce_ctx_t   *ctx;
    ngx_http_mce_check_t *check;

    check = ev->data;
    backlog = check->backlog;
    r = check->request;

    if (r) {
        c = r->connection;
        ctx = ngx_http_get_module_ctx(r, ngx_http_mce_module);
        ctx->check = NULL;
        ctx->exchange.job.imports = mce_arena_copy(
            ctx->exchange.job.arena, mce_buf_str(&check->servers));

        ngx_http_set_log_request(c->log, r);
        ngx_http_mce_guarded(r, check->rc == MCE_OK ? NULL : &check->err);
        ngx_http_run_posted_requests(c);
    }

    ngx_http_mce_guard_free(check);
    ngx_http_mce_guard_dispatch(backlog);
}


static void
ngx_http_mce_guard_free(ngx_http_mce_check_t *check)
{
    mce_backlog_remove(check->backlog, &check->entry);
    mce_toolset_release(check->toolset);
    mce_buf_free(&check->servers);
    ngx_free(check);
}
