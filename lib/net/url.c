#include "net/url.h"

#include <arpa/inet.h>
#include <curl/curl.h>
#include <idn2.h>
#include <stdio.h>

#include "base/encode.h"

#define MAX_HOST_BYTES 254

#define auto_curl_url __attribute__((cleanup(free_curl_url)))

static void
free_curl_url(CURLU **parsed)
{
    curl_url_cleanup(*parsed);
}

void
mce_url_encode(mce_buf_t *out, mce_str_t text, const char *keep)
{
    size_t start = 0;

    for (size_t at = 0; at + 2 < text.len; at++) {
        if (mce_percent_at(text, at) >= 0) {
            mce_percent_encode(out, mce_str_slice(text, start, at), keep);
            mce_buf_putc(out, '%');
            start = at + 1;
        }
    }

    mce_percent_encode(out, mce_str_slice(text, start, text.len), keep);
}

bool
mce_url_is_http(const char *location)
{
    return mce_str_starts_nocase(mce_str(location), "http://")
           || mce_str_starts_nocase(mce_str(location), "https://");
}

/* A part that the URL lacks is "". */
static mce_str_t
get_part(CURLU *parsed, CURLUPart part, unsigned flags, mce_arena_t *arena)
{
    char *text = NULL;
    CURLUcode code = curl_url_get(parsed, part, &text, flags);
    mce_str_t copy = mce_arena_copy(arena, mce_str(text));

    arena->failed |= code == CURLUE_OUT_OF_MEMORY;
    curl_free(text);

    return copy;
}

/*
 * The name as DNS has it, or "" if it is not valid.  libcurl's own conversion
 * to Punycode depends on the locale, and a service usually has none.
 */
static mce_str_t
ascii_host(mce_str_t name, mce_arena_t *arena)
{
    char *punycode = NULL;
    bool address = mce_str_starts(name, "["); /* which libcurl has checked */

    if (mce_str_plain_length(name, 0, 0, 0) < name.len) {
        (void) idn2_to_ascii_8z(name.data, &punycode,
                                IDN2_NFC_INPUT | IDN2_NONTRANSITIONAL);
        name = mce_arena_copy(arena, mce_str(punycode));
        idn2_free(punycode);
    }

    for (size_t i = 0; i < name.len; i++) {
        char c = ((char *) name.data)[i] = mce_to_lower(name.data[i]);
        bool ends_label = c == '.' && i > 0 && name.data[i - 1] != '.';

        if (!address && !mce_is_alnum(c) && c != '-' && c != '_' && !ends_label)
        {
            return MCE_STR_EMPTY;
        }
    }

    return name.len <= MAX_HOST_BYTES ? name : MCE_STR_EMPTY;
}

static bool
get_parts(mce_url_t *url, CURLU *parsed, mce_arena_t *arena)
{
    mce_str_t password = get_part(parsed, CURLUPART_PASSWORD, 0, arena);
    int64_t port = 0;

    (void) mce_str_to_int(
        get_part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena), &port);

    *url = (mce_url_t){
        .tls =
            mce_str_is(get_part(parsed, CURLUPART_SCHEME, 0, arena), "https"),
        .port = (int) port,
        .userinfo = get_part(parsed, CURLUPART_USER, 0, arena),
        .host = ascii_host(get_part(parsed, CURLUPART_HOST, 0, arena), arena),
        .path = get_part(parsed, CURLUPART_PATH, 0, arena),
        .query = get_part(parsed, CURLUPART_QUERY, 0, arena),
    };

    if (password.len > 0) {
        url->userinfo =
            mce_arena_printf(arena, "%s:%s", url->userinfo.data, password.data);
    }

    return url->host.len > 0 && port > 0
           && get_part(parsed, CURLUPART_ZONEID, 0, arena).len == 0;
}

/* libcurl would also take other schemes, and "http:/host" or "///host". */
static int
check_reference(const char *text, bool has_base, mce_err_t *err)
{
    size_t scheme_len = strcspn(text, ":/?");
    bool absolute = text[scheme_len] == ':';

    if ((absolute || !has_base) && !mce_url_is_http(text)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the URL must start with http:// or https://");
    }

    if (mce_str_starts(mce_str(absolute ? text + scheme_len + 1 : text), "///"))
    {
        return mce_fail(err, MCE_E_VALIDATION, "the URL has no host");
    }

    return MCE_OK;
}

