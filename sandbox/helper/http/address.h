#ifndef MCE_BROKER_ADDRESS_H
#define MCE_BROKER_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>

/*
 * Whether an address is an ordinary one on the Internet: not private,
 * loopback, link-local or set aside for another use, even when wrapped in IPv6.
 */
bool mce_address_is_public(const struct sockaddr *address);

#endif /* MCE_BROKER_ADDRESS_H */
