/* Who is at the other end of the admin socket, and whether they are allowed. */

#ifndef MCE_ADMIN_PEER_H
#define MCE_ADMIN_PEER_H

#include <sys/socket.h>

#include "base/error.h"

typedef struct {
    uid_t uid;
    char user[48]; /* the Unix name, or else the number */
} mce_peer_t;

/*
 * Admits root, the helper's own user and the members of "group"; anyone else
 * is MCE_E_DENIED, with a hint.  Names may come from a directory service,
 * so this is not for the loop's thread.
 */
int mce_peer_admit(mce_peer_t *peer, const struct ucred *credentials,
                   const char *group, mce_err_t *err);

#endif /* MCE_ADMIN_PEER_H */
