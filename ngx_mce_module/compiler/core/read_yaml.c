/*
 * YAML to nodes, from libyaml's events: its own loader is quadratic in anchors
 * and has no limits.  Scalars are typed by YAML 1.2's core schema, keys are
 * text, and "<<" merges.
 */

#include <string.h>
#include <yaml.h>

#include "compiler/core/node.h"
#include "compiler/core/yaml_quirks.h"

/* What aliases may add to a document, were they written out. */
#define ALIAS_BASE_NODES     1000000
#define ALIAS_NODES_PER_BYTE 4

#define NO_BREAK_SPACE "\xc2\xa0"
#define NO_BREAK_CAUSE "a no-break space (U+00A0) stands where a plain one must"

typedef struct {
    mce_node_t *node; /* NULL while it is open */
    size_t weight;    /* its nodes, with aliases written out */
} anchor_t;

typedef struct {
    mce_node_t *node;
    size_t start;  /* of its entries in "pending" */
    size_t anchor; /* or MCE_NOT_FOUND */
    size_t weight; /* of the document, when it opened */
    mce_node_t *key;
    bool merging; /* that key is "<<" */
} level_t;

typedef struct {
    mce_node_store_t *store;
    mce_buf_t pending;
    mce_table_t anchor_names;
    anchor_t *anchors;
    size_t anchor_count;
    size_t weight;
    size_t max_weight;
    level_t levels[MCE_NODE_MAX_DEPTH];
    size_t depth;
    size_t line;
    mce_node_t *root;
} reader_t;

static int
fail_memory(const reader_t *reader, mce_err_t *err)
{
    return mce_fail(err, MCE_E_LIMIT, "line %zu: out of memory", reader->line);
}

static bool
is_number(mce_str_t text)
{
    const char *at = text.data + (*text.data == '-' || *text.data == '+');
    size_t digits = strspn(at, "0123456789");

    at += digits;

    if (*at == '.') {
        size_t decimals = strspn(++at, "0123456789");

        digits += decimals;
        at += decimals;
    }

    if (mce_to_lower(*at) == 'e') {
        const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
        size_t len = strspn(exponent, "0123456789");

        at = len ? exponent + len : at;
    }

    return digits > 0 && at == text.data + text.len;
}

static bool
is_spelling(mce_str_t text, const char *lower, const char *title,
            const char *upper)
{
    return mce_to_lower(text.data[0]) == lower[0]
           && (mce_str_is(text, lower) || mce_str_is(text, title)
               || mce_str_is(text, upper));
}

static mce_node_kind_t
scalar_kind(const yaml_event_t *event, mce_str_t text)
{
    const char *tag = (const char *) event->data.scalar.tag;

    if (event->data.scalar.style != YAML_PLAIN_SCALAR_STYLE
        || (tag != NULL && strcmp(tag, YAML_STR_TAG) == 0))
    {
        return MCE_NODE_STRING;
    }

    if (text.len == 0 || (text.len == 1 && text.data[0] == '~')
        || is_spelling(text, "null", "Null", "NULL"))
    {
        return MCE_NODE_NULL;
    }

    if (is_spelling(text, "true", "True", "TRUE")
        || is_spelling(text, "false", "False", "FALSE"))
    {
        return MCE_NODE_BOOL;
    }

    return is_number(text) ? MCE_NODE_NUMBER : MCE_NODE_STRING;
}

/* Sets "index".  A name may be defined again; the latest counts. */
static int
open_anchor(reader_t *reader, const yaml_char_t *name, size_t *index,
            mce_err_t *err)
{
    mce_arena_t *arena = reader->store->arena;

    *index = MCE_NOT_FOUND;

    if (name == NULL) {
        return MCE_OK;
    }

    *index = mce_table_add(&reader->anchor_names, arena,
                           mce_arena_copy(arena, mce_str((const char *) name)),
                           reader->anchor_count);

    if (*index == reader->anchor_count) {
        reader->anchors = mce_arena_grow(
            arena, reader->anchors, reader->anchor_count++, sizeof(anchor_t));
    }

    if (arena->failed) {
        return fail_memory(reader, err);
    }

    reader->anchors[*index].node = NULL;

    return MCE_OK;
}

static void
push(reader_t *reader, const mce_entry_t *entries, size_t count)
{
    mce_buf_append(&reader->pending, (mce_str_t){(const char *) entries,
                                                 count * sizeof(*entries)});
}

/*
 * The last value of a key wins, so merged entries go in front of the map's
 * own, and those of a later source in front of an earlier one's.
 */
