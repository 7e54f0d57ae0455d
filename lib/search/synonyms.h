#ifndef MCE_SEARCH_SYNONYMS_H
#define MCE_SEARCH_SYNONYMS_H

/*
 * The words of one string mean the same.  With ">", those on the left suggest
 * those on the right, and not the reverse.  A phrase is written as one word,
 * which is how a query joins its own.  The last entry is NULL.
 */
extern const char *const mce_synonyms[];

#endif /* MCE_SEARCH_SYNONYMS_H */
