/*
 * The names that parts of one document give themselves: "$id", "$anchor" and
 * "$self".  Few documents have any, so they are looked for only on demand.
 */

#ifndef MCE_ANCHORS_H
#define MCE_ANCHORS_H

#include "compiler/core/node.h"

/* A zeroed one is empty. */
typedef struct {
    bool indexed;
    mce_table_t names; /* to places in "nodes" */
    mce_node_t **nodes;
    size_t count;
} mce_anchors_t;

/* False if the text surely has none.  This is far quicker than a walk. */
bool mce_anchors_are_mentioned(mce_str_t text);

/*
 * Finds them, the first time.  It also sets the "scope" of each reference:
 * the nearest schema around it with an "$id", or else the outermost one with
 * definitions of its own.
 */
void mce_anchors_index(mce_anchors_t *anchors, mce_node_t *root,
                       mce_arena_t *arena);

mce_node_t *mce_anchors_find(const mce_anchors_t *anchors, mce_str_t name);

#endif /* MCE_ANCHORS_H */
