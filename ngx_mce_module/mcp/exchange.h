/*
 * One POST: from its body to its reply.  An exchange does no input or output;
 * mce_mcp_next() says what it needs.
 */

#ifndef MCE_MCP_EXCHANGE_H
#define MCE_MCP_EXCHANGE_H

#include "mcp/job.h"
#include "mcp/rpc.h"
#include "mcp/toolset.h"

#define MCE_MCP_MAX_BODY_BYTES (16 << 20)

typedef enum {
    MCE_MCP_JOB,   /* advance "job", and ask again */
    MCE_MCP_PAUSE, /* within a batch: let others run, and ask again */
    MCE_MCP_DONE   /* send "status" and "reply" */
} mce_mcp_step_t;

/* All borrowed, until mce_mcp_free(). */
typedef struct {
    mce_toolset_t *toolset;
    const mce_mcp_headers_t *headers;
    mce_str_t key;
    mce_str_t scope;
    mce_str_t body;
} mce_mcp_input_t;

/* It points into itself, so it must not move.  A zeroed one may be freed. */
typedef struct {
    mce_mcp_input_t in;
    mce_arena_t arena; /* for the current message */
    mce_json_iter_t batch;
    mce_json_t message; /* the next to be handled */
    mce_rpc_t rpc;      /* the current one */
    mce_job_t job;
    bool is_batch;
    bool missed;
    int64_t progress;

    int status;
    mce_buf_t reply;  /* JSON: a message, or an array of them; empty for 202 */
    bool must_stream; /* it goes as events, even though it is ready */

    /* For logs, of the latest message.  The first two are a client's text. */
    mce_json_t method;
    mce_json_t tool;
    const char *verdict;
} mce_mcp_t;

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
