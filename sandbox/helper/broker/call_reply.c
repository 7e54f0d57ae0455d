/*
 * A response becomes a reply.  Text can be made to scrub slowly, so long bodies
 * take turns, with one short slice in each round of the loop.
 */

#include "helper/broker/call.h"

#include "helper/broker/reply.h"

#define SLICE_NS   500000
#define STEP_BYTES 4096 /* between two looks at the clock */

/* Whether all of the body is scrubbed. */
static bool
scrub_slice(mce_call_t *call)
{
    const mce_scrubber_t *scrubber =
        mce_vault_scrubber(call->broker->helper->vault);
    uint64_t end_ns = 0;

    while (!mce_scrub_step(scrubber, &call->scrubbing, STEP_BYTES)) {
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
put_reply(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    const mce_scrubber_t *scrubber = mce_vault_scrubber(broker->helper->vault);
    const mce_http_response_t *response = &call->exchange.response;
    mce_auto_buf mce_buf_t frame = MCE_BUF(call->scrubbing.copy.max_bytes);
    mce_str_t body;

    frame.failed = !mce_scrub_end(scrubber, &call->scrubbing, &body);

    mce_reply_put(&frame, call->id, &call->route, response, body, scrubber,
                  &broker->router.links);

    if (mce_buf_check(&frame, "the response", &call->fault.err) != MCE_OK) {
        mce_call_fail(call, &call->fault);
        return;
    }

    mce_call_deliver(call, &frame);
}

static void on_idle(uv_idle_t *idle);

static void
take_turn(mce_call_t *call)
{
    mce_brokers_t *brokers = call->broker->helper->brokers;

    if (scrub_slice(call)) {
        put_reply(call);

    } else if (mce_call_admit_response(call, call->scrubbing.text.len
                                                 + call->scrubbing.copy.len)
               != MCE_OK)
    {
        mce_call_fail(call, &call->fault);

    } else {
        mce_call_join_line(call, &brokers->scrubbing);
        (void) uv_idle_start(&brokers->idle, on_idle);
    }
}

static void
on_idle(uv_idle_t *idle)
{
    mce_brokers_t *brokers = idle->data;
    mce_call_t *call = TAILQ_FIRST(&brokers->scrubbing);

    if (call == NULL) {
        (void) uv_idle_stop(idle);
        return;
    }

    mce_call_leave_line(call);
    take_turn(call);
}

void
mce_call_reply(mce_call_t *call)
{
    mce_str_t body = mce_buf_str(&call->exchange.response.body);

    /* Masks may be longer than the secrets, and headers grow as JSON. */
    call->scrubbing = (mce_scrubbing_t){
        .text = body,
        .copy = MCE_BUF(2 * body.len + 16 * MCE_RESPONSE_HEADERS_MAX_BYTES),
    };

    take_turn(call);
}
