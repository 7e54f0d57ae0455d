#include "helper/vault/randomness.h"

#define MAX_WORD_BYTES     14 /* "administration" */
#define MAX_COMPOUND_BYTES 20 /* "germanywestcentral" */
#define MIN_RANDOM_BYTES   8

static bool
is_letter(char c)
{
    return mce_is_lower(mce_to_lower(c));
}

/* Enough vowels, no long run of consonants, and few rare letters. */
static bool
is_pronounceable(mce_str_t letters)
{
    size_t vowels = 0;
    size_t rare = 0;
    size_t run = 0;

    for (size_t i = 0; i < letters.len && run <= 4; i++) {
        char c = mce_to_lower(letters.data[i]);

        run = strchr("aeiouy", c) ? 0 : run + 1;
        vowels += run == 0;
        rare += strchr("jqxz", c) != NULL;
    }

    return run <= 4 && rare <= 2 && 7 * vowels >= letters.len;
}

bool
mce_is_plain_word(mce_str_t text)
{
    size_t lower = 0;

    for (size_t i = 0; i < text.len; i++) {
        if (!is_letter(text.data[i])) {
            return false;
        }

        lower += mce_is_lower(text.data[i]);
    }

    return text.len > 0 && text.len <= MAX_WORD_BYTES && is_pronounceable(text)
           && (lower == 0 || lower + mce_is_upper(text.data[0]) == text.len);
}

/* The digits at the start, or the letters up to the next word in camel case. */
static mce_str_t
first_piece(mce_str_t text)
{
    const char *c = text.data;
    size_t len = 1;

    while (len < text.len && mce_is_alnum(c[len])
           && mce_is_digit(c[len]) == mce_is_digit(c[0])
           && !(mce_is_upper(c[len]) && mce_is_lower(c[len - 1])))
    {
        len++;
    }

    return mce_str_slice(text, 0, len);
}

/* A date or a short number is ordinary, unless letters are joined to it. */
static bool
is_random_piece(mce_str_t piece, bool joined)
{
    if (mce_is_digit(piece.data[0])) {
        return piece.len >= (joined ? 5 : 12);
    }

    return piece.len > MAX_COMPOUND_BYTES
           || (piece.len >= MIN_RANDOM_BYTES && !is_pronounceable(piece));
}

bool
mce_looks_random(mce_str_t text)
{
    size_t oddities = 0; /* pieces without a separator, and rare punctuation */
    size_t switches = 0; /* between letters and digits, since a separator */

    if (text.len < MIN_RANDOM_BYTES) {
        return false;
    }

    for (size_t at = 0; at < text.len;) {
        const char *c = text.data + at;

        if (!mce_is_alnum(*c)) {
            oddities += *c > ' ' && *c < 0x7f && !strchr("-_./:,@", *c);
            switches = 0;
            at++;
            continue;
        }

        mce_str_t piece = first_piece(mce_str_slice(text, at, text.len));
        bool follows = at > 0 && mce_is_alnum(c[-1]);

        at += piece.len;
        oddities += follows;
        switches += follows && mce_is_digit(c[-1]) != mce_is_digit(*c);

        bool followed = at < text.len && mce_is_alnum(text.data[at]);

        if (switches >= 3 || is_random_piece(piece, follows || followed)) {
            return true;
        }
    }

    return oddities >= 5;
}
