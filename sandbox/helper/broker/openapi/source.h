/* What a request body is made from. */

#ifndef MCE_OPENAPI_SOURCE_H
#define MCE_OPENAPI_SOURCE_H

#include "base/json.h"
#include "catalog/catalog.h"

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

#endif /* MCE_OPENAPI_SOURCE_H */
