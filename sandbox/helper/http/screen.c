#include "helper/http/screen.h"

#include <string.h>

#include "base/encode.h"
#include "base/json.h"
#include "base/utf8.h"
#include "helper/http/urlpath.h"

#define MAX_METHOD_BYTES 32
#define MAX_NAME_BYTES   256

#define OVERRIDE "it would override the method"
#define REROUTE  "it would change where the request goes"
#define FRAMING  "the connection and its framing are the broker's"

static const struct {
    mce_str_t name;
    const char *why;
} refused_headers[] = {
    {MCE_STR_INIT("X-HTTP-Method-Override"), OVERRIDE},
    {MCE_STR_INIT("X-HTTP-Method"), OVERRIDE},
    {MCE_STR_INIT("X-Method-Override"), OVERRIDE},
    {MCE_STR_INIT("X-Original-Method"), OVERRIDE},
    {MCE_STR_INIT("X-Forwarded-Method"), OVERRIDE},
    {MCE_STR_INIT("Host"), REROUTE},
    {MCE_STR_INIT("Forwarded"), REROUTE},
    {MCE_STR_INIT("X-Forwarded-Host"), REROUTE},
    {MCE_STR_INIT("X-Forwarded-Prefix"), REROUTE},
    {MCE_STR_INIT("X-Forwarded-URI"), REROUTE},
    {MCE_STR_INIT("X-Original-URI"), REROUTE},
    {MCE_STR_INIT("X-Original-URL"), REROUTE},
    {MCE_STR_INIT("X-Rewrite-URL"), REROUTE},
    {MCE_STR_INIT("Connection"), FRAMING},
    {MCE_STR_INIT("Content-Length"), FRAMING},
    {MCE_STR_INIT("Expect"), FRAMING},
    {MCE_STR_INIT("HTTP2-Settings"), FRAMING},
    {MCE_STR_INIT("Keep-Alive"), FRAMING},
    {MCE_STR_INIT("Proxy-Authorization"), FRAMING},
    {MCE_STR_INIT("Proxy-Connection"), FRAMING},
    {MCE_STR_INIT("TE"), FRAMING},
    {MCE_STR_INIT("Trailer"), FRAMING},
    {MCE_STR_INIT("Transfer-Encoding"), FRAMING},
    {MCE_STR_INIT("Upgrade"), FRAMING},
};

static const mce_str_t override_fields[] = {
    MCE_STR_INIT("_method"),
    MCE_STR_INIT("_HttpMethod"),
    MCE_STR_INIT("$httpMethod"),
    MCE_STR_INIT("X-HTTP-Method"),
    MCE_STR_INIT("X-HTTP-Method-Override"),
    MCE_STR_INIT("X-Method-Override"),
};

/* Decoded, without the blanks before it or the "[key]" or NUL behind it. */
static mce_str_t
read_name(char name[MAX_NAME_BYTES], mce_str_t encoded)
{
    size_t len = 0;

    for (size_t i = 0; i < encoded.len && len < MAX_NAME_BYTES; i++) {
        int byte = mce_percent_at(encoded, i);
        char c = (char) (byte >= 0 ? byte : encoded.data[i]);

        i += byte >= 0 ? 2 : 0;

        if (len > 0 && (c == '[' || c == ']' || c == '\0')) {
            break;
        }

        if (len > 0 || (c != ' ' && c != '+' && c != '[')) {
            name[len++] = (char) (c == ' ' || c == '+' ? '_' : c);
        }
    }

    return (mce_str_t){name, len};
}

static bool
is_one_of(mce_str_t encoded, const mce_str_t *names, size_t count)
{
    char text[MAX_NAME_BYTES];
    mce_str_t name = read_name(text, encoded);

    for (size_t i = 0; i < count; i++) {
        if (mce_header_name_eq(name, names[i])) {
            return true;
        }
    }

    return false;
}

/* Some servers still take ";" for "&". */
static bool
has_one_of(mce_str_t form, const mce_str_t *names, size_t count)
{
    mce_str_t pairs;
    mce_str_t pair;

    while (mce_str_next(&form, '&', &pairs)) {
        while (mce_str_next(&pairs, ';', &pair)) {
            if (is_one_of(mce_pair_split(pair).name, names, count)) {
                return true;
            }
        }
    }

    return false;
}

bool
mce_screen_name_is(mce_str_t encoded, mce_str_t name)
{
    char text[MAX_NAME_BYTES];

    name = read_name(text, name);

    return is_one_of(encoded, &name, 1);
}

bool
mce_screen_has_field(mce_str_t form, mce_str_t name)
{
    char text[MAX_NAME_BYTES];

    name = read_name(text, name);

    return has_one_of(form, &name, 1);
}

static bool
form_overrides(mce_str_t form)
{
    return has_one_of(form, override_fields, MCE_COUNT(override_fields));
}

/* It reads whatever looks like a part's header, wherever the parts may end. */
static bool
multipart_overrides(mce_str_t body)
{
    mce_str_t line;

    while (mce_str_next(&body, '\n', &line)) {
        mce_str_t attribute;

        if (!mce_str_starts_nocase(line, "Content-Disposition")
            && !mce_str_starts(line, " ") && !mce_str_starts(line, "\t"))
        {
            continue;
        }

        while (mce_str_next(&line, ';', &attribute)) {
            mce_http_header_t pair = mce_pair_split(attribute);
            mce_str_t name = pair.value;

            if (mce_str_starts(name, "\"") || mce_str_starts(name, "'")) {
                name = mce_str_slice(name, 1, name.len - 1);
            }

            if (mce_str_is_nocase(pair.name, "name")
                && is_one_of(name, override_fields, MCE_COUNT(override_fields)))
            {
                return true;
            }
        }
    }

    return false;
}

