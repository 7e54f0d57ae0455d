/* What a direct tool does in place of a sandbox's runtime. */

#ifndef MCE_DIRECT_H
#define MCE_DIRECT_H

#include "base/frame.h"
#include "catalog/catalog.h"

/* Writes the "args" of a "call" frame, and the bytes in them to "blob". */
int mce_direct_put_arguments(mce_buf_t *out, mce_buf_t *blob,
                             const mce_catalog_t *catalog, const mce_op_t *op,
                             mce_json_t arguments, mce_err_t *err);

/* Whether a "reply" frame, whose body is "value", shows that more follows. */
bool mce_direct_has_next_page(const mce_catalog_t *catalog, const mce_op_t *op,
                              mce_json_t head, mce_json_t value);

#endif /* MCE_DIRECT_H */
