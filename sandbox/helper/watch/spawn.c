#include "helper/watch/spawn.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "base/utf8.h"

#define MAX_ARGUMENTS    8
#define MAX_REPORT_BYTES (64 * 1024 * 1024)
#define MAX_STDERR_BYTES (1024 * 1024)
#define READ_BYTES       (16 * 1024)
#define DEADLINE_MS      (10 * 60 * 1000)

typedef struct {
    uv_pipe_t pipe;
    mce_buf_t text;
    mce_spawn_t *child;
    bool ended;
} output_t;

struct mce_spawn_s {
    uv_process_t process;
    uv_timer_t deadline;
    output_t report;
    output_t errors;
    unsigned open_handles;

    bool exited;
    int64_t status;
    int signal;

    mce_compiled_pt done; /* NULL once it is over */
    void *data;
    char chunk[READ_BYTES];
};

static void
release(mce_spawn_t *child)
{
    if (--child->open_handles == 0) {
        mce_buf_free(&child->report.text);
        mce_buf_free(&child->errors.text);
        free(child);
    }
}

static void
on_closed(uv_handle_t *handle)
{
    release(handle->data);
}

static void
on_output_closed(uv_handle_t *handle)
{
    output_t *output = handle->data;

    release(output->child);
}

/* The process's handle stays until it has been reaped. */
void
mce_spawn_cancel(mce_spawn_t *child)
{
    child->done = NULL;

    if (!child->exited) {
        (void) uv_process_kill(&child->process, SIGKILL);
    }

    uv_close((uv_handle_t *) &child->report.pipe, on_output_closed);
    uv_close((uv_handle_t *) &child->errors.pipe, on_output_closed);
    uv_close((uv_handle_t *) &child->deadline, on_closed);
}

/* The report stays valid, since memory goes only when the handles have. */
static void
end(mce_spawn_t *child, mce_json_t report, const mce_err_t *failure)
{
    mce_compiled_pt done = child->done;

    mce_spawn_cancel(child);
    done(child->data, report, failure);
}

static void
explain_failure(const mce_spawn_t *child, mce_err_t *err)
{
    mce_str_t said = mce_utf8_tail(
        mce_str_trim(mce_buf_str(&child->errors.text)), MCE_ERR_MAX_BYTES - 1);

    if (child->signal != 0) {
        mce_err_set(err, MCE_E_INTERNAL, "\"mce compile\" ended on signal %d",
                    child->signal);

    } else if (said.len > 0) {
        mce_err_set(err, MCE_E_VALIDATION, "%.*s", MCE_STR_ARG(said));

    } else {
        mce_err_set(err, MCE_E_INTERNAL,
                    "\"mce compile\" gave status %" PRId64 " and no report",
                    child->status);
    }
}

static int
read_report(const mce_spawn_t *child, mce_json_t *report, mce_err_t *err)
{
    if (mce_json_parse(mce_buf_str(&child->report.text), report, err) != MCE_OK)
    {
        explain_failure(child, err);
        return MCE_ERROR;
    }

    mce_json_t error = mce_json_get(*report, "error");
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_REPORT_BYTES);

    if (mce_json_type(error) != MCE_JSON_STRING) {
        return MCE_OK;
    }

    mce_json_unescape(&text, error);

    return mce_fail(err, MCE_E_VALIDATION, "%s", mce_buf_str(&text).data);
}

static void
end_if_over(mce_spawn_t *child)
{
    mce_json_t report;
    mce_err_t err;

    if (child->done == NULL || !child->exited || !child->report.ended
        || !child->errors.ended)
    {
        return;
    }

    if (read_report(child, &report, &err) == MCE_OK) {
        end(child, report, NULL);

    } else {
        end(child, (mce_json_t){0}, &err);
    }
}

static void
on_exited(uv_process_t *process, int64_t status, int signal)
{
    mce_spawn_t *child = process->data;

    child->exited = true;
    child->status = status;
    child->signal = signal;

    uv_close((uv_handle_t *) process, on_closed);
    end_if_over(child);
}

static void
on_deadline(uv_timer_t *timer)
{
    mce_err_t err;

    mce_err_set(&err, MCE_E_TIMEOUT, "\"mce compile\" took over %d s",
                DEADLINE_MS / 1000);
    end(timer->data, (mce_json_t){0}, &err);
}

static void
on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    output_t *output = handle->data;

    (void) suggested;

    *buffer = uv_buf_init(output->child->chunk, READ_BYTES);
}

/* What is over the ceiling is read and dropped, so that the child goes on. */
static void
on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *buffer)
{
    output_t *output = stream->data;

    if (len >= 0) {
        mce_buf_append(&output->text, (mce_str_t){buffer->base, (size_t) len});
        return;
    }

    uv_read_stop(stream);
    output->ended = true;
    end_if_over(output->child);
}

static uv_stdio_container_t
open_output(output_t *output, mce_spawn_t *child, size_t max_bytes)
{
    output->child = child;
    output->text = MCE_BUF(max_bytes);
    uv_pipe_init(child->deadline.loop, &output->pipe, 0);
    output->pipe.data = output;

    return (uv_stdio_container_t){
        .flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE,
        .data.stream = (uv_stream_t *) &output->pipe,
    };
}

static int
launch(mce_spawn_t *child, const mce_context_t *context, const char *program,
       const char *const *arguments)
{
    const char *argv[4 + MAX_ARGUMENTS + 1] = {"mce", "compile", "--dir",
                                               context->paths.dir};

    for (size_t i = 0; i < MAX_ARGUMENTS && arguments[i] != NULL; i++) {
        argv[4 + i] = arguments[i];
    }

    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        open_output(&child->report, child, MAX_REPORT_BYTES),
        open_output(&child->errors, child, MAX_STDERR_BYTES),
    };
    uv_process_options_t options = {
        .exit_cb = on_exited,
        .file = program,
        .args = (char **) argv,
        .cwd = context->paths.dir,
        .stdio = stdio,
        .stdio_count = MCE_COUNT(stdio),
    };
    int status = uv_spawn(context->loop, &child->process, &options);

    child->process.data = child;

    return status;
}

mce_spawn_t *
mce_spawn_start(mce_context_t *context, const char *const *arguments,
                mce_compiled_pt done, void *data, mce_err_t *err)
{
    char program[PATH_MAX];

    if (mce_paths_locate(program, "mce", "../bin", err) != MCE_OK) {
        return NULL;
    }

    mce_spawn_t *child = calloc(1, sizeof(*child));

    if (child == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    child->done = done;
    child->data = data;
    child->open_handles = 4;
    uv_timer_init(context->loop, &child->deadline);
    child->deadline.data = child;

    int status = launch(child, context, program, arguments);

    if (status != 0) {
        mce_err_set(err, MCE_E_SYSTEM, "run %s: %s", program,
                    uv_strerror(status));
        child->exited = true;
        uv_close((uv_handle_t *) &child->process, on_closed);
        mce_spawn_cancel(child);
        return NULL;
    }

    uv_read_start((uv_stream_t *) &child->report.pipe, on_allocate, on_read);
    uv_read_start((uv_stream_t *) &child->errors.pipe, on_allocate, on_read);
    uv_timer_start(&child->deadline, on_deadline, DEADLINE_MS, 0);

    return child;
}
