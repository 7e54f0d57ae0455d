/*
 * The room that a call takes in the budget, from its frame until the sandbox
 * has read its reply.
 *
 * A paused transfer would hold its memory, and libcurl more besides.  So a read
 * that runs out of room is dropped, waits with none, and is sent again once
 * room for a whole response is set aside.
 */

#include "helper/broker/call.h"

#include "base/clock.h"
#include "helper/base/log.h"

#define SMALL_BYTES (64 << 10)
#define MAX_WAITS   3

/* Nothing tells when a sandbox has read its replies. */
#define RECHECK_MS 10

/* The newest, so that all executions count against one limit. */
static size_t
limit_of(const mce_broker_t *broker)
{
    return (size_t) mce_context_settings(broker->brokers->context)
               ->body_memory_mb
           << 20;
}

/* A frame that has partly left is still whole in memory. */
static void
forget_read_replies(mce_broker_t *broker)
{
    if (broker->unread_bytes == 0) {
        return;
    }

    size_t backlog =
        broker->closed ? 0 : broker->handler.backlog_bytes(broker->data);
    size_t unread =
        MCE_MIN(broker->unread_bytes,
                backlog ? backlog + broker->largest_reply_bytes : 0);

    mce_share_give(broker->share, broker->unread_bytes - unread);
    broker->unread_bytes = unread;
}

static void
forget_all_read_replies(mce_brokers_t *brokers)
{
    for (mce_broker_t *broker = LIST_FIRST(&brokers->all); broker != NULL;
         broker = LIST_NEXT(broker, link))
    {
        forget_read_replies(broker);
    }
}

void
mce_broker_note_reply(mce_broker_t *broker, size_t bytes)
{
    if (broker->handler.backlog_bytes == NULL) {
        return;
    }

    mce_share_charge(broker->share, bytes);
    broker->unread_bytes += bytes;
    broker->largest_reply_bytes = MCE_MAX(broker->largest_reply_bytes, bytes);
    forget_read_replies(broker);
}

/* Raises "*held" to "bytes". */
static int
claim(mce_call_t *call, size_t *held, size_t bytes, bool urgent)
{
    mce_broker_t *broker = call->broker;
    size_t limit = limit_of(broker);

    if (bytes <= *held) {
        return MCE_OK;
    }

    urgent |= bytes <= SMALL_BYTES;

    if (!mce_share_take(broker->share, bytes - *held, limit, urgent)) {
        forget_all_read_replies(broker->brokers);

        if (!mce_share_take(broker->share, bytes - *held, limit, urgent)) {
            return MCE_ERROR;
        }
    }

    *held = bytes;

    return MCE_OK;
}

static int
refuse(mce_call_t *call, const char *what)
{
    mce_broker_t *broker = call->broker;

    if (!broker->warned_of_room) {
        broker->warned_of_room = true;
        mce_log(MCE_LOG_WARNING, broker->execution_id,
                "%.*s: its caller's share of MCE_BODY_MEMORY_MB is full",
                MCE_STR_ARG(call->route.label));
    }

    return mce_fail(&call->fault.err, MCE_E_LIMIT,
                    "there is no room for the %s in this caller's share of "
                    "the %zu MB for calls in flight (MCE_BODY_MEMORY_MB); "
                    "make fewer at once, or smaller ones",
                    what, limit_of(broker) >> 20);
}

int
mce_call_admit_request(mce_call_t *call)
{
    size_t bytes = call->route.request.body.len + call->arena.held_bytes;

    if (claim(call, &call->request_bytes, bytes, false) != MCE_OK) {
        return refuse(call, "request");
    }

    return MCE_OK;
}

int
mce_call_admit_response(mce_call_t *call, size_t bytes)
{
    if (claim(call, &call->response_bytes, bytes, mce_call_writes(call))
        != MCE_OK) {
        return refuse(call, "response");
    }

    return MCE_OK;
}

int
mce_call_admit_copy(mce_call_t *call, size_t bytes)
{
    bytes += call->exchange.response.body.len;

    if (claim(call, &call->response_bytes, bytes, true) != MCE_OK) {
        return refuse(call, "scrubbed body");
    }

    return MCE_OK;
}

void
mce_call_drop_response(mce_call_t *call)
{
    mce_exchange_end(&call->exchange);
    mce_buf_free(&call->scrubbing.masker.copy);
    mce_share_give(call->broker->share, call->response_bytes);
    call->response_bytes = 0;
}

static void
on_recheck(uv_timer_t *timer)
{
    mce_brokers_t *brokers = timer->data;

    forget_all_read_replies(brokers);

    for (mce_call_t *next, *call = TAILQ_FIRST(&brokers->waiting); call != NULL;
         call = next)
    {
        size_t limit = limit_of(call->broker);
        size_t bytes =
            MCE_MIN((size_t) mce_call_settings(call)->max_response_size_bytes,
                    limit / 3);

        next = TAILQ_NEXT(call, line_link);

        if (mce_share_take(call->broker->share, bytes, limit, false)) {
            call->response_bytes = bytes;
            mce_call_leave_line(call);
            mce_call_schedule(call, mce_call_send_anew, 0);
        }
    }

    if (TAILQ_EMPTY(&brokers->waiting)) {
        (void) uv_timer_stop(timer);
    }
}

static void
on_waited_too_long(mce_call_t *call)
{
    mce_call_fail(call, &call->fault);
}

bool
mce_call_wait_for_room(mce_call_t *call)
{
    mce_brokers_t *brokers = call->broker->brokers;

    /* One that had a third of all to itself would do no better next time. */
    if (mce_call_writes(call) || call->wait_count++ == MAX_WAITS
        || call->response_bytes >= limit_of(call->broker) / 3)
    {
        return false;
    }

    mce_call_drop_response(call);
    mce_call_join_line(call, &brokers->waiting);
    mce_call_schedule(call, on_waited_too_long,
                      call->deadline_ms - mce_clock_steady_ms());

    if (!uv_is_active((uv_handle_t *) &brokers->timer)) {
        (void) uv_timer_start(&brokers->timer, on_recheck, RECHECK_MS,
                              RECHECK_MS);
    }

    return true;
}
