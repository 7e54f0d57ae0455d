/* A compiled server, as agents see it. */

#ifndef MCE_CATALOG_SERVER_H
#define MCE_CATALOG_SERVER_H

#include "caller/caller.h"
#include "catalog/catalog.h"

/* What policy may do with a function's calls. */
enum {
    MCE_MAY_SEND = 1 << 0,
    MCE_MAY_HOLD = 1 << 1,
    MCE_MAY_DENY = 1 << 2
};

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

    /* For each operation a digit, the sum of its MCE_MAY_*; or empty. */
    mce_str_t forecast;
} mce_compiled_server_t;

/* What a scope allows on a server, given that the server may be read-only. */
static inline mce_access_t
mce_server_access(const mce_compiled_server_t *server, mce_str_t scope)
{
    mce_access_t access = mce_scope_access(scope, server->module);

    return server->read_only ? MCE_MIN(access, MCE_ACCESS_READ) : access;
}

#endif /* MCE_CATALOG_SERVER_H */
