#include "search/query.h"

#include <math.h>

#include "common/nearest.h"
#include "search/token.h"

#define DERIVED_NEARNESS  0.65f
#define PLAIN_VERB_WEIGHT 0.25f
#define WEAK_WEIGHT       0.45f
#define PAIR_WEIGHT       0.3f
#define LATER_WEIGHT      0.85f /* of what follows the verb's object */
#define SERVER_WEIGHT     0.3f
#define LITERAL_WEIGHT    0.35f
#define KIND_WEIGHT       0.6f /* of "email", for an address */

/* Each correction reads every term, so a query gets only a few. */
#define MAX_CORRECTIONS 4

typedef struct {
    mce_parsed_query_t *query;
    mce_shelf_t *shelves;
    size_t shelf_count;
    float op_count;

    mce_token_t tokens[MCE_QUERY_MAX_WORDS];
    size_t token_count;
} parser_t;

/* Endings of stems that make one word of another. */
static const char *const derivations[][2] = {
    {"", "ment"}, {"", "ion"},  {"", "ation"},    {"", "er"},
    {"", "or"},   {"", "al"},   {"", "anc"},      {"", "enc"},
    {"", "li"},   {"", "ship"}, {"i", "ication"}, {"er", "ion"},
};

static size_t
count_ops(const parser_t *parser, const mce_word_t *stem)
{
    size_t count = 0;

    for (size_t i = 0; i < parser->shelf_count; i++) {
        const mce_term_t *term =
            mce_index_find(&parser->shelves[i].index, stem);

        count += term != NULL ? term->count : 0;
    }

    return count;
}

static bool
is_known(const mce_lexeme_t *lexeme)
{
    return lexeme->stem.text[0] != '\0';
}

/* Whether "candidate" is the likelier thing to have been mistyped. */
static bool
is_closer(mce_str_t typed, const mce_word_t *candidate, size_t *distance)
{
    /* The first letter is seldom wrong, and "song" is no "long". */
    if (candidate->text[0] != typed.data[0]) {
        return false;
    }

    mce_str_t word = mce_word_str(candidate);
    size_t found = mce_edit_distance(typed, word, *distance);

    if (found > *distance || word.len < 4) {
        return false;
    }

    *distance = found;

    return true;
}

static void
correct(const parser_t *parser, mce_token_t *token)
{
    mce_str_t typed = mce_word_str(&token->stem);
    size_t limit = typed.len >= 8 ? 2 : 1;
    size_t best_distance = limit + 1;
    size_t best_count = 0;
    mce_word_t best = token->stem;

    for (size_t i = 0; i < parser->shelf_count; i++) {
        const mce_index_t *index = &parser->shelves[i].index;

        for (size_t j = 0; j < index->header.slot_count; j++) {
            const mce_term_t *term = &index->terms[j];
            size_t distance = MCE_MIN(limit, best_distance);

            if (term->prominent && is_closer(typed, &term->stem, &distance)
                && (distance < best_distance || term->count > best_count))
            {
                best = mce_word(mce_word_str(&term->stem));
                best_distance = distance;
                best_count = term->count;
            }
        }
    }

    const mce_lexeme_t *lexeme;

    for (size_t i = 0; best_count == 0 && (lexeme = mce_vocabulary_at(i)); i++)
    {
        size_t distance = 1;

        if (lexeme->action != MCE_ACTION_UNKNOWN
            && is_closer(typed, &lexeme->stem, &distance))
        {
            best = lexeme->stem;
        }
    }

    token->stem = best;
    token->lexeme = mce_vocabulary_find(&best);
}

static void
add_form(const parser_t *parser, mce_concept_t *concept, const mce_word_t *stem,
         float nearness)
{
    float count = (float) count_ops(parser, stem);

    if (count > 0 && concept->form_count < MCE_CONCEPT_MAX_FORMS) {
        concept->forms[concept->form_count++] = (mce_form_t){
            .stem = *stem,
            .nearness = nearness,
            .rarity = logf(1 + (parser->op_count + 1) / count),
        };
    }
}

static void
add_derived(const parser_t *parser, mce_concept_t *concept, mce_str_t stem,
            const char *from, const char *to)
{
    size_t root = stem.len - MCE_MIN(strlen(from), stem.len);

    if (root >= 3 && root + strlen(to) < MCE_WORD_SIZE
        && mce_str_ends(stem, from)) {
        mce_word_t derived = mce_word(mce_str_slice(stem, 0, root));

        memcpy(derived.text + root, to, strlen(to));
        add_form(parser, concept, &derived, DERIVED_NEARNESS);
    }
}

