/* "mce run": an admin's own script, which the command has guarded. */

#include <stdio.h>

#include "common/utf8.h"
#include "folder/keys.h"
#include "helper/admin/admin.h"
#include "helper/admin/request.h"
#include "helper/store/store.h"

static mce_caller_t
caller_of(const mce_peer_t *peer)
{
    mce_caller_t caller = {.scope = MCE_STR_INIT(MCE_FULL_SCOPE)};

    (void) snprintf(caller.id, sizeof(caller.id), MCE_ADMIN_CALLER_PREFIX "%u",
                    peer->uid);
    (void) snprintf(caller.name, sizeof(caller.name), "admin:%s", peer->user);

    return caller;
}

static void
on_finished(void *data, const char *verdict, mce_str_t result)
{
    mce_admin_request_t *request = data;

    (void) verdict;

    request->execution = NULL;
    mce_buf_append(&request->answer, result);
    mce_admin_finish(request, NULL);
}

int
mce_admin_run(mce_admin_request_t *request, mce_err_t *err)
{
    static const mce_execution_handler_t handler = {.finished = on_finished};

    mce_execution_request_t script = {
        .caller = caller_of(&request->peer),
        .description = mce_admin_text(request, "description"),
        .code = request->blob,
        .params = mce_json_get(request->args, "params"),
    };

    if (!mce_json_is_unset(script.params)
        && mce_json_type(script.params) != MCE_JSON_OBJECT)
    {
        return mce_fail(err, MCE_E_VALIDATION, "params must be a JSON object");
    }

    request->execution =
        mce_execution_start(request->helper, &script, &handler, request);

    return request->execution != NULL ? MCE_AGAIN : mce_fail_memory(err);
}

int
mce_admin_run_refused(mce_admin_request_t *request, mce_err_t *err)
{
    mce_helper_t *helper = request->helper;
    mce_buf_t *out = &request->answer;
    mce_caller_t caller = caller_of(&request->peer);
    size_t max_bytes =
        (size_t) mce_helper_settings(helper)->max_code_size_bytes;
    char id[MCE_ID_TEXT_SIZE];

    mce_audit_outcome_t outcome = {
        .verdict = mce_code_name(
            mce_code_from_name(mce_admin_text(request, "error_type"))),
        .error = mce_admin_text(request, "error"),
    };

    (void) err;

    mce_random_text(id, sizeof(id));
    mce_audit_begin(helper->store, id, &caller,
                    mce_admin_text(request, "description"),
                    mce_utf8_head(request->blob, max_bytes));
    mce_audit_end(helper->store, id, &outcome);
    mce_admin_notify(helper, MCE_TOPIC_EXECUTIONS);

    mce_json_begin_object(out, NULL);
    mce_json_put_bool(out, "success", false);
    mce_json_put_str(out, "error", outcome.error);
    mce_json_put_text(out, "error_type", outcome.verdict);
    mce_json_put_bool(out, "isError", true);
    mce_json_put_null(out, "data");
    mce_json_put_text(out, "prints", "");
    mce_json_put_int(out, "execution_time_ms", 0);
    mce_json_put_null(out, "cache_id");
    mce_json_put_raw(out, "calls", MCE_STR("[]"));
    mce_json_put_raw(out, "warnings", MCE_STR("[]"));
    mce_json_end_object(out);

    return MCE_OK;
}
