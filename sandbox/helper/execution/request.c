/* What a requester hands in: copied within bounds, and checked again. */

#include "helper/execution/execution_private.h"

#include <inttypes.h>
#include <string.h>

#include "base/utf8.h"
#include "base/version.h"

#define MAX_DESCRIPTION_BYTES 4096
#define MAX_NAME_BYTES        256

/* For each caller, since they wait in no queue. */
#define MAX_DIRECT_CALLS 128

static mce_str_t
copy_head(mce_arena_t *arena, mce_str_t text, size_t max_bytes)
{
    return mce_arena_copy(arena, mce_utf8_head(text, max_bytes));
}

static mce_json_t
copy_json(mce_arena_t *arena, mce_json_t value)
{
    if (mce_json_is_unset(value)) {
        return (mce_json_t){0};
    }

    return (mce_json_t){mce_arena_copy(arena, value.raw)};
}

/* A dry run has the name of the real run that it plans. */
static void
name_script(char name[MCE_HASH_TEXT_SIZE],
            const mce_execution_request_t *request)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_RESULT_MAX_BYTES);
    mce_json_t inputs[] = {request->params, request->params_list,
                           request->args};

    mce_json_put_text(&text, NULL, request->caller.id);
    mce_json_put_str(&text, NULL, request->server);
    mce_json_put_str(&text, NULL, request->function);

    for (size_t i = 0; i < MCE_COUNT(inputs); i++) {
        mce_json_put_compact(&text, NULL,
                             mce_json_count(inputs[i]) > 0 ? inputs[i]
                                                           : (mce_json_t){0});
    }

    mce_buf_append(&text, mce_str_trim(request->code));
    mce_sha256_text(name, mce_buf_str(&text));

    if (text.failed) {
        mce_random_text(name, MCE_HASH_TEXT_SIZE);
    }
}

int
mce_request_copy(mce_execution_t *execution,
                 const mce_execution_request_t *request, mce_err_t *err)
{
    mce_arena_t *arena = &execution->arena;
    size_t max_code_bytes = (size_t) execution->settings->max_code_size_bytes;

    execution->request = (mce_execution_request_t){
        .caller = request->caller,
        .imports = copy_head(arena, request->imports, MAX_DESCRIPTION_BYTES),
        .whole_value = request->whole_value,
        .timeout_seconds = request->timeout_seconds,
        .background = request->background,
        .dry_run = request->dry_run,
        .resume = copy_head(arena, request->resume, MAX_NAME_BYTES),
        .settle = copy_json(arena, request->settle),
        .description =
            copy_head(arena, request->description, MAX_DESCRIPTION_BYTES),
        .traceparent = copy_head(arena, request->traceparent, MAX_NAME_BYTES),
        .endpoint = copy_head(arena, request->endpoint, MAX_DESCRIPTION_BYTES),
        .code = copy_head(arena, request->code, max_code_bytes),
        .params = copy_json(arena, request->params),
        .params_list = copy_json(arena, request->params_list),
        .server = copy_head(arena, request->server, MAX_NAME_BYTES),
        .function = copy_head(arena, request->function, MAX_NAME_BYTES),
        .args = copy_json(arena, request->args),
        .cache_id =
            copy_head(arena, request->cache_id, MCE_SCRIPT_NAME_SIZE - 1),
        .save_as = copy_head(arena, request->save_as, MAX_NAME_BYTES),
    };

    execution->request.caller.scope =
        mce_arena_copy(arena, request->caller.scope);
    name_script(execution->run.script, &execution->request);

    return mce_arena_check(arena, "the request", err);
}

static int
check_object(mce_json_t value, const char *name, mce_err_t *err)
{
    if (!mce_json_is_unset(value) && mce_json_type(value) != MCE_JSON_OBJECT) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "%s must be an object of names and values", name);
    }

    return MCE_OK;
}

static int
check_params_list(const mce_execution_request_t *request, mce_err_t *err)
{
    mce_json_t list = request->params_list;

    if (mce_json_is_unset(list)) {
        return MCE_OK;
    }

    if (!mce_json_is_unset(request->params)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "give params or params_list, not both");
    }

    size_t count = mce_json_count(list);

    if (mce_json_type(list) != MCE_JSON_ARRAY || count == 0
        || count > MCE_MAX_PARAMS_LIST)
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "params_list must be a list of 1 to %d objects",
                        MCE_MAX_PARAMS_LIST);
    }

    mce_json_iter_t iter = mce_json_iter(list);
    mce_json_t entry;

    for (size_t i = 0; mce_json_next(&iter, NULL, &entry); i++) {
        if (mce_json_type(entry) != MCE_JSON_OBJECT) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "params_list[%zu] must be an object of names and "
                            "values",
                            i);
        }
    }

    return MCE_OK;
}

static int
check_script(const mce_execution_t *execution,
             const mce_execution_request_t *request, mce_err_t *err)
{
    int64_t max_bytes = execution->settings->max_code_size_bytes;
    int64_t max_seconds = mce_settings_max_timeout(execution->settings);

    if (request->code.len > (size_t) max_bytes) {
        return mce_fail(err, MCE_E_SECURITY,
                        "SecurityViolationError: the code has %zu bytes, over "
                        "MCE_MAX_CODE_SIZE_BYTES (%" PRId64 "); split the work "
                        "between scripts, or pass the data as params",
                        request->code.len, max_bytes);
    }

    if (request->timeout_seconds < 0 || request->timeout_seconds > max_seconds)
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "timeout_seconds must be from 1 to %" PRId64
                        " (MCE_MAX_TIMEOUT_SECONDS); a script that runs out of "
                        "time can be resumed",
                        max_seconds);
    }

    if (request->save_as.len > 0
        && mce_script_name_check(request->save_as, err) != MCE_OK)
    {
        return mce_wrap(err, "nothing ran; change save_as");
    }

    if (check_object(request->params, "params", err) != MCE_OK
        || mce_settle_check(request, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return check_params_list(request, err);
}

static int
check_call(const mce_execution_t *execution,
           const mce_execution_request_t *request, mce_err_t *err)
{
    const mce_executions_t *executions = execution->executions;
    const mce_execution_t *other;
    size_t count = 0;

    TAILQ_FOREACH (other, &executions->live, link) {
        count += other->stage == MCE_STAGE_CALL
                 && strcmp(other->request.caller.id, request->caller.id) == 0;
    }

    if (count >= MAX_DIRECT_CALLS) {
        return mce_fail(err, MCE_E_BUSY,
                        "a key may have %d direct calls in flight; nothing was "
                        "sent, so try again shortly",
                        MAX_DIRECT_CALLS);
    }

    return check_object(request->args, "the arguments", err);
}

int
mce_request_check(const mce_execution_t *execution,
                  const mce_execution_request_t *request, mce_err_t *err)
{
    if (request->refusal != NULL) {
        *err = *request->refusal;
        return MCE_ERROR;
    }

    if (execution->executions->parts.context->stopping) {
        return mce_fail(err, MCE_E_UNAVAILABLE, MCE_STOPPING);
    }

    return request->function.len > 0 ? check_call(execution, request, err)
                                     : check_script(execution, request, err);
}