static void
merge(reader_t *reader, const level_t *level, const mce_node_t *source)
{
    mce_buf_t *pending = &reader->pending;

    if (source->kind != MCE_NODE_MAP || source->count == 0) {
        return;
    }

    size_t size = source->count * sizeof(mce_entry_t);
    size_t own_size = pending->len - level->start;

    push(reader, source->entries, source->count);

    if (!pending->failed) {
        char *start = pending->data + level->start;

        memmove(start + size, start, own_size);
        memcpy(start, source->entries, size);
    }
}

static int
attach(reader_t *reader, mce_node_t *node, bool is_merge_key, mce_err_t *err)
{
    if (reader->depth == 0) {
        reader->root = node->kind == MCE_NODE_NULL ? NULL : node;
        return MCE_OK;
    }

    level_t *level = &reader->levels[reader->depth - 1];

    if (level->node->kind == MCE_NODE_LIST) {
        push(reader, &(mce_entry_t){MCE_STR_EMPTY, node}, 1);

    } else if (level->key == NULL) {
        level->key = node;
        level->merging = is_merge_key;
        return MCE_OK;

    } else if (level->merging) {
        merge(reader, level, node);

        for (const mce_entry_t *item = mce_node_items(node); item->value;
             item++) {
            merge(reader, level, item->value);
        }

    } else if (level->key->kind < MCE_NODE_LIST) {
        /* Other keys come from unquoted templates, such as {{name}}. */
        push(reader, &(mce_entry_t){level->key->text, node}, 1);
    }

    level->key = NULL;

    return reader->pending.failed ? fail_memory(reader, err) : MCE_OK;
}

/* Pasted from a web page, "key: value" or an indent can pass for a word. */
static bool
hides_structure(const reader_t *reader, mce_str_t text)
{
    if (reader->depth == 0) {
        return mce_str_find(text, MCE_STR(NO_BREAK_SPACE)) != MCE_NOT_FOUND;
    }

    const level_t *level = &reader->levels[reader->depth - 1];

    return level->node->kind == MCE_NODE_MAP && level->key == NULL
           && text.data[0] == NO_BREAK_SPACE[0]
           && text.data[1] == NO_BREAK_SPACE[1];
}

