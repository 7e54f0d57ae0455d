/* "mce run": an admin's own script, which the command has guarded. */

#include <stdio.h>

#include "base/utf8.h"
#include "helper/admin/request.h"
#include "state/keys.h"

mce_caller_t
mce_admin_caller(const mce_peer_t *peer)
{
    mce_caller_t caller = {.scope = MCE_STR_INIT(MCE_FULL_SCOPE)};

    (void) snprintf(caller.id, sizeof(caller.id), MCE_ADMIN_CALLER_PREFIX "%u",
                    peer->uid);
    (void) snprintf(caller.name, sizeof(caller.name), "admin:%s", peer->user);

    return caller;
}

static void
on_progress(void *data, mce_str_t message)
{
    mce_admin_request_t *request = data;

    request->progress(request, message);
}

static void
on_accepted(void *data)
{
    on_progress(data, MCE_STR_EMPTY);
}

static void
on_finished(void *data, const char *verdict, mce_str_t result)
{
    mce_admin_request_t *request = data;

    (void) verdict;

    mce_buf_append(&request->answer, result);
    mce_admin_finish(request, NULL);
}

/* Under "run.refused" nothing runs, but the audit trail has the attempt. */
int
mce_admin_run(mce_admin_request_t *request, mce_err_t *err)
{
    static const mce_execution_handler_t handler = {.accepted = on_accepted,
                                                    .progress = on_progress,
                                                    .finished = on_finished};
    size_t max_bytes =
        (size_t) mce_context_settings(request->context)->max_code_size_bytes;

    bool refused = strcmp(request->operation, "run.refused") == 0;
    mce_err_t refusal;

    mce_err_set(&refusal,
                mce_code_from_name(mce_admin_text(request, "error_type")), "%s",
                mce_admin_text(request, "error").data);

    mce_execution_request_t script = {
        .caller = mce_admin_caller(&request->peer),
        .imports = mce_admin_text(request, "imports"),
        .description = mce_admin_text(request, "description"),
        .code =
            refused ? mce_utf8_head(request->blob, max_bytes) : request->blob,
        .params = mce_json_get(request->args, "params"),
        .whole_value = mce_json_get_bool(request->args, "whole_value"),
        .dry_run = mce_json_get_bool(request->args, "dry_run"),
        .resume = mce_admin_text(request, "resume"),
        .settle = mce_json_get(request->args, "settle"),
        .timeout_seconds = mce_json_get_int(request->args, "timeout_seconds"),
        .refusal = refused ? &refusal : NULL,
    };

    if (!mce_json_is_unset(script.params)
        && mce_json_type(script.params) != MCE_JSON_OBJECT)
    {
        return mce_fail(err, MCE_E_VALIDATION, "params must be a JSON object");
    }

    request->watcher =
        (mce_watcher_t){.handler = &handler, .data = request, .patient = true};

    return mce_execution_start(request->parts->executions, &script,
                               &request->watcher, err)
                   == MCE_OK
               ? MCE_AGAIN
               : MCE_ERROR;
}

static void
on_part(void *data, const mce_row_t *file, const mce_err_t *failure)
{
    mce_admin_request_t *request = data;

    mce_buf_putc(&request->answer, '"');
    mce_base64_encode(&request->answer, mce_row_text(file, "part"));
    mce_buf_putc(&request->answer, '"');
    mce_admin_finish(request, failure);
}

int
mce_admin_run_file(mce_admin_request_t *request, mce_err_t *err)
{
    mce_caller_t caller = mce_admin_caller(&request->peer);

    return mce_store_get_file(request->parts->store, MCE_STR_EMPTY, caller.id,
                              mce_admin_text(request, "result_id"),
                              mce_json_get_int(request->args, "part"), on_part,
                              request, err)
                   == MCE_OK
               ? MCE_AGAIN
               : MCE_ERROR;
}
