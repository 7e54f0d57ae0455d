#include "helper/vault/login.h"

#include "base/encode.h"
#include "base/json.h"
#include "helper/vault/mask.h"

#define MAX_LIFETIME_SECONDS (366 * 24 * 3600)
#define MAX_TOKEN_BYTES      (32 << 10)

#define MAX_FORM_BYTES (8 * MAX_TOKEN_BYTES)

/* RFC 6749, sections 5.2 and 4.1.2.1, and RFC 8707. */
static const char *const oauth_errors[] = {
    "invalid_client", "invalid_grant",       "invalid_request",
    "invalid_scope",  "unauthorized_client", "unsupported_grant_type",
    "access_denied",  "invalid_target",
};

static void
put_field(mce_buf_t *form, const char *name, const char *value)
{
    mce_buf_puts(form, form->len > 0 ? "&" : "");
    mce_percent_encode(form, mce_str(name), "");
    mce_buf_putc(form, '=');
    mce_percent_encode(form, mce_str(value), "");
}

static void
put_optional(mce_buf_t *form, const char *name, const char *value)
{
    if (value[0] != '\0') {
        put_field(form, name, value);
    }
}

/* RFC 6749, sections 4.4 and 2.3.1. */
static void
compose_oauth(mce_http_request_t *request, const mce_auth_t *auth, bool basic,
              mce_arena_t *arena)
{
    if (request->body.len == 0) {
        put_field(&request->body, "grant_type", auth->grant_type);
    }

    /* Otherwise these were asked for when the person consented. */
    if (auth->authorize_url[0] == '\0') {
        put_optional(&request->body, "scope", auth->scope);
        put_optional(&request->body, "audience", auth->audience);
    }

    put_optional(&request->body, "resource", auth->resource); /* RFC 8707 */

    if (!basic) {
        put_field(&request->body, "client_id", auth->client_id);
        put_optional(&request->body, "client_secret", auth->client_secret);
        return;
    }

    mce_headers_add(&request->headers, MCE_STR("Authorization"),
                    mce_basic_encode_client(mce_str(auth->client_id),
                                            mce_str(auth->client_secret),
                                            arena),
                    arena);
}

static void
compose_session(mce_buf_t *body, const mce_auth_t *auth)
{
    if (mce_media_is_form(mce_str(auth->content_type))) {
        put_field(body, auth->username_field, auth->username);
        put_field(body, auth->password_field, auth->password);
        return;
    }

    mce_json_begin_object(body, NULL);
    mce_json_put_text(body, auth->username_field, auth->username);
    mce_json_put_text(body, auth->password_field, auth->password);
    mce_json_end_object(body);
}

