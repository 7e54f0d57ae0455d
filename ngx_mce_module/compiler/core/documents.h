/*
 * The documents of one description, each loaded when a reference first leads
 * to it, and the references between them.
 *
 * A reference that leads nowhere is a flaw of whatever holds it.  So is a
 * loop, or one to a document that is refused or cannot be parsed, but those are
 * "damage" too.  A document that cannot be fetched, or passes a limit, is a
 * fault of the whole description: it sets "failed", and fills the error.
 */

#ifndef MCE_DOCUMENTS_H
#define MCE_DOCUMENTS_H

#include "compiler/core/anchors.h"
#include "compiler/core/input.h"

typedef struct {
    mce_str_t location;
    mce_node_t *root; /* NULL if there is no such document */
    mce_anchors_t anchors;
    bool mentions_anchors;
    bool refused;
    bool is_yaml;
    bool ends_abruptly; /* without a final line end */
    size_t broken_count;
} mce_source_file_t;

/* Set the first three members, and zero the rest. */
typedef struct {
    const mce_compile_input_t *input;
    mce_arena_t *arena;
    mce_err_t *err;

    mce_source_file_t *list;
    size_t count;
    mce_table_t by_location;
    size_t loaded_bytes;
    const mce_node_t *broken; /* the last Reference Object that led nowhere */
    mce_str_t damage;         /* the first, with its place and its cause */
    size_t damage_count;      /* of the times that a reference has met any */
    bool failed;
} mce_documents_t;

/* Loads the first document. */
mce_node_t *mce_documents_open(mce_documents_t *documents);

/* Loads another, which stays listed if it cannot be read. */
int mce_documents_add(mce_documents_t *documents, mce_str_t location,
                      mce_err_t *err);

/* The string under "$ref", or NULL if the node is no reference. */
mce_node_t *mce_ref_of(const mce_node_t *node);

/* Where one reference leads, which may be another; or NULL. */
mce_node_t *mce_ref_step(mce_documents_t *documents, const mce_node_t *node);

/* The node itself, or the end of its chain of references; or NULL. */
mce_node_t *mce_ref_follow(mce_documents_t *documents, mce_node_t *node);

/* "models/pet.yaml: line 12", in the arena. */
const char *mce_documents_place(mce_documents_t *documents,
                                const mce_node_t *node);

#endif /* MCE_DOCUMENTS_H */
