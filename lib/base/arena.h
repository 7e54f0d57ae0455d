/*
 * Memory for one job, freed all at once.  As with mce_buf_t, there is a
 * ceiling, and "failed" remembers that an allocation was refused.
 */

#ifndef MCE_ARENA_H
#define MCE_ARENA_H

#include "base/error.h"

typedef struct mce_arena_block_s mce_arena_block_t;

typedef struct {
    mce_arena_block_t *blocks;
    size_t held_bytes;
    size_t max_bytes;
    bool failed;
    bool secret; /* wipe memory before giving it back */
} mce_arena_t;

/* clang-format off */
#define MCE_ARENA(max)         ((mce_arena_t) { .max_bytes = (max) })
#define MCE_ARENA_SECRET(max)                                                  \
    ((mce_arena_t) { .max_bytes = (max), .secret = true })

#define mce_auto_arena         __attribute__((cleanup(mce_arena_free)))
/* clang-format on */

/* Leaves an empty arena, with the same ceiling, that may be used again. */
void mce_arena_free(mce_arena_t *arena);

/* Zeroed and aligned for any of our types, or NULL. */
void *mce_arena_alloc(mce_arena_t *arena, size_t size);
void *mce_arena_array(mce_arena_t *arena, size_t count, size_t size);

/*
 * Returns "items", or a larger copy, with space for element number "count". The
 * array must have been grown from NULL by this function alone.
 */
void *mce_arena_grow(mce_arena_t *arena, void *items, size_t count,
                     size_t size);

/* Appends to such an array, and counts.  False, and no change, on failure. */
#define mce_arena_push(arena, items, count, ...)                               \
    ({                                                                         \
        void *grown_ =                                                         \
            mce_arena_grow(arena, items, count, sizeof(__typeof__(*(items)))); \
        if (grown_ != NULL) {                                                  \
            (items) = grown_;                                                  \
            (items)[(count)++] = (__VA_ARGS__);                                \
        }                                                                      \
        grown_ != NULL;                                                        \
    })

/* These end with a NUL.  On failure they give "", and set "failed". */
mce_str_t mce_arena_copy(mce_arena_t *arena, mce_str_t s);
mce_str_t mce_arena_printf(mce_arena_t *arena, const char *fmt, ...)
    MCE_PRINTF(2, 3);

/* MCE_E_LIMIT, naming "what" and the ceiling, if an allocation has failed. */
int mce_arena_check(const mce_arena_t *arena, const char *what, mce_err_t *err);

#endif /* MCE_ARENA_H */
