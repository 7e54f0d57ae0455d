/* URL elicitation: the client itself offers the link of a "connect" error. */

#ifndef MCE_MCP_ELICIT_H
#define MCE_MCP_ELICIT_H

#include "mcp/state.h"

/*
 * A legacy client declares what it can do only at initialize, and MCE keeps no
 * sessions.  So one that opens URLs gets a session id which says just that.
 */
void mce_elicit_note_client(mce_mcp_t *x, mce_str_t version);

/* For a job that is done.  False if its result is to be sent as it is. */
bool mce_elicit_put_reply(mce_mcp_t *x);

#endif /* MCE_MCP_ELICIT_H */
