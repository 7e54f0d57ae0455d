/* MCP's stdio transport: a session is one run of the server's program. */

#ifndef MCE_MCP_STDIO_H
#define MCE_MCP_STDIO_H

#include "helper/broker/mcp/session.h"

extern const mce_mcp_transport_t mce_mcp_stdio;

#endif /* MCE_MCP_STDIO_H */
