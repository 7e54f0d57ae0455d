#include "client/client.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/process.h"
#include "base/version.h"

#define REQUEST_MAX_BYTES (16 << 20)
#define FRAME_MAX_BYTES   (256 << 20)
#define READ_BYTES        (256 * 1024)

static void
begin(mce_client_t *client, int fd)
{
    *client = (mce_client_t){
        .fd = fd,
        .last_tag = client->last_tag,
        .input = MCE_BUF_SECRET(FRAME_MAX_BYTES + READ_BYTES),
        .output = MCE_BUF_SECRET(2 * REQUEST_MAX_BYTES),
    };
}

int
mce_client_start_helper(mce_client_t *client, const mce_paths_t *paths,
                        mce_err_t *err)
{
    const char *argv[] = {"mce-helper", "--admin-only", "--dir", paths->dir,
                          NULL};
    char program[PATH_MAX];
    int ends[2];

    if (mce_paths_locate(program, argv[0], "../sbin", err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends)
        == -1)
    {
        return mce_fail_errno(err, "make a socket for %s", program);
    }

    mce_auto_close int theirs = ends[1];
    mce_process_t process = {.program = program,
                             .argv = argv,
                             .env = environ,
                             .stdio = {theirs, STDOUT_FILENO, -1}};

    begin(client, ends[0]);

    return mce_process_start(&client->helper, &process, err);
}

int
mce_client_open(mce_client_t *client, const mce_paths_t *paths, mce_err_t *err)
{
    begin(client, mce_unix_connect(paths->admin_socket, err));

    if (client->fd != -1) {
        return MCE_OK;
    }

    switch (err->saved_errno) {
    case ENOENT:
    case ECONNREFUSED:
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the helper is not running for %s; start mce-helper "
                        "or \"mce up\", or name another folder with --dir",
                        paths->dir);

    case EACCES:
    case EPERM:
        return mce_fail(err, MCE_E_DENIED,
                        "you may not reach %s; use sudo, or get search rights "
                        "to its folders and join the group that "
                        "MCE_ADMIN_GROUP names (mce-admin)",
                        paths->admin_socket);

    default:
        return MCE_ERROR;
    }
}

void
mce_client_close(mce_client_t *client)
{
    mce_fd_close(&client->fd);

    if (client->helper > 0) {
        waitpid(client->helper, NULL, 0);
        client->helper = 0;
    }

    mce_buf_free(&client->input);
    mce_buf_free(&client->output);
    client->taken_bytes = 0;
    client->welcomed = false;
}

mce_buf_t
mce_request_begin(const char *operation)
{
    mce_buf_t request = MCE_BUF_SECRET(REQUEST_MAX_BYTES);

    (void) mce_frame_begin(&request, operation);

    return request;
}

int64_t
mce_client_send(mce_client_t *client, mce_buf_t *request, mce_str_t blob)
{
    mce_json_put_int(request, "version", MCE_ADMIN_PROTOCOL);
    mce_json_put_int(request, "tag", ++client->last_tag);
    mce_frame_end(request, 0, blob);

    client->output.failed |= request->failed;
    mce_buf_append(&client->output, mce_buf_str(request));
    mce_buf_free(request);

    return client->last_tag;
}

short
mce_client_interest(const mce_client_t *client)
{
    bool writing = client->output.len > 0 || client->output.failed;

    return client->welcomed && writing ? POLLIN | POLLOUT : POLLIN;
}

static int
fail_gone(mce_err_t *err)
{
    return mce_fail(err, MCE_E_UNAVAILABLE, "the helper closed the connection");
}

int
mce_client_pump(mce_client_t *client, mce_err_t *err)
{
    if (client->output.failed) {
        return mce_fail(err, MCE_E_LIMIT,
                        "the request is over the limit of %d bytes",
                        REQUEST_MAX_BYTES);
    }

    /* Nothing is said before the welcome.  Reading reports a broken stream. */
    if (client->welcomed && client->output.len > 0) {
        ssize_t sent = send(client->fd, client->output.data, client->output.len,
                            MSG_NOSIGNAL);

        mce_buf_consume(&client->output, sent > 0 ? (size_t) sent : 0);

        if (client->output.len == 0) {
            mce_buf_free(&client->output);
        }
    }

    mce_buf_consume(&client->input, client->taken_bytes);
    client->taken_bytes = 0;

    char *dest = mce_buf_reserve(&client->input, READ_BYTES);

    if (dest == NULL) {
        return mce_buf_check(&client->input, "the helper's answer", err);
    }

    ssize_t len = read(client->fd, dest, READ_BYTES);

    if (len > 0) {
        mce_buf_commit(&client->input, (size_t) len);
        return MCE_OK;
    }

    return len == -1 && (errno == EAGAIN || errno == EINTR) ? MCE_OK
                                                            : fail_gone(err);
}

