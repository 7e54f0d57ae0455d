/* The values in a "call" frame: JSON, with bytes in the frame's blob. */

#ifndef MCE_BROKER_ARGUMENT_H
#define MCE_BROKER_ARGUMENT_H

#include "base/json.h"

typedef struct {
    mce_json_t filename; /* absent for bare bytes */
    mce_json_t media_type;
    mce_str_t bytes;
} mce_upload_t;

/* Fails if a value refers to bytes that the blob lacks. */
int mce_argument_check(mce_json_t value, mce_str_t blob, mce_err_t *err);

/* Bytes, or a list of a filename, bytes and perhaps a media type. */
bool mce_argument_upload(mce_json_t value, mce_str_t blob, mce_upload_t *file);

/* Whether there are bytes in it, at any depth. */
bool mce_argument_has_bytes(mce_json_t value);

/* An array or an object, and not bytes. */
bool mce_argument_is_container(mce_json_t value);

/* Whether a container has a container in it. */
bool mce_argument_is_nested(mce_json_t value);

/* The JSON as it came, but with bytes as Base64 strings. */
void mce_argument_put_json(mce_buf_t *out, mce_json_t value, mce_str_t blob);

/* A string's text, bytes as they are, and anything else as JSON. */
void mce_argument_put_text(mce_buf_t *out, mce_json_t value, mce_str_t blob);

#endif /* MCE_BROKER_ARGUMENT_H */
