#include "helper/vault/vault.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "helper/base/log.h"
#include "helper/http/address.h"
#include "helper/http/exchange.h"
#include "helper/vault/login.h"
#include "helper/vault/secrets.h"

#define MAX_DESCRIPTION_BYTES (64 << 10)

#define MAX_EARLY_MS 60000 /* how long before its expiry a token is renewed */

/* After a failed login, so that a looping script cannot lock the account. */
#define PAUSE_SECONDS     2
#define MAX_PAUSE_SECONDS 3600 /* whatever the provider's Retry-After says */

/* How many renewals may fail to end a 401, and in how long. */
#define MAX_FUTILE              8
#define MAX_FUTILE_PER_FUNCTION 3
#define FUTILE_MS               30000

typedef struct account_s account_t;

/* A renewal after a 401, until the new token is seen to have helped. */
typedef struct {
    uint64_t function; /* a hash, as is the next */
    uint64_t path;
    int64_t until_ms;
} renewal_t;

/* One way to log in.  A changed credential makes a new account. */
struct account_s {
    LIST_ENTRY(account_s) link;
    mce_vault_t *vault;
    mce_generation_t *generation; /* it owns "server" */
    const mce_server_t *server;

    mce_buf_t token;
    uint64_t serial;
    int64_t renew_ms; /* on the steady clock, as are the next two */
    int64_t expires_ms;
    int64_t paused_until_ms;
    mce_fault_t fault; /* of the latest login */
    renewal_t renewals[MAX_FUTILE];

    bool busy; /* logging in, or telling those who waited */
    bool basic;
    bool tried_both;
    mce_err_t first_refusal;
    mce_buf_t request_body;
    mce_exchange_t exchange;
    LIST_HEAD(, mce_token_ticket_s) tickets;
};

struct mce_vault_s {
    mce_context_t *context;
    mce_http_t *http;
    mce_generation_t *generation; /* the one that the scrubber has learnt */
    mce_scrubber_t *scrubber;
    mce_scrubber_t *masks;
    uint64_t last_serial;
    LIST_HEAD(, account_s) accounts;
};

static void start_login(account_t *account);

static bool
same_login(const mce_server_t *a, const mce_server_t *b)
{
#define SAME(member) (strcmp(a->member, b->member) == 0)

    return a == b
           || (SAME(module) && mce_auth_eq(&a->auth, &b->auth) && SAME(ca_file)
               && SAME(client_cert) && SAME(client_key));

#undef SAME
}

static account_t *
find_account(const mce_vault_t *vault, const mce_server_t *server)
{
    account_t *account = LIST_FIRST(&vault->accounts);

    while (account != NULL && !same_login(account->server, server)) {
        account = LIST_NEXT(account, link);
    }

    return account;
}

static account_t *
add_account(mce_vault_t *vault, mce_generation_t *generation,
            const mce_server_t *server)
{
    account_t *account = calloc(1, sizeof(*account));

    if (account != NULL) {
        account->vault = vault;
        account->generation = mce_generation_retain(generation);
        account->server = server;
        account->token = MCE_BUF_SECRET(MCE_LOGIN_MAX_BYTES);
        LIST_INSERT_HEAD(&vault->accounts, account, link);
    }

    return account;
}

static void
free_account(account_t *account)
{
    LIST_REMOVE(account, link);
    mce_exchange_end(&account->exchange);
    mce_buf_free(&account->request_body);
    mce_buf_free(&account->token);
    mce_generation_release(account->generation);
    free(account);
}

static void
learn_secrets(mce_vault_t *vault)
{
    mce_scrubber_retire(vault->scrubber, mce_clock_steady_ms());
    mce_secrets_learn_config(vault->scrubber, &vault->generation->config);

    for (const account_t *account = LIST_FIRST(&vault->accounts);
         account != NULL; account = LIST_NEXT(account, link))
    {
        mce_secrets_learn_value(vault->scrubber, "Bearer",
                                mce_buf_str(&account->token));
    }
}

/* Accounts move to the new generation, so that the old one can be wiped. */
static void
follow_generation(mce_vault_t *vault)
{
    mce_generation_t *current = vault->context->generation;

    if (vault->generation == current) {
        return;
    }

    mce_generation_release(vault->generation);
    vault->generation = mce_generation_retain(current);

    for (account_t *next, *account = LIST_FIRST(&vault->accounts);
         account != NULL; account = next)
    {
        const mce_server_t *server =
            mce_config_find(&current->config, mce_str(account->server->module));

        next = LIST_NEXT(account, link);

        if (server != NULL && same_login(server, account->server)) {
            mce_generation_release(account->generation);
            account->generation = mce_generation_retain(current);
            account->server = server;
            account->paused_until_ms = 0;

        } else if (!account->busy) {
            free_account(account);
        }
    }

    learn_secrets(vault);
}

