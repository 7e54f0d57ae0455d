/* A call before policy, and its wait for an admin. */

#include "helper/broker/call.h"

#include <inttypes.h>

#include "base/clock.h"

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

static int
read_answer(mce_call_t *call, const mce_row_t *row, mce_err_t *err)
{
    mce_str_t state = mce_row_text(row, "state");
    mce_str_t user = mce_row_text(row, "decided_by");
    mce_str_t reason = mce_row_text(row, "reason");

    if (mce_str_is(state, "pending")) {
        mce_approvals_wait(call->broker->brokers, &call->hold,
                           mce_row_number(row, "id"));
        return MCE_AGAIN;
    }

    if (!mce_str_is(state, "granted")) {
        return mce_fail(err, MCE_E_DENIED, "denied by the admin %s%s%s",
                        user.data, reason.len > 0 ? ": " : "", reason.data);
    }

    call->approved_by = mce_arena_copy(&call->arena, user);

    return MCE_OK;
}

static void
on_asked(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_call_t *call = data;
    mce_broker_t *broker = call->broker;
    mce_fault_t fault = {0};
    int rc = MCE_ERROR;

    call->storing = false;

    if (broker->closed) {
        call->held = true;
        mce_call_abandon(call);
        return;
    }

    if (failure != NULL) {
        fault.err = *failure;
        mce_err_prefix(&fault.err, "ask an admin for approval");

    } else if (!mce_call_is_withdrawn(call, &fault)) {
        rc = read_answer(call, row, &fault.err);
    }

    set_held(call, rc == MCE_AGAIN);

    if (call->finished) {
        return;
    }

    if (rc == MCE_AGAIN) {
        int64_t wait_ms = mce_call_settings(call)->approval_wait_seconds * 1000;

        mce_call_schedule(call, on_unanswered,
                          broker->arrived_ms + wait_ms - mce_clock_steady_ms());

    } else if (rc == MCE_OK) {
        mce_call_drop_response(call);
        mce_call_send_anew(call);

    } else {
        mce_call_refuse(call, &fault);
    }
}

static void
ask(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    mce_approval_request_t request = {&broker->caller, broker->execution_id,
                                      &call->route, call->clean_body};
    mce_err_t err;

    call->storing = true;

    if (call->withdrawn) {
        on_asked(call, NULL, NULL);

    } else if (mce_approvals_ask(broker->brokers, &request, on_asked, call,
                                 &err)
               != MCE_OK)
    {
        on_asked(call, NULL, &err);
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

    if (call->held && !call->storing) {
        mce_call_schedule(call, ask, 0);

    } else if ((call->pause || call->meter) && call->line != NULL) {
        mce_call_leave_pause(call);
        mce_call_leave_meter(call);
        mce_call_schedule(call, mce_call_judge, 0);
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
