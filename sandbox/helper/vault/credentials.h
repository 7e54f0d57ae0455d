/* A server's credentials, and where they go in a request. */

#ifndef MCE_CREDENTIALS_H
#define MCE_CREDENTIALS_H

#include "config/config.h"
#include "helper/http/message.h"

/* MCE_E_DENIED if the request sets what one of the credentials fills. */
int mce_credentials_screen(const mce_server_t *server,
                           const mce_http_request_t *request, mce_err_t *err);

/* Takes the server's API key out of a URL that came from the server. */
void mce_credentials_strip(const mce_server_t *server, mce_url_t *url,
                           mce_arena_t *arena);

/*
 * Adds credentials and extra_headers to a request with a header list of its
 * own.  "token" is a login's token or cookies, or a pasted token.  The arena
 * should be a secret one; nothing is borrowed from the server.
 */
int mce_credentials_apply(mce_http_request_t *request,
                          const mce_server_t *server, mce_str_t token,
                          mce_arena_t *arena, mce_err_t *err);

#endif /* MCE_CREDENTIALS_H */
