#include "base/arena.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ALIGNMENT       8
#define MIN_BLOCK_BYTES 2048
#define MAX_BLOCK_BYTES (256 << 10)
#define MIN_ITEMS       4

struct mce_arena_block_s {
    mce_arena_block_t *next;
    size_t used;
    size_t size;
    _Alignas(ALIGNMENT) char data[];
};

void
mce_arena_free(mce_arena_t *arena)
{
    while (arena->blocks != NULL) {
        mce_arena_block_t *block = arena->blocks;

        arena->blocks = block->next;

        if (arena->secret) {
            explicit_bzero(block->data, block->used);
        }

        free(block);
    }

    arena->held_bytes = 0;
    arena->failed = false;
}

static mce_arena_block_t *
add_block(mce_arena_t *arena, size_t needed)
{
    size_t bytes_left =
        MCE_MIN(arena->max_bytes, SIZE_MAX / 4) - arena->held_bytes;
    size_t usual =
        MCE_MIN(arena->held_bytes + MIN_BLOCK_BYTES, MAX_BLOCK_BYTES);

    if (needed > bytes_left) {
        return NULL;
    }

    /* A large item gets a block of its own, behind the one being filled. */
    bool alone = arena->blocks != NULL && needed > usual / 4;
    size_t size = alone ? needed : MCE_MAX(needed, MCE_MIN(usual, bytes_left));
    mce_arena_block_t *block = malloc(sizeof(*block) + size);

    if (block == NULL) {
        return NULL;
    }

    mce_arena_block_t **link = alone ? &arena->blocks->next : &arena->blocks;

    block->next = *link;
    block->used = 0;
    block->size = size;
    *link = block;
    arena->held_bytes += size;

    return block;
}

void *
mce_arena_alloc(mce_arena_t *arena, size_t size)
{
    mce_arena_block_t *block = arena->blocks;

    size =
        (MCE_MIN(size, SIZE_MAX / 2) + ALIGNMENT - 1) / ALIGNMENT * ALIGNMENT;

    if (block == NULL || size > block->size - block->used) {
        block = add_block(arena, size);

        if (block == NULL) {
            arena->failed = true;
            return NULL;
        }
    }

    block->used += size;

    return memset(block->data + block->used - size, 0, size);
}

void *
mce_arena_array(mce_arena_t *arena, size_t count, size_t size)
{
    size_t total;

    if (__builtin_mul_overflow(count, size, &total)) {
        total = SIZE_MAX;
    }

    return mce_arena_alloc(arena, total);
}

/* The capacity is implied: "count", rounded up to a power of two. */
void *
mce_arena_grow(mce_arena_t *arena, void *items, size_t count, size_t size)
{
    bool full = count >= MIN_ITEMS && (count & (count - 1)) == 0;

    if (items != NULL && !full) {
        return items;
    }

    void *larger = mce_arena_array(arena, MCE_MAX(2 * count, MIN_ITEMS), size);

    if (larger != NULL && items != NULL) {
        memcpy(larger, items, count * size);
    }

    return larger;
}

mce_str_t
mce_arena_copy(mce_arena_t *arena, mce_str_t s)
{
    char *copy = s.len ? mce_arena_alloc(arena, s.len + 1) : NULL;

    if (copy == NULL) {
        return MCE_STR_EMPTY;
    }

    return (mce_str_t){memcpy(copy, s.data, s.len), s.len};
}

mce_str_t
mce_arena_printf(mce_arena_t *arena, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    int len = vsnprintf(NULL, 0, fmt, args);
    va_end(args);

    char *text = len < 0 ? NULL : mce_arena_alloc(arena, (size_t) len + 1);

    if (text == NULL) {
        arena->failed = true;
        return MCE_STR_EMPTY;
    }

    va_start(args, fmt);
    (void) vsnprintf(text, (size_t) len + 1, fmt, args);
    va_end(args);

    return (mce_str_t){text, (size_t) len};
}

int
mce_arena_check(const mce_arena_t *arena, const char *what, mce_err_t *err)
{
    if (arena->failed) {
        return mce_fail(err, MCE_E_LIMIT,
                        "%s needs more than %zu bytes of memory", what,
                        arena->max_bytes);
    }

    return MCE_OK;
}
