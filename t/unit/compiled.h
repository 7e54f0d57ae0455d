/* Compiles descriptions that are held in memory, under /api/. */

#ifndef MCE_TEST_COMPILED_H
#define MCE_TEST_COMPILED_H

#include "compiler/compiler.h"

typedef struct {
    /* Further files follow lines such as "--- other.yaml". */
    const char *text;
    const char *location; /* of the first; by default /api/main.yaml */
    const char *credentials;
    const char *texts;
    bool read_only;
} source_t;

typedef struct {
    int status;
    mce_err_t err;
    mce_compile_output_t output;
    mce_catalog_t catalog;
    mce_buf_t manifest;
    mce_buf_t python;
} compiled_t;

/* The loader refuses whatever is outside the first document's folder. */
void compiled_init(compiled_t *compiled, const source_t *source);
void compiled_free(compiled_t *compiled);

#endif /* MCE_TEST_COMPILED_H */
