#include "helper/vault/credentials.h"

#include <string.h>

#include "base/encode.h"
#include "helper/http/screen.h"
#include "helper/vault/secrets.h"

#define MAX_VALUE_BYTES MCE_HEADERS_MAX_BYTES

#define AUTHORIZATION MCE_STR("Authorization")
#define COOKIE        MCE_STR("Cookie")

static bool
has_key_in(const mce_server_t *server, const char *place)
{
    return strcmp(server->auth.in, place) == 0;
}

static bool
has_session_cookie(const mce_server_t *server)
{
    return server->auth.logs_in && server->auth.token_field[0] == '\0';
}

static bool
has_cookie(mce_str_t cookies, mce_str_t name)
{
    mce_str_t pair;

    while (mce_str_next(&cookies, ';', &pair)) {
        if (mce_screen_name_is(name, mce_pair_split(pair).name)) {
            return true;
        }
    }

    return false;
}

static bool
fills_cookie(const mce_server_t *server, mce_str_t cookies)
{
    const char *own = has_key_in(server, "cookie") ? server->auth.name
                      : has_session_cookie(server) ? server->auth.cookie_name
                                                   : "";
    mce_str_t pair;

    while (mce_str_next(&cookies, ';', &pair)) {
        mce_str_t name = mce_pair_split(pair).name;

        if (has_cookie(mce_str(own), name)
            || has_cookie(mce_str(server->cookie), name)) {
            return true;
        }
    }

    return false;
}

static bool
fills_header(const mce_server_t *server, mce_str_t name)
{
    if (mce_header_name_eq(name, AUTHORIZATION)) {
        return mce_server_has_credentials(server);
    }

    for (size_t i = 0; i < server->extra_header_count; i++) {
        const mce_header_t *header = &server->extra_headers[i];

        if (mce_header_name_eq(name, mce_str(header->name))
            && mce_secrets_in_header(header))
        {
            return true;
        }
    }

    return has_key_in(server, "header")
           && mce_header_name_eq(name, mce_str(server->auth.name));
}

/* The pieces of a secret, fetched one by one, would pass the scrubber. */
static bool
asks_for_byte_range(const mce_http_header_t *header)
{
    mce_str_t name = header->name;

    return mce_str_is_nocase(mce_str_slice(name, name.len - 5, name.len),
                             "range")
           && mce_str_starts_nocase(mce_str_trim(header->value), "bytes");
}

int
mce_credentials_screen(const mce_server_t *server,
                       const mce_http_request_t *request, mce_err_t *err)
{
    for (size_t i = 0; i < request->headers.count; i++) {
        const mce_http_header_t *header = &request->headers.items[i];

        if (fills_header(server, header->name)
            || (mce_header_name_eq(header->name, COOKIE)
                && fills_cookie(server, header->value)))
        {
            return mce_fail(err, MCE_E_DENIED,
                            "a script may not set the header %.*s: it carries "
                            "the server's credential, which is added for you",
                            MCE_STR_ARG(header->name));
        }

        if (asks_for_byte_range(header) && mce_server_has_credentials(server)) {
            return mce_fail(err, MCE_E_DENIED,
                            "a server with credentials cannot be asked for a "
                            "byte range; fetch the whole and slice it");
        }
    }

    if (has_key_in(server, "query")
        && mce_screen_has_field(request->url.query, mce_str(server->auth.name)))
    {
        return mce_fail(err, MCE_E_DENIED,
                        "a script may not set the parameter \"%s\": it carries "
                        "the server's credential, which is added for you",
                        server->auth.name);
    }

    return MCE_OK;
}

static void
append_item(mce_buf_t *list, const char *separator, mce_str_t item)
{
    if (item.len > 0) {
        mce_buf_puts(list, list->len > 0 ? separator : "");
        mce_buf_append(list, item);
    }
}

static mce_str_t
keep(const mce_buf_t *text, mce_arena_t *arena)
{
    arena->failed |= text->failed;

    return mce_arena_copy(arena, mce_buf_str(text));
}

void
mce_credentials_strip(const mce_server_t *server, mce_url_t *url,
                      mce_arena_t *arena)
{
    if (!has_key_in(server, "query")) {
        return;
    }

    mce_auto_buf mce_buf_t query = MCE_BUF(MCE_URL_MAX_BYTES);
    mce_str_t pair;

    while (mce_str_next(&url->query, '&', &pair)) {
        if (!mce_screen_has_field(pair, mce_str(server->auth.name))) {
            append_item(&query, "&", pair);
        }
    }

    url->query = keep(&query, arena);
}

