/*
 * Changes to swaggers.yaml and .env that keep the operator's comments, order,
 * line ends and encoding.  Each is made under a lock, is checked as
 * mce_config_load() would before it is written, and lands by one rename.
 * Nothing here publishes or compiles.
 */

#ifndef MCE_EDIT_H
#define MCE_EDIT_H

#include "base/encode.h"
#include "base/json.h"
#include "base/paths.h"

/* Of swaggers.yaml as it is now; a missing file counts as an empty one. */
int mce_edit_digest(char digest[MCE_HASH_TEXT_SIZE], const mce_paths_t *paths,
                    mce_err_t *err);

/*
 * Appends a server's entry as a JSON object, as it is written: ${VAR} is not
 * resolved, and a literal secret is replaced by "(hidden)".
 */
int mce_edit_show_server(mce_buf_t *out, const mce_paths_t *paths,
                         const char *name, mce_err_t *err);

/* The same for all of them, as an array in the order of the file. */
int mce_edit_show_servers(mce_buf_t *out, const mce_paths_t *paths,
                          mce_err_t *err);

/*
 * "fields" is a JSON object with the keys of swaggers.yaml, such as
 * {"name": "a", "swagger_url": "a.yaml", "auth": {"type": "jwt", "token":
 * "${A_TOKEN}"}}.  In a change, a key that is absent stays as it is, null
 * removes one, and any other value replaces the whole of the old one.
 *
 * A "digest" other than NULL or "" must still be the file's, or the call fails
 * with MCE_E_CONFLICT, as does adding a name that is taken.  An unknown "name"
 * is MCE_E_NOT_FOUND, and a bad value MCE_E_VALIDATION.
 */
int mce_edit_add_server(const mce_paths_t *paths, const char *digest,
                        mce_json_t fields, mce_err_t *err);
int mce_edit_change_server(const mce_paths_t *paths, const char *digest,
                           const char *name, mce_json_t fields, mce_err_t *err);
int mce_edit_remove_server(const mce_paths_t *paths, const char *digest,
                           const char *name, mce_err_t *err);

/*
 * .env is left with mode 0600.  Any UTF-8 text without a NUL is read back
 * exactly.  The caller checks that nothing overrides the variable (see
 * mce_variable_t).  Removing one that is not there is MCE_E_NOT_FOUND.
 */
int mce_edit_set_variable(const mce_paths_t *paths, const char *name,
                          mce_str_t value, mce_err_t *err);
int mce_edit_remove_variable(const mce_paths_t *paths, const char *name,
                             mce_err_t *err);

#endif /* MCE_EDIT_H */
