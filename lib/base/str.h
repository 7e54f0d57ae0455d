/* Byte strings as pointer and length.  Nothing here allocates. */

#ifndef MCE_STR_H
#define MCE_STR_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/* A borrowed slice.  It may hold NUL and need not end with one. */
typedef struct {
    const char *data;
    size_t len;
} mce_str_t;

/* clang-format off */
#define MCE_STR(literal)       ((mce_str_t) { "" literal, sizeof(literal) - 1 })
#define MCE_STR_INIT(literal)  { "" literal, sizeof(literal) - 1 }
#define MCE_STR_EMPTY          MCE_STR("")

/* The two arguments of a "%.*s" conversion. */
#define MCE_STR_ARG(s)         (int) (s).len, (s).len ? (s).data : ""

#define MCE_COUNT(array)       (sizeof(array) / sizeof((array)[0]))
#define MCE_MIN(a, b)          ((a) < (b) ? (a) : (b))
#define MCE_MAX(a, b)          ((a) > (b) ? (a) : (b))
#define MCE_PRINTF(fmt, args)  __attribute__((format(printf, fmt, args)))
#define MCE_NOT_FOUND          SIZE_MAX
/* clang-format on */

/* NULL gives the empty string. */
static inline mce_str_t
mce_str(const char *text)
{
    return text ? (mce_str_t){text, strlen(text)} : MCE_STR_EMPTY;
}

/* Bytes [start, end), both clamped to the string. */
static inline mce_str_t
mce_str_slice(mce_str_t s, size_t start, size_t end)
{
    if (s.data == NULL) {
        return MCE_STR_EMPTY;
    }

    end = MCE_MIN(end, s.len);
    start = MCE_MIN(start, end);

    return (mce_str_t){s.data + start, end - start};
}

static inline bool
mce_str_eq(mce_str_t a, mce_str_t b)
{
    return a.len == b.len && (a.len == 0 || memcmp(a.data, b.data, a.len) == 0);
}

static inline bool
mce_str_is(mce_str_t s, const char *text)
{
    return mce_str_eq(s, mce_str(text));
}

static inline bool
mce_str_starts(mce_str_t s, const char *prefix)
{
    return mce_str_is(mce_str_slice(s, 0, strlen(prefix)), prefix);
}

/* Without leading and trailing ASCII white space. */
mce_str_t mce_str_trim(mce_str_t s);

int mce_str_cmp(mce_str_t a, mce_str_t b);
bool mce_str_eq_nocase(mce_str_t a, mce_str_t b);
bool mce_str_is_nocase(mce_str_t s, const char *text);
bool mce_str_starts_nocase(mce_str_t s, const char *prefix);
bool mce_str_ends(mce_str_t s, const char *suffix);

/* In "glob", "*" stands for any bytes, and "?" for any one. */
bool mce_str_fits_glob(mce_str_t s, mce_str_t glob);

/* Of a URL without a query: its path as it is written, which may be empty. */
mce_str_t mce_url_written_path(mce_str_t url);

/* A token of HTTP, as a header's name must be (RFC 9110, 5.6.2). */
bool mce_str_is_token(mce_str_t s);

/* The offset of the first match, or MCE_NOT_FOUND. */
size_t mce_str_find(mce_str_t s, mce_str_t needle);
size_t mce_str_find_char(mce_str_t s, char c);

/* What comes before the first "c"; all of it if there is none. */
static inline mce_str_t
mce_str_before(mce_str_t s, char c)
{
    return mce_str_slice(s, 0, mce_str_find_char(s, c));
}

/* Without any "c" at its end. */
mce_str_t mce_str_strip(mce_str_t s, char c);

/* The letters, digits and characters of "also" that it starts with. */
mce_str_t mce_str_word(mce_str_t s, const char *also);

/* Whether it has only those. */
bool mce_str_is_word(mce_str_t s, const char *also);

/* The length of the leading printable ASCII, up to any of three characters. */
size_t mce_str_plain_length(mce_str_t s, char a, char b, char c);

/*
 * Moves the text before the next separator from "rest" to "field".  Returns
 * false once "rest" is empty, so a trailing separator adds no field.
 */
bool mce_str_next(mce_str_t *rest, char separator, mce_str_t *field);

/* A whole decimal number with an optional minus sign; false on overflow. */
bool mce_str_to_int(mce_str_t s, int64_t *value);

/* The value of so many hexadecimal digits, seven at most, or -1. */
int mce_str_hex_at(mce_str_t s, size_t at, size_t digits);

/* Copies and terminates; false, and an empty "dst", if it does not fit. */
bool mce_str_copy(char *dst, size_t size, mce_str_t s);

/* FNV-1a, for tables.  It is no defence against chosen input. */
uint64_t mce_str_hash(mce_str_t s);

/* Character classes that do not depend on the locale. */

static inline bool
mce_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool
mce_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool
mce_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool
mce_is_alnum(char c)
{
    return mce_is_digit(c) || mce_is_upper(c) || mce_is_lower(c);
}

static inline bool
mce_is_space(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

static inline char
mce_to_lower(char c)
{
    return (char) (mce_is_upper(c) ? c | 0x20 : c);
}

static inline char
mce_to_upper(char c)
{
    return (char) (mce_is_lower(c) ? c & ~0x20 : c);
}

/* The value of a hexadecimal digit, or -1. */
static inline int
mce_hex_value(char c)
{
    if (mce_is_digit(c)) {
        return c - '0';
    }

    c = mce_to_lower(c);

    return c >= 'a' && c <= 'f' ? c - 'a' + 10 : -1;
}

/* At most "max_bytes" from the start or the end, in whole characters. */
mce_str_t mce_utf8_head(mce_str_t s, size_t max_bytes);

#endif /* MCE_STR_H */
