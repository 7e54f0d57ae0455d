/* MCP's Streamable HTTP transport, in both eras. */

#ifndef MCE_MCP_HTTP_H
#define MCE_MCP_HTTP_H

#include "helper/broker/mcp/session.h"

extern const mce_mcp_transport_t mce_mcp_http;

/* Text as the value of an Mcp-* header: as it is, or else in Base64. */
mce_str_t mce_mcp_header_value(mce_str_t text, mce_arena_t *arena);

#endif /* MCE_MCP_HTTP_H */
