/* "save_as": a script that has succeeded is kept under a name. */

#include "helper/execution/execution_private.h"

int
mce_save_submit(mce_execution_t *execution, bool only_ask, mce_stored_pt done,
                mce_err_t *err)
{
    const mce_execution_request_t *request = &execution->request;
    mce_saved_script_t script = {&request->caller, request->save_as,
                                 request->code, request->description};
    int rc = mce_store_save_script(execution->executions->parts.store, &script,
                                   only_ask, done, execution, err);

    execution->awaited += rc == MCE_OK;

    return rc;
}

static void
say_not_saved(mce_execution_t *execution, const char *why)
{
    mce_buf_printf(&execution->advice, "The script was not saved: %s.\n", why);
}

static void
on_saved(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_execution_t *execution = data;
    mce_execution_request_t *request = &execution->request;

    if (failure != NULL) {
        say_not_saved(execution, failure->message);

    } else {
        request->cache_id = request->save_as;
    }

    if (failure == NULL && mce_row_number(row, "replaced")) {
        mce_buf_printf(
            &execution->advice,
            "This script has replaced the one that was saved as \"%s\".\n",
            request->save_as.data);
    }

    mce_execution_proceed(execution);
}

bool
mce_save_finish(mce_execution_t *execution)
{
    mce_err_t err;

    if (execution->request.save_as.len == 0 || execution->save_tried
        || execution->began_ms == 0)
    {
        return false;
    }

    execution->save_tried = true;

    if (execution->request.dry_run) {
        say_not_saved(execution, "this was a dry run");

    } else if (strcmp(mce_result_verdict(execution->result), "success") != 0) {
        say_not_saved(execution, "it failed");

    } else if (mce_save_submit(execution, false, on_saved, &err) != MCE_OK) {
        say_not_saved(execution, err.message);
    }

    return execution->awaited > 0;
}
