/* Request bodies: JSON, forms, multipart, text and bytes. */

#ifndef MCE_BROKER_BODY_H
#define MCE_BROKER_BODY_H

#include "helper/broker/openapi/source.h"
#include "helper/http/message.h"

#define MCE_BODY_MAX_FIELDS 10000

/* Sets the body and its Content-Type, unless the script gave nothing. */
int mce_body_put(mce_http_request_t *request, const mce_body_source_t *source,
                 mce_arena_t *arena, mce_err_t *err);

/* Adds the fields to a query or a URL-encoded form. */
int mce_body_put_form(mce_buf_t *out, const mce_body_source_t *source,
                      mce_err_t *err);

#endif /* MCE_BROKER_BODY_H */
