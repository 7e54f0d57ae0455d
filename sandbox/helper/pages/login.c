/* Signing a visitor in: OpenID Connect's authorization code flow. */

#include "helper/pages/page.h"

#include "base/clock.h"
#include "helper/base/log.h"

#define MAX_TEXT_BYTES (4 * MCE_URL_MAX_BYTES)

static const mce_signin_t *
signin_of(const mce_page_t *page)
{
    return &page->pages->context->generation->view->signin;
}

static void
fail(mce_page_t *page, const mce_err_t *why)
{
    mce_log(MCE_LOG_WARNING, NULL, "a sign-in to a page has failed: %s",
            why->message);
    mce_page_say(
        page, 502, "Sign-in failed",
        "Open the link again. If that fails too, MCE's log tells its operator why.");
}

void
mce_login_page(mce_page_t *page)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(MAX_TEXT_BYTES);
    mce_auto_buf mce_buf_t members = MCE_BUF(MAX_TEXT_BYTES);
    mce_str_t endpoint = mce_page_text(page, signin_of(page)->provider,
                                       "authorization_endpoint");
    char nonce[MCE_PAGE_SECRET_SIZE];
    mce_url_t parsed;
    mce_err_t err;

    if (mce_url_parse(&parsed, endpoint, &page->arena, &err) != MCE_OK
        || !mce_url_is_private(&parsed))
    {
        mce_err_set(
            &err, MCE_E_UNAVAILABLE,
            "the provider has named no https:// authorization endpoint");
        fail(page, &err);
        return;
    }

    mce_random_text(nonce, sizeof(nonce));
    mce_url_put(&url, &parsed);
    mce_buf_printf(&url,
                   "%cscope=openid%%20profile%%20email&nonce=%s&client_id=",
                   parsed.query.len > 0 ? '&' : '?', nonce);
    mce_percent_encode(&url, signin_of(page)->client_id, "");

    mce_json_put_text(&members, "nonce", nonce);
    mce_json_put_raw(&members, "back", page->query.raw);
    mce_flow_begin(page, mce_buf_str(&url), mce_buf_str(&members));
}

static int
read_id_token(mce_page_t *page, mce_str_t token, mce_err_t *err)
{
    const mce_signin_t *signin = signin_of(page);
    mce_json_t claims;
    mce_str_t type;

    if (mce_jwt_verify(&signin->keys, token, &type, &claims, &page->arena, err)
        != MCE_OK)
    {
        mce_provider_refresh(page->pages->provider);
        return MCE_ERROR;
    }

    if (mce_id_token_check(signin, claims,
                           mce_page_text(page, page->flow, "nonce"),
                           mce_clock_wall_ms(), err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_person_identify(signin, claims, &page->person, &page->arena,
                               err);
}

/* The name in their agent's token is the one that admins know them by. */
static void
on_person(void *data, const mce_row_t *person, const mce_err_t *failure)
{
    mce_page_t *page = data;
    mce_auto_buf mce_buf_t url = MCE_BUF(MAX_TEXT_BYTES);
    mce_json_iter_t back = mce_json_iter(mce_json_get(page->flow, "back"));
    char separator = '?';

    if (failure == NULL && person != NULL) {
        mce_str_copy(page->person.name, sizeof(page->person.name),
                     mce_row_text(person, "name"));
    }

    mce_buf_puts(&url, mce_context_settings(page->pages->context)->public_url);

    for (mce_json_t key, value; mce_json_next(&back, &key, &value);
         separator = '&') {
        mce_buf_putc(&url, separator);
        mce_percent_encode(&url, mce_json_str(key, &page->arena), "");
        mce_buf_putc(&url, '=');
        mce_percent_encode(&url, mce_json_str(value, &page->arena), "");
    }

    mce_session_begin(page);
    mce_page_redirect(page, mce_buf_str(&url));
}

static void
on_tokens(void *data, mce_json_t tokens, const mce_err_t *failure)
{
    mce_page_t *page = data;
    mce_err_t err;

    if (failure != NULL
        || read_id_token(page, mce_page_text(page, tokens, "id_token"), &err)
               != MCE_OK)
    {
        fail(page, failure != NULL ? failure : &err);
        return;
    }

    mce_provider_end(&page->request);

    if (mce_person_get(page->pages->store, page->person.id, on_person, page,
                       &err)
        != MCE_OK)
    {
        fail(page, &err);
    }
}

void
mce_login_return(mce_page_t *page)
{
    mce_auto_buf mce_buf_t form = MCE_BUF_SECRET(MAX_TEXT_BYTES);
    mce_err_t err;

    if (mce_page_text(page, page->query, "code").len == 0) {
        mce_page_say(
            page, 403, "Not signed in",
            "The provider did not sign you in. Open the link again to try once more.");
        return;
    }

    mce_flow_put_grant(&form, page);
    page->request = (mce_provider_request_t){.done = on_tokens, .data = page};

    if (mce_provider_send(
            page->pages->context, page->pages->http, &page->request,
            mce_page_text(page, signin_of(page)->provider, "token_endpoint"),
            mce_buf_str(&form), &err)
        != MCE_OK)
    {
        fail(page, &err);
    }
}
