#include "compiler/core/node.h"

#define LARGE_MAP_ENTRIES 16

static const mce_entry_t no_entries[1];

mce_node_t *
mce_node_new(mce_node_store_t *store, mce_node_kind_t kind, size_t line)
{
    mce_node_t *node = mce_arena_alloc(store->arena, sizeof(*node));

    if (node == NULL) {
        return NULL;
    }

    node->kind = (uint8_t) kind;
    node->document = store->document;
    node->line = (uint32_t) line;

    if (kind >= MCE_NODE_LIST) {
        node->entries = no_entries;
    }

    return node;
}

bool
mce_node_fill(mce_node_store_t *store, mce_node_t *node,
              const mce_entry_t *entries, size_t count)
{
    mce_entry_t *kept = mce_arena_array(store->arena, count + 1, sizeof(*kept));
    mce_table_t *index = NULL;

    if (kept == NULL) {
        return false;
    }

    if (node->kind == MCE_NODE_MAP && count >= LARGE_MAP_ENTRIES) {
        index = mce_arena_alloc(store->arena, sizeof(*index));
    }

    node->entries = kept;

    for (size_t i = 0; i < count && !store->arena->failed; i++) {
        size_t at = node->count;

        if (index != NULL) {
            at = mce_table_add(index, store->arena, entries[i].key, at);

        } else if (node->kind == MCE_NODE_MAP) {
            at = mce_entries_scan(kept, node->count, entries[i].key);
        }

        kept[at] = entries[i];
        node->count += at == node->count;
    }

    node->index = index;

    return !store->arena->failed;
}


const mce_entry_t *
mce_node_members(const mce_node_t *map)
{
    return mce_node_is(map, MCE_NODE_MAP) ? map->entries : no_entries;
}

const mce_entry_t *
mce_node_items(const mce_node_t *list)
{
    return mce_node_is(list, MCE_NODE_LIST) ? list->entries : no_entries;
}

mce_str_t
mce_node_text(const mce_node_t *node)
{
    if (node == NULL || node->kind == MCE_NODE_NULL
        || node->kind >= MCE_NODE_LIST) {
        return MCE_STR_EMPTY;
    }

    return node->text;
}

bool
mce_node_flag(const mce_node_t *node, bool fallback)
{
    mce_str_t text = mce_node_text(node);

    if (text.len == 0) {
        return fallback;
    }

    if (mce_str_is_nocase(text, "true") || mce_str_is_nocase(text, "yes")) {
        return true;
    }

    return fallback && !mce_str_is_nocase(text, "false")
           && !mce_str_is_nocase(text, "no");
}
