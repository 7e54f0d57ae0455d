/* The SQLite driver. */

#include "helper/store/sqlite/sqlite.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "helper/store/sqlite/operations.h"

#define MAX_COLUMNS 16

typedef struct {
    sqlite3 *writer;
    sqlite3_stmt *begin;
    sqlite3_stmt *commit;
    sqlite3_stmt *steps[MCE_OP_COUNT][MCE_SQLITE_MAX_STEPS];
    char path[];
} database_t;

bool
mce_sqlite_bind(sqlite3_stmt *stmt, const mce_row_t *args)
{
    for (int i = 1; i <= sqlite3_bind_parameter_count(stmt); i++) {
        const mce_cell_t *cell =
            mce_row_find(args, sqlite3_bind_parameter_name(stmt, i) + 1);

        if (cell == NULL) {
            return false;
        }

        if (cell->type == MCE_CELL_NUMBER) {
            sqlite3_bind_int64(stmt, i, cell->number);

        } else if (cell->type == MCE_CELL_TEXT) {
            sqlite3_bind_text64(stmt, i, cell->text.data, cell->text.len,
                                SQLITE_STATIC, SQLITE_UTF8);

        } else {
            sqlite3_bind_blob64(stmt, i, cell->text.data, cell->text.len,
                                SQLITE_STATIC);
        }
    }

    return true;
}

mce_str_t
mce_sqlite_column(sqlite3_stmt *stmt, int column)
{
    const char *bytes = sqlite3_column_blob(stmt, column);

    if (bytes == NULL) {
        return MCE_STR_EMPTY;
    }

    return (mce_str_t){bytes, (size_t) sqlite3_column_bytes(stmt, column)};
}

static mce_row_t *
copy_row(sqlite3_stmt *stmt)
{
    mce_cell_t cells[MAX_COLUMNS];
    int count = MCE_MIN(sqlite3_column_count(stmt), MAX_COLUMNS);

    for (int i = 0; i < count; i++) {
        const char *name = sqlite3_column_name(stmt, i);

        cells[i] =
            sqlite3_column_type(stmt, i) == SQLITE_INTEGER
                ? (mce_cell_t) MCE_NUMBER(name, sqlite3_column_int64(stmt, i))
                : (mce_cell_t) MCE_TEXT(name, mce_sqlite_column(stmt, i));
    }

    return mce_row_copy((mce_row_t){cells, (size_t) count});
}

/* Runs a statement, which is prepared at its first use. */
static bool
run(database_t *db, sqlite3_stmt **stmt, const char *sql, mce_store_job_t *job)
{
    if (*stmt == NULL
        && sqlite3_prepare_v3(db->writer, sql, -1, SQLITE_PREPARE_PERSISTENT,
                              stmt, NULL)
               != SQLITE_OK)
    {
        return false;
    }

    if (job != NULL && !mce_sqlite_bind(*stmt, job->args)) {
        return false;
    }

    bool has_row = sqlite3_step(*stmt) == SQLITE_ROW && job != NULL;

    if (has_row) {
        job->answer = copy_row(*stmt);
    }

    return sqlite3_reset(*stmt) == SQLITE_OK
           && (!has_row || job->answer != NULL);
}

static const char *const *
steps_of(mce_store_op_t op)
{
    return mce_sqlite_operations[op][0] ? mce_sqlite_operations[op]
           : mce_sqlite_run_operations[op][0]
               ? mce_sqlite_run_operations[op]
               : mce_sqlite_approval_operations[op];
}

static bool
run_job(database_t *db, mce_store_job_t *job)
{
    const char *const *steps = steps_of(job->op);

    free(job->answer);
    job->answer = NULL;

    for (size_t i = 0;
         i < MCE_SQLITE_MAX_STEPS && steps[i] != NULL && job->answer == NULL;
         i++)
    {
        if (!run(db, &db->steps[job->op][i], steps[i], job)) {
            return false;
        }
    }

    return true;
}

static int
transact(void *handle, mce_store_job_t *job, const mce_store_job_t *end,
         mce_err_t *err)
{
    database_t *db = handle;
    bool going = run(db, &db->begin, "BEGIN IMMEDIATE", NULL);

    for (; going && job != end; job = STAILQ_NEXT(job, link)) {
        going = run_job(db, job);
    }

    if (going && run(db, &db->commit, "COMMIT", NULL)) {
        return MCE_OK;
    }

    mce_err_set(err, MCE_E_UNAVAILABLE,
                "MCE's database failed: %s; check the space and the rights "
                "in its state folder",
                sqlite3_errmsg(db->writer));
    sqlite3_exec(db->writer, "ROLLBACK", NULL, NULL, NULL);

    return MCE_ERROR;
}

/* SQLite takes no lock on the log, so closing this descriptor drops none. */
static int
sync_log(void *handle, mce_err_t *err)
{
    const database_t *db = handle;
    char path[PATH_MAX];

    if (mce_path_format(path, err, "%s-wal", db->path) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_auto_close int fd = open(path, O_RDWR | O_CLOEXEC);

    return fd != -1 && fdatasync(fd) == 0
               ? MCE_OK
               : mce_fail_errno(err, "sync MCE's database");
}

/* A failure is harmless: the log stays until the next attempt. */
static void
checkpoint(void *handle)
{
    const database_t *db = handle;
    sqlite3 *connection = NULL;

    if (sqlite3_open_v2(db->path, &connection, SQLITE_OPEN_READWRITE, NULL)
        == SQLITE_OK)
    {
        sqlite3_exec(connection, "PRAGMA wal_checkpoint(PASSIVE)", NULL, NULL,
                     NULL);
    }

    sqlite3_close(connection);
}

static int
query(void *handle, const mce_query_t *question, const mce_row_t *filters,
      mce_buf_t *out, mce_err_t *err)
{
    const database_t *db = handle;

    return mce_sqlite_query(db->path, question, filters, out, err);
}

static void *
open_database(const char *path, mce_err_t *err)
{
    size_t path_size = strlen(path) + 1;
    database_t *db = calloc(1, sizeof(*db) + path_size);

    if (db == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    memcpy(db->path, path, path_size);

    if (mce_schema_open(path, &db->writer, err) != MCE_OK) {
        free(db);
        return NULL;
    }

    return db;
}

static void
close_database(void *handle)
{
    database_t *db = handle;

    for (sqlite3_stmt *stmt; (stmt = sqlite3_next_stmt(db->writer, NULL));) {
        sqlite3_finalize(stmt);
    }

    sqlite3_close(db->writer);
    free(db);
}

const mce_store_driver_t mce_sqlite_driver = {
    .open = open_database,
    .close = close_database,
    .transact = transact,
    .sync = sync_log,
    .tidy = checkpoint,
    .query = query,
};
