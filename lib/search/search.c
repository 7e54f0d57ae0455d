/*
 * Ranking.  An operation scores by BM25F for what the query says, then by how
 * much of the query it accounts for and the query of its name, then by
 * whether it does what the query's verb asks, and then by how much its API is
 * about the query's words.  docs/search.md tells how the weights were fitted.
 */

#include "search/search.h"

#include <math.h>

#include "base/arena.h"
#include "search/query.h"

#define MAX_MEMORY_BYTES (256 << 20)

/* For the share of each that the query accounts for. */
#define NAME_BONUS    0.30f
#define SUMMARY_BONUS 0.30f
#define WHOLE_BONUS   0.16f /* the greater of those two, squared */
#define PATH_BONUS    0.20f
#define SUBJECT_BONUS 0.30f
#define MAX_FIT                                                                \
    (1 + NAME_BONUS + SUMMARY_BONUS + WHOLE_BONUS + PATH_BONUS + SUBJECT_BONUS)

#define COVER_BASE 0.50f
#define DOUBT      0.88f /* of the less likely reading of a query */

/* Which server a query is for. */
#define NAMED_FACTOR   3.00f
#define HINTED_FACTOR  2.00f
#define TOPIC_POWER    2.50f
#define AFFINITY_SCALE 50.0f
#define ABOUT_SHARE    0.10f /* as if so many of its operations had the term */
#define SMALL_API_OPS  30.0f /* a few operations are little evidence */
#define SIZE_POWER     0.04f

#define SERVER_CROWDING 0.86f
#define FAMILY_CROWDING 0.93f
#define MIN_CANDIDATES  16 /* of one server, for crowding to choose from */

#define LEAST_SCORE 1e-3f
#define EXACT_SCORE 1e9f

/* By what the query asks for, then by what the operation does. */
/* clang-format off */
static const float agreement[MCE_ACTION_COUNT][MCE_ACTION_COUNT] = {
    /*                      -  list  read  create update delete other */
    [MCE_ACTION_UNKNOWN] = {0, 1.00f, 1.00f, 0.91f, 0.80f, 0.70f, 0.85f},
    [MCE_ACTION_LIST]    = {0, 1.00f, 0.74f, 0.50f, 0.45f, 0.45f, 0.55f},
    [MCE_ACTION_READ]    = {0, 0.90f, 1.00f, 0.63f, 0.50f, 0.45f, 0.55f},
    [MCE_ACTION_CREATE]  = {0, 0.55f, 0.50f, 1.00f, 0.70f, 0.45f, 0.91f},
    [MCE_ACTION_UPDATE]  = {0, 0.50f, 0.55f, 0.67f, 1.00f, 0.50f, 0.85f},
    [MCE_ACTION_DELETE]  = {0, 0.50f, 0.50f, 0.59f, 0.60f, 1.00f, 0.90f},
    [MCE_ACTION_OTHER]   = {0, 0.51f, 0.60f, 0.95f, 0.84f, 0.71f, 1.00f},
};
/* clang-format on */

/*
 * A function that is not named for the query's verb can do that only through a
 * field, as "close" does through "state".  Changing a field is an update.
 */
#define FIELD_CREATE_FACTOR 0.75f
#define FIELD_UPDATE_FACTOR 1.15f

/* What one operation has gathered.  Shares are out of 255. */
typedef struct {
    float score;
    float covered; /* the weight of the query's words that it has */
    float best;    /* of the concept numbered "concept" - 1 */
    uint16_t name_share;
    uint16_t summary_share;
    uint16_t subject_share;
    uint16_t path_share;
    uint8_t concept;
    bool has_verb; /* the query's, in its name, summary or path */
} tally_t;

typedef struct {
    mce_search_hit_t *hits;
    size_t count;
    size_t limit;
} ranking_t;

