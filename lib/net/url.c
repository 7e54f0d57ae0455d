#include "net/url.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/encode.h"

#define MAX_HOST_BYTES 254

static size_t
find_any(mce_str_t s, const char *set)
{
    size_t at = 0;

    while (at < s.len && (s.data[at] == '\0' || !strchr(set, s.data[at]))) {
        at++;
    }

    return at;
}

void
mce_url_encode(mce_buf_t *out, mce_str_t text, const char *keep)
{
    size_t start = 0;

    for (size_t at = 0; at + 2 < text.len; at++) {
        if (text.data[at] == '%' && mce_hex_value(text.data[at + 1]) >= 0
            && mce_hex_value(text.data[at + 2]) >= 0)
        {
            mce_percent_encode(out, mce_str_slice(text, start, at), keep);
            mce_buf_putc(out, '%');
            start = at + 1;
        }
    }

    mce_percent_encode(out, mce_str_slice(text, start, text.len), keep);
}

static bool
is_valid_host(mce_str_t host)
{
    if (mce_str_starts(host, "[") && mce_str_ends(host, "]")) {
        char text[INET6_ADDRSTRLEN];
        struct in6_addr address;

        return mce_str_copy(text, sizeof(text),
                            mce_str_slice(host, 1, host.len - 1))
               && inet_pton(AF_INET6, text, &address) == 1;
    }

    for (size_t i = 0; i < host.len; i++) {
        char c = host.data[i];
        bool parts_labels = c == '.' && i > 0 && host.data[i - 1] != '.';

        if (!mce_is_alnum(c) && c != '-' && c != '_' && !parts_labels) {
            return false;
        }
    }

    return host.len > 0 && host.len <= MAX_HOST_BYTES;
}

/* Takes a final ":port" off.  Gives 0 if there is none, and -1 if it is bad. */
static int
take_port(mce_str_t *authority)
{
    const char *colon = memrchr(authority->data, ':', authority->len);

    if (colon == NULL || mce_str_ends(*authority, "]")) {
        return 0;
    }

    size_t at = (size_t) (colon - authority->data);
    mce_str_t digits = mce_str_slice(*authority, at + 1, authority->len);
    int64_t port;

    authority->len = at;

    return mce_str_to_int(digits, &port) && port > 0 && port <= UINT16_MAX
               ? (int) port
               : -1;
}

static int
parse_authority(mce_url_t *url, mce_str_t authority, mce_arena_t *arena,
                mce_err_t *err)
{
    const char *sign = memrchr(authority.data, '@', authority.len);

    url->userinfo = MCE_STR_EMPTY;

    if (sign != NULL) {
        size_t at = (size_t) (sign - authority.data);

        url->userinfo = mce_arena_copy(arena, mce_str_slice(authority, 0, at));
        authority = mce_str_slice(authority, at + 1, authority.len);
    }

    url->port = take_port(&authority);

    if (url->port < 0 || !is_valid_host(authority)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the URL's host or port is not valid");
    }

    if (url->port == 0) {
        url->port = url->tls ? 443 : 80;
    }

    char host[MAX_HOST_BYTES];

    for (size_t i = 0; i < authority.len; i++) {
        host[i] = mce_to_lower(authority.data[i]);
    }

    url->host = mce_arena_copy(arena, (mce_str_t){host, authority.len});

    return MCE_OK;
}

/* RFC 3986, section 5.2.4, as the segments are added to "out". */
static void
append_segments(mce_buf_t *out, mce_str_t path)
{
    for (bool last = false; !last;) {
        mce_str_t segment = mce_str_slice(path, 0, find_any(path, "/"));
        bool up = mce_str_is(segment, "..");
        bool dots = up || mce_str_is(segment, ".");

        last = segment.len == path.len;
        path = mce_str_slice(path, segment.len + 1, path.len);

        if (up && out->len > 0 && !out->failed) {
            const char *slash = memrchr(out->data, '/', out->len);

            mce_buf_truncate(out, (size_t) (slash - out->data));
        }

        if (!dots || last) {
            mce_buf_putc(out, '/');
        }

        if (!dots) {
            mce_url_encode(out, segment, MCE_URL_DELIMITERS);
        }
    }
}

