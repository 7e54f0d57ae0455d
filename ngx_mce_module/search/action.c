#include "search/action.h"

#include "catalog/schema.h"

#define MAX_HEADLINE_BYTES 160

mce_str_t
mce_op_headline(const mce_op_t *op)
{
    mce_str_t text = op->summary.len > 0 ? op->summary : op->description;

    text = mce_str_slice(text, 0, MAX_HEADLINE_BYTES);

    return mce_str_slice(text, 0, mce_str_find(text, MCE_STR(". ")));
}

static mce_str_t
without_query(mce_str_t path)
{
    return mce_str_slice(path, 0, mce_str_find_char(path, '?'));
}

static const mce_lexeme_t *
next_lexeme(mce_str_t *rest)
{
    mce_word_t word;

    if (!mce_words_next(rest, &word)) {
        return NULL;
    }

    word = mce_word_stem(word);

    return mce_vocabulary_find(&word);
}

static bool
has_noun(mce_str_t segment)
{
    for (const mce_lexeme_t *lexeme; (lexeme = next_lexeme(&segment));) {
        if (lexeme->class == MCE_WORD_CONTENT) {
            return true;
        }
    }

    return false;
}

mce_str_t
mce_op_subject(const mce_op_t *op)
{
    mce_str_t rest = without_query(op->path);
    mce_str_t subject = MCE_STR_EMPTY;
    mce_str_t segment;

    while (mce_str_next(&rest, '/', &segment)) {
        if (mce_str_ends(segment, ".json")) {
            segment.len -= 5;
        }

        /* "{name}:cancel" */
        size_t close = mce_str_find_char(segment, '}');

        if (close != MCE_NOT_FOUND) {
            segment = mce_str_slice(segment, close + 1, segment.len);
        }

        if (has_noun(segment) && !mce_str_is(segment, "json")) {
            subject = segment;
        }
    }

    return subject;
}

static bool
names_one_item(const mce_op_t *op)
{
    mce_str_t path = without_query(op->path);

    return mce_str_ends(path, "}") || mce_str_ends(path, "}/")
           || mce_str_ends(path, "}.json");
}

static bool
ends_in_plural(mce_str_t text)
{
    mce_word_t word;
    bool plural = false;

    while (mce_words_next(&text, &word)) {
        plural = mce_word_is_plural(&word);
    }

    return plural;
}

/* The first plain verb among so many words; alone, also "search" or "query". */
static mce_action_kind_t
find_verb(mce_str_t text, size_t max_words)
{
    for (const mce_lexeme_t *lexeme;
         max_words-- > 0 && (lexeme = next_lexeme(&text));)
    {
        /* In a name, "put" is the method, which may create or update. */
        if (MCE_WORD_IS(&lexeme->stem, "put")) {
            continue;
        }

        if (lexeme->class == MCE_WORD_PLAIN_VERB
            || (lexeme->action == MCE_ACTION_LIST && max_words == 0))
        {
            return lexeme->action;
        }
    }

    return MCE_ACTION_UNKNOWN;
}

static mce_action_kind_t
read_action(const mce_catalog_t *catalog, const mce_op_t *op,
            mce_action_kind_t verb)
{
    bool many = verb == MCE_ACTION_LIST
                || mce_catalog_type(catalog, op->returns).kind == MCE_TYPE_LIST
                || (!names_one_item(op) && ends_in_plural(mce_op_subject(op)));

    return many ? MCE_ACTION_LIST : MCE_ACTION_READ;
}

mce_action_kind_t
mce_op_action(const mce_catalog_t *catalog, const mce_op_t *op)
{
    mce_action_kind_t verb = find_verb(mce_op_headline(op), 1);

    if (verb == MCE_ACTION_UNKNOWN) {
        verb = find_verb(op->name, SIZE_MAX);
    }

    if (!op->write) {
        return read_action(catalog, op, verb);
    }

    if (mce_str_is(op->method, "DELETE")) {
        return MCE_ACTION_DELETE;
    }

    if (mce_str_is(op->method, "PATCH")) {
        return MCE_ACTION_UPDATE;
    }

    /* Many APIs send everything as a POST. */
    if (verb != MCE_ACTION_UNKNOWN) {
        return verb;
    }

    if (names_one_item(op)) {
        return MCE_ACTION_UPDATE;
    }

    return mce_str_is(op->method, "POST") && ends_in_plural(mce_op_subject(op))
               ? MCE_ACTION_CREATE
               : MCE_ACTION_OTHER;
}
