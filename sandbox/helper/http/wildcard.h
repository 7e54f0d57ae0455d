/* Matching names and media types against short lists. */

#ifndef MCE_WILDCARD_H
#define MCE_WILDCARD_H

#include "base/str.h"

/*
 * Whether the text fits one of the patterns, in any case.  They are separated
 * by spaces, and each may start or end with "*": "text/csv *+xml *script*".
 */
bool mce_wildcard_fits(mce_str_t text, const char *patterns);

/* The same for any one run of letters and digits in a name. */
bool mce_wildcard_fits_word(mce_str_t name, const char *patterns);

#endif /* MCE_WILDCARD_H */
