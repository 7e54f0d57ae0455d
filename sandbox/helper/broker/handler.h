/* What a broker asks of its owner, and tells it. */

#ifndef MCE_BROKER_HANDLER_H
#define MCE_BROKER_HANDLER_H

#include "base/buf.h"

typedef struct mce_brokers_s mce_brokers_t;
typedef struct mce_broker_s mce_broker_t;

/* "reply", "hold" and "abort" come from the loop, never from a call below. */
typedef struct {
    /* One "reply" or "fault" frame; the owner takes the buffer's contents. */
    void (*reply)(void *data, mce_buf_t *frame);

    /* While a write waits for an admin, the script's clock stands still. */
    void (*hold)(void *data, bool held);

    /* The execution must end, on the loop's next turn. */
    void (*abort)(void *data, const mce_err_t *why);

    /* What remains on the script's clock. */
    int64_t (*time_left_ms)(void *data);

    /* Of the frames taken, what has yet to leave.  NULL if none are kept. */
    size_t (*backlog_bytes)(void *data);

    /* The rest are for executions, and not for probes. */

    /* Whether the execution's audit entry is committed. */
    bool (*is_recorded)(void *data);

    /* A write is about to leave, or has its answer: its entry of "calls". */
    void (*write)(void *data, size_t number, mce_str_t entry);

    /* A call is about to leave for this server. */
    void (*server)(void *data, mce_str_t module);
} mce_broker_handler_t;

#endif /* MCE_BROKER_HANDLER_H */
