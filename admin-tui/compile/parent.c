/* The parent's side.  It believes nothing that the child says. */

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "compile/child.h"
#include "compile/confine.h"

#define DEADLINE_MS      (600 * 1000)
#define REPORT_MAX_BYTES (16 << 20)
#define PIPE_BYTES       (1 << 20)

/*
 * Page faults take a quarter of a compile's time, unless malloc() keeps to one
 * heap that grows in large steps, and in huge pages where there are any.
 */
#define MALLOC_TUNING                                                          \
    "GLIBC_TUNABLES=glibc.malloc.hugetlb=1"                                    \
    ":glibc.malloc.top_pad=0x4000000:glibc.malloc.mmap_threshold=0x2000000"

typedef struct {
    const mce_compile_input_t *input;
    pid_t pid;
    mce_pipe_t pipe;
    size_t sent_bytes; /* of documents */
} parent_t;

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

    mce_process_t process = {
        .program = "/proc/self/exe",
        .argv = (const char *[]){"mce", MCE_CHILD_COMMAND, NULL},
        .env = (char *[]){MALLOC_TUNING, NULL},
        .stdio = {child_in, child_out, STDERR_FILENO},
    };

    return mce_process_start(pid, &process, err) == MCE_OK
               ? MCE_OK
               : mce_wrap(err, "start the compiler");
}

static int
send_document(parent_t *parent, mce_str_t location, mce_err_t *err)
{
    const mce_compile_input_t *input = parent->input;
    mce_auto_buf mce_buf_t document =
        MCE_BUF(MCE_DESCRIPTION_MAX_BYTES - parent->sent_bytes);
    mce_err_t fault;

    if (mce_clock_steady_ms() > parent->pipe.deadline_ms) {
        return mce_fail(err, MCE_E_TIMEOUT,
                        "its documents took over %d s to fetch",
                        DEADLINE_MS / 1000);
    }

    if (input->load(input->load_data, location, &document, &fault) != MCE_OK) {
        return mce_pipe_send_fault(&parent->pipe, &fault, err);
    }

    parent->sent_bytes += document.len;

    return mce_pipe_send(&parent->pipe, "document", NULL,
                         mce_buf_str(&document), err);
}

static int
send_task(parent_t *parent, mce_err_t *err)
{
    const mce_compile_input_t *input = parent->input;
    mce_auto_buf mce_buf_t members = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);

    mce_json_put_int(&members, "kind", input->kind);
    mce_json_put_str(&members, "module", input->module);
    mce_json_put_str(&members, "location", input->location);
    mce_json_put_bool(&members, "read_only", input->read_only);
    mce_json_put_str(&members, "reads", input->reads);
    mce_json_put_raw(&members, "credentials", input->credentials.raw);

    if (mce_pipe_send(&parent->pipe, "compile", &members, input->texts.raw, err)
            != MCE_OK
        || mce_pipe_send(&parent->pipe, "names", NULL, input->names.raw, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    return send_document(parent, input->location, err);
}

static int
converse(parent_t *parent, mce_outputs_t *outputs, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);

    /* A child that has already failed has left its reason to be read. */
    if (send_task(parent, err) != MCE_OK && err->saved_errno != EPIPE) {
        return MCE_ERROR;
    }

    for (size_t part = 0; part < MCE_OUTPUT_COUNT;) {
        mce_buf_t *blob = &outputs->parts[part];
        mce_auto_arena mce_arena_t arena =
            MCE_ARENA(4 * MCE_PIPE_HEAD_MAX_BYTES);
        mce_json_t head;

        blob->max_bytes =
            part == MCE_OUTPUT_REPORT ? REPORT_MAX_BYTES : MCE_OUTPUT_MAX_BYTES;

        if (mce_pipe_receive(&parent->pipe, &text, &head, blob, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

        if (!mce_json_is(mce_json_get(head, "type"), "load")) {
            part++;

        } else if (send_document(
                       parent, mce_json_get_str(head, "location", &arena), err)
                   != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
check(mce_outputs_t *outputs, mce_err_t *err)
{
    mce_json_t names;

    if (mce_catalog_open(&outputs->catalog,
                         mce_buf_str(&outputs->parts[MCE_OUTPUT_CATALOG]), err)
            != MCE_OK
        || mce_json_parse(mce_buf_str(&outputs->parts[MCE_OUTPUT_REPORT]),
                          &outputs->report, err)
               != MCE_OK
        || mce_json_type(outputs->report) != MCE_JSON_OBJECT
        || mce_json_parse(mce_buf_str(&outputs->parts[MCE_OUTPUT_NAMES]),
                          &names, err)
               != MCE_OK
        || mce_json_type(names) != MCE_JSON_ARRAY)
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
    parent_t parent = {.input = input,
                       .pipe = {-1, -1, mce_clock_steady_ms() + DEADLINE_MS}};
    int status = 0;

    mce_outputs_free(outputs);

    int rc = start(&parent.pid, &parent.pipe, err);

    if (rc == MCE_OK) {
        rc = converse(&parent, outputs, err);
        kill(parent.pid, SIGKILL);
        waitpid(parent.pid, &status, 0);
    }

    mce_fd_close(&parent.pipe.in);
    mce_fd_close(&parent.pipe.out);

    if (rc != MCE_OK && err->saved_errno == EPIPE) {
        return mce_fail(
            err, MCE_E_LIMIT, "%s (%s); it may use %d s of CPU and %d MiB",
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
