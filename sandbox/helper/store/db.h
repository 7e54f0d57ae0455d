/* What the files of the store share: its state, and running statements. */

#ifndef MCE_DB_H
#define MCE_DB_H

#include <sqlite3.h>

#include "helper/store/store.h"

#define MCE_DB_MAX_STATEMENTS 48

typedef struct mce_lane_job_s mce_lane_job_t;

/* Work for a thread.  The jobs of one lane run one at a time, in order. */
struct mce_lane_job_s {
    mce_lane_job_t *next;
    void (*run)(mce_lane_job_t *job, const char *database); /* on the thread */
    void (*finish)(mce_lane_job_t *job); /* on the loop; it frees the job */
};

typedef struct {
    uv_work_t work;
    mce_store_t *store;
    mce_lane_job_t *first; /* the one that is running */
    mce_lane_job_t *last;
    size_t length;
} mce_lane_t;

struct mce_store_s {
    mce_helper_t *helper;
    sqlite3 *db; /* NULL once closed */

    struct {
        const char *sql;
        sqlite3_stmt *stmt;
    } statements[MCE_DB_MAX_STATEMENTS];

    uv_timer_t commit_timer;
    uv_timer_t upkeep_timer;
    mce_lane_t syncs;
    mce_lane_t checkpoints;
    mce_lane_t queries;

    mce_err_t fault;
    int64_t pruned_ms;
    int committed_changes;
    bool changed;      /* since the last upkeep */
    size_t references; /* timers and busy lanes */
    char path[];
};

/* A statement's argument.  Text is borrowed until the statement is reset. */
typedef struct {
    mce_str_t text;
    int64_t number;
    bool is_number;
} mce_db_value_t;

typedef struct {
    const mce_db_value_t *values;
    size_t count;
} mce_db_args_t;

/* clang-format off */
#define DB_STR(s)   { .text = (s) }
#define DB_TEXT(s)  { .text = mce_str(s) }
#define DB_INT(n)   { .number = (int64_t) (n), .is_number = true }

#define DB_NO_ARGS  ((mce_db_args_t) { NULL, 0 })
#define DB_ARGS(...)                                                           \
    ((mce_db_args_t) {                                                         \
        (const mce_db_value_t[]) { __VA_ARGS__ },                              \
        MCE_COUNT(((const mce_db_value_t[]) { __VA_ARGS__ })) })

#define mce_auto_reset  __attribute__((cleanup(mce_db_reset)))
/* clang-format on */

/* On any connection. */

void mce_db_bind(sqlite3_stmt *stmt, mce_db_args_t args);
void mce_db_reset(sqlite3_stmt **stmt);
mce_str_t mce_db_column(sqlite3_stmt *stmt, int column);

/* On the loop's connection.  "sql" must be static: it is prepared once. */

/* The first row, which the caller resets; MCE_E_NOT_FOUND if there is none. */
sqlite3_stmt *mce_db_row(mce_store_t *store, const char *sql,
                         mce_db_args_t args, mce_err_t *err);

/* The first column of the first row, or 0. */
int64_t mce_db_number(mce_store_t *store, const char *sql, mce_db_args_t args);

/* Runs in the open transaction, or a new one.  "err" may be NULL. */
int mce_db_change(mce_store_t *store, const char *sql, mce_db_args_t args,
                  mce_err_t *err);
int mce_db_commit(mce_store_t *store, mce_err_t *err);

void mce_lane_add(mce_lane_t *lane, mce_lane_job_t *job);
void mce_store_unref(mce_store_t *store);

/* schema.c: opens a database that it has found sound, or makes a new one. */
int mce_schema_open(const char *path, sqlite3 **db, mce_err_t *err);

/* upkeep.c: expiry, retention and checkpoints, on upkeep_timer. */
void mce_upkeep_start(mce_store_t *store);

#endif /* MCE_DB_H */
