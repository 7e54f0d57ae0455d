#include "search/action.h"

#define MAX_HEADLINE_BYTES 160
#define MAX_NAME_BYTES     160
#define MAX_ENVELOPE_KEYS  8

static mce_str_t
find_headline(const mce_op_t *op)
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

/* At the end of a write's path, "restart" is a verb, but "backups" is not. */
static bool
has_noun(const mce_op_t *op, mce_str_t segment)
{
    mce_word_t word;

    while (mce_words_next(&segment, &word)) {
        mce_word_t stem = mce_word_stem(word);
        const mce_lexeme_t *lexeme = mce_vocabulary_find(&stem);

        if (lexeme->class == MCE_WORD_CONTENT && !mce_word_is_number(&word)
            && (!op->write || lexeme->action == MCE_ACTION_UNKNOWN
                || mce_word_is_plural(&word)))
        {
            return true;
        }
    }

    return false;
}

static mce_str_t
find_subject(const mce_op_t *op)
{
    mce_str_t rest = without_query(op->path);

    while (rest.len > 0) {
        const char *slash = memrchr(rest.data, '/', rest.len);
        size_t start = slash != NULL ? (size_t) (slash - rest.data) : 0;
        mce_str_t segment =
            mce_str_slice(rest, start + (slash != NULL), rest.len);

        rest.len = start;

        if (mce_str_ends(segment, ".json")) {
            segment.len -= 5;
        }

        /* "{name}:cancel" */
        size_t close = mce_str_find_char(segment, '}');

        if (close != MCE_NOT_FOUND) {
            segment = mce_str_slice(segment, close + 1, segment.len);
        }

        if (has_noun(op, segment) && !mce_str_is(segment, "json")) {
            return segment;
        }
    }

    return MCE_STR_EMPTY;
}

/* "networkpolicies" as the operation's name spells it: "network_policy". */
static mce_str_t
spell_out(mce_str_t subject, mce_str_t name)
{
    name = mce_str_slice(name, 0, MAX_NAME_BYTES);

    for (size_t start = 0; start < name.len; start++) {
        size_t matched = 0;
        size_t end = start;

        if (start > 0 && name.data[start - 1] != '_') {
            continue;
        }

        while (end < name.len && matched < subject.len
               && (name.data[end] == '_'
                   || name.data[end] == subject.data[matched]))
        {
            matched += name.data[end++] != '_';
        }

        mce_str_t ending = mce_str_slice(subject, matched, subject.len);

        if (end < name.len && name.data[end] == 'y'
            && mce_str_is(ending, "ies")) {
            return mce_str_slice(name, start, end + 1);
        }

        if (matched > 2 && ending.len <= 2
            && (ending.len == 0 || mce_str_is(ending, "s")
                || mce_str_is(ending, "es")))
        {
            return mce_str_slice(name, start, end);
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
read_action(const mce_catalog_t *catalog, const mce_op_t *op, mce_str_t subject,
            mce_action_kind_t verb)
{
    bool many = verb == MCE_ACTION_LIST
                || mce_catalog_type(catalog, op->returns).kind == MCE_TYPE_LIST
                || (!names_one_item(op) && ends_in_plural(subject));

    return many ? MCE_ACTION_LIST : MCE_ACTION_READ;
}

static mce_action_kind_t
find_action(const mce_catalog_t *catalog, const mce_op_t *op,
            mce_str_t headline, mce_str_t subject)
{
    mce_action_kind_t verb = find_verb(headline, 1);

    if (verb == MCE_ACTION_UNKNOWN) {
        verb = find_verb(op->name, SIZE_MAX);
    }

    if (!op->write) {
        return read_action(catalog, op, subject, verb);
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

    const mce_lexeme_t *first = next_lexeme(&headline);

    if (first != NULL && first->action != MCE_ACTION_UNKNOWN
        && first->class == MCE_WORD_CONTENT)
    {
        return first->action;
    }

    if (names_one_item(op)) {
        return MCE_ACTION_UPDATE;
    }

    return mce_str_is(op->method, "POST") && ends_in_plural(subject)
               ? MCE_ACTION_CREATE
               : MCE_ACTION_OTHER;
}

static mce_type_t
without_list(const mce_catalog_t *catalog, mce_type_t type)
{
    return type.kind == MCE_TYPE_LIST
               ? mce_catalog_type_not_none(catalog, type.item)
               : type;
}

static mce_type_t
find_resource(const mce_catalog_t *catalog, const mce_op_t *op,
              mce_action_kind_t action)
{
    mce_type_t type = mce_catalog_type_not_none(catalog, op->returns);
    bool many = action == MCE_ACTION_LIST;
    mce_member_t member;

    if (type.kind != MCE_TYPE_OBJECT || (!many && type.member_count > 1)) {
        return without_list(catalog, type);
    }

    for (size_t i = 0; i < MAX_ENVELOPE_KEYS
                       && mce_catalog_member(catalog, &type, i, &member);
         i++)
    {
        mce_type_t inner = mce_catalog_type_not_none(catalog, member.type);
        mce_type_t item = without_list(catalog, inner);

        if ((inner.kind == MCE_TYPE_LIST) == many
            && item.kind == MCE_TYPE_OBJECT) {
            return item;
        }
    }

    return type;
}

mce_outline_t
mce_op_outline(const mce_catalog_t *catalog, const mce_op_t *op)
{
    mce_str_t headline = find_headline(op);
    mce_str_t subject = find_subject(op);
    mce_action_kind_t action = find_action(catalog, op, headline, subject);

    return (mce_outline_t){headline, spell_out(subject, op->name), action,
                           find_resource(catalog, op, action)};
}
