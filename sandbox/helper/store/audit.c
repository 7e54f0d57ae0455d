/* Writing the audit trail. */

#include "helper/store/db.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/utf8.h"

#define MAX_EXCERPT_BYTES 4096
#define MAX_NAME_BYTES    256
#define MAX_URL_BYTES     8192

typedef struct waiter_s waiter_t;

struct waiter_s {
    waiter_t *next;
    mce_journalled_pt done;
    void *data;
};

/* One sync of the log, for all who committed before it began. */
typedef struct {
    mce_lane_job_t job;
    waiter_t *first;
    waiter_t **tail;
    int status;
    mce_err_t err;
} sync_job_t;

static mce_str_t
excerpt(mce_str_t text)
{
    return mce_utf8_head(text, MAX_EXCERPT_BYTES);
}

void
mce_audit_begin(mce_store_t *store, const char *execution_id,
                const mce_caller_t *caller, mce_str_t description,
                mce_str_t code)
{
    int64_t now_ms = mce_clock_wall_ms();

    mce_db_change(store,
                  "INSERT INTO audit (id, kind, time_ms, caller, caller_id,"
                  " verdict, description, code)"
                  " VALUES (?, 'execution', ?, ?, ?, 'running', ?, ?)",
                  DB_ARGS(DB_TEXT(execution_id), DB_INT(now_ms),
                          DB_TEXT(caller->name), DB_TEXT(caller->id),
                          DB_STR(excerpt(description)), DB_STR(code)),
                  NULL);

    mce_db_change(store, "REPLACE INTO key_use VALUES (?, ?)",
                  DB_ARGS(DB_TEXT(caller->id), DB_INT(now_ms)), NULL);
}

void
mce_audit_end(mce_store_t *store, const char *execution_id,
              const mce_audit_outcome_t *outcome)
{
    mce_db_change(
        store,
        "UPDATE audit SET verdict = ?, duration_ms = ?, error = ?,"
        " prints = ?, result = ? WHERE id = ?",
        DB_ARGS(DB_TEXT(outcome->verdict), DB_INT(outcome->duration_ms),
                DB_STR(excerpt(outcome->error)),
                DB_STR(excerpt(outcome->prints)),
                DB_STR(excerpt(outcome->result)), DB_TEXT(execution_id)),
        NULL);
}

/* It adds no row if the execution's own was lost to a full disk. */
static int
record_call(mce_store_t *store, const mce_audit_call_t *call, mce_err_t *err)
{
    return mce_db_change(
        store,
        "REPLACE INTO calls (seq, number, time_ms, server, function, method,"
        " status, fault, approved_by, duration_ms, url)"
        " SELECT seq, ?, ?, ?, ?, ?, ?, ?, ?, ?, ? FROM audit WHERE id = ?",
        DB_ARGS(DB_INT(call->number),
                DB_INT(mce_clock_wall_ms() - call->duration_ms),
                DB_STR(mce_utf8_head(call->server, MAX_NAME_BYTES)),
                DB_STR(mce_utf8_head(call->function, MAX_NAME_BYTES)),
                DB_STR(mce_utf8_head(call->method, MAX_NAME_BYTES)),
                DB_INT(call->status), DB_TEXT(call->fault),
                DB_STR(call->approved_by), DB_INT(call->duration_ms),
                DB_STR(mce_utf8_head(call->url, MAX_URL_BYTES)),
                DB_TEXT(call->execution_id)),
        err);
}

void
mce_audit_call(mce_store_t *store, const mce_audit_call_t *call)
{
    record_call(store, call, NULL);
}

/* SQLite takes no lock on the log, so closing this descriptor drops none. */
static void
sync_run(mce_lane_job_t *job, const char *database)
{
    sync_job_t *sync = (sync_job_t *) job;
    char path[PATH_MAX];

    sync->status = mce_path_format(path, &sync->err, "%s-wal", database);

    if (sync->status == MCE_OK) {
        mce_auto_close int fd = open(path, O_RDWR | O_CLOEXEC);

        if (fd == -1 || fdatasync(fd) == -1) {
            sync->status = mce_fail_errno(&sync->err, "sync the audit trail");
        }
    }
}

static void
sync_finish(mce_lane_job_t *job)
{
    sync_job_t *sync = (sync_job_t *) job;

    while (sync->first != NULL) {
        waiter_t *waiter = sync->first;

        sync->first = waiter->next;
        waiter->done(waiter->data, sync->status == MCE_OK ? NULL : &sync->err);
        free(waiter);
    }

    free(sync);
}

/* A sync that is running may have missed the latest commit. */
static sync_job_t *
next_sync(mce_lane_t *lane)
{
    if (lane->length > 1) {
        return (sync_job_t *) lane->last;
    }

    sync_job_t *sync = calloc(1, sizeof(*sync));

    if (sync != NULL) {
        sync->job = (mce_lane_job_t){.run = sync_run, .finish = sync_finish};
        sync->tail = &sync->first;
        mce_lane_add(lane, &sync->job);
    }

    return sync;
}

int
mce_audit_journal(mce_store_t *store, const mce_audit_call_t *call,
                  mce_journalled_pt done, void *data, mce_err_t *err)
{
    if (record_call(store, call, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (sqlite3_changes(store->db) == 0) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "this execution could not be put in the audit trail; "
                        "check the space in MCE's state folder");
    }

    if (mce_db_commit(store, err) != MCE_OK) {
        return MCE_ERROR;
    }

    sync_job_t *sync = next_sync(&store->syncs);
    waiter_t *waiter = sync ? malloc(sizeof(*waiter)) : NULL;

    if (waiter == NULL) {
        return mce_fail_memory(err);
    }

    *waiter = (waiter_t){.done = done, .data = data};
    *sync->tail = waiter;
    sync->tail = &waiter->next;

    return MCE_OK;
}

void
mce_audit_admin(mce_store_t *store, int64_t time_ms, const char *user,
                const char *action, mce_str_t target, mce_str_t detail)
{
    char id[MCE_ID_TEXT_SIZE];

    mce_random_text(id, sizeof(id));
    mce_db_change(store,
                  "INSERT INTO audit (id, kind, time_ms, caller, verdict,"
                  " description) VALUES (?1, 'admin', ?2, ?3, 'success',"
                  " trim(?4 || ' ' || ?5) || iif(?6 = '', '', ': ' || ?6))",
                  DB_ARGS(DB_TEXT(id), DB_INT(time_ms), DB_TEXT(user),
                          DB_TEXT(action), DB_STR(excerpt(target)),
                          DB_STR(excerpt(detail))),
                  NULL);
    mce_db_commit(store, NULL);
}
