#include "helper/backend/attach.h"

#include <arpa/inet.h>
#include <string.h>

#define CHUNK_HEAD_BYTES 8

enum {
    STREAM_STDOUT = 1,
    STREAM_STDERR = 2,
    STREAM_ENGINE_ERROR = 3
};

static mce_str_t
take(mce_str_t *input, size_t len)
{
    mce_str_t taken = mce_str_slice(*input, 0, len);

    *input = mce_str_slice(*input, taken.len, input->len);

    return taken;
}

static int
check_response(mce_str_t head, mce_err_t *err)
{
    mce_str_t line;

    (void) mce_str_next(&head, '\n', &line);
    line = mce_str_trim(line);

    /* An engine that ignores "Upgrade" says 200, and sends the same stream. */
    mce_str_t status = mce_str_slice(line, sizeof("HTTP/1.1") - 1, line.len);

    if (!mce_str_starts(line, "HTTP/1.")
        || !(mce_str_starts(status, " 101") || mce_str_starts(status, " 200")))
    {
        line = mce_str_slice(line, 0, 80);

        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the engine answered \"attach\" with \"%.*s\"",
                        MCE_STR_ARG(line));
    }

    while (mce_str_next(&head, '\n', &line)) {
        if (mce_str_starts_nocase(line, "transfer-encoding:")) {
            return mce_fail(err, MCE_E_UNAVAILABLE,
                            "a proxy in front of the engine re-encodes "
                            "\"attach\"; it must pass \"Upgrade: tcp\"");
        }
    }

    return MCE_OK;
}

static int
read_response(mce_attach_t *attach, mce_str_t *input, mce_err_t *err)
{
    while (input->len > 0) {
        if (attach->held_len == sizeof(attach->held)) {
            return mce_fail(err, MCE_E_UNAVAILABLE,
                            "the head of the engine's answer to \"attach\" is "
                            "over %d bytes",
                            MCE_ATTACH_MAX_HEAD_BYTES);
        }

        attach->held[attach->held_len++] = take(input, 1).data[0];

        mce_str_t head = {attach->held, attach->held_len};

        if (mce_str_ends(head, "\r\n\r\n")) {
            attach->held_len = 0;
            return check_response(head, err);
        }
    }

    return MCE_AGAIN;
}

static int
read_chunk_head(mce_attach_t *attach, mce_str_t *input, mce_err_t *err)
{
    mce_str_t part = take(input, CHUNK_HEAD_BYTES - attach->held_len);
    uint32_t words[2];

    memcpy(attach->held + attach->held_len, part.data, part.len);
    attach->held_len += part.len;

    if (attach->held_len < CHUNK_HEAD_BYTES) {
        return MCE_OK;
    }

    memcpy(words, attach->held, sizeof(words));
    attach->held_len = 0;
    attach->chunk_left = ntohl(words[1]);

    switch (ntohl(words[0])) {
    case STREAM_STDOUT << 24:
        attach->stream = MCE_ATTACH_STDOUT;
        return MCE_OK;

    case STREAM_STDERR << 24:
    case STREAM_ENGINE_ERROR << 24:
        attach->stream = MCE_ATTACH_STDERR;
        return MCE_OK;

    default:
        return mce_fail(err, MCE_E_EXECUTION,
                        "the engine sent a chunk of no known stream");
    }
}

int
mce_attach_next(mce_attach_t *attach, mce_str_t *input,
                mce_attach_event_t *event, mce_err_t *err)
{
    if (!attach->opened) {
        int rc = read_response(attach, input, err);

        attach->opened = rc == MCE_OK;
        *event = (mce_attach_event_t){MCE_ATTACH_OPENED, MCE_STR_EMPTY};

        return rc;
    }

    while (input->len > 0 && attach->chunk_left == 0) {
        if (read_chunk_head(attach, input, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    if (input->len == 0) {
        return MCE_AGAIN;
    }

    event->kind = attach->stream;
    event->bytes = take(input, attach->chunk_left);
    attach->chunk_left -= (uint32_t) event->bytes.len;

    return MCE_OK;
}
