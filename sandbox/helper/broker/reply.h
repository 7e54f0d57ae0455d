/* What a sandbox may see of a response. */

#ifndef MCE_BROKER_REPLY_H
#define MCE_BROKER_REPLY_H

#include "helper/broker/route.h"
#include "helper/vault/scrub.h"

/*
 * Writes a "reply" frame: scrubbed, and with the server's URLs as placeholders,
 * which are added to "links".  It has only the headers that the description
 * declares and those about content, paging or rate limits, and none that is
 * named like a credential.  The body is "clean_body", which the caller has
 * scrubbed.
 */
void mce_reply_put(mce_buf_t *out, int64_t id, const mce_route_t *route,
                   const mce_http_response_t *response, mce_str_t clean_body,
                   const mce_scrubber_t *scrubber, mce_links_t *links);

#endif /* MCE_BROKER_REPLY_H */
