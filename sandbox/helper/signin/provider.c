#include "helper/signin/provider.h"

#include <stdlib.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "helper/base/log.h"
#include "state/people.h"

/* Keys are fetched this often; and sooner for a token with an unknown key. */
#define REFRESH_MS     300000
#define MIN_REFRESH_MS 5000

/* For how long the provider's word on an opaque token holds. */
#define ACCEPTED_MS 30000
#define REFUSED_MS  10000

#define MAX_TEXT_BYTES (1 << 20)

struct mce_provider_s {
    mce_context_t *context;
    mce_http_t *http;
    mce_watch_t *watch;
    mce_subscriber_t subscriber;
    mce_token_cache_t cache;

    /* The fetching of its metadata, and then of its keys. */
    mce_provider_request_t request;
    mce_buf_t issuer;
    mce_buf_t members;
    size_t places_tried;
    bool fetching;
    int64_t fetched_ms;
    int64_t nudged_ms; /* when a token last caused it */
    mce_err_t fault;
    LIST_HEAD(, mce_token_question_s) questions; /* that wait for keys */
};

static void fetch_metadata(mce_provider_t *provider);

static void
answer(mce_token_question_t *question, const mce_err_t *failure)
{
    mce_err_t err;

    mce_err_set(
        &err, MCE_E_UNAVAILABLE,
        "the identity provider cannot be asked about the token; try again, "
        "and \"mce doctor\" tells the operator why");
    mce_provider_withdraw(question);
    question->done(question->data, failure != NULL ? &err : NULL);
}

static void
end_fetch(mce_provider_t *provider, const char *what, const mce_err_t *failure)
{
    mce_err_t fault = {0};

    if (failure != NULL) {
        mce_err_set(&fault, MCE_E_UNAVAILABLE, "fetch the provider's %s: %s",
                    what, failure->message);
    }

    if (failure != NULL && strcmp(fault.message, provider->fault.message) != 0)
    {
        mce_log(MCE_LOG_ERROR, NULL, "%s", fault.message);
    }

    mce_provider_end(&provider->request);
    provider->fault = fault;
    provider->fetched_ms = mce_clock_steady_ms();
    provider->fetching = false;

    while (!LIST_EMPTY(&provider->questions)) {
        answer(LIST_FIRST(&provider->questions), failure);
    }
}

static void
on_keys(void *data, mce_json_t set, const mce_err_t *failure)
{
    mce_provider_t *provider = data;
    mce_err_t err;
    int rc = MCE_ERROR;

    if (failure != NULL) {
        err = *failure;

    } else {
        mce_json_put_compact(&provider->members, "keys",
                             mce_json_get(set, "keys"));
        rc = mce_people_save_provider(&provider->context->paths,
                                      mce_buf_str(&provider->members), &err);
    }

    if (rc == MCE_OK) {
        (void) mce_watch_reload(provider->watch, &err);
    }

    end_fetch(provider, "keys", rc == MCE_ERROR ? &err : NULL);
}

static void
on_metadata(void *data, mce_json_t metadata, const mce_err_t *failure)
{
    static const char *const kept[] = {
        "issuer", "authorization_endpoint", "token_endpoint",
        "introspection_endpoint", "registration_endpoint"};
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_TEXT_BYTES);
    mce_provider_t *provider = data;
    mce_str_t keys_url = mce_json_get_str(metadata, "jwks_uri", &arena);
    mce_str_t issuer = mce_json_get_str(metadata, "issuer", &arena);
    mce_err_t err;

    if (failure != NULL && provider->request.exchange.response.status == 404
        && ++provider->places_tried == 1)
    {
        fetch_metadata(provider);
        return;
    }

    if (failure == NULL && !mce_str_eq(issuer, mce_buf_str(&provider->issuer)))
    {
        mce_err_set(
            &err, MCE_E_UNAVAILABLE,
            "it calls itself \"%.*s\"; MCE_OIDC_ISSUER must be exactly that",
            MCE_STR_ARG(mce_utf8_head(issuer, 200)));
        failure = &err;
    }

    if (failure != NULL) {
        end_fetch(provider, "metadata", failure);
        return;
    }

    mce_buf_truncate(&provider->members, 0);

    for (size_t i = 0; i < MCE_COUNT(kept); i++) {
        mce_json_put_compact(&provider->members, kept[i],
                             mce_json_get(metadata, kept[i]));
    }

    provider->request.done = on_keys;

    /* One that issues only opaque tokens has no keys. */
    if (keys_url.len == 0) {
        on_keys(provider, (mce_json_t){0}, NULL);

    } else if (mce_provider_send(provider->context, provider->http,
                                 &provider->request, keys_url, MCE_STR_EMPTY,
                                 &err)
               != MCE_OK)
    {
        end_fetch(provider, "keys", &err);
    }
}

