#include "config/tree.h"

#include <string.h>

#include "base/yaml.h"

#define MAX_DEPTH   16
#define MAX_MEMBERS 256

typedef struct {
    mce_str_t text;
    mce_tree_t *root;

    /* libyaml counts characters; this is the last one turned to an offset. */
    size_t character;
    size_t offset;
} builder_t;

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
offset_of(builder_t *b, size_t character)
{
    const char *text = b->text.data;

    for (; b->character > character && b->offset > 0; b->character--) {
        while (--b->offset > 0 && (text[b->offset] & 0xc0) == 0x80) {
        }
    }

    for (; b->character < character && b->offset < b->text.len; b->character++)
    {
        while (++b->offset < b->text.len && (text[b->offset] & 0xc0) == 0x80) {
        }
    }

    return b->offset;
}

/* What was built of a node, with the place where it, or its alias, stands. */
static mce_tree_t
placed(builder_t *b, const mce_yaml_node_t *node)
{
    mce_tree_t tree = *(const mce_tree_t *) node->value;

    tree.line = node->line;
    tree.start = offset_of(b, node->start);
    tree.end = offset_of(b, node->end);
    tree.plain = node->plain;
    tree.flow = node->flow;
    tree.anchored = node->anchored;
    tree.borrowed = node->is_alias;

    /* A block scalar runs on over the blank lines that follow it. */
    while (tree.end > tree.start && mce_is_space(b->text.data[tree.end - 1])) {
        tree.end--;
    }

    return tree;
}

static int
append(mce_yaml_t *yaml, mce_tree_t *parent, mce_tree_t item, mce_err_t *err)
{
    if (parent->kind == MCE_TREE_MAP && parent->count == MAX_MEMBERS) {
        return mce_fail(err, MCE_E_LIMIT, "more than %d keys in a mapping",
                        MAX_MEMBERS);
    }

    if (!mce_arena_push(yaml->arena, parent->items, parent->count, item)) {
        return mce_fail(err, MCE_E_LIMIT, "the file is too complex");
    }

    return MCE_OK;
}

/* Adds the members of "from", a map or a list of maps, that "map" lacks. */
static int
merge(mce_yaml_t *yaml, mce_tree_t *map, const mce_tree_t *from, mce_err_t *err)
{
    bool many = from->kind == MCE_TREE_LIST;
    const mce_tree_t *sources = many ? from->items : from;

    yaml->line = from->line;

    for (size_t s = 0; s < (many ? from->count : 1); s++) {
        if (sources[s].kind != MCE_TREE_MAP || s == MAX_DEPTH) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "\"<<\" takes up to %d mappings", MAX_DEPTH);
        }

        for (size_t i = 0; i < sources[s].count; i++) {
            mce_tree_t member = sources[s].items[i];

            member.merged = true;

            if (mce_tree_get(map, member.key) == NULL
                && append(yaml, map, member, err) != MCE_OK)
            {
                return MCE_ERROR;
            }
        }
    }

    return MCE_OK;
}

static int
build_map(mce_yaml_t *yaml, mce_tree_t *map, const mce_yaml_node_t *items,
          size_t count, mce_err_t *err)
{
    mce_tree_t inherited = {.kind = MCE_TREE_NULL};

    for (size_t i = 0; i < count; i += 2) {
        mce_tree_t key = placed(yaml->data, &items[i]);
        mce_tree_t member = placed(yaml->data, &items[i + 1]);
        const mce_tree_t *earlier = mce_tree_get(map, key.text);

        member.key = key.text;
        member.key_start = key.start;
        member.line = yaml->line = key.line;

        if (key.kind != MCE_TREE_SCALAR) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "expected a key; if this is a value, quote it");
        }

        if (earlier != NULL) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "\"%.64s\" is already given on line %zu", key.text,
                            earlier->line);
        }

        /* A second "<<" stays a member, to be refused as an unknown one. */
        if (strcmp(key.text, "<<") == 0 && inherited.kind == MCE_TREE_NULL) {
            inherited = member;

        } else if (append(yaml, map, member, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return inherited.kind == MCE_TREE_NULL ? MCE_OK
                                           : merge(yaml, map, &inherited, err);
}

static int
fill(mce_yaml_t *yaml, const mce_yaml_node_t *node,
     const mce_yaml_node_t *items, size_t count, mce_err_t *err)
{
    mce_tree_t *tree = node->value;
    mce_str_t text = node->text;

    if (node->kind == MCE_YAML_MAP) {
        tree->kind = MCE_TREE_MAP;
        return build_map(yaml, tree, items, count, err);
    }

    if (node->kind == MCE_YAML_LIST) {
        tree->kind = MCE_TREE_LIST;

    } else if (mce_str_find_char(text, '\0') != MCE_NOT_FOUND) {
        return mce_fail(err, MCE_E_VALIDATION, "a value holds a NUL");

    } else if (!node->plain
               || !(text.len == 0 || mce_str_is(text, "~")
                    || mce_str_is_nocase(text, "null")))
    {
        tree->kind = MCE_TREE_SCALAR;
        tree->text = text.data;
    }

    for (size_t i = 0; i < count; i++) {
        if (append(yaml, tree, placed(yaml->data, &items[i]), err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
build(mce_yaml_t *yaml, mce_yaml_node_t *node, const mce_yaml_node_t *items,
      size_t count, mce_err_t *err)
{
    builder_t *b = yaml->data;
    mce_tree_t *tree = node->value =
        mce_arena_alloc(yaml->arena, sizeof(*tree));

    if (tree == NULL) {
        return mce_fail(err, MCE_E_LIMIT, "the file is too complex");
    }

    *tree = (mce_tree_t){.text = "", .key = ""};

    if (fill(yaml, node, items, count, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (node->is_root && b->root->kind == MCE_TREE_NULL) {
        *b->root = placed(b, node);

    } else if (node->is_root && tree->kind != MCE_TREE_NULL) {
        yaml->line = node->line;

        return mce_fail(err, MCE_E_VALIDATION,
                        "a second YAML document; remove the \"---\"");
    }

    return MCE_OK;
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
    builder_t b = {.text = mce_arena_copy(arena, text), .root = root};
    mce_yaml_t yaml = {
        .build = build, .data = &b, .arena = arena, .max_depth = MAX_DEPTH};

    *root = (mce_tree_t){.text = "", .key = "", .line = 1};

    if (arena->failed) {
        return mce_fail_memory(err);
    }

    blank_idle_tabs((char *) b.text.data, b.text.len);

    if (mce_yaml_read(&yaml, b.text, err) == MCE_OK) {
        return MCE_OK;
    }

    err->code = err->code == MCE_E_SYNTAX ? MCE_E_VALIDATION : err->code;

    return mce_wrap(err, "%s:%zu", file, yaml.line);
}
