#include "helper/broker/openapi/argument.h"

#include "base/encode.h"

/* Its quotes keep this from standing inside a string. */
#define BYTES_TAG "{\"$mce.bytes\""

#define MAX_REFERENCE_BYTES 80

/* Reads the reference at the start of "text"; gives its length, or 0. */
static size_t
read_reference(mce_str_t text, mce_str_t blob, mce_str_t *bytes)
{
    text = mce_str_slice(text, 0, MAX_REFERENCE_BYTES);

    size_t end = mce_str_find_char(text, '}');
    mce_json_t reference;
    mce_err_t ignored;

    if (!mce_str_starts(text, BYTES_TAG) || end == MCE_NOT_FOUND
        || mce_json_parse(mce_str_slice(text, 0, end + 1), &reference, &ignored)
               != MCE_OK)
    {
        return 0;
    }

    mce_json_iter_t iter = mce_json_iter(mce_json_get(reference, "$mce.bytes"));
    mce_json_t first;
    mce_json_t second;

    if (!mce_json_next(&iter, NULL, &first)
        || !mce_json_next(&iter, NULL, &second)) {
        return 0;
    }

    uint64_t offset = (uint64_t) mce_json_int(first, -1);
    uint64_t len = (uint64_t) mce_json_int(second, -1);

    if (offset > blob.len || len > blob.len - offset) {
        return 0;
    }

    *bytes = mce_str_slice(blob, (size_t) offset, (size_t) (offset + len));

    return end + 1;
}

int
mce_argument_check(mce_json_t value, mce_str_t blob, mce_err_t *err)
{
    mce_str_t rest = value.raw;
    size_t at;

    while ((at = mce_str_find(rest, MCE_STR(BYTES_TAG))) != MCE_NOT_FOUND) {
        mce_str_t bytes;
        size_t len =
            read_reference(mce_str_slice(rest, at, rest.len), blob, &bytes);

        if (len == 0) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "an argument refers to bytes that were not sent");
        }

        rest = mce_str_slice(rest, at + len, rest.len);
    }

    return MCE_OK;
}

bool
mce_argument_upload(mce_json_t value, mce_str_t blob, mce_upload_t *file)
{
    *file = (mce_upload_t){0};

    if (mce_json_type(value) != MCE_JSON_ARRAY) {
        return read_reference(value.raw, blob, &file->bytes) > 0;
    }

    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t content;

    return mce_json_next(&iter, NULL, &file->filename)
           && mce_json_type(file->filename) == MCE_JSON_STRING
           && mce_json_next(&iter, NULL, &content)
           && read_reference(content.raw, blob, &file->bytes) > 0
           && (!mce_json_next(&iter, NULL, &file->media_type)
               || !mce_json_next(&iter, NULL, &content));
}

bool
mce_argument_has_bytes(mce_json_t value)
{
    return mce_str_find(value.raw, MCE_STR(BYTES_TAG)) != MCE_NOT_FOUND;
}

bool
mce_argument_is_container(mce_json_t value)
{
    return mce_json_type(value) >= MCE_JSON_ARRAY
           && !mce_str_starts(value.raw, BYTES_TAG);
}

bool
mce_argument_is_nested(mce_json_t value)
{
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t item;

    while (mce_json_next(&iter, NULL, &item)) {
        if (mce_argument_is_container(item)) {
            return true;
        }
    }

    return false;
}

void
mce_argument_put_json(mce_buf_t *out, mce_json_t value, mce_str_t blob)
{
    mce_str_t rest = value.raw;

    while (rest.len > 0 && !out->failed) {
        size_t at = mce_str_find(rest, MCE_STR(BYTES_TAG));

        mce_buf_append(out, mce_str_slice(rest, 0, at));
        rest = mce_str_slice(rest, at, rest.len);

        mce_str_t bytes;
        size_t len = read_reference(rest, blob, &bytes);

        if (len == 0) {
            mce_buf_append(out, rest);
            return;
        }

        mce_buf_putc(out, '"');
        mce_base64_encode(out, bytes);
        mce_buf_putc(out, '"');
        rest = mce_str_slice(rest, len, rest.len);
    }
}

void
mce_argument_put_text(mce_buf_t *out, mce_json_t value, mce_str_t blob)
{
    mce_str_t bytes;

    if (mce_json_type(value) == MCE_JSON_STRING) {
        mce_json_unescape(out, value);

    } else if (read_reference(value.raw, blob, &bytes) > 0) {
        mce_buf_append(out, bytes);

    } else {
        mce_argument_put_json(out, value, blob);
    }
}
