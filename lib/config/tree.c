#include "config/tree.h"

#include <string.h>
#include <yaml.h>

#include "base/text.h"

#define MAX_DEPTH   16
#define MAX_MEMBERS 256
#define MAX_ANCHORS 1024

typedef struct {
    const char *name;
    mce_tree_t node;
} anchor_t;

typedef struct {
    yaml_parser_t parser;
    yaml_event_t event;
    mce_str_t text;
    size_t line;

    /* libyaml counts characters; this is the last one turned to an offset. */
    size_t character;
    size_t offset;

    anchor_t *anchors;
    size_t anchor_count;
    mce_arena_t *arena;
    mce_err_t *err;
} reader_t;

static int read_node(reader_t *r, mce_tree_t *node, size_t depth);

const mce_tree_t *
mce_tree_get(const mce_tree_t *map, const char *key)
{
    for (size_t i = 0; map->kind == MCE_TREE_MAP && i < map->count; i++) {
        if (strcmp(map->items[i].key, key) == 0) {
            return &map->items[i];
        }
    }

    return NULL;
}

static size_t
offset_of(reader_t *r, yaml_mark_t mark)
{
    const char *text = r->text.data;

    for (; r->character > mark.index && r->offset > 0; r->character--) {
        while (--r->offset > 0 && (text[r->offset] & 0xc0) == 0x80) {
        }
    }

    for (; r->character < mark.index && r->offset < r->text.len; r->character++)
    {
        while (++r->offset < r->text.len && (text[r->offset] & 0xc0) == 0x80) {
        }
    }

    return r->offset;
}