static void
add_postings(const mce_index_t *index, const mce_term_t *term,
             const mce_concept_t *concept, uint8_t number,
             const mce_form_t *form, tally_t *tallies)
{
    const mce_posting_t *posting = index->postings + term->first;
    float worth = concept->weight * form->nearness * form->rarity / 255;
    float cover = concept->pair ? 0 : concept->weight * form->nearness;
    unsigned part = (unsigned) (sqrtf(form->nearness) * 256);
    unsigned subject_part = concept->object ? part : part / 2;

    for (size_t left = term->count; left > 0; left--, posting++) {
        if (posting->op_index >= index->header.op_count) {
            return;
        }

        tally_t *tally = &tallies[posting->op_index];
        float score = worth * (float) posting->weight;
        float best = tally->concept == number ? tally->best : 0;

        if (score > best) {
            tally->score += score - best;
            tally->covered += best > 0 ? 0 : cover;
            tally->best = score;
            tally->concept = number;
        }

        tally->has_verb |= concept->verb
                           && (posting->name_share | posting->summary_share
                               | posting->path_share);
        tally->name_share += posting->name_share * part >> 8;
        tally->summary_share += posting->summary_share * part >> 8;
        tally->path_share += posting->path_share * part >> 8;
        tally->subject_share += posting->subject_share * subject_part >> 8;
    }
}

/* How much an API is about a term: from 0, to about 1 if all of it is. */
static float
affinity(const mce_index_t *index, const mce_term_t *term)
{
    float share = (float) term->prominent
                  / ((float) index->header.op_count + SMALL_API_OPS);

    share += term->about ? ABOUT_SHARE : 0;

    return logf(1 + AFFINITY_SCALE * fminf(share, 1))
           / logf(1 + AFFINITY_SCALE);
}

/* Fills the tallies, and returns the API's mean affinity to the query. */
static float
add_concepts(const mce_index_t *index, const mce_parsed_query_t *query,
             tally_t *tallies)
{
    float found = 0;
    float total = 0;

    memset(tallies, 0, index->header.op_count * sizeof(*tallies));

    for (size_t i = 0; i < query->concept_count; i++) {
        const mce_concept_t *concept = &query->concepts[i];
        float best = 0;
        float most = 0;

        for (size_t j = 0; j < concept->form_count; j++) {
            const mce_form_t *form = &concept->forms[j];
            const mce_term_t *term = mce_index_find(index, &form->stem);
            float worth = form->nearness * form->rarity;

            most = MCE_MAX(most, worth);

            if (term != NULL) {
                add_postings(index, term, concept, (uint8_t) (i + 1), form,
                             tallies);
                best = fmaxf(best, worth * affinity(index, term));
            }
        }

        found += concept->weight * best;
        total += concept->weight * most;
    }

    return total > 0 ? found / total : 0;
}

/* Of equal scores, the earlier operation stays ahead. */
static void
offer(ranking_t *ranking, mce_search_hit_t hit)
{
    size_t at = ranking->count;

    if (at == ranking->limit) {
        if (at == 0 || ranking->hits[at - 1].score >= hit.score) {
            return;
        }

        at--;

    } else {
        ranking->count++;
    }

    for (; at > 0 && ranking->hits[at - 1].score < hit.score; at--) {
        ranking->hits[at] = ranking->hits[at - 1];
    }

    ranking->hits[at] = hit;
}

/* What a hit must pass to get in. */
static float
threshold(const ranking_t *ranking)
{
    return ranking->count > 0 && ranking->count == ranking->limit
               ? ranking->hits[ranking->count - 1].score
               : 0;
}

static float
share(unsigned sum)
{
    return (float) MCE_MIN(sum, 255) / 255;
}

/* From 1 to MAX_FIT. */
static float
fit(const tally_t *tally)
{
    float title = share(MCE_MAX(tally->name_share, tally->summary_share));

    return 1 + NAME_BONUS * share(tally->name_share)
           + SUMMARY_BONUS * share(tally->summary_share)
           + WHOLE_BONUS * title * title + PATH_BONUS * share(tally->path_share)
           + SUBJECT_BONUS * share(tally->subject_share);
}

