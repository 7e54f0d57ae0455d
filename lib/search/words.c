#include "search/words.h"

#include "base/utf8.h"

#define MAX_TAG_BYTES 200

static bool
is_vowel(char c)
{
    return c == 'a' || c == 'e' || c == 'i' || c == 'o' || c == 'u' || c == 'y';
}

static bool
is_separator(char c)
{
    return c == ' ' || c == '_' || c == '/';
}

static bool
is_ideograph(uint32_t c)
{
    return (c >= 0x3040 && c <= 0x9fff) || (c >= 0xac00 && c <= 0xd7af);
}

/* Latin-1, Greek and Cyrillic capitals. */
static uint32_t
fold_case(uint32_t c)
{
    bool upper = (c >= 0xc0 && c <= 0xde) || (c >= 0x391 && c <= 0x3a9)
                 || (c >= 0x410 && c <= 0x42f);

    return upper ? c + 0x20 : c;
}

/* The length of a letter beyond ASCII at the start of "text", or 0. */
static size_t
foreign_letter(mce_str_t text, uint32_t *c)
{
    size_t len = mce_utf8_decode(text, c);

    return len > 0 && ((*c >= 0xc0 && *c < 0x2000) || is_ideograph(*c)) ? len
                                                                        : 0;
}

/* The length of a tag or URL at the start of "text", or 0. */
static size_t
markup_length(mce_str_t text)
{
    if (text.data[0] == '<') {
        size_t end =
            mce_str_find_char(mce_str_slice(text, 0, MAX_TAG_BYTES), '>');

        return end == MCE_NOT_FOUND ? 0 : end + 1;
    }

    if (text.data[0] != 'h'
        || (!mce_str_starts(text, "http://")
            && !mce_str_starts(text, "https://")))
    {
        return 0;
    }

    size_t len = 0;

    while (len < text.len && !mce_is_space(text.data[len])
           && text.data[len] != ')') {
        len++;
    }

    return len;
}

/* "getHTTP|Response", but not "user|ID|s". */
static bool
is_case_boundary(mce_str_t text, size_t at)
{
    if (at == 0 || !mce_is_upper(text.data[at])
        || !mce_is_alnum(text.data[at - 1])) {
        return false;
    }

    if (!mce_is_upper(text.data[at - 1])) {
        return true;
    }

    size_t lower = 0;

    while (lower < 2 && at + 1 + lower < text.len
           && mce_is_lower(text.data[at + 1 + lower]))
    {
        lower++;
    }

    return lower == 2;
}

/* Returns the bytes of "text" that the word took; 0 if none starts there. */
static size_t
read_word(mce_str_t text, mce_word_t *word)
{
    size_t len = 0;
    size_t at = 0;

    *word = (mce_word_t){0};

    /* Most words are this and no more. */
    for (size_t end = MCE_MIN(text.len, MCE_WORD_SIZE - 1);
         at < end && mce_is_lower(text.data[at]); at++)
    {
        word->text[len++] = text.data[at];
    }

    while (at < text.len) {
        if (mce_is_alnum(text.data[at]) && !is_case_boundary(text, at)) {
            if (len < MCE_WORD_SIZE - 1) {
                word->text[len++] = mce_to_lower(text.data[at]);
            }

            at++;
            continue;
        }

        if ((unsigned char) text.data[at] < 0x80) {
            break;
        }

        uint32_t c = 0;
        size_t size = foreign_letter(mce_str_slice(text, at, text.len), &c);

        if (size == 0 || (at > 0 && is_ideograph(c))) {
            break;
        }

        if (len + 4 < MCE_WORD_SIZE) {
            len += mce_utf8_encode(word->text + len, fold_case(c));
        }

        at += size;

        if (is_ideograph(c)) {
            break;
        }
    }

    return at;
}

bool
mce_words_next(mce_str_t *rest, mce_word_t *word)
{
    while (rest->len > 0) {
        if (is_separator(rest->data[0])) {
            rest->data++;
            rest->len--;
            continue;
        }

        size_t skipped = markup_length(*rest);
        size_t taken = skipped > 0 ? 0 : read_word(*rest, word);
        size_t len = MCE_MAX(skipped + taken, 1);

        rest->data += len;
        rest->len -= len;

        if (taken > 0) {
            return true;
        }
    }

    return false;
}

