#include "helper/http/address.h"

int
mce_address_check_host(const mce_settings_t *settings, const mce_url_t *url,
                       mce_err_t *err)
{
    mce_str_t domains = mce_str(settings->allowed_domains);

    if (domains.len > 0 && !mce_url_is_listed(url, domains)) {
        return mce_fail(err, MCE_E_DENIED,
                        "the host is not in MCE_ALLOWED_DOMAINS");
    }

    return MCE_OK;
}
