/* Between JSON and the YAML of swaggers.yaml.  Private to config/. */

#ifndef MCE_EMIT_H
#define MCE_EMIT_H

#include "base/json.h"
#include "config/tree.h"

#define MCE_HIDDEN "(hidden)"

/*
 * These write from where the text stands, which is column "indent", and end
 * without a newline.  An indent of MCE_EMIT_FLOW writes one line in brackets.
 * A member that is null is left out.
 */
#define MCE_EMIT_FLOW (-1)

void mce_emit_member(mce_buf_t *out, mce_json_t key, mce_json_t value,
                     int indent);
void mce_emit_item(mce_buf_t *out, mce_json_t value, int indent);

/* A server's entry as JSON, with MCE_HIDDEN for each literal secret. */
void mce_emit_json(mce_buf_t *out, const mce_tree_t *entry);

#endif /* MCE_EMIT_H */
