/*
 * Scrubbing a body.  Text can be made to scrub slowly, so long bodies take
 * turns, with one short slice in each round of the loop.
 */

#include "helper/broker/call.h"

#define SLICE_NS   500000
#define STEP_BYTES 4096 /* between two looks at the clock */

bool
mce_call_work(mce_call_t *call, bool (*step)(mce_call_t *call))
{
    uint64_t end_ns = 0;

    while (!step(call)) {
        uint64_t now_ns = uv_hrtime();

        if (end_ns == 0) {
            end_ns = now_ns + SLICE_NS;

        } else if (now_ns >= end_ns) {
            return false;
        }
    }

    return true;
}

static void
on_idle(uv_idle_t *idle)
{
    mce_brokers_t *brokers = idle->data;
    mce_call_t *call = TAILQ_FIRST(&brokers->working);

    if (call == NULL) {
        (void) uv_idle_stop(idle);
        return;
    }

    mce_call_leave_line(call);
    call->turn(call);
}

void
mce_call_await_turn(mce_call_t *call, void (*turn)(mce_call_t *call))
{
    mce_brokers_t *brokers = call->broker->brokers;

    call->turn = turn;
    mce_call_join_line(call, &brokers->working);
    (void) uv_idle_start(&brokers->idle, on_idle);
}

static bool
scrub_step(mce_call_t *call)
{
    return mce_scrub_step(mce_broker_scrubber(call->broker), &call->scrubbing,
                          STEP_BYTES);
}

static void
take_turn(mce_call_t *call)
{
    mce_scrubbing_t *scrubbing = &call->scrubbing;

    if (mce_call_work(call, scrub_step)) {
        bool made = mce_scrub_end(mce_broker_scrubber(call->broker), scrubbing,
                                  &call->clean_body);

        if (!made) {
            (void) mce_fail_memory(&call->fault.err);
        }

        call->scrubbed(call, made ? NULL : &call->fault);

    } else if (mce_call_admit_copy(call, scrubbing->masker.copy.len) != MCE_OK)
    {
        call->scrubbed(call, &call->fault);

    } else {
        mce_call_await_turn(call, take_turn);
    }
}

void
mce_call_scrub(mce_call_t *call, const mce_buf_t *body, mce_scrubbed_pt done)
{
    /* A request has no response yet, and its body is only for an admin. */
    mce_str_t type =
        mce_headers_get(&call->exchange.response.headers, "Content-Type");

    mce_buf_free(&call->scrubbing.masker.copy);
    call->scrubbing = (mce_scrubbing_t){
        .masker.text = mce_buf_str(body),
        .masker.copy = MCE_BUF(MCE_MASK_MAX_GROWTH * body->len),
        .masker.declared_json = mce_media_is_json(type),
    };
    call->scrubbed = done;

    take_turn(call);
}
