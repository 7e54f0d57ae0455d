#include "search/suppliers.h"

#include "catalog/schema.h"
#include "catalog/syntax.h"
#include "search/index.h"
#include "search/token.h"

#define MAX_HITS       10 /* whose ids are looked at */
#define MAX_CANDIDATES 64

/* How much a supplier is wanted, where 1 is for an id of the best hit. */
#define RANK_FACTOR     0.80f /* for each better hit */
#define OPTIONAL_FACTOR 0.15f
#define NAME_FACTOR     0.40f
#define OUTER_FACTOR    0.80f
#define SECOND_FACTOR   0.45f
#define CHAIN_FACTOR    0.50f /* it supplies an id of a supplier */
#define ASKED_FACTOR    2.00f /* the query has the noun */
#define LEAST_SCORE     0.10f

typedef struct {
    mce_str_t scope;
    uint32_t words[MCE_QUERY_MAX_WORDS]; /* hashes of the query's stems */
    size_t word_count;
    mce_search_hit_t candidates[MAX_CANDIDATES];
    size_t count;
} poll_t;

/* Also reads the supplier. */
static bool
may_call(const mce_compiled_server_t *server, mce_access_t access,
         const mce_need_t *need, mce_op_t *supplier)
{
    return mce_catalog_op(&server->catalog, need->supplier, supplier)
           && mce_access_allows(access, supplier->write)
           && (need->supplier >= server->forecast.len
               || server->forecast.data[need->supplier] != '0' + MCE_MAY_DENY);
}

static size_t
find_needs(const mce_compiled_server_t *server, size_t op_index,
           const mce_need_t **needs)
{
    mce_index_t index;
    mce_err_t err;

    return mce_index_open(&index, server->index, &err) == MCE_OK
               ? mce_index_needs(&index, op_index, needs)
               : 0;
}

static size_t
find_hit(const mce_search_hit_t *hits, size_t count, mce_search_hit_t hit)
{
    size_t at = 0;

    while (
        at < count
        && (hits[at].server != hit.server || hits[at].op_index != hit.op_index))
    {
        at++;
    }

    return at;
}

static float
weigh_need(const poll_t *poll, const mce_need_t *need)
{
    bool asked = false;

    for (size_t i = 0; i < poll->word_count; i++) {
        asked |= poll->words[i] == need->noun;
    }

    float factor = asked                             ? ASKED_FACTOR
                   : need->flags & MCE_NEED_OPTIONAL ? OPTIONAL_FACTOR
                                                     : 1;

    return factor * (need->flags & MCE_NEED_NAME ? NAME_FACTOR : 1)
           * (need->flags & MCE_NEED_OUTER ? OUTER_FACTOR : 1)
           * (need->flags & MCE_NEED_SECOND ? SECOND_FACTOR : 1);
}

/* Each supplier of the function gains a part of that function's score. */
static void
add_votes(poll_t *poll, mce_search_hit_t function)
{
    mce_access_t access = mce_server_access(function.server, poll->scope);
    const mce_need_t *needs;
    size_t count = find_needs(function.server, function.op_index, &needs);

    for (size_t i = 0; i < count; i++) {
        mce_search_hit_t vote = {function.server, needs[i].supplier,
                                 function.score * weigh_need(poll, &needs[i])};
        size_t at = find_hit(poll->candidates, poll->count, vote);
        mce_op_t op;

        if (at < poll->count) {
            float *score = &poll->candidates[at].score;

            /* Many poor hits must not outvote the best one. */
            *score =
                MCE_MAX(*score, vote.score) + MCE_MIN(*score, vote.score) / 4;

        } else if (at < MAX_CANDIDATES
                   && may_call(function.server, access, &needs[i], &op))
        {
            poll->candidates[poll->count++] = vote;
        }
    }
}

size_t
mce_suppliers_find(const mce_search_query_t *query,
                   const mce_search_hit_t *hits, size_t hit_count,
                   mce_search_hit_t suppliers[MCE_SEARCH_MAX_SUPPLIERS])
{
    poll_t poll = {.scope = query->scope};
    mce_str_t text = query->text;
    mce_word_t word;
    float score = 1;
    size_t count = 0;

    while (poll.word_count < MCE_QUERY_MAX_WORDS
           && mce_words_next(&text, &word)) {
        word = mce_word_stem(word);
        poll.words[poll.word_count++] = mce_word_hash(&word);
    }

    for (size_t i = 0; i < MCE_MIN(hit_count, MAX_HITS); i++) {
        add_votes(&poll,
                  (mce_search_hit_t){hits[i].server, hits[i].op_index, score});
        score *= RANK_FACTOR;
    }

    while (count < MCE_SEARCH_MAX_SUPPLIERS) {
        mce_search_hit_t *best = NULL;

        for (size_t i = 0; i < poll.count; i++) {
            mce_search_hit_t *candidate = &poll.candidates[i];

            if (candidate->score > (best != NULL ? best->score : LEAST_SCORE)
                && find_hit(hits, hit_count, *candidate) == hit_count
                && find_hit(suppliers, count, *candidate) == count)
            {
                best = candidate;
            }
        }

        if (best == NULL) {
            break;
        }

        suppliers[count++] = *best;
        add_votes(&poll, (mce_search_hit_t){best->server, best->op_index,
                                            best->score * CHAIN_FACTOR});
    }

    return count;
}

/* "pet_id", or json_body["pet_id"]. */
static void
put_argument(mce_buf_t *out, const mce_catalog_t *catalog,
             const mce_param_t *param, size_t key)
{
    mce_type_t type = mce_catalog_type_not_none(catalog, param->type);
    mce_member_t member;

    mce_syntax_name(out, param->name);

    if (key > 0 && mce_catalog_member(catalog, &type, key - 1, &member)) {
        mce_buf_putc(out, '[');
        mce_syntax_string(out, member.name);
        mce_buf_putc(out, ']');
    }
}

void
mce_suppliers_render(mce_buf_t *out, const mce_compiled_server_t *server,
                     mce_str_t name, mce_str_t scope, size_t max_bytes)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(max_bytes);
    mce_access_t access = mce_server_access(server, scope);
    const mce_need_t *last = NULL;
    const mce_need_t *needs;
    mce_op_t op;
    size_t count = mce_catalog_find(&server->catalog, name, &op)
                       ? find_needs(server, op.index, &needs)
                       : 0;

    for (size_t i = 0; i < count; i++) {
        const mce_need_t *need = &needs[i];
        size_t before = text.len;
        mce_param_t param;
        mce_op_t supplier;

        if (!may_call(server, access, need, &supplier)
            || !mce_catalog_param(&server->catalog, &op, need->param, &param))
        {
            continue;
        }

        if (last != NULL && last->param == need->param
            && last->key == need->key) {
            mce_buf_puts(&text, " or ");

        } else {
            mce_buf_puts(&text, last ? "\n  " : "Likely sources of ids:\n  ");
            put_argument(&text, &server->catalog, &param, need->key);
            mce_buf_puts(&text, ": ");
        }

        mce_syntax_name(&text, supplier.name);
        last = need;

        if (text.failed || text.len == max_bytes) {
            mce_buf_truncate(&text, before);
            break;
        }
    }

    if (text.len > 0) {
        mce_buf_printf(out, "%s\n", text.data);
    }
}
