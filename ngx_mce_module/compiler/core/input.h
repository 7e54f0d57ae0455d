/* What a compile is given, whatever the kind of description. */

#ifndef MCE_COMPILE_INPUT_H
#define MCE_COMPILE_INPUT_H

#include "base/json.h"
#include "catalog/kind.h"

#define MCE_DESCRIPTION_MAX_BYTES     (128 << 20) /* all together */
#define MCE_DESCRIPTION_MAX_DOCUMENTS 20000

/*
 * Appends a document's raw bytes.  "location" is an absolute path or URL with
 * no fragment and no dot segment.  The loader decides whether it is allowed.
 */
typedef int (*mce_load_pt)(void *data, mce_str_t location, mce_buf_t *out,
                           mce_err_t *err);

/*
 * Turns the one document of another kind of source into an OpenAPI description
 * in JSON, of the form that catalog/kind.h gives.  No other file is loaded.
 */
typedef int (*mce_lower_pt)(mce_buf_t *out, mce_str_t document,
                            mce_arena_t *arena, mce_err_t *err);

typedef struct {
    mce_str_t module;
    mce_str_t location; /* of the first document */
    mce_load_pt load;
    void *load_data;
    bool read_only;
    mce_str_t reads; /* globs, separated by spaces: compiled even so */

    /* What the server's credentials fill: [{"in": "header", "name": ...}]. */
    mce_json_t credentials;

    /* Better text, if any: {"function": {"summary", "description"}}. */
    mce_json_t texts;

    /*
     * Every function name given so far, and where to append the same list as
     * it is after this compile, or NULL:
     * [{"name", "method", "path", "id", "unique"}].  Those taken from a catalog
     * have only the first three.
     */
    mce_json_t names;
    mce_buf_t *new_names;

    mce_kind_t kind;
} mce_compile_input_t;

#endif /* MCE_COMPILE_INPUT_H */
