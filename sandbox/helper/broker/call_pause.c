/*
 * When a server says that its rate limit is reached, the calls of all
 * executions that use that server and credential wait in one line.  Afterwards
 * they go one at a time, and then ever more at once, so that the next refusal
 * meets few of them.
 *
 * A pause has no timer: the first call in its line uses its own.
 */

#include "helper/broker/call.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/encode.h"
#include "helper/vault/secrets.h"

/* Where the server names no time, each refusal in a row doubles the wait. */
#define FIRST_WAIT_MS 1000
#define MAX_DOUBLINGS 4

#define MAX_WAIT_SECONDS (24 * 3600)

/* After a pause, one more call may be in flight with each step. */
#define STEP_MS     100
#define RECOVERY_MS 10000

/* A call waits only if this much of the script's clock would be left. */
#define MARGIN_MS 1000

/* Scripts choose the origins of plain httpx, so those pauses are limited. */
#define MAX_PAUSES 1024

struct mce_pause_s {
    LIST_ENTRY(mce_pause_s) link;
    char key[MCE_HASH_TEXT_SIZE];
    int64_t until_ms;
    int doublings;
    size_t running_count;
    mce_call_line_t line;
};

static void
make_key(char key[MCE_HASH_TEXT_SIZE], const mce_call_t *call)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(4 * MCE_CONFIG_MAX_BYTES);
    const mce_server_t *server = call->signing_server;

    mce_url_put_authority(&text, &call->route.request.url);

    /* Any credential in plain httpx is the caller's own. */
    if (call->route.plain) {
        mce_buf_printf(&text, "\n%s", call->broker->caller.id);

    } else {
        const mce_auth_t *auth = &server->auth;

        mce_buf_printf(&text, "\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%s\n%.*s",
                       server->module, auth->value, auth->username,
                       auth->password, auth->client_id, auth->client_secret,
                       server->cookie, server->client_cert,
                       MCE_STR_ARG(call->route.base.userinfo));

        mce_buf_printf(&text, "\n%s",
                       auth->personal ? call->broker->caller.id : "");

        for (size_t i = 0; i < server->extra_header_count; i++) {
            if (mce_secrets_in_header(&server->extra_headers[i])) {
                mce_buf_printf(&text, "\n%s", server->extra_headers[i].value);
            }
        }
    }

    mce_sha256_text(key, mce_buf_str(&text));
}

/* It also frees the pauses that are over. */
static mce_pause_t *
find_pause(const mce_call_t *call)
{
    mce_brokers_t *brokers = call->broker->brokers;
    mce_pause_t *pause = LIST_FIRST(&brokers->pauses);
    char key[MCE_HASH_TEXT_SIZE];

    if (pause == NULL) {
        return NULL;
    }

    int64_t now_ms = mce_clock_steady_ms();

    make_key(key, call);

    for (mce_pause_t *next; pause != NULL; pause = next) {
        next = LIST_NEXT(pause, link);

        if (now_ms >= pause->until_ms + RECOVERY_MS && pause->running_count == 0
            && TAILQ_EMPTY(&pause->line))
        {
            LIST_REMOVE(pause, link);
            brokers->pause_count--;
            free(pause);

        } else if (strcmp(pause->key, key) == 0) {
            break;
        }
    }

    return pause;
}

static mce_pause_t *
add_pause(const mce_call_t *call)
{
    mce_brokers_t *brokers = call->broker->brokers;

    if (call->route.plain && brokers->pause_count >= MAX_PAUSES) {
        return NULL;
    }

    mce_pause_t *pause = calloc(1, sizeof(*pause));

    if (pause != NULL) {
        make_key(pause->key, call);
        TAILQ_INIT(&pause->line);
        LIST_INSERT_HEAD(&brokers->pauses, pause, link);
        brokers->pause_count++;
    }

    return pause;
}

void
mce_pauses_free(mce_brokers_t *brokers)
{
    for (mce_pause_t *next, *pause = LIST_FIRST(&brokers->pauses);
         pause != NULL; pause = next)
    {
        next = LIST_NEXT(pause, link);
        free(pause);
    }
}

/* The least time until one more call may go. */
static int64_t
wait_ms(const mce_pause_t *pause)
{
    int64_t free_ms =
        pause->until_ms + STEP_MS * (int64_t) pause->running_count;

    return MCE_MAX(free_ms - mce_clock_steady_ms(), 0);
}

static void
wake_first(mce_pause_t *pause)
{
    if (!TAILQ_EMPTY(&pause->line)) {
        mce_call_schedule(TAILQ_FIRST(&pause->line), mce_call_send_anew,
                          wait_ms(pause));
    }
}

bool
mce_call_can_wait(const mce_call_t *call, int64_t ms)
{
    const mce_broker_t *broker = call->broker;

    return ms <= broker->handler.time_left_ms(broker->data) - MARGIN_MS;
}