static void
read_error(mce_err_t *error, mce_json_t head)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(1 << 20);
    mce_str_t code = mce_json_get_str(head, "code", &arena);
    mce_str_t message = mce_json_get_str(head, "message", &arena);

    mce_err_set(error, mce_code_from_name(code), "%s", message.data);
}

static int
read_message(mce_message_t *message, const mce_frame_t *frame, mce_err_t *err)
{
    *message = (mce_message_t){
        .tag = mce_json_get_int(frame->head, "tag"),
        .topics = (unsigned) mce_json_get_int(frame->head, "topics"),
    };

    if (mce_json_is(frame->type, "answer")) {
        message->kind = MCE_MESSAGE_ANSWER;
        return mce_json_parse(frame->blob, &message->answer, err);
    }

    if (mce_json_is(frame->type, "progress")) {
        message->kind = MCE_MESSAGE_PROGRESS;
        message->answer = frame->head;
        return MCE_OK;
    }

    if (mce_json_is(frame->type, "event")) {
        message->kind = MCE_MESSAGE_EVENT;
        return MCE_OK;
    }

    if (mce_json_is(frame->type, "error")) {
        message->kind = MCE_MESSAGE_ERROR;
        read_error(message->tag != 0 ? &message->error : err, frame->head);
        return message->tag != 0 ? MCE_OK : MCE_ERROR;
    }

    if (mce_json_is(frame->type, "welcome")
        && mce_json_get_int(frame->head, "version") == MCE_ADMIN_PROTOCOL)
    {
        message->kind = MCE_MESSAGE_WELCOME;
        return MCE_OK;
    }

    return mce_fail(err, MCE_E_CONFLICT,
                    "the helper is of another version than this program "
                    "(" MCE_VERSION "); restart it");
}

int
mce_client_next(mce_client_t *client, mce_message_t *message, mce_err_t *err)
{
    mce_str_t rest = mce_str_slice(mce_buf_str(&client->input),
                                   client->taken_bytes, client->input.len);
    mce_frame_t frame;
    int status = mce_frame_parse(rest, FRAME_MAX_BYTES, &frame, err);

    if (status != MCE_OK) {
        return status;
    }

    client->taken_bytes += frame.size;

    if (read_message(message, &frame, err) != MCE_OK) {
        return MCE_ERROR;
    }

    client->welcomed |= message->kind == MCE_MESSAGE_WELCOME;

    return MCE_OK;
}

static int
await_input(mce_client_t *client, int64_t deadline_ms, mce_err_t *err)
{
    struct pollfd wanted = {client->fd, mce_client_interest(client), 0};
    int64_t left_ms = deadline_ms - mce_clock_steady_ms();

    if (left_ms <= 0) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the helper does not answer; see its log");
    }

    if (poll(&wanted, 1, (int) MCE_MIN(left_ms, INT_MAX)) == -1
        && errno != EINTR) {
        return mce_fail_errno(err, "wait for the helper");
    }

    return mce_client_pump(client, err);
}

int
mce_client_call(mce_client_t *client, mce_buf_t *request, mce_str_t blob,
                int64_t timeout_ms, mce_json_t *answer, mce_err_t *err)
{
    int64_t deadline_ms = mce_clock_steady_ms() + timeout_ms;
    int64_t tag = mce_client_send(client, request, blob);

    for (;;) {
        mce_message_t message;
        int status = mce_client_next(client, &message, err);

        if (status == MCE_AGAIN) {
            status = await_input(client, deadline_ms, err);

        } else if (status == MCE_OK && message.kind == MCE_MESSAGE_PROGRESS) {
            if (client->progress != NULL) {
                client->progress(client->data, message.answer);
            }

        } else if (status == MCE_OK && message.tag == tag) {
            *answer = message.answer;
            *err = message.error;
            return message.kind == MCE_MESSAGE_ANSWER ? MCE_OK : MCE_ERROR;
        }

        if (status != MCE_OK) {
            return MCE_ERROR;
        }
    }
}

mce_str_t
mce_client_locate(const mce_paths_t *paths, mce_str_t location,
                  mce_arena_t *arena)
{
    mce_str_t given = mce_arena_copy(arena, mce_str_trim(location));
    const char *home = getenv("HOME");
    char real[PATH_MAX];

    if (mce_str_starts(given, "~/") && home != NULL) {
        given = mce_arena_printf(arena, "%s%s", home, given.data + 1);
    }

    /* An absolute path may be a link that the operator means to repoint. */
    if (given.data[0] == '/' || realpath(given.data, real) == NULL) {
        return given;
    }

    size_t dir_len = strlen(paths->dir);
    bool inside =
        mce_str_starts(mce_str(real), paths->dir) && real[dir_len] == '/';

    return mce_arena_copy(arena, mce_str(inside ? real + dir_len + 1 : real));
}
