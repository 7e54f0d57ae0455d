/*
 * Scrubbing a body.  Text can be made to scrub slowly, so long bodies take
 * turns, with one short slice in each round of the loop.
 */

#include "helper/broker/call.h"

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

static void on_idle(uv_idle_t *idle);

static void
take_turn(mce_call_t *call)
{
    mce_helper_t *helper = call->broker->helper;
    mce_scrubbing_t *scrubbing = &call->scrubbing;

    if (scrub_slice(call)) {
        bool made = mce_scrub_end(mce_vault_scrubber(helper->vault), scrubbing,
                                  &call->clean_body);

        if (!made) {
            (void) mce_fail_memory(&call->fault.err);
        }

        call->scrubbed(call, made ? NULL : &call->fault);

    } else if (mce_call_admit_copy(call, scrubbing->copy.len) != MCE_OK) {
        call->scrubbed(call, &call->fault);

    } else {
        mce_call_join_line(call, &helper->brokers->scrubbing);
        (void) uv_idle_start(&helper->brokers->idle, on_idle);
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
mce_call_scrub(mce_call_t *call, const mce_buf_t *body, mce_scrubbed_pt done)
{
    mce_buf_free(&call->scrubbing.copy);

    /* Masks may be longer than the secrets. */
    call->scrubbing = (mce_scrubbing_t){.text = mce_buf_str(body),
                                        .copy = MCE_BUF(4 * body->len)};
    call->scrubbed = done;

    take_turn(call);
}
