/* Text for a terminal: made inert, measured and clipped in columns. */

#ifndef MCE_DISPLAY_H
#define MCE_DISPLAY_H

#include "base/json.h"

/* What text means.  The console chooses how that looks. */
typedef enum {
    MCE_TONE_PLAIN,
    MCE_TONE_DIM,
    MCE_TONE_STRONG,
    MCE_TONE_HEADING,
    MCE_TONE_ACCENT,
    MCE_TONE_GOOD,
    MCE_TONE_WARNING,
    MCE_TONE_BAD,
    MCE_TONE_KEYWORD,
    MCE_TONE_STRING,
    MCE_TONE_NUMBER,
    MCE_TONE_SELECTED,
    MCE_TONE_INPUT,
    MCE_TONE_ATTENTION,
    MCE_TONE_ALARM,
    MCE_TONE_COUNT
} mce_tone_t;

/* Whether the locale's characters are UTF-8.  If not, only ASCII is shown. */
bool mce_display_is_utf8(void);

/*
 * The one way from foreign text to a terminal.  Controls, bidirectional
 * overrides, invisible characters, malformed bytes and whatever the locale
 * cannot show are spelled out, as \x1b or \u202e.  With "multiline", LF passes
 * and a tab becomes blanks.  Text that has been through it is left as it is.
 */
void mce_display_append(mce_buf_t *out, mce_str_t text, bool multiline);

/* JSON with the same value and no control character but blanks. */
void mce_display_append_json(mce_buf_t *out, mce_json_t value);

/* These take text from mce_display_append(). */

/* The first character, with its combining marks. */
mce_str_t mce_display_next(mce_str_t text, int *width);
int mce_display_width(mce_str_t text);

/* As much of the start as fits. */
mce_str_t mce_display_clip(mce_str_t text, int width);

/* "850 ms", "4.2 s", "3m07s", "5h12m", "12d" */
void mce_display_duration(mce_buf_t *out, int64_t duration_ms);

/* In whole units, for what is counted as one watches: "4s", "3m", "5h". */
void mce_display_span(mce_buf_t *out, int64_t span_ms);

/* Local time; without the date if that is today's. */
void mce_display_time(mce_buf_t *out, int64_t time_ms, int64_t now_ms);

#endif /* MCE_DISPLAY_H */
