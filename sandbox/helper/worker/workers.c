/* The worker socket's connections: who may have one, and how each ends. */

#include "helper/worker/workers_private.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "config/lock.h"
#include "helper/base/log.h"
#include "helper/execution/result.h"
#include "helper/store/store.h"

#define FIRST_FRAME_MS 10000

/* A user who is not in MCE_WORKER_USERS is heard only to be told so. */
#define MAX_UNLISTED          16
#define MAX_UNLISTED_BYTES    (128 * 1024)
#define UNLISTED_LOG_EVERY_MS 60000

static void
on_closed(uv_handle_t *handle)
{
    mce_worker_t *connection = handle->data;

    mce_arena_free(&connection->arena);
    free(connection);
}

void
mce_worker_close(mce_worker_t *connection)
{
    mce_provider_withdraw(&connection->question);
    mce_watcher_leave(&connection->watcher);

    if (connection->page != NULL) {
        mce_page_abandon(connection->page);
    }

    if (connection->inquiry != NULL) {
        mce_inquiry_cancel(connection->inquiry);
    }

    mce_store_forget(connection->workers->store, connection);
    connection->workers->unlisted_count -= connection->unlisted;
    LIST_REMOVE(connection, link);
    mce_generation_release(connection->generation);
    mce_channel_close(connection->channel, true);
    uv_close((uv_handle_t *) &connection->deadline, on_closed);
}

void
mce_worker_finish(void *data, const char *verdict, mce_str_t result)
{
    mce_worker_t *connection = data;
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_RESULT_MAX_BYTES);
    size_t start = mce_frame_begin(&out, "result");

    mce_json_put_text(&out, "execution_id", connection->watcher.execution_id);
    mce_json_put_text(&out, "verdict", verdict);

    /* The answer to "identify", from which the worker judges for itself. */
    if (connection->watcher.execution_id[0] == '\0'
        && connection->claims.raw.len > 0)
    {
        mce_json_put_raw(&out, "claims", connection->claims.raw);
    }

    mce_frame_end(&out, start, result);
    mce_channel_send(connection->channel, &out);

    connection->inquiry = NULL;

    if (mce_str_find(result, MCE_STR("\"files\":[{")) != MCE_NOT_FOUND) {
        mce_worker_await(connection, TURN_READING, FIRST_FRAME_MS);

    } else {
        mce_worker_close(connection);
    }
}

void
mce_worker_fail(mce_worker_t *connection, const mce_err_t *why)
{
    mce_auto_buf mce_buf_t result = MCE_BUF(MCE_RESULT_MAX_BYTES);

    mce_result_write_refusal(&result, why);
    mce_worker_finish(connection, mce_code_name(why->code),
                      mce_buf_str(&result));
}

void
mce_worker_explain_unlisted(const mce_worker_t *connection, mce_err_t *err)
{
    mce_err_set(err, MCE_E_UNAVAILABLE, "mce-helper does not serve uid %ju; %s",
                (uintmax_t) connection->uid,
                connection->workers->context->generation->view->owner_only
                    ? "until the first \"mce key add\", it serves only the "
                      "user who started it"
                    : "add the user of nginx's workers to MCE_WORKER_USERS in "
                      ".env");
}

/* Ends a connection that has broken the rules, and says why if it still can. */
static void
refuse(mce_worker_t *connection, mce_err_t *why)
{
    if (connection->unlisted) {
        mce_worker_explain_unlisted(connection, why);

    } else {
        mce_log(MCE_LOG_WARNING, NULL, "a worker is refused: %s", why->message);
    }

    if (connection->watcher.execution != NULL || connection->inquiry != NULL) {
        mce_worker_close(connection);
        return;
    }

    mce_worker_fail(connection, why);
}

static void
on_deadline(uv_timer_t *timer)
{
    mce_err_t why;

    mce_err_set(&why, MCE_E_UNAVAILABLE, "the request did not come in time");
    refuse(timer->data, &why);
}

void
mce_worker_await(mce_worker_t *connection, turn_t turn, uint64_t timeout_ms)
{
    connection->turn = turn;
    uv_timer_start(&connection->deadline, on_deadline, timeout_ms, 0);
}

