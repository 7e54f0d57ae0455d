#include "helper/broker/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "common/clock.h"
#include "helper/broker/credentials.h"
#include "helper/broker/reply.h"
#include "helper/log.h"

#define MAX_ARENA_BYTES (4 << 20)
#define MAX_REDIRECTS   10
#define MAX_RETRIES     3

/* A Retry-After is honoured only if this much of the clock would be left. */
#define RETRY_MARGIN_MS 1000

static void judge(mce_call_t *call);
static void sign(mce_call_t *call);

static const mce_settings_t *
settings_of(const mce_call_t *call)
{
    return &call->broker->generation->config.settings;
}

static bool
is_write(const mce_call_t *call)
{
    return mce_method_writes(call->route.request.method);
}

static void
on_timer(uv_timer_t *timer)
{
    mce_call_t *call = timer->data;

    call->step(call);
}

static void
schedule(mce_call_t *call, void (*step)(mce_call_t *call), int64_t delay_ms)
{
    call->step = step;
    (void) uv_timer_start(&call->timer, on_timer,
                          (uint64_t) MCE_MAX(delay_ms, 0), 0);
}

/* Shorter than the script's clock, so that the script can catch a timeout. */
static void
start_deadline(mce_call_t *call)
{
    const mce_settings_t *settings = settings_of(call);
    int64_t timeout_ms = MCE_MIN(settings->call_timeout_seconds * 1000,
                                 settings->execution_timeout_seconds * 800);

    if (call->route.timeout_ms > 0) {
        timeout_ms = MCE_MIN(timeout_ms, call->route.timeout_ms);
    }

    call->deadline_ms = mce_clock_steady_ms() + timeout_ms;
}

static void
begin(mce_call_t *call)
{
    start_deadline(call);
    judge(call);
}

static void
admit_next(mce_broker_t *broker, mce_lane_t *lane)
{
    mce_call_t *call = STAILQ_FIRST(&lane->queue);
    int64_t limit = broker->generation->config.settings.max_parallel_calls;

    if (call != NULL && (int64_t) lane->active_count < limit) {
        STAILQ_REMOVE_HEAD(&lane->queue, queue_link);
        lane->active_count++;
        call->lane = lane;
        schedule(call, begin, 0);
    }
}

static void
on_closed(uv_handle_t *handle)
{
    mce_call_t *call = handle->data;
    mce_broker_t *broker = call->broker;

    LIST_REMOVE(call, link);
    mce_arena_free(&call->arena);
    free(call);
    mce_broker_reap(broker);
}

/* The call and its broker last until the loop runs again. */
static void
finish(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;

    call->finished = true;
    mce_vault_withdraw(&call->ticket);
    mce_approvals_withdraw(broker->helper, &call->hold);
    mce_exchange_end(&call->exchange);
    mce_buf_free(&call->route.request.body);
    broker->room_bytes += call->body_bytes;

    if (call->signer != NULL) {
        mce_generation_release(call->signer);
    }

    if (call->lane != NULL && !broker->closed) {
        call->lane->active_count--;
        admit_next(broker, call->lane);
    }

    uv_close((uv_handle_t *) &call->timer, on_closed);
}

static void
deliver(mce_call_t *call, mce_buf_t *frame)
{
    mce_broker_t *broker = call->broker;

    finish(call);

    if (!broker->closed) {
        broker->handler.reply(broker->data, frame);
    }
}

static void
report(mce_call_t *call, const mce_fault_t *fault)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(4 * MCE_ERR_MAX_BYTES);
    mce_auto_buf mce_buf_t message = MCE_BUF(8 * MCE_ERR_MAX_BYTES);
    mce_auto_buf mce_buf_t frame = MCE_BUF(64 * MCE_ERR_MAX_BYTES);
    const mce_ledger_entry_t *entry = call->entry;

    mce_buf_printf(&text, "%.*s: %s", MCE_STR_ARG(call->route.label),
                   fault->err.message);

    if (entry != NULL && entry->method.len > 0) {
        if (entry->status == MCE_STATUS_UNKNOWN) {
            mce_buf_puts(&text, "; the write may have happened, so check "
                                "before repeating it");

        } else if (entry->status > 0) {
            mce_buf_printf(&text, "; the write itself got HTTP %d",
                           entry->status);
        }
    }

    mce_scrub_append(&message, mce_vault_scrubber(call->broker->helper->vault),
                     mce_buf_str(&text));

    size_t start = mce_frame_begin(&frame, "fault");

    mce_json_put_int(&frame, "id", call->id);
    mce_json_put_text(&frame, "kind", mce_fault_kind(fault));
    mce_json_put_str(&frame, "message", mce_buf_str(&message));
    mce_frame_end(&frame, start, MCE_STR_EMPTY);

    deliver(call, &frame);
}

