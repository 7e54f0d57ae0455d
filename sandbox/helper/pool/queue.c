#include "helper/pool/queue.h"

#include <stdlib.h>
#include <string.h>

void
mce_queue_init(mce_queue_t *queue)
{
    TAILQ_INIT(&queue->flows);
    queue->waiting = 0;
}

static mce_flow_t *
flow_of(mce_queue_t *queue, const char *caller_id)
{
    mce_flow_t *flow;

    TAILQ_FOREACH (flow, &queue->flows, link) {
        if (strcmp(flow->caller_id, caller_id) == 0) {
            return flow;
        }
    }

    flow = calloc(1, sizeof(*flow));

    if (flow != NULL) {
        mce_str_copy(flow->caller_id, sizeof(flow->caller_id),
                     mce_str(caller_id));
        TAILQ_INIT(&flow->tickets);
        TAILQ_INSERT_TAIL(&queue->flows, flow, link);
    }

    return flow;
}

bool
mce_queue_join(mce_queue_t *queue, mce_ticket_t *ticket, const char *caller_id)
{
    mce_flow_t *flow = flow_of(queue, caller_id);

    if (flow == NULL) {
        return false;
    }

    ticket->flow = flow;
    ticket->served = false;
    TAILQ_INSERT_TAIL(&flow->tickets, ticket, link);
    flow->waiting++;
    queue->waiting++;

    return true;
}

static void
stop_waiting(mce_queue_t *queue, mce_ticket_t *ticket)
{
    TAILQ_REMOVE(&ticket->flow->tickets, ticket, link);
    ticket->flow->waiting--;
    queue->waiting--;
}

void
mce_queue_leave(mce_queue_t *queue, mce_ticket_t *ticket)
{
    mce_flow_t *flow = ticket->flow;

    if (flow == NULL) {
        return;
    }

    if (ticket->served) {
        flow->served--;

    } else {
        stop_waiting(queue, ticket);
    }

    ticket->flow = NULL;

    if (flow->waiting == 0 && flow->served == 0) {
        TAILQ_REMOVE(&queue->flows, flow, link);
        free(flow);
    }
}

mce_ticket_t *
mce_queue_next(const mce_queue_t *queue, mce_flow_test_pt test, void *data)
{
    const mce_flow_t *best = NULL;
    const mce_flow_t *flow;

    TAILQ_FOREACH (flow, &queue->flows, link) {
        if (flow->waiting > 0 && (best == NULL || flow->served < best->served)
            && test(data, flow))
        {
            best = flow;
        }
    }

    return best != NULL ? TAILQ_FIRST(&best->tickets) : NULL;
}

void
mce_queue_serve(mce_queue_t *queue, mce_ticket_t *ticket)
{
    mce_flow_t *flow = ticket->flow;

    stop_waiting(queue, ticket);
    ticket->served = true;
    flow->served++;

    TAILQ_REMOVE(&queue->flows, flow, link);
    TAILQ_INSERT_TAIL(&queue->flows, flow, link);
}

mce_ticket_t *
mce_queue_excess(const mce_queue_t *queue, const mce_ticket_t *newcomer)
{
    const mce_flow_t *longest = newcomer != NULL ? newcomer->flow : NULL;
    const mce_flow_t *flow;

    TAILQ_FOREACH_REVERSE (flow, &queue->flows, mce_flows_s, link) {
        if (flow->waiting > (longest != NULL ? longest->waiting : 0)) {
            longest = flow;
        }
    }

    return longest != NULL ? TAILQ_LAST(&longest->tickets, mce_tickets_s)
                           : NULL;
}
