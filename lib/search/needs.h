/* Which functions supply the ids that each function takes. */

#ifndef MCE_SEARCH_NEEDS_H
#define MCE_SEARCH_NEEDS_H

#include "base/arena.h"
#include "search/action.h"
#include "search/index.h"

/*
 * Appends each mce_need_t of the index.  "outlines" and "entries" have one
 * element for each operation.  A failure is left in the arena or the buffer.
 */
void mce_needs_build(mce_buf_t *needs, const mce_catalog_t *catalog,
                     const mce_outline_t *outlines,
                     const mce_index_op_t *entries, mce_arena_t *arena);

#endif /* MCE_SEARCH_NEEDS_H */
