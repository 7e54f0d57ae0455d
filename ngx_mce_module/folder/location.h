/* HTTP URLs, as libcurl, which will fetch them, reads them. */

#ifndef MCE_LOCATION_H
#define MCE_LOCATION_H

#include "common/arena.h"

/* Whether it starts as an HTTP URL does, and so is not a path. */
bool mce_location_is_url(const char *location);

/* "scheme://host:port" in lower case; "" unless it is a valid HTTP URL. */
const char *mce_location_origin(const char *url, mce_arena_t *arena);

/* Without user, password, query and fragment, where secrets may be. */
const char *mce_location_public(const char *url, mce_arena_t *arena);

#endif /* MCE_LOCATION_H */
