/* Requests that wait for an admin.  The store remembers; this only wakes. */

#ifndef MCE_BROKER_APPROVALS_H
#define MCE_BROKER_APPROVALS_H

#include <sys/queue.h>

#include "helper/broker/route.h"

typedef struct mce_hold_s mce_hold_t;

/* Set "decided" and "data", and zero the rest. */
struct mce_hold_s {
    /* Ask again, from the loop, to learn the answer. */
    void (*decided)(void *data);
    void *data;

    int64_t id; /* of the pending approval */
    bool waiting;
    TAILQ_ENTRY(mce_hold_s) link;
};

typedef struct {
    const mce_caller_t *caller;
    const char *execution_id;
    const mce_route_t *route;
    mce_str_t clean_body; /* the request's, scrubbed */
} mce_petition_t;

/* NULL for want of memory.  No hold may be waiting when it is closed. */
mce_approvals_t *mce_approvals_open(void);
void mce_approvals_close(mce_approvals_t *approvals);

/*
 * Uses up an admin's answer to this very request: MCE_OK with the admin's name
 * in "user", or MCE_E_DENIED with the reason.  Without one it asks, lets "hold"
 * wait, and gives MCE_AGAIN.
 */
int mce_approvals_ask(mce_helper_t *helper, const mce_petition_t *petition,
                      mce_hold_t *hold, mce_buf_t *user, mce_err_t *err);

/* The approval stays pending.  The hold need not be waiting. */
void mce_approvals_withdraw(mce_helper_t *helper, mce_hold_t *hold);

#endif /* MCE_BROKER_APPROVALS_H */
