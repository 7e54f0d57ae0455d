/* The compiler's front half, in a process that can do nothing else. */

#ifndef MCE_CHILD_H
#define MCE_CHILD_H

#include "compile/pipe.h"
#include "compiler/compiler.h"

/* "mce __compile" is the child. */
#define MCE_CHILD_COMMAND "__compile"

/* Checked: the catalog opens, and the report is a JSON object. */
typedef struct {
    mce_buf_t parts[MCE_OUTPUT_COUNT];
    mce_catalog_t catalog;
    mce_json_t report;
} mce_outputs_t;

/*
 * As mce_compile(), with "input->load" called here, in the parent.  "outputs"
 * starts zeroed or used, and is freed by the caller.  SIGPIPE must be ignored.
 */
int mce_child_compile(const mce_compile_input_t *input, mce_outputs_t *outputs,
                      mce_err_t *err);
void mce_outputs_free(mce_outputs_t *outputs);

_Noreturn void mce_child_main(void);

#endif /* MCE_CHILD_H */