static void
number_request(mce_call_t *call)
{
    call->audit_number = call->broker->audit_count++;
    call->sent_ms = 0;
}

/* For a request that will not be sent. */
static void
refuse(mce_call_t *call, const mce_fault_t *fault)
{
    number_request(call);
    mce_call_audit(call, 0, mce_fault_kind(fault));
    report(call, fault);
}

static void
reply(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    const mce_http_response_t *response = &call->exchange.response;

    /* Masks may be longer than the secrets, and headers grow as JSON. */
    mce_auto_buf mce_buf_t frame =
        MCE_BUF(2 * response->body.len + 16 * MCE_RESPONSE_HEADERS_MAX_BYTES);

    mce_reply_put(&frame, call->id, &call->route, response,
                  mce_vault_scrubber(broker->helper->vault),
                  &broker->router.links);

    if (frame.failed) {
        mce_fault_t fault = {0};

        (void) mce_buf_check(&frame, "the response", &fault.err);
        report(call, &fault);
        return;
    }

    deliver(call, &frame);
}

static void
sign_anew(mce_call_t *call)
{
    start_deadline(call);
    sign(call);
}

static bool
tries_again(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    int status = call->exchange.response.status;
    int64_t wait_seconds = call->exchange.retry_after_seconds;

    if (status == 401 && !call->route.plain && !call->renewed_token
        && mce_credentials_need_token(call->signing_server))
    {
        call->renewed_token = call->token_rejected = true;
        mce_exchange_end(&call->exchange);
        sign(call);
        return true;
    }

    int64_t spare_ms =
        broker->handler.time_left_ms(broker->data) - RETRY_MARGIN_MS;

    if ((status == 429 || status == 503) && !is_write(call) && wait_seconds >= 0
        && spare_ms >= 0 && wait_seconds <= spare_ms / 1000
        && call->retry_count++ < MAX_RETRIES)
    {
        mce_exchange_end(&call->exchange);
        schedule(call, sign_anew, wait_seconds * 1000);
        return true;
    }

    return false;
}

static void
follow_or_reply(mce_call_t *call)
{
    mce_fault_t fault;
    bool followed;

    fault.kind = NULL;

    int rc = mce_route_redirect(&call->route, &call->exchange.response,
                                call->redirect_count == 0, &followed,
                                &call->arena, &fault.err);

    if (!followed) {
        reply(call);
        return;
    }

    mce_exchange_end(&call->exchange);
    call->approved_by = MCE_STR_EMPTY;

    if (++call->redirect_count > MAX_REDIRECTS) {
        fault.kind = "redirects";
        rc = mce_fail(&fault.err, MCE_E_LIMIT, "there were over %d redirects",
                      MAX_REDIRECTS);
    }

    if (rc != MCE_OK) {
        refuse(call, &fault);
        return;
    }

    judge(call);
}

static void
on_response(void *data, const mce_fault_t *fault)
{
    mce_call_t *call = data;
    const mce_exchange_t *exchange = &call->exchange;
    int status = exchange->response.status;
    const char *outcome = fault ? mce_fault_kind(fault) : "";

    call->in_flight = false;

    if (is_write(call)) {
        call->entry->status = exchange->sent ? status : MCE_STATUS_NOT_SENT;
        outcome = exchange->sent ? "unknown" : outcome;
    }

    mce_call_audit(call, status, outcome);

    if (fault != NULL && fault->kind != NULL && !call->route.plain) {
        mce_log(MCE_LOG_WARNING, call->broker->execution_id, "%.*s: %s: %s",
                MCE_STR_ARG(call->route.label), fault->err.message,
                exchange->detail);
    }

    if (call->broker->closed) {
        finish(call);

    } else if (fault != NULL) {
        report(call, fault);

    } else if (!tries_again(call)) {
        follow_or_reply(call);
    }
}

static void
send_request(mce_call_t *call)
{
    mce_broker_t *broker = call->broker;
    mce_helper_t *helper = broker->helper;
    mce_fault_t fault;
    mce_exchange_options_t options = {
        .http =
            call->signing_server ? helper->http : helper->brokers->public_http,
        .server = call->signing_server,
        .config = &call->signer->config,
        .anonymous = call->route.plain,
        .timeout_ms = call->deadline_ms - mce_clock_steady_ms(),
        .max_response_bytes =
            (size_t) settings_of(call)->max_response_size_bytes,
        .room_bytes = &broker->room_bytes,
        .done = on_response,
        .data = call,
    };

    fault.kind = NULL;

    if (broker->handler.time_left_ms(broker->data) <= 0
        || options.timeout_ms <= 0) {
        fault.kind = "timeout";
        mce_err_set(&fault.err, MCE_E_TIMEOUT, "no time was left to send it");

    } else if (mce_call_enter(call, &fault.err) == MCE_OK
               && mce_exchange_start(&call->exchange, &call->signed_request,
                                     &options, &fault.err)
                      == MCE_OK)
    {
        call->in_flight = true;
        call->sent_ms = mce_clock_steady_ms();

        if (is_write(call)) {
            call->entry->status = MCE_STATUS_UNKNOWN;
        }

        return;
    }

    mce_call_audit(call, 0, mce_fault_kind(&fault));
    report(call, &fault);
}