static int
syntax_error(reader_t *r)
{
    const yaml_parser_t *p = &r->parser;

    if (p->problem == NULL) {
        return mce_fail_memory(r->err);
    }

    size_t at = p->error == YAML_READER_ERROR ? p->problem_offset
                                              : offset_of(r, p->problem_mark);

    r->line = mce_text_line(r->text, at);

    if (at < r->text.len && r->text.data[at] == '\t') {
        return mce_fail(r->err, MCE_E_VALIDATION,
                        "a tab; YAML is indented with spaces");
    }

    if (mce_str_starts(mce_str_slice(r->text, at, r->text.len), "```")) {
        return mce_fail(
            r->err, MCE_E_VALIDATION,
            "a Markdown fence; delete the lines that start with ```");
    }

    /* It comes with pasted text, and upsets the parser only further on. */
    size_t blank =
        mce_str_find(mce_str_slice(r->text, 0, at), MCE_STR(":\u00a0"));

    if (blank != MCE_NOT_FOUND) {
        r->line = mce_text_line(r->text, blank);

        return mce_fail(r->err, MCE_E_VALIDATION,
                        "a no-break space after \":\"; type an ordinary one");
    }

    if (p->context == NULL) {
        return mce_fail(r->err, MCE_E_VALIDATION, "not valid YAML: %s",
                        p->problem);
    }

    return mce_fail(r->err, MCE_E_VALIDATION,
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

    r->line = r->event.start_mark.line + 1;

    return MCE_OK;
}

static int
append(reader_t *r, mce_tree_t *parent, const mce_tree_t *item)
{
    if (parent->kind == MCE_TREE_MAP && parent->count == MAX_MEMBERS) {
        return mce_fail(r->err, MCE_E_LIMIT, "more than %d keys in a mapping",
                        MAX_MEMBERS);
    }

    parent->items =
        mce_arena_grow(r->arena, parent->items, parent->count, sizeof(*item));

    if (parent->items == NULL) {
        return mce_fail(r->err, MCE_E_LIMIT, "the file is too complex");
    }

    parent->items[parent->count++] = *item;

    return MCE_OK;
}

/* Adds the members of "from", a map or a list of maps, that "map" lacks. */
static int
merge(reader_t *r, mce_tree_t *map, const mce_tree_t *from)
{
    bool many = from->kind == MCE_TREE_LIST;
    const mce_tree_t *sources = many ? from->items : from;

    for (size_t s = 0; s < (many ? from->count : 1); s++) {
        if (sources[s].kind != MCE_TREE_MAP || s == MAX_DEPTH) {
            r->line = from->line;

            return mce_fail(r->err, MCE_E_VALIDATION,
                            "\"<<\" takes up to %d mappings", MAX_DEPTH);
        }

        for (size_t i = 0; i < sources[s].count; i++) {
            mce_tree_t member = sources[s].items[i];

            member.merged = true;

            if (mce_tree_get(map, member.key) == NULL
                && append(r, map, &member) != MCE_OK) {
                return MCE_ERROR;
            }
        }
    }

    return MCE_OK;
}

static int
read_member(reader_t *r, const mce_tree_t *map, mce_tree_t *member,
            size_t depth)
{
    mce_tree_t key;

    if (read_node(r, &key, depth) != MCE_OK) {
        return MCE_ERROR;
    }

    if (key.kind != MCE_TREE_SCALAR) {
        return mce_fail(r->err, MCE_E_VALIDATION,
                        "expected a key; if this is a value, quote it");
    }

    const mce_tree_t *earlier = mce_tree_get(map, key.text);

    if (earlier != NULL) {
        return mce_fail(r->err, MCE_E_VALIDATION,
                        "\"%.64s\" is already given on line %zu", key.text,
                        earlier->line);
    }

    if (advance(r) != MCE_OK || read_node(r, member, depth) != MCE_OK) {
        return MCE_ERROR;
    }

    member->key = key.text;
    member->key_start = key.start;
    member->line = key.line;

    return MCE_OK;
}

static int
read_items(reader_t *r, mce_tree_t *node, size_t depth)
{
    mce_tree_t inherited = {.kind = MCE_TREE_NULL};

    for (;;) {
        if (advance(r) != MCE_OK) {
            return MCE_ERROR;
        }

        if (r->event.type == YAML_SEQUENCE_END_EVENT
            || r->event.type == YAML_MAPPING_END_EVENT)
        {
            break;
        }

        mce_tree_t item;
        int rc = node->kind == MCE_TREE_MAP
                     ? read_member(r, node, &item, depth + 1)
                     : read_node(r, &item, depth + 1);

        if (rc != MCE_OK) {
            return MCE_ERROR;
        }

        node->end = item.end;

        /* A second "<<" stays a member, to be refused as an unknown one. */
        if (strcmp(item.key, "<<") == 0 && inherited.kind == MCE_TREE_NULL) {
            inherited = item;

        } else if (append(r, node, &item) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    if (node->flow) {
        node->end = offset_of(r, r->event.end_mark);
    }

    return inherited.kind == MCE_TREE_NULL ? MCE_OK
                                           : merge(r, node, &inherited);
}

static int
read_scalar(reader_t *r, mce_tree_t *node)
{
    mce_str_t text = {(const char *) r->event.data.scalar.value,
                      r->event.data.scalar.length};

    if (mce_str_find_char(text, '\0') != MCE_NOT_FOUND) {
        return mce_fail(r->err, MCE_E_VALIDATION, "a value holds a NUL");
    }

    node->plain = r->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE;

    if (!node->plain
        || !(text.len == 0 || mce_str_is(text, "~")
             || mce_str_is_nocase(text, "null")))
    {
        node->kind = MCE_TREE_SCALAR;
        node->text = mce_arena_copy(r->arena, text).data;
    }

    /* A block scalar runs on over the blank lines that follow it. */
    while (node->end > node->start && mce_is_space(r->text.data[node->end - 1]))
    {
        node->end--;
    }

    return MCE_OK;
}

/* An anchor is known only once its node is whole, so there is no cycle. */
static int
read_alias(reader_t *r, mce_tree_t *node)
{
    const char *name = (const char *) r->event.data.alias.anchor;

    for (size_t i = r->anchor_count; i > 0; i--) {
        const anchor_t *anchor = &r->anchors[i - 1];

        if (strcmp(anchor->name, name) == 0) {
            node->kind = anchor->node.kind;
            node->text = anchor->node.text;
            node->items = anchor->node.items;
            node->count = anchor->node.count;
            node->borrowed = true;
            return MCE_OK;
        }
    }

    return mce_fail(r->err, MCE_E_VALIDATION,
                    "an alias without an anchor; quote a value that starts "
                    "with \"*\"");
}

static int
add_anchor(reader_t *r, const char *name, mce_tree_t *node)
{
    r->anchors =
        mce_arena_grow(r->arena, r->anchors, r->anchor_count, sizeof(anchor_t));

    if (r->anchors == NULL || r->anchor_count == MAX_ANCHORS) {
        return mce_fail(r->err, MCE_E_LIMIT, "more than %d anchors",
                        MAX_ANCHORS);
    }

    node->anchored = true;
    r->anchors[r->anchor_count++] = (anchor_t){name, *node};

    return MCE_OK;
}

static int
read_node(reader_t *r, mce_tree_t *node, size_t depth)
{
    const yaml_event_t *event = &r->event;
    const yaml_char_t *anchor;

    *node = (mce_tree_t){.text = "", .key = "", .line = r->line};
    node->start = offset_of(r, event->start_mark);
    node->end = offset_of(r, event->end_mark);

    if (depth > MAX_DEPTH) {
        return mce_fail(r->err, MCE_E_LIMIT, "nested more than %d deep",
                        MAX_DEPTH);
    }

    switch (event->type) {
    case YAML_SCALAR_EVENT:
        anchor = event->data.scalar.anchor;
        break;

    case YAML_SEQUENCE_START_EVENT:
        anchor = event->data.sequence_start.anchor;
        node->kind = MCE_TREE_LIST;
        node->flow =
            event->data.sequence_start.style == YAML_FLOW_SEQUENCE_STYLE;
        break;

    case YAML_MAPPING_START_EVENT:
        anchor = event->data.mapping_start.anchor;
        node->kind = MCE_TREE_MAP;
        node->flow = event->data.mapping_start.style == YAML_FLOW_MAPPING_STYLE;
        break;

    default:
        return read_alias(r, node);
    }

    mce_str_t name = mce_str((const char *) anchor);

    name = name.len > 0 ? mce_arena_copy(r->arena, name) : name;

    int rc = event->type == YAML_SCALAR_EVENT ? read_scalar(r, node)
                                              : read_items(r, node, depth);

    return rc == MCE_OK && name.len > 0 ? add_anchor(r, name.data, node) : rc;
}

static int
read_stream(reader_t *r, mce_tree_t *root)
{
    while (advance(r) == MCE_OK) {
        if (r->event.type == YAML_STREAM_END_EVENT) {
            return mce_arena_check(r->arena, "the file", r->err);
        }

        if (r->event.type != YAML_DOCUMENT_START_EVENT) {
            continue;
        }

        mce_tree_t node;

        if (advance(r) != MCE_OK || read_node(r, &node, 0) != MCE_OK) {
            break;
        }

        if (root->kind == MCE_TREE_NULL) {
            *root = node;

        } else if (node.kind != MCE_TREE_NULL) {
            r->line = node.line;

            return mce_fail(r->err, MCE_E_VALIDATION,
                            "a second YAML document; remove the \"---\"");
        }
    }

    return MCE_ERROR;
}

/* libyaml refuses a tab even on a line that holds nothing, or a comment. */
static void
blank_idle_tabs(char *text, size_t len)
{
    for (size_t at = 0; at < len; at += strcspn(text + at, "\n") + 1) {
        size_t indent = strspn(text + at, " \t");

        if (strchr("#\n", text[at + indent]) != NULL) {
            memset(text + at, ' ', indent);
        }
    }
}

int
mce_tree_parse(mce_tree_t *root, const char *file, mce_str_t text,
               mce_arena_t *arena, mce_err_t *err)
{
    reader_t r = {.text = mce_arena_copy(arena, text),
                  .line = 1,
                  .arena = arena,
                  .err = err};

    *root = (mce_tree_t){.text = "", .key = "", .line = 1};

    if (arena->failed || !yaml_parser_initialize(&r.parser)) {
        return mce_fail_memory(err);
    }

    blank_idle_tabs((char *) r.text.data, r.text.len);
    yaml_parser_set_input_string(&r.parser, (const yaml_char_t *) r.text.data,
                                 r.text.len);
    yaml_parser_set_encoding(&r.parser, YAML_UTF8_ENCODING);

    int rc = read_stream(&r, root);

    yaml_event_delete(&r.event);
    yaml_parser_delete(&r.parser);

    return rc == MCE_OK ? MCE_OK : mce_wrap(err, "%s:%zu", file, r.line);
}
