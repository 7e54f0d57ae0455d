/*
 * The store's life, and the way of a job: it waits, is committed on a thread
 * with the others that waited, is synced if it must be, and is answered.
 */

#include "helper/store/queue.h"

#include <stdlib.h>

#include "helper/base/log.h"

#define COMMIT_DELAY_MS 50

static void commit(mce_store_t *store);

static mce_store_job_t *
take_first(mce_store_jobs_t *jobs)
{
    mce_store_job_t *job = STAILQ_FIRST(jobs);

    if (job != NULL) {
        STAILQ_REMOVE_HEAD(jobs, link);
    }

    return job;
}

static void
free_job(mce_store_job_t *job)
{
    free(job->args);
    free(job->answer);
    free(job);
}

/* Whether there was anything to start, and the thread was free for it. */
static bool
start_batch(mce_store_t *store, mce_store_batch_t *batch)
{
    if (!STAILQ_EMPTY(&batch->running) || STAILQ_EMPTY(&batch->waiting)) {
        return false;
    }

    STAILQ_CONCAT(&batch->running, &batch->waiting);
    store->references++;

    return true;
}

static void
answer(mce_store_t *store, mce_store_job_t *job, const mce_err_t *failure)
{
    mce_stored_pt done = job->done;
    mce_err_t refusal;

    if (!job->failed) {
        failure = NULL;
    }

    if (!job->failed && job->answer == NULL && job->refusal != NULL) {
        mce_err_set(&refusal, job->refusal_code, "%s", job->refusal);
        failure = &refusal;
    }

    job->done = NULL;

    if (done != NULL) {
        done(job->data, job->answer, failure);
    }

    if (job->failed && job->retry) {
        STAILQ_INSERT_TAIL(&store->retries, job, link);

    } else {
        free_job(job);
    }
}

static void
sync_in_thread(void *data)
{
    mce_store_t *store = data;
    bool failed = store->driver->sync(store->db, &store->syncs.err) != MCE_OK;
    mce_store_job_t *job;

    STAILQ_FOREACH(job, &store->syncs.running, link)
    {
        job->failed = failed;
    }
}

static void
start_sync(mce_store_t *store)
{
    if (start_batch(store, &store->syncs)) {
        mce_lane_add(&store->syncs.lane, &store->syncs.task);
    }
}

static void
on_synced(void *data)
{
    mce_store_t *store = data;

    for (mce_store_job_t *job; (job = take_first(&store->syncs.running));) {
        answer(store, job, &store->syncs.err);
    }

    start_sync(store);
    mce_store_release(store);
}

/*
 * If the batch fails, each job is tried alone, so that one which is too big
 * for the disk fails no other.  Audit records must keep their order.
 */
static void
commit_in_thread(void *data)
{
    mce_store_t *store = data;
    mce_store_batch_t *batch = &store->commits;
    mce_store_job_t *job = STAILQ_FIRST(&batch->running);
    bool together =
        store->driver->transact(store->db, job, NULL, &batch->err) == MCE_OK;
    bool audit_failed = false;

    STAILQ_FOREACH(job, &batch->running, link)
    {
        job->failed =
            !together
            && ((job->audit && audit_failed)
                || store->driver->transact(store->db, job,
                                           STAILQ_NEXT(job, link), &batch->err)
                       != MCE_OK);
        audit_failed |= job->failed && job->audit;
    }
}

static void
note_health(mce_store_t *store)
{
    const mce_store_job_t *job;
    bool audited = false;

    STAILQ_FOREACH(job, &store->commits.running, link)
    {
        if (job->audit && job->failed) {
            if (strcmp(store->fault.message, store->commits.err.message) != 0) {
                store->fault = store->commits.err;
                mce_log(MCE_LOG_ERROR, NULL, "%s", store->fault.message);
            }

            return;
        }

        audited |= job->audit;
    }

    if (audited && store->fault.message[0] != '\0') {
        mce_log(MCE_LOG_INFO, NULL, "the database can be written again");
        store->fault.message[0] = '\0';
    }

    store->changed |= audited;
}

static void
on_committed(void *data)
{
    mce_store_t *store = data;

    note_health(store);

    for (mce_store_job_t *job; (job = take_first(&store->commits.running));) {
        if (job->durable && !job->failed) {
            STAILQ_INSERT_TAIL(&store->syncs.waiting, job, link);

        } else {
            answer(store, job, &store->commits.err);
        }
    }

    start_sync(store);

    if (store->urgent || !uv_is_active((uv_handle_t *) &store->commit_timer)) {
        commit(store);
    }

    mce_store_release(store);
}

