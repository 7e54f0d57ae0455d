/* Where an MCP server that wants OAuth sends people, and MCE's client there. */

#ifndef MCE_OAUTH_H
#define MCE_OAUTH_H

#include "state/pins.h"

/*
 * Reads the server's metadata (RFC 9728, RFC 8414), and sets "pins->offered" to
 * {"oauth": {"issuer", "authorize_url", "token_url", "names_issuer",
 * "resource", "scope", "redirect_uri", "client_id"}}.  It registers (RFC 7591)
 * unless there is a client for that issuer already.  It sends no credential.
 */
int mce_oauth_discover(mce_pins_t *pins, const mce_config_t *config,
                       const mce_server_t *server, mce_arena_t *arena,
                       mce_err_t *err);

#endif /* MCE_OAUTH_H */
