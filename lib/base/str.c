#include "base/str.h"

#include <endian.h>

mce_str_t
mce_str_trim(mce_str_t s)
{
    while (s.len > 0 && mce_is_space(s.data[0])) {
        s.data++;
        s.len--;
    }

    while (s.len > 0 && mce_is_space(s.data[s.len - 1])) {
        s.len--;
    }

    return s;
}

mce_str_t
mce_str_strip(mce_str_t s, char c)
{
    while (s.len > 0 && s.data[s.len - 1] == c) {
        s.len--;
    }

    return s;
}

int
mce_str_cmp(mce_str_t a, mce_str_t b)
{
    size_t common = MCE_MIN(a.len, b.len);
    int order = common ? memcmp(a.data, b.data, common) : 0;

    return order ? order : (a.len > b.len) - (a.len < b.len);
}

bool
mce_str_eq_nocase(mce_str_t a, mce_str_t b)
{
    if (a.len != b.len) {
        return false;
    }

    for (size_t i = 0; i < a.len; i++) {
        if (mce_to_lower(a.data[i]) != mce_to_lower(b.data[i])) {
            return false;
        }
    }

    return true;
}

bool
mce_str_is_nocase(mce_str_t s, const char *text)
{
    return mce_str_eq_nocase(s, mce_str(text));
}

bool
mce_str_starts_nocase(mce_str_t s, const char *prefix)
{
    return mce_str_is_nocase(mce_str_slice(s, 0, strlen(prefix)), prefix);
}

bool
mce_str_ends(mce_str_t s, const char *suffix)
{
    size_t len = strlen(suffix);

    return len <= s.len
           && mce_str_is(mce_str_slice(s, s.len - len, s.len), suffix);
}

bool
mce_str_is_token(mce_str_t s)
{
    return s.len > 0 && mce_str_is_word(s, "!#$%&'*+-.^_`|~");
}

size_t
mce_str_find(mce_str_t s, mce_str_t needle)
{
    if (needle.len == 0) {
        return 0;
    }

    const char *at =
        s.len ? memmem(s.data, s.len, needle.data, needle.len) : NULL;

    return at ? (size_t) (at - s.data) : MCE_NOT_FOUND;
}

size_t
mce_str_find_char(mce_str_t s, char c)
{
    const char *at = s.len ? memchr(s.data, c, s.len) : NULL;

    return at ? (size_t) (at - s.data) : MCE_NOT_FOUND;
}

/* Sixteen bytes, on which GCC and Clang work at once wherever they can. */
typedef signed char block_t __attribute__((vector_size(16)));

size_t
mce_str_plain_length(mce_str_t s, char a, char b, char c)
{
    size_t len = 0;

    for (; s.len - len >= sizeof(block_t); len += sizeof(block_t)) {
        uint64_t halves[2];
        block_t block;

        memcpy(&block, s.data + len, sizeof(block));

        block_t found =
            (block < ' ') | (block > '~') | (block == (signed char) a)
            | (block == (signed char) b) | (block == (signed char) c);

        memcpy(halves, &found, sizeof(halves));

        if (halves[0] != 0) {
            return len + (size_t) __builtin_ctzll(le64toh(halves[0])) / 8;
        }

        if (halves[1] != 0) {
            return len + 8 + (size_t) __builtin_ctzll(le64toh(halves[1])) / 8;
        }
    }

    while (len < s.len && s.data[len] >= ' ' && s.data[len] <= '~'
           && s.data[len] != a && s.data[len] != b && s.data[len] != c)
    {
        len++;
    }

    return len;
}

bool
mce_str_next(mce_str_t *rest, char separator, mce_str_t *field)
{
    if (rest->len == 0) {
        return false;
    }

    *field = mce_str_slice(*rest, 0, mce_str_find_char(*rest, separator));
    *rest = mce_str_slice(*rest, field->len + 1, rest->len);

    return true;
}

bool
mce_str_to_int(mce_str_t s, int64_t *value)
{
    size_t first = s.len > 0 && s.data[0] == '-';
    int sign = first ? -1 : 1;
    int64_t n = 0;

    if (first == s.len) {
        return false;
    }

    for (size_t i = first; i < s.len; i++) {
        if (!mce_is_digit(s.data[i]) || __builtin_mul_overflow(n, 10, &n)
            || __builtin_add_overflow(n, sign * (s.data[i] - '0'), &n))
        {
            return false;
        }
    }

    *value = n;

    return true;
}

int
mce_str_hex_at(mce_str_t s, size_t at, size_t digits)
{
    int value = 0;

    for (size_t i = at; i < at + digits && value >= 0; i++) {
        int digit = i < s.len ? mce_hex_value(s.data[i]) : -1;

        value = digit >= 0 ? value << 4 | digit : -1;
    }

    return value;
}

bool
mce_str_copy(char *dst, size_t size, mce_str_t s)
{
    bool fits = s.len < size;
    size_t len = fits ? s.len : 0;

    if (len > 0) {
        memcpy(dst, s.data, len);
    }

    dst[len] = '\0';

    return fits;
}

uint64_t
mce_str_hash(mce_str_t s)
{
    uint64_t hash = 0xcbf29ce484222325U;

    for (size_t i = 0; i < s.len; i++) {
        hash = (hash ^ (unsigned char) s.data[i]) * 0x100000001b3U;
    }

    return hash;
}

mce_str_t
mce_utf8_head(mce_str_t s, size_t max_bytes)
{
    if (s.len <= max_bytes) {
        return s;
    }

    size_t end = max_bytes;

    while (end > 0 && max_bytes - end < 3 && (s.data[end] & 0xc0) == 0x80) {
        end--;
    }

    return mce_str_slice(s, 0, end);
}

bool
mce_str_fits_glob(mce_str_t s, mce_str_t glob)
{
    size_t star = MCE_NOT_FOUND; /* the last one passed */
    size_t star_end = 0;         /* of the bytes that it stands for */
    size_t g = 0;

    for (size_t at = 0; at < s.len;) {
        if (g < glob.len && glob.data[g] == '*') {
            star = g++;
            star_end = at;

        } else if (g < glob.len
                   && (glob.data[g] == '?' || glob.data[g] == s.data[at])) {
            g++;
            at++;

        } else if (star != MCE_NOT_FOUND) {
            g = star + 1;
            at = ++star_end;

        } else {
            return false;
        }
    }

    while (g < glob.len && glob.data[g] == '*') {
        g++;
    }

    return g == glob.len;
}

mce_str_t
mce_url_written_path(mce_str_t url)
{
    mce_str_t rest = mce_str_slice(
        url, mce_str_find_char(url, ':') + strlen("://"), url.len);

    return mce_str_slice(rest, mce_str_find_char(rest, '/'), rest.len);
}

mce_str_t
mce_str_word(mce_str_t s, const char *also)
{
    size_t len = 0;

    while (len < s.len
           && (mce_is_alnum(s.data[len])
               || (s.data[len] != '\0' && strchr(also, s.data[len]))))
    {
        len++;
    }

    return mce_str_slice(s, 0, len);
}

bool
mce_str_is_word(mce_str_t s, const char *also)
{
    return mce_str_word(s, also).len == s.len;
}
