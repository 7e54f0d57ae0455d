#include "mcp/job.h"

#include <string.h>

#include "base/utf8.h"
#include "base/version.h"
#include "guard/guard.h"
#include "wire/ledger.h"
#include "wire/resume.h"

#define MAX_WRITES_BYTES   (4 << 20)
#define MAX_RESULT_BYTES   (2 * MAX_WRITES_BYTES)
#define MAX_PROGRESS_BYTES 512

#define NO_MEMORY                                                              \
    "{\"success\":false,\"status\":\"done\",\"error\":\"out of memory\","      \
    "\"error_type\":\"internal\"}"

static const char *const frame_types[] = {
    [MCE_JOB_EXECUTE] = "execute", [MCE_JOB_FETCH] = "fetch",
    [MCE_JOB_CALL] = "call",       [MCE_JOB_GET] = "get",
    [MCE_JOB_READ] = "read",       [MCE_JOB_REFUSED] = "refused",
};

/* Internal error codes are never shown as an error_type. */
static const char *
error_type(mce_code_t code)
{
    return mce_code_name(code <= MCE_E_UNAVAILABLE ? code : MCE_E_INTERNAL);
}

void
mce_job_free(mce_job_t *job)
{
    mce_buf_free(&job->file.base64);
    mce_buf_free(&job->images);
    *job = (mce_job_t){0};
}

void
mce_job_start_script(mce_job_t *job, mce_str_t code)
{
    mce_err_t err;

    job->code = code;
    job->frame = MCE_JOB_EXECUTE;
    job->step = MCE_JOB_GUARD;

    if (mce_guard_check_size(code.len, job->view, &err) != MCE_OK) {
        job->code =
            mce_utf8_head(code, (size_t) job->view->limits.max_code_bytes);
        mce_job_guarded(job, &err);
    }
}

void
mce_job_guarded(mce_job_t *job, const mce_err_t *refusal)
{
    job->step = MCE_JOB_SEND;

    if (refusal != NULL) {
        job->frame = MCE_JOB_REFUSED;
        job->refusal_code = refusal->code;
        job->refusal = mce_arena_copy(job->arena, mce_str(refusal->message));
    }
}

static void
put_text_if_any(mce_buf_t *out, const char *key, mce_str_t text)
{
    if (text.len > 0) {
        mce_json_put_str(out, key, text);
    }
}

static void
put_json_if_any(mce_buf_t *out, const char *key, mce_json_t value)
{
    if (value.raw.len > 0) {
        mce_json_put_raw(out, key, value.raw);
    }
}

int
mce_job_write(mce_job_t *job, mce_buf_t *out, mce_err_t *err)
{
    size_t start = mce_frame_begin(out, frame_types[job->frame]);

    mce_json_put_int(out, "version", MCE_WORKER_PROTOCOL);
    mce_json_put_str(out, "key", job->key);
    put_text_if_any(out, "traceparent", job->traceparent);
    put_text_if_any(out, "cache_id", job->cache_id);

    switch (job->frame) {
    case MCE_JOB_EXECUTE:
        mce_json_put_str(out, "description", job->description);
        put_json_if_any(out, "params", job->params);
        put_json_if_any(out, "params_list", job->params_list);
        mce_json_put_int(out, "timeout_seconds", job->timeout_seconds);
        mce_json_put_bool(out, "background", job->background);
        mce_json_put_bool(out, "dry_run", job->dry_run);
        put_text_if_any(out, "resume", job->resume);
        put_json_if_any(out, "settle", job->settle);
        put_text_if_any(out, "imports", job->imports);
        put_text_if_any(out, "save_as", job->save_as);
        put_text_if_any(out, "endpoint", job->endpoint);
        break;

    case MCE_JOB_READ:
        mce_json_put_str(out, "result_id", job->file.id);
        mce_json_put_int(out, "part", job->file.part);
        break;

    case MCE_JOB_GET:
        mce_json_put_str(out, "execution_id", job->asked_id);
        mce_json_put_int(out, "wait_seconds", job->wait_seconds);
        mce_json_put_bool(out, "cancel", job->cancel);
        mce_json_put_int(out, "cursor", job->cursor);
        break;

    case MCE_JOB_FETCH:
        break;

    case MCE_JOB_CALL:
        mce_json_put_str(out, "server", job->server);
        mce_json_put_str(out, "function", job->function);
        mce_json_put_raw(out, "args", job->args.raw);
        break;

    case MCE_JOB_REFUSED:
        mce_json_put_str(out, "description", job->description);
        mce_json_put_text(out, "error_type", error_type(job->refusal_code));
        mce_json_put_str(out, "error", job->refusal);
        break;
    }

    mce_frame_end(out, start,
                  job->frame == MCE_JOB_READ ? MCE_STR_EMPTY : job->code);

    if (mce_buf_check(out, "the call", err) != MCE_OK) {
        return MCE_ERROR;
    }

    job->step = MCE_JOB_WAIT;

    return MCE_OK;
}

