/* What a kind of database provides.  All but "open" is called on threads. */

#ifndef MCE_STORE_DRIVER_H
#define MCE_STORE_DRIVER_H

#include <sys/queue.h>

#include "helper/store/store.h"

/* sqlite/operations*.c show what each one takes, does and answers. */
typedef enum {
    MCE_OP_NOTHING,
    MCE_OP_START,
    MCE_OP_TEST_WRITE,
    MCE_OP_UPKEEP,
    MCE_OP_SCRIPT_PUT,
    MCE_OP_SCRIPT_GET,
    MCE_OP_SCRIPT_DROP,
    MCE_OP_SCRIPT_MAY_SAVE,
    MCE_OP_SCRIPT_SAVE,
    MCE_OP_RESULT_ADD,
    MCE_OP_RESULT_FIND,
    MCE_OP_FILE_GET,
    MCE_OP_PART_PUT,
    MCE_OP_PART_GET,
    MCE_OP_AUDIT_BEGIN,
    MCE_OP_AUDIT_END,
    MCE_OP_AUDIT_CALL,
    MCE_OP_AUDIT_WRITE,
    MCE_OP_AUDIT_ADMIN,
    MCE_OP_RUN_BEGIN,
    MCE_OP_RUN_END,
    MCE_OP_RUN_FIND,
    MCE_OP_RUN_FIND_WAITED,
    MCE_OP_RUN_COLLECT,
    MCE_OP_RUN_LIST,
    MCE_OP_JOURNAL_LOAD,
    MCE_OP_JOURNAL_GET,
    MCE_OP_JOURNAL_ANSWER,
    MCE_OP_JOURNAL_DOUBT,
    MCE_OP_JOURNAL_SETTLE,
    MCE_OP_APPROVAL_ASK,
    MCE_OP_APPROVAL_DECIDE,
    MCE_OP_APPROVAL_COUNT,
    MCE_OP_PERSON_NOTE,
    MCE_OP_PERSON_FIND,
    MCE_OP_PERSON_GET,
    MCE_OP_CONNECTION_LOAD,
    MCE_OP_CONNECTION_FIND,
    MCE_OP_CONNECTION_PUT,
    MCE_OP_CONNECTION_RENEW,
    MCE_OP_CONNECTION_DROP,
    MCE_OP_CONNECTION_RESEAL,
    MCE_OP_COUNT
} mce_store_op_t;

typedef struct mce_store_job_s {
    mce_store_op_t op;

    bool audit;   /* its failure means that the audit trail cannot be written */
    bool retry;   /* after a failure it is tried again until it succeeds */
    bool durable; /* it is done only once it would survive a power cut */

    /* With these set, an answer without a row is this failure. */
    mce_code_t refusal_code;
    const char *refusal;

    mce_stored_pt done; /* NULL lets it wait a moment for company */
    void *data;

    /* The store's own. */
    mce_row_t *args;
    mce_row_t *answer; /* NULL if there is no row */
    bool failed;
    STAILQ_ENTRY(mce_store_job_s) link;
} mce_store_job_t;

typedef struct {
    /* A damaged database, or a later version's, is refused and not touched. */
    void *(*open)(const char *path, mce_err_t *err);
    void (*close)(void *db);

    /* One transaction: the jobs from "job" up to "end", all of them or none. */
    int (*transact)(void *db, mce_store_job_t *job, const mce_store_job_t *end,
                    mce_err_t *err);

    /* These three may run beside a transaction, and beside each other. */

    /* Makes durable whatever has been committed. */
    int (*sync)(void *db, mce_err_t *err);

    /* Housekeeping after changes, such as a checkpoint. */
    void (*tidy)(void *db);

    /* Answers an admin with JSON, as store.h describes. */
    int (*query)(void *db, const mce_query_t *query, const mce_row_t *filters,
                 mce_buf_t *out, mce_err_t *err);
} mce_store_driver_t;

extern const mce_store_driver_t mce_sqlite_driver;

#endif /* MCE_STORE_DRIVER_H */