static int
on_scalar(reader_t *reader, const yaml_event_t *event, mce_err_t *err)
{
    mce_str_t text = {(const char *) event->data.scalar.value,
                      event->data.scalar.length};
    mce_node_t *node =
        mce_node_new(reader->store, scalar_kind(event, text), reader->line);
    size_t anchor;

    if (node == NULL) {
        return fail_memory(reader, err);
    }

    if (event->data.scalar.plain_implicit && hides_structure(reader, text)) {
        return mce_fail(err, MCE_E_SYNTAX, "line %zu: " NO_BREAK_CAUSE,
                        reader->line);
    }

    node->text = mce_arena_copy(reader->store->arena, text);
    reader->weight++;

    if (open_anchor(reader, event->data.scalar.anchor, &anchor, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (anchor != MCE_NOT_FOUND) {
        reader->anchors[anchor] = (anchor_t){node, 1};
    }

    return attach(reader, node,
                  event->data.scalar.plain_implicit && text.len == 2
                      && mce_str_is(text, "<<"),
                  err);
}

static int
on_alias(reader_t *reader, const char *name, mce_err_t *err)
{
    size_t index = mce_table_get(&reader->anchor_names, mce_str(name));

    if (index >= reader->anchor_count || reader->anchors == NULL) {
        return mce_fail(err, MCE_E_SYNTAX,
                        "line %zu: the alias *%s has no anchor before it",
                        reader->line, name);
    }

    anchor_t anchor = reader->anchors[index];

    if (anchor.node == NULL) {
        return mce_fail(err, MCE_E_SYNTAX,
                        "line %zu: the alias *%s is inside its own anchor; "
                        "use $ref for a cycle",
                        reader->line, name);
    }

    reader->weight += anchor.weight;

    if (reader->weight > reader->max_weight) {
        return mce_fail(err, MCE_E_LIMIT,
                        "line %zu: with the alias *%s, the document expands "
                        "past the limit of %zu nodes",
                        reader->line, name, reader->max_weight);
    }

    return attach(reader, anchor.node, false, err);
}

static int
on_open(reader_t *reader, mce_node_kind_t kind, const yaml_char_t *anchor,
        mce_err_t *err)
{
    if (reader->depth == MCE_NODE_MAX_DEPTH) {
        return mce_fail(err, MCE_E_LIMIT,
                        "line %zu: nested deeper than %d levels", reader->line,
                        MCE_NODE_MAX_DEPTH);
    }

    level_t *level = &reader->levels[reader->depth++];

    *level = (level_t){
        .node = mce_node_new(reader->store, kind, reader->line),
        .start = reader->pending.len,
        .weight = reader->weight++,
    };

    if (level->node == NULL) {
        return fail_memory(reader, err);
    }

    return open_anchor(reader, anchor, &level->anchor, err);
}

static int
on_close(reader_t *reader, mce_err_t *err)
{
    const level_t *level = &reader->levels[--reader->depth];
    mce_buf_t *pending = &reader->pending;

    if (pending->len > level->start
        && !mce_node_fill(reader->store, level->node,
                          (const mce_entry_t *) (pending->data + level->start),
                          (pending->len - level->start) / sizeof(mce_entry_t)))
    {
        return fail_memory(reader, err);
    }

    mce_buf_truncate(pending, level->start);

    if (level->anchor != MCE_NOT_FOUND) {
        reader->anchors[level->anchor] =
            (anchor_t){level->node, reader->weight - level->weight};
    }

    return attach(reader, level->node, false, err);
}

static int
on_event(reader_t *reader, const yaml_event_t *event, mce_err_t *err)
{
    reader->line = event->start_mark.line + 1;

    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return on_scalar(reader, event, err);

    case YAML_ALIAS_EVENT:
        return on_alias(reader, (const char *) event->data.alias.anchor, err);

    case YAML_MAPPING_START_EVENT:
        return on_open(reader, MCE_NODE_MAP, event->data.mapping_start.anchor,
                       err);

    case YAML_SEQUENCE_START_EVENT:
        return on_open(reader, MCE_NODE_LIST, event->data.sequence_start.anchor,
                       err);

    case YAML_MAPPING_END_EVENT:
    case YAML_SEQUENCE_END_EVENT:
        return on_close(reader, err);

    case YAML_STREAM_END_EVENT:
        return mce_fail(err, MCE_E_SYNTAX, "line 1: the document is empty");

    default:
        return MCE_OK;
    }
}

/* What pasting leaves behind, up to the line at which the parser stopped. */
static bool
name_pasting_fault(mce_str_t text, size_t last, mce_err_t *err)
{
    mce_str_t line;

    for (size_t i = 1; i <= last && mce_str_next(&text, '\n', &line); i++) {
        mce_str_t start = i == last ? mce_str_trim(line) : line;
        const char *cause = NULL;

        if (mce_str_starts(start, "```") || mce_str_starts(start, "~~~")) {
            cause = "a Markdown fence; keep only what is between its two lines";

        } else if (i == last && line.data[strspn(line.data, " ")] == '\t') {
            cause = "a tab; YAML is indented with spaces";

        } else if (i + 1 >= last
                   && mce_str_find(line, MCE_STR(NO_BREAK_SPACE))
                          != MCE_NOT_FOUND)
        {
            cause = NO_BREAK_CAUSE;
        }

        if (cause != NULL) {
            mce_err_set(err, MCE_E_SYNTAX, "line %zu: %s", i, cause);
            return true;
        }
    }

    return false;
}

static int
fail_syntax(const yaml_parser_t *parser, mce_str_t text, mce_err_t *err)
{
    if (parser->problem == NULL) {
        return mce_fail_memory(err);
    }

    mce_err_set(err, MCE_E_SYNTAX, "line %zu, column %zu: %s%s%s",
                parser->problem_mark.line + 1, parser->problem_mark.column + 1,
                parser->problem, parser->context ? " " : "",
                parser->context ? parser->context : "");
    name_pasting_fault(text, parser->problem_mark.line + 1, err);

    return MCE_ERROR;
}

/* Reads the first document that is not empty. */
static mce_node_t *
read_events(mce_node_store_t *store, mce_str_t text, mce_err_t *err)
{
    reader_t reader = {
        .store = store,
        .pending = MCE_BUF(store->arena->max_bytes),
        .max_weight = ALIAS_BASE_NODES + ALIAS_NODES_PER_BYTE * text.len,
    };
    yaml_parser_t parser;
    int status = MCE_OK;

    if (!yaml_parser_initialize(&parser)) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    yaml_parser_set_input_string(&parser, (const unsigned char *) text.data,
                                 text.len);

    while (status == MCE_OK && reader.root == NULL) {
        yaml_event_t event;

        status = yaml_parser_parse(&parser, &event)
                     ? on_event(&reader, &event, err)
                     : fail_syntax(&parser, text, err);

        yaml_event_delete(&event);
    }

    yaml_parser_delete(&parser);
    mce_buf_free(&reader.pending);

    /* A sentence above a fence passes for the whole document. */
    if (mce_node_is(reader.root, MCE_NODE_STRING) && store->document == 0
        && name_pasting_fault(text, SIZE_MAX, err))
    {
        return NULL;
    }

    return reader.root;
}

mce_node_t *
mce_node_read_yaml(mce_node_store_t *store, mce_buf_t *text, mce_err_t *err)
{
    mce_node_t *root = read_events(store, mce_buf_str(text), err);

    if (root == NULL && err->code == MCE_E_SYNTAX && mce_yaml_mend(text)) {
        root = read_events(store, mce_buf_str(text), err);
    }

    return root;
}
