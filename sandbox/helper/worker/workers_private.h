/* Between workers.c, which keeps connections, and workers_dispatch.c. */

#ifndef MCE_WORKERS_PRIVATE_H
#define MCE_WORKERS_PRIVATE_H

#include <sys/queue.h>

#include "base/encode.h"
#include "helper/base/channel.h"
#include "helper/execution/inquiry.h"
#include "helper/worker/workers.h"

/* Beside the script, for its params and description. */
#define MAX_HEAD_BYTES (8 * 1024 * 1024)

typedef enum {
    TURN_FIRST = 1 << 0,
    TURN_FETCHED = 1 << 1,
    TURN_RUNNING = 1 << 2
} turn_t;

typedef struct mce_worker_s {
    LIST_ENTRY(mce_worker_s) link;
    mce_workers_t *workers;
    mce_channel_t *channel;
    uv_timer_t deadline;
    turn_t turn;
    uid_t uid;
    bool unlisted;

    mce_generation_t *generation; /* which holds the caller's scope */
    mce_caller_t caller;
    char cache_id[MCE_ID_TEXT_SIZE];
    bool refused; /* by the guard */
    mce_watcher_t watcher;
    mce_inquiry_t *inquiry;
} mce_worker_t;

struct mce_workers_s {
    mce_context_t *context;
    mce_store_t *store;
    mce_executions_t *executions;
    mce_watch_t *watch;
    mce_listener_t *listener;
    LIST_HEAD(, mce_worker_s) connections;
    size_t unlisted_count;
    int64_t quiet_until_ms;
};

/* Serves one frame, which may close the connection.  A failure has not. */
int mce_worker_dispatch(mce_worker_t *connection, const mce_frame_t *frame,
                        mce_err_t *err);

/* Waits for the frame of this turn. */
void mce_worker_await(mce_worker_t *connection, turn_t turn,
                      uint64_t timeout_ms);

/* Sends "result" and closes.  "data" is the connection. */
void mce_worker_finish(void *data, const char *verdict, mce_str_t result);

/* It leaves the connection's execution, which may cancel that. */
void mce_worker_close(mce_worker_t *connection);

void mce_worker_explain_unlisted(const mce_worker_t *connection,
                                 mce_err_t *err);

#endif /* MCE_WORKERS_PRIVATE_H */
