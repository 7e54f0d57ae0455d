/* Writes that wait for an admin, and the answers that wait to be used. */

#include "helper/store/db.h"

#include <inttypes.h>

#include "common/clock.h"
#include "common/utf8.h"

#define MAX_PENDING_PER_CALLER 100

/* What an admin is shown of a body.  The digest covers all of it. */
#define MAX_SHOWN_BODY_BYTES (4 << 20)

static int
renew(mce_store_t *store, int64_t id, const mce_approval_t *approval,
      int64_t expires_ms, mce_err_t *err)
{
    return mce_db_change(
        store,
        "UPDATE approvals SET execution_id = ?, expires_ms = ? WHERE id = ?",
        DB_ARGS(DB_TEXT(approval->execution_id), DB_INT(expires_ms),
                DB_INT(id)),
        err);
}

static int
insert(mce_store_t *store, const mce_approval_t *approval, int64_t now_ms,
       int64_t expires_ms, mce_err_t *err)
{
    const mce_caller_t *caller = approval->caller;
    mce_str_t body = mce_utf8_head(approval->body, MAX_SHOWN_BODY_BYTES);

    if (mce_db_number(store,
                      "SELECT count(*) FROM approvals WHERE caller_id = ?"
                      " AND state = 'pending' AND expires_ms > ?",
                      DB_ARGS(DB_TEXT(caller->id), DB_INT(now_ms)))
        >= MAX_PENDING_PER_CALLER)
    {
        return mce_fail(err, MCE_E_LIMIT,
                        "%d writes of this caller already wait for an admin",
                        MAX_PENDING_PER_CALLER);
    }

    return mce_db_change(
        store,
        "INSERT INTO approvals (state, caller_id, digest, caller, execution_id,"
        " created_ms, expires_ms, body_bytes, bytes, server, function, method,"
        " url, headers, body)"
        " VALUES ('pending', ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        DB_ARGS(DB_TEXT(caller->id), DB_TEXT(approval->digest),
                DB_TEXT(caller->name), DB_TEXT(approval->execution_id),
                DB_INT(now_ms), DB_INT(expires_ms), DB_INT(approval->body.len),
                DB_INT(body.len + approval->url.len + approval->headers.len),
                DB_STR(approval->server), DB_STR(approval->function),
                DB_STR(approval->method), DB_STR(approval->url),
                DB_STR(approval->headers), DB_STR(body)),
        err);
}

int
mce_approval_add(mce_store_t *store, const mce_approval_t *approval,
                 int64_t *id, mce_err_t *err)
{
    int64_t now_ms = mce_clock_wall_ms();
    int64_t expires_ms =
        now_ms
        + mce_helper_settings(store->helper)->approval_ttl_seconds * 1000;

    *id = mce_db_number(store,
                        "SELECT id FROM approvals WHERE caller_id = ? AND"
                        " digest = ? AND state = 'pending' AND expires_ms > ?",
                        DB_ARGS(DB_TEXT(approval->caller->id),
                                DB_TEXT(approval->digest), DB_INT(now_ms)));

    int status = *id ? renew(store, *id, approval, expires_ms, err)
                     : insert(store, approval, now_ms, expires_ms, err);

    if (status != MCE_OK) {
        return MCE_ERROR;
    }

    if (*id == 0) {
        *id = sqlite3_last_insert_rowid(store->db);
    }

    return mce_db_commit(store, err);
}

int
mce_approval_decide(mce_store_t *store, int64_t id, bool approve,
                    const char *user, mce_str_t reason, mce_err_t *err)
{
    int64_t now_ms = mce_clock_wall_ms();
    int64_t grant_ms =
        mce_helper_settings(store->helper)->approval_grant_seconds * 1000;
    char audit_id[MCE_ID_TEXT_SIZE];

    /* The record comes first, so that there is no answer without one. */
    mce_random_text(audit_id, sizeof(audit_id));

    if (mce_db_change(
            store,
            "INSERT INTO audit (id, kind, time_ms, caller, verdict,"
            " description) SELECT ?1, 'admin', ?2, ?3, 'success',"
            " printf('%s %d: %s %s for %s in %s%s', ?4, id, method,"
            "  substr(url, 1, 2048), caller, execution_id,"
            "  iif(?5 = '', '', ': ' || ?5))"
            " FROM approvals"
            " WHERE id = ?6 AND state = 'pending' AND expires_ms > ?2",
            DB_ARGS(DB_TEXT(audit_id), DB_INT(now_ms), DB_TEXT(user),
                    DB_TEXT(approve ? "approval.approve" : "approval.deny"),
                    DB_STR(reason), DB_INT(id)),
            err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (sqlite3_changes(store->db) == 0) {
        return mce_fail(err, MCE_E_NOT_FOUND,
                        "approval %" PRId64 " is not pending: it was decided, "
                        "has expired, or never was",
                        id);
    }

    if (mce_db_change(store,
                      "UPDATE approvals SET state = ?, decided_by = ?,"
                      " reason = ?, expires_ms = ?, body = '', bytes = 0"
                      " WHERE id = ?",
                      DB_ARGS(DB_TEXT(approve ? "granted" : "denied"),
                              DB_TEXT(user), DB_STR(reason),
                              DB_INT(now_ms + grant_ms), DB_INT(id)),
                      err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_db_commit(store, err);
}

int
mce_approval_take(mce_store_t *store, const mce_caller_t *caller,
                  const char *digest, mce_buf_t *user, mce_buf_t *reason,
                  mce_err_t *err)
{
    sqlite3_stmt *row =
        mce_db_row(store,
                   "SELECT id, state = 'granted', decided_by, reason"
                   " FROM approvals WHERE caller_id = ? AND digest = ?"
                   " AND state <> 'pending' AND expires_ms > ? ORDER BY id",
                   DB_ARGS(DB_TEXT(caller->id), DB_TEXT(digest),
                           DB_INT(mce_clock_wall_ms())),
                   err);

    if (row == NULL) {
        return MCE_ERROR;
    }

    int64_t id = sqlite3_column_int64(row, 0);
    bool granted = sqlite3_column_int(row, 1);

    mce_buf_append(user, mce_db_column(row, 2));
    mce_buf_append(reason, mce_db_column(row, 3));
    sqlite3_reset(row);

    if (mce_db_change(store, "DELETE FROM approvals WHERE id = ?",
                      DB_ARGS(DB_INT(id)), err)
            != MCE_OK
        || mce_db_commit(store, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return granted ? MCE_OK : mce_fail(err, MCE_E_DENIED, "an admin denied it");
}

size_t
mce_approval_pending_count(mce_store_t *store)
{
    return (size_t) mce_db_number(store,
                                  "SELECT count(*) FROM approvals"
                                  " WHERE state = 'pending' AND expires_ms > ?",
                                  DB_ARGS(DB_INT(mce_clock_wall_ms())));
}
