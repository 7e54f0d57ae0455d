/* The grammar of a query: its verb, its object, and the action that it asks. */

#ifndef MCE_SEARCH_INTENT_H
#define MCE_SEARCH_INTENT_H

#include "search/token.h"

typedef struct {
    mce_action_kind_t action;
    mce_action_kind_t other; /* on a less likely reading, if it has one */
    bool sets_field;         /* its verb may stand for an update: "close" */
} mce_intent_t;

/* Also marks the tokens. */
mce_intent_t mce_intent_read(mce_token_t *tokens, size_t count);

#endif /* MCE_SEARCH_INTENT_H */
