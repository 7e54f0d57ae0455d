/* The functions that supply ids, as the index has them.  See needs.c. */

#ifndef MCE_SEARCH_SUPPLIERS_H
#define MCE_SEARCH_SUPPLIERS_H

#include "search/search.h"

#define MCE_SEARCH_MAX_SUPPLIERS 4

/*
 * Fills "suppliers" with the likeliest sources of the hits' ids, and returns
 * how many there are.  The query's scope allows each, and none is a hit.
 */
size_t mce_suppliers_find(const mce_search_query_t *query,
                          const mce_search_hit_t *hits, size_t hit_count,
                          mce_search_hit_t suppliers[MCE_SEARCH_MAX_SUPPLIERS]);

/*
 * For get_functions: a line for each argument that has a supplier which the
 * scope allows, in at most "max_bytes".
 */
void mce_suppliers_render(mce_buf_t *out, const mce_compiled_server_t *server,
                          mce_str_t name, mce_str_t scope, size_t max_bytes);

#endif /* MCE_SEARCH_SUPPLIERS_H */
