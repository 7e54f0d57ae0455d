#ifndef MCE_SEARCH_ACTION_H
#define MCE_SEARCH_ACTION_H

#include "catalog/catalog.h"
#include "search/vocabulary.h"

/* What an operation does, by its verbs, its method and the shape of its path.
 */
mce_action_kind_t mce_op_action(const mce_catalog_t *catalog,
                                const mce_op_t *op);

/* Its summary, or else the first sentence of its description. */
mce_str_t mce_op_headline(const mce_op_t *op);

/* The last segment of its path that is neither a parameter nor a mere verb. */
mce_str_t mce_op_subject(const mce_op_t *op);

#endif /* MCE_SEARCH_ACTION_H */
