#include "base/utf8.h"

#include <string.h>

static bool
is_continuation(char c)
{
    return ((unsigned char) c & 0xc0) == 0x80;
}

static bool
is_character(uint32_t code_point)
{
    return code_point < 0xd800
           || (code_point > 0xdfff && code_point <= 0x10ffff);
}

size_t
mce_utf8_decode(mce_str_t s, uint32_t *code_point)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};

    if (s.len == 0) {
        return 0;
    }

    unsigned char lead = (unsigned char) s.data[0];

    if (lead < 0x80) {
        *code_point = lead;
        return 1;
    }

    size_t len = 2 + (size_t) (lead >= 0xe0) + (size_t) (lead >= 0xf0);

    if (lead < 0xc2 || lead > 0xf4 || len > s.len) {
        return 0;
    }

    uint32_t value = lead & (0x7fU >> len);

    for (size_t i = 1; i < len; i++) {
        if (!is_continuation(s.data[i])) {
            return 0;
        }

        value = value << 6 | ((unsigned char) s.data[i] & 0x3fU);
    }

    if (value < smallest[len] || !is_character(value)) {
        return 0;
    }

    *code_point = value;

    return len;
}

uint32_t
mce_utf8_take(mce_str_t *text)
{
    uint32_t c = MCE_UTF8_REPLACEMENT;
    size_t len = mce_utf8_decode(*text, &c);

    *text = mce_str_slice(*text, MCE_MAX(len, 1), text->len);

    return c;
}

size_t
mce_utf8_encode(char out[4], uint32_t code_point)
{
    if (code_point < 0x80) {
        out[0] = (char) code_point;
        return 1;
    }

    if (!is_character(code_point)) {
        code_point = MCE_UTF8_REPLACEMENT;
    }

    size_t len =
        2 + (size_t) (code_point >= 0x800) + (size_t) (code_point >= 0x10000);

    for (size_t i = len - 1; i > 0; i--) {
        out[i] = (char) (0x80 | (code_point & 0x3f));
        code_point >>= 6;
    }

    out[0] = (char) ((0xf00U >> len) | code_point);

    return len;
}

void
mce_utf8_append(mce_buf_t *out, uint32_t code_point)
{
    char bytes[4];

    mce_buf_append(out, (mce_str_t){bytes, mce_utf8_encode(bytes, code_point)});
}

static int
escaped_unit(mce_str_t s, size_t at)
{
    return mce_str_starts(mce_str_slice(s, at, s.len), "\\u")
               ? mce_str_hex_at(s, at + 2, 4)
               : -1;
}

size_t
mce_utf16_unescape(mce_str_t s, uint32_t *code_point)
{
    int high = escaped_unit(s, 0);
    int low = high >> 10 == 0x36 ? escaped_unit(s, 6) : -1;
    bool pair = low >> 10 == 0x37;

    *code_point =
        pair ? 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff) : high;

    return high < 0 ? 0 : pair ? 12 : 6;
}

size_t
mce_utf8_find_invalid(mce_str_t s)
{
    size_t at = 0;

    while (at < s.len) {
        uint64_t word;

        if (s.len - at >= sizeof(word)) {
            memcpy(&word, s.data + at, sizeof(word));

            if ((word & 0x8080808080808080U) == 0) {
                at += sizeof(word);
                continue;
            }
        }

        uint32_t code_point;
        size_t len =
            mce_utf8_decode((mce_str_t){s.data + at, s.len - at}, &code_point);

        if (len == 0) {
            return at;
        }

        at += len;
    }

    return MCE_NOT_FOUND;
}

mce_str_t
mce_utf8_tail(mce_str_t s, size_t max_bytes)
{
    if (s.len <= max_bytes) {
        return s;
    }

    size_t first = s.len - max_bytes;
    size_t start = first;

    while (start < s.len && start - first < 3 && is_continuation(s.data[start]))
    {
        start++;
    }

    return mce_str_slice(s, start, s.len);
}
