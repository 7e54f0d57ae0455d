#include "helper/store/db.h"

#include <string.h>

#include "helper/log.h"

#define COMMIT_DELAY_MS 50

void
mce_db_bind(sqlite3_stmt *stmt, mce_db_args_t args)
{
    for (size_t i = 0; i < args.count; i++) {
        const mce_db_value_t *value = &args.values[i];

        if (value->is_number) {
            sqlite3_bind_int64(stmt, (int) i + 1, value->number);

        } else {
            sqlite3_bind_text64(stmt, (int) i + 1,
                                value->text.len ? value->text.data : "",
                                value->text.len, SQLITE_STATIC, SQLITE_UTF8);
        }
    }
}

void
mce_db_reset(sqlite3_stmt **stmt)
{
    sqlite3_reset(*stmt);
}

mce_str_t
mce_db_column(sqlite3_stmt *stmt, int column)
{
    const char *text = (const char *) sqlite3_column_text(stmt, column);

    if (text == NULL) {
        return MCE_STR_EMPTY;
    }

    return (mce_str_t){text, (size_t) sqlite3_column_bytes(stmt, column)};
}

/* Notes a failure, and logs it unless it repeats the last. */
static int
fail(mce_store_t *store, mce_err_t *err)
{
    mce_err_t fault;

    mce_err_set(&fault, MCE_E_UNAVAILABLE,
                "MCE's database failed: %s; check the space and the rights "
                "in its state folder",
                store->db ? sqlite3_errmsg(store->db) : "it is closed");

    if (strcmp(fault.message, store->fault.message) != 0) {
        mce_log(MCE_LOG_ERROR, NULL, "%s", fault.message);
        store->fault = fault;
    }

    if (err != NULL) {
        *err = fault;
    }

    return MCE_ERROR;
}

static sqlite3_stmt *
prepare(mce_store_t *store, const char *sql)
{
    for (size_t i = 0; store->db && i < MCE_DB_MAX_STATEMENTS; i++) {
        sqlite3_stmt **stmt = &store->statements[i].stmt;

        if (*stmt == NULL) {
            store->statements[i].sql = sql;
            sqlite3_prepare_v3(store->db, sql, -1, SQLITE_PREPARE_PERSISTENT,
                               stmt, NULL);
        }

        if (store->statements[i].sql == sql) {
            return *stmt;
        }
    }

    return NULL;
}

static int
step(mce_store_t *store, const char *sql, mce_db_args_t args,
     sqlite3_stmt **stmt)
{
    *stmt = prepare(store, sql);

    if (*stmt == NULL) {
        return SQLITE_ERROR;
    }

    mce_db_bind(*stmt, args);

    return sqlite3_step(*stmt);
}

static int
run(mce_store_t *store, const char *sql, mce_db_args_t args, mce_err_t *err)
{
    mce_auto_reset sqlite3_stmt *stmt = NULL;

    return step(store, sql, args, &stmt) == SQLITE_DONE ? MCE_OK
                                                        : fail(store, err);
}

sqlite3_stmt *
mce_db_row(mce_store_t *store, const char *sql, mce_db_args_t args,
           mce_err_t *err)
{
    sqlite3_stmt *stmt;
    int status = step(store, sql, args, &stmt);

    if (status == SQLITE_ROW) {
        return stmt;
    }

    if (status == SQLITE_DONE) {
        mce_err_set(err, MCE_E_NOT_FOUND, "not found");

    } else {
        fail(store, err);
    }

    sqlite3_reset(stmt);

    return NULL;
}

int64_t
mce_db_number(mce_store_t *store, const char *sql, mce_db_args_t args)
{
    mce_err_t err;
    mce_auto_reset sqlite3_stmt *row = mce_db_row(store, sql, args, &err);

    return row ? sqlite3_column_int64(row, 0) : 0;
}

static bool
in_transaction(const mce_store_t *store)
{
    return store->db != NULL && !sqlite3_get_autocommit(store->db);
}

static void
commit_due(uv_timer_t *timer)
{
    mce_db_commit(timer->data, NULL);
}

int
mce_db_change(mce_store_t *store, const char *sql, mce_db_args_t args,
              mce_err_t *err)
{
    if (!in_transaction(store)) {
        if (run(store, "BEGIN IMMEDIATE", DB_NO_ARGS, err) != MCE_OK) {
            return MCE_ERROR;
        }

        uv_timer_start(&store->commit_timer, commit_due, COMMIT_DELAY_MS, 0);
    }

    return run(store, sql, args, err);
}

int
mce_db_commit(mce_store_t *store, mce_err_t *err)
{
    if (!in_transaction(store)) {
        return MCE_OK;
    }

    bool wrote = sqlite3_total_changes(store->db) != store->committed_changes;

    store->committed_changes = sqlite3_total_changes(store->db);
    uv_timer_stop(&store->commit_timer);

    if (run(store, "COMMIT", DB_NO_ARGS, err) != MCE_OK) {
        sqlite3_exec(store->db, "ROLLBACK", NULL, NULL, NULL);
        return MCE_ERROR;
    }

    /* An empty transaction succeeds on a full disk too, and proves nothing. */
    if (wrote && store->fault.message[0] != '\0') {
        mce_log(MCE_LOG_INFO, NULL, "the database can be written again");
        store->fault.message[0] = '\0';
    }

    store->changed |= wrote;

    return MCE_OK;
}
