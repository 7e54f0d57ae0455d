/*
 * Who may read what is compiled.  The helper cannot give files to other users
 * or groups, so it names them in POSIX access control lists; see acl(5).
 */

#ifndef MCE_ACCESS_H
#define MCE_ACCESS_H

#include <sys/stat.h>

#include "config/config.h"

/*
 * Closes view/, which it makes if need be, to all but its owner, the admins
 * and nginx's workers; and compiled/ to all but the first two.
 */
int mce_access_restrict(const mce_paths_t *paths,
                        const mce_settings_t *settings, mce_err_t *err);

/* Whether the path's list names the user, with "wanted", such as S_IXOTH. */
bool mce_access_is_granted(const char *path, uid_t uid, mode_t wanted);

#endif /* MCE_ACCESS_H */