static void
find_forms(const parser_t *parser, mce_concept_t *concept,
           const mce_token_t *token)
{
    const mce_lexeme_t *lexeme = token->lexeme;
    mce_str_t stem = mce_word_str(&token->stem);

    add_form(parser, concept, &token->stem, 1);

    bool exists = concept->form_count > 0;

    for (size_t i = 0; i < lexeme->synonym_count; i++) {
        add_form(parser, concept,
                 &mce_vocabulary_at(lexeme->synonyms[i].index)->stem,
                 (float) lexeme->synonyms[i].percent / 100);
    }

    for (size_t i = 0;
         lexeme->class == MCE_WORD_CONTENT && i < MCE_COUNT(derivations); i++)
    {
        add_derived(parser, concept, stem, derivations[i][0],
                    derivations[i][1]);
        add_derived(parser, concept, stem, derivations[i][1],
                    derivations[i][0]);
    }

    /* A rare synonym must not outweigh the common word that was asked for. */
    for (size_t i = 1; exists && i < concept->form_count; i++) {
        concept->forms[i].rarity =
            MCE_MIN(concept->forms[i].rarity, concept->forms[0].rarity);
    }
}

/* "Alice" is a value, but "Deployment" is not. */
static void
find_values(parser_t *parser)
{
    for (size_t i = 0; i < parser->token_count; i++) {
        mce_token_t *token = &parser->tokens[i];

        token->literal |= token->capitalized && !is_known(token->lexeme)
                          && count_ops(parser, &token->stem) == 0;
    }
}

static void
find_named(parser_t *parser, mce_shelf_t *shelf)
{
    mce_str_t name = shelf->server->module;
    mce_word_t word;

    while (mce_words_next(&name, &word)) {
        for (size_t i = 0; i < parser->token_count; i++) {
            mce_token_t *token = &parser->tokens[i];
            mce_word_t stem = mce_word_stem(word);
            mce_word_t pair =
                mce_word_join(&token[-(i > 0)].text, &token->text);

            if (token->lexeme->class == MCE_WORD_CONTENT
                && (mce_word_eq(&token->stem, &stem)
                    || mce_word_eq(&pair, &stem)))
            {
                token->names_server = shelf->named = true;
            }
        }
    }
}

static void
correct_typos(parser_t *parser)
{
    size_t left = MAX_CORRECTIONS;

    for (size_t i = 0; i < parser->token_count && left > 0; i++) {
        mce_token_t *token = &parser->tokens[i];
        mce_concept_t concept = {0};

        if (is_known(token->lexeme) || token->names_server || token->literal
            || mce_word_str(&token->text).len < 4
            || count_ops(parser, &token->stem) > 0)
        {
            continue;
        }

        find_forms(parser, &concept, token);

        if (concept.form_count == 0) {
            correct(parser, token);
            left--;
        }
    }
}

static bool
is_noun(const mce_token_t *token)
{
    return token->lexeme->class == MCE_WORD_CONTENT && !token->names_server
           && !token->literal;
}

static bool
is_word(const mce_token_t *token, const char *word)
{
    return strcmp(token->text.text, word) == 0;
}

/* Some verbs ask for one thing of "a" comment, and another of "the" comment. */
static mce_action_kind_t
action_of(const mce_token_t *verb, const mce_token_t *end)
{
    const mce_token_t *next = verb + 1;

    if (next == end) {
        return verb->lexeme->action;
    }

    if (is_word(verb, "leave") && (is_word(next, "a") || is_word(next, "an"))) {
        return MCE_ACTION_OTHER;
    }

    if ((is_word(verb, "make") || is_word(verb, "give"))
        && (is_word(next, "the") || is_word(next, "this")
            || is_word(next, "my")))
    {
        return MCE_ACTION_UPDATE;
    }

    return verb->lexeme->action;
}

/* Sets the action, and returns the token that says it, or NULL. */
static const mce_token_t *
find_verb(parser_t *parser)
{
    const mce_token_t *end = parser->tokens + parser->token_count;
    const mce_token_t *first = parser->tokens;
    mce_parsed_query_t *query = parser->query;

    while (first < end && first->lexeme->action == MCE_ACTION_UNKNOWN
           && !is_noun(first))
    {
        first++;
    }

    /* "open issues" and "starred repos" describe; "open an issue" commands. */
    bool commands =
        first + 1 < end
        && (first[1].lexeme->class == MCE_WORD_ARTICLE
            || first[1].lexeme->class == MCE_WORD_WEAK || first[1].literal);
    bool inflected = first < end
                     && (mce_word_is_plural(&first->text)
                         || mce_str_ends(mce_word_str(&first->text), "ed"));

    if (first < end && first->lexeme->action != MCE_ACTION_UNKNOWN
        && (!inflected || !is_noun(first)))
    {
        query->action = action_of(first, end);
        return first;
    }

    if (commands && !inflected) {
        query->action = MCE_ACTION_OTHER;
        return first;
    }

    for (const mce_token_t *token = first; token < end; token++) {
        if (token->lexeme->class == MCE_WORD_PLAIN_VERB
            && !mce_word_is_plural(&token->text))
        {
            query->action = token->lexeme->action;
            return token;
        }
    }

    return NULL;
}

