/*
 * The helper's side of a sandbox's stream.  A sandbox is hostile from its
 * first instruction: a frame is served only if the table permits it at this
 * stage, and one that is malformed ends that execution alone.
 */

#include "helper/execution/execution_private.h"

#include <inttypes.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "helper/base/log.h"

#define MAX_RUN_FRAME_BYTES (512 * 1024 * 1024)
#define MAX_PROGRESS_BYTES  500

typedef struct {
    const char *type;
    unsigned stages;
    int (*handle)(mce_execution_t *execution, const mce_frame_t *frame,
                  mce_err_t *err);
} permit_t;

static void
put_servers(mce_buf_t *out, const mce_execution_t *execution)
{
    const mce_view_t *view = execution->generation->view;
    mce_str_t scope = execution->request.caller.scope;

    mce_json_begin_array(out, "servers");

    for (size_t i = 0; i < view->server_count; i++) {
        mce_str_t module = view->servers[i].module;

        if (mce_scope_access(scope, module) != MCE_ACCESS_NONE) {
            mce_json_put_str(out, NULL, module);
        }
    }

    mce_json_end_array(out);
}

void
mce_monitor_run(mce_execution_t *execution)
{
    const mce_execution_request_t *request = &execution->request;
    const mce_settings_t *settings = execution->settings;
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_RUN_FRAME_BYTES);
    size_t start = mce_frame_begin(&out, "run");
    bool script = execution->stage == MCE_STAGE_SCRIPT;

    /* Process 1 reads this without parsing, so it comes first. */
    mce_json_put_int(&out, "timeout_ms",
                     execution->deadline_ms - mce_clock_steady_ms());
    mce_json_put_int(&out, "cpu_seconds", settings->execution_timeout_seconds);
    put_servers(&out, execution);

    if (script && !mce_json_is_unset(request->params)) {
        mce_json_put_raw(&out, "params", request->params.raw);
    }

    if (script && !mce_json_is_unset(request->params_list)) {
        mce_json_put_raw(&out, "params_list", request->params_list.raw);
    }

    mce_json_put_int(&out, "max_result_bytes", settings->max_result_size_bytes);
    mce_json_put_int(&out, "max_request_bytes",
                     settings->max_request_size_bytes);
    mce_json_put_int(&out, "max_print_bytes", settings->max_print_size_bytes);
    mce_json_put_int(&out, "max_parallel_calls", settings->max_parallel_calls);
    mce_frame_end(&out, start, request->code);
    mce_sandbox_send(execution->lease.sandbox, &out);
}

void
mce_monitor_stop(mce_execution_t *execution)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_RUN_FRAME_BYTES);

    mce_frame_end(&out, mce_frame_begin(&out, "stop"), MCE_STR_EMPTY);
    mce_sandbox_send(execution->lease.sandbox, &out);
}

/* More than its own memory is more than a sandbox could ever take in. */
void
mce_monitor_send(mce_execution_t *execution, mce_buf_t *frame)
{
    int64_t max_mb = execution->settings->sandbox_memory_mb;
    mce_sandbox_t *sandbox = execution->lease.sandbox;
    mce_err_t why;

    if (mce_sandbox_backlog(sandbox) <= (size_t) max_mb * 1024 * 1024) {
        mce_sandbox_send(sandbox, frame);
        return;
    }

    mce_buf_free(frame);
    mce_err_set(&why, MCE_E_MEMORY,
                "over %" PRId64 " MB of replies (MCE_SANDBOX_MEMORY_MB) were "
                "waiting for the script to read them; ask for less at once",
                max_mb);
    mce_execution_stop(execution, &why);
}

static int
handle_call(mce_execution_t *execution, const mce_frame_t *frame,
            mce_err_t *err)
{
    mce_announce(execution->executions->parts.context, MCE_TOPIC_EXECUTIONS);

    return mce_broker_submit(execution->broker, frame, err);
}

static int
handle_withdraw(mce_execution_t *execution, const mce_frame_t *frame,
                mce_err_t *err)
{
    int64_t id = mce_json_int(mce_json_get(frame->head, "id"), -1);

    if (id < 0) {
        return mce_fail(err, MCE_E_EXECUTION, "it has no id");
    }

    mce_broker_withdraw(execution->broker, id);

    return MCE_OK;
}

static void
note_latest_print(mce_execution_t *execution, mce_str_t text)
{
    mce_str_t lines = mce_utf8_tail(mce_str_trim(text), MAX_PROGRESS_BYTES);

    for (mce_str_t line; mce_str_next(&lines, '\n', &line);) {
        mce_buf_truncate(&execution->latest_print, 0);
        mce_buf_append(&execution->latest_print, line);
    }
}

