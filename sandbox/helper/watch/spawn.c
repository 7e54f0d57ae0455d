#include "helper/watch/spawn.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/utf8.h"

#define MAX_ARGUMENTS    8
#define MAX_OUTPUT_BYTES (64 * 1024 * 1024)
#define DEADLINE_MS      (10 * 60 * 1000)

struct mce_spawn_s {
    uv_process_t process;
    uv_timer_t deadline;
    int report_fd; /* its standard output */
    int errors_fd;

    mce_compiled_pt done; /* NULL once it is over */
    void *data;
};

/* A file in memory, which cannot grow.  Only what is written takes space. */
static int
open_output(void)
{
    mce_auto_close int fd =
        memfd_create("mce compile", MFD_CLOEXEC | MFD_ALLOW_SEALING);

    return fd != -1 && ftruncate(fd, MAX_OUTPUT_BYTES) == 0
                   && fcntl(fd, F_ADD_SEALS, F_SEAL_GROW) == 0
               ? mce_fd_take(&fd)
               : -1;
}

/* The child shared the file's offset, so that is how much it wrote. */
static mce_str_t
read_output(int fd, mce_buf_t *text)
{
    off_t len = lseek(fd, 0, SEEK_CUR);
    char *to = len > 0 ? mce_buf_reserve(text, (size_t) len) : NULL;

    if (to != NULL && pread(fd, to, (size_t) len, 0) == len) {
        mce_buf_commit(text, (size_t) len);
    }

    return mce_buf_str(text);
}

static void
on_timer_closed(uv_handle_t *handle)
{
    mce_spawn_t *child = handle->data;

    mce_fd_close(&child->report_fd);
    mce_fd_close(&child->errors_fd);
    free(child);
}

static void
on_process_closed(uv_handle_t *handle)
{
    mce_spawn_t *child = handle->data;

    uv_close((uv_handle_t *) &child->deadline, on_timer_closed);
}

/* The rest is freed when the process has been reaped. */
void
mce_spawn_cancel(mce_spawn_t *child)
{
    child->done = NULL;
    uv_timer_stop(&child->deadline);

    if (uv_is_active((uv_handle_t *) &child->process)) {
        (void) uv_process_kill(&child->process, SIGKILL);
    }
}

static void
end(mce_spawn_t *child, mce_json_t report, const mce_err_t *failure)
{
    mce_compiled_pt done = child->done;

    mce_spawn_cancel(child);
    done(child->data, report, failure);
}

static void
explain_failure(const mce_spawn_t *child, int64_t status, int signal,
                mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_OUTPUT_BYTES);
    mce_str_t said =
        mce_utf8_tail(mce_str_trim(read_output(child->errors_fd, &text)),
                      MCE_ERR_MAX_BYTES - 1);

    if (signal != 0) {
        mce_err_set(err, MCE_E_INTERNAL, "\"mce compile\" ended on signal %d",
                    signal);

    } else if (said.len > 0) {
        mce_err_set(err, MCE_E_VALIDATION, "%.*s", MCE_STR_ARG(said));

    } else {
        mce_err_set(err, MCE_E_INTERNAL,
                    "\"mce compile\" gave status %" PRId64 " and no report",
                    status);
    }
}

static void
on_exited(uv_process_t *process, int64_t status, int signal)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_OUTPUT_BYTES);
    mce_auto_buf mce_buf_t why = MCE_BUF(MAX_OUTPUT_BYTES);
    mce_spawn_t *child = process->data;
    mce_json_t report;
    mce_err_t err;

    uv_close((uv_handle_t *) process, on_process_closed);

    if (child->done == NULL) {
        return;
    }

    if (mce_json_parse(read_output(child->report_fd, &text), &report, &err)
        != MCE_OK)
    {
        explain_failure(child, status, signal, &err);

    } else if (mce_json_type(mce_json_get(report, "error")) == MCE_JSON_STRING)
    {
        mce_json_unescape(&why, mce_json_get(report, "error"));
        mce_err_set(&err, MCE_E_VALIDATION, "%s", mce_buf_str(&why).data);

    } else {
        end(child, report, NULL);
        return;
    }

    end(child, (mce_json_t){0}, &err);
}

static void
on_deadline(uv_timer_t *timer)
{
    mce_err_t err;

    mce_err_set(&err, MCE_E_TIMEOUT, "\"mce compile\" took over %d s",
                DEADLINE_MS / 1000);
    end(timer->data, (mce_json_t){0}, &err);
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
        {.flags = UV_INHERIT_FD, .data.fd = child->report_fd},
        {.flags = UV_INHERIT_FD, .data.fd = child->errors_fd},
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

    mce_auto_close int report_fd = open_output();
    mce_auto_close int errors_fd = open_output();
    mce_spawn_t *child =
        report_fd != -1 && errors_fd != -1 ? malloc(sizeof(*child)) : NULL;

    if (child == NULL) {
        (void) mce_fail_errno(err, "run %s", program);
        return NULL;
    }

    *child = (mce_spawn_t){.report_fd = mce_fd_take(&report_fd),
                           .errors_fd = mce_fd_take(&errors_fd),
                           .done = done,
                           .data = data};
    uv_timer_init(context->loop, &child->deadline);
    child->deadline.data = child;

    int status = launch(child, context, program, arguments);

    if (status != 0) {
        mce_err_set(err, MCE_E_SYSTEM, "run %s: %s", program,
                    uv_strerror(status));
        uv_close((uv_handle_t *) &child->process, on_process_closed);
        return NULL;
    }

    uv_timer_start(&child->deadline, on_deadline, DEADLINE_MS, 0);

    return child;
}
