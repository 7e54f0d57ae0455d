/* manifest.json: what each function sends, for people and their tools. */

#ifndef MCE_MANIFEST_H
#define MCE_MANIFEST_H

#include "base/buf.h"
#include "catalog/catalog.h"

/* "catalog" and "report" are the outputs of one mce_compile(). */
void mce_manifest_write(mce_buf_t *out, const mce_catalog_t *catalog,
                        mce_str_t report);

#endif /* MCE_MANIFEST_H */
