/*
 * The compiler's front half: from a description to a catalog.  It reads
 * foreign text, so it is meant for a confined process, and makes no system
 * call but for memory: every document comes through "load".  Only one thread
 * may compile at a time.
 */

#ifndef MCE_COMPILER_H
#define MCE_COMPILER_H

#include "base/json.h"
#include "catalog/catalog.h"

#define MCE_DESCRIPTION_MAX_BYTES     (128 << 20) /* all together */
#define MCE_DESCRIPTION_MAX_DOCUMENTS 20000

/*
 * Appends a document's raw bytes.  "location" is an absolute path or URL with
 * no fragment and no dot segment.  The loader decides whether it is allowed.
 */
typedef int (*mce_load_pt)(void *data, mce_str_t location, mce_buf_t *out,
                           mce_err_t *err);

typedef struct {
    mce_str_t module;
    mce_str_t location; /* of the first document */
    mce_load_pt load;
    void *load_data;
    bool read_only;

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
} mce_compile_input_t;

/* The caller sets up and frees the buffers. */
typedef struct {
    mce_buf_t catalog;

    /*
     * {"title", "base_url", "operations", "functions",
     *  "skipped": [{"operation", "reason"}],
     *  "repaired": [{"operation", "reason"}],
     *  "security": [{"type", "scheme", "in", "name", "token_url"}],
     *  "damage"}
     *
     * "damage" is there if a $ref is in a loop or names a refused file, or if
     * the description seems cut short.  It is the first such error.
     */
    mce_buf_t report;
} mce_compile_output_t;

/* Fails, with the document and the place, only if nothing can be compiled. */
int mce_compile(const mce_compile_input_t *input, mce_compile_output_t *output,
                mce_err_t *err);

#endif /* MCE_COMPILER_H */