static float
action_factor(mce_intent_t intent, mce_action_kind_t action)
{
    float factor = agreement[intent.action][action];

    return intent.other == MCE_ACTION_UNKNOWN
               ? factor
               : fmaxf(factor, DOUBT * agreement[intent.other][action]);
}

/* A large API has more chances to match by accident. */
static float
server_factor(const mce_search_target_t *target, float topic)
{
    float factor =
        expf(TOPIC_POWER * topic)
        / powf(1 + (float) target->index.header.op_count, SIZE_POWER);

    return factor
           * (target->named    ? NAMED_FACTOR
              : target->hinted ? HINTED_FACTOR
                               : 1);
}

/* The operation that "name" or "server.name" is, or MCE_NOT_FOUND. */
static size_t
find_exact(const mce_compiled_server_t *server, mce_str_t text)
{
    size_t dot = mce_str_find_char(text, '.');
    mce_op_t op;

    if (dot != MCE_NOT_FOUND
        && mce_str_eq(mce_str_slice(text, 0, dot), server->module))
    {
        text = mce_str_slice(text, dot + 1, text.len);
    }

    return mce_str_find_char(text, ' ') == MCE_NOT_FOUND
                   && mce_catalog_find(&server->catalog, text, &op)
               ? op.index
               : MCE_NOT_FOUND;
}

/* Hits that score no more than "least" may be left out. */
static void
rank_target(const mce_search_target_t *target, const mce_parsed_query_t *query,
            mce_str_t text, tally_t *tallies, float least, ranking_t *ranking)
{
    const mce_index_t *index = &target->index;
    float server = server_factor(target, add_concepts(index, query, tallies));
    size_t exact = find_exact(target->server, text);
    float factors[2][MCE_ACTION_COUNT]; /* by "has_verb" */

    for (mce_action_kind_t i = 0; i < MCE_ACTION_COUNT; i++) {
        factors[true][i] = server * action_factor(query->intent, i) / 255;
        factors[false][i] = factors[true][i];
    }

    if (query->intent.sets_field) {
        factors[false][MCE_ACTION_CREATE] *= FIELD_CREATE_FACTOR;
        factors[false][MCE_ACTION_UPDATE] *= FIELD_UPDATE_FACTOR;
    }

    /* The name of a server finds its functions, if nothing else does. */
    float base = target->named || target->hinted ? LEAST_SCORE : 0;

    for (size_t i = 0; i < index->header.op_count; i++) {
        const mce_index_op_t *entry = &index->entries[i];
        const tally_t *tally = &tallies[i];
        float score = tally->score + base;

        if (i == exact) {
            score = EXACT_SCORE;

        } else if (score > 0) {
            score *=
                sqrtf(tally->covered + COVER_BASE) * (float) entry->prior
                * factors[tally->has_verb][entry->action % MCE_ACTION_COUNT];
        }

        if (score * MAX_FIT > least
            && (target->may_write || !entry->write
                || mce_catalog_lists_read(&target->server->catalog, i)))
        {
            offer(ranking,
                  (mce_search_hit_t){target->server, i, score * fit(tally)});
            least = MCE_MAX(least, threshold(ranking));
        }
    }
}

/*
 * The first few hits should be varied.  So a hit's score is lowered for each
 * better hit with the same action and resource, and for each better hit from
 * its server.
 */
