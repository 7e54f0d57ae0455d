/* From a provider's claims to a person, and to what that person may use. */

#ifndef MCE_CALLER_PERSON_H
#define MCE_CALLER_PERSON_H

#include "caller/caller.h"
#include "caller/jwt.h"

/* How people sign in.  It borrows all but the keys. */
typedef struct {
    mce_str_t issuer; /* empty if they do not */
    mce_str_t audience;
    mce_str_t client_id; /* of MCE's own pages */
    mce_str_t scopes;    /* that clients are to ask for */
    mce_json_t access;   /* [{"claim", "value", "scope", "mark"}] */
    mce_json_t provider; /* its metadata, once the helper has fetched that */
    mce_jwks_t keys;
    mce_str_t blocked; /* ids, with commas; "*" if the list cannot be read */
    bool introspects;
} mce_signin_t;

/*
 * Whether these are the claims of an access token that is good here and now.
 * "type" is a JWT's "typ".  Fails with MCE_E_DENIED.
 */
int mce_claims_check(const mce_signin_t *signin, mce_json_t claims,
                     mce_str_t type, int64_t now_ms, mce_err_t *err);

/* The same for a provider's answer about an opaque token (RFC 7662). */
int mce_introspection_check(const mce_signin_t *signin, mce_json_t answer,
                            int64_t now_ms, mce_err_t *err);

/* The same for the ID token of a sign-in to MCE's own pages. */
int mce_id_token_check(const mce_signin_t *signin, mce_json_t claims,
                       mce_str_t nonce, int64_t now_ms, mce_err_t *err);

/* What names the person at the provider; empty if nothing does. */
mce_str_t mce_claims_subject(mce_json_t claims, mce_arena_t *arena);

void mce_person_id(char id[MCE_CALLER_ID_SIZE], mce_str_t issuer,
                   mce_str_t subject);

/* The id and the name, from claims that have been checked.  No scope. */
int mce_person_identify(const mce_signin_t *signin, mce_json_t claims,
                        mce_caller_t *person, mce_arena_t *arena,
                        mce_err_t *err);

bool mce_person_is_blocked(const mce_signin_t *signin, mce_str_t id);

/*
 * The union of the access entries that match the claims.  It also has a mark,
 * "@...:read", for each of those entries.  A mark names no server, and lets the
 * next function work without the claims.
 */
mce_str_t mce_person_scope(const mce_signin_t *signin, mce_json_t claims,
                           mce_arena_t *arena);

/* What the entries that gave an earlier scope give now. */
mce_str_t mce_person_rescope(const mce_signin_t *signin, mce_str_t earlier,
                             mce_arena_t *arena);

#endif /* MCE_CALLER_PERSON_H */
