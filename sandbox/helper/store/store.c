/* The store's life, and its lanes of work for threads. */

#include "helper/store/db.h"

#include <stdlib.h>
#include <string.h>

void
mce_store_unref(mce_store_t *store)
{
    if (--store->references == 0) {
        free(store);
    }
}

static void
lane_run(uv_work_t *work)
{
    mce_lane_t *lane = work->data;

    lane->first->run(lane->first, lane->store->path);
}

static void
lane_ran(uv_work_t *work, int status)
{
    mce_lane_t *lane = work->data;
    mce_lane_job_t *job = lane->first;

    (void) status; /* jobs are never cancelled */

    lane->first = job->next;
    lane->length--;

    if (lane->first != NULL) {
        uv_queue_work(work->loop, work, lane_run, lane_ran);
    }

    job->finish(job);
    mce_store_unref(lane->store);
}

void
mce_lane_add(mce_lane_t *lane, mce_lane_job_t *job)
{
    job->next = NULL;
    lane->store->references++;

    if (lane->length++ > 0) {
        lane->last->next = job;

    } else {
        lane->first = job;
        lane->work.data = lane;
        uv_queue_work(lane->store->helper->loop, &lane->work, lane_run,
                      lane_ran);
    }

    lane->last = job;
}

static void
timer_open(mce_store_t *store, uv_timer_t *timer)
{
    uv_timer_init(store->helper->loop, timer);
    uv_unref((uv_handle_t *) timer);
    timer->data = store;
    store->references++;
}

static void
timer_closed(uv_handle_t *timer)
{
    mce_store_unref(timer->data);
}

mce_store_t *
mce_store_open(mce_helper_t *helper, mce_err_t *err)
{
    size_t path_size = strlen(helper->paths.database) + 1;
    mce_store_t *store = calloc(1, sizeof(*store) + path_size);

    if (store == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    memcpy(store->path, helper->paths.database, path_size);

    if (mce_schema_open(store->path, &store->db, err) != MCE_OK) {
        free(store);
        return NULL;
    }

    store->helper = helper;
    store->syncs.store = store;
    store->checkpoints.store = store;
    store->queries.store = store;

    timer_open(store, &store->commit_timer);
    timer_open(store, &store->upkeep_timer);
    mce_upkeep_start(store);

    /* What was running when the last helper died. */
    mce_db_change(store,
                  "UPDATE audit SET verdict = 'interrupted'"
                  " WHERE verdict = 'running'",
                  DB_NO_ARGS, NULL);

    return store;
}

void
mce_store_close(mce_store_t *store)
{
    if (store == NULL) {
        return;
    }

    mce_db_commit(store, NULL);

    for (size_t i = 0; i < MCE_DB_MAX_STATEMENTS; i++) {
        sqlite3_finalize(store->statements[i].stmt);
    }

    sqlite3_close(store->db);
    store->db = NULL;

    uv_close((uv_handle_t *) &store->commit_timer, timer_closed);
    uv_close((uv_handle_t *) &store->upkeep_timer, timer_closed);
}

const char *
mce_store_fault(const mce_store_t *store)
{
    return store->fault.message;
}