static void
on_journalled(void *data, const mce_err_t *failure)
{
    mce_call_t *call = data;

    call->journalling = false;

    if (call->broker->closed) {
        mce_call_audit(call, 0, "cancelled");
        finish(call);

    } else if (failure != NULL) {
        mce_fault_t fault = {.err.code = MCE_E_UNAVAILABLE};

        mce_log(MCE_LOG_ERROR, call->broker->execution_id,
                "journal a write: %s", failure->message);
        mce_err_set(&fault.err, MCE_E_UNAVAILABLE,
                    "the write was not sent, since the audit trail cannot be "
                    "written; its operator should see \"mce status\"");
        mce_call_audit(call, 0, "not_sent");
        report(call, &fault);

    } else {
        send_request(call);
    }
}

static void
add_default(mce_call_t *call, const char *name, mce_str_t value)
{
    mce_http_headers_t *headers = &call->signed_request.headers;

    if (value.len > 0 && mce_headers_find(headers, mce_str(name)) == NULL) {
        mce_headers_add(headers, mce_str(name), value, &call->arena);
    }
}

static int
make_signed_request(mce_call_t *call, mce_str_t token, mce_err_t *err)
{
    const mce_http_headers_t *headers = &call->route.request.headers;
    mce_http_request_t *request = &call->signed_request;

    *request = call->route.request;
    request->headers = (mce_http_headers_t){0};
    request->url.userinfo = call->route.base.userinfo;

    for (size_t i = 0; i < headers->count; i++) {
        mce_headers_add(&request->headers, headers->items[i].name,
                        headers->items[i].value, &call->arena);
    }

    if (call->signing_server != NULL) {
        add_default(call, "X-Request-Id", mce_str(call->broker->execution_id));
        add_default(call, "traceparent", call->broker->traceparent);
    }

    if (call->route.plain) {
        return mce_arena_check(&call->arena, "the request", err);
    }

    return mce_credentials_apply(request, call->signing_server, token,
                                 &call->arena, err);
}

static void
on_token(void *data, mce_str_t token, const mce_fault_t *failure)
{
    mce_call_t *call = data;
    mce_fault_t fault;

    (void) uv_timer_stop(&call->timer);
    fault.kind = NULL;

    if (failure != NULL
        || make_signed_request(call, token, &fault.err) != MCE_OK) {
        refuse(call, failure ? failure : &fault);
        return;
    }

    number_request(call);

    if (!is_write(call)) {
        send_request(call);
        return;
    }

    call->journalling = true;

    if (mce_call_journal(call, on_journalled, &fault.err) != MCE_OK) {
        on_journalled(call, &fault.err);
    }
}

static void
on_token_late(mce_call_t *call)
{
    mce_fault_t fault = {.kind = "connect_timeout"};

    mce_err_set(&fault.err, MCE_E_TIMEOUT,
                "the server's login did not answer in time");
    refuse(call, &fault);
}

/* The newest credentials apply, for as long as they are for this origin. */
static void
choose_signer(mce_call_t *call)
{
    mce_generation_t *signer = call->broker->generation;
    mce_generation_t *current = call->broker->helper->generation;
    const mce_server_t *server = call->route.server;

    if (current != signer && server != NULL) {
        const mce_server_t *newer =
            mce_config_find(&current->config, mce_str(server->module));
        mce_url_t base;
        mce_err_t ignored;

        if (newer != NULL
            && mce_route_base(&base, current, newer, &call->arena, &ignored)
                   == MCE_OK
            && mce_url_same_origin(&base, &call->route.request.url))
        {
            signer = current;
            server = newer;
            call->route.base.userinfo = base.userinfo;
        }
    }

    (void) mce_generation_retain(signer);

    if (call->signer != NULL) {
        mce_generation_release(call->signer);
    }

    call->signer = signer;
    call->signing_server = server;
}

