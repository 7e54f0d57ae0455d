/* Admins' questions, each answered on a thread by a connection of its own. */

#include "helper/store/db.h"

#include <stdlib.h>

#include "common/clock.h"

#define MAX_WAITING      256
#define MAX_ROWS         1000
#define MAX_FILTER_BYTES 1024
#define PAGE_BYTES       (8 << 20)
#define MAX_ANSWER_BYTES (96 << 20)

typedef struct {
    mce_lane_job_t job;
    mce_query_t query;
    mce_str_t pattern; /* query.text, for LIKE */
    int64_t now_ms;
    int64_t oldest_script_ms;
    mce_arena_t arena;
    mce_buf_t answer;
    int status;
    mce_err_t err;
    mce_answered_pt done;
    void *data;
} query_job_t;

/*
 * Every statement takes the same arguments: ?1 id, ?2 caller, ?3 server,
 * ?4 verdict, ?5 pattern, ?6 since, ?7 before, ?8 now, ?9 the oldest script.
 */
static const struct {
    const char *brief;
    const char *full; /* more columns */
    const char *from;
    const char *by_id;
    const char *order;
} kinds[] = {
    [MCE_QUERY_AUDIT] =
        {"seq, id, kind, time_ms, caller, description, verdict, duration_ms,"
         " (SELECT count(*) FROM calls WHERE seq = a.seq) AS call_count",
         ", code, error, prints, result",
         "audit a WHERE seq < ?7 AND time_ms >= ?6 AND ?2 IN ('', caller)"
         " AND ?4 IN ('', iif(kind = 'admin', kind, verdict))"
         " AND (?3 = '' OR EXISTS"
         "  (SELECT 1 FROM calls WHERE seq = a.seq AND server = ?3))"
         " AND (?5 = '' OR id LIKE ?5 ESCAPE '!'"
         "  OR description LIKE ?5 ESCAPE '!' OR error LIKE ?5 ESCAPE '!'"
         "  OR code LIKE ?5 ESCAPE '!')",
         " AND id = ?1", "seq DESC"},

    [MCE_QUERY_APPROVALS] =
        {"p.id AS id, execution_id, p.caller AS caller, server, function,"
         " method, url, created_ms, expires_ms, body_bytes",
         ", headers, body, description, code",
         "approvals p LEFT JOIN audit a ON a.id = execution_id"
         " WHERE state = 'pending' AND expires_ms > ?8"
         " AND ?2 IN ('', p.caller) AND ?3 IN ('', server)",
         " AND p.id = ?1", "p.id"},

    [MCE_QUERY_SCRIPTS] = {"id, caller, description, used_ms, uses", ", code",
                           "scripts WHERE used_ms > ?9 AND ?2 IN ('', caller)"
                           " AND (?5 = '' OR id LIKE ?5 ESCAPE '!'"
                           "  OR description LIKE ?5 ESCAPE '!'"
                           "  OR code LIKE ?5 ESCAPE '!')",
                           " AND id = ?1", "used_ms DESC"},

    [MCE_QUERY_KEY_USE] = {"caller_id, used_ms", "",
                           "key_use WHERE caller_id <> ''",
                           " AND caller_id = ?1", "used_ms DESC"},
};

typedef struct {
    sqlite3 *db;
    sqlite3_stmt *rows;
    sqlite3_stmt *servers;
    sqlite3_stmt *calls;
} reader_t;

static void
reader_close(reader_t *reader)
{
    sqlite3_finalize(reader->rows);
    sqlite3_finalize(reader->servers);
    sqlite3_finalize(reader->calls);
    sqlite3_close(reader->db);
}

static bool
reader_prepare(reader_t *reader, sqlite3_stmt **stmt, const char *sql)
{
    return sqlite3_prepare_v2(reader->db, sql, -1, stmt, NULL) == SQLITE_OK;
}

static bool
reader_open(reader_t *reader, const char *database, const mce_query_t *query)
{
    mce_auto_buf mce_buf_t sql = MCE_BUF(4096);

    mce_buf_printf(
        &sql, "SELECT %s%s FROM %s%s ORDER BY %s", kinds[query->kind].brief,
        query->full ? kinds[query->kind].full : "", kinds[query->kind].from,
        query->id.len ? kinds[query->kind].by_id : "",
        kinds[query->kind].order);

    return sqlite3_open_v2(database, &reader->db, SQLITE_OPEN_READONLY, NULL)
               == SQLITE_OK
           && sqlite3_busy_timeout(reader->db, 2000) == SQLITE_OK
           && reader_prepare(reader, &reader->rows, mce_buf_str(&sql).data)
           && reader_prepare(reader, &reader->servers,
                             "SELECT DISTINCT server FROM calls"
                             " WHERE seq = ? AND server <> ''")
           && reader_prepare(reader, &reader->calls,
                             "SELECT server, function, method, url, status,"
                             " fault, approved_by, duration_ms, time_ms"
                             " FROM calls WHERE seq = ? ORDER BY number");
}

static void
put_columns(mce_buf_t *out, sqlite3_stmt *row)
{
    for (int i = 0; i < sqlite3_column_count(row); i++) {
        const char *name = sqlite3_column_name(row, i);

        if (sqlite3_column_type(row, i) == SQLITE_INTEGER) {
            mce_json_put_int(out, name, sqlite3_column_int64(row, i));

        } else {
            mce_json_put_str(out, name, mce_db_column(row, i));
        }
    }
}

