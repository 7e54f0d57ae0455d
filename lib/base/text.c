#include "base/text.h"

#include <iconv.h>

#include "base/utf8.h"

const char *
mce_text_utf16_of(mce_str_t bytes)
{
    return mce_str_starts(bytes, "\xff\xfe")   ? "UTF-16LE"
           : mce_str_starts(bytes, "\xfe\xff") ? "UTF-16BE"
                                               : NULL;
}

int
mce_text_convert(mce_buf_t *text, const char *from, const char *to,
                 mce_err_t *err)
{
    /* Between UTF-8 and UTF-16, nothing grows to more than twice its size. */
    size_t in_left = text->len;
    size_t out_left = 2 * in_left;
    mce_auto_buf mce_buf_t out = {.max_bytes = out_left,
                                  .secret = text->secret};
    char *in = text->data;
    char *at = mce_buf_reserve(&out, out_left);
    iconv_t converter = at != NULL ? iconv_open(to, from) : NULL;

    if (at == NULL || (intptr_t) converter == -1) {
        return mce_fail_errno(err, "convert from %s to %s", from, to);
    }

    (void) iconv(converter, &in, &in_left, &at, &out_left);
    iconv_close(converter);
    mce_buf_commit(&out, (size_t) (at - out.data));

    if (in_left > 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "line %zu: broken %.6s; save the file as UTF-8",
                        mce_text_line(mce_buf_str(&out), out.len), from);
    }

    mce_buf_truncate(text, 0);
    mce_buf_append(text, mce_buf_str(&out));

    return mce_buf_check(text, "the converted text", err);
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
    const char *utf16 = mce_text_utf16_of(mce_buf_str(text));

    if (utf16 != NULL && mce_text_convert(text, utf16, "UTF-8", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    while (mce_str_starts(mce_buf_str(text), "\xef\xbb\xbf")) {
        mce_buf_consume(text, 3);
    }

    unify_line_ends(text);

    mce_str_t s = mce_buf_str(text);
    size_t at = mce_str_find_char(s, '\0');

    /* In UTF-16, one of the two bytes of an ASCII character is zero. */
    if (at < 2 && utf16 == NULL) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "line 1: this seems to be UTF-16 without a byte order "
                        "mark; save the file as UTF-8");
    }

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
