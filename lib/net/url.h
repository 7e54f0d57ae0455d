/*
 * HTTP URLs, parsed by libcurl.  A request's URL is written again from the
 * parts, so the host and path that were checked are the ones that are used.
 */

#ifndef MCE_URL_H
#define MCE_URL_H

#include "base/arena.h"
#include "base/buf.h"

#define MCE_URL_MAX_BYTES (64 << 10)

/* The arena owns the parts.  A fragment is dropped. */
typedef struct {
    bool tls;
    int port;
    mce_str_t userinfo;
    mce_str_t host;  /* lower-case ASCII; an IPv6 address has brackets */
    mce_str_t path;  /* percent-encoded; it starts with a slash */
    mce_str_t query; /* percent-encoded, without the "?" */
} mce_url_t;

/* These fail with MCE_E_VALIDATION, and never quote the URL. */
int mce_url_parse(mce_url_t *url, mce_str_t text, mce_arena_t *arena,
                  mce_err_t *err);
int mce_url_resolve(mce_url_t *url, const mce_url_t *base, mce_str_t reference,
                    mce_arena_t *arena, mce_err_t *err);

/* Whether it starts as an HTTP URL does, and so is not a path. */
bool mce_url_is_http(const char *location);

/* "scheme://host:port"; "" unless it is a valid URL, with no space in it. */
const char *mce_url_origin(const char *text, mce_arena_t *arena);

/*
 * As written, but without user, password, query and fragment, where secrets
 * may be.  Compile records hold its digest, so its spelling must not change.
 */
const char *mce_url_public(const char *text, mce_arena_t *arena);

bool mce_url_is_loopback(const mce_url_t *url);

/* Whether nobody on a network can read its requests: TLS, or loopback. */
static inline bool
mce_url_is_private(const mce_url_t *url)
{
    return url->tls || mce_url_is_loopback(url);
}

bool mce_url_same_host(const mce_url_t *a, const mce_url_t *b);
bool mce_url_same_origin(const mce_url_t *a, const mce_url_t *b);
bool mce_url_has_default_port(const mce_url_t *url);

/*
 * An allowlist.  Adding "name", "*.name" or "name:port" spells it as a parsed
 * URL would, and gives false if it is none of these.
 */
bool mce_url_list_add(mce_buf_t *list, mce_str_t entry, mce_arena_t *arena);
bool mce_url_is_listed(const mce_url_t *url, mce_str_t list);

/* "host:port"; the whole without its userinfo; and the whole. */
void mce_url_put_authority(mce_buf_t *out, const mce_url_t *url);
void mce_url_put(mce_buf_t *out, const mce_url_t *url);
void mce_url_put_with_userinfo(mce_buf_t *out, const mce_url_t *url);

/* As mce_percent_encode(), but what is encoded already stays so. */
void mce_url_encode(mce_buf_t *out, mce_str_t text, const char *keep);

/* For mce_url_encode(): all that may stand in a path or a query. */
#define MCE_URL_DELIMITERS "/?:@!$&'()*+,;=[]"

#endif /* MCE_URL_H */
