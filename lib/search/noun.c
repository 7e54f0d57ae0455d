#include "search/noun.h"

#define MAX_NAME_BYTES 80
#define MAX_NOTE_BYTES 80

static bool
is_among(const mce_word_t *word, const mce_word_t *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (mce_word_eq(word, &words[i])) {
            return true;
        }
    }

    return false;
}

mce_noun_t
mce_noun_read(mce_str_t name)
{
    static const mce_word_t ids[] = {{"id"},   {"sid"}, {"uuid"},
                                     {"guid"}, {"uri"}, {"identifier"}};
    static const mce_word_t wrappers[] = {
        {"dto"},  {"info"},           {"json"},    {"list"},   {"object"},
        {"read"}, {"representation"}, {"respons"}, {"search"}, {"summari"},
    };
    mce_noun_t noun = {0};
    mce_word_t word;

    name = mce_str_slice(name, 0, MAX_NAME_BYTES);

    while (mce_words_next(&name, &word)) {
        word = mce_word_stem(word);
        noun.id = is_among(&word, ids, MCE_COUNT(ids));

        if (!noun.id && !is_among(&word, wrappers, MCE_COUNT(wrappers))) {
            noun.qualifier = noun.head;
            noun.head = mce_word_hash(&word);
        }
    }

    return noun;
}

/* Whether "id" or "ids" is a word of the text, with this second letter. */
static bool
has_id(mce_str_t text, char d)
{
    const char *end = text.data + text.len;

    for (const char *at = text.data + 1;
         at < end && (at = memchr(at, d, (size_t) (end - at))) != NULL; at++)
    {
        if (mce_to_lower(at[-1]) != 'i'
            || (at - 1 > text.data && mce_is_alnum(at[-2]))) {
            continue;
        }

        const char *after = at + 1 + (at + 1 < end && at[1] == 's');

        if (after == end || !mce_is_alnum(*after)) {
            return true;
        }
    }

    return false;
}

bool
mce_mentions_id(mce_str_t description)
{
    mce_str_t start = mce_str_slice(description, 0, MAX_NOTE_BYTES);

    return start.len > 0 && (has_id(start, 'D') || has_id(start, 'd'));
}
