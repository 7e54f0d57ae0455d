#include "helper/broker/reply.h"

#include "base/utf8.h"
#include "base/wildcard.h"
#include "helper/broker/form.h"
#include "helper/vault/credentials.h"

#define MAX_VALUE_BYTES   (2 * MCE_URL_MAX_BYTES)
#define MAX_SCRATCH_BYTES (4 << 20)

#define WITHHELD "[withheld: it shows the API's address]"

static const char passing_names[] =
    "content-type date accept-ranges age allow cache-control "
    "content-disposition content-language deprecation etag expires "
    "last-modified preference-applied request-id retry-after sunset vary "
    "warning x-request-id";

/* These describe bytes on a connection that the script never sees. */
static const char framing_names[] =
    "connection content-encoding keep-alive transfer-encoding";

/*
 * Each API has its own names, such as X-Total-Count and X-Next-Page.  The
 * lists below are for one word of a name, which may be several run together.
 */
static const char paging_words[] =
    "*bookmark* *continu* *cursor* *locator* *marker* *next* *offset* *page* "
    "*pagin* *scroll* after before prev previous* resum* skip*";

static const char passing_words[] =
    "count *itemcount *recordcount *resultcount *rowcount *limit* *more "
    "*records *results *total* *truncated first incomplete* items last link "
    "links location quota range rate remaining";

static const char credential_words[] =
    "*accesstoken* *apikey* *auth *authenticat* *authoriz* *authtoken* "
    "*cookie* *credential* *csrf* *jwt* *passw* *refreshtoken* *secret* "
    "*session* *xsrf* bearer otp";

typedef struct {
    const mce_route_t *route;
    mce_links_t *links;
    mce_arena_t arena;
} rewriter_t;

/* A token or a key is one too, unless it only leads to a page. */
static bool
names_credential(mce_str_t name)
{
    if (mce_wildcard_fits_word(name, credential_words)) {
        return true;
    }

    return mce_wildcard_fits_word(name, "*key *signature *token")
           && !mce_wildcard_fits(name, "*idempotency-key")
           && (!mce_wildcard_fits_word(name, paging_words)
               || mce_wildcard_fits_word(name, "access api refresh security"));
}

static bool
is_declared(const mce_route_t *route, mce_str_t name)
{
    mce_str_t rest = route->response_headers;
    mce_str_t declared;

    while (mce_str_next(&rest, '\n', &declared)) {
        if (mce_str_eq_nocase(name, declared)) {
            return true;
        }
    }

    return false;
}

static bool
passes(const mce_route_t *route, mce_str_t name)
{
    if (mce_wildcard_fits(name, passing_names)) {
        return true;
    }

    if (mce_str_is(name, "content-length")) {
        return mce_str_is(route->request.method, "HEAD")
               || is_declared(route, name);
    }

    return !mce_wildcard_fits(name, framing_names)
           && (is_declared(route, name)
               || mce_wildcard_fits_word(name, paging_words)
               || mce_wildcard_fits_word(name, passing_words))
           && !names_credential(name);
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

/* Text that may have absolute URLs in it. */
static void
put_text(mce_buf_t *out, rewriter_t *rewriter, mce_str_t text)
{
    size_t done = 0;

    for (size_t at = 0; at < text.len; at++) {
        mce_str_t rest = mce_str_slice(text, at, text.len);

        if (mce_str_starts_nocase(rest, "http://")
            || mce_str_starts_nocase(rest, "https://"))
        {
            size_t len = MCE_MAX(mce_str_plain_length(rest, ' ', '"', '>'), 1);

            mce_buf_append(out, mce_str_slice(text, done, at));
            put_link(out, rewriter, mce_str_slice(rest, 0, len));
            done = at + len;
            at = done - 1;
        }
    }

    mce_buf_append(out, mce_str_slice(text, done, text.len));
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
        put_text(out, rewriter, value);
    }

    mce_auto_buf mce_buf_t origin = MCE_BUF(MAX_VALUE_BYTES);
    mce_str_t text = mce_buf_str(out);

    if (mce_str_find(text, MCE_STR("//")) == MCE_NOT_FOUND) {
        return true;
    }

    mce_buf_puts(&origin, "//");
    mce_url_put_authority(&origin, &rewriter->route->request.url);

    size_t at = mce_str_find(text, mce_buf_str(&origin));

    /* A host "api" is also the start of its own placeholder. */
    return at == MCE_NOT_FOUND || text.data[at + origin.len] == '.';
}

static void
put_scrubbed(mce_buf_t *out, const char *key, mce_str_t text,
             const mce_scrubber_t *scrubber)
{
    mce_auto_buf mce_buf_t copy = MCE_BUF(out->max_bytes);
    mce_auto_buf mce_buf_t wide = MCE_BUF(out->max_bytes);

    out->failed |= !mce_scrub(scrubber, &text, &copy);

    /* A header that is not UTF-8 is Latin-1, as it is to httpx. */
    if (mce_utf8_find_invalid(text) != MCE_NOT_FOUND) {
        for (size_t i = 0; i < text.len; i++) {
            mce_utf8_append(&wide, (unsigned char) text.data[i]);
        }

        out->failed |= wide.failed;
        text = mce_buf_str(&wide);
    }

    mce_json_put_str(out, key, text);
}

/* A short secret is known only by the name before it. */
static bool
is_named_secret(mce_str_t name, mce_str_t value, const mce_scrubber_t *scrubber)
{
    mce_auto_buf mce_buf_t line = MCE_BUF_SECRET(name.len + value.len + 2);

    mce_buf_append(&line, name);
    mce_buf_puts(&line, ": ");
    mce_buf_append(&line, value);

    return line.failed
           || mce_scrub_find(scrubber, mce_buf_str(&line), 0, name.len)
                  != MCE_NOT_FOUND;
}

static void
put_header(mce_buf_t *out, rewriter_t *rewriter,
           const mce_http_header_t *header, size_t body_len,
           const mce_scrubber_t *scrubber)
{
    const mce_route_t *route = rewriter->route;
    mce_auto_buf mce_buf_t rewritten = MCE_BUF(MAX_VALUE_BYTES);
    mce_str_t value = header->value;

    if (!passes(route, header->name)) {
        return;
    }

    /* The body has since been decompressed and scrubbed. */
    if (mce_str_is(header->name, "content-length")
        && !mce_str_is(route->request.method, "HEAD"))
    {
        mce_buf_printf(&rewritten, "%zu", body_len);
        value = mce_buf_str(&rewritten);

    } else if (!route->plain) {
        value = rewrite(&rewritten, rewriter, header->name, value)
                    ? mce_buf_str(&rewritten)
                    : MCE_STR(WITHHELD);
    }

    if (is_named_secret(header->name, value, scrubber)) {
        value = MCE_STR(MCE_SCRUB_MASK);
    }

    out->failed |= rewritten.failed;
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
        put_header(out, &rewriter, &response->headers.items[i], clean_body.len,
                   scrubber);
    }

    mce_json_end_array(out);
    mce_form_put(out, route, response, clean_body);

    if (route->plain && !route->download && route->server != NULL
        && mce_server_has_credentials(route->server)
        && (response->status == 401 || response->status == 403
            || response->status == 404))
    {
        mce_json_put_text(
            out, "warning",
            "plain httpx sends no credentials, and was refused; use one of the server's functions, or download(url), from mce");
    }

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
