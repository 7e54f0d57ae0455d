/* Request bodies: JSON, forms, multipart, text and bytes. */

#ifndef MCE_BROKER_BODY_H
#define MCE_BROKER_BODY_H

#include "base/json.h"
#include "catalog/catalog.h"
#include "helper/http/message.h"

#define MCE_BODY_MAX_FIELDS 10000

/* A parameter, with the value that the script gave it, if any. */
typedef struct {
    mce_param_t param;
    mce_json_t value;
} mce_bound_param_t;

typedef struct {
    mce_str_t media_type;  /* the usual one */
    mce_str_t media_types; /* all that the API takes, separated by LF */
    mce_json_t value;      /* the whole body; may be absent */
    mce_str_t blob;
    bool structured; /* it is described as an object or a list */

    /* Only those in MCE_IN_FORM count: formData, and fields' encodings. */
    const mce_bound_param_t *fields;
    size_t field_count;
} mce_body_source_t;

/* Sets the body and its Content-Type, unless the script gave nothing. */
int mce_body_put(mce_http_request_t *request, const mce_body_source_t *source,
                 mce_arena_t *arena, mce_err_t *err);

/* Adds the fields to a query or a URL-encoded form. */
int mce_body_put_form(mce_buf_t *out, const mce_body_source_t *source,
                      mce_err_t *err);

#endif /* MCE_BROKER_BODY_H */
