/*
 * What has lately been learnt of tokens that cannot be checked on the spot, and
 * how often more may be asked.  It holds digests, and no token.
 */

#ifndef MCE_CALLER_TOKEN_CACHE_H
#define MCE_CALLER_TOKEN_CACHE_H

#include "base/encode.h"

typedef struct mce_token_entry_s mce_token_entry_t;

/* A zeroed one is empty. */
typedef struct {
    mce_token_entry_t *entries;
    int64_t asked_until_ms;
} mce_token_cache_t;

/* The claims, "" for a token that was refused, or NULL if nothing is known. */
const char *mce_token_cache_get(const mce_token_cache_t *cache, mce_str_t token,
                                int64_t now_ms);

/* Gives false for want of memory. */
bool mce_token_cache_put(mce_token_cache_t *cache, mce_str_t token,
                         mce_str_t claims, int64_t until_ms);

/*
 * Counts one question against a limit of 50 a second; false if there have been
 * too many.  In steady time.
 */
bool mce_may_ask(int64_t *asked_until_ms, int64_t now_ms);

void mce_token_cache_free(mce_token_cache_t *cache);

#endif /* MCE_CALLER_TOKEN_CACHE_H */