mce_vault_t *
mce_vault_open(mce_context_t *context, mce_http_t *http, mce_err_t *err)
{
    mce_vault_t *vault = calloc(1, sizeof(*vault));
    mce_scrubber_t *scrubber = vault ? mce_scrubber_open() : NULL;
    mce_scrubber_t *masks = scrubber ? mce_secrets_open_masks() : NULL;

    if (masks == NULL) {
        mce_scrubber_close(scrubber);
        free(vault);
        (void) mce_fail_memory(err);
        return NULL;
    }

    vault->context = context;
    vault->http = http;
    vault->scrubber = scrubber;
    vault->masks = masks;
    vault->generation = mce_generation_retain(context->generation);
    learn_secrets(vault);

    return vault;
}

void
mce_vault_close(mce_vault_t *vault)
{
    if (vault == NULL) {
        return;
    }

    while (!LIST_EMPTY(&vault->accounts)) {
        free_account(LIST_FIRST(&vault->accounts));
    }

    mce_scrubber_close(vault->scrubber);
    mce_scrubber_close(vault->masks);
    mce_generation_release(vault->generation);
    free(vault);
}

const mce_scrubber_t *
mce_vault_scrubber(mce_vault_t *vault)
{
    follow_generation(vault);

    return vault->scrubber;
}

const mce_scrubber_t *
mce_vault_masks(const mce_vault_t *vault)
{
    return vault->masks;
}

void
mce_vault_warn(mce_vault_t *vault, const char *execution_id, mce_str_t subject,
               const mce_fault_t *fault, const char *detail)
{
    mce_auto_buf mce_buf_t clean = MCE_BUF(MCE_LOGIN_MAX_BYTES);

    mce_scrub_append(&clean, vault->scrubber, mce_str(detail));
    mce_log(MCE_LOG_WARNING, execution_id, "%.*s: %s%s%.*s",
            MCE_STR_ARG(subject), fault->err.message, clean.len > 0 ? ": " : "",
            MCE_STR_ARG(mce_utf8_head(mce_buf_str(&clean), MCE_ERR_MAX_BYTES)));
}

/* When renewing fails, the old token serves for as long as it is good. */
static void
answer(account_t *account, mce_token_ticket_t *ticket, bool renewed)
{
    if (renewed || mce_clock_steady_ms() < account->expires_ms) {
        ticket->serial = account->serial;
        ticket->ready(ticket->data, mce_buf_str(&account->token), NULL);

    } else {
        ticket->ready(ticket->data, MCE_STR_EMPTY, &account->fault);
    }
}

static void
log_failure(account_t *account)
{
    mce_auto_buf mce_buf_t detail = MCE_BUF_SECRET(MAX_DESCRIPTION_BYTES);
    mce_fault_t fault = account->fault;

    mce_err_prefix(&fault.err, "log in to the server \"%s\"",
                   account->server->module);
    mce_buf_puts(&detail, account->exchange.detail);
    mce_login_put_description(&detail, &account->server->auth,
                              &account->exchange.response);
    mce_vault_warn(account->vault, NULL, MCE_STR("vault"), &fault,
                   mce_buf_str(&detail).data);
}

/* Words the fault for scripts, and puts off the next attempt. */
static void
note_failure(account_t *account)
{
    int64_t seconds =
        MCE_MIN(MCE_MAX(account->exchange.retry_after_seconds, PAUSE_SECONDS),
                MAX_PAUSE_SECONDS);
    mce_err_t *err = &account->fault.err;
    mce_err_t cause = *err;

    log_failure(account);
    account->paused_until_ms = mce_clock_steady_ms() + seconds * 1000;

    if (cause.code == MCE_E_UNAVAILABLE && account->fault.kind == NULL) {
        account->fault.kind = "connect";
        mce_err_set(err, cause.code, "%s; try again in %" PRId64 " seconds",
                    cause.message, seconds);

    } else if (cause.code == MCE_E_DENIED) {
        bool differ =
            account->tried_both
            && strcmp(account->first_refusal.message, cause.message) != 0;

        mce_err_set(err, cause.code,
                    "%s%s%s; its operator must check the server's auth",
                    differ ? account->first_refusal.message : "",
                    differ ? ", and with the client named the other way " : "",
                    cause.message);
    }

    mce_err_prefix(err, "log in to the server \"%s\"", account->server->module);
}

static void
end_login(account_t *account, bool renewed)
{
    if (!renewed) {
        note_failure(account);
    }

    mce_exchange_end(&account->exchange);
    mce_buf_free(&account->request_body);

    while (!LIST_EMPTY(&account->tickets)) {
        mce_token_ticket_t *ticket = LIST_FIRST(&account->tickets);

        mce_vault_withdraw(ticket);
        answer(account, ticket, renewed);
    }

    account->busy = false;
}

