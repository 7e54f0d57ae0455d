/*
 * The input is a bearer token; and also, if it is JSON, a set of keys and a
 * token's claims.  No token passes, since nobody has the private key.
 */

#include "caller/person.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static const char keys[] =
    "[{\"kty\":\"EC\",\"crv\":\"P-256\",\"kid\":\"a\","
    "\"x\":\"H-KEqyO26aBQ6L0o91E_2cDGR7ve1JMp4fzmxFllN2Q\","
    "\"y\":\"OzSXwwZ9NQD7YFBv6z5PIPK106oT1NrqSedIuxkJzvA\"}]";

static const char entries[] =
    "[{\"claim\":\"a.b\",\"value\":\"c\",\"scope\":\"x:write\",\"mark\":\"@1\"},"
    "{\"claim\":\"scope\",\"value\":\"d\",\"scope\":\"*:read\",\"mark\":\"@2\"}]";

static void
try_claims(const mce_signin_t *signin, mce_json_t claims, mce_arena_t *arena)
{
    mce_str_t scope = mce_person_scope(signin, claims, arena);
    mce_caller_t person;
    mce_err_t err;

    (void) mce_claims_check(signin, claims, MCE_STR_EMPTY, 1000, &err);
    (void) mce_introspection_check(signin, claims, 1000, &err);
    require(mce_scope_access(scope, MCE_STR("y")) != MCE_ACCESS_WRITE);
    require(mce_str_eq(scope, mce_person_rescope(signin, scope, arena)));

    if (mce_person_identify(signin, claims, &person, arena, &err) == MCE_OK) {
        require(mce_caller_is_person(person.id));
        require(strpbrk(person.name, " \"\n\x1b") == NULL);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static mce_signin_t signin = {.issuer = MCE_STR_INIT("i"),
                                  .audience = MCE_STR_INIT("a"),
                                  .access = {{entries, sizeof(entries) - 1}}};
    mce_auto_arena mce_arena_t arena = MCE_ARENA(16 << 20);
    mce_str_t text = {(const char *) data, size};
    mce_json_t json;
    mce_str_t type;
    mce_err_t err;

    if (signin.keys.count == 0) {
        mce_jwks_read(&signin.keys, (mce_json_t){mce_str(keys)});
        require(signin.keys.count == 1);
    }

    require(mce_jwt_verify(&signin.keys, text, &type, &json, &arena, &err)
            != MCE_OK);

    if (mce_json_parse(text, &json, &err) == MCE_OK) {
        mce_jwks_t others = {0};

        mce_jwks_read(&others, json);
        mce_jwks_free(&others);
        try_claims(&signin, json, &arena);
    }

    return 0;
}
