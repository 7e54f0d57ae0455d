/* A small YAML file as a tree that remembers where each node was written. */

#ifndef MCE_TREE_H
#define MCE_TREE_H

#include "base/arena.h"

typedef enum {
    MCE_TREE_NULL,
    MCE_TREE_SCALAR,
    MCE_TREE_LIST,
    MCE_TREE_MAP
} mce_tree_kind_t;

typedef struct mce_tree_s mce_tree_t;

struct mce_tree_s {
    mce_tree_kind_t kind;
    const char *text; /* of a scalar; else "" */
    const char *key;  /* in a map; else "" */
    mce_tree_t *items;
    size_t count;

    size_t line; /* from 1; in a map, of the key */

    /* Offsets in the text.  "end" is just past its last token. */
    size_t key_start;
    size_t start;
    size_t end;

    bool plain;    /* a scalar without quotes */
    bool flow;     /* in brackets or braces */
    bool anchored; /* "&name" */
    bool borrowed; /* through an alias, so its items are written elsewhere */
    bool merged;   /* a member that "<<" brought in */
};

/*
 * Of normalized text.  Aliases and "<<" are resolved; a duplicate key is an
 * error.  Errors start with "file:line: " and quote no value.
 */
int mce_tree_parse(mce_tree_t *root, const char *file, mce_str_t text,
                   mce_arena_t *arena, mce_err_t *err);

/* A map's member, or NULL. */
const mce_tree_t *mce_tree_get(const mce_tree_t *map, const char *key);

#endif /* MCE_TREE_H */