/* "url" holds the path and query against which "target" is resolved. */
static int
parse_target(mce_url_t *url, mce_str_t target, mce_arena_t *arena,
             mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MCE_URL_MAX_BYTES);
    mce_str_t path = mce_str_slice(target, 0, find_any(target, "?"));

    if (mce_str_starts(path, "/")) {
        append_segments(&text, mce_str_slice(path, 1, path.len));

    } else if (path.len > 0) {
        const char *slash = memrchr(url->path.data, '/', url->path.len);

        mce_buf_append(&text, mce_str_slice(url->path, 0,
                                            (size_t) (slash - url->path.data)));
        append_segments(&text, path);

    } else {
        mce_buf_append(&text, url->path);
    }

    size_t path_len = text.len;

    mce_url_encode(&text, mce_str_slice(target, path.len + 1, target.len),
                   MCE_URL_DELIMITERS);

    mce_str_t kept = mce_arena_copy(arena, mce_buf_str(&text));

    url->path = mce_str_slice(kept, 0, path_len);

    if (target.len > 0) {
        url->query = mce_str_slice(kept, path_len, kept.len);
    }

    if (mce_buf_check(&text, "the URL", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_arena_check(arena, "the URL", err);
}

int
mce_url_resolve(mce_url_t *url, const mce_url_t *base, mce_str_t reference,
                mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t rest = mce_str_trim(reference);

    for (size_t i = 0; i < rest.len; i++) {
        if ((unsigned char) rest.data[i] < ' ' || rest.data[i] == 0x7f) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the URL holds a control character");
        }
    }

    rest.len = find_any(rest, "#");

    mce_url_t result = base ? *base : (mce_url_t){.path = MCE_STR("/")};
    size_t colon = find_any(rest, ":/?");
    bool absolute = colon < rest.len && rest.data[colon] == ':';

    if (absolute || base == NULL) {
        result.tls = mce_str_starts_nocase(rest, "https://");

        if (!result.tls && !mce_str_starts_nocase(rest, "http://")) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the URL must start with http:// or https://");
        }

        rest = mce_str_slice(rest, colon + 1, rest.len);
    }

    if (mce_str_starts(rest, "//")) {
        rest = mce_str_slice(rest, 2, rest.len);

        mce_str_t authority = mce_str_slice(rest, 0, find_any(rest, "/?"));

        if (parse_authority(&result, authority, arena, err) != MCE_OK) {
            return MCE_ERROR;
        }

        rest = mce_str_slice(rest, authority.len, rest.len);
        result.path = MCE_STR("/");
        result.query = MCE_STR_EMPTY;
    }

    if (parse_target(&result, rest, arena, err) != MCE_OK) {
        return MCE_ERROR;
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

/* Without the brackets of an address, or the dot that ends a full name. */
static mce_str_t
bare_host(mce_str_t host)
{
    if (mce_str_starts(host, "[")) {
        return mce_str_slice(host, 1, host.len - 1);
    }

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

static bool
entry_admits(mce_str_t entry, const mce_url_t *url)
{
    mce_str_t host = bare_host(url->host);

    /* An IPv6 address without brackets has colons, but no port. */
    if (mce_str_eq_nocase(entry, host)) {
        return true;
    }

    int port = take_port(&entry);

    if (port != 0 && port != url->port) {
        return false;
    }

    entry = bare_host(entry);

    if (mce_str_starts(entry, "*.") && host.len >= entry.len) {
        entry = mce_str_slice(entry, 1, entry.len);
        host = mce_str_slice(host, host.len - entry.len, host.len);
    }

    return mce_str_eq_nocase(entry, host);
}

bool
mce_url_is_listed(const mce_url_t *url, mce_str_t domains)
{
    mce_str_t entry;

    while (mce_str_next(&domains, ',', &entry)) {
        if (entry_admits(mce_str_trim(entry), url)) {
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
mce_url_put_target(mce_buf_t *out, const mce_url_t *url)
{
    mce_buf_append(out, url->path);

    if (url->query.len > 0) {
        mce_buf_putc(out, '?');
        mce_buf_append(out, url->query);
    }
}

void
mce_url_put(mce_buf_t *out, const mce_url_t *url)
{
    mce_buf_puts(out, url->tls ? "https://" : "http://");
    mce_url_put_authority(out, url);
    mce_url_put_target(out, url);
}
