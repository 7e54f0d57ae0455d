/*
 * The one reader over libyaml, whose own loader is quadratic in anchors and has
 * no limits.  It follows aliases, bounds depth and size, and explains syntax
 * errors.  What the nodes mean is left to a builder, since the configuration
 * is strict and a description is read as leniently as can be.
 */

#ifndef MCE_YAML_H
#define MCE_YAML_H

#include "base/arena.h"

#define MCE_NO_BREAK_SPACE "\xc2\xa0"
#define MCE_NO_BREAK_CAUSE "a no-break space (U+00A0); type an ordinary one"

typedef struct {
    enum {
        MCE_YAML_SCALAR,
        MCE_YAML_LIST,
        MCE_YAML_MAP
    } kind;
    bool plain;    /* a scalar with neither quotes nor "!!str" */
    bool flow;     /* in brackets or braces */
    bool anchored; /* "&name" */
    bool is_alias; /* its kind, text and value are those of its anchor */
    bool is_key;
    bool is_root;

    mce_str_t text; /* of a scalar, in the arena */
    void *value;    /* what the builder has made of it */

    size_t line;  /* from 1 */
    size_t start; /* in characters, as libyaml counts, not in bytes */
    size_t end;
} mce_yaml_node_t;

typedef struct mce_yaml_s mce_yaml_t;

struct mce_yaml_s {
    /*
     * Sets the value of a node, once its items have theirs.  A map's items are
     * its keys and values in turn.  They last only for the call.
     */
    int (*build)(mce_yaml_t *yaml, mce_yaml_node_t *node,
                 const mce_yaml_node_t *items, size_t count, mce_err_t *err);
    void *data;
    mce_arena_t *arena;
    size_t max_depth; /* of lists and maps */

    bool done; /* set by the builder, to read no further document */

    /* The place of an error.  The builder may change the line. */
    size_t line;
    size_t column; /* from 1, or 0 if it is not known */
};

/* Of normalized text.  Errors quote none of it, since it may hold secrets. */
int mce_yaml_read(mce_yaml_t *yaml, mce_str_t text, mce_err_t *err);

/*
 * Looks for what pasting leaves behind, such as a Markdown fence, up to
 * "yaml->line".  If there is any, fails with its cause and sets that line.
 */
int mce_yaml_check_pasting(mce_yaml_t *yaml, mce_str_t text, mce_err_t *err);

#endif /* MCE_YAML_H */
