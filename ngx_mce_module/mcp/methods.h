/* MCP's methods, for exchange.c. */

#ifndef MCE_METHODS_H
#define MCE_METHODS_H

#include "mcp/state.h"

/*
 * These append the response to the current request, or start the exchange's
 * job.  After a fault, the caller drops whatever they had appended.
 */
int mce_methods_dispatch(mce_mcp_t *x, mce_rpc_fault_t *fault);
int mce_tools_call(mce_mcp_t *x, mce_rpc_fault_t *fault);
int mce_tasks_ask(mce_mcp_t *x, mce_rpc_fault_t *fault);

/* Starts a job if the request reads one of a script's files. */
bool mce_files_ask(mce_mcp_t *x);

/* The response for a job that is done; false if it is not of their kind. */
bool mce_files_put_reply(mce_mcp_t *x);
bool mce_tasks_put_reply(mce_mcp_t *x);
void mce_tools_put_result(mce_mcp_t *x);

/* The members of a tool's result, for a job that is done. */
void mce_tools_put_content(mce_mcp_t *x);

/* The images and links that follow the text in its "content". */
void mce_files_put_blocks(mce_mcp_t *x);

#endif /* MCE_METHODS_H */
