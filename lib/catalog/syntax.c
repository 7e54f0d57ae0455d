#include "catalog/syntax.h"

#include "base/text.h"
#include "base/utf8.h"

#define KEYWORD_MAX_BYTES 8

static const char keywords[][KEYWORD_MAX_BYTES + 1] = {
    "False",  "None",   "True",    "and",      "as",       "assert", "async",
    "await",  "break",  "class",   "continue", "def",      "del",    "elif",
    "else",   "except", "finally", "for",      "from",     "global", "if",
    "import", "in",     "is",      "lambda",   "nonlocal", "not",    "or",
    "pass",   "raise",  "return",  "try",      "while",    "with",   "yield",
};

bool
mce_syntax_is_keyword(mce_str_t text)
{
    if (text.len == 0 || text.len > KEYWORD_MAX_BYTES) {
        return false;
    }

    for (size_t i = 0; i < MCE_COUNT(keywords); i++) {
        if (keywords[i][0] == text.data[0] && mce_str_is(text, keywords[i])) {
            return true;
        }
    }

    return false;
}

bool
mce_syntax_is_name(mce_str_t text)
{
    return text.len > 0 && mce_str_is_word(text, "_")
           && !mce_is_digit(text.data[0])
           && !(text.len > 1 && text.data[0] == '_' && text.data[1] == '_')
           && !mce_syntax_is_keyword(text);
}

void
mce_syntax_name(mce_buf_t *out, mce_str_t text)
{
    mce_buf_append(out, mce_syntax_is_name(text) ? text : MCE_STR("_"));
}

static void
append_escaped(mce_buf_t *out, mce_str_t text, bool triple_quoted)
{
    while (!out->failed) {
        size_t len = mce_str_plain_length(text, '"', '\\', '\0');

        mce_buf_append(out, (mce_str_t){text.data, len});

        if (len == text.len) {
            break;
        }

        text = mce_str_slice(text, len, text.len);

        uint32_t c = mce_utf8_take(&text);

        /* A quote can close a docstring only with others, or with its end. */
        if (c == '"' && triple_quoted && text.len > 0 && text.data[0] != '"') {
            mce_buf_putc(out, '"');

        } else if (c == '"' || c == '\\') {
            mce_buf_puts(out, c == '"' ? "\\\"" : "\\\\");

        } else if (c == '\n') {
            mce_buf_puts(out, "\\n");

        } else if (mce_text_is_control(c)) {
            mce_buf_printf(out, c < 0x100 ? "\\x%02x" : "\\u%04x", c);

        } else {
            mce_utf8_append(out, c);
        }
    }
}

void
mce_syntax_string(mce_buf_t *out, mce_str_t text)
{
    mce_buf_putc(out, '"');
    append_escaped(out, text, false);
    mce_buf_putc(out, '"');
}

void
mce_syntax_doc_line(mce_buf_t *out, mce_str_t text)
{
    append_escaped(out, text, true);
}

/* Sets "whole" unless the cut falls inside a sentence. */
static mce_str_t
shorten(mce_str_t text, size_t max_bytes, bool *whole)
{
    *whole = true;

    if (text.len <= max_bytes) {
        return text;
    }

    for (size_t at = max_bytes; at > max_bytes / 3; at--) {
        if (mce_is_space(text.data[at]) && text.data[at - 1] == '.'
            && (at < 3 || text.data[at - 3] != '.')) /* not "e.g." */
        {
            return mce_str_slice(text, 0, at);
        }
    }

    size_t limit = max_bytes - MCE_MIN(max_bytes, sizeof("...") - 1);

    *whole = limit == 0;

    for (size_t at = limit; at > limit / 2; at--) {
        if (mce_is_space(text.data[at])) {
            return mce_str_trim(mce_str_slice(text, 0, at));
        }
    }

    return mce_utf8_head(text, limit);
}

void
mce_syntax_brief(mce_buf_t *out, mce_str_t text, size_t max_bytes)
{
    bool whole;

    text = shorten(mce_str_trim(text), max_bytes, &whole);

    while (text.len > 0) {
        size_t len = mce_str_plain_length(text, '\0', '\0', '\0');

        mce_buf_append(out, (mce_str_t){text.data, len});
        text = mce_str_slice(text, len, text.len);

        if (text.len == 0) {
            break;
        }

        uint32_t c = mce_utf8_take(&text);

        if (c == MCE_UTF8_REPLACEMENT) {
            mce_buf_putc(out, '?');

        } else if (mce_text_is_control(c)) {
            mce_buf_putc(out, ' ');
            text = mce_str_trim(text);

        } else {
            mce_utf8_append(out, c);
        }
    }

    if (!whole) {
        mce_buf_puts(out, "...");
    }
}
