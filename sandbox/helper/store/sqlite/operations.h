/*
 * The store's operations in SQL.  The statements of one run in order, until
 * one gives a row.  That row is the operation's answer.
 */

#ifndef MCE_SQLITE_OPERATIONS_H
#define MCE_SQLITE_OPERATIONS_H

#include "helper/store/driver.h"

#define MCE_SQLITE_MAX_STEPS 12

typedef const char *mce_sqlite_steps_t[MCE_SQLITE_MAX_STEPS];

/* Each operation is in one of these. */
extern const mce_sqlite_steps_t mce_sqlite_operations[MCE_OP_COUNT];
extern const mce_sqlite_steps_t mce_sqlite_run_operations[MCE_OP_COUNT];
extern const mce_sqlite_steps_t mce_sqlite_approval_operations[MCE_OP_COUNT];

#define PENDING "state = 'pending' AND expires_ms > :now"

/* The runs of the journal :journal_id that have the script :script. */
#define SAME_TASK                                                              \
    "(SELECT id FROM runs WHERE journal_id = :journal_id AND script = :script)"

#endif /* MCE_SQLITE_OPERATIONS_H */