static void
fail_protocol(mce_job_t *job, const char *why)
{
    mce_err_t err;

    mce_err_set(&err, MCE_E_INTERNAL,
                "mce-helper sent %s; the operator should check with \"mce "
                "doctor\" that it and the nginx module are of one version",
                why);
    mce_job_fail(job, &err);
}

static void
read_execution_id(mce_job_t *job, const mce_frame_t *frame)
{
    mce_json_t id = mce_json_get(frame->head, "execution_id");

    if (mce_json_type(id) == MCE_JSON_STRING) {
        mce_str_copy(job->execution_id, sizeof(job->execution_id),
                     mce_json_str(id, job->arena));
    }
}

static void
read_source(mce_job_t *job, const mce_frame_t *frame)
{
    mce_str_t code = mce_arena_copy(job->arena, frame->blob);
    mce_err_t err;

    job->description =
        mce_json_str(mce_json_get(frame->head, "description"), job->arena);

    if (mce_arena_check(job->arena, "the cached script", &err) != MCE_OK) {
        mce_job_fail(job, &err);
        return;
    }

    mce_job_start_script(job, code);
}

static void
read_result(mce_job_t *job, const mce_frame_t *frame)
{
    mce_str_t name =
        mce_json_str(mce_json_get(frame->head, "verdict"), job->arena);
    const char *verdict = mce_str_is(name, "success") ? "success"
                          : mce_str_is(name, "running")
                              ? "running"
                              : error_type(mce_code_from_name(name));
    mce_json_t result;
    mce_err_t err;

    read_execution_id(job, frame);

    if (mce_json_parse(frame->blob, &result, &err) != MCE_OK
        || mce_json_type(result) != MCE_JSON_OBJECT)
    {
        fail_protocol(job, "a result that is not a JSON object");
        return;
    }

    if (job->frame == MCE_JOB_REFUSED
        && strcmp(verdict, error_type(job->refusal_code)) != 0)
    {
        fail_protocol(job, "another verdict than the guard's");
        return;
    }

    job->result = result;
    job->verdict = verdict;
    job->step = MCE_JOB_DONE;

    if (mce_json_count(mce_json_get(job->result, "files")) > 0) {
        mce_str_t copy = mce_arena_copy(job->arena, job->result.raw);

        if (copy.len > 0) {
            job->result.raw = copy;
            job->files = mce_json_iter(mce_json_get(job->result, "files"));
            mce_job_next_image(job);
        }
    }
}

/* A later frame about the same write brings its status. */
static void
read_write(mce_job_t *job, const mce_frame_t *frame)
{
    mce_job_write_t write = {
        .number = mce_json_int(mce_json_get(frame->head, "number"), 0),
        .json = mce_json_get(frame->head, "entry").raw,
    };
    size_t end = job->write_count;

    job->write_bytes += write.json.len;

    if (job->write_bytes > MAX_WRITES_BYTES) {
        return;
    }

    while (end > 0 && job->writes[end - 1].number != write.number) {
        end--;
    }

    if (end == 0) {
        mce_job_write_t *writes = mce_arena_grow(
            job->arena, job->writes, job->write_count, sizeof(write));

        if (writes == NULL) {
            job->write_bytes = MAX_WRITES_BYTES + 1;
            return;
        }

        job->writes = writes;
        end = ++job->write_count;
    }

    write.json = mce_arena_copy(job->arena, write.json);
    job->writes[end - 1] = write;
}

static bool
may_have_run(const mce_job_t *job)
{
    return job->step == MCE_JOB_WAIT
           && (job->frame == MCE_JOB_EXECUTE || job->frame == MCE_JOB_CALL);
}

