#include "helper/base/lane.h"

static void start_next(mce_lane_t *lane);

static void
run(uv_work_t *work)
{
    const mce_lane_t *lane = work->data;

    lane->running->run(lane->running->data);
}

static void
on_ran(uv_work_t *work, int status)
{
    mce_lane_t *lane = work->data;
    mce_task_t *task = lane->running;

    (void) status; /* tasks are never cancelled */

    start_next(lane);
    task->done(task->data);
}

static void
start_next(mce_lane_t *lane)
{
    lane->running = STAILQ_FIRST(&lane->waiting);

    if (lane->running != NULL) {
        STAILQ_REMOVE_HEAD(&lane->waiting, link);
        uv_queue_work(lane->loop, &lane->work, run, on_ran);
    }
}

void
mce_lane_init(mce_lane_t *lane, uv_loop_t *loop)
{
    *lane = (mce_lane_t){.loop = loop, .work.data = lane};
    STAILQ_INIT(&lane->waiting);
}

void
mce_lane_add(mce_lane_t *lane, mce_task_t *task)
{
    STAILQ_INSERT_TAIL(&lane->waiting, task, link);

    if (lane->running == NULL) {
        start_next(lane);
    }
}
