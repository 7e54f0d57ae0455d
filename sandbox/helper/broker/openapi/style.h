/* One parameter, written as OpenAPI's table of styles says. */

#ifndef MCE_BROKER_STYLE_H
#define MCE_BROKER_STYLE_H

#include "base/json.h"
#include "catalog/catalog.h"

#define MCE_STYLE_MAX_DEPTH 16

/*
 * Appends a path's or a header's text, or adds pairs to the query, form or
 * cookies in "out".  A full buffer is left for the caller to find.
 */
int mce_style_put(mce_buf_t *out, const mce_param_t *param, mce_json_t value,
                  mce_str_t blob, mce_err_t *err);

/* Refuses a list or a dict of which nothing would be written. */
int mce_style_check_items(mce_json_t container, mce_err_t *err);

#endif /* MCE_BROKER_STYLE_H */