static float
weight_of(const mce_token_t *token, const mce_token_t *verb)
{
    if (token->names_server) {
        return SERVER_WEIGHT;
    }

    if (token->literal) {
        return token->lexeme->class < MCE_WORD_FILLER ? LITERAL_WEIGHT : 0;
    }

    if (token->implied) {
        return KIND_WEIGHT;
    }

    switch (token->lexeme->class) {
    case MCE_WORD_CONTENT:
        return 1;

    case MCE_WORD_PLAIN_VERB:
        return token == verb ? PLAIN_VERB_WEIGHT : 0.7f;

    case MCE_WORD_WEAK:
    case MCE_WORD_QUESTION:
        return WEAK_WEIGHT;

    default:
        return 0;
    }
}

static mce_concept_t *
add_concept(parser_t *parser, const mce_token_t *token, float weight)
{
    mce_parsed_query_t *query = parser->query;

    if (query->concept_count == MCE_QUERY_MAX_CONCEPTS) {
        return NULL;
    }

    mce_concept_t *concept = &query->concepts[query->concept_count];

    concept->form_count = 0;
    concept->weight = weight;
    concept->object = false;
    concept->pair = token->pair;
    find_forms(parser, concept, token);

    for (size_t i = 0; concept->form_count > 0 && i < query->concept_count; i++)
    {
        if (mce_word_eq(&query->concepts[i].forms[0].stem,
                        &concept->forms[0].stem)) {
            query->concepts[i].weight =
                MCE_MAX(query->concepts[i].weight, weight);
            return NULL;
        }
    }

    query->concept_count += concept->form_count > 0;

    return concept;
}

static void
add_words(parser_t *parser, const mce_token_t *verb)
{
    const mce_token_t *object = NULL;
    bool later = false;

    for (size_t i = 0; i < parser->token_count; i++) {
        const mce_token_t *token = &parser->tokens[i];
        float weight = weight_of(token, verb) * (later ? LATER_WEIGHT : 1);
        mce_concept_t *concept =
            weight > 0 ? add_concept(parser, token, weight) : NULL;

        if (!later && token != verb && is_noun(token)) {
            object = token;

            if (concept != NULL) {
                concept->object = true;
            }
        }

        later |= object != NULL && token->lexeme->class >= MCE_WORD_FILLER
                 && token->text.text[1] != '\0';
    }

    mce_action_kind_t *action = &parser->query->action;

    if (object != NULL && mce_word_is_plural(&object->text)
        && (*action == MCE_ACTION_READ || *action == MCE_ACTION_UNKNOWN))
    {
        *action = MCE_ACTION_LIST;
    }
}

/* As the index joins them: over any filler that stands between. */
static void
add_pairs(parser_t *parser)
{
    const mce_token_t *previous = NULL;

    for (size_t i = 0; i < parser->token_count; i++) {
        const mce_token_t *token = &parser->tokens[i];

        if (token->lexeme->class >= MCE_WORD_FILLER) {
            continue;
        }

        if (previous != NULL) {
            mce_token_t pair = {
                .stem = mce_word_join(&previous->text, &token->text),
                .pair = true};
            float weight =
                MCE_MIN(weight_of(previous, previous), weight_of(token, token));

            pair.lexeme = mce_vocabulary_find(&pair.stem);

            add_concept(parser, &pair,
                        is_known(pair.lexeme) ? 1 : PAIR_WEIGHT * weight);
        }

        previous = token;
    }
}

void
mce_query_parse(mce_parsed_query_t *query, mce_str_t text, mce_shelf_t *shelves,
                size_t shelf_count)
{
    parser_t parser = {
        .query = query,
        .shelves = shelves,
        .shelf_count = shelf_count,
    };

    query->concept_count = 0;
    query->action = MCE_ACTION_UNKNOWN;
    parser.token_count = mce_tokens_read(parser.tokens, text);
    find_values(&parser);

    for (size_t i = 0; i < shelf_count; i++) {
        parser.op_count += (float) shelves[i].index.header.op_count;
        find_named(&parser, &shelves[i]);
    }

    correct_typos(&parser);
    add_words(&parser, find_verb(&parser));
    add_pairs(&parser);
}
