#ifndef MCE_ADDRESS_H
#define MCE_ADDRESS_H

#include <stdbool.h>
#include <sys/socket.h>

#include "config/settings.h"
#include "net/url.h"

/*
 * Whether an address is an ordinary one on the Internet: not private, loopback,
 * link-local or reserved for another use, even when wrapped in IPv6.
 */
bool mce_address_is_public(const struct sockaddr *address);

/* MCE_E_DENIED if MCE_ALLOWED_DOMAINS is set, and lacks the host. */
int mce_address_check_host(const mce_settings_t *settings, const mce_url_t *url,
                           mce_err_t *err);

#endif /* MCE_ADDRESS_H */
