/*
 * The memory that a call takes from its caller's share, from its frame until
 * the sandbox has read its reply.
 */

#include "helper/broker/call.h"

#include "base/clock.h"
#include "helper/base/log.h"

#define SMALL_BYTES (64 << 10)

/* What a read is expected to bring, unless a larger reply has come. */
#define USUAL_MAX_BYTES (4 << 20)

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

    if (!mce_share_fits(broker->share, bytes - *held, limit, urgent)) {
        forget_all_read_replies(broker->brokers);

        if (!mce_share_fits(broker->share, bytes - *held, limit, urgent)) {
            return MCE_ERROR;
        }
    }

    mce_share_charge(broker->share, bytes - *held);
    *held = bytes;

    return MCE_OK;
}

static int
refuse(mce_call_t *call, const char *what)
{
    mce_broker_t *broker = call->broker;

    if (!broker->warned_of_memory) {
        broker->warned_of_memory = true;
        mce_log(MCE_LOG_WARNING, broker->run.id,
                "%.*s: its caller's share of MCE_BODY_MEMORY_MB is full",
                MCE_STR_ARG(call->route.label));
    }

    return mce_fail(&call->fault.err, MCE_E_LIMIT,
                    "there is no memory for the %s in this caller's share of "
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
    if (claim(call, &call->response_bytes, bytes, true) != MCE_OK) {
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
    if (call->delivery.own != NULL) {
        mce_kind_ops(call->route.kind)->end(&call->delivery);
        call->delivery.own = NULL;
    }

    mce_exchange_end(&call->exchange);
    mce_buf_free(&call->scrubbing.masker.copy);
    mce_share_give(call->broker->share, call->response_bytes);
    call->response_bytes = 0;
}

/* Whether its reply would fit beside those of the script's reads in flight. */
static bool
reply_would_fit(mce_broker_t *broker)
{
    size_t limit = limit_of(broker);
    size_t largest = MCE_MIN(broker->largest_reply_bytes, limit / 3);
    size_t each = MCE_MAX(largest, MCE_MIN(USUAL_MAX_BYTES, limit / 3));
    size_t bytes = broker->reading_count * each + largest + SMALL_BYTES;

    if (!mce_share_fits(broker->share, bytes, limit, false)) {
        forget_all_read_replies(broker->brokers);
    }

    return mce_share_fits(broker->share, bytes, limit, bytes == SMALL_BYTES);
}

void
mce_call_await_memory(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;

    if (call->deadline_ms == 0) {
        mce_call_start_deadline(call);
    }

    if (mce_call_writes(call) || reply_would_fit(broker)) {
        call->reading = !mce_call_writes(call);
        broker->reading_count += call->reading;
        mce_call_check_masks(call);

    } else if (broker->reading_count > 0
               || mce_clock_steady_ms() < call->deadline_ms)
    {
        mce_call_schedule(call, mce_call_await_memory, RECHECK_MS);

    } else {
        (void) refuse(call, "response");
        mce_call_refuse(call, &call->fault);
    }
}
