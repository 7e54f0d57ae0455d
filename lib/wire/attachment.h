/* The files that scripts attach, as they travel between our programs. */

#ifndef MCE_WIRE_ATTACHMENT_H
#define MCE_WIRE_ATTACHMENT_H

#include "base/buf.h"

/* Of each part but the last.  Three divides it, so Base64 goes part by part. */
#define MCE_PART_BYTES (255 * 1024)

/* A file's URL is the endpoint's, with this argument. */
#define MCE_FILE_ARGUMENT "file"

#define MCE_FILE_NAME_MAX_BYTES 200

/*
 * Appends a name that is safe in any folder and on any terminal: no path, no
 * control or reserved character, and no dot or dash in front.
 */
void mce_attachment_put_name(mce_buf_t *out, mce_str_t name);

#endif /* MCE_WIRE_ATTACHMENT_H */
