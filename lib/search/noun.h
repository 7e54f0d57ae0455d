/* What a name is the name of, and whether it is an id of that. */

#ifndef MCE_SEARCH_NOUN_H
#define MCE_SEARCH_NOUN_H

#include "search/words.h"

/* The hashes of a name's last stem and of the one before, or 0. */
typedef struct {
    uint32_t head;
    uint32_t qualifier;
    bool id; /* they were followed by "id" or the like */
} mce_noun_t;

/* "nodePoolId" and "NodePoolList" are both about a node pool. */
mce_noun_t mce_noun_read(mce_str_t name);

/* Whether the start of a description has the word "id" or "ids". */
bool mce_mentions_id(mce_str_t description);

#endif /* MCE_SEARCH_NOUN_H */
