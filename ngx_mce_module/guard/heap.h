/*
 * tree-sitter's memory, for one parse.  From malloc, its many small blocks
 * would slowly fragment the heap of each thread in a worker's pool.
 */

#ifndef MCE_GUARD_HEAP_H
#define MCE_GUARD_HEAP_H

#include "common/arena.h"

#define MCE_PARSER_HEAP_RANKS 32

typedef struct mce_parser_block_s mce_parser_block_t;

typedef struct {
    mce_arena_t arena;
    mce_parser_block_t *unused[MCE_PARSER_HEAP_RANKS];
} mce_parser_heap_t;

/* Until it is left, all that tree-sitter allocates on this thread is here. */
void mce_parser_heap_enter(mce_parser_heap_t *heap);

/* Frees all of that, so that a tree need not be deleted. */
void mce_parser_heap_leave(mce_parser_heap_t *heap);

#endif /* MCE_GUARD_HEAP_H */
