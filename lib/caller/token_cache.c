#include "caller/token_cache.h"

#include <stdlib.h>

#define SET_COUNT 1024
#define SET_SIZE  4

/* Fifty a second, and 200 at once. */
#define QUESTION_MS 20
#define BURST_MS    4000

struct mce_token_entry_s {
    char digest[MCE_HASH_TEXT_SIZE];
    int64_t until_ms;
    char *claims;
};

/* The entry of this digest, or else the one that is to make way for it. */
static mce_token_entry_t *
find(const mce_token_cache_t *cache, const char *digest)
{
    mce_token_entry_t *set =
        &cache->entries[mce_str_hash(mce_str(digest)) % SET_COUNT * SET_SIZE];
    mce_token_entry_t *oldest = set;

    for (mce_token_entry_t *entry = set; entry < set + SET_SIZE; entry++) {
        if (strcmp(entry->digest, digest) == 0) {
            return entry;
        }

        oldest = entry->until_ms < oldest->until_ms ? entry : oldest;
    }

    return oldest;
}

const char *
mce_token_cache_get(const mce_token_cache_t *cache, mce_str_t token,
                    int64_t now_ms)
{
    char digest[MCE_HASH_TEXT_SIZE];

    if (cache->entries == NULL) {
        return NULL;
    }

    mce_sha256_text(digest, token);

    const mce_token_entry_t *entry = find(cache, digest);

    return strcmp(entry->digest, digest) == 0 && now_ms < entry->until_ms
               ? entry->claims
               : NULL;
}

bool
mce_token_cache_put(mce_token_cache_t *cache, mce_str_t token, mce_str_t claims,
                    int64_t until_ms)
{
    mce_token_entry_t fresh = {.until_ms = until_ms};

    if (cache->entries == NULL) {
        cache->entries = calloc((size_t) SET_COUNT * SET_SIZE, sizeof(fresh));
    }

    if (cache->entries == NULL) {
        return false;
    }

    mce_sha256_text(fresh.digest, token);
    fresh.claims = strndup(claims.len > 0 ? claims.data : "", claims.len);

    mce_token_entry_t *entry = find(cache, fresh.digest);

    free(entry->claims);
    *entry = fresh;

    return fresh.claims != NULL;
}

bool
mce_may_ask(int64_t *asked_until_ms, int64_t now_ms)
{
    int64_t until_ms = MCE_MAX(*asked_until_ms, now_ms) + QUESTION_MS;

    if (until_ms > now_ms + BURST_MS) {
        return false;
    }

    *asked_until_ms = until_ms;

    return true;
}

void
mce_token_cache_free(mce_token_cache_t *cache)
{
    for (size_t i = 0;
         cache->entries != NULL && i < (size_t) SET_COUNT * SET_SIZE; i++)
    {
        free(cache->entries[i].claims);
    }

    free(cache->entries);
    cache->entries = NULL;
}
