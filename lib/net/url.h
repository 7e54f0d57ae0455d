/*
 * HTTP URLs, read strictly.  What goes to libcurl is written afresh from the
 * parts that were checked, so the two parsers cannot disagree.
 */

#ifndef MCE_BROKER_URL_H
#define MCE_BROKER_URL_H

#include "base/arena.h"
#include "base/buf.h"

#define MCE_URL_MAX_BYTES (64 << 10)

/* The arena owns the parts.  A fragment is dropped. */
typedef struct {
    bool tls;
    int port;
    mce_str_t userinfo;
    mce_str_t host;  /* lower case; an IPv6 address keeps its brackets */
    mce_str_t path;  /* percent-encoded; it starts with a slash */
    mce_str_t query; /* percent-encoded, without the "?" */
} mce_url_t;

/* These fail with MCE_E_VALIDATION, and never quote the URL. */
int mce_url_parse(mce_url_t *url, mce_str_t text, mce_arena_t *arena,
                  mce_err_t *err);
int mce_url_resolve(mce_url_t *url, const mce_url_t *base, mce_str_t reference,
                    mce_arena_t *arena, mce_err_t *err);

bool mce_url_same_host(const mce_url_t *a, const mce_url_t *b);
bool mce_url_same_origin(const mce_url_t *a, const mce_url_t *b);
bool mce_url_has_default_port(const mce_url_t *url);

/* In a list of "name", "*.name" and "name:port", separated by commas. */
bool mce_url_is_listed(const mce_url_t *url, mce_str_t domains);

/* "host:port"; "/path?query"; and the whole, without its userinfo. */
void mce_url_put_authority(mce_buf_t *out, const mce_url_t *url);
void mce_url_put_target(mce_buf_t *out, const mce_url_t *url);
void mce_url_put(mce_buf_t *out, const mce_url_t *url);

/* As mce_percent_encode(), but what is encoded already stays so. */
void mce_url_encode(mce_buf_t *out, mce_str_t text, const char *keep);

/* For mce_url_encode(): all that may stand in a path or a query. */
#define MCE_URL_DELIMITERS "/?:@!$&'()*+,;=[]"

#endif /* MCE_BROKER_URL_H */
