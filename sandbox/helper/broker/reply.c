#include "helper/broker/reply.h"

#include "helper/broker/credentials.h"

#define MAX_VALUE_BYTES   (2 * MCE_URL_MAX_BYTES)
#define MAX_SCRATCH_BYTES (4 << 20)

static const char *const passing_names[] = {
    "accept-ranges",
    "age",
    "allow",
    "cache-control",
    "content-disposition",
    "content-language",
    "content-type",
    "date",
    "deprecation",
    "etag",
    "expires",
    "last-modified",
    "preference-applied",
    "request-id",
    "retry-after",
    "sunset",
    "vary",
    "warning",
    "x-request-id",
};

/*
 * Each API has its own names, such as X-Total-Count and X-Next-Page.  These
 * are patterns for one word of a name, so "*" also finds X-WP-TotalPages.
 */
static const char *const paging_words[] = {
    "*bookmark*", "*continu*", "*cursor*", "*locator*", "*marker*", "*next*",
    "*offset*",   "*page*",    "*pagin*",  "*scroll*",  "after",    "before",
    "prev",       "previous*", "resum*",   "skip*",
};

static const char *const passing_words[] = {
    "*count",  "*limit*",    "*more",     "*records",    "*results",
    "*total*", "*truncated", "first",     "incomplete*", "items",
    "last",    "link",       "links",     "location",    "quota",
    "range",   "rate",       "remaining",
};

static const char *const stopping_words[] = {
    "*accesstoken*", "*apikey*",    "*auth",    "*authenticat*",
    "*authoriz*",    "*authtoken*", "*cookie*", "*credential*",
    "*csrf*",        "*jwt*",       "*passw*",  "*refreshtoken*",
    "*secret*",      "*session*",   "*xsrf*",   "bearer",
    "otp",
};

/* These name a credential too, unless it is the key to a page. */
static const char *const token_words[] = {"*key", "*signature", "*token"};

/* What makes them a credential even then. */
static const char *const login_words[] = {"access", "api", "refresh",
                                          "security"};

typedef struct {
    const mce_route_t *route;
    mce_links_t *links;
    mce_arena_t arena;
} rewriter_t;

static bool
is_among(mce_str_t word, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (mce_str_is_nocase(word, words[i])) {
            return true;
        }
    }

    return false;
}

static bool
fits(mce_str_t word, const char *text)
{
    mce_str_t pattern = mce_str(text);
    bool any_start = mce_str_starts(pattern, "*");
    bool any_end = mce_str_ends(pattern, "*");
    mce_str_t stem = mce_str_slice(pattern, any_start, pattern.len - any_end);

    if (any_start && any_end) {
        return mce_str_find(word, stem) != MCE_NOT_FOUND;
    }

    if (any_start) {
        return mce_str_ends(word, stem.data);
    }

    return mce_str_eq(any_end ? mce_str_slice(word, 0, stem.len) : word, stem);
}

#define has_word(name, patterns)                                               \
    has_word_of(name, patterns, MCE_COUNT(patterns))

static bool
has_word_of(mce_str_t name, const char *const *patterns, size_t count)
{
    for (size_t start = 0, end = 0; start < name.len; start = ++end) {
        while (end < name.len && mce_is_alnum(name.data[end])) {
            end++;
        }

        mce_str_t word = mce_str_slice(name, start, end);

        for (size_t i = 0; i < count; i++) {
            if (fits(word, patterns[i]) && !mce_str_ends(word, "account")) {
                return true;
            }
        }
    }

    return false;
}

static bool
names_credential(mce_str_t name)
{
    return has_word(name, stopping_words)
           || (has_word(name, token_words)
               && !mce_str_ends(name, "idempotency-key")
               && (!has_word(name, paging_words)
                   || has_word(name, login_words)));
}

static bool
passes(mce_str_t name)
{
    return is_among(name, passing_names, MCE_COUNT(passing_names))
           || (!names_credential(name)
               && (has_word(name, paging_words)
                   || has_word(name, passing_words)));
}

static void
put_placeholder(mce_buf_t *out, rewriter_t *rewriter, const mce_url_t *url,
                bool handed)
{
    const mce_route_t *route = rewriter->route;
    mce_url_t placeholder = mce_placeholder_make(
        url, &route->base, route->server->module, &rewriter->arena);

    mce_url_put(out, &placeholder);

    if (handed) {
        mce_links_add(rewriter->links, &placeholder, url);
    }
}

/* A server behind a proxy that ends TLS often gets its own scheme wrong. */
static bool
leads_back(const mce_url_t *url, const mce_url_t *own)
{
    return mce_url_same_host(url, own)
           && (url->port == own->port
               || (mce_url_has_default_port(url)
                   && mce_url_has_default_port(own)));
}

