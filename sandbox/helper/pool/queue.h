/*
 * Waiting for a sandbox, fairly.  Each caller has a flow, in which its tickets
 * keep their order.  The next to be served is the caller that holds the fewest
 * sandboxes, and of those the one whose last turn is the oldest.
 */

#ifndef MCE_QUEUE_H
#define MCE_QUEUE_H

#include <sys/queue.h>

#include "caller/caller.h"

typedef struct mce_flow_s mce_flow_t;

/* Its owner keeps it in place from joining to leaving. */
typedef struct mce_ticket_s {
    TAILQ_ENTRY(mce_ticket_s) link;
    mce_flow_t *flow; /* NULL unless it has joined */
    bool served;
    void *data;
} mce_ticket_t;

/* It exists while its caller has a ticket.  Only the queue changes it. */
struct mce_flow_s {
    TAILQ_ENTRY(mce_flow_s) link;
    TAILQ_HEAD(mce_tickets_s, mce_ticket_s) tickets; /* those that wait */
    size_t waiting;
    size_t served;
    char caller_id[MCE_CALLER_ID_SIZE];
};

typedef struct {
    TAILQ_HEAD(mce_flows_s, mce_flow_s) flows; /* by their last turn */
    size_t waiting;
} mce_queue_t;

typedef bool (*mce_flow_test_pt)(void *data, const mce_flow_t *flow);

void mce_queue_init(mce_queue_t *queue);

/* False for want of memory. */
bool mce_queue_join(mce_queue_t *queue, mce_ticket_t *ticket,
                    const char *caller_id);

/* Whether it waits or was served.  Safe to repeat. */
void mce_queue_leave(mce_queue_t *queue, mce_ticket_t *ticket);

/* Whose turn it is, among the flows that pass the test; or NULL. */
mce_ticket_t *mce_queue_next(const mce_queue_t *queue, mce_flow_test_pt test,
                             void *data);

/* The ticket stops waiting, and counts against its caller until it leaves. */
void mce_queue_serve(mce_queue_t *queue, mce_ticket_t *ticket);

/*
 * Who must go when too many wait: the newest ticket of the longest flow, so
 * that a caller can fill the queue only against itself.  "newcomer", which may
 * be NULL, goes rather than another's ticket from a flow of the same length.
 */
mce_ticket_t *mce_queue_excess(const mce_queue_t *queue,
                               const mce_ticket_t *newcomer);

#endif /* MCE_QUEUE_H */
