/* The terms of an index that is being built, and those of each text. */

#ifndef MCE_SEARCH_TERMS_H
#define MCE_SEARCH_TERMS_H

#include "base/arena.h"
#include "search/words.h"

#define MCE_TERMS_MAX_TEXT_BYTES 400 /* the rest of a text is not read */

typedef struct {
    mce_word_t stem;
    uint8_t class; /* mce_word_class_t */

    /* These are the caller's, and start as zero. */
    bool about;
    uint32_t count;
    uint32_t prominent;
    uint32_t title_count; /* operations that have it in name or headline */
    uint32_t last_use;
    uint32_t next_posting;
    float information;
} mce_draft_term_t;

typedef struct {
    uint32_t term : 31; /* an index of "items" */
    uint32_t pair : 1;  /* of the two words before it */
} mce_mention_t;

typedef struct mce_terms_cache_s mce_terms_cache_t;

typedef struct {
    mce_arena_t *arena;
    mce_draft_term_t *items; /* they move as more are added */
    size_t count;
    uint32_t *slots; /* as in the index; 1 + an index of "items" */
    size_t slot_count;
    mce_terms_cache_t *cache;
} mce_terms_t;

/* If the arena has failed afterwards, the table may not be used. */
void mce_terms_init(mce_terms_t *terms, mce_arena_t *arena);

/*
 * Adds the terms of a text, and returns how many "mentions" it has, which last
 * until the next call.  With "pairs", neighbours are also one word, so that
 * "cronjob" finds "cron_job".  A text is known again by its address: it must
 * not change or move while the table lives.
 */
size_t mce_terms_read(mce_terms_t *terms, mce_str_t text, bool pairs,
                      const mce_mention_t **mentions);

/* Adds a term that no text has, as a pair.  False if it is not one to index. */
bool mce_terms_add(mce_terms_t *terms, mce_word_t stem, mce_mention_t *mention);

#endif /* MCE_SEARCH_TERMS_H */
