#include "client/display.h"

#include <inttypes.h>
#include <langinfo.h>
#include <string.h>
#include <time.h>
#include <wchar.h>

#include "base/text.h"
#include "base/utf8.h"

/* Curses keeps no more in one cell, and would drop the rest unseen. */
#define MAX_COMBINING_MARKS 4

bool
mce_display_is_utf8(void)
{
    return strcmp(nl_langinfo(CODESET), "UTF-8") == 0;
}

/* It could hide a difference between two URLs that an admin compares. */
static bool
is_invisible(uint32_t c)
{
    return c == 0xad || c == 0x034f || c == 0x115f || c == 0x1160 || c == 0x180e
           || (c >= 0x200b && c <= 0x200d) || (c >= 0x2060 && c <= 0x206f)
           || c == 0x3164 || c == 0xfeff || c == 0xffa0
           || (c >= 0xfff9 && c <= 0xfffb) || (c >= 0xe0000 && c <= 0xe0fff);
}

static int
width_of(uint32_t c)
{
    return c < 0x80 ? 1 : wcwidth((wchar_t) c);
}

void
mce_display_append(mce_buf_t *out, mce_str_t text, bool multiline)
{
    bool utf8 = mce_display_is_utf8();
    int marks = MAX_COMBINING_MARKS; /* the first has nothing to combine with */

    while (text.len > 0 && !out->failed) {
        uint32_t c = 0;
        size_t len = mce_utf8_decode(text, &c);
        mce_str_t character = mce_str_slice(text, 0, MCE_MAX(len, 1));
        int width = c < 0x80 || (utf8 && !is_invisible(c)) ? width_of(c) : -1;

        text = mce_str_slice(text, character.len, text.len);
        marks = width == 0 ? MCE_MIN(marks, MAX_COMBINING_MARKS) + 1 : 0;

        if (multiline && c == '\t') {
            mce_buf_puts(out, "    ");

        } else if (len == 0 || mce_text_is_control(c)) {
            mce_text_append_inert(out, character, multiline);
            marks = c == '\n' ? MAX_COMBINING_MARKS : 0;

        } else if (width < 0 || marks > MAX_COMBINING_MARKS) {
            mce_buf_printf(out, c > 0xffff ? "\\U%08x" : "\\u%04x", c);

        } else {
            mce_buf_append(out, character);
        }
    }
}

void
mce_display_append_json(mce_buf_t *out, mce_json_t value)
{
    for (mce_str_t rest = value.raw; rest.len > 0 && !out->failed;) {
        uint32_t c = 0;
        size_t len = mce_utf8_decode(rest, &c);

        /* JSON leaves only those from DEL on unescaped, and only in strings. */
        if (c >= 0x7f && mce_text_is_control(c)) {
            mce_buf_printf(out, "\\u%04x", c);

        } else {
            mce_buf_append(out, mce_str_slice(rest, 0, len));
        }

        rest = mce_str_slice(rest, MCE_MAX(len, 1), rest.len);
    }
}

mce_str_t
mce_display_next(mce_str_t text, int *width)
{
    uint32_t c = 0;
    size_t len = mce_utf8_decode(text, &c);

    *width = text.len > 0 ? MCE_MAX(width_of(c), 1) : 0;
    len = MCE_MAX(len, 1);

    while (len < text.len && (text.data[len] & 0x80)) {
        size_t mark = mce_utf8_decode(mce_str_slice(text, len, text.len), &c);

        if (mark == 0 || width_of(c) != 0) {
            break;
        }

        len += mark;
    }

    return mce_str_slice(text, 0, len);
}

int
mce_display_width(mce_str_t text)
{
    int total = 0;

    for (size_t at = 0; at < text.len;) {
        int width = 0;

        at += mce_display_next(mce_str_slice(text, at, text.len), &width).len;
        total += width;
    }

    return total;
}

mce_str_t
mce_display_clip(mce_str_t text, int width)
{
    size_t at = 0;

    while (at < text.len) {
        int needed = 0;
        mce_str_t next =
            mce_display_next(mce_str_slice(text, at, text.len), &needed);

        if (needed > width) {
            break;
        }

        width -= needed;
        at += next.len;
    }

    return mce_str_slice(text, 0, at);
}

void
mce_display_duration(mce_buf_t *out, int64_t duration_ms)
{
    int64_t seconds = duration_ms / 1000;

    if (seconds < 1) {
        mce_buf_printf(out, "%" PRId64 " ms", MCE_MAX(duration_ms, 0));

    } else if (seconds < 60) {
        mce_buf_printf(out, "%" PRId64 ".%" PRId64 " s", seconds,
                       duration_ms % 1000 / 100);

    } else if (seconds < 3600) {
        mce_buf_printf(out, "%" PRId64 "m%02" PRId64 "s", seconds / 60,
                       seconds % 60);

    } else if (seconds < 2 * 86400) {
        mce_buf_printf(out, "%" PRId64 "h%02" PRId64 "m", seconds / 3600,
                       seconds % 3600 / 60);

    } else {
        mce_buf_printf(out, "%" PRId64 "d", seconds / 86400);
    }
}

void
mce_display_span(mce_buf_t *out, int64_t span_ms)
{
    int64_t seconds = MCE_MAX(span_ms, 0) / 1000;

    if (seconds < 100) {
        mce_buf_printf(out, "%" PRId64 "s", seconds);

    } else if (seconds < 100 * 60) {
        mce_buf_printf(out, "%" PRId64 "m", (seconds + 30) / 60);

    } else if (seconds < 2 * 86400) {
        mce_buf_printf(out, "%" PRId64 "h", (seconds + 1800) / 3600);

    } else {
        mce_buf_printf(out, "%" PRId64 "d", (seconds + 43200) / 86400);
    }
}

void
mce_display_time(mce_buf_t *out, int64_t time_ms, int64_t now_ms)
{
    time_t then = (time_t) (time_ms / 1000);
    time_t now = (time_t) (now_ms / 1000);
    struct tm tm;
    struct tm today;
    char text[64];

    if (localtime_r(&then, &tm) == NULL || localtime_r(&now, &today) == NULL) {
        mce_buf_putc(out, '?');
        return;
    }

    bool recent = tm.tm_year == today.tm_year && tm.tm_yday == today.tm_yday;
    size_t len = recent ? strftime(text, sizeof(text), "%H:%M:%S", &tm)
                        : strftime(text, sizeof(text), "%Y-%m-%d %H:%M", &tm);

    mce_buf_append(out, (mce_str_t){text, len});
}
