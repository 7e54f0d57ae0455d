/* The words of a query, sorted into values and words that describe the task. */

#ifndef MCE_SEARCH_TOKEN_H
#define MCE_SEARCH_TOKEN_H

#include "search/vocabulary.h"

#define MCE_QUERY_MAX_WORDS 32

typedef struct {
    mce_word_t text;
    mce_word_t stem;
    const mce_lexeme_t *lexeme;
    bool literal;     /* quoted, or in an id, an address or the like */
    bool implied;     /* by the form of a literal: "email" */
    bool capitalized; /* as a name is, within a sentence */

    /* These are the caller's to set. */
    bool names_server;
    bool pair;
    bool corrected;

    /* These are set by mce_intent_read(). */
    bool verb;
    bool object; /* a noun of what the verb acts on */
    bool later;  /* after those */
} mce_token_t;

/* Returns how many there are.  A phrasal verb is one, and a number none. */
size_t mce_tokens_read(mce_token_t tokens[MCE_QUERY_MAX_WORDS], mce_str_t text);

#endif /* MCE_SEARCH_TOKEN_H */
