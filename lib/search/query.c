#include "search/query.h"

#include <math.h>

#include "base/nearest.h"

/* How near a form is to the word that was asked for. */
#define SAME_NEARNESS    0.85f
#define RELATED_NEARNESS 0.76f
#define DERIVED_NEARNESS 0.65f

/* Of a word, where a noun has 1. */
#define PLAIN_VERB_WEIGHT 0.25f
#define STRAY_VERB_WEIGHT 0.70f /* the "set" of "get a replica set" */
#define LIGHT_VERB_WEIGHT 0.50f /* the "file" of "file a bug" */
#define STATE_WEIGHT      0.70f /* "failed", "running" */
#define WEAK_WEIGHT       0.55f
#define PAIR_WEIGHT       0.30f
#define PHRASE_WEIGHT     1.40f /* a pair that the vocabulary has */
#define LATER_WEIGHT      0.85f /* what follows the verb's object */
#define SERVER_WEIGHT     0.30f
#define LITERAL_WEIGHT    0.35f
#define KIND_WEIGHT       0.60f /* "email", for an address */
#define CORRECTED_WEIGHT  0.70f /* it may have been right, and just unknown */

#define MINOR_SHARE   0.30f
#define RARITY_SCALE  5.00f
#define ABSENT_RARITY 1.30f /* no API has the word, so it is a telling one */

/* Each correction reads many terms, so a query gets only a few. */
#define MAX_CORRECTIONS 4

typedef struct {
    mce_parsed_query_t *query;
    mce_search_target_t *targets;
    size_t target_count;
    float op_count;

    mce_token_t tokens[MCE_QUERY_MAX_WORDS];
    mce_word_t joined[MCE_QUERY_MAX_WORDS]; /* each with the one before */
    size_t token_count;
} parser_t;

/* Endings of stems that make one word of another. */
static const char *const derivations[][2] = {
    {"", "ment"},   {"", "ion"},    {"", "ation"},    {"", "er"},
    {"", "or"},     {"", "al"},     {"", "anc"},      {"", "enc"},
    {"", "li"},     {"", "ship"},   {"i", "ication"}, {"er", "ion"},
    {"", "i"},      {"", "ur"},     {"", "iti"},      {"", "abl"},
    {"", "ag"},     {"", "ativ"},   {"", "ition"},    {"l", "iliti"},
    {"t", "ssion"}, {"b", "ption"}, {"d", "sion"},    {"t", "c"},
    {"iz", "is"},   {"v", "ution"},
};

/*
 * How many operations have it; a mention in a minor field counts as a fraction.
 */
