/*
 * What a response's body is to be read as.  Scripts and direct tools both
 * follow this one decision, which docs/scripts.md states under "Replies".
 */

#ifndef MCE_BROKER_FORM_H
#define MCE_BROKER_FORM_H

#include "helper/broker/route.h"

/* Adds "form" and "charset" to the head of a "reply" frame. */
void mce_form_put(mce_buf_t *out, const mce_route_t *route,
                  const mce_http_response_t *response, mce_str_t body);

#endif /* MCE_BROKER_FORM_H */
