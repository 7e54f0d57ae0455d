/*
 * Ranking.  An operation scores by BM25F for what the query says, then by how
 * much of the query it accounts for and the query of its name, and then by
 * whether it does what the query's verb asks.
 */

#include "search/search.h"

#include <math.h>

#include "common/arena.h"
#include "search/query.h"

#define MAX_MEMORY_BYTES (256 << 20)

#define NAME_BONUS    0.3f
#define SUMMARY_BONUS 0.3f
#define PATH_BONUS    0.2f
#define SUBJECT_BONUS 0.3f
#define NAMED_FACTOR  3.0f
#define CROWDING      0.92f /* for each better hit of the same server */
#define EXACT_SCORE   1e6f

/* By what the query asks for, then by what the operation does. */
/* clang-format off */
static const float agreement[MCE_ACTION_COUNT][MCE_ACTION_COUNT] = {
    /*                      -  list  read  create update delete other */
    [MCE_ACTION_UNKNOWN] = {0, 1.00f, 1.00f, 0.85f, 0.80f, 0.75f, 0.85f},
    [MCE_ACTION_LIST]    = {0, 1.00f, 0.80f, 0.50f, 0.45f, 0.45f, 0.55f},
    [MCE_ACTION_READ]    = {0, 0.90f, 1.00f, 0.50f, 0.50f, 0.45f, 0.55f},
    [MCE_ACTION_CREATE]  = {0, 0.55f, 0.50f, 1.00f, 0.70f, 0.45f, 0.85f},
    [MCE_ACTION_UPDATE]  = {0, 0.50f, 0.55f, 0.70f, 1.00f, 0.50f, 0.85f},
    [MCE_ACTION_DELETE]  = {0, 0.50f, 0.50f, 0.55f, 0.65f, 1.00f, 0.80f},
    [MCE_ACTION_OTHER]   = {0, 0.65f, 0.65f, 0.95f, 0.95f, 0.80f, 1.00f},
};
/* clang-format on */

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
} tally_t;

typedef struct {
    mce_search_hit_t *hits;
    size_t count;
    size_t limit;
} ranking_t;

static void
add_postings(const mce_index_t *index, const mce_concept_t *concept,
             uint8_t number, const mce_form_t *form, tally_t *tallies)
{
    const mce_term_t *term = mce_index_find(index, &form->stem);

    if (term == NULL) {
        return;
    }

    const mce_posting_t *posting = index->postings + term->first;
    float worth = concept->weight * form->nearness * form->rarity / 255;
    float cover = concept->pair ? 0 : concept->weight * form->nearness;
    unsigned part = (unsigned) (form->nearness * 256);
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

        tally->name_share += posting->name_share * part >> 8;
        tally->summary_share += posting->summary_share * part >> 8;
        tally->path_share += posting->path_share * part >> 8;
        tally->subject_share += posting->subject_share * subject_part >> 8;
    }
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

static float
share(unsigned sum)
{
    return (float) MCE_MIN(sum, 255) / 255;
}

static float
final_score(const tally_t *tally, const mce_index_op_t *entry,
            mce_action_kind_t wanted)
{
    float fit = 1 + NAME_BONUS * share(tally->name_share)
                + SUMMARY_BONUS * share(tally->summary_share)
                + PATH_BONUS * share(tally->path_share)
                + SUBJECT_BONUS * share(tally->subject_share);

    return tally->score * fit * sqrtf(tally->covered + 0.5f)
           * agreement[wanted][entry->action % MCE_ACTION_COUNT]
           * (float) entry->prior / 255;
}

/* The operation that "name" or "server.name" is, or MCE_NOT_FOUND. */
static size_t
find_exact(const mce_view_server_t *server, mce_str_t text)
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

/* Where several servers could do the task, each gets its best hits seen. */
static void
merge(ranking_t *ranking, const ranking_t *own, float crowding)
{
    float factor = 1;

    for (size_t i = 0; i < own->count; i++) {
        mce_search_hit_t hit = own->hits[i];

        hit.score *= factor;
        offer(ranking, hit);
        factor *= crowding;
    }
}

