#ifndef MCE_ADDRESS_H
#define MCE_ADDRESS_H

#include "config/settings.h"
#include "net/address.h"
#include "net/url.h"

/* MCE_E_DENIED if MCE_ALLOWED_DOMAINS is set, and lacks the host. */
int mce_address_check_host(const mce_settings_t *settings, const mce_url_t *url,
                           mce_err_t *err);

#endif /* MCE_ADDRESS_H */
