/*
 * The memory of tree-sitter, for one parse.
 *
 * The library aborts when an allocation fails, which would end an nginx
 * worker.  So scripts/fetch-parser renames its calls of malloc(), abort() and
 * their kin to the functions below, which abandon the parse instead.  Nothing
 * leaks then, since the library holds no memory but this.
 */

#ifndef MCE_GUARD_HEAP_H
#define MCE_GUARD_HEAP_H

#include "base/error.h"

/*
 * Returns what "parse" returns, or fails if the library needs more than
 * "max_bytes" or aborts.  "parse" may be cut short at any call of the library,
 * so it must own nothing.  All that the library allocated is freed on return.
 */
int mce_parser_run(int (*parse)(void *data), void *data, size_t max_bytes,
                   mce_err_t *err);

void *mce_parser_malloc(size_t size);
void *mce_parser_calloc(size_t count, size_t size);
void *mce_parser_realloc(void *data, size_t size);
void mce_parser_free(void *data);
_Noreturn void mce_parser_abort(void);

#endif /* MCE_GUARD_HEAP_H */
