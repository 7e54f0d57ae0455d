#include "base/table.h"

#include <string.h>

#define MIN_CAPACITY 32

struct mce_table_slot_s {
    const char *key;
    uint32_t key_len;
    uint32_t hash;
    uint32_t count;
    uint32_t value; /* plus one; zero in a free slot */
};

/* A word at a time: whole descriptions are keys, and mce_str_hash() is slow. */
static uint32_t
hash_of(mce_str_t key)
{
    uint64_t hash = key.len;
    uint64_t word;

    for (; key.len >= sizeof(word); key.len -= sizeof(word)) {
        memcpy(&word, key.data, sizeof(word));
        key.data += sizeof(word);
        hash = (hash ^ word) * 0x9e3779b97f4a7c15U;
        hash ^= hash >> 32;
    }

    return (uint32_t) ((hash ^ mce_str_hash(key)) * 0x9e3779b97f4a7c15U >> 32);
}

static mce_str_t
key_of(const mce_table_slot_t *slot)
{
    return (mce_str_t){slot->key, slot->key_len};
}

static mce_table_slot_t *
find_slot(const mce_table_t *table, mce_str_t key, uint32_t hash)
{
    for (size_t at = hash;; at++) {
        mce_table_slot_t *slot = &table->slots[at & (table->capacity - 1)];

        if (slot->value == 0
            || (slot->hash == hash && mce_str_eq(key_of(slot), key))) {
            return slot;
        }
    }
}

static bool
grow(mce_table_t *table, mce_arena_t *arena)
{
    mce_table_t larger = *table;

    larger.capacity = MCE_MAX(2 * table->capacity, MIN_CAPACITY);
    larger.slots =
        mce_arena_array(arena, larger.capacity, sizeof(*larger.slots));

    if (larger.slots == NULL) {
        return false;
    }

    for (size_t i = 0; i < table->capacity; i++) {
        const mce_table_slot_t *slot = &table->slots[i];

        if (slot->value != 0) {
            *find_slot(&larger, key_of(slot), slot->hash) = *slot;
        }
    }

    *table = larger;

    return true;
}

size_t
mce_table_get(const mce_table_t *table, mce_str_t key)
{
    uint32_t value =
        table->count ? find_slot(table, key, hash_of(key))->value : 0;

    return value ? value - 1 : MCE_NOT_FOUND;
}

size_t
mce_table_add(mce_table_t *table, mce_arena_t *arena, mce_str_t key,
              size_t value)
{
    if (table->count >= table->capacity / 4 * 3 && !grow(table, arena)) {
        return value;
    }

    uint32_t hash = hash_of(key);
    mce_table_slot_t *slot = find_slot(table, key, hash);

    if (slot->value == 0) {
        *slot = (mce_table_slot_t){key.data, (uint32_t) key.len, hash, 0,
                                   (uint32_t) value + 1};
        table->count++;
    }

    return slot->value - 1;
}

size_t
mce_table_count_up(mce_table_t *table, mce_str_t key)
{
    return ++find_slot(table, key, hash_of(key))->count;
}
