/* An execution's last steps: its big values are stored, and it is reported. */

#include "helper/execution/execution_private.h"

#include <stdlib.h>

#include "base/clock.h"
#include "helper/store/store.h"

static void
on_closed(uv_handle_t *handle)
{
    mce_execution_t *execution = handle->data;

    mce_result_close(execution->result);
    mce_buf_free(&execution->value);
    mce_buf_free(&execution->servers);
    mce_buf_free(&execution->calls);
    mce_generation_release(execution->generation);
    mce_arena_free(&execution->arena);
    free(execution);
}

static void
report(mce_execution_t *execution)
{
    mce_executions_t *executions = execution->executions;

    TAILQ_REMOVE(&executions->live, execution, link);
    executions->count--;

    mce_report_end(execution);
    mce_announce(execution->executions->parts.context, MCE_TOPIC_EXECUTIONS);
    uv_close((uv_handle_t *) &execution->timer, on_closed);

    if (executions->count == 0 && executions->drained != NULL) {
        executions->drained(executions->data);
    }
}

static void
on_stored(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_execution_t *execution = data;

    (void) row;

    mce_result_value_stored(execution->result, failure);
    mce_execution_resume(execution);
}

/* False if none is left to store. */
static bool
store_next_value(mce_execution_t *execution)
{
    mce_stored_result_t value = {.caller = &execution->request.caller,
                                 .servers = mce_buf_str(&execution->servers)};
    mce_err_t err;

    while (mce_result_next_value(execution->result, &value.id, &value.json)) {
        if (mce_buf_check(&execution->servers, "its servers", &err) == MCE_OK
            && mce_store_put_result(execution->executions->parts.store, &value,
                                    on_stored, execution, &err)
                   == MCE_OK)
        {
            execution->awaited++;
            return true;
        }

        mce_result_value_stored(execution->result, &err);
    }

    return false;
}

void
mce_execution_resume(mce_execution_t *execution)
{
    if (--execution->awaited == 0 && execution->ended
        && !store_next_value(execution))
    {
        report(execution);
    }
}

static void
fit_values(void *data)
{
    mce_execution_t *execution = data;

    mce_result_fit_values(execution->result);
}

static void
on_fitted(void *data)
{
    mce_execution_resume(data);
}

void
mce_execution_close_broker(mce_execution_t *execution)
{
    mce_broker_t *broker = execution->broker;

    if (broker != NULL) {
        mce_broker_put_calls(&execution->calls, NULL, broker, 0);
        execution->call_count = mce_broker_call_count(broker);
        execution->unknown_write = mce_broker_has_unknown_write(broker);
        execution->time_ms = mce_clock_steady_ms() - execution->began_ms;
        execution->broker = NULL;
        mce_broker_close(broker);
    }
}

static void
end(mce_execution_t *execution, bool clean)
{
    execution->stage = MCE_STAGE_ENDING;
    execution->ended = true;
    execution->awaited++;
    execution->task =
        (mce_task_t){.run = fit_values, .done = on_fitted, .data = execution};

    uv_timer_stop(&execution->timer);
    mce_execution_close_broker(execution);

    if (mce_result_value_bytes(execution->result) > MCE_MAX_BYTES_ON_LOOP) {
        mce_lane_add(&execution->executions->long_values, &execution->task);

    } else {
        fit_values(execution);
        on_fitted(execution);
    }

    mce_pool_release(&execution->lease, clean);
}

void
mce_execution_finish(mce_execution_t *execution)
{
    const mce_broker_t *broker = execution->broker;

    end(execution, !execution->tainted && broker != NULL
                       && execution->loading == 0
                       && execution->replies == mce_broker_call_count(broker));
}

void
mce_execution_fail(mce_execution_t *execution, const mce_err_t *why)
{
    if (!mce_result_is_complete(execution->result)) {
        mce_execution_note_calls(execution);
        mce_result_abort(execution->result, why);
    }

    end(execution, false);
}
