#include "helper/backend/docker.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "helper/base/log.h"

/* An engine may finish a creation long after its answer was lost. */
#define FIRST_INTERVAL_MS 1000
#define LAST_INTERVAL_MS  60000

#define CLOSE_TIMEOUT_MS 5000
#define MAX_LIST_BYTES   (1024 * 1024)

struct mce_sweep_s {
    mce_docker_t *docker;
    uv_timer_t timer;
    uint64_t interval_ms;
    bool owed; /* something may have been left since the last round began */

    mce_engine_call_t call;
    mce_buf_t names; /* of this round's leftovers, each with its NUL */
    size_t next;

    void (*closed)(mce_docker_t *docker);
};

static void on_due(uv_timer_t *timer);
static void begin_round(mce_sweep_t *sweep);
static void remove_next(mce_sweep_t *sweep);

static void
on_closed(uv_handle_t *handle)
{
    mce_sweep_t *sweep = handle->data;

    sweep->closed(sweep->docker);
    free(sweep);
}

static void
stop(mce_sweep_t *sweep)
{
    mce_engine_call_cancel(&sweep->call);
    mce_buf_free(&sweep->names);
    uv_close((uv_handle_t *) &sweep->timer, on_closed);
}

static void
end_round(mce_sweep_t *sweep, const mce_err_t *failure)
{
    mce_buf_free(&sweep->names);

    if (sweep->closed != NULL && sweep->owed && failure == NULL) {
        begin_round(sweep);

    } else if (sweep->closed != NULL) {
        stop(sweep);

    } else if (failure != NULL) {
        mce_docker_lose_touch(sweep->docker);

    } else {
        (void) uv_timer_start(&sweep->timer, on_due, sweep->interval_ms, 0);
        sweep->interval_ms = MCE_MIN(2 * sweep->interval_ms, LAST_INTERVAL_MS);
    }
}

static void
on_removed(void *data, long status, mce_str_t reply, const mce_err_t *failure)
{
    mce_sweep_t *sweep = data;
    const char *name = sweep->names.data + sweep->next;
    mce_err_t err;

    if (failure != NULL) {
        end_round(sweep, failure);
        return;
    }

    if (status == 204) {
        mce_log(MCE_LOG_INFO, NULL, "removed the leftover container %s", name);

    } else if (status != 404 && status != 409) {
        mce_engine_refusal("remove a leftover", status, reply, &err);
        mce_log(MCE_LOG_WARNING, NULL, "%s: %s", name, err.message);
    }

    sweep->next += strlen(name) + 1;
    remove_next(sweep);
}

static void
remove_next(mce_sweep_t *sweep)
{
    char path[192];

    if (sweep->next == sweep->names.len) {
        end_round(sweep, NULL);
        return;
    }

    (void) snprintf(path, sizeof(path), "/containers/%s?force=1&v=1",
                    sweep->names.data + sweep->next);

    mce_engine_request_t request = {
        .method = "DELETE",
        .path = path,
        .timeout_ms = MCE_DOCKER_TIMEOUT_MS,
    };

    mce_engine_call(&sweep->call, &sweep->docker->engine, &request, on_removed,
                    sweep);
}

static bool
is_owned(const mce_docker_t *docker, mce_str_t name)
{
    const mce_sandbox_t *sandbox;

    LIST_FOREACH (sandbox, &docker->backend.sandboxes, entry) {
        if (mce_str_is(name, ((const mce_container_t *) sandbox)->name)) {
            return true;
        }
    }

    return false;
}