static int
handle_print(mce_execution_t *execution, const mce_frame_t *frame,
             mce_err_t *err)
{
    int64_t skipped = mce_json_int(mce_json_get(frame->head, "skipped"), 0);

    if (skipped < 0 || skipped > UINT32_MAX) {
        return mce_fail(err, MCE_E_EXECUTION, "\"skipped\" is not a size");
    }

    mce_result_print(execution->result, (uint32_t) skipped, frame->blob);
    note_latest_print(execution, frame->blob);
    mce_announce(execution->executions->parts.context, MCE_TOPIC_EXECUTIONS);

    return MCE_OK;
}

static int
read_text(mce_buf_t *out, const mce_frame_t *frame, const char *name,
          mce_err_t *err)
{
    mce_json_t value = mce_json_get(frame->head, name);

    if (mce_json_type(value) != MCE_JSON_STRING) {
        return mce_fail(err, MCE_E_EXECUTION, "\"%s\" is not text", name);
    }

    *out = MCE_BUF(2 * value.raw.len);
    mce_json_unescape(out, value);

    return MCE_OK;
}

static int
handle_warning(mce_execution_t *execution, const mce_frame_t *frame,
               mce_err_t *err)
{
    mce_auto_buf mce_buf_t message = MCE_BUF(0);

    if (read_text(&message, frame, "message", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_result_warn(execution->result, mce_buf_str(&message));

    return MCE_OK;
}

static int
handle_value(mce_execution_t *execution, const mce_frame_t *frame,
             mce_err_t *err)
{
    int64_t max_bytes = execution->settings->max_result_size_bytes;

    if (execution->value.len + frame->blob.len > (size_t) max_bytes) {
        return mce_fail(err, MCE_E_EXECUTION,
                        "its value is over MCE_MAX_RESULT_SIZE_BYTES (%" PRId64
                        ")",
                        max_bytes);
    }

    mce_buf_append(&execution->value, frame->blob);

    return MCE_OK;
}

/* A long value is checked later, on a thread. */
static int
take_value(mce_execution_t *execution, const mce_frame_t *frame, mce_err_t *err)
{
    mce_buf_t *text = &execution->value;
    mce_json_t value;

    if (handle_value(execution, frame, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (text->len > MCE_MAX_BYTES_ON_LOOP || text->failed) {
        mce_execution_note_calls(execution);
        mce_result_succeed_with_text(execution->result, text);
        return MCE_OK;
    }

    if (mce_result_parse_value(
            text->len > 0 ? mce_buf_str(text) : MCE_STR("null"), &value, err)
        != MCE_OK)
    {
        return mce_wrap(err, "its value");
    }

    mce_execution_note_calls(execution);
    mce_result_succeed(execution->result, value);

    return MCE_OK;
}

/* A sandbox cannot claim a verdict that is the helper's to give. */
static bool
may_claim(const mce_execution_t *execution, mce_code_t code)
{
    if (code == MCE_E_LINT) {
        return execution->stage == MCE_STAGE_LINT;
    }

    return code == MCE_E_SYNTAX || code == MCE_E_VALIDATION
           || code == MCE_E_MEMORY || code == MCE_E_EXECUTION;
}

static int
take_failure(mce_execution_t *execution, const mce_frame_t *frame,
             mce_err_t *err)
{
    mce_auto_buf mce_buf_t type = MCE_BUF(0);
    mce_auto_buf mce_buf_t error = MCE_BUF(0);

    if (read_text(&type, frame, "error_type", err) != MCE_OK
        || read_text(&error, frame, "error", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_code_t code = mce_code_from_name(mce_buf_str(&type));

    if (!may_claim(execution, code)) {
        return mce_fail(err, MCE_E_EXECUTION,
                        "its error_type is not a sandbox's to give");
    }

    execution->tainted |= code == MCE_E_MEMORY;
    mce_execution_note_calls(execution);
    mce_result_fail(execution->result, code, mce_buf_str(&error));

    return MCE_OK;
}

static int
read_success(const mce_frame_t *frame, bool *success, mce_err_t *err)
{
    mce_json_t value = mce_json_get(frame->head, "success");

    if (mce_json_type(value) != MCE_JSON_BOOL) {
        return mce_fail(err, MCE_E_EXECUTION, "\"success\" is not a boolean");
    }

    *success = mce_json_is_true(value);

    return MCE_OK;
}

static int
handle_outcome(mce_execution_t *execution, const mce_frame_t *frame,
               mce_err_t *err)
{
    bool success;

    if (read_success(frame, &success, err) != MCE_OK
        || (success ? take_value(execution, frame, err)
                    : take_failure(execution, frame, err))
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_buf_free(&execution->value);

    if (mce_result_is_complete(execution->result)) {
        mce_execution_finish(execution);
    }

    return MCE_OK;
}

/* The script needs the reply of a write that this run has not sent. */
static int
handle_stuck(mce_execution_t *execution, const mce_frame_t *frame,
             mce_err_t *err)
{
    int64_t write = mce_json_int(mce_json_get(frame->head, "write"), 0);
    int64_t line = mce_json_int(mce_json_get(frame->head, "line"), 0);

    execution->tainted = true;

    if (write > 0) {
        mce_err_set(
            err, MCE_E_UNSETTLED,
            "line %" PRId64 " needs the reply of write %" PRId64 " of an "
            "earlier run, which was sent, but whose reply is not known. Look "
            "up what it made, then resume with settle={\"%" PRId64
            "\": {\"reply\": ...}}",
            line, write, write);
        mce_execution_stop(execution, err);
        return MCE_OK;
    }

    if (!execution->request.dry_run) {
        return mce_fail(err, MCE_E_EXECUTION, "it names no write");
    }

    execution->plan_is_cut = true;
    mce_buf_printf(&execution->advice,
                   "The plan ends at line %" PRId64
                   ", which needs the reply of a "
                   "write; the script may make more writes than it lists.\n",
                   line);

    while (!mce_result_is_complete(execution->result)) {
        mce_execution_note_calls(execution);
        mce_result_succeed(execution->result, (mce_json_t){MCE_STR("null")});
    }

    mce_execution_finish(execution);

    return MCE_OK;
}

static int
handle_findings(mce_execution_t *execution, const mce_frame_t *frame,
                mce_err_t *err)
{
    bool success;

    if (read_success(frame, &success, err) != MCE_OK
        || (!success && take_failure(execution, frame, err) != MCE_OK))
    {
        return MCE_ERROR;
    }

    if (success) {
        mce_execution_pass_lint(execution);

    } else {
        mce_result_skip_rest(execution->result);
        mce_execution_finish(execution);
    }

    return MCE_OK;
}

static const permit_t permits[] = {
    {"call", MCE_STAGE_SCRIPT, handle_call},
    {"request", MCE_STAGE_SCRIPT, handle_call},
    {"withdraw", MCE_STAGE_SCRIPT, handle_withdraw},
    {"stuck", MCE_STAGE_SCRIPT, handle_stuck},
    {"import", MCE_STAGE_SCRIPT, mce_lookup_import},
    {"load", MCE_STAGE_SCRIPT, mce_load_start},
    {"download", MCE_STAGE_SCRIPT, handle_call},
    {"attach", MCE_STAGE_SCRIPT, mce_attach_handle},
    {"print", MCE_STAGE_SCRIPT, handle_print},
    {"warning", MCE_STAGE_SCRIPT, handle_warning},
    {"value", MCE_STAGE_SCRIPT, handle_value},
    {"outcome", MCE_STAGE_SCRIPT, handle_outcome},
    {"outcome", MCE_STAGE_LINT, handle_findings},
};

static int
dispatch(mce_execution_t *execution, const mce_frame_t *frame, mce_err_t *err)
{
    for (size_t i = 0; i < MCE_COUNT(permits); i++) {
        const permit_t *permit = &permits[i];

        if ((permit->stages & execution->stage)
            && mce_json_is(frame->type, permit->type))
        {
            return permit->handle(execution, frame, err);
        }
    }

    return mce_fail(err, MCE_E_EXECUTION, "it is not permitted now");
}

void
mce_monitor_handle(mce_execution_t *execution, const mce_frame_t *frame)
{
    mce_err_t err;

    if (dispatch(execution, frame, &err) == MCE_OK) {
        return;
    }

    mce_str_t type = mce_utf8_head(frame->type.raw, 32);

    mce_log(MCE_LOG_WARNING, execution->run.id,
            "a sandbox's %.*s frame is refused", MCE_STR_ARG(type));

    mce_err_prefix(&err, "the sandbox was stopped for a %.*s frame",
                   MCE_STR_ARG(type));
    err.code = execution->stage == MCE_STAGE_LINT ? MCE_E_UNAVAILABLE
                                                  : MCE_E_EXECUTION;
    mce_execution_fail(execution, &err);
}
