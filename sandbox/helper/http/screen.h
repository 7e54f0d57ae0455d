/*
 * What no request may hold, however it was made: whatever would let a server
 * read another method, path, host or message than policy has seen.
 */

#ifndef MCE_SCREEN_H
#define MCE_SCREEN_H

#include "helper/http/message.h"

/* Also drops the headers that only repeat what the broker will send. */
int mce_screen_request(mce_http_request_t *request, mce_err_t *err);

/* Whether a server might read the encoded name of a field as "name". */
bool mce_screen_name_is(mce_str_t encoded, mce_str_t name);

/* Whether a query or a URL-encoded form has such a field. */
bool mce_screen_has_field(mce_str_t form, mce_str_t name);

#endif /* MCE_SCREEN_H */
