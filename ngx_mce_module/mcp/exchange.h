/*
 * One POST: from its body to its reply.  An exchange does no input or output;
 * mce_exchange_next() says what it needs.
 */

#ifndef MCE_EXCHANGE_H
#define MCE_EXCHANGE_H

#include "mcp/job.h"
#include "mcp/rpc.h"
#include "mcp/toolset.h"

#define MCE_EXCHANGE_MAX_BODY_BYTES (16 << 20)

typedef enum {
    MCE_EXCHANGE_JOB,   /* advance "job", and ask again */
    MCE_EXCHANGE_PAUSE, /* within a batch: let others run, and ask again */
    MCE_EXCHANGE_DONE   /* send "status" and "reply" */
} mce_exchange_step_t;

/* All borrowed, until mce_exchange_free(). */
typedef struct {
    mce_toolset_t *toolset;
    const mce_headers_t *headers;
    mce_str_t key;
    mce_str_t scope;
    mce_str_t body;
} mce_exchange_input_t;

/* It points into itself, so it must not move.  A zeroed one may be freed. */
typedef struct {
    mce_exchange_input_t in;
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
} mce_exchange_t;

void mce_exchange_start(mce_exchange_t *x, const mce_exchange_input_t *in);
void mce_exchange_free(mce_exchange_t *x);

mce_exchange_step_t mce_exchange_next(mce_exchange_t *x);

/*
 * Whether something was refused, before anything ran, that a newer generation
 * might allow.  The exchange may then be freed and started again.
 */
bool mce_exchange_missed(const mce_exchange_t *x);

/* For an event stream: a sign of life, with progress if it was asked for. */
void mce_exchange_put_keepalive(mce_exchange_t *x, mce_buf_t *out);

/* Turns the finished reply into events, one for each message. */
void mce_exchange_to_events(mce_exchange_t *x);

#endif /* MCE_EXCHANGE_H */
