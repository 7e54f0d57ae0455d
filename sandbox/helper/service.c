#include "helper/service.h"

#include <signal.h>

#include "base/clock.h"
#include "base/version.h"
#include "helper/admin/admin.h"
#include "helper/base/log.h"
#include "helper/base/metrics.h"
#include "helper/base/notify.h"
#include "helper/broker/broker.h"
#include "helper/execution/execution.h"
#include "helper/http/http.h"
#include "helper/pool/pool.h"
#include "helper/store/store.h"
#include "helper/watch/watch.h"
#include "helper/worker/status.h"
#include "helper/worker/workers.h"

#define READY_POLL_MS 20

/* A slow description must not fail the unit's start. */
#define READY_DEADLINE_MS 45000

static const int handled_signals[] = {SIGTERM, SIGINT, SIGHUP};

typedef struct {
    mce_helper_t helper;
    mce_notify_t notify;
    uv_signal_t signals[MCE_COUNT(handled_signals)];
    uv_timer_t timer; /* awaits readiness, and then each step of the stop */
    int64_t ready_deadline_ms;
    bool brokers_started;
    bool closing;
    unsigned awaited; /* parts that have yet to say that they have stopped */
} service_t;

static void
close_last_parts(uv_timer_t *timer)
{
    service_t *service = timer->data;
    mce_helper_t *helper = &service->helper;

    if (helper->http != NULL) {
        mce_http_close(helper->http);
    }

    if (helper->store != NULL) {
        mce_store_close(helper->store);
    }

    for (size_t i = 0; i < MCE_COUNT(service->signals); i++) {
        uv_close((uv_handle_t *) &service->signals[i], NULL);
    }

    uv_close((uv_handle_t *) timer, NULL);
}

static void
on_part_stopped(void *data)
{
    service_t *service = data;

    if (--service->awaited == 0) {
        uv_timer_start(&service->timer, close_last_parts, 0, 0);
    }
}

static void
close_front(mce_helper_t *helper)
{
    if (helper->workers != NULL) {
        mce_workers_close(helper->workers);
        helper->workers = NULL;
    }

    if (helper->admin != NULL) {
        mce_admin_close(helper->admin);
        helper->admin = NULL;
    }

    if (helper->watch != NULL) {
        mce_watch_close(helper->watch);
    }

    if (helper->pool != NULL) {
        mce_pool_close(helper->pool);
    }

    if (helper->lint_pool != NULL) {
        mce_pool_close(helper->lint_pool);
    }
}

/* Also after a start that failed, when some parts were never opened. */
static void
close_parts(service_t *service)
{
    mce_helper_t *helper = &service->helper;

    service->closing = true;
    close_front(helper);
    service->awaited = 1;

    if (service->brokers_started) {
        service->awaited++;
        mce_brokers_stop(helper, on_part_stopped, service);
    }

    if (helper->backend != NULL) {
        service->awaited++;
        mce_backend_close(helper->backend, on_part_stopped, service);
    }

    on_part_stopped(service);
}

/* A request may have come since; its refusal will call on_drained() again. */
static void
close_if_drained(uv_timer_t *timer)
{
    service_t *service = timer->data;

    if (mce_executions_count(&service->helper) == 0) {
        close_parts(service);
    }
}

static void
on_drained(void *data)
{
    service_t *service = data;

    uv_timer_start(&service->timer, close_if_drained, 0, 0);
}

static void
stop(service_t *service)
{
    mce_helper_t *helper = &service->helper;
    bool cancel = helper->trial || helper->stopping;

    mce_log(MCE_LOG_INFO, NULL, "stopping; %zu executions %s",
            mce_executions_count(helper),
            cancel ? "are cancelled" : "may finish, unless signalled again");
    mce_notify_send(&service->notify, "STOPPING=1");

    helper->stopping = true;
    uv_timer_stop(&service->timer);
    mce_pool_wake(helper->pool);
    mce_pool_wake(helper->lint_pool);
    mce_admin_notify(helper, MCE_TOPIC_STATUS);
    mce_executions_drain(helper, cancel, on_drained, service);
}

static void
on_signal(uv_signal_t *handle, int number)
{
    service_t *service = handle->data;
    mce_err_t logged;

    if (service->closing) {
        return;
    }

    if (number != SIGHUP) {
        stop(service);

    } else if (mce_watch_reload(&service->helper, &logged) == MCE_OK) {
        mce_log(MCE_LOG_INFO, NULL, "reloaded");
        mce_watch_compile(&service->helper, NULL, NULL, NULL);
    }
}

