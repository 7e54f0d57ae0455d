#include "guard/heap.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <tree_sitter/api.h>

/* Each rank of blocks has twice the room of the one before. */
#define ROOM_BYTES(rank) ((uint64_t) 24 << (rank))

struct mce_parser_block_s {
    union {
        size_t rank;              /* while it is in use */
        mce_parser_block_t *next; /* while it is not */
        uint64_t alignment;
    };
    char data[];
};

static pthread_once_t once = PTHREAD_ONCE_INIT;

/* tree-sitter passes its allocator no context. */
static _Thread_local mce_parser_heap_t *current;

static mce_parser_block_t *
block_of(void *data)
{
    return (mce_parser_block_t *) data - 1;
}

/* tree-sitter cannot take a refusal: its own allocator aborts as well. */
static void *
allocate(size_t size)
{
    size_t rank = 0;

    while (ROOM_BYTES(rank) < size) {
        if (++rank == MCE_PARSER_HEAP_RANKS) {
            abort();
        }
    }

    mce_parser_block_t **unused = &current->unused[rank];
    mce_parser_block_t *block = *unused;

    if (block != NULL) {
        *unused = block->next;

    } else {
        block =
            mce_arena_alloc(&current->arena, sizeof(*block) + ROOM_BYTES(rank));
    }

    if (block == NULL) {
        abort();
    }

    block->rank = rank;

    return block->data;
}

static void
release(void *data)
{
    if (data != NULL) {
        mce_parser_block_t *block = block_of(data);
        mce_parser_block_t **unused = &current->unused[block->rank];

        block->next = *unused;
        *unused = block;
    }
}

static void *
allocate_zeroed(size_t count, size_t size)
{
    size_t total;

    if (__builtin_mul_overflow(count, size, &total)) {
        abort();
    }

    return memset(allocate(total), 0, total);
}

static void *
reallocate(void *data, size_t size)
{
    if (data == NULL) {
        return allocate(size);
    }

    size_t room = ROOM_BYTES(block_of(data)->rank);

    if (size <= room) {
        return data;
    }

    void *larger = memcpy(allocate(size), data, room);

    release(data);

    return larger;
}

static void
install(void)
{
    ts_set_allocator(allocate, allocate_zeroed, reallocate, release);
}

void
mce_parser_heap_enter(mce_parser_heap_t *heap)
{
    pthread_once(&once, install);

    *heap = (mce_parser_heap_t){.arena = MCE_ARENA(SIZE_MAX)};
    current = heap;
}

void
mce_parser_heap_leave(mce_parser_heap_t *heap)
{
    current = NULL;
    mce_arena_free(&heap->arena);
}
