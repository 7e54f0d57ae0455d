#include "compiler/core/anchors.h"

static const char *const keywords[] = {"$id", "$anchor", "$dynamicAnchor",
                                       "$self"};

static bool
is_keyword(mce_str_t text, bool (*matches)(mce_str_t, const char *))
{
    for (size_t i = 0; i < MCE_COUNT(keywords); i++) {
        if (matches(text, keywords[i])) {
            return true;
        }
    }

    return false;
}

bool
mce_anchors_are_mentioned(mce_str_t text)
{
    for (size_t at; (at = mce_str_find_char(text, '$')) != MCE_NOT_FOUND;) {
        if (is_keyword(mce_str_slice(text, at, text.len), mce_str_starts)) {
            return true;
        }

        text = mce_str_slice(text, at + 1, text.len);
    }

    return false;
}

static void
add(mce_anchors_t *anchors, mce_arena_t *arena, mce_str_t name,
    mce_node_t *node)
{
    if (mce_arena_push(arena, anchors->nodes, anchors->count, node)) {
        mce_table_add(&anchors->names, arena, name, anchors->count - 1);
    }
}

static bool
opens_scope(const mce_node_t *node, const mce_node_t *outer)
{
    return mce_node_is(mce_node_get(node, "$id"), MCE_NODE_STRING)
           || (outer == NULL
               && (mce_node_get(node, "$defs") != NULL
                   || mce_node_get(node, "definitions") != NULL));
}

/* The reader's budget for aliases bounds this walk. */
static void
walk(mce_anchors_t *anchors, mce_arena_t *arena, mce_node_t *node,
     mce_node_t *scope, size_t depth)
{
    if (node->kind < MCE_NODE_LIST || depth > MCE_NODE_MAX_DEPTH) {
        return;
    }

    if (depth > 0 && opens_scope(node, scope)) {
        scope = node;
    }

    for (const mce_entry_t *entry = node->entries; entry->value; entry++) {
        mce_node_t *value = entry->value;

        if (value->kind != MCE_NODE_STRING) {
            walk(anchors, arena, value, scope, depth + 1);

        } else if (is_keyword(entry->key, mce_str_is)) {
            add(anchors, arena, value->text, node);

        } else if (mce_str_is(entry->key, "$ref")) {
            value->scope = scope;
        }
    }
}

void
mce_anchors_index(mce_anchors_t *anchors, mce_node_t *root, mce_arena_t *arena)
{
    if (!anchors->indexed && root != NULL) {
        anchors->indexed = true;
        walk(anchors, arena, root, NULL, 0);
    }
}

mce_node_t *
mce_anchors_find(const mce_anchors_t *anchors, mce_str_t name)
{
    size_t at = mce_table_get(&anchors->names, name);

    return at == MCE_NOT_FOUND ? NULL : anchors->nodes[at];
}
