/* Which user of this machine is at the other end of a connection. */

#ifndef MCE_PEER_H
#define MCE_PEER_H

#include <sys/types.h>

#include "base/error.h"

/*
 * For a Unix or TCP socket; it does not block.  MCE_E_DENIED if the other end
 * is not on this machine, or has been closed.
 */
int mce_peer_uid(int fd, uid_t *uid, mce_err_t *err);

#endif /* MCE_PEER_H */
