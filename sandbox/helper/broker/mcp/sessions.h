/* The sessions that are open.  For steps.c only. */

#ifndef MCE_MCP_SESSIONS_H
#define MCE_MCP_SESSIONS_H

#include "helper/broker/mcp/session.h"

/*
 * Puts the call in its caller's session, which may be new; with "fresh" it is.
 * One that is retired takes no more calls, and is closed once it has none.
 */
int mce_mcp_join(mce_mcp_call_t *call, bool fresh, mce_err_t *err);

void mce_mcp_sessions_free(mce_mcp_sessions_t *sessions);

#endif /* MCE_MCP_SESSIONS_H */
