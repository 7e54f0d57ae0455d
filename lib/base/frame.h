/*
 * The frame of every stream between our own programs (docs/protocols.md):
 *
 *     head length, blob length    4 bytes each, big-endian
 *     head                        a JSON object with a "type"
 *     blob                        any bytes
 */

#ifndef MCE_FRAME_H
#define MCE_FRAME_H

#include "base/json.h"

#define MCE_FRAME_PREFIX_BYTES 8

/* It borrows the input. */
typedef struct {
    mce_json_t head;
    mce_json_t type;
    mce_str_t blob;
    size_t size; /* of the whole frame; 0 until the prefix has come */
} mce_frame_t;

/*
 * Reads the frame at the start of "input": MCE_OK, MCE_AGAIN if it is not yet
 * whole, or MCE_ERROR.  A frame of over "max_bytes" fails with MCE_E_LIMIT as
 * soon as its prefix is there.
 */
int mce_frame_parse(mce_str_t input, size_t max_bytes, mce_frame_t *frame,
                    mce_err_t *err);

/*
 * Opens a frame and its head, to which the caller adds members.  The value
 * returned goes to mce_frame_end().
 */
size_t mce_frame_begin(mce_buf_t *out, const char *type);
void mce_frame_end(mce_buf_t *out, size_t start, mce_str_t blob);

/* Takes into the blob all that was appended after a buffer's only frame. */
void mce_frame_extend(mce_buf_t *frame);

#endif /* MCE_FRAME_H */
