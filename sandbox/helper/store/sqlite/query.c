/* Admins' questions, each answered by a connection of its own. */

#include "helper/store/sqlite/sqlite.h"

#define PAGE_BYTES (8 << 20)

#define MENTIONS(columns)                                                      \
    "(:text = '' OR instr(lower(" columns "), lower(:text)))"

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
         "audit a WHERE seq < :before AND time_ms >= :since AND :caller IN ('', caller)"
         " AND :verdict IN ('', iif(kind = 'admin', kind, verdict))"
         " AND (:server = '' OR EXISTS"
         "  (SELECT 1 FROM calls WHERE seq = a.seq AND server = :server))"
         " AND " MENTIONS("id || char(10) || description || char(10) || error"
                          " || char(10) || code"),
         " AND id = :id", "seq DESC"},

    [MCE_QUERY_APPROVALS] =
        {"p.id AS id, execution_id, p.caller AS caller, server, function,"
         " method, url, created_ms, expires_ms, body_bytes, digests <> '' AS plan,"
         " digests = '' AND a.verdict IS NOT 'running' AS script_gone,"
         " digest GLOB '" MCE_CONFIRM_PREFIX "*' AS confirm",
         ", headers, body, description, code",
         "approvals p LEFT JOIN audit a ON a.id = execution_id"
         " WHERE state = 'pending' AND expires_ms > :now"
         " AND (:confirmer = '' OR :confirmer = p.caller_id AND confirm)"
         " AND :caller IN ('', p.caller) AND :server IN ('', server)",
         " AND p.id = :id", "p.id"},

    [MCE_QUERY_SCRIPTS] =
        {"id, iif(name = '', 'cached', 'saved') AS kind, name, caller,"
         " description, used_ms, uses",
         ", code",
         "scripts WHERE (name <> '' OR used_ms > :oldest)"
         " AND :kind IN ('', kind) AND :caller IN ('', caller)"
         " AND " MENTIONS("id || char(10) || name || char(10) || description"
                          " || char(10) || code"),
         " AND :id IN (id, name)", "name = '', used_ms DESC"},

    [MCE_QUERY_PEOPLE] =
        {"id, name, issuer, subject, scope, seen_ms,"
         " (SELECT group_concat(server, ', ') FROM connections WHERE caller_id = id) AS connections",
         "",
         "people WHERE " MENTIONS(
             "id || char(10) || name || char(10) || subject"),
         " AND id = :id", "seen_ms DESC"},

    [MCE_QUERY_CONNECTIONS] =
        {"caller_id, name, server, connected_ms, key_version", "",
         "connections WHERE " MENTIONS(
             "caller_id || char(10) || name || char(10) || server"),
         " AND caller_id = :id", "connected_ms DESC"},

    [MCE_QUERY_KEY_USE] = {"caller_id, used_ms", "",
                           "key_use WHERE caller_id <> ''",
                           " AND caller_id = :id", "used_ms DESC"},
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
reader_open(reader_t *reader, const char *database, const mce_query_t *query,
            bool by_id)
{
    mce_auto_buf mce_buf_t sql = MCE_BUF(4096);

    mce_buf_printf(
        &sql, "SELECT %s%s FROM %s%s ORDER BY %s", kinds[query->kind].brief,
        query->full ? kinds[query->kind].full : "", kinds[query->kind].from,
        by_id ? kinds[query->kind].by_id : "", kinds[query->kind].order);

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
            mce_json_put_str(out, name, mce_sqlite_column(row, i));
        }
    }
}

static bool
put_servers(mce_buf_t *out, sqlite3_stmt *servers, int64_t seq)
{
    sqlite3_bind_int64(servers, 1, seq);
    mce_json_begin_array(out, "servers");

    while (sqlite3_step(servers) == SQLITE_ROW) {
        mce_json_put_str(out, NULL, mce_sqlite_column(servers, 0));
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

int
mce_sqlite_query(const char *path, const mce_query_t *query,
                 const mce_row_t *filters, mce_buf_t *out, mce_err_t *err)
{
    __attribute__((cleanup(reader_close))) reader_t reader = {0};

    if (!reader_open(&reader, path, query, mce_row_text(filters, "id").len > 0)
        || !mce_sqlite_bind(reader.rows, filters)
        || !put_rows(out, &reader, query))
    {
        return mce_fail(err, MCE_E_UNAVAILABLE, "read the database: %s",
                        sqlite3_errmsg(reader.db));
    }

    return mce_buf_check(out, "the answer", err);
}
