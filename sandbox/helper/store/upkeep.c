/* Expiry, retention and checkpoints, in steps too short to stall the loop. */

#include "helper/store/db.h"

#include <stdlib.h>

#include "common/clock.h"

#define TICK_MS       1000
#define CATCH_UP_MS   5
#define IDLE_PRUNE_MS 60000
#define DAY_MS        86400000
#define PRUNE_ROWS    200

/* An older entry that says "running" lost its end to a full disk. */
#define MAX_RUN_MS 3600000

static void
expire(mce_store_t *store, int64_t now_ms)
{
    int64_t oldest_ms =
        now_ms - mce_helper_settings(store->helper)->cache_ttl_seconds * 1000;

    mce_db_change(store, "DELETE FROM scripts WHERE used_ms <= ?",
                  DB_ARGS(DB_INT(oldest_ms)), NULL);
    mce_db_change(store, "DELETE FROM results WHERE created_ms <= ?",
                  DB_ARGS(DB_INT(oldest_ms)), NULL);
    mce_db_change(store, "DELETE FROM approvals WHERE expires_ms <= ?",
                  DB_ARGS(DB_INT(now_ms)), NULL);
}

/* The pages in use, less what the tables with bounds of their own hold. */
static int64_t
audit_bytes(mce_store_t *store)
{
    return mce_db_number(
        store,
        "SELECT (page_count - freelist_count) * page_size"
        " - (SELECT total(bytes) + 300 * count(*) FROM scripts)"
        " - (SELECT total(bytes) * 1.01 FROM results)"
        " - (SELECT total(bytes) * 1.01 FROM approvals)"
        " FROM pragma_page_count, pragma_freelist_count, pragma_page_size",
        DB_NO_ARGS);
}

/* Removes the oldest entries that are past a bound; true if it found any. */
static bool
prune_audit(mce_store_t *store, int64_t now_ms)
{
    const mce_settings_t *settings = mce_helper_settings(store->helper);
    int64_t oldest_ms = now_ms - settings->audit_retention_days * DAY_MS;

    if (audit_bytes(store) > settings->audit_max_size_bytes) {
        oldest_ms = INT64_MAX;
    }

    /* A step takes a tenth of a short trail, and stops at a running script. */
    int64_t end = mce_db_number(
        store,
        "WITH oldest AS (SELECT seq, verdict, time_ms FROM audit ORDER BY seq"
        " LIMIT min(?2, coalesce(1 + ((SELECT max(seq) FROM audit)"
        "                  - (SELECT min(seq) FROM audit)) / 10, 0)))"
        " SELECT iif(stop = first, 0, stop) FROM (SELECT min(seq) AS first,"
        "  coalesce(min(seq) FILTER (WHERE time_ms >= ?1"
        "   OR (verdict = 'running' AND time_ms > ?3)), max(seq) + 1) AS stop"
        "  FROM oldest)",
        DB_ARGS(DB_INT(oldest_ms), DB_INT(PRUNE_ROWS),
                DB_INT(now_ms - MAX_RUN_MS)));

    return end > 0
           && mce_db_change(store, "DELETE FROM calls WHERE seq < ?",
                            DB_ARGS(DB_INT(end)), NULL)
                  == MCE_OK
           && mce_db_change(store, "DELETE FROM audit WHERE seq < ?",
                            DB_ARGS(DB_INT(end)), NULL)
                  == MCE_OK;
}

/* A failure is harmless: the log stays until the next attempt. */
static void
checkpoint_run(mce_lane_job_t *job, const char *database)
{
    sqlite3 *db = NULL;

    (void) job;

    if (sqlite3_open_v2(database, &db, SQLITE_OPEN_READWRITE, NULL)
        == SQLITE_OK) {
        sqlite3_exec(db, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL, NULL);
    }

    sqlite3_close(db);
}

static void
checkpoint_finish(mce_lane_job_t *job)
{
    free(job);
}

static void
checkpoint(mce_store_t *store)
{
    mce_lane_job_t *job =
        store->checkpoints.length ? NULL : malloc(sizeof(*job));

    if (job != NULL) {
        *job = (mce_lane_job_t){.run = checkpoint_run,
                                .finish = checkpoint_finish};
        mce_lane_add(&store->checkpoints, job);
        store->changed = false;
    }
}

static void
catch_up_due(uv_timer_t *timer)
{
    mce_store_t *store = timer->data;

    if (prune_audit(store, mce_clock_wall_ms())) {
        uv_timer_start(timer, catch_up_due, CATCH_UP_MS, 0);
        return;
    }

    mce_db_commit(store, NULL);

    if (store->changed) {
        checkpoint(store);
    }

    mce_upkeep_start(store);
}

static void
upkeep_due(uv_timer_t *timer)
{
    mce_store_t *store = timer->data;
    int64_t now_ms = mce_clock_wall_ms();

    /* A write that tells whether the disk has room again. */
    if (store->fault.message[0] != '\0') {
        mce_db_change(store, "REPLACE INTO key_use VALUES ('', ?)",
                      DB_ARGS(DB_INT(now_ms)), NULL);
        store->changed = true;
    }

    if (!store->changed && llabs(now_ms - store->pruned_ms) < IDLE_PRUNE_MS) {
        mce_upkeep_start(store);
        return;
    }

    store->pruned_ms = now_ms;
    expire(store, now_ms);
    catch_up_due(timer);
}

void
mce_upkeep_start(mce_store_t *store)
{
    uv_timer_start(&store->upkeep_timer, upkeep_due, TICK_MS, 0);
}
