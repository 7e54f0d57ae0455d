/* Where documents and servers are: absolute paths, and URLs. */

#ifndef MCE_LOCATION_H
#define MCE_LOCATION_H

#include "base/buf.h"

/* "https://host:port" of a URL; empty for a path. */
mce_str_t mce_location_origin(mce_str_t location);

/* Up to and including the last slash of the path. */
mce_str_t mce_location_folder(mce_str_t location);

/*
 * Appends where a URI reference without a fragment leads from "base", with no
 * dot segment left (RFC 3986, section 5.2).  A file's name is percent-decoded
 * before that.
 */
void mce_location_resolve(mce_buf_t *out, mce_str_t base, mce_str_t reference);

#endif /* MCE_LOCATION_H */
