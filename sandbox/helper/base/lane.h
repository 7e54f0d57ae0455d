/* Work for libuv's threads.  The tasks of one lane run singly, in order. */

#ifndef MCE_LANE_H
#define MCE_LANE_H

#include <sys/queue.h>
#include <uv.h>

/* It must last until "done" is called. */
typedef struct mce_task_s {
    void (*run)(void *data);  /* on a thread */
    void (*done)(void *data); /* then on the loop */
    void *data;
    STAILQ_ENTRY(mce_task_s) link;
} mce_task_t;

typedef struct {
    uv_loop_t *loop;
    uv_work_t work;
    mce_task_t *running;
    STAILQ_HEAD(, mce_task_s) waiting;
} mce_lane_t;

void mce_lane_init(mce_lane_t *lane, uv_loop_t *loop);
void mce_lane_add(mce_lane_t *lane, mce_task_t *task);

#endif /* MCE_LANE_H */
