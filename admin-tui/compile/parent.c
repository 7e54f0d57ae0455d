/* The parent's side.  It believes nothing that the child says. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/clock.h"
#include "common/file.h"
#include "compile/child.h"
#include "compile/confine.h"

#define DEADLINE_MS       (600 * 1000)
#define MESSAGE_MAX_BYTES (1 << 20)
#define REPORT_MAX_BYTES  (16 << 20)
#define PIPE_BYTES        (1 << 20)

static int
spawn(pid_t *pid, int in, int out, mce_err_t *err)
{
    posix_spawn_file_actions_t actions;
    char *const argv[] = {"mce", MCE_CHILD_COMMAND, NULL};
    char *const no_environment[] = {NULL};

    if (posix_spawn_file_actions_init(&actions) != 0) {
        return mce_fail_memory(err);
    }

    int rc = posix_spawn_file_actions_adddup2(&actions, in, STDIN_FILENO);

    if (rc == 0) {
        rc = posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    }

    if (rc == 0) {
        rc = posix_spawn(pid, "/proc/self/exe", &actions, NULL, argv,
                         no_environment);
    }

    posix_spawn_file_actions_destroy(&actions);
    errno = rc;

    return rc == 0 ? MCE_OK : mce_fail_errno(err, "start the compiler");
}

/* Our end does not block, so that the deadline holds; the child's does. */
static int
open_pipe(int *ours, int *theirs, bool we_read)
{
    int ends[2];

    if (pipe2(ends, O_CLOEXEC) == -1) {
        return -1;
    }

    *ours = ends[we_read ? 0 : 1];
    *theirs = ends[we_read ? 1 : 0];
    (void) fcntl(*ours, F_SETPIPE_SZ, PIPE_BYTES);

    return fcntl(*ours, F_SETFL, O_NONBLOCK);
}

static int
start(pid_t *pid, mce_pipe_t *pipe, mce_err_t *err)
{
    mce_auto_close int child_in = -1;
    mce_auto_close int child_out = -1;

    if (open_pipe(&pipe->out, &child_in, false) == -1
        || open_pipe(&pipe->in, &child_out, true) == -1)
    {
        return mce_fail_errno(err, "make pipes for the compiler");
    }

    return spawn(pid, child_in, child_out, err);
}

static int
serve_load(const mce_pipe_t *pipe, const mce_compile_input_t *input,
           mce_json_t request, size_t *budget, mce_err_t *err)
{
    size_t wanted =
        (size_t) mce_json_int(mce_json_get(request, "max_bytes"), 0);
    mce_auto_buf mce_buf_t document = MCE_BUF(MCE_MIN(wanted, *budget));
    mce_auto_buf mce_buf_t location = MCE_BUF(MESSAGE_MAX_BYTES);
    mce_err_t fault;

    if (mce_clock_steady_ms() > pipe->deadline_ms) {
        return mce_fail(err, MCE_E_TIMEOUT,
                        "its documents took over %d s to fetch",
                        DEADLINE_MS / 1000);
    }

    mce_json_unescape(&location, mce_json_get(request, "location"));

    if (input->load(input->load_data, mce_buf_str(&location), &document, &fault)
        != MCE_OK)
    {
        return mce_pipe_send_fault(pipe, &fault, err);
    }

    *budget -= document.len;

    return mce_pipe_send(pipe, "document", NULL, mce_buf_str(&document), err);
}

static int
converse(const mce_pipe_t *pipe, const mce_compile_input_t *input,
         mce_outputs_t *outputs, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MESSAGE_MAX_BYTES);
    size_t budget = MCE_DESCRIPTION_MAX_BYTES;

    mce_json_put_str(&text, "module", input->module);
    mce_json_put_str(&text, "location", input->location);
    mce_json_put_bool(&text, "read_only", input->read_only);
    mce_json_put_raw(&text, "credentials", input->credentials.raw);

    /* A child that has already failed has left its reason to be read. */
    if (mce_pipe_send(pipe, "compile", &text, input->texts.raw, err) != MCE_OK
        && err->saved_errno != EPIPE)
    {
        return MCE_ERROR;
    }

    for (size_t part = 0; part < MCE_OUTPUT_COUNT;) {
        mce_buf_t *blob = &outputs->parts[part];
        mce_json_t head;

        blob->max_bytes =
            part == MCE_OUTPUT_REPORT ? REPORT_MAX_BYTES : MCE_OUTPUT_MAX_BYTES;

        if (mce_pipe_receive(pipe, &text, &head, blob, err) != MCE_OK) {
            return MCE_ERROR;
        }

        if (!mce_json_is(mce_json_get(head, "type"), "load")) {
            part++;

        } else if (serve_load(pipe, input, head, &budget, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
check(mce_outputs_t *outputs, mce_err_t *err)
{
    if (mce_catalog_open(&outputs->catalog,
                         mce_buf_str(&outputs->parts[MCE_OUTPUT_CATALOG]), err)
            != MCE_OK
        || mce_json_parse(mce_buf_str(&outputs->parts[MCE_OUTPUT_REPORT]),
                          &outputs->report, err)
               != MCE_OK
        || mce_json_type(outputs->report) != MCE_JSON_OBJECT)
    {
        return mce_fail(err, MCE_E_INTERNAL,
                        "the compiler's output is damaged");
    }

    return MCE_OK;
}

int
mce_child_compile(const mce_compile_input_t *input, mce_outputs_t *outputs,
                  mce_err_t *err)
{
    mce_pipe_t pipe = {-1, -1, mce_clock_steady_ms() + DEADLINE_MS};
    pid_t pid = -1;
    int status = 0;

    mce_outputs_free(outputs);

    int rc = start(&pid, &pipe, err);

    if (rc == MCE_OK) {
        rc = converse(&pipe, input, outputs, err);
        kill(pid, SIGKILL);
        waitpid(pid, &status, 0);
    }

    mce_fd_close(&pipe.in);
    mce_fd_close(&pipe.out);

    if (rc != MCE_OK && err->saved_errno == EPIPE) {
        return mce_fail(
            err, MCE_E_LIMIT, "%s (%s); it may use %d s of CPU and %d MB",
            err->message,
            WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it exited",
            MCE_CONFINE_CPU_SECONDS, MCE_CONFINE_MEMORY_MB);
    }

    return rc == MCE_OK ? check(outputs, err) : MCE_ERROR;
}

void
mce_outputs_free(mce_outputs_t *outputs)
{
    for (size_t i = 0; i < MCE_OUTPUT_COUNT; i++) {
        mce_buf_free(&outputs->parts[i]);
    }

    *outputs = (mce_outputs_t){0};
}