/* First where OpenID Connect has it, and then where RFC 8414 has. */
static void
fetch_metadata(mce_provider_t *provider)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(MAX_TEXT_BYTES);
    mce_str_t issuer = mce_buf_str(&provider->issuer);
    mce_err_t err;

    issuer.len -= mce_str_ends(issuer, "/");

    mce_str_t path = mce_url_written_path(issuer);

    if (provider->places_tried == 0) {
        mce_buf_printf(&url, "%.*s/.well-known/openid-configuration",
                       MCE_STR_ARG(issuer));

    } else {
        mce_buf_printf(&url, "%.*s/.well-known/oauth-authorization-server%.*s",
                       (int) (issuer.len - path.len), issuer.data,
                       MCE_STR_ARG(path));
    }

    provider->request.done = on_metadata;

    if (mce_provider_send(provider->context, provider->http, &provider->request,
                          mce_buf_str(&url), MCE_STR_EMPTY, &err)
        != MCE_OK)
    {
        end_fetch(provider, "metadata", &err);
    }
}

static void
start_fetch(mce_provider_t *provider)
{
    provider->fetching = true;
    provider->places_tried = 0;
    fetch_metadata(provider);
}

static void
on_tick(void *data, unsigned event)
{
    mce_provider_t *provider = data;
    mce_str_t issuer =
        mce_str(mce_context_settings(provider->context)->oidc_issuer);
    bool is_new = !mce_str_eq(issuer, mce_buf_str(&provider->issuer));
    int64_t wait_ms =
        provider->fault.message[0] != '\0' ? MIN_REFRESH_MS : REFRESH_MS;

    (void) event;

    if (is_new) {
        mce_token_cache_free(&provider->cache);
    }

    if (provider->fetching
        || (!is_new && mce_clock_steady_ms() < provider->fetched_ms + wait_ms))
    {
        return;
    }

    mce_buf_truncate(&provider->issuer, 0);
    mce_buf_append(&provider->issuer, issuer);

    if (issuer.len > 0) {
        start_fetch(provider);
    }
}

mce_provider_t *
mce_provider_open(mce_context_t *context, mce_http_t *http, mce_watch_t *watch)
{
    mce_provider_t *provider = malloc(sizeof(*provider));

    if (provider != NULL) {
        *provider = (mce_provider_t){
            .context = context,
            .http = http,
            .watch = watch,
            .subscriber = {.events = MCE_EVENT_TICK,
                           .notify = on_tick,
                           .data = provider},
            .request.data = provider,
            .issuer = MCE_BUF(MAX_TEXT_BYTES),
            .members = MCE_BUF(MAX_TEXT_BYTES),
        };
        mce_subscribe(context, &provider->subscriber);
        on_tick(provider, MCE_EVENT_TICK);
    }

    return provider;
}

void
mce_provider_close(mce_provider_t *provider)
{
    mce_unsubscribe(&provider->subscriber);
    mce_provider_end(&provider->request);
    mce_token_cache_free(&provider->cache);
    mce_buf_free(&provider->issuer);
    mce_buf_free(&provider->members);
    free(provider);
}