static void
sign(mce_call_t *call)
{
    mce_vault_t *vault = call->broker->helper->vault;
    bool rejected = call->token_rejected;

    call->token_rejected = false;
    choose_signer(call);

    /* No secret may leave before the scrubber knows it. */
    (void) mce_vault_scrubber(vault);

    const mce_server_t *server = call->signing_server;

    if (!call->route.plain && server->fault[0] != '\0') {
        mce_fault_t fault = {0};

        mce_err_set(&fault.err, MCE_E_DENIED, "%s", server->fault);
        refuse(call, &fault);

    } else if (!call->route.plain && mce_credentials_need_token(server)) {
        schedule(call, on_token_late,
                 call->deadline_ms - mce_clock_steady_ms());
        mce_vault_request(vault, call->signer, server, &call->ticket, rejected);

    } else {
        on_token(call, MCE_STR_EMPTY, NULL);
    }
}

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
                settings_of(call)->approval_grant_seconds);

    number_request(call);
    mce_call_audit(call, 0, "approval");
    finish(call);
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
                               &call->route};
    mce_auto_buf mce_buf_t user = MCE_BUF(MCE_ERR_MAX_BYTES);
    mce_fault_t fault = {0};

    int rc = mce_approvals_ask(broker->helper, &petition, &call->hold, &user,
                               &fault.err);

    set_held(call, rc == MCE_AGAIN);

    if (call->finished) {
        return;
    }

    if (rc == MCE_AGAIN) {
        int64_t wait_ms = settings_of(call)->approval_wait_seconds * 1000;

        schedule(call, on_unanswered,
                 broker->arrived_ms + wait_ms - mce_clock_steady_ms());

    } else if (rc == MCE_OK) {
        call->approved_by = mce_arena_copy(&call->arena, mce_buf_str(&user));
        sign_anew(call);

    } else {
        refuse(call, &fault);
    }
}

static void
on_decided(void *data)
{
    schedule(data, ask, 0);
}

static void
judge(mce_call_t *call)
{
    mce_fault_t fault;

    fault.kind = NULL;

    switch (mce_route_judge(&call->route, &call->broker->router, &fault.err)) {
    case MCE_ACTION_ALLOW:
        sign(call);
        break;
    case MCE_ACTION_ASK:
        ask(call);
        break;
    default:
        refuse(call, &fault);
    }
}

static int
prepare(mce_call_t *call, const mce_frame_t *frame, mce_err_t *err)
{
    mce_broker_t *broker = call->broker;
    int64_t max_calls = settings_of(call)->max_calls;
    int rc = mce_route_frame(&call->route, &broker->router, frame, &call->arena,
                             err);
    size_t bytes = call->route.request.body.len + call->arena.held_bytes;

    if ((int64_t) call->number >= max_calls) {
        return mce_fail(err, MCE_E_LIMIT,
                        "an execution may make %" PRId64 " calls "
                        "(MCE_MAX_CALLS)",
                        max_calls);
    }

    if (rc != MCE_OK) {
        return MCE_ERROR;
    }

    if (bytes > broker->room_bytes) {
        return mce_fail(err, MCE_E_LIMIT,
                        "the calls in flight together hold more than four "
                        "times MCE_MAX_REQUEST_SIZE_BYTES; make fewer at once");
    }

    broker->room_bytes -= bytes;
    call->body_bytes = bytes;

    return MCE_OK;
}

/* Past the limit on calls, only the first refusal is worth a record. */
static void
turn_away(mce_call_t *call)
{
    bool audited = (int64_t) call->number <= settings_of(call)->max_calls;

    (audited ? refuse : report)(call, &call->fault);
}

int
mce_call_start(mce_broker_t *broker, int64_t id, const mce_frame_t *frame,
               mce_err_t *err)
{
    const mce_config_t *config = &broker->generation->config;
    mce_call_t *call = calloc(1, sizeof(*call));

    if (call == NULL) {
        return mce_fail_memory(err);
    }

    call->broker = broker;
    call->id = id;
    call->number = broker->call_count++;
    call->arena = MCE_ARENA_SECRET(MAX_ARENA_BYTES);
    call->hold = (mce_hold_t){.decided = on_decided, .data = call};
    call->ticket = (mce_ticket_t){.ready = on_token, .data = call};

    (void) uv_timer_init(broker->helper->loop, &call->timer);
    call->timer.data = call;
    LIST_INSERT_HEAD(&broker->calls, call, link);

    if (prepare(call, frame, &call->fault.err) != MCE_OK) {
        mce_buf_free(&call->route.request.body);
        schedule(call, turn_away, 0);
        return MCE_OK;
    }

    const mce_server_t *server = call->route.server;
    mce_lane_t *lane =
        &broker->lanes[server ? (size_t) (server - config->servers)
                              : config->server_count];

    STAILQ_INSERT_TAIL(&lane->queue, call, queue_link);
    admit_next(broker, lane);

    return MCE_OK;
}

void
mce_call_abandon(mce_call_t *call)
{
    if (call->finished || call->journalling
        || (call->in_flight && is_write(call) && call->exchange.sent))
    {
        return;
    }

    if (call->held) {
        number_request(call);
        mce_call_audit(call, 0, "approval");

    } else if (call->in_flight) {
        mce_call_audit(call, 0, "cancelled");
    }

    finish(call);
}