int
mce_login_compose(mce_http_request_t *request, const mce_auth_t *auth,
                  mce_str_t grant, bool basic, mce_arena_t *arena,
                  mce_err_t *err)
{
    *request = (mce_http_request_t){
        .method = MCE_STR("POST"),
        .body = MCE_BUF_SECRET(MCE_LOGIN_MAX_BYTES),
    };

    if (auth->grant_type != NULL) {
        mce_buf_append(&request->body, grant);
        compose_oauth(request, auth, basic, arena);

    } else {
        compose_session(&request->body, auth);
    }

    mce_headers_add(&request->headers, MCE_STR("Content-Type"),
                    mce_str(auth->content_type), arena);
    mce_headers_add(&request->headers, MCE_STR("Accept"),
                    MCE_STR("application/json, */*;q=0.1"), arena);

    if (mce_buf_check(&request->body, "the request", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_url_parse(&request->url, mce_str(auth->login_url), arena, err);
}

static mce_str_t
decode_field(mce_buf_t *out, mce_str_t text)
{
    mce_str_t word;

    mce_buf_truncate(out, 0);

    for (bool first = true; mce_str_next(&text, '+', &word); first = false) {
        mce_buf_puts(out, first ? "" : " ");
        mce_percent_decode(out, word);
    }

    return mce_buf_str(out);
}

/*
 * JSON, or else a form, which is rewritten as JSON in "form".  Providers that
 * answer with a form often call it text/plain, so the type is not asked.
 */
static mce_json_t
parse_body(const mce_http_response_t *response, mce_buf_t *form)
{
    mce_auto_buf mce_buf_t field = MCE_BUF_SECRET(MCE_LOGIN_MAX_BYTES);
    mce_str_t text = mce_str_trim(mce_buf_str(&response->body));
    mce_json_t body;
    mce_err_t ignored;

    if (mce_json_parse(text, &body, &ignored) == MCE_OK) {
        return body;
    }

    mce_json_begin_object(form, NULL);

    for (mce_str_t item; mce_str_next(&text, '&', &item);) {
        mce_http_header_t pair = mce_pair_split(item);

        mce_json_put_key(form, decode_field(&field, pair.name));
        mce_json_put_str(form, NULL, decode_field(&field, pair.value));
    }

    mce_json_end_object(form);

    return mce_json_parse(mce_buf_str(form), &body, &ignored) == MCE_OK
               ? body
               : (mce_json_t){0};
}

static bool
is_passing_fault(int status)
{
    return status == 408 || status == 429 || status >= 500;
}

bool
mce_login_rejects_client(const mce_http_response_t *response)
{
    return response->status >= 400 && !is_passing_fault(response->status);
}

bool
mce_login_rejects_grant(const mce_http_response_t *response)
{
    mce_auto_buf mce_buf_t form = MCE_BUF_SECRET(MAX_FORM_BYTES);

    return !is_passing_fault(response->status)
           && mce_json_is(mce_json_get(parse_body(response, &form), "error"),
                          "invalid_grant");
}

void
mce_login_put_description(mce_buf_t *out, const mce_auth_t *auth,
                          const mce_http_response_t *response)
{
    mce_auto_buf mce_buf_t form = MCE_BUF_SECRET(MAX_FORM_BYTES);
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MCE_LOGIN_MAX_BYTES);
    mce_str_t secret = mce_str(auth->grant_type != NULL ? auth->client_secret
                                                        : auth->password);

    mce_json_unescape(
        &text, mce_json_get(parse_body(response, &form), "error_description"));

    mce_str_t rest = mce_buf_str(&text);
    size_t at;

    /* The scrubber would leave a short secret that stands without its name. */
    while (secret.len > 0 && (at = mce_str_find(rest, secret)) != MCE_NOT_FOUND)
    {
        mce_buf_append(out, mce_str_slice(rest, 0, at));
        mce_buf_puts(out, MCE_SCRUB_MASK);
        rest = mce_str_slice(rest, at + secret.len, rest.len);
    }

    mce_buf_append(out, rest);
}

static const char *
known_error(mce_json_t body)
{
    for (size_t i = 0; i < MCE_COUNT(oauth_errors); i++) {
        if (mce_json_is(mce_json_get(body, "error"), oauth_errors[i])) {
            return oauth_errors[i];
        }
    }

    return NULL;
}

static int
refuse(const mce_http_response_t *response, mce_json_t body, mce_err_t *err)
{
    int status = response->status;
    mce_code_t code =
        is_passing_fault(status) ? MCE_E_UNAVAILABLE : MCE_E_DENIED;
    const char *error = known_error(body);

    return error ? mce_fail(err, code, "the answer was HTTP %d (%s)", status,
                            error)
                 : mce_fail(err, code, "the answer was HTTP %d", status);
}

static mce_str_t
read_cookies(const mce_http_headers_t *headers, const char *wanted,
             mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t cookies = MCE_BUF_SECRET(MAX_TOKEN_BYTES);

    for (size_t i = 0; i < headers->count; i++) {
        mce_str_t text = headers->items[i].value;
        mce_http_header_t cookie = mce_pair_split(mce_str_before(text, ';'));
        bool is_wanted = mce_str_is(cookie.name, wanted);

        if (!mce_str_is_nocase(headers->items[i].name, "Set-Cookie")
            || cookie.value.len == 0 || (wanted[0] != '\0' && !is_wanted))
        {
            continue;
        }

        if (is_wanted) {
            mce_buf_truncate(&cookies, 0);
        }

        mce_buf_printf(&cookies, "%s%.*s=%.*s", cookies.len > 0 ? "; " : "",
                       MCE_STR_ARG(cookie.name), MCE_STR_ARG(cookie.value));
    }

    return mce_arena_copy(arena, mce_buf_str(&cookies));
}

static int64_t
read_lifetime_ms(const mce_auth_t *auth, mce_json_t body, mce_arena_t *arena)
{
    mce_json_t stated = mce_json_get(body, "expires_in");
    mce_str_t text = mce_json_type(stated) == MCE_JSON_STRING
                         ? mce_json_str(stated, arena)
                         : stated.raw;
    int64_t seconds;

    text = mce_str_before(text, '.');

    if (auth->grant_type == NULL || !mce_str_to_int(text, &seconds)) {
        seconds = auth->expires_seconds;
    }

    return MCE_MIN(MCE_MAX(seconds, 0), MAX_LIFETIME_SECONDS) * 1000;
}

int
mce_login_read(mce_login_token_t *token, const mce_auth_t *auth,
               const mce_http_response_t *response, mce_arena_t *arena,
               mce_err_t *err)
{
    const char *field = auth->token_field;
    bool by_cookie = field[0] == '\0';
    mce_auto_buf mce_buf_t form = MCE_BUF_SECRET(MAX_FORM_BYTES);
    mce_json_t body = parse_body(response, &form);

    /* A login form often answers with a redirect, and the cookie on it. */
    if (response->status >= (by_cookie ? 400 : 300)) {
        return refuse(response, body, err);
    }

    token->lifetime_ms = read_lifetime_ms(auth, body, arena);
    token->refresh = mce_json_str(mce_json_get(body, "refresh_token"), arena);
    token->value =
        by_cookie ? read_cookies(&response->headers, auth->cookie_name, arena)
                  : mce_json_str(mce_json_follow(body, mce_str(field)), arena);

    if (token->value.len == 0 || token->value.len > MAX_TOKEN_BYTES
        || token->refresh.len > MAX_TOKEN_BYTES
        || !mce_header_is_value(token->value))
    {
        if (known_error(body) != NULL) {
            return refuse(response, body, err);
        }

        return mce_fail(err, MCE_E_DENIED, "the answer has no usable %s \"%s\"",
                        by_cookie ? "cookie" : "field",
                        by_cookie ? auth->cookie_name : field);
    }

    return MCE_OK;
}
