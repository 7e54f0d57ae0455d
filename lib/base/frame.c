#include "base/frame.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

int
mce_frame_parse(mce_str_t input, size_t max_bytes, mce_frame_t *frame,
                mce_err_t *err)
{
    uint32_t prefix[2];

    *frame = (mce_frame_t){0};

    if (input.len < sizeof(prefix)) {
        return MCE_AGAIN;
    }

    memcpy(prefix, input.data, sizeof(prefix));

    uint64_t head_end = sizeof(prefix) + (uint64_t) ntohl(prefix[0]);
    uint64_t size = head_end + ntohl(prefix[1]);

    if (size > max_bytes) {
        return mce_fail(err, MCE_E_LIMIT,
                        "a frame of %" PRIu64 " bytes is over the limit of %zu",
                        size, max_bytes);
    }

    frame->size = (size_t) size;

    if (input.len < size) {
        return MCE_AGAIN;
    }

    mce_str_t head = mce_str_slice(input, sizeof(prefix), (size_t) head_end);

    if (mce_json_parse(head, &frame->head, err) != MCE_OK) {
        return mce_wrap(err, "a frame's head is not JSON");
    }

    frame->type = mce_json_get(frame->head, "type");
    frame->blob = mce_str_slice(input, (size_t) head_end, frame->size);

    if (mce_json_type(frame->type) != MCE_JSON_STRING) {
        return mce_fail(err, MCE_E_SYNTAX, "a frame has no type");
    }

    return MCE_OK;
}

size_t
mce_frame_begin(mce_buf_t *out, const char *type)
{
    size_t start = out->len;

    mce_buf_append(out, MCE_STR("\0\0\0\0\0\0\0\0"));
    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "type", type);

    return start;
}

void
mce_frame_end(mce_buf_t *out, size_t start, mce_str_t blob)
{
    mce_json_end_object(out);

    size_t head_len = out->len - start - MCE_FRAME_PREFIX_BYTES;

    mce_buf_append(out, blob);

    if (out->failed || head_len > UINT32_MAX || blob.len > UINT32_MAX) {
        out->failed = true;
        return;
    }

    uint32_t prefix[2] = {htonl((uint32_t) head_len),
                          htonl((uint32_t) blob.len)};

    memcpy(out->data + start, prefix, sizeof(prefix));
}

void
mce_frame_extend(mce_buf_t *frame)
{
    uint32_t prefix[2];

    if (frame->failed || frame->len > UINT32_MAX) {
        frame->failed = true;
        return;
    }

    memcpy(prefix, frame->data, sizeof(prefix));
    prefix[1] =
        htonl((uint32_t) (frame->len - sizeof(prefix)) - ntohl(prefix[0]));
    memcpy(frame->data, prefix, sizeof(prefix));
}