static void
on_frame(void *data, const mce_frame_t *frame)
{
    mce_err_t err;

    if (mce_worker_dispatch(data, frame, &err) != MCE_OK) {
        refuse(data, &err);
    }
}

static void
on_ended(void *data, const mce_err_t *why)
{
    if (why == NULL) {
        mce_worker_close(data);
        return;
    }

    mce_err_t err = *why;

    err.code = MCE_E_VALIDATION;
    refuse(data, &err);
}

/*
 * While no key is needed, the workers' user is not proof enough: other programs
 * run as that user too.  The process must be of the private nginx.
 */
static bool
is_worker(const mce_context_t *context, const struct ucred *peer)
{
    const mce_generation_t *generation = context->generation;

    if (peer->uid == 0 || peer->uid == geteuid()) {
        return true;
    }

    for (size_t i = 0; i < generation->worker_uid_count; i++) {
        if (generation->worker_uids[i] == peer->uid) {
            return !generation->view->owner_only
                   || mce_folder_has_session(&context->paths,
                                             getsid(peer->pid));
        }
    }

    return false;
}

static void
note_unlisted(mce_worker_t *connection)
{
    mce_workers_t *workers = connection->workers;
    int64_t now_ms = mce_clock_steady_ms();
    mce_err_t why;

    workers->unlisted_count++;

    if (now_ms >= workers->quiet_until_ms) {
        workers->quiet_until_ms = now_ms + UNLISTED_LOG_EVERY_MS;
        mce_worker_explain_unlisted(connection, &why);
        mce_log(MCE_LOG_WARNING, NULL, "%s", why.message);
    }
}

void
mce_workers_accept(mce_workers_t *workers, int fd, const struct ucred *peer)
{
    static const mce_channel_handler_t handler = {on_frame, on_ended, NULL};
    mce_context_t *context = workers->context;
    bool unlisted = !is_worker(context, peer);
    size_t max_bytes =
        (size_t) mce_context_settings(context)->max_code_size_bytes
        + MAX_HEAD_BYTES;
    mce_worker_t *connection =
        unlisted && workers->unlisted_count >= MAX_UNLISTED
            ? NULL
            : calloc(1, sizeof(*connection));
    mce_err_t err;

    if (connection == NULL) {
        mce_fd_close(&fd);
        return;
    }

    connection->channel = mce_channel_open(
        context->loop, fd, unlisted ? MAX_UNLISTED_BYTES : max_bytes, &handler,
        connection, &err);

    if (connection->channel == NULL) {
        mce_log(MCE_LOG_ERROR, NULL, "a worker is refused: %s", err.message);
        free(connection);
        return;
    }

    connection->workers = workers;
    connection->arena = MCE_ARENA_SECRET(2 * max_bytes);
    connection->uid = peer->uid;
    connection->unlisted = unlisted;
    LIST_INSERT_HEAD(&workers->connections, connection, link);

    uv_timer_init(context->loop, &connection->deadline);
    connection->deadline.data = connection;
    mce_worker_await(connection, TURN_FIRST, FIRST_FRAME_MS);

    if (unlisted) {
        note_unlisted(connection);
    }
}

static void
on_accepted(void *data, int fd, const struct ucred *peer)
{
    mce_workers_accept(data, fd, peer);
}

mce_workers_t *
mce_workers_open(mce_pages_t *pages, mce_executions_t *executions,
                 mce_watch_t *watch, mce_err_t *err)
{
    mce_context_t *context = pages->context;
    mce_workers_t *workers = calloc(1, sizeof(*workers));

    if (workers == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    *workers = (mce_workers_t){.context = context,
                               .store = pages->store,
                               .executions = executions,
                               .watch = watch,
                               .provider = pages->provider,
                               .pages = pages};
    workers->listener = mce_listener_open(
        context->loop, context->paths.worker_socket, on_accepted, workers, err);

    if (workers->listener == NULL) {
        free(workers);
        return NULL;
    }

    return workers;
}

void
mce_workers_close(mce_workers_t *workers)
{
    mce_listener_close(workers->listener);

    while (!LIST_EMPTY(&workers->connections)) {
        mce_worker_close(LIST_FIRST(&workers->connections));
    }

    free(workers);
}