static void
set_header(mce_http_headers_t *headers, const char *name, mce_str_t value,
           mce_arena_t *arena)
{
    mce_headers_remove(headers, mce_str(name));
    mce_headers_add(headers, mce_arena_copy(arena, mce_str(name)),
                    mce_arena_copy(arena, value), arena);
}

/* There may be only one Cookie header, and the operator's cookies win. */
static void
apply_cookies(mce_http_headers_t *headers, const mce_server_t *server,
              mce_str_t token, mce_str_t key, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t cookies = MCE_BUF_SECRET(MAX_VALUE_BYTES);

    if (has_session_cookie(server)) {
        append_item(&cookies, "; ", token);
    }

    if (has_key_in(server, "cookie")) {
        mce_buf_printf(&cookies, "%s=%s", server->auth.name, key.data);
    }

    append_item(&cookies, "; ", mce_str(server->cookie));

    size_t own_len = cookies.len;

    for (size_t i = 0; i < headers->count; i++) {
        mce_str_t rest = headers->items[i].value;
        mce_str_t pair;

        while (mce_header_name_eq(headers->items[i].name, COOKIE)
               && mce_str_next(&rest, ';', &pair))
        {
            mce_str_t own = mce_str_slice(mce_buf_str(&cookies), 0, own_len);

            if (!has_cookie(own, mce_pair_split(pair).name)) {
                append_item(&cookies, "; ", mce_str_trim(pair));
            }
        }
    }

    if (cookies.len > 0 || cookies.failed) {
        set_header(headers, "Cookie", keep(&cookies, arena), arena);
    }
}

static void
apply_query_key(mce_url_t *url, const mce_auth_t *auth, mce_str_t key,
                mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t query = MCE_BUF_SECRET(2 * MCE_URL_MAX_BYTES);

    mce_buf_append(&query, url->query);
    mce_buf_puts(&query, query.len > 0 ? "&" : "");
    mce_percent_encode(&query, mce_str(auth->name), "");
    mce_buf_putc(&query, '=');
    mce_percent_encode(&query, key, "");
    url->query = keep(&query, arena);
}

/* What goes in the place that "in" and "name" give.  It ends with a NUL. */
static mce_str_t
make_key(const mce_auth_t *auth, mce_str_t token, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t key = MCE_BUF_SECRET(MAX_VALUE_BYTES);

    if (!auth->personal || auth->logs_in) {
        return mce_str(auth->value);
    }

    mce_buf_printf(&key, "%s%s", auth->scheme,
                   auth->scheme[0] != '\0' ? " " : "");

    if (mce_str_is_nocase(mce_str(auth->scheme), "Basic")) {
        mce_base64_encode(&key, token);

    } else {
        mce_buf_append(&key, token);
    }

    return keep(&key, arena);
}

int
mce_credentials_apply(mce_http_request_t *request, const mce_server_t *server,
                      mce_str_t token, mce_arena_t *arena, mce_err_t *err)
{
    mce_http_headers_t *headers = &request->headers;
    mce_str_t key = make_key(&server->auth, token, arena);

    for (size_t i = 0; i < server->extra_header_count; i++) {
        const mce_header_t *extra = &server->extra_headers[i];

        /* Only the body knows its own type. */
        if (!mce_str_is_nocase(mce_str(extra->name), "Content-Type")
            || mce_headers_get(headers, extra->name).len == 0)
        {
            set_header(headers, extra->name, mce_str(extra->value), arena);
        }
    }

    if (server->auth.logs_in && !has_session_cookie(server)) {
        const char *scheme =
            mce_str_starts_nocase(token, "Bearer ") ? "" : "Bearer ";

        set_header(
            headers, "Authorization",
            mce_arena_printf(arena, "%s%.*s", scheme, MCE_STR_ARG(token)),
            arena);

    } else if (request->url.userinfo.len > 0) {
        set_header(headers, "Authorization",
                   mce_basic_from_userinfo(request->url.userinfo, arena),
                   arena);
    }

    if (has_key_in(server, "header") && key.len > 0) {
        set_header(headers, server->auth.name, key, arena);
    }

    if (has_key_in(server, "query")) {
        apply_query_key(&request->url, &server->auth, key, arena);
    }

    apply_cookies(headers, server, token, key, arena);

    for (size_t i = 0; i < headers->count; i++) {
        if (!mce_str_is_token(headers->items[i].name)
            || !mce_header_is_value(headers->items[i].value))
        {
            return mce_fail(err, MCE_E_DENIED,
                            "a credential or header of the server \"%s\" "
                            "holds a character that HTTP does not allow",
                            server->module);
        }
    }

    return mce_arena_check(arena, "the request's headers", err);
}
