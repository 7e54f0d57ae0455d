#include "client/highlight.h"

#include "base/wildcard.h"
#include "catalog/syntax.h"

static bool
is_word(char c)
{
    return mce_is_alnum(c) || c == '_' || (c & 0x80);
}

static size_t
word_length(mce_str_t text)
{
    bool number = mce_is_digit(text.data[0]);
    size_t len = 1;

    while (len < text.len
           && (is_word(text.data[len]) || (number && text.data[len] == '.')))
    {
        len++;
    }

    return len;
}

/* An unclosed string ends with its line, unless it has triple quotes. */
static size_t
string_length(mce_str_t text)
{
    bool triple = mce_str_starts(text, "\"\"\"") || mce_str_starts(text, "'''");
    mce_str_t quote = mce_str_slice(text, 0, triple ? 3 : 1);

    for (size_t at = quote.len; at < text.len; at++) {
        if (text.data[at] == '\\') {
            at++;

        } else if (mce_str_eq(mce_str_slice(text, at, at + quote.len), quote)) {
            return at + quote.len;

        } else if (text.data[at] == '\n' && !triple) {
            return at;
        }
    }

    return text.len;
}

static mce_tone_t
word_tone(mce_str_t word, mce_str_t after)
{
    if (mce_is_digit(word.data[0]) || mce_words_have("None True False", word)) {
        return MCE_TONE_NUMBER;
    }

    if (mce_syntax_is_keyword(word)) {
        return MCE_TONE_KEYWORD;
    }

    if (mce_str_starts(after, "\"") || mce_str_starts(after, "'")) {
        return MCE_TONE_STRING;
    }

    return mce_str_starts(after, "(") ? MCE_TONE_ACCENT : MCE_TONE_PLAIN;
}

size_t
mce_highlight_python(mce_str_t text, mce_tone_t *tone)
{
    char first = text.data[0];

    if (first == '#') {
        *tone = MCE_TONE_DIM;
        return mce_str_before(text, '\n').len;
    }

    if (first == '"' || first == '\'') {
        *tone = MCE_TONE_STRING;
        return string_length(text);
    }

    if (!is_word(first)) {
        *tone = MCE_TONE_PLAIN;
        return 1;
    }

    size_t len = word_length(text);

    *tone = word_tone(mce_str_slice(text, 0, len),
                      mce_str_slice(text, len, text.len));

    return len;
}

size_t
mce_highlight_json(mce_str_t text, mce_tone_t *tone)
{
    if (text.data[0] == '"') {
        size_t len = string_length(text);
        bool key = len < text.len && text.data[len] == ':';

        *tone = key ? MCE_TONE_ACCENT : MCE_TONE_STRING;

        return len;
    }

    *tone = is_word(text.data[0]) ? MCE_TONE_NUMBER : MCE_TONE_PLAIN;

    return is_word(text.data[0]) ? word_length(text) : 1;
}
