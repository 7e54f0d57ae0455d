/* Requests that wait for an admin.  The store remembers; this only wakes. */

#ifndef MCE_BROKER_APPROVALS_H
#define MCE_BROKER_APPROVALS_H

#include <sys/queue.h>

#include "helper/broker/handler.h"
#include "helper/broker/route.h"
#include "helper/store/store.h"

typedef struct mce_hold_s mce_hold_t;

/* Set the first three members, and zero the rest. */
struct mce_hold_s {
    /* Ask again, from the loop, to learn the answer. */
    void (*decided)(void *data);
    void *data;
    mce_broker_t *broker;

    int64_t id; /* of the pending approval */
    bool waiting;
    TAILQ_ENTRY(mce_hold_s) link;
};

#define MCE_APPROVAL_DIGEST_SIZE                                               \
    (sizeof(MCE_CONFIRM_PREFIX) + MCE_HASH_TEXT_SIZE)

/* What the store knows a request by.  Gives "digest". */
const char *mce_approvals_digest(char digest[MCE_APPROVAL_DIGEST_SIZE],
                                 const char *hash, bool confirms);

/* Whether its caller is a person, with pages to confirm a write on. */
bool mce_broker_has_pages(const mce_broker_t *broker);

/* The URL and the headers as an admin may see them, with secrets masked. */
int mce_approvals_describe(mce_buf_t *url, mce_buf_t *headers,
                           const mce_broker_t *broker,
                           const mce_http_request_t *request, mce_err_t *err);

/* Calls mce_approval_ask() for this very request. */
int mce_approvals_ask(const mce_broker_t *broker, const mce_route_t *route,
                      const char *digest, mce_str_t clean_body,
                      mce_stored_pt done, void *data, mce_err_t *err);

/*
 * Lets "hold" wait for the answer to the pending approval "id".  Another
 * execution that waits for it is ended, so that one yes cannot release both.
 */
void mce_approvals_wait(mce_brokers_t *brokers, mce_hold_t *hold, int64_t id);

/* The approval stays pending.  The hold need not be waiting. */
void mce_approvals_withdraw(mce_brokers_t *brokers, mce_hold_t *hold);

#endif /* MCE_BROKER_APPROVALS_H */
