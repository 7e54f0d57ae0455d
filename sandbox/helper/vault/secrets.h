/* What, in a configuration or a token, the scrubber must look for. */

#ifndef MCE_SECRETS_H
#define MCE_SECRETS_H

#include "config/config.h"
#include "helper/vault/scrub.h"

/* Not all that comes from a variable is secret: a tenant's name, a version. */
bool mce_secrets_in_header(const mce_header_t *header);

void mce_secrets_learn_config(mce_scrubber_t *scrubber,
                              const mce_config_t *config);

/*
 * A token, cookies or a header's value, with the parts that an API may echo.
 * "sent_as" is the name of its header or parameter, or its scheme.
 */
void mce_secrets_learn_value(mce_scrubber_t *scrubber, const char *sent_as,
                             mce_str_t value);

/* A scrubber that finds masks instead.  NULL for want of memory. */
mce_scrubber_t *mce_secrets_open_masks(void);

/* The "exp" of a JWT, since the epoch; 0 for anything else. */
int64_t mce_jwt_expires_ms(mce_str_t token);

#endif /* MCE_SECRETS_H */
