/* Ranked search for functions, over an index that is built at compile time. */

#ifndef MCE_SEARCH_H
#define MCE_SEARCH_H

#include "base/buf.h"
#include "caller/caller.h"
#include "catalog/server.h"

#define MCE_SEARCH_MAX_QUERY_BYTES 1024
#define MCE_SEARCH_MAX_HITS        50

typedef struct {
    const mce_compiled_server_t *server;
    size_t op_index;
    float score;
} mce_search_hit_t;

typedef struct {
    mce_str_t text;
    mce_str_t scope; /* the caller's: nothing else is found */
    const mce_compiled_server_t *server; /* NULL for all */
    size_t limit;
} mce_search_query_t;

/* The index is used in place, and is as untrusted as a catalog. */
int mce_search_build(mce_buf_t *index, const mce_catalog_t *catalog,
                     mce_err_t *err);

/* Fills "hits", best first, and sets "count". */
int mce_search(const mce_compiled_server_t *servers, size_t server_count,
               const mce_search_query_t *query,
               mce_search_hit_t hits[MCE_SEARCH_MAX_HITS], size_t *count,
               mce_err_t *err);

#endif /* MCE_SEARCH_H */
