/*
 * Whatever a worker says, it is answered in whole frames, and its execution
 * ends with its connection.  Input that starts with a brace is lines, a frame
 * each; any other goes to the socket as it is.
 */

#include <unistd.h>

#include "rig.h"

/* More than a queue, a sandbox and a reply need. */
#define TURNS 4

static void
send_input(int fd, mce_str_t input)
{
    mce_auto_buf mce_buf_t bytes = MCE_BUF(RIG_MAX_BYTES);
    mce_str_t line;

    if (!mce_str_starts(input, "{")) {
        mce_buf_append(&bytes, input);

    } else {
        while (mce_str_next(&input, '\n', &line)) {
            rig_encode(&bytes, line);
        }
    }

    rig_require(write(fd, bytes.data, bytes.len) >= 0, "the socket takes it");
}

static void
check_answers(int fd)
{
    static char bytes[RIG_MAX_BYTES];
    ssize_t len = read(fd, bytes, sizeof(bytes));
    mce_str_t rest = {bytes, (size_t) MCE_MAX(len, 0)};

    while (rest.len > 0) {
        mce_auto_buf mce_buf_t verdict = MCE_BUF(64);
        mce_frame_t frame;
        mce_err_t err;

        rig_require(mce_frame_parse(rest, rest.len, &frame, &err) == MCE_OK,
                    "a worker is sent whole frames");
        rest = mce_str_slice(rest, frame.size, rest.len);

        if (mce_json_is(frame.type, "result")) {
            mce_json_unescape(&verdict, mce_json_get(frame.head, "verdict"));
            rig_check_result(mce_buf_str(&verdict), frame.blob);
            rig_require(rest.len == 0, "nothing follows a result");
        }
    }
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void) argc;
    (void) argv;

    rig_open(MCE_SANDBOX_COLD);

    return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct ucred peer = {.uid = size % 16 == 15 ? 54321 : geteuid()};
    int fds[2];

    rig_require(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, fds) == 0,
                "a socket pair");
    mce_workers_accept(rig_workers, fds[0], &peer);
    send_input(fds[1], (mce_str_t){(const char *) data, size});

    for (int i = 0; i < TURNS; i++) {
        rig_turn();

        if (rig_running() != NULL) {
            rig_say(rig_running(),
                    MCE_STR("{\"type\":\"outcome\",\"success\":true}\t1"));
        }
    }

    check_answers(fds[1]);
    mce_fd_close(&fds[1]);
    rig_turn();
    rig_turn();

    rig_require(mce_executions_count(rig_executions) == 0, "closing cancels");

    return 0;
}
