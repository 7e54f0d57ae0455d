/* HTTP URLs, as libcurl, which will fetch them, reads them. */

#ifndef MCE_URI_H
#define MCE_URI_H

#include "config/config.h"

/* Whether it starts as an HTTP URL does, and so is not a path. */
bool mce_uri_is_http(const char *location);

/* "scheme://host:port" in lower case; "" unless it is a valid HTTP URL. */
const char *mce_uri_origin(const char *url, mce_arena_t *arena);

/* Whether its host is localhost, 127.0.0.1 or ::1. */
bool mce_uri_is_loopback(const char *url);

/* Without user, password, query and fragment, where secrets may be. */
const char *mce_uri_public(const char *url, mce_arena_t *arena);

/* Whether compiling the server fetches anything. */
static inline bool
mce_server_is_remote(const mce_server_t *server)
{
    return mce_uri_is_http(server->swagger_url)
           || mce_uri_is_http(server->skills_url);
}

#endif /* MCE_URI_H */
