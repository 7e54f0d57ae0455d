/*
 * The description of a server that gives its own.  The helper asks for it,
 * since only the helper signs requests and starts servers.
 */

#ifndef MCE_DESCRIBE_H
#define MCE_DESCRIBE_H

#include "config/config.h"

/*
 * A JSON list of the pages that "server.describe" gives, in the arena.  A page
 * with a "nextCursor" has another after it.
 */
int mce_describe(mce_str_t *pages, const mce_paths_t *paths,
                 const mce_server_t *server, mce_arena_t *arena,
                 mce_err_t *err);

#endif /* MCE_DESCRIBE_H */
