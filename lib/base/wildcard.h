/* Matching names against short lists, which are separated by spaces. */

#ifndef MCE_WILDCARD_H
#define MCE_WILDCARD_H

#include "base/str.h"

/* The position of a word, or MCE_NOT_FOUND.  A NULL list is empty. */
size_t mce_words_find(const char *words, mce_str_t word);
bool mce_words_have(const char *words, mce_str_t word);

/*
 * Whether the text fits one of the patterns, in any case.  They are in lower
 * case, and each may start or end with "*": "text/csv *+xml *script*".
 */
bool mce_wildcard_fits(mce_str_t text, const char *patterns);

/* The same for any one run of letters and digits in a name. */
bool mce_wildcard_fits_word(mce_str_t name, const char *patterns);

#endif /* MCE_WILDCARD_H */