void
mce_job_read(mce_job_t *job, const mce_frame_t *frame)
{
    /* The helper may send no frame while the guard checks a cached script. */
    mce_json_t type = job->step == MCE_JOB_WAIT ? frame->type : (mce_json_t){0};

    if (job->frame == MCE_JOB_READ && mce_json_is(type, "part")) {
        mce_job_read_part(job, frame);

    } else if (mce_json_is(type, "result") && job->result.raw.len == 0) {
        read_result(job, frame);

    } else if (mce_json_is(type, "accepted") && !job->accepted
               && (may_have_run(job) || job->frame == MCE_JOB_GET))
    {
        job->accepted = true;
        read_execution_id(job, frame);

    } else if (mce_json_is(type, "progress") && job->accepted) {
        mce_json_t message = mce_json_get(frame->head, "message");

        job->progress = mce_utf8_head(mce_json_str(message, job->arena),
                                      MAX_PROGRESS_BYTES);

    } else if (mce_json_is(type, "write") && job->accepted) {
        read_write(job, frame);

    } else if (mce_json_is(type, "source") && job->frame == MCE_JOB_FETCH) {
        read_source(job, frame);

    } else {
        fail_protocol(job, "a frame out of turn");
    }
}

int64_t
mce_job_silence_ms(const mce_job_t *job)
{
    const mce_view_limits_t *limits = &job->view->limits;

    if (job->frame == MCE_JOB_GET || job->timeout_seconds > 0) {
        return MCE_MAX_WAIT_MS;
    }

    int64_t run_ms =
        1000 * (limits->timeout_seconds + limits->approval_wait_seconds);

    /* A resume may join an execution that has a longer clock. */
    return job->resume.len > 0 ? MCE_MAX(run_ms, MCE_MAX_WAIT_MS) : run_ms;
}

static void
put_calls(mce_buf_t *out, const mce_job_t *job)
{
    mce_ledger_t ledger = {.arena = MCE_ARENA(4 * MAX_RESULT_BYTES)};

    for (size_t i = 0; i < job->write_count; i++) {
        out->failed |=
            !mce_ledger_add_write(&ledger, (mce_json_t){job->writes[i].json});
    }

    mce_ledger_put(out, "calls", &ledger, 0);
    mce_arena_free(&ledger.arena);
}

static mce_str_t
explain_doubt(const mce_job_t *job, const mce_err_t *err)
{
    /* A run that has not written may not have reached the journal. */
    mce_str_t id = job->write_count == 0 && job->resume.len > 0
                       ? job->resume
                       : mce_str(job->execution_id);
    mce_str_t advice =
        MCE_STR("Check before repeating it (\"mce audit\" lists every write)");

    if (job->frame == MCE_JOB_EXECUTE && id.len > 0) {
        advice = mce_arena_printf(job->arena, MCE_HOW_TO_RESUME,
                                  mce_arena_copy(job->arena, id).data);
    }

    return mce_arena_printf(
        job->arena,
        "%s. The call may have written already: \"calls\" lists %s writes so "
        "far, and one whose status is \"unknown\" may have taken effect. %.*s",
        err->message,
        job->write_bytes > MAX_WRITES_BYTES ? "the first of its" : "its",
        MCE_STR_ARG(advice));
}

void
mce_job_fail(mce_job_t *job, const mce_err_t *err)
{
    mce_auto_buf mce_buf_t json = MCE_BUF(MAX_RESULT_BYTES);
    mce_str_t message = mce_str(err->message);

    /* The result stands without its images, which it has links to. */
    if (job->frame == MCE_JOB_READ && job->result.raw.len > 0) {
        job->step = MCE_JOB_DONE;
        return;
    }

    job->verdict = error_type(err->code);

    if (job->frame == MCE_JOB_REFUSED) {
        job->verdict = error_type(job->refusal_code);
        message = job->refusal;

    } else if (may_have_run(job) && !job->dry_run) {
        message = explain_doubt(job, err);
    }

    mce_json_begin_object(&json, NULL);
    mce_json_put_bool(&json, "success", false);
    mce_json_put_text(&json, "status", "done");
    mce_json_put_null(&json, "data");
    mce_json_put_text(&json, "prints", "");
    mce_json_put_int(&json, "execution_time_ms", 0);
    mce_json_put_null(&json, "cache_id");
    put_calls(&json, job);
    mce_json_put_raw(&json, "warnings", MCE_STR("[]"));
    mce_json_put_str(&json, "error", message);
    mce_json_put_text(
        &json, "error_type",
        mce_code_error_type(mce_code_from_name(mce_str(job->verdict))));
    mce_json_put_bool(&json, "isError", true);
    put_text_if_any(&json, "execution_id", mce_str(job->execution_id));
    mce_json_end_object(&json);

    job->result.raw = mce_arena_copy(job->arena, mce_buf_str(&json));
    job->step = MCE_JOB_DONE;

    if (json.failed || job->result.raw.len == 0) {
        job->verdict = error_type(MCE_E_INTERNAL);
        job->result.raw = MCE_STR(NO_MEMORY);
    }
}