static void
note_if_leftover(mce_sweep_t *sweep, mce_json_t container)
{
    mce_json_t labels = mce_json_get(container, "Labels");
    mce_json_iter_t names = mce_json_iter(mce_json_get(container, "Names"));
    mce_auto_buf mce_buf_t text = MCE_BUF(48);
    mce_json_t first;

    /* The filter is not trusted: another's container must never be removed. */
    if (!mce_json_is(mce_json_get(labels, MCE_DOCKER_LABEL),
                     sweep->docker->installation)
        || !mce_json_next(&names, NULL, &first))
    {
        return;
    }

    mce_json_unescape(&text, first);

    mce_str_t name = mce_str_slice(mce_buf_str(&text), strlen("/"), text.len);
    size_t start = sweep->names.len;

    if (text.failed || name.len == 0 || is_owned(sweep->docker, name)) {
        return;
    }

    mce_percent_encode(&sweep->names, name, "");
    mce_buf_putc(&sweep->names, '\0');

    /* What does not fit waits for the next round. */
    if (sweep->names.failed) {
        mce_buf_truncate(&sweep->names, start);
    }
}

static void
on_listed(void *data, long status, mce_str_t reply, const mce_err_t *failure)
{
    mce_sweep_t *sweep = data;
    mce_json_t list;
    mce_json_t container;
    mce_err_t err;

    if (status != 200 || mce_json_parse(reply, &list, &err) != MCE_OK) {
        if (failure == NULL) {
            mce_engine_refusal("list containers", status, reply, &err);
            mce_log(MCE_LOG_WARNING, NULL, "%s", err.message);
        }

        end_round(sweep, failure);
        return;
    }

    mce_json_iter_t containers = mce_json_iter(list);

    while (mce_json_next(&containers, NULL, &container)) {
        note_if_leftover(sweep, container);
    }

    sweep->next = 0;
    remove_next(sweep);
}

static void
begin_round(mce_sweep_t *sweep)
{
    char path[160];

    /* filters={"label":["LABEL=INSTALLATION"]} */
    (void) snprintf(path, sizeof(path),
                    "/containers/json?all=1&filters=%%7B%%22label%%22:%%5B%%22"
                    "%s%%3D%s%%22%%5D%%7D",
                    MCE_DOCKER_LABEL, sweep->docker->installation);

    mce_engine_request_t request = {
        .method = "GET",
        .path = path,
        .timeout_ms = MCE_DOCKER_TIMEOUT_MS,
    };

    sweep->owed = false;

    mce_engine_call(&sweep->call, &sweep->docker->engine, &request, on_listed,
                    sweep);
}

static void
on_due(uv_timer_t *timer)
{
    mce_sweep_t *sweep = timer->data;

    if (!sweep->docker->in_touch) {
        mce_docker_greet(sweep->docker);

    } else if (!mce_engine_call_is_active(&sweep->call)) {
        begin_round(sweep);
    }
}

mce_sweep_t *
mce_sweep_open(mce_docker_t *docker)
{
    mce_sweep_t *sweep = calloc(1, sizeof(*sweep));

    if (sweep != NULL) {
        sweep->docker = docker;
        sweep->names = MCE_BUF(MAX_LIST_BYTES);

        (void) uv_timer_init(docker->backend.context->loop, &sweep->timer);
        sweep->timer.data = sweep;
    }

    return sweep;
}

void
mce_sweep_soon(mce_sweep_t *sweep, uint64_t delay_ms)
{
    bool sooner = !uv_is_active((uv_handle_t *) &sweep->timer)
                  || delay_ms < uv_timer_get_due_in(&sweep->timer);

    sweep->owed = true;
    sweep->interval_ms = FIRST_INTERVAL_MS;

    if (sooner && sweep->closed == NULL) {
        (void) uv_timer_start(&sweep->timer, on_due, delay_ms, 0);
    }
}

static void
on_close_overdue(uv_timer_t *timer)
{
    stop(timer->data);
}

void
mce_sweep_close(mce_sweep_t *sweep, void (*closed)(mce_docker_t *docker))
{
    sweep->closed = closed;

    /* An engine that never answered holds nothing of this run's. */
    sweep->owed = sweep->owed && sweep->docker->engine.api != 0;

    (void) uv_timer_start(&sweep->timer, on_close_overdue, CLOSE_TIMEOUT_MS, 0);

    if (!mce_engine_call_is_active(&sweep->call)) {
        end_round(sweep, NULL);
    }
}