static int
keep_token(account_t *account, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(MCE_LOGIN_MAX_BYTES);
    mce_login_token_t token;

    if (mce_login_read(&token, &account->server->auth,
                       &account->exchange.response, &arena, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_buf_free(&account->token);
    mce_buf_append(&account->token, token.value);

    if (account->token.failed) {
        account->expires_ms = 0;
        return mce_fail_memory(err);
    }

    account->serial = ++account->vault->last_serial;
    account->expires_ms = mce_clock_steady_ms() + token.lifetime_ms;
    account->renew_ms =
        account->expires_ms - MCE_MIN(token.lifetime_ms / 4, MAX_EARLY_MS);

    learn_secrets(account->vault);
    mce_announce(account->vault->context, MCE_TOPIC_SERVERS);

    return MCE_OK;
}

static void
on_login_done(void *data, const mce_fault_t *fault)
{
    account_t *account = data;

    if (fault != NULL) {
        account->fault = *fault;
        end_login(account, false);
        return;
    }

    bool renewed = keep_token(account, &account->fault.err) == MCE_OK;

    if (account->server->auth.grant_type != NULL
        && mce_login_rejects_client(&account->exchange.response))
    {
        account->basic = !account->basic;

        if (!account->tried_both) {
            account->tried_both = true;
            account->first_refusal = account->fault.err;
            log_failure(account);
            start_login(account);
            return;
        }
    }

    end_login(account, renewed);
}

static void
start_login(account_t *account)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(MCE_LOGIN_MAX_BYTES);
    const mce_config_t *config = &account->generation->config;
    mce_err_t *err = &account->fault.err;
    mce_http_request_t request;
    mce_exchange_options_t options = {
        .http = account->vault->http,
        .server = account->server,
        .config = config,
        .system_roots = true,
        .secret = true,
        .timeout_ms = config->settings.call_timeout_seconds * 1000,
        .max_response_bytes = MCE_LOGIN_MAX_BYTES,
        .done = on_login_done,
        .data = account,
    };

    mce_exchange_end(&account->exchange);
    mce_buf_free(&account->request_body);
    account->fault.kind = NULL;

    int rc = mce_login_compose(&request, &account->server->auth, account->basic,
                               &arena, err);

    account->request_body = request.body;

    if (rc != MCE_OK
        || mce_address_check_host(&config->settings, &request.url, err)
               != MCE_OK
        || mce_exchange_start(&account->exchange, &request, &options, err)
               != MCE_OK)
    {
        end_login(account, false);
    }
}

void
mce_vault_request(mce_vault_t *vault, mce_generation_t *generation,
                  const mce_server_t *server, mce_token_ticket_t *ticket)
{
    follow_generation(vault);

    account_t *account = find_account(vault, server);
    int64_t now_ms = mce_clock_steady_ms();

    if (account == NULL) {
        account = add_account(vault, generation, server);
    }

    if (account == NULL) {
        mce_fault_t fault = {0};

        (void) mce_fail_memory(&fault.err);
        ticket->ready(ticket->data, MCE_STR_EMPTY, &fault);
        return;
    }

    if (now_ms < account->renew_ms || now_ms < account->paused_until_ms) {
        answer(account, ticket, false);
        return;
    }

    LIST_INSERT_HEAD(&account->tickets, ticket, link);
    ticket->waiting = true;

    if (!account->busy) {
        account->busy = true;
        account->tried_both = false;
        start_login(account);
    }
}

bool
mce_vault_reject(mce_vault_t *vault, const mce_server_t *server,
                 const mce_token_ticket_t *ticket, mce_str_t function,
                 mce_str_t path)
{
    account_t *account = find_account(vault, server);

    /* Of many calls that are refused one token, only the first renews it. */
    if (account == NULL || ticket->serial != account->serial
        || account->expires_ms == 0)
    {
        return true;
    }

    int64_t now_ms = mce_clock_steady_ms();
    renewal_t renewal = {mce_str_hash(function), mce_str_hash(path),
                         now_ms + FUTILE_MS};
    renewal_t *unused = NULL;
    size_t of_function = 0;

    for (size_t i = 0; i < MAX_FUTILE; i++) {
        renewal_t *earlier = &account->renewals[i];

        if (now_ms >= earlier->until_ms) {
            unused = earlier;

        } else if (earlier->function == renewal.function
                   && (earlier->path == renewal.path
                       || ++of_function == MAX_FUTILE_PER_FUNCTION))
        {
            return false;
        }
    }

    if (unused != NULL) {
        *unused = renewal;
        account->renew_ms = account->expires_ms = 0;
    }

    return unused != NULL;
}

void
mce_vault_confirm(mce_vault_t *vault, const mce_server_t *server,
                  mce_str_t function, mce_str_t path)
{
    account_t *account = find_account(vault, server);

    for (size_t i = 0; account != NULL && i < MAX_FUTILE; i++) {
        renewal_t *renewal = &account->renewals[i];

        if (renewal->function == mce_str_hash(function)
            && renewal->path == mce_str_hash(path))
        {
            renewal->until_ms = 0;
        }
    }
}

void
mce_vault_withdraw(mce_token_ticket_t *ticket)
{
    if (ticket->waiting) {
        LIST_REMOVE(ticket, link);
        ticket->waiting = false;
    }
}

int64_t
mce_vault_expires_ms(mce_vault_t *vault, const mce_server_t *server)
{
    const account_t *account = find_account(vault, server);

    if (account == NULL || account->expires_ms == 0) {
        return mce_jwt_expires_ms(mce_str(server->auth.value));
    }

    return mce_clock_wall_ms() + account->expires_ms - mce_clock_steady_ms();
}