static void
put_link(mce_buf_t *out, rewriter_t *rewriter, mce_str_t reference)
{
    const mce_route_t *route = rewriter->route;
    const mce_url_t *own = &route->request.url;
    mce_url_t url;
    mce_err_t ignored;

    if (mce_url_resolve(&url, own, reference, &rewriter->arena, &ignored)
            != MCE_OK
        || !leads_back(&url, own))
    {
        mce_buf_append(out, reference);
        return;
    }

    url.tls = own->tls;
    url.port = own->port;
    mce_credentials_strip(route->server, &url, &rewriter->arena);
    put_placeholder(out, rewriter, &url, true);
}

/* RFC 8288: each target stands in angle brackets. */
static void
put_link_list(mce_buf_t *out, rewriter_t *rewriter, mce_str_t list)
{
    for (;;) {
        size_t open = mce_str_find_char(list, '<');
        mce_str_t rest = mce_str_slice(list, open, list.len);
        size_t close = mce_str_find_char(rest, '>');

        if (close == MCE_NOT_FOUND) {
            mce_buf_append(out, list);
            return;
        }

        mce_buf_append(out, mce_str_slice(list, 0, open + 1));
        put_link(out, rewriter, mce_str_slice(rest, 1, close));
        list = mce_str_slice(rest, close, rest.len);
    }
}

/* False if the value would still show the server's origin. */
static bool
rewrite(mce_buf_t *out, rewriter_t *rewriter, mce_str_t name, mce_str_t value)
{
    if (mce_str_ends(name, "link") && mce_str_starts(value, "<")) {
        put_link_list(out, rewriter, value);

    } else if (mce_str_ends(name, "location")
               || mce_str_starts_nocase(value, "http://")
               || mce_str_starts_nocase(value, "https://"))
    {
        put_link(out, rewriter, value);

    } else {
        mce_buf_append(out, value);
    }

    mce_auto_buf mce_buf_t origin = MCE_BUF(MAX_VALUE_BYTES);
    mce_str_t text = mce_buf_str(out);

    if (mce_str_find(text, MCE_STR("//")) == MCE_NOT_FOUND) {
        return !out->failed;
    }

    mce_buf_puts(&origin, "//");
    mce_url_put_authority(&origin, &rewriter->route->request.url);

    size_t at = mce_str_find(text, mce_buf_str(&origin));

    /* A host "api" is also the start of its own placeholder. */
    return !out->failed
           && (at == MCE_NOT_FOUND || text.data[at + origin.len] == '.');
}

static void
put_scrubbed(mce_buf_t *out, const char *key, mce_str_t text,
             const mce_scrubber_t *scrubber)
{
    mce_auto_buf mce_buf_t copy = MCE_BUF(out->max_bytes);

    out->failed |= !mce_scrub(scrubber, &text, &copy);
    mce_json_put_str(out, key, text);
}

static void
put_header(mce_buf_t *out, rewriter_t *rewriter,
           const mce_http_header_t *header, const mce_scrubber_t *scrubber)
{
    const mce_route_t *route = rewriter->route;
    mce_auto_buf mce_buf_t rewritten = MCE_BUF(MAX_VALUE_BYTES);
    mce_str_t value = header->value;

    /* Any other length is that of a body since decompressed and scrubbed. */
    bool is_length = mce_str_is(header->name, "content-length")
                     && mce_str_is(route->request.method, "HEAD");

    if (!is_length && !passes(header->name)) {
        return;
    }

    if (!route->plain) {
        if (!rewrite(&rewritten, rewriter, header->name, value)) {
            return;
        }

        value = mce_buf_str(&rewritten);
    }

    mce_json_begin_array(out, NULL);
    put_scrubbed(out, NULL, header->name, scrubber);
    put_scrubbed(out, NULL, value, scrubber);
    mce_json_end_array(out);
}

void
mce_reply_put(mce_buf_t *out, int64_t id, const mce_route_t *route,
              const mce_http_response_t *response, mce_str_t clean_body,
              const mce_scrubber_t *scrubber, mce_links_t *links)
{
    rewriter_t rewriter = {route, links, MCE_ARENA_SECRET(MAX_SCRATCH_BYTES)};
    mce_auto_buf mce_buf_t url = MCE_BUF(MAX_VALUE_BYTES);
    size_t start = mce_frame_begin(out, "reply");

    mce_json_put_int(out, "id", id);
    mce_json_put_int(out, "status", response->status);
    mce_json_begin_array(out, "headers");

    for (size_t i = 0; i < response->headers.count; i++) {
        put_header(out, &rewriter, &response->headers.items[i], scrubber);
    }

    mce_json_end_array(out);

    if (route->plain) {
        mce_url_put(&url, &route->request.url);

    } else {
        put_placeholder(&url, &rewriter, &route->request.url, false);
    }

    put_scrubbed(out, "url", mce_buf_str(&url), scrubber);

    out->failed |= rewriter.arena.failed;
    mce_frame_end(out, start, clean_body);
    mce_arena_free(&rewriter.arena);
}
