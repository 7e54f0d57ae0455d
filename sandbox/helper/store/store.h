/*
 * The helper's SQLite database: script cache, stored results, approvals and
 * the audit trail.  Changes are grouped into one transaction every few
 * milliseconds.  Times are milliseconds since the epoch.
 */

#ifndef MCE_STORE_H
#define MCE_STORE_H

#include "common/encode.h"
#include "common/json.h"
#include "helper/helper.h"

/* A damaged database, or one of a later version, is refused and not touched. */
mce_store_t *mce_store_open(mce_helper_t *helper, mce_err_t *err);

/* Commits; pending callbacks still come, as the loop runs to its end. */
void mce_store_close(mce_store_t *store);

/* Why the latest change could not be written, or "". */
const char *mce_store_fault(const mce_store_t *store);

/* Scripts and results.  Another caller's is MCE_E_NOT_FOUND, as is none. */

int mce_store_put_script(mce_store_t *store, const mce_caller_t *caller,
                         mce_str_t code, mce_str_t description,
                         char id[MCE_ID_TEXT_SIZE], mce_err_t *err);
int mce_store_get_script(mce_store_t *store, const mce_caller_t *caller,
                         mce_str_t id, mce_buf_t *code, mce_buf_t *description,
                         mce_err_t *err);

/* An admin's removal of one script, or of all for an empty id. */
int mce_store_drop_scripts(mce_store_t *store, mce_str_t id, mce_err_t *err);

/* The caller's oldest results make room; MCE_E_LIMIT if that cannot help. */
int mce_store_put_result(mce_store_t *store, const mce_caller_t *caller,
                         mce_str_t json, char id[MCE_ID_TEXT_SIZE],
                         mce_err_t *err);
int mce_store_get_result(mce_store_t *store, const mce_caller_t *caller,
                         mce_str_t id, mce_buf_t *json, mce_err_t *err);

/*
 * The audit trail.  A failure to write it shows in mce_store_fault(), and
 * stops no read; only mce_audit_journal() makes anything wait for the disk.
 */

typedef struct {
    const char *verdict; /* "success", an error_type, or "cancelled" */
    int64_t duration_ms;
    mce_str_t error;
    mce_str_t prints; /* these two are cut to a few kilobytes */
    mce_str_t result;
} mce_audit_outcome_t;

typedef struct {
    const char *execution_id;
    size_t number; /* within the execution */
    mce_str_t server;
    mce_str_t function; /* empty for plain httpx */
    mce_str_t method;
    mce_str_t url; /* without credentials */
    mce_str_t approved_by;
    int status;        /* HTTP, or 0 */
    const char *fault; /* with status 0: "denied", "unknown", "timeout", ... */
    int64_t duration_ms;
} mce_audit_call_t;

typedef void (*mce_journalled_pt)(void *data, const mce_err_t *failure);

void mce_audit_begin(mce_store_t *store, const char *execution_id,
                     const mce_caller_t *caller, mce_str_t description,
                     mce_str_t code);
void mce_audit_end(mce_store_t *store, const char *execution_id,
                   const mce_audit_outcome_t *outcome);

/* Records a call, in place of an earlier record of the same number. */
void mce_audit_call(mce_store_t *store, const mce_audit_call_t *call);

/*
 * Records a write before it is sent.  Unless this fails, "done" is called
 * once, from the loop, when the record is on disk or cannot be put there.
 */
int mce_audit_journal(mce_store_t *store, const mce_audit_call_t *call,
                      mce_journalled_pt done, void *data, mce_err_t *err);

/* An admin's action, such as "key.add" on "ci". */
void mce_audit_admin(mce_store_t *store, int64_t time_ms, const char *user,
                     const char *action, mce_str_t target, mce_str_t detail);

/*
 * An approval goes from pending to denied or granted, and is then used up.
 * Each change is committed before it returns.
 */

typedef struct {
    const mce_caller_t *caller;
    const char *execution_id;
    const char *digest; /* of the exact request */
    mce_str_t server;
    mce_str_t function;
    mce_str_t method;
    mce_str_t url;
    mce_str_t headers; /* those that the script set, a line each */
    mce_str_t body;
} mce_approval_t;

/* The caller's pending approval of the same digest is renewed, not doubled. */
int mce_approval_add(mce_store_t *store, const mce_approval_t *approval,
                     int64_t *id, mce_err_t *err);

/* MCE_E_NOT_FOUND unless it is pending and has not expired.  It is audited. */
int mce_approval_decide(mce_store_t *store, int64_t id, bool approve,
                        const char *user, mce_str_t reason, mce_err_t *err);

/*
 * Uses up the answer to this caller and digest, giving the admin's name and
 * reason: MCE_OK for a grant, MCE_E_DENIED for a refusal, and MCE_E_NOT_FOUND
 * if there is neither.
 */
int mce_approval_take(mce_store_t *store, const mce_caller_t *caller,
                      const char *digest, mce_buf_t *user, mce_buf_t *reason,
                      mce_err_t *err);

size_t mce_approval_pending_count(mce_store_t *store);

/* Questions from admins, answered on a thread so that they slow no script. */

typedef enum {
    /*
     * Newest first: [{"seq", "id", "kind": execution or admin, "time_ms",
     * "caller" (an admin's Unix user), "description", "verdict" ("running"
     * until it ends), "duration_ms", "servers": [], "call_count"}].  With
     * "full", or an "id", also "code", "error", "prints", "result" and
     * "calls": [{"server", "function", "method", "url", "status", "fault",
     * "approved_by", "duration_ms", "time_ms"}].
     */
    MCE_QUERY_AUDIT,

    /*
     * Pending, oldest first: [{"id", "execution_id", "caller", "server",
     * "function", "method", "url", "created_ms", "expires_ms", "body_bytes"}].
     * With "full" or an "id" also "headers", "body", "description", "code".
     */
    MCE_QUERY_APPROVALS,

    /* [{"id", "caller", "description", "used_ms", "uses"}]; likewise "code". */
    MCE_QUERY_SCRIPTS,

    /* [{"caller_id", "used_ms"}] */
    MCE_QUERY_KEY_USE
} mce_query_kind_t;

/* It is copied.  Empty and zero members do not filter. */
typedef struct {
    mce_query_kind_t kind;
    mce_str_t id;
    mce_str_t caller;
    mce_str_t server;
    mce_str_t verdict;
    mce_str_t text; /* in the id, description, code or error; any case */
    int64_t since_ms;
    int64_t before_seq; /* for the next page */
    size_t limit;       /* at most 1000, and fewer once a page passes 8 MiB */
    bool full;
} mce_query_t;

typedef void (*mce_answered_pt)(void *data, mce_str_t json,
                                const mce_err_t *failure);

/* Unless this fails, "done" is called once, from the loop. */
int mce_store_query(mce_store_t *store, const mce_query_t *query,
                    mce_answered_pt done, void *data, mce_err_t *err);

#endif /* MCE_STORE_H */
