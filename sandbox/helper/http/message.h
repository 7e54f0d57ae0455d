/* An HTTP request and a response, as the broker holds them. */

#ifndef MCE_MESSAGE_H
#define MCE_MESSAGE_H

#include "net/url.h"

#define MCE_HEADERS_MAX       256
#define MCE_HEADERS_MAX_BYTES (64 << 10)

typedef struct {
    mce_str_t name;
    mce_str_t value;
} mce_http_header_t;

typedef struct {
    mce_http_header_t *items;
    size_t count;
} mce_http_headers_t;

/* An arena owns all but the bodies. */

typedef struct {
    mce_str_t method; /* it ends with a NUL */
    mce_url_t url;
    mce_http_headers_t headers;
    mce_buf_t body;
} mce_http_request_t;

typedef struct {
    int status;
    mce_http_headers_t headers;
    mce_buf_t body;
} mce_http_response_t;

/* It borrows both strings.  A failure shows in the arena. */
void mce_headers_add(mce_http_headers_t *headers, mce_str_t name,
                     mce_str_t value, mce_arena_t *arena);

/* The first of that name, or NULL. */
const mce_http_header_t *mce_headers_find(const mce_http_headers_t *headers,
                                          mce_str_t name);

/* The value of the first of that name, or "". */
mce_str_t mce_headers_get(const mce_http_headers_t *headers, const char *name);

/* A line for each. */
void mce_headers_put(mce_buf_t *out, const mce_http_headers_t *headers);

void mce_headers_remove(mce_http_headers_t *headers, mce_str_t name);

/* Names are equal in any case, and with "_" or "." for "-", as under CGI. */
bool mce_header_name_eq(mce_str_t a, mce_str_t b);

bool mce_header_is_value(mce_str_t value);

/* Any method but GET and HEAD. */
bool mce_method_writes(mce_str_t method);

/* Splits "name=value", and trims both. */
mce_http_header_t mce_pair_split(mce_str_t pair);

/* A media type without its parameters. */
mce_str_t mce_media_essence(mce_str_t type);
bool mce_media_is_json(mce_str_t type);
bool mce_media_is_form(mce_str_t type);
bool mce_media_is_multipart(mce_str_t type);

#endif /* MCE_MESSAGE_H */
