/* A glimpse of a JSON value that is too big to return. */

#ifndef MCE_PREVIEW_H
#define MCE_PREVIEW_H

#include "base/json.h"

#define MCE_PREVIEW_MIN_BYTES 16

/*
 * Each writes one JSON value of at most "max_bytes", which must be at least
 * the minimum above.
 */

/* A string, such as "{items: list[5000] of {id: int, name: str}}". */
void mce_preview_put_shape(mce_buf_t *out, const char *key, mce_json_t value,
                           size_t max_bytes);

/* The value with only its first items and keys, and long strings cut. */
void mce_preview_put_sample(mce_buf_t *out, const char *key, mce_json_t value,
                            size_t max_bytes);

#endif /* MCE_PREVIEW_H */
