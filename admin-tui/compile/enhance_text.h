/* What the model is told of a function, and what is kept of its answer. */

#ifndef MCE_ENHANCE_TEXT_H
#define MCE_ENHANCE_TEXT_H

#include "base/buf.h"
#include "catalog/catalog.h"

#define MCE_ENHANCE_QUESTION_BYTES 8192

extern const char mce_enhance_instructions[];

/* Whether its summary and description together say next to nothing. */
bool mce_enhance_is_thin(const mce_op_t *op);

/* Names and prose only: no URL, host, default, example or credential. */
void mce_enhance_question(mce_buf_t *out, const mce_catalog_t *catalog,
                          const mce_op_t *op);

/* One bounded line of plain words; nothing if the answer has too few. */
void mce_enhance_clean(mce_buf_t *out, mce_str_t answer);

/* The first sentence of such a line, within a shorter bound. */
mce_str_t mce_enhance_summary(mce_str_t line);

#endif /* MCE_ENHANCE_TEXT_H */
