/* Requests that wait for an admin.  The store remembers; this only wakes. */

#ifndef MCE_BROKER_APPROVALS_H
#define MCE_BROKER_APPROVALS_H

#include <sys/queue.h>

#include "helper/broker/handler.h"
#include "helper/broker/route.h"
#include "helper/store/store.h"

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
} mce_approval_request_t;

/* Calls mce_approval_ask() for this very request, with its secrets masked. */
int mce_approvals_ask(mce_brokers_t *brokers,
                      const mce_approval_request_t *asked, mce_stored_pt done,
                      void *data, mce_err_t *err);

/* Lets "hold" wait for the answer to the pending approval "id". */
void mce_approvals_wait(mce_brokers_t *brokers, mce_hold_t *hold, int64_t id);

/* The approval stays pending.  The hold need not be waiting. */
void mce_approvals_withdraw(mce_brokers_t *brokers, mce_hold_t *hold);

#endif /* MCE_BROKER_APPROVALS_H */
