#include "helper/admin/peer.h"

#include <grp.h>
#include <pwd.h>
#include <stdio.h>
#include <unistd.h>

#include "base/arena.h"

/* Enough for a group with tens of thousands of members. */
#define ENTRY_BYTES (1 << 20)
#define MAX_GROUPS  65536

static bool
is_member(const struct passwd *user, gid_t group, mce_arena_t *arena)
{
    int count = MAX_GROUPS;
    gid_t *groups = mce_arena_array(arena, MAX_GROUPS, sizeof(*groups));

    if (groups == NULL
        || getgrouplist(user->pw_name, user->pw_gid, groups, &count) == -1)
    {
        return false;
    }

    for (int i = 0; i < count; i++) {
        if (groups[i] == group) {
            return true;
        }
    }

    return false;
}

static const struct group *
find_group(struct group *entry, const char *name, mce_arena_t *arena)
{
    char *text = mce_arena_alloc(arena, ENTRY_BYTES);
    struct group *found = NULL;

    if (text != NULL) {
        (void) getgrnam_r(name, entry, text, ENTRY_BYTES, &found);
    }

    return found;
}

int
mce_peer_admit(mce_peer_t *peer, const struct ucred *credentials,
               const char *group, mce_err_t *err)
{
    char text[16384];
    struct passwd user_entry;
    struct passwd *user = NULL;

    (void) getpwuid_r(credentials->uid, &user_entry, text, sizeof(text), &user);
    peer->uid = credentials->uid;

    if (user == NULL
        || !mce_str_copy(peer->user, sizeof(peer->user),
                         mce_str(user->pw_name)))
    {
        (void) snprintf(peer->user, sizeof(peer->user), "%u", peer->uid);
    }

    if (peer->uid == 0 || peer->uid == geteuid()) {
        return MCE_OK;
    }

    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * ENTRY_BYTES);
    struct group group_entry;
    const struct group *admins = find_group(&group_entry, group, &arena);

    if (admins == NULL) {
        return mce_fail(err, MCE_E_DENIED,
                        "user %s may not administer MCE; use sudo, or make the "
                        "group that MCE_ADMIN_GROUP names and join it: sudo "
                        "groupadd %s && sudo usermod -aG %s %s",
                        peer->user, group, group, peer->user);
    }

    if (credentials->gid == admins->gr_gid
        || (user != NULL && is_member(user, admins->gr_gid, &arena)))
    {
        return MCE_OK;
    }

    return mce_fail(err, MCE_E_DENIED,
                    "user %s may not administer MCE; use sudo, or join the "
                    "group %s: sudo usermod -aG %s %s",
                    peer->user, group, group, peer->user);
}