mce_word_t
mce_word(mce_str_t lower_case)
{
    mce_word_t word = {0};

    if (lower_case.len > 0) {
        memcpy(word.text, lower_case.data,
               MCE_MIN(lower_case.len, MCE_WORD_SIZE - 1));
    }

    return word;
}

static bool
is_plural(const mce_word_t *word, mce_str_t s)
{
    if (s.len < 3 || s.data[s.len - 1] != 's') {
        return false;
    }

    char before = s.data[s.len - 2];

    return before != 's' && (before != 'u' || s.len == 4)
           && (before != 'i' || !mce_str_ends(s, "sis"))
           && !MCE_WORD_IS(word, "alias") && !MCE_WORD_IS(word, "news")
           && !MCE_WORD_IS(word, "dns") && !MCE_WORD_IS(word, "sms");
}

bool
mce_word_is_plural(const mce_word_t *word)
{
    return is_plural(word, mce_word_str(word));
}

/* The length without "-ed" or "-ing", where a syllable remains. */
static size_t
without_participle(mce_str_t s)
{
    size_t len = s.len;

    if (len >= 5 && s.data[len - 1] == 'g' && mce_str_ends(s, "ing")) {
        len -= 3;

    } else if (len >= 4 && s.data[len - 1] == 'd' && s.data[len - 2] == 'e'
               && s.data[len - 3] != 'e')
    {
        len -= 2;

    } else {
        return len;
    }

    bool syllable = false;

    for (size_t i = 0; i < len; i++) {
        syllable |= is_vowel(s.data[i]);
    }

    /* A setting is not a kind of set. */
    return syllable && !mce_str_is(s, "setting") ? len : s.len;
}

bool
mce_word_is_participle(const mce_word_t *word)
{
    mce_str_t s = mce_word_str(word);

    return without_participle(s) < s.len;
}

/*
 * Derived forms ("deploy", "deployment") often name different things in one
 * API, so they keep their own stems, and a query tries both.
 */
mce_word_t
mce_word_stem(mce_word_t word)
{
    mce_str_t s = mce_word_str(&word);

    s.len -= is_plural(&word, s);
    s.len = without_participle(s);

    if (s.len >= 3 && s.data[s.len - 1] == 'e'
        && (s.len != 4 || !mce_str_is(s, "note")))
    {
        s.len--;
    }

    /* "pinned", "cancelled" */
    if (s.len >= 4 && s.data[s.len - 1] == s.data[s.len - 2]
        && mce_is_lower(s.data[s.len - 1]) && s.data[s.len - 1] != 's')
    {
        s.len--;
    }

    if (s.len >= 3 && s.data[s.len - 1] == 'y' && !is_vowel(s.data[s.len - 2]))
    {
        word.text[s.len - 1] = 'i';
    }

    memset(word.text + s.len, 0, MCE_WORD_SIZE - s.len);

    return word;
}

mce_word_t
mce_word_join(const mce_word_t *first, const mce_word_t *second)
{
    mce_word_t joined = *first;
    mce_str_t tail = mce_word_str(second);
    size_t len = mce_word_str(first).len - mce_word_is_plural(first);

    joined.text[len] = '\0';
    memcpy(joined.text + len, tail.data,
           MCE_MIN(tail.len, MCE_WORD_SIZE - 1 - len));

    return mce_word_stem(joined);
}

bool
mce_word_is_number(const mce_word_t *word)
{
    const char *text = word->text;

    if (text[0] == 'v') {
        return mce_is_digit(text[1]);
    }

    return mce_is_digit(text[0]) && text[strspn(text, "0123456789")] == '\0';
}

uint32_t
mce_word_hash(const mce_word_t *word)
{
    uint64_t halves[2];

    memcpy(halves, word->text, sizeof(halves));

    uint64_t hash = halves[0] * 0x9e3779b97f4a7c15;

    hash = (hash ^ hash >> 32 ^ halves[1]) * 0xd6e8feb86659fd93;

    return (uint32_t) (hash >> 32) | 1u << 31;
}