static void
merge(ranking_t *ranking, const ranking_t *own, const mce_index_t *index,
      float crowding)
{
    mce_search_hit_t hits[MCE_SEARCH_MAX_HITS];
    ranking_t varied = {hits, 0, own->limit};
    uint8_t seen[UINT8_MAX + 1] = {0};
    float factor = 1;

    for (size_t i = 0; i < own->count; i++) {
        mce_search_hit_t hit = own->hits[i];

        for (unsigned n = seen[index->entries[hit.op_index].family]++; n > 0;
             n--) {
            hit.score *= FAMILY_CROWDING;
        }

        offer(&varied, hit);
    }

    for (size_t i = 0; i < varied.count; i++) {
        hits[i].score *= factor;
        offer(ranking, hits[i]);
        factor *= crowding;
    }
}

static int
open_target(mce_search_target_t *target, mce_err_t *err)
{
    const mce_compiled_server_t *server = target->server;

    if (mce_index_open(&target->index, server->index, err) != MCE_OK) {
        return mce_wrap(err, "server %.*s", MCE_STR_ARG(server->module));
    }

    if (target->index.header.op_count
        != mce_catalog_info(&server->catalog).op_count)
    {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "server %.*s: the search index is not that of its "
                        "catalog; run \"mce clean\" and \"mce compile\"",
                        MCE_STR_ARG(server->module));
    }

    return MCE_OK;
}

/*
 * A server with a damaged index is skipped.  That is an error only if no other
 * server is searched.
 */
static int
open_targets(const mce_compiled_server_t *servers, size_t server_count,
             const mce_search_query_t *query, mce_search_target_t *targets,
             size_t *count, mce_err_t *err)
{
    bool failed = false;

    for (size_t i = 0; i < server_count; i++) {
        const mce_compiled_server_t *server = &servers[i];
        mce_access_t access = mce_server_access(server, query->scope);

        if (access == MCE_ACCESS_NONE
            || (query->server != NULL && query->server != server))
        {
            continue;
        }

        targets[*count] = (mce_search_target_t){
            .server = server,
            .may_write = access == MCE_ACCESS_WRITE,
        };

        if (open_target(&targets[*count], err) == MCE_OK) {
            ++*count;

        } else {
            failed = true;
        }
    }

    return failed && *count == 0 ? MCE_ERROR : MCE_OK;
}

int
mce_search(const mce_compiled_server_t *servers, size_t server_count,
           const mce_search_query_t *query,
           mce_search_hit_t hits[MCE_SEARCH_MAX_HITS], size_t *count,
           mce_err_t *err)
{
    *count = 0;

    if (query->text.len > MCE_SEARCH_MAX_QUERY_BYTES) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the query is over %d bytes; name the task in a few "
                        "words",
                        MCE_SEARCH_MAX_QUERY_BYTES);
    }

    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_MEMORY_BYTES);
    mce_search_target_t *targets =
        mce_arena_array(&arena, server_count + 1, sizeof(*targets));
    size_t target_count = 0;
    size_t most_ops = 1;

    if (targets == NULL) {
        return mce_fail_memory(err);
    }

    if (open_targets(servers, server_count, query, targets, &target_count, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < target_count; i++) {
        most_ops = MCE_MAX(most_ops, targets[i].index.header.op_count);
    }

    tally_t *tallies = mce_arena_array(&arena, most_ops, sizeof(*tallies));

    if (tallies == NULL) {
        return mce_fail_memory(err);
    }

    mce_str_t text = mce_str_trim(query->text);
    ranking_t ranking = {hits, 0, MCE_MIN(query->limit, MCE_SEARCH_MAX_HITS)};
    mce_parsed_query_t parsed;

    mce_query_parse(&parsed, text, targets, target_count);

    for (size_t i = 0; i < target_count; i++) {
        mce_search_hit_t own_hits[MCE_SEARCH_MAX_HITS];
        ranking_t own = {own_hits, 0, MCE_MAX(ranking.limit, MIN_CANDIDATES)};

        rank_target(&targets[i], &parsed, text, tallies, threshold(&ranking),
                    &own);
        merge(&ranking, &own, &targets[i].index,
              targets[i].named ? 1 : SERVER_CROWDING);
    }

    *count = ranking.count;

    return MCE_OK;
}
