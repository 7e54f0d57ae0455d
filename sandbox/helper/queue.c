#include "helper/queue.h"

#include <stdlib.h>
#include <string.h>

void
mce_queue_init(mce_queue_t *queue)
{
    TAILQ_INIT(&queue->lanes);
    queue->waiting = 0;
}

static mce_lane_t *
lane_of(mce_queue_t *queue, const char *caller_id)
{
    mce_lane_t *lane;

    TAILQ_FOREACH(lane, &queue->lanes, link)
    {
        if (strcmp(lane->caller_id, caller_id) == 0) {
            return lane;
        }
    }

    lane = calloc(1, sizeof(*lane));

    if (lane != NULL) {
        mce_str_copy(lane->caller_id, sizeof(lane->caller_id),
                     mce_str(caller_id));
        TAILQ_INIT(&lane->tickets);
        TAILQ_INSERT_TAIL(&queue->lanes, lane, link);
    }

    return lane;
}

bool
mce_queue_join(mce_queue_t *queue, mce_ticket_t *ticket, const char *caller_id)
{
    mce_lane_t *lane = lane_of(queue, caller_id);

    if (lane == NULL) {
        return false;
    }

    ticket->lane = lane;
    ticket->served = false;
    TAILQ_INSERT_TAIL(&lane->tickets, ticket, link);
    lane->waiting++;
    queue->waiting++;

    return true;
}

static void
stop_waiting(mce_queue_t *queue, mce_ticket_t *ticket)
{
    TAILQ_REMOVE(&ticket->lane->tickets, ticket, link);
    ticket->lane->waiting--;
    queue->waiting--;
}

void
mce_queue_leave(mce_queue_t *queue, mce_ticket_t *ticket)
{
    mce_lane_t *lane = ticket->lane;

    if (lane == NULL) {
        return;
    }

    if (ticket->served) {
        lane->served--;

    } else {
        stop_waiting(queue, ticket);
    }

    ticket->lane = NULL;

    if (lane->waiting == 0 && lane->served == 0) {
        TAILQ_REMOVE(&queue->lanes, lane, link);
        free(lane);
    }
}

mce_ticket_t *
mce_queue_next(const mce_queue_t *queue, mce_lane_test_pt test, void *data)
{
    const mce_lane_t *best = NULL;
    const mce_lane_t *lane;

    TAILQ_FOREACH(lane, &queue->lanes, link)
    {
        if (lane->waiting > 0 && (best == NULL || lane->served < best->served)
            && test(data, lane))
        {
            best = lane;
        }
    }

    return best != NULL ? TAILQ_FIRST(&best->tickets) : NULL;
}

void
mce_queue_serve(mce_queue_t *queue, mce_ticket_t *ticket)
{
    mce_lane_t *lane = ticket->lane;

    stop_waiting(queue, ticket);
    ticket->served = true;
    lane->served++;

    TAILQ_REMOVE(&queue->lanes, lane, link);
    TAILQ_INSERT_TAIL(&queue->lanes, lane, link);
}

mce_ticket_t *
mce_queue_excess(const mce_queue_t *queue, const mce_ticket_t *newcomer)
{
    const mce_lane_t *longest = newcomer != NULL ? newcomer->lane : NULL;
    const mce_lane_t *lane;

    TAILQ_FOREACH_REVERSE(lane, &queue->lanes, mce_lanes_s, link)
    {
        if (lane->waiting > (longest != NULL ? longest->waiting : 0)) {
            longest = lane;
        }
    }

    return longest != NULL ? TAILQ_LAST(&longest->tickets, mce_tickets_s)
                           : NULL;
}