const char *
mce_provider_fault(const mce_provider_t *provider)
{
    return provider->fault.message;
}

int
mce_provider_identify(mce_provider_t *provider, mce_bearer_t *bearer,
                      mce_err_t *err)
{
    bearer->cache = &provider->cache;

    return mce_view_identify(provider->context->generation->view, bearer,
                             mce_clock_wall_ms(), err);
}

static void
on_introspected(void *data, mce_json_t said, const mce_err_t *failure)
{
    mce_token_question_t *question = data;
    mce_provider_t *provider = question->provider;
    bool active = mce_json_get_bool(said, "active");
    mce_err_t err;

    if (failure == NULL
        && (said.raw.len > MCE_TOKEN_MAX_BYTES
            || !mce_token_cache_put(&provider->cache, question->token,
                                    active ? said.raw : MCE_STR_EMPTY,
                                    mce_clock_wall_ms()
                                        + (active ? ACCEPTED_MS : REFUSED_MS))))
    {
        mce_err_set(&err, MCE_E_LIMIT, "its answer is too big");
        failure = &err;
    }

    if (failure != NULL) {
        mce_err_set(&provider->fault, MCE_E_UNAVAILABLE,
                    "ask the provider about a token: %s", failure->message);
        mce_log(MCE_LOG_WARNING, NULL, "%s", provider->fault.message);
    }

    answer(question, failure);
}

static int
introspect(mce_provider_t *provider, mce_token_question_t *question,
           mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_TEXT_BYTES);
    mce_auto_buf mce_buf_t form = MCE_BUF_SECRET(MAX_TEXT_BYTES);
    mce_json_t metadata = provider->context->generation->view->signin.provider;

    if (!mce_may_ask(&provider->cache.asked_until_ms, mce_clock_steady_ms())) {
        return mce_fail(
            err, MCE_E_BUSY,
            "too many new tokens are being checked; try again shortly");
    }

    mce_buf_puts(&form, "token_type_hint=access_token&token=");
    mce_percent_encode(&form, question->token, "");
    question->request =
        (mce_provider_request_t){.done = on_introspected, .data = question};

    return mce_provider_send(
        provider->context, provider->http, &question->request,
        mce_json_get_str(metadata, "introspection_endpoint", &arena),
        mce_buf_str(&form), err);
}

void
mce_provider_refresh(mce_provider_t *provider)
{
    int64_t now_ms = mce_clock_steady_ms();

    on_tick(provider, MCE_EVENT_TICK);

    if (!provider->fetching && now_ms >= provider->nudged_ms + MIN_REFRESH_MS) {
        provider->nudged_ms = now_ms;
        start_fetch(provider);
    }
}

int
mce_provider_ask(mce_provider_t *provider, mce_token_question_t *question,
                 mce_str_t token, mce_err_t *err)
{
    bool known = !mce_json_is_unset(
        provider->context->generation->view->signin.provider);

    question->token = token;

    if (known && token.len > 0 && !mce_token_is_jwt(token)) {
        question->provider =
            introspect(provider, question, err) == MCE_OK ? provider : NULL;

        return question->provider != NULL ? MCE_AGAIN : MCE_ERROR;
    }

    /* An admin's check does not wait its turn. */
    provider->nudged_ms = token.len > 0 ? provider->nudged_ms : -MIN_REFRESH_MS;
    mce_provider_refresh(provider);

    if (provider->fetching) {
        question->provider = provider;
        question->wants_keys = true;
        LIST_INSERT_HEAD(&provider->questions, question, link);
        return MCE_AGAIN;
    }

    return known
               ? MCE_OK
               : mce_fail(
                   err, MCE_E_UNAVAILABLE,
                   "MCE has not reached the identity provider; \"mce doctor\" tells the operator why");
}

void
mce_provider_withdraw(mce_token_question_t *question)
{
    if (question->wants_keys) {
        LIST_REMOVE(question, link);
    }

    mce_provider_end(&question->request);
    question->wants_keys = false;
    question->provider = NULL;
}
