/* Scopes as people write them.  caller/scope.c reads the stored form. */

#ifndef MCE_CONFIG_SCOPE_H
#define MCE_CONFIG_SCOPE_H

#include "base/arena.h"
#include "base/paths.h"

/*
 * Turns a scope as people write it ("GitHub:read, jira", "read") into the
 * stored form ("github:read,jira:write", "*:read").  Adding a key does this.
 */
int mce_scope_normalize(const char **scope, mce_str_t text,
                        const mce_paths_t *paths, mce_arena_t *arena,
                        mce_err_t *err);

#endif /* MCE_CONFIG_SCOPE_H */
