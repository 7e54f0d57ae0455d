/* Cached scripts and stored results.  Each belongs to one caller. */

#include "helper/store/db.h"

#include <inttypes.h>
#include <stdio.h>

#include "common/clock.h"

static int64_t
oldest_kept_ms(const mce_store_t *store)
{
    return mce_clock_wall_ms()
           - mce_helper_settings(store->helper)->cache_ttl_seconds * 1000;
}

/* The same for the same script, and different for each caller. */
static void
name_script(char id[MCE_ID_TEXT_SIZE], const mce_caller_t *caller,
            mce_str_t code)
{
    char hash[MCE_HASH_TEXT_SIZE];
    char both[MCE_CALLER_ID_SIZE + MCE_HASH_TEXT_SIZE];

    mce_sha256_text(hash, code);
    (void) snprintf(both, sizeof(both), "%s%s", caller->id, hash);
    mce_sha256_text(hash, mce_str(both));
    mce_str_copy(id, MCE_ID_TEXT_SIZE, (mce_str_t){hash, MCE_ID_TEXT_SIZE - 1});
}

int
mce_store_put_script(mce_store_t *store, const mce_caller_t *caller,
                     mce_str_t code, mce_str_t description,
                     char id[MCE_ID_TEXT_SIZE], mce_err_t *err)
{
    int64_t now_ms = mce_clock_wall_ms();

    name_script(id, caller, code);

    if (mce_db_change(store,
                      "UPDATE scripts SET used_ms = ?, uses = uses + 1"
                      " WHERE caller_id = ? AND id = ?",
                      DB_ARGS(DB_INT(now_ms), DB_TEXT(caller->id), DB_TEXT(id)),
                      err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (sqlite3_changes(store->db) > 0) {
        return MCE_OK;
    }

    int64_t kept = mce_helper_settings(store->helper)->cache_max_entries - 1;

    if (mce_db_change(store,
                      "DELETE FROM scripts WHERE rowid IN"
                      " (SELECT rowid FROM scripts WHERE caller_id = ?"
                      "  ORDER BY used_ms DESC LIMIT -1 OFFSET ?)",
                      DB_ARGS(DB_TEXT(caller->id), DB_INT(kept)), err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_db_change(store,
                         "INSERT INTO scripts (caller_id, id, caller, used_ms,"
                         " uses, bytes, description, code)"
                         " VALUES (?, ?, ?, ?, 1, ?, ?, ?)",
                         DB_ARGS(DB_TEXT(caller->id), DB_TEXT(id),
                                 DB_TEXT(caller->name), DB_INT(now_ms),
                                 DB_INT(code.len + description.len),
                                 DB_STR(description), DB_STR(code)),
                         err);
}

int
mce_store_get_script(mce_store_t *store, const mce_caller_t *caller,
                     mce_str_t id, mce_buf_t *code, mce_buf_t *description,
                     mce_err_t *err)
{
    mce_auto_reset sqlite3_stmt *row = mce_db_row(
        store,
        "SELECT code, description FROM scripts"
        " WHERE caller_id = ? AND id = ? AND used_ms > ?",
        DB_ARGS(DB_TEXT(caller->id), DB_STR(id), DB_INT(oldest_kept_ms(store))),
        err);

    if (row == NULL) {
        return MCE_ERROR;
    }

    mce_buf_append(code, mce_db_column(row, 0));
    mce_buf_append(description, mce_db_column(row, 1));

    return mce_buf_check(code, "the cached script", err);
}

int
mce_store_drop_scripts(mce_store_t *store, mce_str_t id, mce_err_t *err)
{
    if (mce_db_change(store, "DELETE FROM scripts WHERE ?1 IN ('', id)",
                      DB_ARGS(DB_STR(id)), err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (id.len > 0 && sqlite3_changes(store->db) == 0) {
        return mce_fail(err, MCE_E_NOT_FOUND, "no cached script is \"%.*s\"",
                        MCE_STR_ARG(id));
    }

    return mce_db_commit(store, err);
}

int
mce_store_put_result(mce_store_t *store, const mce_caller_t *caller,
                     mce_str_t json, char id[MCE_ID_TEXT_SIZE], mce_err_t *err)
{
    int64_t quota = mce_helper_settings(store->helper)->result_quota_bytes;
    int64_t room = quota - (int64_t) json.len;

    if (room < 0) {
        return mce_fail(err, MCE_E_LIMIT,
                        "a result of %zu bytes is over the quota for stored "
                        "results (MCE_RESULT_QUOTA_BYTES=%" PRId64 ")",
                        json.len, quota);
    }

    mce_random_text(id, MCE_ID_TEXT_SIZE);

    if (mce_db_change(store,
                      "DELETE FROM results WHERE rowid IN (SELECT rowid FROM"
                      " (SELECT rowid, sum(bytes) OVER (ORDER BY rowid DESC)"
                      "  AS newer_bytes FROM results WHERE caller_id = ?)"
                      " WHERE newer_bytes > ?)",
                      DB_ARGS(DB_TEXT(caller->id), DB_INT(room)), err)
            != MCE_OK
        || mce_db_change(store,
                         "INSERT INTO results (caller_id, id, created_ms,"
                         " bytes, json) VALUES (?, ?, ?, ?, ?)",
                         DB_ARGS(DB_TEXT(caller->id), DB_TEXT(id),
                                 DB_INT(mce_clock_wall_ms()), DB_INT(json.len),
                                 DB_STR(json)),
                         err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    /* The id is a promise that the value is there. */
    return mce_db_commit(store, err);
}

int
mce_store_get_result(mce_store_t *store, const mce_caller_t *caller,
                     mce_str_t id, mce_buf_t *json, mce_err_t *err)
{
    mce_auto_reset sqlite3_stmt *row = mce_db_row(
        store,
        "SELECT json FROM results"
        " WHERE caller_id = ? AND id = ? AND created_ms > ?",
        DB_ARGS(DB_TEXT(caller->id), DB_STR(id), DB_INT(oldest_kept_ms(store))),
        err);

    if (row == NULL) {
        return MCE_ERROR;
    }

    mce_buf_append(json, mce_db_column(row, 0));

    return mce_buf_check(json, "the stored result", err);
}
