/*
 * The compiler's front half: from a description to a catalog.  It reads
 * foreign text, so it is meant for a confined process, and makes no system
 * call but for memory: every document comes through "load".  Only one thread
 * may compile at a time.
 */

#ifndef MCE_COMPILER_H
#define MCE_COMPILER_H

#include "catalog/catalog.h"
#include "compiler/core/input.h"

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

/*
 * manifest.json: what each function sends, for people and their tools.
 * "catalog" and "report" are the outputs of one mce_compile().
 */
void mce_manifest_write(mce_buf_t *out, const mce_catalog_t *catalog,
                        mce_str_t report);

#endif /* MCE_COMPILER_H */
