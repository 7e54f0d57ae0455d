#include "state/access.h"

#include <endian.h>
#include <grp.h>
#include <pwd.h>
#include <sys/xattr.h>

#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>

#define ACL_ATTRIBUTE  "system.posix_acl_access"
#define MAX_USERS      64
#define READ_AND_ENTER (ACL_READ | ACL_EXECUTE)
#define NO_ID          UINT32_MAX

typedef struct {
    struct posix_acl_xattr_header head;
    struct posix_acl_xattr_entry entries[MAX_USERS + 5];
    size_t count; /* not part of the attribute */
} acl_t;

/* The kernel wants them in the order of their tags. */
static void
add_entry(acl_t *acl, uint16_t tag, uint32_t id, uint16_t permissions)
{
    acl->entries[acl->count++] = (struct posix_acl_xattr_entry){
        htole16(tag), htole16(permissions), htole32(id)};
}

static uint32_t
find_user(mce_str_t name)
{
    char text[256];
    int64_t number;

    if (mce_str_to_int(name, &number)) {
        return number >= 0 && number < NO_ID ? (uint32_t) number : NO_ID;
    }

    const struct passwd *user =
        mce_str_copy(text, sizeof(text), name) ? getpwnam(text) : NULL;

    return user != NULL ? user->pw_uid : NO_ID;
}

static int
set_acl(const char *path, mce_str_t users, const char *group_name)
{
    acl_t acl = {.head = {htole32(POSIX_ACL_XATTR_VERSION)}};

    add_entry(&acl, ACL_USER_OBJ, NO_ID, READ_AND_ENTER | ACL_WRITE);

    for (mce_str_t name;
         acl.count <= MAX_USERS && mce_str_next(&users, ',', &name);)
    {
        uint32_t uid = find_user(mce_str_trim(name));

        if (uid != NO_ID) {
            add_entry(&acl, ACL_USER, uid, READ_AND_ENTER);
        }
    }

    add_entry(&acl, ACL_GROUP_OBJ, NO_ID, 0);

    const struct group *group = getgrnam(group_name);

    if (group != NULL) {
        add_entry(&acl, ACL_GROUP, group->gr_gid, READ_AND_ENTER);
    }

    add_entry(&acl, ACL_MASK, NO_ID, READ_AND_ENTER);
    add_entry(&acl, ACL_OTHER, NO_ID, 0);

    return setxattr(path, ACL_ATTRIBUTE, &acl,
                    sizeof(acl.head) + acl.count * sizeof(acl.entries[0]), 0);
}

/*
 * The file system may have no lists, or a user namespace no such user.  Then
 * only a group that the operator has given the folder keeps its access.
 */
static int
restrict_folder(const char *path, const char *parent, const char *users,
                const char *group_name)
{
    struct stat own;
    struct stat above;

    if (set_acl(path, mce_str(users), group_name) == 0) {
        return 0;
    }

    if (stat(path, &own) == -1 || stat(parent, &above) == -1) {
        return -1;
    }

    return chmod(path, own.st_gid != above.st_gid ? 0750 : 0700);
}

int
mce_access_restrict(const mce_paths_t *paths, const mce_settings_t *settings,
                    mce_err_t *err)
{
    if (mce_dir_make(paths->var, 0755, err) != MCE_OK
        || mce_dir_make(paths->view, 0700, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    /* It may be absent, or part of a checkout that is not ours to change. */
    (void) restrict_folder(paths->compiled, paths->var, "",
                           settings->admin_group);

    if (restrict_folder(paths->view, paths->var, settings->worker_users,
                        settings->admin_group)
        == -1)
    {
        return mce_fail_errno(err, "close \"%s\" to other users", paths->view);
    }

    return MCE_OK;
}

bool
mce_access_is_granted(const char *path, uid_t uid, mode_t wanted)
{
    acl_t acl = {0};
    mode_t granted = 0;

    (void) getxattr(path, ACL_ATTRIBUTE, &acl,
                    sizeof(acl.head) + sizeof(acl.entries));

    for (size_t i = 0; i < MCE_COUNT(acl.entries); i++) {
        const struct posix_acl_xattr_entry *entry = &acl.entries[i];

        if (le16toh(entry->e_tag) == ACL_USER && le32toh(entry->e_id) == uid) {
            granted = le16toh(entry->e_perm);

        } else if (le16toh(entry->e_tag) == ACL_MASK) {
            granted &= le16toh(entry->e_perm);
        }
    }

    return (granted & wanted) != 0;
}
