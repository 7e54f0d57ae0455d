/* The SQL for runs and their journals; store/runs.h explains those. */

#include "helper/store/sqlite/operations.h"

/* clang-format off */

#define RUN_COLUMNS                                                            \
    "id, journal_id, verdict, started_ms, used_ms, result, servers ||"         \
    " (SELECT ifnull(group_concat(server || ',', ''), '') FROM"                \
    "  (SELECT DISTINCT server FROM journal WHERE journal_id = r.journal_id"   \
    "   AND server <> '')) AS servers,"                                        \
    " (SELECT ifnull(max(number), 0) FROM journal"                             \
    "  WHERE journal_id = r.journal_id) AS write_count"

#define IN_RANGE "journal_id = :journal_id AND number BETWEEN :first AND :last"

const mce_sqlite_steps_t mce_sqlite_run_operations[MCE_OP_COUNT] = {

    /* A real run that resumes others takes their place for whoever joins. */
    [MCE_OP_RUN_BEGIN] = {
        "INSERT INTO runs (id, journal_id, caller_id, script, verdict,"
        " started_ms, used_ms, join_until_ms, precious, bytes, description)"
        " SELECT :id, :journal_id, :caller_id, :script, 'running', :now, :now,"
        " iif(:dry, 0, ifnull(max(join_until_ms), 0)), count(*) > 0, 0,"
        " :description FROM runs WHERE journal_id = :journal_id",

        "SELECT 1 WHERE :id = :journal_id",

        "UPDATE runs SET used_ms = :now, precious = 1,"
        " join_until_ms = iif(:dry, join_until_ms, 0)"
        " WHERE journal_id = :journal_id AND id <> :id"},

    [MCE_OP_RUN_END] = {
        "UPDATE runs SET verdict = :verdict, used_ms = :now, result = :result,"
        " servers = :servers, bytes = bytes + :bytes,"
        " precious = precious OR NOT :collected,"
        " join_until_ms = iif(:collected, 0, join_until_ms) WHERE id = :id",

        "SELECT 1 WHERE NOT :wrote",

        "UPDATE runs SET used_ms = :now WHERE journal_id = :journal_id",

        "DELETE FROM approvals WHERE NOT :dry AND caller_id = :caller_id AND"
        " (rest AND digest = '' AND execution_id IN " SAME_TASK
        "  OR script = :script AND :verdict = 'success')"},

    [MCE_OP_RUN_FIND] = {
        "SELECT " RUN_COLUMNS " FROM runs r"
        " WHERE id = :id AND caller_id = :caller_id"
        " AND (used_ms > :oldest_run OR verdict = 'running')"},

    [MCE_OP_RUN_FIND_WAITED] = {
        "SELECT " RUN_COLUMNS " FROM runs r"
        " WHERE script = :script AND join_until_ms > 0"
        " AND (join_until_ms > :now OR verdict = 'running')"
        " ORDER BY rowid DESC LIMIT 1"},

    [MCE_OP_RUN_COLLECT] = {
        "UPDATE runs SET join_until_ms = 0 WHERE id = :id"},

    [MCE_OP_RUN_LIST] = {
        "SELECT json_group_array(json_object('execution_id', id, 'status',"
        " CASE WHEN verdict <> 'running' THEN 'done' WHEN EXISTS (SELECT 1"
        "  FROM approvals WHERE execution_id = r.id AND " PENDING ")"
        "  THEN 'waiting' ELSE 'running' END,"
        " 'outcome', nullif(verdict, 'running'),"
        " 'started', strftime('%Y-%m-%dT%H:%M:%SZ', started_ms / 1000,"
        "  'unixepoch'), 'description', description)) AS list,"
        " (SELECT json_group_array(json_object('cache_id', name,"
        "  'description', substr(description, 1, 100))) FROM scripts"
        "  WHERE caller_id = :caller_id AND name > '') AS saved"
        " FROM (SELECT * FROM runs WHERE rowid IN"
        "  (SELECT rowid FROM (SELECT rowid FROM runs"
        "    WHERE caller_id = :caller_id ORDER BY rowid DESC LIMIT :count)"
        "   UNION SELECT rowid FROM (SELECT rowid FROM runs"
        "    WHERE caller_id = :caller_id AND precious = 1"
        "    ORDER BY rowid DESC LIMIT :count))"
        "  AND used_ms > :oldest_run ORDER BY rowid DESC) r"},

    /* It answers only while the journal is whole: its first run is kept. */
    [MCE_OP_JOURNAL_LOAD] = {
        "SELECT (SELECT ifnull(group_concat(line, char(10)), '') FROM"
        " (SELECT printf('%d %d %s %s %s %s', number, status, digest, target,"
        "  execution_id, settled) AS line FROM journal"
        "  WHERE journal_id = r.journal_id ORDER BY number)) AS lines"
        " FROM runs r WHERE id = :id"
        " AND EXISTS (SELECT 1 FROM runs WHERE id = r.journal_id)"},

    [MCE_OP_JOURNAL_GET] = {
        "SELECT number, execution_id, status, settled, function, method,"
        " arguments, reply_head, substr(reply, 1, :max_bytes) AS reply,"
        " length(reply) AS reply_bytes FROM journal"
        " WHERE journal_id = :journal_id AND number >= :number"
        " ORDER BY number LIMIT 1"},

    [MCE_OP_JOURNAL_ANSWER] = {
        "UPDATE journal SET status = :status, reply_head = :reply_head,"
        " reply = :reply WHERE journal_id = :journal_id AND number = :number",

        "UPDATE runs SET bytes = bytes + :bytes WHERE id = :id"},

    [MCE_OP_JOURNAL_DOUBT] = {
        "UPDATE journal SET doubted = 1"
        " WHERE journal_id = :journal_id AND number = :number"},

    /* "sent" covers a changed copy only if the caller was shown one. */
    [MCE_OP_JOURNAL_SETTLE] = {
        "UPDATE journal SET reply_head = :reply_head, reply = :reply"
        " WHERE " IN_RANGE " AND :reply_head <> ''",

        "UPDATE runs SET bytes = bytes + length(:reply) WHERE id = :journal_id"
        " AND EXISTS (SELECT 1 FROM journal WHERE " IN_RANGE ")",

        "UPDATE journal SET settled = iif(:word = 'sent' AND EXISTS"
        " (SELECT 1 FROM journal WHERE " IN_RANGE " AND doubted),"
        " 'changed', :word) WHERE " IN_RANGE " RETURNING 1"},
};

/* clang-format on */
