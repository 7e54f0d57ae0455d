#include "cli/user.h"

#include <grp.h>
#include <string.h>

#include "state/access.h"
#include "view/view_format.h"

#define MAX_GROUPS 256

const struct passwd *
mce_user_next(mce_str_t *list, mce_arena_t *arena)
{
    const struct passwd *user = NULL;

    for (mce_str_t name; user == NULL && mce_str_next(list, ',', &name);) {
        int64_t uid;

        name = mce_arena_copy(arena, mce_str_trim(name));
        user = mce_str_to_int(name, &uid) ? getpwuid((uid_t) uid)
                                          : getpwnam(name.data);
    }

    return user;
}

static bool
permits(const struct stat *st, const struct passwd *user, mode_t wanted)
{
    gid_t groups[MAX_GROUPS];
    int count = MAX_GROUPS;
    int shift = 0;

    getgrouplist(user->pw_name, user->pw_gid, groups, &count);

    for (int i = 0; i < MCE_MIN(count, MAX_GROUPS); i++) {
        shift = groups[i] == st->st_gid ? 3 : shift;
    }

    shift = user->pw_uid == st->st_uid ? 6 : shift;

    return user->pw_uid == 0 || (st->st_mode >> shift & wanted) != 0;
}

const char *
mce_user_find_closed_path(const struct passwd *user, const char *path,
                          mode_t wanted, mce_arena_t *arena)
{
    for (size_t len = 0; path[len] != '\0';) {
        len += 1 + strcspn(path + len + 1, "/");

        const char *part = mce_arena_copy(arena, (mce_str_t){path, len}).data;
        mode_t needed = path[len] != '\0' ? S_IXOTH : wanted;
        struct stat st;

        if (stat(part, &st) == 0 && !permits(&st, user, needed)
            && !mce_access_is_granted(part, user->pw_uid, needed))
        {
            return part;
        }
    }

    return NULL;
}

const char *
mce_worker_find_closed_path(const struct passwd *user, const mce_paths_t *paths,
                            mce_arena_t *arena)
{
    mce_str_t view =
        mce_arena_printf(arena, "%s/" MCE_VIEW_CURRENT, paths->view);
    const char *closed_path =
        mce_user_find_closed_path(user, view.data, S_IROTH, arena);

    return closed_path != NULL ? closed_path
                               : mce_user_find_closed_path(
                                   user, paths->worker_socket, S_IWOTH, arena);
}
