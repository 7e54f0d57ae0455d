/* What "mce compile" leaves behind, and the view that is made from it. */

#ifndef MCE_PUBLISH_H
#define MCE_PUBLISH_H

#include "base/json.h"
#include "catalog/catalog.h"
#include "config/config.h"

/* The state of one server's compiles.  The arena owns it. */
typedef struct {
    bool compiled;     /* there is a good compile, if perhaps an old one */
    const char *error; /* why the latest attempt failed, or "" */
    int64_t compiled_ms;
    mce_json_t report; /* of the good one; see compiler/compiler.h */

    /*
     * Where calls go when the server has no base_url: the description's, but
     * for a server with credentials always at the origin first accepted.
     */
    const char *base_url;
} mce_build_t;

/* A server that was never compiled is no error. */
int mce_build_read(mce_build_t *build, const mce_paths_t *paths,
                   const mce_server_t *server, mce_arena_t *arena,
                   mce_err_t *err);

/*
 * Publishes a generation, unless it would equal the current one, and removes
 * files that no generation needs.  An unreadable key list is published as
 * such.  "trial", for "mce up", admits this user without a key until the
 * first is made.
 */
int mce_publish(const mce_paths_t *paths, const mce_config_t *config,
                bool trial, mce_err_t *err);

/* The function that an entry of top_level_functions names, if there is one. */
bool mce_top_level_find(const mce_catalog_t *catalog, const char *entry,
                        mce_op_t *op);

/* Publishes the current generation again, with the key list as it is now. */
int mce_publish_keys(const mce_paths_t *paths, mce_err_t *err);

/*
 * Digests of what stat() says of files, to poll for changes: of all that a
 * generation is made from (configuration, secret files, keys, compiles), and
 * of the local descriptions and skills.  "config" may be NULL.
 */
uint64_t mce_folder_stamp(const mce_paths_t *paths, const mce_config_t *config);
uint64_t mce_sources_stamp(const mce_paths_t *paths,
                           const mce_config_t *config);

#endif /* MCE_PUBLISH_H */