static float
count_ops(const parser_t *parser, const mce_word_t *stem)
{
    float count = 0;

    for (size_t i = 0; i < parser->target_count; i++) {
        const mce_term_t *term =
            mce_index_find(&parser->targets[i].index, stem);

        if (term != NULL) {
            count +=
                (float) term->prominent
                + MINOR_SHARE * ((float) term->count + (float) term->about);
        }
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
    /*
     * Keep the first letter, which is seldom mistyped: "song" must not find
     * "long".
     */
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

    for (size_t i = 0; i < parser->target_count; i++) {
        const mce_index_t *index = &parser->targets[i].index;
        const char *end = index->initials + index->header.slot_count;

        for (const char *at = index->initials;
             (at = memchr(at, typed.data[0], (size_t) (end - at))) != NULL;
             at++)
        {
            const mce_term_t *term = &index->terms[at - index->initials];
            size_t distance = MCE_MIN(limit, best_distance);

            if (is_closer(typed, &term->stem, &distance)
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

    token->corrected = true;
    token->stem = best;
    token->lexeme = mce_vocabulary_find(&best);
}

/* One word of an operation must not match two words of the query. */
static bool
is_taken(const parser_t *parser, const mce_concept_t *concept,
         const mce_word_t *stem)
{
    for (size_t i = 0; i < concept->form_count; i++) {
        if (mce_word_eq(&concept->forms[i].stem, stem)) {
            return true;
        }
    }

    for (size_t i = 0; i < parser->token_count; i++) {
        if (mce_word_eq(&parser->tokens[i].stem, stem)
            && !parser->tokens[i].literal) {
            return true;
        }
    }

    return false;
}

static void
add_form(const parser_t *parser, mce_concept_t *concept, const mce_word_t *stem,
         float nearness)
{
    if (concept->form_count == MCE_CONCEPT_MAX_FORMS
        || (nearness < 1 && is_taken(parser, concept, stem)))
    {
        return;
    }

    float count = count_ops(parser, stem);

    if (count > 0) {
        concept->forms[concept->form_count++] = (mce_form_t){
            .stem = *stem,
            .nearness = nearness,
            .rarity =
                logf(1 + RARITY_SCALE * (parser->op_count + 1) / (count + 1)),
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
                 lexeme->synonyms[i].same ? SAME_NEARNESS : RELATED_NEARNESS);
    }

    bool derives = lexeme->class == MCE_WORD_CONTENT && !token->pair;

    for (size_t i = 0; derives && i < MCE_COUNT(derivations); i++) {
        add_derived(parser, concept, stem, derivations[i][0],
                    derivations[i][1]);
        add_derived(parser, concept, stem, derivations[i][1],
                    derivations[i][0]);
    }

    /* A rare synonym must not outweigh the common word that was asked for. */
    for (size_t i = 0; i < concept->form_count; i++) {
        mce_form_t *form = &concept->forms[i];

        form->rarity = exists ? fminf(form->rarity, concept->forms[0].rarity)
                              : form->rarity * ABSENT_RARITY;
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

static bool
is_everyday(const mce_lexeme_t *lexeme)
{
    return lexeme->synonym_count > 0 || lexeme->action != MCE_ACTION_UNKNOWN;
}

/* "k8s" is "kubernetes". */
static bool
is_alias(const mce_lexeme_t *lexeme, const mce_word_t *stem)
{
    return lexeme->synonym_count == 1
           && mce_word_eq(&mce_vocabulary_at(lexeme->synonyms[0].index)->stem,
                          stem);
}

/* A server called "tasks" is not meant by everyone who says "task". */
static void
find_named(parser_t *parser, mce_search_target_t *target)
{
    mce_str_t name = target->server->module;
    mce_word_t word;

    while (mce_words_next(&name, &word)) {
        mce_word_t stem = mce_word_stem(word);
        const mce_lexeme_t *lexeme = mce_vocabulary_find(&stem);

        for (size_t i = 0;
             lexeme->class == MCE_WORD_CONTENT && i < parser->token_count; i++)
        {
            mce_token_t *token = &parser->tokens[i];

            if (!mce_word_eq(&token->stem, &stem)
                && !is_alias(token->lexeme, &stem)
                && !mce_word_eq(&parser->joined[i], &stem))
            {
                continue;
            }

            if (is_everyday(lexeme)) {
                /* "book a room" does not name the server "books". */
                target->hinted |= i + 1 == parser->token_count
                                  || token[1].lexeme->class != MCE_WORD_ARTICLE;

            } else {
                token->names_server = target->named = true;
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

static float
weight_of(const mce_token_t *token)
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
        if (token->verb) {
            return token->lexeme->light ? LIGHT_VERB_WEIGHT : 1;
        }

        return mce_word_is_participle(&token->text) ? STATE_WEIGHT : 1;

    case MCE_WORD_PLAIN_VERB:
        return token->verb ? PLAIN_VERB_WEIGHT : STRAY_VERB_WEIGHT;

    case MCE_WORD_WEAK:
    case MCE_WORD_QUESTION:
        return WEAK_WEIGHT;

    default:
        return 0;
    }
}

static void
add_concept(parser_t *parser, const mce_token_t *token, float weight)
{
    mce_parsed_query_t *query = parser->query;

    if (query->concept_count == MCE_QUERY_MAX_CONCEPTS) {
        return;
    }

    mce_concept_t *concept = &query->concepts[query->concept_count];

    concept->form_count = 0;
    concept->weight = weight;
    concept->verb = token->verb;
    concept->object = token->object;
    concept->pair = token->pair;
    find_forms(parser, concept, token);

    for (size_t i = 0; concept->form_count > 0 && i < query->concept_count; i++)
    {
        if (mce_word_eq(&query->concepts[i].forms[0].stem,
                        &concept->forms[0].stem)) {
            query->concepts[i].weight =
                MCE_MAX(query->concepts[i].weight, weight);
            return;
        }
    }

    query->concept_count += concept->form_count > 0;
}

static void
add_words(parser_t *parser)
{
    for (size_t i = 0; i < parser->token_count; i++) {
        const mce_token_t *token = &parser->tokens[i];
        float weight = weight_of(token) * (token->later ? LATER_WEIGHT : 1)
                       * (token->corrected ? CORRECTED_WEIGHT : 1);

        if (weight > 0) {
            add_concept(parser, token, weight);
        }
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
            float weight = MCE_MIN(weight_of(previous), weight_of(token));

            pair.lexeme = mce_vocabulary_find(&pair.stem);

            add_concept(parser, &pair,
                        is_known(pair.lexeme) ? PHRASE_WEIGHT
                                              : PAIR_WEIGHT * weight);
        }

        previous = token;
    }
}

void
mce_query_parse(mce_parsed_query_t *query, mce_str_t text,
                mce_search_target_t *targets, size_t target_count)
{
    parser_t parser = {
        .query = query,
        .targets = targets,
        .target_count = target_count,
    };

    query->concept_count = 0;
    parser.token_count = mce_tokens_read(parser.tokens, text);
    find_values(&parser);

    for (size_t i = 1; i < parser.token_count; i++) {
        parser.joined[i] =
            mce_word_join(&parser.tokens[i - 1].text, &parser.tokens[i].text);
    }

    for (size_t i = 0; i < target_count; i++) {
        parser.op_count += (float) targets[i].index.header.op_count;
        find_named(&parser, &targets[i]);
    }

    correct_typos(&parser);
    query->intent = mce_intent_read(parser.tokens, parser.token_count);
    add_words(&parser);
    add_pairs(&parser);
}
