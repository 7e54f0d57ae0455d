/*
 * The store's operations in SQL.  The statements of one run in order, until
 * one gives a row.  That row is the operation's answer.
 */

#include "helper/store/sqlite/sqlite.h"

/* clang-format off */

#define CALL_COLUMNS                                                           \
    "seq, number, time_ms, server, function, method, status, fault,"           \
    " approved_by, duration_ms, url"

#define CALL_VALUES                                                            \
    "seq, :number, :time_ms, :server, :function, :method, :status, :fault,"    \
    " :approved_by, :duration_ms, :url"

#define PENDING  "state = 'pending' AND expires_ms > :now"
#define DECISION "id, state, decided_by, reason, expires_ms"

/* A plan's answers last for as long as a run that began in time. */
#define ANSWER                                                                 \
    "caller_id = :caller_id AND digest = :digest AND state <> 'pending'"       \
    " AND (script = '' AND expires_ms > :now"                                  \
    "  OR script = :script AND expires_ms > :started_ms)"

/* The runs of the journal :journal_id that have the script :script. */
#define SAME_TASK                                                              \
    "(SELECT id FROM runs WHERE journal_id = :journal_id AND script = :script)"

#define RUN_COLUMNS                                                            \
    "id, journal_id, verdict, started_ms, used_ms, result, servers ||"         \
    " (SELECT ifnull(group_concat(server || ',', ''), '') FROM"                \
    "  (SELECT DISTINCT server FROM journal WHERE journal_id = r.journal_id"   \
    "   AND server <> '')) AS servers,"                                        \
    " (SELECT ifnull(max(number), 0) FROM journal"                             \
    "  WHERE journal_id = r.journal_id) AS write_count"

/* The runs of a journal go together, and never while one of them is live. */
#define DELETE_RUNS(from_where, count)                                         \
    "DELETE FROM runs WHERE journal_id IN (SELECT journal_id FROM " from_where \
    " AND NOT EXISTS (SELECT 1 FROM runs"                                      \
    "  WHERE journal_id = r.journal_id AND verdict = 'running')"               \
    " LIMIT " count ") RETURNING 1"

#define OVER_QUOTA                                                             \
    "run_owners o CROSS JOIN runs r USING (caller_id) WHERE o.bytes > :quota"

#define TRAIL_HAS_SPACE                                                        \
    "NOT EXISTS (SELECT 1 FROM audit_owners"                                   \
    " WHERE owner = '' AND bytes >= :max_bytes)"

#define MAY_SAVE                                                               \
    ":max_count > (SELECT count(*) FROM scripts"                               \
    " WHERE caller_id = :caller_id AND name > '' AND name <> :name)"

#define IN_RANGE "journal_id = :journal_id AND number BETWEEN :first AND :last"

/* Deletes the first of these audit entries, until "bytes" have gone. */
#define DELETE_ENTRIES(entries, bytes)                                         \
    "DELETE FROM audit WHERE seq IN (SELECT seq FROM"                          \
    " (SELECT seq, sum(bytes) OVER (ORDER BY seq) - bytes AS earlier"          \
    "  FROM (" entries "))"                                                    \
    " WHERE earlier < min(" bytes ", 262144)) RETURNING 1"

/*
 * Whose entries must go, and how many bytes of them.  A caller who has added
 * entries may hold half of the space that the others leave.  If the trail is
 * still too big, then records of writes have grown, and the caller who holds
 * most gives way to them.
 */
#define VICTIM                                                                 \
    "WITH whole AS (SELECT sum(bytes) AS used,"                                \
    "  sum(iif(owner = '', bytes, max(bytes - :reserved, 0))) AS unreserved"   \
    "  FROM audit_owners),"                                                    \
    " excesses AS (SELECT owner, bytes, unreserved - :max_bytes AS general,"   \
    "  grew * (bytes - (:max_bytes - (used - bytes)) / 2) AS own"              \
    "  FROM audit_owners, whole"                                               \
    "  WHERE owner <> '' AND bytes > :reserved AND entries > 1),"              \
    " victim AS (SELECT owner,"                                                \
    "  min(iif(own > 0, own, general), bytes - :reserved) AS excess"           \
    "  FROM excesses WHERE own > 0 OR general > 0"                             \
    "  ORDER BY own > 0 DESC, bytes DESC LIMIT 1) "

