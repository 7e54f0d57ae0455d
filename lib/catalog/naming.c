#include "catalog/naming.h"

#include <stdlib.h>
#include <unicase.h>
#include <unictype.h>
#include <uninorm.h>

#include "base/utf8.h"
#include "catalog/syntax.h"

#define SPELLED_MAX_BYTES (64 << 10)
#define FIRST_CYRILLIC    0x430

/* The small letters from U+0430 on. */
static const char cyrillic[][5] = {
    "a",  "b",    "v", "g",  "d", "e",  "zh", "z",  "i", "y",  "k",  "l",
    "m",  "n",    "o", "p",  "r", "s",  "t",  "u",  "f", "kh", "ts", "ch",
    "sh", "shch", "",  "y",  "",  "e",  "yu", "ya", "e", "e",  "dj", "g",
    "ye", "dz",   "i", "yi", "j", "lj", "nj", "c",  "k", "i",  "u",  "dz",
};

static bool
starts_camel_word(mce_str_t text, size_t at)
{
    if (at == 0 || !mce_is_upper(text.data[at])) {
        return false;
    }

    return !mce_is_upper(text.data[at - 1])
           || (at + 1 < text.len && mce_is_lower(text.data[at + 1]));
}

static void
append_words(mce_buf_t *out, mce_str_t text, bool split_camel)
{
    size_t start = out->len;
    bool gap = false;

    for (size_t at = 0; at < text.len; at++) {
        if (!mce_is_alnum(text.data[at])) {
            gap = true;
            continue;
        }

        gap |= split_camel && starts_camel_word(text, at);

        if (gap && out->len > start) {
            mce_buf_putc(out, '_');
        }

        mce_buf_putc(out, mce_to_lower(text.data[at]));
        gap = false;
    }
}

static void
append_identifier(mce_buf_t *out, mce_str_t text, bool split_camel,
                  const char *before_digit, const char *if_empty)
{
    size_t first = 0;

    while (first < text.len && !mce_is_alnum(text.data[first])) {
        first++;
    }

    if (first == text.len) {
        mce_buf_puts(out, if_empty);
        return;
    }

    size_t start = out->len;

    if (mce_is_digit(text.data[first])) {
        mce_buf_puts(out, before_digit);
    }

    append_words(out, text, split_camel);

    if (mce_syntax_is_keyword(mce_str_slice(mce_buf_str(out), start, out->len)))
    {
        mce_buf_putc(out, '_');
    }
}

static bool
is_ascii(mce_str_t text)
{
    return mce_str_plain_length(text, '\0', '\0', '\0') == text.len;
}

void
mce_name_compose(mce_buf_t *out, mce_str_t text)
{
    if (is_ascii(text)) {
        mce_buf_append(out, text);
        return;
    }

    size_t len = 0;
    uint8_t *composed = u8_normalize(UNINORM_NFC, (const uint8_t *) text.data,
                                     text.len, NULL, &len);

    if (composed == NULL) {
        out->failed = true;
        return;
    }

    mce_buf_append(out, (mce_str_t){(const char *) composed, len});
    free(composed);
}

/*
 * Gives the number of letters that have no spelling.  A Latin letter with an
 * accent is not counted: it parts two words, as it did in the Python MCE.
 */
static size_t
spell(mce_buf_t *out, mce_str_t text)
{
    size_t non_latin = 0;

    for (uint32_t last = 0; text.len > 0;) {
        uint32_t c = mce_utf8_take(&text);
        uint32_t index = uc_tolower(c) - FIRST_CYRILLIC;

        if (index < MCE_COUNT(cyrillic)) {
            mce_buf_puts(out, uc_is_upper(c) && uc_is_lower(last) ? "_" : "");
            mce_buf_puts(out, cyrillic[index]);

        } else {
            mce_utf8_append(out, c);
            non_latin += c >= 0x370 && (c < 0x1e00 || c > 0x1eff)
                         && uc_is_general_category(c, UC_LETTER);
        }

        last = c;
    }

    return non_latin;
}

void
mce_name_ascii_module(mce_buf_t *out, mce_str_t server_name)
{
    append_identifier(out, server_name, false, "m_", "module");
}

void
mce_name_module(mce_buf_t *out, mce_str_t server_name)
{
    mce_auto_buf mce_buf_t composed = MCE_BUF(SPELLED_MAX_BYTES);
    mce_auto_buf mce_buf_t spelled = MCE_BUF(SPELLED_MAX_BYTES);

    mce_name_compose(&composed, server_name);

    if (spell(&spelled, mce_buf_str(&composed)) == 0) {
        mce_name_ascii_module(out, mce_buf_str(&spelled));

    } else {
        uint64_t hash = mce_str_hash(mce_buf_str(&composed));

        append_identifier(out, mce_buf_str(&spelled), false, "m_", "api");
        mce_buf_printf(out, "%s%06x",
                       mce_str_ends(mce_buf_str(out), "_") ? "" : "_",
                       (unsigned) ((hash ^ hash >> 32) & 0xffffff));
    }

    out->failed |= composed.failed || spelled.failed;
}

void
mce_name_ascii_function(mce_buf_t *out, mce_str_t operation_id)
{
    append_identifier(out, operation_id, true, "fn_", "endpoint");
}

void
mce_name_function(mce_buf_t *out, mce_str_t operation_id)
{
    if (is_ascii(operation_id)) {
        mce_name_ascii_function(out, operation_id);
        return;
    }

    mce_auto_buf mce_buf_t composed = MCE_BUF(SPELLED_MAX_BYTES);
    mce_auto_buf mce_buf_t spelled = MCE_BUF(SPELLED_MAX_BYTES);
    size_t letters = 0;

    mce_name_compose(&composed, operation_id);

    size_t non_latin = spell(&spelled, mce_buf_str(&composed));

    for (size_t at = 0; at < spelled.len; at++) {
        letters += mce_is_lower(mce_to_lower(spelled.data[at]));
    }

    mce_name_ascii_function(out, non_latin > letters ? MCE_STR_EMPTY
                                                     : mce_buf_str(&spelled));
    out->failed |= composed.failed || spelled.failed;
}

void
mce_name_param(mce_buf_t *out, mce_str_t wire_name)
{
    append_identifier(out, wire_name, true, "p_", "param");
}

static void
append_capitalized(mce_buf_t *out, mce_str_t text, bool keep_capitals)
{
    for (size_t at = 0; at < text.len; at++) {
        char c = text.data[at];

        if (!mce_is_alnum(c)) {
            continue;
        }

        if (at == 0 || !mce_is_alnum(text.data[at - 1])) {
            c = mce_to_upper(c);

        } else if (!keep_capitals) {
            c = mce_to_lower(c);
        }

        mce_buf_putc(out, c);
    }
}

void
mce_name_pascal(mce_buf_t *out, mce_str_t text)
{
    append_capitalized(out, text, false);
}

void
mce_name_class(mce_buf_t *out, mce_str_t text)
{
    append_capitalized(out, text, true);
}
