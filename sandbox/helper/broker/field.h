/* The name of the field in which a byte of a request stands, for messages. */

#ifndef MCE_BROKER_FIELD_H
#define MCE_BROKER_FIELD_H

#include "base/buf.h"

/*
 * Each appends nothing if it cannot tell.  "at" is an offset into the text,
 * which need not be well-formed.
 */

/* Such as "user.keys[2].value". */
void mce_field_in_json(mce_buf_t *out, mce_str_t text, size_t at);

/* In a query, or a URL-encoded form. */
void mce_field_in_form(mce_buf_t *out, mce_str_t text, size_t at);

void mce_field_in_multipart(mce_buf_t *out, mce_str_t text, size_t at);

#endif /* MCE_BROKER_FIELD_H */
