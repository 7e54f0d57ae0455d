/*
 * One POST: from its body to its reply.  An exchange does no input or output;
 * mce_mcp_next() says what it needs.
 */

#ifndef MCE_MCP_EXCHANGE_H
#define MCE_MCP_EXCHANGE_H

#include "mcp/state.h"

#define MCE_MCP_MAX_BODY_BYTES (16 << 20)

typedef enum {
    MCE_MCP_JOB,   /* advance "job", and ask again */
    MCE_MCP_PAUSE, /* within a batch: let others run, and ask again */
    MCE_MCP_DONE   /* send "status" and "reply" */
} mce_mcp_step_t;

void mce_mcp_start(mce_mcp_t *x, const mce_mcp_input_t *in);
void mce_mcp_free(mce_mcp_t *x);

mce_mcp_step_t mce_mcp_next(mce_mcp_t *x);

/*
 * Whether something was refused, before anything ran, that a newer generation
 * might allow.  The exchange may then be freed and started again.
 */
bool mce_mcp_missed(const mce_mcp_t *x);

/* For an event stream: a sign of life, with progress if it was asked for. */
void mce_mcp_put_keepalive(mce_mcp_t *x, mce_buf_t *out);

/* Turns the finished reply into events, one for each message. */
void mce_mcp_to_events(mce_mcp_t *x);

#endif /* MCE_MCP_EXCHANGE_H */
