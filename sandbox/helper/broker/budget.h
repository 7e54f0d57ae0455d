/*
 * The memory that all calls' bodies may take together, shared among callers.
 *
 * A caller may hold as much as it leaves free: one alone gets half, and each
 * that follows finds room.  For what is small or cannot be asked for again, it
 * may hold twice what it leaves free, so its large reads do not stop the rest.
 */

#ifndef MCE_BROKER_BUDGET_H
#define MCE_BROKER_BUDGET_H

#include <sys/queue.h>

#include "view/view.h"

typedef struct mce_share_s mce_share_t;

/* A zeroed one is empty. */
typedef struct {
    size_t held_bytes;
    LIST_HEAD(, mce_share_s) shares;
} mce_budget_t;

/* The caller's share, for one more user.  NULL for want of memory. */
mce_share_t *mce_budget_join(mce_budget_t *budget, const mce_caller_t *caller);

/* That user must have given back all that it took. */
void mce_share_leave(mce_share_t *share);

/* False, with nothing taken, if the caller would hold too much of "limit". */
bool mce_share_take(mce_share_t *share, size_t bytes, size_t limit_bytes,
                    bool urgent);

/* Counts bytes that are in memory already. */
void mce_share_charge(mce_share_t *share, size_t bytes);

void mce_share_give(mce_share_t *share, size_t bytes);

#endif /* MCE_BROKER_BUDGET_H */
