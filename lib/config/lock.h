/* Changing the folder while other programs use it. */

#ifndef MCE_LOCK_H
#define MCE_LOCK_H

#include "base/paths.h"

/*
 * Takes the lock under which the folder's files are changed, and gives a
 * descriptor whose closing releases it; or -1, with MCE_E_BUSY if it was not
 * free within a few seconds.  It is not recursive.
 */
int mce_folder_lock(const mce_paths_t *paths, mce_err_t *err);

/*
 * Replaces one of the operator's files, durably.  A link is followed, and the
 * file keeps its permissions; "mode" is for a new one.
 */
int mce_folder_rewrite(const char *path, mce_str_t bytes, mode_t mode,
                       mce_err_t *err);

/* Whether a helper is running on this folder. */
bool mce_folder_has_helper(const mce_paths_t *paths);

/*
 * Tells the helper that a session, that of a private nginx, is the operator's.
 * Gives a descriptor whose closing takes that back, or -1.
 */
int mce_folder_add_session(const mce_paths_t *paths, pid_t session,
                           mce_err_t *err);
bool mce_folder_has_session(const mce_paths_t *paths, pid_t session);

#endif /* MCE_LOCK_H */
