/*
 * One immutable generation of the secret-free view: what a worker needs to
 * check keys and to answer discovery.  state/publish.h writes it.
 */

#ifndef MCE_VIEW_H
#define MCE_VIEW_H

#include "base/paths.h"
#include "catalog/catalog.h"

#define MCE_CALLER_ID_SIZE   (16 + 1)
#define MCE_CALLER_NAME_SIZE (64 + 1)

/* Starts the id of an admin under "mce run", who needs no key. */
#define MCE_ADMIN_CALLER_PREFIX "admin-"

typedef enum {
    MCE_ACCESS_NONE,
    MCE_ACCESS_READ,
    MCE_ACCESS_WRITE
} mce_access_t;

typedef struct {
    char id[MCE_CALLER_ID_SIZE]; /* owns scripts and results; never reused */
    char name[MCE_CALLER_NAME_SIZE];
    mce_str_t scope; /* "*:write", "github:read,jira:write"; the view's */
} mce_caller_t;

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
} mce_view_server_t;

typedef struct {
    int64_t max_code_bytes;
    int64_t max_output_bytes;
    int64_t max_calls;
    int64_t timeout_seconds;
    int64_t memory_mb;
    bool cache_enabled;
} mce_view_limits_t;

typedef struct mce_view_private_s mce_view_private_t;

typedef struct {
    uint64_t generation;
    const mce_view_server_t *servers; /* those that have compiled */
    size_t server_count;
    mce_view_limits_t limits;
    bool trial; /* published under "mce up" */

    /* Until the first key, "mce up" admits its own user alone without one. */
    bool owner_only;
    int64_t owner_uid;

    mce_view_private_t *private;
} mce_view_t;

/*
 * Maps the current generation, with one reference.  MCE_E_UNAVAILABLE, with
 * the cure, if there is none or it cannot be read.  References are counted
 * without a lock, so only one thread may retain and release.
 */
mce_view_t *mce_view_open(const mce_paths_t *paths, mce_err_t *err);
mce_view_t *mce_view_retain(mce_view_t *view);
void mce_view_release(mce_view_t *view);

/* Whether no later generation has been published: one stat(). */
bool mce_view_is_current(const mce_view_t *view, const mce_paths_t *paths);

/* By module name, or else by configured name; NULL if there is none. */
const mce_view_server_t *mce_view_find(const mce_view_t *view, mce_str_t name);

/*
 * Finds who holds "key"; an empty one asks for the anonymous caller.  Fails
 * with MCE_E_DENIED (a 401), or MCE_E_UNAVAILABLE if the key list could not
 * be read (a 503).
 */
int mce_view_authenticate(const mce_view_t *view, mce_str_t key, int64_t now_ms,
                          mce_caller_t *caller, mce_err_t *err);

/* Whether the caller's key is still good, and for all of its scope. */
bool mce_view_admits(const mce_view_t *view, const mce_caller_t *caller,
                     int64_t now_ms);

/* What a scope allows on a server.  Its own entry wins over "*". */
mce_access_t mce_scope_access(mce_str_t scope, mce_str_t module);

#endif /* MCE_VIEW_H */
