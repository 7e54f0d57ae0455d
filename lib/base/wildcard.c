#include "base/wildcard.h"

size_t
mce_words_find(const char *words, mce_str_t word)
{
    for (size_t i = 0; words != NULL && *words != '\0'; i++) {
        const char *end = strchrnul(words, ' ');

        if (mce_str_eq((mce_str_t){words, (size_t) (end - words)}, word)) {
            return i;
        }

        words = end + (*end == ' ');
    }

    return MCE_NOT_FOUND;
}

bool
mce_words_have(const char *words, mce_str_t word)
{
    return mce_words_find(words, word) != MCE_NOT_FOUND;
}

static bool
fits(mce_str_t text, mce_str_t pattern)
{
    bool any_start = pattern.data[0] == '*';
    bool any_end = pattern.data[pattern.len - 1] == '*';
    mce_str_t stem = mce_str_slice(pattern, any_start, pattern.len - any_end);

    if (stem.len > text.len) {
        return false;
    }

    size_t spare = text.len - stem.len;

    for (size_t at = any_end ? 0 : spare; at <= (any_start ? spare : 0); at++) {
        if (mce_to_lower(text.data[at]) == stem.data[0]
            && mce_str_eq_nocase(mce_str_slice(text, at, at + stem.len), stem))
        {
            return true;
        }
    }

    return false;
}

bool
mce_wildcard_fits(mce_str_t text, const char *patterns)
{
    mce_str_t rest = mce_str(patterns);
    mce_str_t pattern;

    while (mce_str_next(&rest, ' ', &pattern)) {
        if (fits(text, pattern)) {
            return true;
        }
    }

    return false;
}

bool
mce_wildcard_fits_word(mce_str_t name, const char *patterns)
{
    for (size_t start = 0, end = 0; start < name.len; start = ++end) {
        while (end < name.len && mce_is_alnum(name.data[end])) {
            end++;
        }

        if (mce_wildcard_fits(mce_str_slice(name, start, end), patterns)) {
            return true;
        }
    }

    return false;
}
