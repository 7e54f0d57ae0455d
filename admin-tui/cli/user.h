/* The users that nginx's workers run as, and what they can reach. */

#ifndef MCE_USER_H
#define MCE_USER_H

#include <pwd.h>
#include <sys/stat.h>

#include "base/paths.h"

/*
 * Takes names or numbers off a list, separated by commas, until one is a user
 * of this machine; NULL at the end.  The next look-up overwrites the result.
 */
const struct passwd *mce_user_next(mce_str_t *list, mce_arena_t *arena);

/*
 * The first part of the path that exists and whose permissions keep the user
 * out; or NULL.  "wanted" is S_IROTH, S_IWOTH or S_IXOTH.
 */
const char *mce_user_find_closed_path(const struct passwd *user,
                                      const char *path, mode_t wanted,
                                      mce_arena_t *arena);

/* The same, on the ways to the view and to the helper. */
const char *mce_worker_find_closed_path(const struct passwd *user,
                                        const mce_paths_t *paths,
                                        mce_arena_t *arena);

#endif /* MCE_USER_H */
