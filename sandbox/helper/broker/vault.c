#include "helper/broker/vault.h"

#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "helper/admin/admin.h"
#include "helper/broker/broker.h"
#include "helper/broker/exchange.h"
#include "helper/broker/login.h"
#include "helper/broker/policy.h"
#include "helper/broker/secrets.h"
#include "helper/log.h"

#define MAX_EARLY_MS 60000 /* how long before its expiry a token is renewed */

/* After a failed login, so that a looping script cannot lock the account. */
#define PAUSE_MS 2000

typedef struct account_s account_t;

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

    bool busy; /* logging in, or telling those who waited */
    bool basic;
    bool tried_both;
    mce_buf_t request_body;
    mce_exchange_t exchange;
    LIST_HEAD(, mce_token_ticket_s) tickets;
};

struct mce_vault_s {
    mce_helper_t *helper;
    mce_generation_t *generation; /* the one that the scrubber has learnt */
    mce_scrubber_t *scrubber;
    uint64_t last_serial;
    LIST_HEAD(, account_s) accounts;
};

static void start_login(account_t *account);

static bool
same_login(const mce_server_t *a, const mce_server_t *b)
{
#define SAME(member) (strcmp(a->member, b->member) == 0)

    return a == b
           || (SAME(module) && a->auth.type == b->auth.type
               && a->auth.expires_seconds == b->auth.expires_seconds
               && SAME(auth.token_url) && SAME(auth.client_id)
               && SAME(auth.client_secret) && SAME(auth.scope)
               && SAME(auth.login_url) && SAME(auth.username)
               && SAME(auth.password) && SAME(auth.username_field)
               && SAME(auth.password_field) && SAME(auth.content_type)
               && SAME(auth.cookie_name) && SAME(auth.token_field)
               && SAME(ca_file) && SAME(client_cert) && SAME(client_key));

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
        mce_secrets_learn_value(vault->scrubber, mce_buf_str(&account->token));
    }
}

/* Accounts move to the new generation, so that the old one can be wiped. */
static void
follow_generation(mce_vault_t *vault)
{
    mce_generation_t *current = vault->helper->generation;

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
mce_vault_open(mce_helper_t *helper, mce_err_t *err)
{
    mce_vault_t *vault = calloc(1, sizeof(*vault));
    mce_scrubber_t *scrubber = vault ? mce_scrubber_open() : NULL;

    if (scrubber == NULL) {
        free(vault);
        (void) mce_fail_memory(err);
        return NULL;
    }

    vault->helper = helper;
    vault->scrubber = scrubber;
    vault->generation = mce_generation_retain(helper->generation);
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
    mce_generation_release(vault->generation);
    free(vault);
}

const mce_scrubber_t *
mce_vault_scrubber(mce_vault_t *vault)
{
    follow_generation(vault);

    return vault->scrubber;
}

void
mce_vault_warn(mce_vault_t *vault, const char *execution_id, mce_str_t subject,
               const mce_fault_t *fault, const char *detail)
{
    mce_auto_buf mce_buf_t clean = MCE_BUF(MCE_ERR_MAX_BYTES);

    mce_scrub_append(&clean, vault->scrubber, mce_str(detail));
    mce_log(MCE_LOG_WARNING, execution_id, "%.*s: %s%s%s", MCE_STR_ARG(subject),
            fault->err.message, clean.len > 0 ? ": " : "",
            mce_buf_str(&clean).data);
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
end_login(account_t *account, bool renewed)
{
    const char *module = account->server->module;

    if (!renewed) {
        mce_err_prefix(&account->fault.err, "log in to the server \"%s\"",
                       module);
        mce_vault_warn(account->vault, NULL, MCE_STR("vault"), &account->fault,
                       account->exchange.detail);
        account->paused_until_ms = mce_clock_steady_ms() + PAUSE_MS;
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
    mce_token_t token;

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
    mce_admin_notify(account->vault->helper, MCE_TOPIC_SERVERS);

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

    if (account->server->auth.type == MCE_AUTH_OAUTH2
        && mce_login_rejects_client(&account->exchange.response))
    {
        account->basic = !account->basic;

        if (!account->tried_both) {
            account->tried_both = true;
            start_login(account);
            return;
        }
    }

    end_login(account, keep_token(account, &account->fault.err) == MCE_OK);
}

static void
start_login(account_t *account)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(MCE_LOGIN_MAX_BYTES);
    const mce_config_t *config = &account->generation->config;
    mce_err_t *err = &account->fault.err;
    mce_http_request_t request;
    mce_exchange_options_t options = {
        .http = account->vault->helper->http,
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
        || mce_policy_check_host(&config->settings, &request.url, err) != MCE_OK
        || mce_exchange_start(&account->exchange, &request, &options, err)
               != MCE_OK)
    {
        end_login(account, false);
    }
}

void
mce_vault_request(mce_vault_t *vault, mce_generation_t *generation,
                  const mce_server_t *server, mce_token_ticket_t *ticket,
                  bool rejected)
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

    /* Of many calls that are refused one token, only the first renews it. */
    if (rejected && ticket->serial == account->serial) {
        account->renew_ms = account->expires_ms = 0;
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

void
mce_vault_withdraw(mce_token_ticket_t *ticket)
{
    if (ticket->waiting) {
        LIST_REMOVE(ticket, link);
        ticket->waiting = false;
    }
}

int64_t
mce_vault_expires_ms(const mce_helper_t *helper, const mce_server_t *server)
{
    const account_t *account =
        helper->vault ? find_account(helper->vault, server) : NULL;

    if (account == NULL || account->expires_ms == 0) {
        return mce_jwt_expires_ms(mce_str(server->auth.value));
    }

    return mce_clock_wall_ms() + account->expires_ms - mce_clock_steady_ms();
}