static void
commit(mce_store_t *store)
{
    mce_store_batch_t *batch = &store->commits;

    if (!start_batch(store, batch)) {
        return;
    }

    STAILQ_CONCAT(&store->retries, &batch->running);
    STAILQ_CONCAT(&batch->running, &store->retries);

    store->urgent = false;
    uv_timer_stop(&store->commit_timer);
    mce_lane_add(&batch->lane, &batch->task);
}

static void
on_commit_due(uv_timer_t *timer)
{
    commit(timer->data);
}

int
mce_store_submit(mce_store_t *store, const mce_store_job_t *job, mce_row_t args,
                 mce_err_t *err)
{
    mce_store_job_t *copy = malloc(sizeof(*copy));

    if (copy != NULL) {
        *copy = *job;
        copy->args = mce_row_copy(args);
    }

    if (copy == NULL || copy->args == NULL) {
        free(copy);
        mce_log(MCE_LOG_ERROR, NULL, "no memory is left for the database");
        return err != NULL ? mce_fail_memory(err) : MCE_ERROR;
    }

    bool first = STAILQ_EMPTY(&store->commits.waiting);

    STAILQ_INSERT_TAIL(&store->commits.waiting, copy, link);
    store->urgent |= job->done != NULL || store->closing;

    if (first || store->urgent) {
        uv_timer_start(&store->commit_timer, on_commit_due,
                       store->urgent ? 0 : COMMIT_DELAY_MS, 0);
    }

    return MCE_OK;
}

void
mce_store_forget(mce_store_t *store, const void *data)
{
    mce_store_jobs_t *lists[] = {&store->commits.waiting,
                                 &store->commits.running};
    mce_store_job_t *job;

    for (size_t i = 0; i < MCE_COUNT(lists); i++) {
        STAILQ_FOREACH(job, lists[i], link)
        {
            if (job->data == data) {
                job->done = NULL;
            }
        }
    }
}

static void
init_batch(mce_store_t *store, mce_store_batch_t *batch,
           void (*run)(void *data), void (*done)(void *data))
{
    STAILQ_INIT(&batch->waiting);
    STAILQ_INIT(&batch->running);
    mce_lane_init(&batch->lane, store->context->loop);
    batch->task = (mce_task_t){.run = run, .done = done, .data = store};
}

static void
on_started(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_store_t *store = data;

    store->started = failure == NULL;
    store->join_until_ms =
        MCE_MAX(store->join_until_ms, mce_row_number(row, "join_until_ms"));
}

mce_store_t *
mce_store_open(mce_context_t *context, mce_err_t *err)
{
    mce_store_t *store = calloc(1, sizeof(*store));

    if (store == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    store->context = context;
    store->references = 1;
    store->driver = &mce_sqlite_driver;
    store->db = store->driver->open(context->paths.database, err);

    if (store->db == NULL) {
        free(store);
        return NULL;
    }

    init_batch(store, &store->commits, commit_in_thread, on_committed);
    init_batch(store, &store->syncs, sync_in_thread, on_synced);
    STAILQ_INIT(&store->retries);
    mce_lane_init(&store->readers, context->loop);

    uv_timer_init(context->loop, &store->commit_timer);
    uv_timer_init(context->loop, &store->upkeep_timer);
    uv_unref((uv_handle_t *) &store->upkeep_timer);
    store->commit_timer.data = store;
    store->upkeep_timer.data = store;

    mce_store_submit(store,
                     &(mce_store_job_t){.op = MCE_OP_START,
                                        .audit = true,
                                        .retry = true,
                                        .done = on_started,
                                        .data = store},
                     (mce_row_t){0}, NULL);
    mce_approvals_recount(store);
    mce_upkeep_start(store);

    return store;
}

static void
on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

static void
on_upkeep_closed(uv_handle_t *timer)
{
    mce_store_t *store = timer->data;

    uv_close((uv_handle_t *) &store->commit_timer, on_closed);
}

void
mce_store_release(mce_store_t *store)
{
    size_t lost = 0;

    if (--store->references > 0 || !STAILQ_EMPTY(&store->commits.waiting)) {
        return;
    }

    for (mce_store_job_t *job; (job = take_first(&store->retries)); lost++) {
        free_job(job);
    }

    if (lost > 0) {
        mce_log(MCE_LOG_ERROR, NULL, "%zu audit records are lost: %s", lost,
                store->fault.message);
    }

    store->driver->close(store->db);
    uv_close((uv_handle_t *) &store->upkeep_timer, on_upkeep_closed);
}

void
mce_store_close(mce_store_t *store)
{
    store->closing = true;

    /* This commits what waits, and gives failed records a last try. */
    mce_store_submit(store, &(mce_store_job_t){.op = MCE_OP_NOTHING},
                     (mce_row_t){0}, NULL);
    mce_store_release(store);
}

const char *
mce_store_fault(const mce_store_t *store)
{
    return store->fault.message;
}