static bool
can_outwait(const mce_call_t *call, const mce_pause_t *pause)
{
    int64_t ms = pause->until_ms - mce_clock_steady_ms();

    return ms <= 0 || mce_call_can_wait(call, ms);
}

static void
on_given_up(mce_call_t *call)
{
    mce_call_refuse(call, &call->fault);
}

void
mce_call_give_up(mce_call_t *call, const char *why, int64_t ms)
{
    char time[MCE_TIME_TEXT_SIZE];

    mce_err_set(&call->fault.err, MCE_E_LIMIT,
                "%s for longer than this one can wait; try again in "
                "%" PRId64 " seconds, at %s",
                why, (ms + 999) / 1000,
                mce_clock_format(time, mce_clock_wall_ms() + ms));
    mce_call_schedule(call, on_given_up, 0);
}

static void
give_up(mce_call_t *call, const mce_pause_t *pause)
{
    mce_call_leave_pause(call);
    mce_call_give_up(
        call, "the server's rate limit is reached, and calls to it are paused",
        pause->until_ms - mce_clock_steady_ms());
}

void
mce_call_leave_pause(mce_call_t *call)
{
    mce_pause_t *pause = call->pause;

    if (pause == NULL) {
        return;
    }

    if (call->line == &pause->line) {
        mce_call_leave_line(call);
        (void) uv_timer_stop(&call->timer);

    } else {
        pause->running_count--;
    }

    call->pause = NULL;
    wake_first(pause);
}

bool
mce_call_wait_for_pause(mce_call_t *call)
{
    mce_pause_t *pause = call->withdrawn ? NULL : find_pause(call);

    if (call->pause != pause || call->line == NULL) {
        mce_call_leave_pause(call);
    }

    if (pause == NULL) {
        return false;
    }

    if (!can_outwait(call, pause)) {
        give_up(call, pause);
        return true;
    }

    /* A call that has been refused goes first, so as not to be again. */
    if (call->pause == NULL && call->retry_count > 0) {
        TAILQ_INSERT_HEAD(&pause->line, call, line_link);

    } else if (call->pause == NULL) {
        TAILQ_INSERT_TAIL(&pause->line, call, line_link);
    }

    call->pause = pause;
    call->line = &pause->line;

    bool goes = TAILQ_FIRST(&pause->line) == call && wait_ms(pause) == 0;

    if (goes) {
        mce_call_leave_line(call);
        pause->running_count++;
    }

    wake_first(pause);

    return !goes;
}

/* A date counts from the server's own Date, since its clock may be off. */
static int64_t
stated_seconds(const mce_exchange_t *exchange)
{
    const mce_http_headers_t *headers = &exchange->response.headers;
    char until[64];
    char now[64];

    (void) mce_str_copy(until, sizeof(until),
                        mce_headers_get(headers, "Retry-After"));
    (void) mce_str_copy(now, sizeof(now), mce_headers_get(headers, "Date"));

    time_t until_time = mce_is_digit(until[0]) ? -1 : curl_getdate(until, NULL);
    time_t now_time = curl_getdate(now, NULL);

    return until_time > 0 && now_time > 0 ? until_time - now_time
                                          : exchange->retry_after_seconds;
}

static void
extend(mce_pause_t *pause, int64_t seconds)
{
    int64_t now_ms = mce_clock_steady_ms();

    /* Calls that were in flight together count as one refusal. */
    if (seconds > 0) {
        pause->until_ms =
            MCE_MAX(pause->until_ms,
                    now_ms + MCE_MIN(seconds, MAX_WAIT_SECONDS) * 1000);

    } else if (now_ms >= pause->until_ms) {
        pause->until_ms = now_ms + (FIRST_WAIT_MS << pause->doublings);
        pause->doublings += pause->doublings < MAX_DOUBLINGS;
    }

    for (mce_call_t *next, *call = TAILQ_FIRST(&pause->line); call != NULL;
         call = next)
    {
        next = TAILQ_NEXT(call, line_link);

        if (!can_outwait(call, pause)) {
            give_up(call, pause);
        }
    }
}

bool
mce_call_note_rate_limit(mce_call_t *call)
{
    const mce_exchange_t *exchange = &call->exchange;
    int status = exchange->response.status;
    mce_pause_t *pause = NULL;

    if (status == 429 || (status == 403 && exchange->retry_after_seconds >= 0))
    {
        pause = find_pause(call);
        pause = pause ? pause : add_pause(call);

    } else if (call->pause != NULL && status > 0) {
        call->pause->doublings = 0;
    }

    if (pause != NULL) {
        extend(pause, stated_seconds(exchange));
    }

    mce_call_leave_pause(call);

    return pause != NULL && !call->broker->closed && can_outwait(call, pause);
}