static bool
put_servers(mce_buf_t *out, sqlite3_stmt *servers, int64_t seq)
{
    sqlite3_bind_int64(servers, 1, seq);
    mce_json_begin_array(out, "servers");

    while (sqlite3_step(servers) == SQLITE_ROW) {
        mce_json_put_str(out, NULL, mce_db_column(servers, 0));
    }

    mce_json_end_array(out);

    return sqlite3_reset(servers) == SQLITE_OK;
}

static bool
put_calls(mce_buf_t *out, sqlite3_stmt *calls, int64_t seq)
{
    sqlite3_bind_int64(calls, 1, seq);
    mce_json_begin_array(out, "calls");

    while (sqlite3_step(calls) == SQLITE_ROW) {
        mce_json_begin_object(out, NULL);
        put_columns(out, calls);
        mce_json_end_object(out);
    }

    mce_json_end_array(out);

    return sqlite3_reset(calls) == SQLITE_OK;
}

static bool
put_rows(mce_buf_t *out, reader_t *reader, const mce_query_t *query)
{
    mce_json_begin_array(out, NULL);

    for (size_t count = 0; count < query->limit && out->len < PAGE_BYTES
                           && sqlite3_step(reader->rows) == SQLITE_ROW;
         count++)
    {
        mce_json_begin_object(out, NULL);
        put_columns(out, reader->rows);

        if (query->kind == MCE_QUERY_AUDIT) {
            int64_t seq = sqlite3_column_int64(reader->rows, 0);

            if (!put_servers(out, reader->servers, seq)
                || (query->full && !put_calls(out, reader->calls, seq)))
            {
                return false;
            }
        }

        mce_json_end_object(out);
    }

    mce_json_end_array(out);

    return sqlite3_reset(reader->rows) == SQLITE_OK;
}

static void
query_run(mce_lane_job_t *base, const char *database)
{
    query_job_t *job = (query_job_t *) base;
    const mce_query_t *query = &job->query;
    __attribute__((cleanup(reader_close))) reader_t reader = {0};
    bool answered = reader_open(&reader, database, query);

    if (answered) {
        mce_db_bind(reader.rows,
                    DB_ARGS(DB_STR(query->id), DB_STR(query->caller),
                            DB_STR(query->server), DB_STR(query->verdict),
                            DB_STR(job->pattern), DB_INT(query->since_ms),
                            DB_INT(query->before_seq), DB_INT(job->now_ms),
                            DB_INT(job->oldest_script_ms)));
        answered = put_rows(&job->answer, &reader, query);
    }

    job->status =
        answered ? mce_buf_check(&job->answer, "the answer", &job->err)
                 : mce_fail(&job->err, MCE_E_UNAVAILABLE,
                            "read the database: %s", sqlite3_errmsg(reader.db));
}

static void
query_free(query_job_t *job)
{
    mce_buf_free(&job->answer);
    mce_arena_free(&job->arena);
    free(job);
}

static void
query_finish(mce_lane_job_t *base)
{
    query_job_t *job = (query_job_t *) base;
    bool answered = job->status == MCE_OK;

    job->done(job->data, answered ? mce_buf_str(&job->answer) : MCE_STR_EMPTY,
              answered ? NULL : &job->err);
    query_free(job);
}

static mce_str_t
like_pattern(mce_arena_t *arena, mce_str_t text)
{
    char *pattern = text.len ? mce_arena_array(arena, text.len + 1, 2) : NULL;
    size_t len = 0;

    if (pattern == NULL) {
        return MCE_STR_EMPTY;
    }

    pattern[len++] = '%';

    for (size_t i = 0; i < text.len; i++) {
        if (text.data[i] == '%' || text.data[i] == '_' || text.data[i] == '!') {
            pattern[len++] = '!';
        }

        pattern[len++] = text.data[i];
    }

    pattern[len++] = '%';

    return (mce_str_t){pattern, len};
}

int
mce_store_query(mce_store_t *store, const mce_query_t *query,
                mce_answered_pt done, void *data, mce_err_t *err)
{
    if (store->queries.length >= MAX_WAITING) {
        return mce_fail(err, MCE_E_BUSY, "too many questions wait; try again");
    }

    query_job_t *job = malloc(sizeof(*job));

    if (job == NULL) {
        return mce_fail_memory(err);
    }

    int64_t now_ms = mce_clock_wall_ms();
    int64_t ttl_seconds = mce_helper_settings(store->helper)->cache_ttl_seconds;

    *job = (query_job_t){
        .job = {.run = query_run, .finish = query_finish},
        .now_ms = now_ms,
        .oldest_script_ms = now_ms - ttl_seconds * 1000,
        .arena = MCE_ARENA(8 * MAX_FILTER_BYTES),
        .answer = MCE_BUF(MAX_ANSWER_BYTES),
        .done = done,
        .data = data,
    };

    job->pattern = like_pattern(&job->arena, query->text);
    job->query = (mce_query_t){
        .kind = query->kind,
        .id = mce_arena_copy(&job->arena, query->id),
        .caller = mce_arena_copy(&job->arena, query->caller),
        .server = mce_arena_copy(&job->arena, query->server),
        .verdict = mce_arena_copy(&job->arena, query->verdict),
        .since_ms = query->since_ms,
        .before_seq = query->before_seq ? query->before_seq : INT64_MAX,
        .limit = query->limit ? MCE_MIN(query->limit, MAX_ROWS) : MAX_ROWS,
        .full = query->full || query->id.len > 0,
    };

    if (job->arena.failed) {
        query_free(job);
        return mce_fail(err, MCE_E_LIMIT, "a filter is longer than %d bytes",
                        MAX_FILTER_BYTES);
    }

    mce_db_commit(store, NULL);
    mce_lane_add(&store->queries, &job->job);

    return MCE_OK;
}