static void
rank_shelf(const mce_shelf_t *shelf, const mce_parsed_query_t *query,
           mce_str_t text, tally_t *tallies, ranking_t *ranking)
{
    const mce_index_t *index = &shelf->index;

    memset(tallies, 0, index->header.op_count * sizeof(*tallies));

    for (size_t i = 0; i < query->concept_count; i++) {
        const mce_concept_t *concept = &query->concepts[i];

        for (size_t j = 0; j < concept->form_count; j++) {
            add_postings(index, concept, (uint8_t) (i + 1), &concept->forms[j],
                         tallies);
        }
    }

    size_t exact = find_exact(shelf->server, text);

    for (size_t i = 0; i < index->header.op_count; i++) {
        const mce_index_op_t *entry = &index->entries[i];

        /* The name of a server finds its functions, if nothing else does. */
        if (shelf->named) {
            tallies[i].score = tallies[i].score * NAMED_FACTOR + 0.01f;
        }

        if ((tallies[i].score > 0 || i == exact)
            && (shelf->may_write || !entry->write)) {
            float score = i == exact
                              ? EXACT_SCORE
                              : final_score(&tallies[i], entry, query->action);

            offer(ranking, (mce_search_hit_t){shelf->server, i, score});
        }
    }
}

static int
open_shelf(mce_shelf_t *shelf, mce_err_t *err)
{
    const mce_view_server_t *server = shelf->server;

    if (mce_index_open(&shelf->index, server->index, err) != MCE_OK) {
        return mce_wrap(err, "server %.*s", MCE_STR_ARG(server->module));
    }

    if (shelf->index.header.op_count
        != mce_catalog_info(&server->catalog).op_count) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "server %.*s: the search index is not that of its "
                        "catalog; run \"mce clean\" and \"mce compile\"",
                        MCE_STR_ARG(server->module));
    }

    return MCE_OK;
}

/* A damaged index costs its own server, and fails only if it is alone. */
static int
open_shelves(const mce_view_t *view, const mce_search_query_t *query,
             mce_shelf_t *shelves, size_t *count, mce_err_t *err)
{
    bool failed = false;

    for (size_t i = 0; i < view->server_count; i++) {
        const mce_view_server_t *server = &view->servers[i];
        mce_access_t access = mce_scope_access(query->scope, server->module);

        if (access == MCE_ACCESS_NONE
            || (query->server != NULL && query->server != server))
        {
            continue;
        }

        shelves[*count] = (mce_shelf_t){
            .server = server,
            .may_write = access == MCE_ACCESS_WRITE,
        };

        if (open_shelf(&shelves[*count], err) == MCE_OK) {
            ++*count;

        } else {
            failed = true;
        }
    }

    return failed && *count == 0 ? MCE_ERROR : MCE_OK;
}

int
mce_search(const mce_view_t *view, const mce_search_query_t *query,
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
    mce_shelf_t *shelves =
        mce_arena_array(&arena, view->server_count + 1, sizeof(*shelves));
    size_t shelf_count = 0;
    size_t most_ops = 1;

    if (shelves == NULL) {
        return mce_fail_memory(err);
    }

    if (open_shelves(view, query, shelves, &shelf_count, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < shelf_count; i++) {
        most_ops = MCE_MAX(most_ops, shelves[i].index.header.op_count);
    }

    tally_t *tallies = mce_arena_array(&arena, most_ops, sizeof(*tallies));

    if (tallies == NULL) {
        return mce_fail_memory(err);
    }

    mce_str_t text = mce_str_trim(query->text);
    ranking_t ranking = {hits, 0, MCE_MIN(query->limit, MCE_SEARCH_MAX_HITS)};
    mce_parsed_query_t parsed;

    mce_query_parse(&parsed, text, shelves, shelf_count);

    for (size_t i = 0; i < shelf_count; i++) {
        mce_search_hit_t own_hits[MCE_SEARCH_MAX_HITS];
        ranking_t own = {own_hits, 0, ranking.limit};

        rank_shelf(&shelves[i], &parsed, text, tallies, &own);
        merge(&ranking, &own, shelves[i].named ? 1 : CROWDING);
    }

    *count = ranking.count;

    return MCE_OK;
}
