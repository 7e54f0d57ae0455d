/* A compiled server, as agents see it. */

#ifndef MCE_CATALOG_SERVER_H
#define MCE_CATALOG_SERVER_H

#include "catalog/catalog.h"

/* One of top_level_functions. */
typedef struct {
    mce_str_t name; /* unique in the view, and one that clients accept */
    size_t op_index;
} mce_view_tool_t;

typedef struct {
    mce_str_t name; /* as configured */
    mce_str_t module;
    mce_catalog_t catalog;
    mce_str_t index;  /* for search/search.h */
    mce_str_t skills; /* the text behind skills_url; may be empty */
    const mce_view_tool_t *tools;
    size_t tool_count;
    bool read_only;
} mce_compiled_server_t;

#endif /* MCE_CATALOG_SERVER_H */