const char *const mce_sqlite_operations[MCE_OP_COUNT][MCE_SQLITE_MAX_STEPS] = {

    /* What was running when the last helper died. */
    [MCE_OP_START] = {
        "UPDATE audit SET verdict = 'interrupted' WHERE verdict = 'running'",

        "UPDATE runs SET verdict = 'interrupted' WHERE verdict = 'running'",

        "SELECT ifnull(max(join_until_ms), 0) AS join_until_ms FROM runs"
        " WHERE join_until_ms > 0"},

    [MCE_OP_TEST_WRITE] = {
        "REPLACE INTO key_use VALUES ('', :now)"},

    /* One short step.  It answers if it has done something. */
    [MCE_OP_UPKEEP] = {
        "DELETE FROM approvals WHERE id IN"
        " (SELECT id FROM approvals"
        "  WHERE expires_ms <= iif(script = '', :now, :oldest_run) LIMIT 4)"
        " RETURNING 1",

        DELETE_RUNS("runs r WHERE used_ms <= :oldest_run", "8"),
        DELETE_RUNS(OVER_QUOTA " AND precious = 0", "8"),
        DELETE_RUNS(OVER_QUOTA " AND precious = 1", "1"),

        "DELETE FROM scripts WHERE rowid IN"
        " (SELECT rowid FROM scripts WHERE name = '' AND used_ms <= :oldest"
        "  LIMIT 16) RETURNING 1",

        "DELETE FROM result_parts WHERE rowid IN"
        " (SELECT p.rowid FROM results r CROSS JOIN result_parts p USING (id)"
        "  WHERE created_ms <= :oldest LIMIT 4) RETURNING 1",

        "DELETE FROM results WHERE created_ms <= :oldest",

        DELETE_ENTRIES(
            "SELECT seq, bytes FROM"
            " (SELECT seq, bytes FROM audit_sizes ORDER BY seq LIMIT 200)"
            " CROSS JOIN audit USING (seq) WHERE time_ms < :oldest_entry",
            "262144"),

        /* A caller's newest entry always stays. */
        VICTIM DELETE_ENTRIES(
            "SELECT seq, bytes FROM audit_sizes"
            " WHERE owner = (SELECT owner FROM victim) AND seq <"
            "  (SELECT max(seq) FROM audit_sizes"
            "   WHERE owner = (SELECT owner FROM victim))"
            " ORDER BY seq LIMIT 200",
            "(SELECT excess FROM victim)"),

        "UPDATE audit_owners SET grew = 0 WHERE grew"},

    [MCE_OP_SCRIPT_PUT] = {
        "UPDATE scripts SET used_ms = :now, uses = uses + 1"
        " WHERE caller_id = :caller_id AND id = :id RETURNING 1",

        "DELETE FROM scripts WHERE rowid IN"
        " (SELECT rowid FROM scripts WHERE caller_id = :caller_id AND name = ''"
        "  ORDER BY used_ms DESC LIMIT -1 OFFSET :max_count - 1)",

        "INSERT INTO scripts (caller_id, id, caller, used_ms, uses, bytes,"
        " description, code)"
        " VALUES (:caller_id, :id, :caller, :now, 1, :bytes, :description,"
        " :code)"},

    [MCE_OP_SCRIPT_GET] = {
        "SELECT id, code, description FROM scripts WHERE caller_id = :caller_id"
        " AND id = :id AND name = '' AND used_ms > :oldest",

        "UPDATE scripts SET used_ms = :now, uses = uses + 1"
        " WHERE caller_id = :caller_id AND name = :id AND :id <> ''"
        " RETURNING name AS id, code, description"},

    [MCE_OP_SCRIPT_DROP] = {
        "DELETE FROM scripts WHERE id = :id OR :id = '' AND name = ''"
        " RETURNING 1"},

    [MCE_OP_SCRIPT_MAY_SAVE] = {
        "SELECT 1 WHERE " MAY_SAVE},

    [MCE_OP_SCRIPT_SAVE] = {
        "UPDATE scripts SET description = :description"
        " WHERE caller_id = :caller_id AND id = :id RETURNING 0 AS replaced",

        "UPDATE scripts SET id = :id, used_ms = :now, uses = 1, bytes = :bytes,"
        " description = :description, code = :code"
        " WHERE caller_id = :caller_id AND name = :name RETURNING 1 AS replaced",

        "INSERT INTO scripts (caller_id, id, name, caller, used_ms, uses, bytes,"
        " description, code)"
        " SELECT :caller_id, :id, :name, :caller, :now, 1, :bytes, :description,"
        " :code WHERE " MAY_SAVE " RETURNING 0 AS replaced"},

    /* The caller's oldest results expire at once, to keep within its quota. */
    [MCE_OP_RESULT_ADD] = {
        "UPDATE results SET created_ms = 0 WHERE rowid IN (SELECT rowid FROM"
        " (SELECT rowid, sum(bytes) OVER (ORDER BY rowid DESC) AS newer"
        "  FROM results WHERE caller_id = :caller_id AND created_ms > 0)"
        " WHERE newer > :quota - :bytes)",

        "INSERT INTO results (caller_id, id, created_ms, bytes, servers, name,"
        " media_type, token) VALUES (:caller_id, :id, :now, :bytes, :servers,"
        " :name, :media_type, nullif(:token, ''))"},

    [MCE_OP_RESULT_FIND] = {
        "SELECT id, bytes, servers, name FROM results"
        " WHERE caller_id = :caller_id AND id = :id AND created_ms > :oldest"},

    [MCE_OP_FILE_GET] = {
        "SELECT caller_id, name, media_type, bytes, servers, part"
        " FROM results CROSS JOIN result_parts USING (id)"
        " WHERE (token = :token OR caller_id = :caller_id AND id = :id)"
        " AND name <> '' AND created_ms > :oldest AND number = :number"},

    [MCE_OP_PART_PUT] = {
        "INSERT INTO result_parts (id, number, part) SELECT id, :number, :part"
        " FROM results WHERE id = :id AND created_ms > 0 RETURNING 1"},

    [MCE_OP_PART_GET] = {
        "SELECT part FROM result_parts WHERE id = :id AND number = :number"},

    [MCE_OP_AUDIT_BEGIN] = {
        "INSERT INTO audit (id, kind, time_ms, caller, caller_id, verdict,"
        " description, code)"
        " VALUES (:id, 'execution', :now, :caller, :caller_id, 'running',"
        " :description, :code)",

        "REPLACE INTO key_use VALUES (:caller_id, :now)"},

    [MCE_OP_AUDIT_END] = {
        "UPDATE audit SET verdict = :verdict, duration_ms = :duration_ms,"
        " error = :error, prints = :prints, result = :result WHERE id = :id"},

    [MCE_OP_AUDIT_CALL] = {
        "INSERT INTO calls (" CALL_COLUMNS ")"
        " SELECT " CALL_VALUES " FROM audit WHERE id = :id"
        " ON CONFLICT DO UPDATE SET time_ms = :time_ms, status = :status,"
        " fault = :fault, duration_ms = :duration_ms"},

    /* It answers unless records of writes fill the trail. */
    [MCE_OP_AUDIT_WRITE] = {
        "INSERT INTO journal (journal_id, number, execution_id, digest, target,"
        " server, function, method, arguments)"
        " SELECT :journal_id, :entry, :id, :digest, :target, :server, :label,"
        " :method, :arguments WHERE " TRAIL_HAS_SPACE
        " ON CONFLICT DO UPDATE SET status = 0",

        "UPDATE runs SET precious = 1, bytes = bytes + :bytes WHERE id = :id",

        "INSERT INTO calls (" CALL_COLUMNS ", journalled)"
        " SELECT " CALL_VALUES ", 1 FROM audit"
        " WHERE id = :id AND " TRAIL_HAS_SPACE " RETURNING 1"},

    [MCE_OP_AUDIT_ADMIN] = {
        "INSERT INTO audit (id, kind, time_ms, caller, verdict, description)"
        " VALUES (:id, 'admin', :time_ms, :user, 'success',"
        " trim(:action || ' ' || :target)"
        " || iif(:detail = '', '', ': ' || :detail)) ON CONFLICT DO NOTHING"},

    /* A run that resumes others takes their place for whoever joins. */
    [MCE_OP_RUN_BEGIN] = {
        "INSERT INTO runs (id, journal_id, caller_id, script, verdict,"
        " started_ms, used_ms, join_until_ms, precious, bytes, description)"
        " SELECT :id, :journal_id, :caller_id, :script, 'running', :now, :now,"
        " ifnull(max(join_until_ms), 0), count(*) > 0, 0, :description"
        " FROM runs WHERE journal_id = :journal_id",

        "SELECT 1 WHERE :id = :journal_id",

        "UPDATE runs SET used_ms = :now, precious = 1, join_until_ms = 0"
        " WHERE journal_id = :journal_id AND id <> :id"},

    [MCE_OP_RUN_END] = {
        "UPDATE runs SET verdict = :verdict, used_ms = :now, result = :result,"
        " servers = :servers, bytes = bytes + :bytes,"
        " precious = precious OR NOT :collected,"
        " join_until_ms = iif(:collected, 0, join_until_ms) WHERE id = :id",

        "SELECT 1 WHERE NOT :wrote",

        "UPDATE runs SET used_ms = :now WHERE journal_id = :journal_id",

        "DELETE FROM approvals WHERE caller_id = :caller_id AND"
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

    /* It answers only while the journal is whole, as it is while :id is kept. */
    [MCE_OP_JOURNAL_LOAD] = {
        "SELECT (SELECT ifnull(group_concat(line, char(10)), '') FROM"
        " (SELECT printf('%d %d %s %s %s', number, status, digest, target,"
        "  settled) AS line FROM journal WHERE journal_id = r.journal_id"
        "  ORDER BY number)) AS lines FROM runs r WHERE id = :id"},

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

        "UPDATE journal SET settled = iif(:word = 'sent' AND EXISTS"
        " (SELECT 1 FROM journal WHERE " IN_RANGE " AND doubted),"
        " 'changed', :word) WHERE " IN_RANGE " RETURNING 1"},

    /*
     * Uses a yes for the rest of a function's calls; or else uses up an
     * answer; or else renews the request; or else adds it.
     */
    [MCE_OP_APPROVAL_ASK] = {
        "UPDATE runs SET join_until_ms = :expires_ms + :grant_ms"
        " WHERE id = :execution_id AND :digests = '' AND NOT EXISTS"
        " (SELECT 1 FROM approvals WHERE " ANSWER " OR rest"
        "  AND execution_id = :execution_id AND function = :function)",

        "UPDATE approvals SET digest = '', expires_ms = :expires_ms"
        " WHERE caller_id = :caller_id AND rest AND expires_ms > :now"
        " AND server = :server AND function = :function"
        " AND execution_id IN " SAME_TASK " RETURNING " DECISION,

        "DELETE FROM approvals WHERE caller_id = :caller_id"
        " AND digest = :digest AND state = 'pending'"
        " AND EXISTS (SELECT 1 FROM approvals WHERE " ANSWER ")",

        "DELETE FROM approvals WHERE id ="
        " (SELECT min(id) FROM approvals WHERE " ANSWER ") RETURNING " DECISION,

        "UPDATE approvals SET execution_id = :execution_id,"
        " expires_ms = :expires_ms WHERE caller_id = :caller_id"
        " AND digest = :digest AND " PENDING " RETURNING " DECISION,

        "INSERT INTO approvals (state, caller_id, digest, caller, execution_id,"
        " created_ms, expires_ms, body_bytes, server, function, method, url,"
        " headers, body, digests, script)"
        " SELECT 'pending', :caller_id, :digest, :caller, :execution_id, :now,"
        " :expires_ms, :body_bytes, :server, :function, :method, :url,"
        " :headers, :body, :digests, iif(:digests = '', '', :script)"
        " WHERE :max_count > (SELECT count(*) FROM approvals"
        "  WHERE caller_id = :caller_id AND " PENDING ") RETURNING " DECISION},

    [MCE_OP_APPROVAL_DECIDE] = {
        "INSERT INTO audit (id, kind, time_ms, caller, verdict, description)"
        " SELECT :audit_id, 'admin', :now, :user, 'success',"
        " printf('approval.%s %d: %s %s for %s in %s%s%s',"
        "  iif(:approve, 'approve', 'deny'), id, method, substr(url, 1, 2048),"
        "  caller, execution_id,"
        "  iif(:rest AND function <> '', ', and the rest of ' || function, ''),"
        "  iif(:reason = '', '', ': ' || :reason))"
        " FROM approvals WHERE id = :id AND " PENDING,

        "UPDATE runs SET join_until_ms = (SELECT max(iif(id = :id, 0,"
        "  expires_ms - :now)) + :expires_ms FROM approvals"
        "  WHERE execution_id = runs.id AND " PENDING ")"
        " WHERE join_until_ms > 0 AND id ="
        " (SELECT execution_id FROM approvals WHERE id = :id AND " PENDING ")",

        /* The answer to a plan replaces any to an earlier plan of its script. */
        "DELETE FROM approvals WHERE state <> 'pending' AND script ="
        " (SELECT script FROM approvals"
        "  WHERE id = :id AND script <> '' AND " PENDING ")",

        "INSERT INTO approvals (state, caller_id, digest, caller, execution_id,"
        " created_ms, expires_ms, body_bytes, decided_by, reason, server,"
        " function, method, url, headers, body, script)"
        " SELECT iif(:approve, 'granted', 'denied'), caller_id, d.value, caller,"
        " execution_id, :now, :expires_ms, 0, :user, :reason, '', '', '', '',"
        " '', '', script FROM approvals p, json_each(nullif(digests, '')) d"
        " WHERE p.id = :id AND " PENDING,

        "DELETE FROM approvals WHERE id = :id AND digests <> '' AND " PENDING
        " RETURNING id, :approve AS approved, 1 AS wide",

        "UPDATE approvals SET state = 'granted', rest = 1, decided_by = :user,"
        " expires_ms = :expires_ms, body = '', digest = iif(id = :id, digest, '')"
        " WHERE :rest AND " PENDING " AND (execution_id, server, function) ="
        " (SELECT execution_id, server, function FROM approvals"
        "  WHERE id = :id AND function <> '' AND " PENDING ")",

        "UPDATE approvals SET state = iif(:approve, 'granted', 'denied'),"
        " decided_by = :user, reason = :reason, expires_ms = :expires_ms,"
        " body = '' WHERE id = :id AND " PENDING
        " RETURNING id, :approve AS approved",

        "SELECT id, 1 AS approved, 1 AS wide, server, function FROM approvals"
        " WHERE id = :id AND rest AND :approve"},

    [MCE_OP_APPROVAL_COUNT] = {
        "SELECT count(*) AS count FROM approvals WHERE " PENDING},
};

/* clang-format on */
