/* A call before policy, and its wait for an admin. */

#include "helper/broker/call.h"

#include <inttypes.h>

#include "common/clock.h"

static void
on_unanswered(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    mce_err_t why;

    mce_err_set(&why, MCE_E_APPROVAL,
                "%.*s waits for an admin's approval (id %" PRId64 "), and was "
                "not sent.  Once an admin has run \"mce approve %" PRId64 "\", "
                "make the very same request again within %" PRId64 " seconds; "
                "do not repeat the writes that \"calls\" lists",
                MCE_STR_ARG(call->route.label), call->hold.id, call->hold.id,
                mce_call_settings(call)->approval_grant_seconds);

    mce_call_number_request(call);
    mce_call_audit(call, 0, "approval");
    mce_call_finish(call);
    broker->handler.abort(broker->data, &why);
}

/* The handler may close the broker, and so finish the call. */
static void
set_held(mce_call_t *call, bool held)
{
    mce_broker_t *broker = call->broker;
    mce_auto_buf mce_buf_t message = MCE_BUF(MCE_ERR_MAX_BYTES);

    if (!held && !call->held) {
        return;
    }

    broker->held_count = broker->held_count - call->held + held;
    call->held = held;

    if (held) {
        mce_buf_printf(&message,
                       "%.*s waits for an admin's approval (id %" PRId64 ")",
                       MCE_STR_ARG(call->route.label), call->hold.id);
    }

    if (held || broker->held_count == 0) {
        broker->handler.hold(broker->data, held, mce_buf_str(&message));
    }
}

static void
ask(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    mce_petition_t petition = {&broker->caller, broker->execution_id,
                               &call->route, call->clean_body};
    mce_auto_buf mce_buf_t user = MCE_BUF(MCE_ERR_MAX_BYTES);
    mce_fault_t fault = {0};

    int rc = mce_call_is_withdrawn(call, &fault)
                 ? MCE_ERROR
                 : mce_approvals_ask(broker->helper, &petition, &call->hold,
                                     &user, &fault.err);

    set_held(call, rc == MCE_AGAIN);

    if (call->finished) {
        return;
    }

    if (rc == MCE_AGAIN) {
        int64_t wait_ms = mce_call_settings(call)->approval_wait_seconds * 1000;

        mce_call_schedule(call, on_unanswered,
                          broker->arrived_ms + wait_ms - mce_clock_steady_ms());

    } else if (rc == MCE_OK) {
        call->approved_by = mce_arena_copy(&call->arena, mce_buf_str(&user));
        mce_call_drop_response(call);
        mce_call_send_anew(call);

    } else {
        mce_call_refuse(call, &fault);
    }
}

static void
on_scrubbed(mce_call_t *call, const mce_fault_t *fault)
{
    if (fault != NULL) {
        mce_call_refuse(call, fault);

    } else {
        ask(call);
    }
}

static void
on_decided(void *data)
{
    mce_call_schedule(data, ask, 0);
}

void
mce_call_withdraw(mce_call_t *call)
{
    /* A call enters the ledger as it leaves. */
    if (call->finished || call->entry != NULL) {
        return;
    }

    call->withdrawn = true;

    if (call->held) {
        mce_call_schedule(call, ask, 0);
    }
}

bool
mce_call_is_withdrawn(const mce_call_t *call, mce_fault_t *fault)
{
    if (call->withdrawn) {
        fault->kind = "cancelled";
        mce_err_set(&fault->err, MCE_E_EXECUTION, "the script withdrew it");
    }

    return call->withdrawn;
}

void
mce_call_judge(mce_call_t *call)
{
    mce_fault_t fault;

    fault.kind = NULL;

    if (mce_call_is_withdrawn(call, &fault)) {
        mce_call_refuse(call, &fault);
        return;
    }

    switch (mce_route_judge(&call->route, &call->broker->router, &fault.err)) {
    case MCE_ACTION_ALLOW:
        mce_call_send(call);
        break;
    case MCE_ACTION_ASK:
        call->hold = (mce_hold_t){.decided = on_decided, .data = call};
        mce_call_scrub(call, &call->route.request.body, on_scrubbed);
        break;
    default:
        mce_call_refuse(call, &fault);
    }
}
