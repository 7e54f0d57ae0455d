/*
 * A document as a tree, the same for JSON and YAML.  Every reader takes any
 * node, or NULL, so that a wrong type in a description reads as an absent one.
 */

#ifndef MCE_NODE_H
#define MCE_NODE_H

#include "base/buf.h"
#include "base/table.h"

#define MCE_NODE_MAX_DEPTH 256

typedef enum {
    MCE_NODE_NULL,
    MCE_NODE_BOOL,
    MCE_NODE_NUMBER, /* kept as written: 1.10 stays "1.10" */
    MCE_NODE_STRING,
    MCE_NODE_LIST,
    MCE_NODE_MAP
} mce_node_kind_t;

/* What is known of the string under a "$ref". */
typedef enum {
    MCE_REF_UNSEEN,
    MCE_REF_FOLLOWED, /* to "target", which may be NULL */
    MCE_REF_LOOPS,
    MCE_REF_REFUSED /* its document is not allowed, or cannot be parsed */
} mce_ref_state_t;

typedef struct mce_node_s mce_node_t;

typedef struct {
    mce_str_t key; /* empty in a list */
    mce_node_t *value;
} mce_entry_t;

/* YAML aliases share nodes, but no node holds itself. */
struct mce_node_s {
    uint8_t kind;
    uint8_t ref_state;
    uint16_t document;
    uint32_t line;

    union {
        struct {
            mce_str_t text;
            mce_node_t *target;
            mce_node_t *scope; /* of a reference; see anchors.h */
        };

        struct {
            const mce_entry_t *entries;
            uint32_t count;
            uint32_t param; /* its place in "known_params", plus one */
            uint32_t type;  /* a schema's type, plus one, once it is known */
            uint32_t visit; /* the last walk that came by */
            const mce_table_t *index; /* of a large map */
        };
    };
};

/* Where a reader puts the nodes of one document. */
typedef struct {
    mce_arena_t *arena;
    uint16_t document;
} mce_node_store_t;

/* Errors start with "line N".  The text must have been normalized. */
mce_node_t *mce_node_read_json(mce_node_store_t *store, mce_buf_t *text,
                               mce_err_t *err);
mce_node_t *mce_node_read_yaml(mce_node_store_t *store, mce_buf_t *text,
                               mce_err_t *err);

/* For those readers.  These fail only when the arena does. */
mce_node_t *mce_node_new(mce_node_store_t *store, mce_node_kind_t kind,
                         size_t line);

/* Copies.  As in Python, a repeated key has its first place and last value. */
bool mce_node_fill(mce_node_store_t *store, mce_node_t *node,
                   const mce_entry_t *entries, size_t count);

static inline bool
mce_node_is(const mce_node_t *node, mce_node_kind_t kind)
{
    return node != NULL && node->kind == kind;
}

/* The place of a key, or "count". */
static inline size_t
mce_entries_scan(const mce_entry_t *entries, size_t count, mce_str_t key)
{
    size_t at = 0;

    while (at < count && !mce_str_eq(key, entries[at].key)) {
        at++;
    }

    return at;
}

/*
 * A map's value, or NULL if it is missing or null.  Inline, since most keys are
 * constants, which compare in an instruction or two.
 */
static inline mce_node_t *
mce_node_find(const mce_node_t *map, mce_str_t key)
{
    if (map == NULL || map->kind != MCE_NODE_MAP) {
        return NULL;
    }

    size_t at = map->index != NULL
                    ? mce_table_get(map->index, key)
                    : mce_entries_scan(map->entries, map->count, key);

    if (at >= map->count || map->entries[at].value->kind == MCE_NODE_NULL) {
        return NULL;
    }

    return map->entries[at].value;
}

#define mce_node_get(map, literal) mce_node_find(map, MCE_STR(literal))

/* The entries of a map, and of a list.  They end with a NULL value. */
const mce_entry_t *mce_node_members(const mce_node_t *map);
const mce_entry_t *mce_node_items(const mce_node_t *list);

/* The text of a string, a number or a Boolean; otherwise "". */
mce_str_t mce_node_text(const mce_node_t *node);

/* Takes "true" in quotes too, and YAML 1.1's "yes". */
bool mce_node_flag(const mce_node_t *node, bool fallback);

#endif /* MCE_NODE_H */
