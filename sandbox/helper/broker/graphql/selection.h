/*
 * The fields that a script chooses.  Its text is never sent: it is parsed,
 * checked against the schema and written anew, so it cannot leave its braces.
 */

#ifndef MCE_GRAPHQL_SELECTION_H
#define MCE_GRAPHQL_SELECTION_H

#include "catalog/graphql.h"
#include "catalog/schema.h"

#define MCE_SELECTION_MAX_BYTES  (64 << 10)
#define MCE_SELECTION_MAX_FIELDS 1000

typedef struct {
    const mce_catalog_t *catalog;
    uint32_t type;  /* that the operation's field returns */
    mce_str_t text; /* blank for the default */

    /*
     * For paginate().  The one connection gets its pageInfo as "mcePage", and
     * starts after "cursor", unless it is the operation's own field.
     */
    bool paged;
    mce_str_t cursor;
} mce_selection_t;

/* Appends " { ... }", or nothing for a scalar. */
int mce_selection_put(mce_buf_t *out, const mce_selection_t *selection,
                      mce_err_t *err);

#endif /* MCE_GRAPHQL_SELECTION_H */
