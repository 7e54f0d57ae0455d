#include "helper/broker/budget.h"

#include <stdlib.h>
#include <string.h>

struct mce_share_s {
    LIST_ENTRY(mce_share_s) link;
    mce_budget_t *budget;
    char caller_id[MCE_CALLER_ID_SIZE];
    size_t user_count;
    size_t held_bytes;
};

mce_share_t *
mce_budget_join(mce_budget_t *budget, const mce_caller_t *caller)
{
    mce_share_t *share = LIST_FIRST(&budget->shares);

    while (share != NULL && strcmp(share->caller_id, caller->id) != 0) {
        share = LIST_NEXT(share, link);
    }

    if (share == NULL) {
        share = calloc(1, sizeof(*share));

        if (share == NULL) {
            return NULL;
        }

        share->budget = budget;
        memcpy(share->caller_id, caller->id, sizeof(share->caller_id));
        LIST_INSERT_HEAD(&budget->shares, share, link);
    }

    share->user_count++;

    return share;
}

void
mce_share_leave(mce_share_t *share)
{
    if (share != NULL && --share->user_count == 0) {
        LIST_REMOVE(share, link);
        free(share);
    }
}

bool
mce_share_fits(const mce_share_t *share, size_t bytes, size_t limit_bytes,
               bool urgent)
{
    size_t free_bytes =
        limit_bytes - MCE_MIN(limit_bytes, share->budget->held_bytes);

    return bytes <= free_bytes
           && (share->held_bytes + bytes) / (urgent ? 2 : 1)
                  <= free_bytes - bytes;
}

void
mce_share_charge(mce_share_t *share, size_t bytes)
{
    share->held_bytes += bytes;
    share->budget->held_bytes += bytes;
}

void
mce_share_give(mce_share_t *share, size_t bytes)
{
    share->held_bytes -= bytes;
    share->budget->held_bytes -= bytes;
}
