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
#define DECISION "id, state, decided_by, reason"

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
        "UPDATE audit SET verdict = 'interrupted' WHERE verdict = 'running'"},

    [MCE_OP_TEST_WRITE] = {
        "REPLACE INTO key_use VALUES ('', :now)"},

    /* One short step.  It answers if it has done something. */
    [MCE_OP_UPKEEP] = {
        "DELETE FROM approvals WHERE id IN"
        " (SELECT id FROM approvals WHERE expires_ms <= :now LIMIT 1)"
        " RETURNING 1",

        "DELETE FROM scripts WHERE rowid IN"
        " (SELECT rowid FROM scripts WHERE used_ms <= :oldest LIMIT 16)"
        " RETURNING 1",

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
        " (SELECT rowid FROM scripts WHERE caller_id = :caller_id"
        "  ORDER BY used_ms DESC LIMIT -1 OFFSET :max_count - 1)",

        "INSERT INTO scripts (caller_id, id, caller, used_ms, uses, bytes,"
        " description, code)"
        " VALUES (:caller_id, :id, :caller, :now, 1, :bytes, :description,"
        " :code)"},

    [MCE_OP_SCRIPT_GET] = {
        "SELECT id, code, description FROM scripts"
        " WHERE caller_id = :caller_id AND id = :id AND used_ms > :oldest"},

    [MCE_OP_SCRIPT_DROP] = {
        "DELETE FROM scripts WHERE :id IN ('', id) RETURNING 1"},

    /* The caller's oldest results expire at once, to keep within its quota. */
    [MCE_OP_RESULT_ADD] = {
        "UPDATE results SET created_ms = 0 WHERE rowid IN (SELECT rowid FROM"
        " (SELECT rowid, sum(bytes) OVER (ORDER BY rowid DESC) AS newer"
        "  FROM results WHERE caller_id = :caller_id AND created_ms > 0)"
        " WHERE newer > :quota - :bytes)",

        "INSERT INTO results (caller_id, id, created_ms, bytes, servers)"
        " VALUES (:caller_id, :id, :now, :bytes, :servers)"},

    [MCE_OP_RESULT_FIND] = {
        "SELECT id, bytes, servers FROM results"
        " WHERE caller_id = :caller_id AND id = :id AND created_ms > :oldest"},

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
        "INSERT INTO calls (" CALL_COLUMNS ", journalled)"
        " SELECT " CALL_VALUES ", 1 FROM audit WHERE id = :id AND NOT EXISTS"
        "  (SELECT 1 FROM audit_owners"
        "   WHERE owner = '' AND bytes >= :max_bytes) RETURNING 1"},

    [MCE_OP_AUDIT_ADMIN] = {
        "INSERT INTO audit (id, kind, time_ms, caller, verdict, description)"
        " VALUES (:id, 'admin', :time_ms, :user, 'success',"
        " trim(:action || ' ' || :target)"
        " || iif(:detail = '', '', ': ' || :detail)) ON CONFLICT DO NOTHING"},

    /* Uses up an answer; or else renews the request; or else adds it. */
    [MCE_OP_APPROVAL_ASK] = {
        "DELETE FROM approvals WHERE id = (SELECT min(id) FROM approvals"
        " WHERE caller_id = :caller_id AND digest = :digest"
        " AND state <> 'pending' AND expires_ms > :now) RETURNING " DECISION,

        "UPDATE approvals SET execution_id = :execution_id,"
        " expires_ms = :expires_ms WHERE caller_id = :caller_id"
        " AND digest = :digest AND " PENDING " RETURNING " DECISION,

        "INSERT INTO approvals (state, caller_id, digest, caller, execution_id,"
        " created_ms, expires_ms, body_bytes, server, function, method, url,"
        " headers, body)"
        " SELECT 'pending', :caller_id, :digest, :caller, :execution_id, :now,"
        " :expires_ms, :body_bytes, :server, :function, :method, :url,"
        " :headers, :body WHERE :max_count > (SELECT count(*) FROM approvals"
        "  WHERE caller_id = :caller_id AND " PENDING ") RETURNING " DECISION},

    [MCE_OP_APPROVAL_DECIDE] = {
        "INSERT INTO audit (id, kind, time_ms, caller, verdict, description)"
        " SELECT :audit_id, 'admin', :now, :user, 'success',"
        " printf('approval.%s %d: %s %s for %s in %s%s',"
        "  iif(:approve, 'approve', 'deny'), id, method, substr(url, 1, 2048),"
        "  caller, execution_id, iif(:reason = '', '', ': ' || :reason))"
        " FROM approvals WHERE id = :id AND " PENDING,

        "UPDATE approvals SET state = iif(:approve, 'granted', 'denied'),"
        " decided_by = :user, reason = :reason, expires_ms = :expires_ms,"
        " body = '' WHERE id = :id AND " PENDING
        " RETURNING id, :approve AS approved"},

    [MCE_OP_APPROVAL_COUNT] = {
        "SELECT count(*) AS count FROM approvals WHERE " PENDING},
};

/* clang-format on */
