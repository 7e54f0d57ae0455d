#include "base/yaml.h"

#include <yaml.h>

#include "base/table.h"
#include "base/text.h"

/* What aliases may add to a document, were they written out. */
#define ALIAS_BASE_NODES     1000000
#define ALIAS_NODES_PER_BYTE 4

typedef struct {
    mce_yaml_node_t node;
    size_t weight; /* its nodes, with aliases written out; 0 while it is open */
} anchor_t;

typedef struct {
    mce_yaml_t *yaml;
    mce_str_t text;
    mce_err_t *err;
    yaml_parser_t parser;
    yaml_event_t event;
    mce_buf_t pending; /* the items of the lists and maps that are open */
    mce_table_t anchor_names;
    anchor_t *anchors;
    size_t weight;
} reader_t;

static int read_node(reader_t *r, mce_yaml_node_t *node, size_t depth);

static const char *
pasting_fault(mce_str_t line, bool is_last, size_t column)
{
    mce_str_t start = is_last ? mce_str_trim(line) : line;

    if (mce_str_starts(start, "```") || mce_str_starts(start, "~~~")) {
        return "a Markdown fence; keep only what is between its two lines";
    }

    if (is_last
        && (line.data[strspn(line.data, " ")] == '\t'
            || mce_str_starts(mce_str_slice(line, column - 1, column), "\t")))
    {
        return "a tab; YAML is indented with spaces";
    }

    return NULL;
}

int
mce_yaml_check_pasting(mce_yaml_t *yaml, mce_str_t text, mce_err_t *err)
{
    const char *cause = NULL;
    size_t blamed = 0;
    mce_str_t line;

    for (size_t i = 1; i <= yaml->line && mce_str_next(&text, '\n', &line); i++)
    {
        const char *fault = pasting_fault(line, i == yaml->line, yaml->column);

        if (fault != NULL) {
            cause = fault;
            blamed = i;
            break;
        }

        line = mce_str_trim(line);

        /* It upsets the parser on its own line, or on the next that counts. */
        if (line.len > 0 && line.data[0] != '#'
            && (i < yaml->line || cause == NULL)) {
            size_t at = mce_str_find(line, MCE_STR(MCE_NO_BREAK_SPACE));

            cause = at != MCE_NOT_FOUND ? MCE_NO_BREAK_CAUSE : NULL;
            blamed = i;
        }
    }

    if (cause == NULL) {
        return MCE_OK;
    }

    yaml->line = blamed;
    yaml->column = 0;

    return mce_fail(err, MCE_E_SYNTAX, "%s", cause);
}

