/*
 * A hash table from strings to numbers.  It borrows its keys, and a zeroed one
 * is empty.  Chosen keys can make it slow, so foreign text needs a limit on CPU
 * time, as the compiler has.
 */

#ifndef MCE_TABLE_H
#define MCE_TABLE_H

#include "base/arena.h"

typedef struct mce_table_slot_s mce_table_slot_t;

typedef struct {
    mce_table_slot_t *slots;
    size_t capacity;
    size_t count;
} mce_table_t;

/* The key's value, or MCE_NOT_FOUND. */
size_t mce_table_get(const mce_table_t *table, mce_str_t key);

/*
 * Adds the key unless it is there, and returns its value: "value", which must
 * fit in 31 bits, if it is new or the arena has failed.
 */
size_t mce_table_add(mce_table_t *table, mce_arena_t *arena, mce_str_t key,
                     size_t value);

/* Adds one to the count of a key that is there, and returns it: 1, 2, ... */
size_t mce_table_count_up(mce_table_t *table, mce_str_t key);

#endif /* MCE_TABLE_H */