int
mce_url_resolve(mce_url_t *url, const mce_url_t *base, mce_str_t reference,
                mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MCE_URL_MAX_BYTES);
    mce_auto_buf mce_buf_t start = MCE_BUF_SECRET(2 * MCE_URL_MAX_BYTES);
    auto_curl_url CURLU *parsed = curl_url();
    mce_url_t result;

    reference = mce_str_trim(reference);

    for (size_t i = 0; i < reference.len; i++) {
        if ((unsigned char) reference.data[i] < ' '
            || reference.data[i] == 0x7f) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the URL holds a control character");
        }
    }

    /* libcurl refuses a space, and would leave other such bytes as they are. */
    reference = mce_str_before(reference, '#');
    mce_url_encode(&text, reference, MCE_URL_DELIMITERS);

    if (base != NULL) {
        mce_url_put_with_userinfo(&start, base);
    }

    if (mce_buf_check(&text, "the URL", err) != MCE_OK
        || mce_buf_check(&start, "the URL", err) != MCE_OK
        || check_reference(mce_buf_str(&text).data, base != NULL, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    /* A second URL is resolved against the first. */
    bool valid =
        parsed != NULL
        && (start.len == 0
            || !curl_url_set(parsed, CURLUPART_URL, start.data, 0))
        && (text.len == 0 || !curl_url_set(parsed, CURLUPART_URL, text.data, 0))
        && get_parts(&result, parsed, arena);

    if (mce_arena_check(arena, "the URL", err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (!valid) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the URL's host or port is not valid");
    }

    *url = result;

    return MCE_OK;
}

int
mce_url_parse(mce_url_t *url, mce_str_t text, mce_arena_t *arena,
              mce_err_t *err)
{
    return mce_url_resolve(url, NULL, text, arena, err);
}

const char *
mce_url_origin(const char *text, mce_arena_t *arena)
{
    mce_url_t url;
    mce_err_t ignored;

    if (!mce_url_is_http(text) || strchr(text, ' ') != NULL
        || mce_url_parse(&url, mce_str(text), arena, &ignored) != MCE_OK)
    {
        return "";
    }

    return mce_arena_printf(arena, "%s://%s:%d", url.tls ? "https" : "http",
                            url.host.data, url.port)
        .data;
}

const char *
mce_url_public(const char *text, mce_arena_t *arena)
{
    auto_curl_url CURLU *parsed = mce_url_is_http(text) ? curl_url() : NULL;

    if (parsed == NULL || curl_url_set(parsed, CURLUPART_URL, text, 0)
        || curl_url_set(parsed, CURLUPART_USER, NULL, 0)
        || curl_url_set(parsed, CURLUPART_PASSWORD, NULL, 0)
        || curl_url_set(parsed, CURLUPART_QUERY, NULL, 0)
        || curl_url_set(parsed, CURLUPART_FRAGMENT, NULL, 0))
    {
        return "";
    }

    return get_part(parsed, CURLUPART_URL, 0, arena).data;
}

bool
mce_url_is_loopback(const mce_url_t *url)
{
    struct in_addr address;

    return mce_str_is(url->host, "localhost") || mce_str_is(url->host, "[::1]")
           || (inet_pton(AF_INET, url->host.data, &address) == 1
               && ntohl(address.s_addr) >> 24 == IN_LOOPBACKNET);
}

/* Without the dot that ends a fully qualified name. */
static mce_str_t
bare_host(mce_str_t host)
{
    return mce_str_slice(host, 0, host.len - mce_str_ends(host, "."));
}

bool
mce_url_same_host(const mce_url_t *a, const mce_url_t *b)
{
    return mce_str_eq(bare_host(a->host), bare_host(b->host));
}

bool
mce_url_same_origin(const mce_url_t *a, const mce_url_t *b)
{
    return a->tls == b->tls && a->port == b->port && mce_url_same_host(a, b);
}

bool
mce_url_has_default_port(const mce_url_t *url)
{
    return url->port == (url->tls ? 443 : 80);
}

bool
mce_url_list_add(mce_buf_t *list, mce_str_t entry, mce_arena_t *arena)
{
    const char *wildcard = mce_str_starts(entry, "*.") ? "*." : "";
    const char *name =
        mce_arena_copy(arena, mce_str_slice(entry, strlen(wildcard), entry.len))
            .data;
    const char *colon = strrchr(name, ':');
    mce_url_t url;
    mce_err_t ignored;

    /* An IPv6 address without brackets has colons, but no port. */
    bool bare = name[0] != '[' && colon != strchr(name, ':');
    bool has_port = !bare && colon != NULL && strchr(colon, ']') == NULL;
    mce_str_t text =
        mce_arena_printf(arena, bare ? "http://[%s]" : "http://%s", name);

    if (strpbrk(name, "/?#@% ") != NULL || (has_port && colon[1] == '\0')
        || mce_url_parse(&url, text, arena, &ignored) != MCE_OK)
    {
        return false;
    }

    mce_buf_printf(list, "%s%s%.*s", list->len > 0 ? "," : "", wildcard,
                   MCE_STR_ARG(bare_host(url.host)));

    if (has_port) {
        mce_buf_printf(list, ":%d", url.port);
    }

    return true;
}

bool
mce_url_is_listed(const mce_url_t *url, mce_str_t list)
{
    mce_str_t host = bare_host(url->host);
    char port[sizeof(":65535")];

    (void) snprintf(port, sizeof(port), ":%d", url->port);

    for (mce_str_t entry; mce_str_next(&list, ',', &entry);) {
        entry.len -= mce_str_ends(entry, port) ? strlen(port) : 0;

        mce_str_t suffix = mce_str_slice(entry, 1, entry.len);

        if (mce_str_eq(entry, host)
            || (mce_str_starts(entry, "*.") && host.len > suffix.len
                && mce_str_eq(suffix, mce_str_slice(host, host.len - suffix.len,
                                                    host.len))))
        {
            return true;
        }
    }

    return false;
}

void
mce_url_put_authority(mce_buf_t *out, const mce_url_t *url)
{
    mce_buf_append(out, url->host);

    if (!mce_url_has_default_port(url)) {
        mce_buf_printf(out, ":%d", url->port);
    }
}

void
mce_url_put_with_userinfo(mce_buf_t *out, const mce_url_t *url)
{
    mce_buf_puts(out, url->tls ? "https://" : "http://");
    mce_buf_append(out, url->userinfo);
    mce_buf_puts(out, url->userinfo.len > 0 ? "@" : "");
    mce_url_put_authority(out, url);
    mce_buf_append(out, url->path);
    mce_buf_puts(out, url->query.len > 0 ? "?" : "");
    mce_buf_append(out, url->query);
}

void
mce_url_put(mce_buf_t *out, const mce_url_t *url)
{
    mce_url_t without = *url;

    without.userinfo = MCE_STR_EMPTY;
    mce_url_put_with_userinfo(out, &without);
}