/* A missing engine is no reason to keep those who wait for the unit waiting. */
static void
announce_when_ready(uv_timer_t *timer)
{
    service_t *service = timer->data;
    const mce_helper_t *helper = &service->helper;

    if (mce_status_is_starting(helper)
        && mce_clock_steady_ms() < service->ready_deadline_ms)
    {
        return;
    }

    uv_timer_stop(timer);
    mce_log(MCE_LOG_INFO, NULL,
            "mce-helper " MCE_VERSION " serves %s, with %zu of %zu servers",
            helper->paths.dir, helper->generation->view->server_count,
            helper->generation->config.server_count);
    mce_notify_send(&service->notify, "READY=1");
}

static int
open_sandboxes(mce_helper_t *helper, mce_err_t *err)
{
    bool warm = mce_helper_settings(helper)->sandbox_mode == MCE_MODE_WARM;

    helper->backend = mce_backend_open(helper, err);

    if (helper->backend == NULL) {
        return MCE_ERROR;
    }

    helper->pool =
        mce_pool_open(helper, warm ? MCE_SANDBOX_WARM : MCE_SANDBOX_COLD);
    helper->lint_pool = mce_pool_open(helper, MCE_SANDBOX_LINT);

    return helper->pool && helper->lint_pool ? MCE_OK : mce_fail_memory(err);
}

static int
open_parts(service_t *service, mce_err_t *err)
{
    mce_helper_t *helper = &service->helper;

    helper->executions = mce_executions_open(helper->loop);
    helper->metrics = mce_metrics_open();

    if (helper->executions == NULL || helper->metrics == NULL) {
        return mce_fail_memory(err);
    }

    if ((helper->watch = mce_watch_open(helper, err)) == NULL
        || (!helper->admin_only
            && (helper->store = mce_store_open(helper, err)) == NULL)
        || (helper->http = mce_http_open(helper->loop, err)) == NULL
        || mce_brokers_start(helper, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    service->brokers_started = true;

    if (helper->admin_only) {
        helper->admin = mce_admin_open(helper, err);
        return helper->admin != NULL ? MCE_OK : MCE_ERROR;
    }

    if (open_sandboxes(helper, err) != MCE_OK
        || (helper->admin = mce_admin_open(helper, err)) == NULL
        || (helper->workers = mce_workers_open(helper, err)) == NULL)
    {
        return MCE_ERROR;
    }

    return MCE_OK;
}

static void
open_handles(service_t *service, uv_loop_t *loop)
{
    for (size_t i = 0; i < MCE_COUNT(service->signals); i++) {
        uv_signal_init(loop, &service->signals[i]);
        service->signals[i].data = service;
        uv_signal_start(&service->signals[i], on_signal, handled_signals[i]);
    }

    uv_timer_init(loop, &service->timer);
    service->timer.data = service;
}

int
mce_service_run(const mce_paths_t *paths, mce_service_mode_t mode,
                mce_err_t *err)
{
    uv_loop_t loop;
    int status = uv_loop_init(&loop);

    if (status != 0) {
        return mce_fail(err, MCE_E_SYSTEM, "make an event loop: %s",
                        uv_strerror(status));
    }

    service_t service = {
        .helper = {.loop = &loop,
                   .paths = *paths,
                   .started_ms = mce_clock_wall_ms(),
                   .trial = mode == MCE_SERVICE_TRIAL,
                   .admin_only = mode == MCE_SERVICE_ADMIN_ONLY},
        .ready_deadline_ms = mce_clock_steady_ms() + READY_DEADLINE_MS,
    };

    mce_notify_init(&service.notify);
    open_handles(&service, &loop);

    int rc = open_parts(&service, err);

    if (rc != MCE_OK) {
        close_parts(&service);

    } else if (mode != MCE_SERVICE_ADMIN_ONLY) {
        uv_timer_start(&service.timer, announce_when_ready, READY_POLL_MS,
                       READY_POLL_MS);
    }

    uv_run(&loop, UV_RUN_DEFAULT);
    uv_loop_close(&loop);

    mce_metrics_close(service.helper.metrics);
    mce_executions_close(service.helper.executions);
    mce_generation_release(service.helper.generation);

    return rc;
}
