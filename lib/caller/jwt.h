/* The signature of a JSON Web Token, checked with a provider's public keys. */

#ifndef MCE_CALLER_JWT_H
#define MCE_CALLER_JWT_H

#include "base/json.h"

#define MCE_TOKEN_MAX_BYTES (16 << 10)
#define MCE_JWKS_MAX_KEYS   32

/* A zeroed one has no keys.  Only one thread may use it. */
typedef struct {
    struct {
        mce_json_t json;
        void *key;
    } items[MCE_JWKS_MAX_KEYS];
    size_t count;
} mce_jwks_t;

/* Borrows the list "keys", and leaves out what cannot check a signature. */
void mce_jwks_read(mce_jwks_t *jwks, mce_json_t keys);
void mce_jwks_free(mce_jwks_t *jwks);

/* Whether it has the form of one; any other token is opaque. */
bool mce_token_is_jwt(mce_str_t token);

/*
 * Gives its header's "typ", and its claims, of which none is checked yet.
 * Fails with MCE_E_DENIED, or MCE_E_NOT_FOUND if the set lacks its key.
 */
int mce_jwt_verify(const mce_jwks_t *jwks, mce_str_t token, mce_str_t *type,
                   mce_json_t *claims, mce_arena_t *arena, mce_err_t *err);

#endif /* MCE_CALLER_JWT_H */
