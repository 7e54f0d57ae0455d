/* What an operation does, and to what. */

#ifndef MCE_SEARCH_ACTION_H
#define MCE_SEARCH_ACTION_H

#include "catalog/schema.h"
#include "search/vocabulary.h"

typedef struct {
    /* Its summary, or else the first sentence of its description. */
    mce_str_t headline;

    /* The last segment of its path that is no parameter and no mere verb. */
    mce_str_t subject;

    /* By its verbs, its method and the shape of its path. */
    mce_action_kind_t action;

    /* The type of what it reads or writes, without a list or an envelope. */
    mce_type_t resource;
} mce_outline_t;

mce_outline_t mce_op_outline(const mce_catalog_t *catalog, const mce_op_t *op);

#endif /* MCE_SEARCH_ACTION_H */
