#include "base/text.h"

#include "base/utf8.h"

static uint32_t
utf16_unit(const char *bytes, bool big_endian)
{
    uint32_t first = (unsigned char) bytes[0];
    uint32_t second = (unsigned char) bytes[1];

    return big_endian ? first << 8 | second : second << 8 | first;
}

static int
convert_utf16(mce_buf_t *text, bool big_endian, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = {.max_bytes = text->max_bytes,
                                  .secret = text->secret};
    size_t at = 0;

    while (text->len - at >= 2) {
        uint32_t unit = utf16_unit(text->data + at, big_endian);
        size_t len = 2;

        if ((unit & 0xfc00) == 0xd800 && text->len - at >= 4) {
            uint32_t low = utf16_unit(text->data + at + 2, big_endian);

            if ((low & 0xfc00) == 0xdc00) {
                unit = 0x10000 + ((unit & 0x3ff) << 10) + (low & 0x3ff);
                len = 4;
            }
        }

        if (unit >= 0xd800 && unit <= 0xdfff) {
            break;
        }

        mce_utf8_append(&out, unit);
        at += len;
    }

    if (at != text->len) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "line %zu: broken UTF-16; save the file as UTF-8",
                        mce_text_line(mce_buf_str(&out), out.len));
    }

    if (mce_buf_check(&out, "the text, as UTF-8,", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_t original = *text;

    *text = out;
    out = original;

    return MCE_OK;
}

static void
unify_line_ends(mce_buf_t *text)
{
    size_t to = mce_str_find_char(mce_buf_str(text), '\r');

    if (to == MCE_NOT_FOUND) {
        return;
    }

    for (size_t from = to; from < text->len; from++) {
        if (text->data[from] != '\r') {
            text->data[to++] = text->data[from];

        } else if (text->data[from + 1] != '\n') {
            text->data[to++] = '\n';
        }
    }

    mce_buf_truncate(text, to);
}

int
mce_text_normalize(mce_buf_t *text, mce_err_t *err)
{
    if (text->len >= 2) {
        /* Without a mark, an ASCII first character gives the order away. */
        uint32_t unit = utf16_unit(text->data, true);
        bool big = unit == 0xfeff || (unit != 0 && unit < 0x80);
        bool little = unit == 0xfffe || (unit != 0 && (unit & 0x80ff) == 0);

        if ((big || little) && convert_utf16(text, big, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    while (mce_str_starts(mce_buf_str(text), "\xef\xbb\xbf")) {
        mce_buf_consume(text, 3);
    }

    unify_line_ends(text);

    mce_str_t s = mce_buf_str(text);
    size_t at = mce_str_find_char(s, '\0');

    if (at != MCE_NOT_FOUND) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "line %zu: a NUL byte; this is not UTF-8 text",
                        mce_text_line(s, at));
    }

    at = mce_utf8_find_invalid(s);

    if (at != MCE_NOT_FOUND) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "line %zu: byte 0x%02x is not UTF-8; "
                        "save the file as UTF-8",
                        mce_text_line(s, at), (unsigned char) s.data[at]);
    }

    return MCE_OK;
}

size_t
mce_text_line(mce_str_t text, size_t offset)
{
    size_t line = 1;

    for (size_t i = 0; i < offset && i < text.len; i++) {
        line += text.data[i] == '\n';
    }

    return line;
}

bool
mce_text_is_control(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c <= 0x9f) || c == 0x061c || c == 0x200e
           || c == 0x200f || (c >= 0x2028 && c <= 0x202e)
           || (c >= 0x2066 && c <= 0x2069);
}

void
mce_text_append_inert(mce_buf_t *out, mce_str_t text, bool multiline)
{
    while (text.len > 0) {
        uint32_t c = 0;
        size_t len = mce_utf8_decode(text, &c);

        if (len == 0) {
            mce_buf_printf(out, "\\x%02x", (unsigned char) text.data[0]);
            len = 1;

        } else if (!mce_text_is_control(c)
                   || (multiline && (c == '\n' || c == '\t'))) {
            mce_buf_append(out, mce_str_slice(text, 0, len));

        } else if (c == '\n' || c == '\t') {
            mce_buf_puts(out, c == '\n' ? "\\n" : "\\t");

        } else {
            mce_buf_printf(out, c < 0x80 ? "\\x%02x" : "\\u%04x", c);
        }

        text = mce_str_slice(text, len, text.len);
    }
}
