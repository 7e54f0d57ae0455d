/*
 * The memory that all calls' bodies may take together, shared among callers.
 *
 * One caller may use at most half of the memory that the others are not using.
 * For "urgent" bytes, which are few or already on their way, it is two thirds.
 */

#ifndef MCE_BROKER_BUDGET_H
#define MCE_BROKER_BUDGET_H

#include <sys/queue.h>

#include "caller/caller.h"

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

/* Whether the caller may use "bytes" more. */
bool mce_share_fits(const mce_share_t *share, size_t bytes, size_t limit_bytes,
                    bool urgent);

void mce_share_charge(mce_share_t *share, size_t bytes);
void mce_share_give(mce_share_t *share, size_t bytes);

#endif /* MCE_BROKER_BUDGET_H */