static int
syntax_error(reader_t *r)
{
    const yaml_parser_t *p = &r->parser;

    if (p->problem == NULL) {
        return mce_fail_memory(r->err);
    }

    if (p->error == YAML_READER_ERROR) {
        r->yaml->line = mce_text_line(r->text, p->problem_offset);

    } else {
        r->yaml->line = p->problem_mark.line + 1;
        r->yaml->column = p->problem_mark.column + 1;
    }

    if (mce_yaml_check_pasting(r->yaml, r->text, r->err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (p->context == NULL) {
        return mce_fail(r->err, MCE_E_SYNTAX, "not valid YAML: %s", p->problem);
    }

    return mce_fail(r->err, MCE_E_SYNTAX,
                    "not valid YAML: %s, %s from line %zu", p->problem,
                    p->context, p->context_mark.line + 1);
}

static int
advance(reader_t *r)
{
    yaml_event_delete(&r->event);

    if (!yaml_parser_parse(&r->parser, &r->event)) {
        return syntax_error(r);
    }

    r->yaml->line = r->event.start_mark.line + 1;

    return MCE_OK;
}

/* Gives its index.  A name may be defined again; the latest counts. */
static size_t
open_anchor(reader_t *r, const yaml_char_t *name)
{
    mce_arena_t *arena = r->yaml->arena;
    size_t count = r->anchor_names.count;

    if (name == NULL) {
        return MCE_NOT_FOUND;
    }

    size_t index = mce_table_add(
        &r->anchor_names, arena,
        mce_arena_copy(arena, mce_str((const char *) name)), count);

    if (index == count) {
        r->anchors = mce_arena_grow(arena, r->anchors, count, sizeof(anchor_t));
    }

    if (!arena->failed) {
        r->anchors[index].weight = 0;
    }

    return index;
}

static int
read_alias(reader_t *r, mce_yaml_node_t *node)
{
    size_t max_weight = ALIAS_BASE_NODES + ALIAS_NODES_PER_BYTE * r->text.len;
    size_t index = mce_table_get(
        &r->anchor_names, mce_str((const char *) r->event.data.alias.anchor));

    if (index == MCE_NOT_FOUND || r->anchors == NULL) {
        return mce_fail(r->err, MCE_E_SYNTAX,
                        "an alias without an anchor; quote a value that starts "
                        "with \"*\"");
    }

    const anchor_t *anchor = &r->anchors[index];

    if (anchor->weight == 0) {
        return mce_fail(r->err, MCE_E_SYNTAX,
                        "an alias inside its own anchor; in a description, use "
                        "$ref for a cycle");
    }

    r->weight += anchor->weight;

    if (r->weight > max_weight) {
        return mce_fail(r->err, MCE_E_LIMIT,
                        "with this alias, the document expands past the limit "
                        "of %zu nodes",
                        max_weight);
    }

    node->kind = anchor->node.kind;
    node->text = anchor->node.text;
    node->value = anchor->node.value;
    node->is_alias = true;

    return MCE_OK;
}

/* Leaves them on "pending". */
static int
read_items(reader_t *r, mce_yaml_node_t *node, size_t depth)
{
    if (depth == r->yaml->max_depth) {
        return mce_fail(r->err, MCE_E_LIMIT, "nested deeper than %zu levels",
                        depth);
    }

    for (size_t i = 0; advance(r) == MCE_OK; i++) {
        mce_yaml_node_t item = {.is_key =
                                    node->kind == MCE_YAML_MAP && i % 2 == 0};

        if (r->event.type == YAML_SEQUENCE_END_EVENT
            || r->event.type == YAML_MAPPING_END_EVENT)
        {
            /* Without brackets, this event stands at whatever follows. */
            node->end = node->flow ? r->event.end_mark.index : node->end;
            return mce_buf_check(&r->pending, "the document", r->err);
        }

        if (read_node(r, &item, depth + 1) != MCE_OK) {
            break;
        }

        node->end = item.end;
        mce_buf_append(&r->pending, (mce_str_t){(char *) &item, sizeof(item)});
    }

    return MCE_ERROR;
}

/* Takes what the node's first event says, and gives its anchor's name. */
static const yaml_char_t *
read_head(reader_t *r, mce_yaml_node_t *node)
{
    const yaml_event_t *event = &r->event;

    if (event->type == YAML_SEQUENCE_START_EVENT) {
        node->kind = MCE_YAML_LIST;
        node->flow =
            event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
        return event->data.sequence_start.anchor;
    }

    if (event->type == YAML_MAPPING_START_EVENT) {
        node->kind = MCE_YAML_MAP;
        node->flow = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
        return event->data.mapping_start.anchor;
    }

    mce_str_t text = {(const char *) event->data.scalar.value,
                      event->data.scalar.length};
    mce_str_t tag = mce_str((const char *) event->data.scalar.tag);

    node->text = mce_arena_copy(r->yaml->arena, text);
    node->plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE
                  && !mce_str_is(tag, YAML_STR_TAG);

    return event->data.scalar.anchor;
}

static int
read_node(reader_t *r, mce_yaml_node_t *node, size_t depth)
{
    mce_yaml_t *yaml = r->yaml;

    node->line = yaml->line;
    node->start = r->event.start_mark.index;
    node->end = r->event.end_mark.index;

    if (r->event.type == YAML_ALIAS_EVENT) {
        return read_alias(r, node);
    }

    size_t first = r->pending.len;
    size_t weight = r->weight++;
    size_t anchor = open_anchor(r, read_head(r, node));

    node->anchored = anchor != MCE_NOT_FOUND;

    if (mce_arena_check(yaml->arena, "the document", r->err) != MCE_OK
        || (node->kind != MCE_YAML_SCALAR
            && read_items(r, node, depth) != MCE_OK)
        || yaml->build(yaml, node,
                       (const void *) (mce_buf_str(&r->pending).data + first),
                       (r->pending.len - first) / sizeof(*node), r->err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_buf_truncate(&r->pending, first);

    if (node->anchored) {
        r->anchors[anchor] = (anchor_t){*node, r->weight - weight};
    }

    return MCE_OK;
}

static int
read_stream(reader_t *r)
{
    while (!r->yaml->done && r->event.type != YAML_STREAM_END_EVENT) {
        mce_yaml_node_t root = {.is_root = true};
        bool at_root = r->event.type == YAML_DOCUMENT_START_EVENT;

        /* An anchor holds for its own document. */
        r->anchor_names = (mce_table_t){0};
        r->anchors = NULL;

        if (advance(r) != MCE_OK
            || (at_root && read_node(r, &root, 0) != MCE_OK)) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

int
mce_yaml_read(mce_yaml_t *yaml, mce_str_t text, mce_err_t *err)
{
    reader_t r = {.yaml = yaml,
                  .text = text,
                  .err = err,
                  .pending = MCE_BUF(yaml->arena->max_bytes)};

    yaml->line = 1;
    yaml->column = 0;

    if (!yaml_parser_initialize(&r.parser)) {
        return mce_fail_memory(err);
    }

    yaml_parser_set_input_string(&r.parser, (const yaml_char_t *) text.data,
                                 text.len);
    yaml_parser_set_encoding(&r.parser, YAML_UTF8_ENCODING);

    int rc = read_stream(&r);

    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);
    mce_buf_free(&r.pending);

    return rc;
}
