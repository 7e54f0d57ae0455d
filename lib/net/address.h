#ifndef MCE_NET_ADDRESS_H
#define MCE_NET_ADDRESS_H

#include <sys/socket.h>

#include "base/str.h"

/*
 * Whether an address is an ordinary one on the Internet: not private, loopback,
 * link-local or reserved for another use, even when wrapped in IPv6.
 */
bool mce_address_is_public(const struct sockaddr *address);

#endif /* MCE_NET_ADDRESS_H */
