/* A catalog's types, written as Python annotations and as sample values. */

#ifndef MCE_ANNOTATION_H
#define MCE_ANNOTATION_H

#include "base/buf.h"
#include "catalog/schema.h"

#define MCE_TYPE_SET_MAX 128

/* Types with names, in the order in which they were met. */
typedef struct {
    uint32_t ids[MCE_TYPE_SET_MAX];
    size_t count;
} mce_type_set_t;

typedef struct {
    const mce_catalog_t *catalog;
    mce_type_set_t *met; /* if set, gains each name that is written */
    bool only_met;       /* once that is full, other names become Any */
    unsigned hidden; /* a bit for each kind whose builtin a function hides */
} mce_annotator_t;

/*
 * A function may be called "list".  This imports each such builtin as "_list",
 * and has the annotator write it so.
 */
void mce_annotation_import_hidden(mce_buf_t *out, mce_annotator_t *annotator);

/* The bare name of a scalar, a list or a map. */
void mce_annotation_builtin(mce_buf_t *out, const mce_annotator_t *annotator,
                            mce_type_kind_t kind);

/* Whether the type is in the set now: false only if that is full. */
bool mce_type_set_add(mce_type_set_t *set, uint32_t id);

/* A type by its name, if it has one: "list[Pet]". */
void mce_annotation_append(mce_buf_t *out, const mce_annotator_t *annotator,
                           uint32_t id);

/* The same, with "| None" unless the type has that already. */
void mce_annotation_optional(mce_buf_t *out, const mce_annotator_t *annotator,
                             uint32_t id);

/* What the name of a type that is no object stands for. */
void mce_annotation_define(mce_buf_t *out, const mce_annotator_t *annotator,
                           const mce_type_t *type);

/* The text of a value of a scalar type, as a Python or a JSON literal. */
void mce_annotation_value(mce_buf_t *out, uint32_t id, mce_str_t text,
                          bool json);

/* "function(arguments)", with a sample value for all that a call needs. */
void mce_example_call(mce_buf_t *out, const mce_catalog_t *catalog,
                      const mce_op_t *op);

#endif /* MCE_ANNOTATION_H */
