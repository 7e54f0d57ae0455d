/*
 * A description repeats its words, and often whole texts, which a catalog
 * keeps once.  So both are cached, each in the one place that its hash gives.
 */

#include "search/terms.h"

#include "search/index.h"
#include "search/vocabulary.h"

#define MIN_SLOTS       64
#define CACHED_WORDS    2048
#define CACHED_TEXTS    2048
#define CACHED_MENTIONS 32768
#define MAX_MENTIONS    (2 * MCE_TERMS_MAX_TEXT_BYTES) /* of one text */
#define NO_TERM         UINT32_MAX

typedef struct {
    mce_word_t word;
    uint32_t term;
} cached_word_t;

typedef struct {
    const char *data;
    uint16_t len;
    uint16_t first; /* an index of "mentions" */
    uint16_t count;
    bool pairs;
} cached_text_t;

struct mce_terms_cache_s {
    cached_word_t words[CACHED_WORDS];
    cached_text_t texts[CACHED_TEXTS];
    mce_mention_t mentions[CACHED_MENTIONS];
    uint16_t mention_count;
};

/* NULL for a stem that collides with too many others, which is left out. */
static uint32_t *
find_slot(const mce_terms_t *terms, const mce_word_t *stem)
{
    uint32_t hash = mce_word_hash(stem);

    for (uint32_t i = 0; i < MCE_INDEX_MAX_PROBES; i++) {
        uint32_t *slot = &terms->slots[(hash + i) & (terms->slot_count - 1)];

        if (*slot == 0 || mce_word_eq(&terms->items[*slot - 1].stem, stem)) {
            return slot;
        }
    }

    return NULL;
}

static bool
grow_table(mce_terms_t *terms)
{
    size_t count = MCE_MAX(2 * terms->slot_count, MIN_SLOTS);
    uint32_t *slots = mce_arena_array(terms->arena, count, sizeof(*slots));
    mce_draft_term_t *items =
        mce_arena_array(terms->arena, count, sizeof(*items));

    if (slots == NULL || items == NULL) {
        return false;
    }

    const mce_draft_term_t *old = terms->items;

    terms->slots = slots;
    terms->slot_count = count;
    terms->items = items;

    for (uint32_t i = 0; i < terms->count; i++) {
        items[i] = old[i];

        uint32_t *slot = find_slot(terms, &items[i].stem);

        if (slot != NULL) {
            *slot = i + 1;
        }
    }

    return true;
}

void
mce_terms_init(mce_terms_t *terms, mce_arena_t *arena)
{
    *terms = (mce_terms_t){
        .arena = arena,
        .cache = mce_arena_alloc(arena, sizeof(*terms->cache)),
    };

    grow_table(terms);
}

/* NO_TERM if it is not one to index. */
static uint32_t
add_stem(mce_terms_t *terms, mce_word_t stem)
{
    if (3 * terms->count >= 2 * terms->slot_count && !grow_table(terms)) {
        return NO_TERM;
    }

    uint32_t *slot = find_slot(terms, &stem);

    if (slot == NULL) {
        return NO_TERM;
    }

    if (*slot == 0) {
        uint8_t class = mce_vocabulary_find(&stem)->class;

        if (class >= MCE_WORD_FILLER) {
            return NO_TERM;
        }

        terms->items[terms->count++] =
            (mce_draft_term_t){.stem = stem, .class = class};
        *slot = (uint32_t) terms->count;
    }

    return *slot - 1;
}

bool
mce_terms_add(mce_terms_t *terms, mce_word_t stem, mce_mention_t *mention)
{
    uint32_t term = add_stem(terms, stem);

    *mention = (mce_mention_t){term, true};

    return term != NO_TERM;
}

static uint32_t
add_word(mce_terms_t *terms, const mce_word_t *word)
{
    cached_word_t *cached =
        &terms->cache->words[mce_word_hash(word) % CACHED_WORDS];

    if (!mce_word_eq(&cached->word, word)) {
        cached->word = *word;
        cached->term = mce_word_is_number(word)
                           ? NO_TERM
                           : add_stem(terms, mce_word_stem(*word));
    }

    return cached->term;
}

static uint16_t
read_text(mce_terms_t *terms, mce_str_t text, bool pairs,
          mce_mention_t mentions[MAX_MENTIONS])
{
    mce_word_t previous = {0};
    mce_word_t word;
    uint16_t count = 0;

    while (mce_words_next(&text, &word)) {
        uint32_t term = add_word(terms, &word);

        if (term == NO_TERM) {
            continue;
        }

        mentions[count++] = (mce_mention_t){term, false};

        if (pairs && count > 1) {
            count += mce_terms_add(terms, mce_word_join(&previous, &word),
                                   &mentions[count]);
        }

        previous = word;
    }

    return count;
}

size_t
mce_terms_read(mce_terms_t *terms, mce_str_t text, bool pairs,
               const mce_mention_t **mentions)
{
    mce_terms_cache_t *cache = terms->cache;
    uint32_t hash = (uint32_t) (uintptr_t) text.data * 0x9e3779b1 >> 16;
    cached_text_t *cached = &cache->texts[hash % CACHED_TEXTS];

    text.len = MCE_MIN(text.len, MCE_TERMS_MAX_TEXT_BYTES);

    if (cached->data != text.data || cached->len != text.len
        || cached->pairs != pairs)
    {
        if (cache->mention_count > CACHED_MENTIONS - MAX_MENTIONS) {
            memset(cache->texts, 0, sizeof(cache->texts));
            cache->mention_count = 0;
        }

        uint16_t first = cache->mention_count;
        uint16_t count = read_text(terms, text, pairs, cache->mentions + first);

        *cached = (cached_text_t){text.data, (uint16_t) text.len, first, count,
                                  pairs};
        cache->mention_count += count;
    }

    *mentions = cache->mentions + cached->first;

    return cached->count;
}
