#include "helper/job.h"

#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>

#include "common/utf8.h"

#define MAX_ARGUMENTS    8
#define MAX_REPORT_BYTES (64 * 1024 * 1024)
#define MAX_STDERR_BYTES (1024 * 1024)
#define READ_BYTES       (16 * 1024)
#define DEADLINE_MS      (10 * 60 * 1000)

typedef struct {
    uv_pipe_t pipe;
    mce_buf_t text;
    mce_job_t *job;
    bool ended;
} output_t;

struct mce_job_s {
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
release(mce_job_t *job)
{
    if (--job->open_handles == 0) {
        mce_buf_free(&job->report.text);
        mce_buf_free(&job->errors.text);
        free(job);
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

    release(output->job);
}

/* The process's handle stays until the child has been reaped. */
void
mce_job_cancel(mce_job_t *job)
{
    job->done = NULL;

    if (!job->exited) {
        (void) uv_process_kill(&job->process, SIGKILL);
    }

    uv_close((uv_handle_t *) &job->report.pipe, on_output_closed);
    uv_close((uv_handle_t *) &job->errors.pipe, on_output_closed);
    uv_close((uv_handle_t *) &job->deadline, on_closed);
}

/* The report stays valid, since memory goes only when the handles have. */
static void
end(mce_job_t *job, mce_json_t report, const mce_err_t *failure)
{
    mce_compiled_pt done = job->done;

    mce_job_cancel(job);
    done(job->data, report, failure);
}

static void
explain_failure(const mce_job_t *job, mce_err_t *err)
{
    mce_str_t said = mce_utf8_tail(mce_str_trim(mce_buf_str(&job->errors.text)),
                                   MCE_ERR_MAX_BYTES - 1);

    if (job->signal != 0) {
        mce_err_set(err, MCE_E_INTERNAL, "\"mce compile\" ended on signal %d",
                    job->signal);

    } else if (said.len > 0) {
        mce_err_set(err, MCE_E_VALIDATION, "%.*s", MCE_STR_ARG(said));

    } else {
        mce_err_set(err, MCE_E_INTERNAL,
                    "\"mce compile\" gave status %" PRId64 " and no report",
                    job->status);
    }
}

static void
end_if_over(mce_job_t *job)
{
    mce_json_t report;
    mce_err_t err;

    if (job->done == NULL || !job->exited || !job->report.ended
        || !job->errors.ended)
    {
        return;
    }

    if (mce_json_parse(mce_buf_str(&job->report.text), &report, &err) == MCE_OK)
    {
        end(job, report, NULL);
        return;
    }

    explain_failure(job, &err);
    end(job, (mce_json_t){0}, &err);
}

static void
on_exited(uv_process_t *process, int64_t status, int signal)
{
    mce_job_t *job = process->data;

    job->exited = true;
    job->status = status;
    job->signal = signal;

    uv_close((uv_handle_t *) process, on_closed);
    end_if_over(job);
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
on_allocate(uv_handle_t *handle, size_t suggested, uv_buf_t *room)
{
    output_t *output = handle->data;

    (void) suggested;

    *room = uv_buf_init(output->job->chunk, READ_BYTES);
}

/* What is over the ceiling is read and dropped, so that the child goes on. */
static void
on_read(uv_stream_t *stream, ssize_t len, const uv_buf_t *room)
{
    output_t *output = stream->data;

    if (len >= 0) {
        mce_buf_append(&output->text, (mce_str_t){room->base, (size_t) len});
        return;
    }

    uv_read_stop(stream);
    output->ended = true;
    end_if_over(output->job);
}

static uv_stdio_container_t
open_output(output_t *output, mce_job_t *job, size_t max_bytes)
{
    output->job = job;
    output->text = MCE_BUF(max_bytes);
    uv_pipe_init(job->deadline.loop, &output->pipe, 0);
    output->pipe.data = output;

    return (uv_stdio_container_t){
        .flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE,
        .data.stream = (uv_stream_t *) &output->pipe,
    };
}

static int
spawn(mce_job_t *job, const mce_helper_t *helper, const char *program,
      const char *const *arguments)
{
    const char *argv[4 + MAX_ARGUMENTS + 1] = {"mce", "compile", "--dir",
                                               helper->paths.dir};

    for (size_t i = 0; i < MAX_ARGUMENTS && arguments[i] != NULL; i++) {
        argv[4 + i] = arguments[i];
    }

    uv_stdio_container_t stdio[] = {
        {.flags = UV_IGNORE},
        open_output(&job->report, job, MAX_REPORT_BYTES),
        open_output(&job->errors, job, MAX_STDERR_BYTES),
    };
    uv_process_options_t options = {
        .exit_cb = on_exited,
        .file = program,
        .args = (char **) argv,
        .cwd = helper->paths.dir,
        .stdio = stdio,
        .stdio_count = MCE_COUNT(stdio),
    };
    int status = uv_spawn(helper->loop, &job->process, &options);

    job->process.data = job;

    return status;
}

mce_job_t *
mce_job_start(mce_helper_t *helper, const char *const *arguments,
              mce_compiled_pt done, void *data, mce_err_t *err)
{
    char program[PATH_MAX];

    if (mce_paths_locate(program, "mce", "../bin", err) != MCE_OK) {
        return NULL;
    }

    mce_job_t *job = calloc(1, sizeof(*job));

    if (job == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    job->done = done;
    job->data = data;
    job->open_handles = 4;
    uv_timer_init(helper->loop, &job->deadline);
    job->deadline.data = job;

    int status = spawn(job, helper, program, arguments);

    if (status != 0) {
        mce_err_set(err, MCE_E_SYSTEM, "run %s: %s", program,
                    uv_strerror(status));
        job->exited = true;
        uv_close((uv_handle_t *) &job->process, on_closed);
        mce_job_cancel(job);
        return NULL;
    }

    uv_read_start((uv_stream_t *) &job->report.pipe, on_allocate, on_read);
    uv_read_start((uv_stream_t *) &job->errors.pipe, on_allocate, on_read);
    uv_timer_start(&job->deadline, on_deadline, DEADLINE_MS, 0);

    return job;
}