/* Laravel reads "_method" from JSON too. */
static bool
json_overrides(mce_str_t body)
{
    mce_json_t value;
    mce_err_t ignored;

    return (mce_str_find(body, MCE_STR("_method\"")) != MCE_NOT_FOUND
            || mce_str_find(body, MCE_STR("\\u00")) != MCE_NOT_FOUND)
           && mce_json_parse(body, &value, &ignored) == MCE_OK
           && mce_json_has(value, "_method");
}

static bool
body_overrides(const mce_http_request_t *request)
{
    mce_str_t body = mce_buf_str(&request->body);
    mce_str_t type =
        mce_str_trim(mce_headers_get(&request->headers, "Content-Type"));

    if (mce_media_is_multipart(type)) {
        return multipart_overrides(body);
    }

    if (type.len == 0 || mce_media_is_form(type)) {
        return form_overrides(body);
    }

    return mce_media_is_json(type) && json_overrides(body);
}

/* httpx adds these to every request. */
static bool
is_redundant(const mce_http_header_t *header, const mce_http_request_t *request)
{
    mce_str_t name = header->name;
    mce_str_t value = header->value;
    int64_t len;

    if (mce_str_is_nocase(name, "Host")) {
        mce_auto_buf mce_buf_t authority = MCE_BUF(MCE_URL_MAX_BYTES);

        mce_url_put_authority(&authority, &request->url);

        return mce_str_eq_nocase(value, mce_buf_str(&authority));
    }

    if (mce_str_is_nocase(name, "Content-Length")) {
        return mce_str_to_int(value, &len)
               && (uint64_t) len == request->body.len;
    }

    if (mce_str_is_nocase(name, "Connection")) {
        return mce_str_is_nocase(value, "keep-alive")
               || mce_str_is_nocase(value, "close");
    }

    /* A reply in an encoding of the script's choice could not be scrubbed. */
    return mce_header_name_eq(name, MCE_STR("Accept-Encoding"))
           || mce_header_name_eq(name, MCE_STR("Accept-Charset"));
}

static int
screen_header(const mce_http_header_t *header, mce_err_t *err)
{
    mce_str_t name = mce_utf8_head(header->name, 64);

    if (!mce_str_is_token(header->name)) {
        return mce_fail(err, MCE_E_DENIED, "a header's name is not valid");
    }

    if (!mce_header_is_value(header->value)) {
        return mce_fail(err, MCE_E_DENIED,
                        "the header %.*s may not hold a line break or another "
                        "control character",
                        MCE_STR_ARG(name));
    }

    for (size_t i = 0; i < MCE_COUNT(refused_headers); i++) {
        if (mce_header_name_eq(header->name, refused_headers[i].name)) {
            return mce_fail(err, MCE_E_DENIED,
                            "a script may not set the header %.*s: %s",
                            MCE_STR_ARG(name), refused_headers[i].why);
        }
    }

    return MCE_OK;
}

static int
screen_headers(mce_http_request_t *request, mce_err_t *err)
{
    mce_http_headers_t *headers = &request->headers;
    size_t kept = 0;
    size_t bytes = 0;
    size_t types = 0;

    for (size_t i = 0; i < headers->count; i++) {
        mce_http_header_t header = headers->items[i];

        if (is_redundant(&header, request)) {
            continue;
        }

        if (screen_header(&header, err) != MCE_OK) {
            return MCE_ERROR;
        }

        headers->items[kept++] = header;
        bytes += header.name.len + header.value.len;
        types += mce_header_name_eq(header.name, MCE_STR("Content-Type"));
    }

    headers->count = kept;

    if (kept > MCE_HEADERS_MAX || bytes > MCE_HEADERS_MAX_BYTES) {
        return mce_fail(err, MCE_E_LIMIT,
                        "a request has at most %d headers, of %d bytes in all",
                        MCE_HEADERS_MAX, MCE_HEADERS_MAX_BYTES);
    }

    if (types > 1) {
        return mce_fail(err, MCE_E_DENIED, "a request has one Content-Type");
    }

    return MCE_OK;
}

/* TRACE would send the credentials back, and CONNECT opens a tunnel. */
static bool
is_sendable(mce_str_t method)
{
    return method.len > 0 && method.len <= MAX_METHOD_BYTES
           && strspn(method.data, "ABCDEFGHIJKLMNOPQRSTUVWXYZ-_") == method.len
           && !mce_str_is(method, "TRACE") && !mce_str_is(method, "TRACK")
           && !mce_str_is(method, "CONNECT");
}

int
mce_screen_request(mce_http_request_t *request, mce_err_t *err)
{
    if (!is_sendable(request->method)) {
        return mce_fail(err, MCE_E_DENIED, "that method may not be used");
    }

    if (request->body.failed) {
        return mce_fail(err, MCE_E_LIMIT,
                        "the body is over %zu bytes "
                        "(MCE_MAX_REQUEST_SIZE_BYTES)",
                        request->body.max_bytes);
    }

    if (mce_urlpath_check(request->url.path, err) != MCE_OK
        || screen_headers(request, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (form_overrides(request->url.query) || body_overrides(request)) {
        return mce_fail(err, MCE_E_DENIED,
                        "a script may not send a field such as \"_method\": "
                        "%s",
                        OVERRIDE);
    }

    return MCE_OK;
}
