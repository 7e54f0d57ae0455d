/* From a server's JSON-RPC answer to what a script gets.  It does no I/O. */

#ifndef MCE_MCP_RESULT_H
#define MCE_MCP_RESULT_H

#include "helper/broker/kind/kind.h"

/*
 * As a kind's "decode", for a response whose body is an answer or is empty.
 * "about" is the result of the handshake for tools/list, and absent for a call.
 */
int mce_mcp_decode(mce_http_response_t *response, mce_json_t about,
                   mce_decoded_t *decoded, mce_err_t *err);

#endif /* MCE_MCP_RESULT_H */
