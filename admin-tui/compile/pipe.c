#include "compile/pipe.h"

#include <arpa/inet.h>
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"

#define SMALL_BLOB_BYTES (16 << 10)

/* Moves all of "len" bytes, in the direction of "event". */
static int
transfer(const mce_pipe_t *pipe, short event, char *bytes, size_t len,
         mce_err_t *err)
{
    struct pollfd ready = {event == POLLIN ? pipe->in : pipe->out, event, 0};

    while (len > 0) {
        ssize_t n = event == POLLIN ? read(ready.fd, bytes, len)
                                    : write(ready.fd, bytes, len);

        if (n > 0) {
            bytes += n;
            len -= (size_t) n;
            continue;
        }

        if (n == 0 || (errno != EAGAIN && errno != EINTR)) {
            mce_err_set(err, MCE_E_UNAVAILABLE, "the compiler has stopped");
            err->saved_errno = EPIPE;
            return MCE_ERROR;
        }

        int64_t left_ms = pipe->deadline_ms - mce_clock_steady_ms();

        if (errno == EAGAIN
            && (left_ms <= 0 || poll(&ready, 1, (int) left_ms) == 0)) {
            return mce_fail(err, MCE_E_TIMEOUT, "the compiler took too long");
        }
    }

    return MCE_OK;
}

int
mce_pipe_send(const mce_pipe_t *pipe, const char *type,
              const mce_buf_t *members, mce_str_t blob, mce_err_t *err)
{
    mce_auto_buf mce_buf_t frame = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);

    mce_frame_begin(&frame, type);

    if (members != NULL) {
        mce_json_put_raw(&frame, NULL, mce_buf_str(members));
        frame.failed |= members->failed;
    }

    mce_json_end_object(&frame);

    uint32_t prefix[] = {htonl((uint32_t) (frame.len - MCE_FRAME_PREFIX_BYTES)),
                         htonl((uint32_t) blob.len)};

    /* One write wakes the reader once, and there may be thousands of files. */
    if (blob.len <= SMALL_BLOB_BYTES) {
        mce_buf_append(&frame, blob);
        blob = MCE_STR_EMPTY;
    }

    if (mce_buf_check(&frame, "a message", err) != MCE_OK) {
        return MCE_ERROR;
    }

    memcpy(frame.data, prefix, sizeof(prefix));

    if (transfer(pipe, POLLOUT, frame.data, frame.len, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return transfer(pipe, POLLOUT, (char *) blob.data, blob.len, err);
}

int
mce_pipe_send_fault(const mce_pipe_t *pipe, const mce_err_t *fault,
                    mce_err_t *err)
{
    mce_auto_buf mce_buf_t members = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);

    mce_json_put_text(&members, "code", mce_code_name(fault->code));
    mce_json_put_text(&members, "message", fault->message);

    return mce_pipe_send(pipe, "fault", &members, MCE_STR_EMPTY, err);
}

static int
receive_bytes(const mce_pipe_t *pipe, mce_buf_t *out, size_t len,
              mce_err_t *err)
{
    if (len == 0) {
        return MCE_OK;
    }

    char *dest = mce_buf_reserve(out, len);

    if (dest == NULL) {
        return mce_fail(err, MCE_E_LIMIT, "larger than the limit of %zu bytes",
                        out->max_bytes);
    }

    if (transfer(pipe, POLLIN, dest, len, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_commit(out, len);

    return MCE_OK;
}

int
mce_pipe_receive(const mce_pipe_t *pipe, mce_buf_t *text, mce_json_t *head,
                 mce_buf_t *blob, mce_err_t *err)
{
    uint32_t prefix[2] = {0};

    mce_buf_truncate(text, 0);

    if (transfer(pipe, POLLIN, (char *) prefix, sizeof(prefix), err) != MCE_OK
        || receive_bytes(pipe, text, ntohl(prefix[0]), err) != MCE_OK
        || mce_json_parse(mce_buf_str(text), head, err) != MCE_OK
        || receive_bytes(pipe, blob, ntohl(prefix[1]), err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (!mce_json_is(mce_json_get(*head, "type"), "fault")) {
        return MCE_OK;
    }

    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * MCE_PIPE_HEAD_MAX_BYTES);
    mce_str_t code = mce_json_get_str(*head, "code", &arena);
    mce_str_t message = mce_json_get_str(*head, "message", &arena);

    return mce_fail(err, mce_code_from_name(code), "%s", message.data);
}
