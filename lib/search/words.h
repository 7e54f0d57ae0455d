/* Words, as both the index and a query see them. */

#ifndef MCE_SEARCH_WORDS_H
#define MCE_SEARCH_WORDS_H

#include <string.h>

#include "base/str.h"

#define MCE_WORD_SIZE 20

#define MCE_WORD_IS(word, literal) mce_word_eq(word, &(mce_word_t){literal})

/* In lower case, cut to fit, and padded with at least one NUL. */
typedef struct {
    char text[MCE_WORD_SIZE];
} mce_word_t;

/*
 * Moves the next word from "rest" to "word".  Identifiers are split where the
 * case changes, and each ideograph is a word.  URLs and HTML tags are skipped.
 */
bool mce_words_next(mce_str_t *rest, mce_word_t *word);

mce_word_t mce_word(mce_str_t lower_case);

/* Without its English inflection: "policies" and "policy" are one. */
mce_word_t mce_word_stem(mce_word_t word);

/* The stem of two words written as one: "web", "hooks" is "webhook". */
mce_word_t mce_word_join(const mce_word_t *first, const mce_word_t *second);

bool mce_word_is_plural(const mce_word_t *word);

/* "failed", "running". */
bool mce_word_is_participle(const mce_word_t *word);

/* "2024", "v1", "v2beta1". */
bool mce_word_is_number(const mce_word_t *word);

/* Part of the index's format.  Never 0. */
uint32_t mce_word_hash(const mce_word_t *word);

static inline bool
mce_word_eq(const mce_word_t *a, const mce_word_t *b)
{
    return memcmp(a, b, sizeof(*a)) == 0;
}

static inline mce_str_t
mce_word_str(const mce_word_t *word)
{
    return (mce_str_t){word->text, strnlen(word->text, MCE_WORD_SIZE - 1)};
}

#endif /* MCE_SEARCH_WORDS_H */
