/* MCP servers as a kind of source. */

#ifndef MCE_MCP_TOOL_H
#define MCE_MCP_TOOL_H

#include "helper/broker/kind/kind.h"

extern const mce_kind_ops_t mce_mcp_ops;

#endif /* MCE_MCP_TOOL_H */
