/* From the words of a query to the terms that may stand for each. */

#ifndef MCE_SEARCH_QUERY_H
#define MCE_SEARCH_QUERY_H

#include "search/index.h"
#include "search/intent.h"
#include "caller/caller.h"
#include "catalog/server.h"

#define MCE_QUERY_MAX_CONCEPTS 32
#define MCE_CONCEPT_MAX_FORMS  24

/* One of the servers that are searched. */
typedef struct {
    const mce_compiled_server_t *server;
    mce_index_t index;
    bool may_write;
    bool named;  /* by the query */
    bool hinted; /* named, but by an everyday word */
} mce_search_target_t;

typedef struct {
    mce_word_t stem;
    float nearness; /* 1 for the word itself */
    float rarity;   /* its inverse frequency, over all the servers searched */
} mce_form_t;

/* One thing that the query says.  The best of its forms counts. */
typedef struct {
    mce_form_t forms[MCE_CONCEPT_MAX_FORMS];
    size_t form_count;
    float weight;
    bool verb;
    bool object; /* of the verb */
    bool pair;   /* of two words that are concepts themselves */
} mce_concept_t;

typedef struct {
    mce_concept_t concepts[MCE_QUERY_MAX_CONCEPTS];
    size_t concept_count;
    mce_intent_t intent;
} mce_parsed_query_t;

/* Also sets each server's "named". */
void mce_query_parse(mce_parsed_query_t *query, mce_str_t text,
                     mce_search_target_t *targets, size_t target_count);

#endif /* MCE_SEARCH_QUERY_H */
