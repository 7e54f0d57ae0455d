/* Whether a token's claims are those of an access token for MCE. */

#include "base/wildcard.h"
#include "caller/person.h"

/* A provider's clock may be ahead of ours. */
#define EARLY_SECONDS 30

/* A time may have a fraction.  What is no number gives "fallback". */
static int64_t
seconds_of(mce_json_t value, int64_t fallback)
{
    mce_str_t raw = value.raw;
    int64_t seconds;

    return mce_str_to_int(mce_str_slice(raw, 0, mce_str_find_char(raw, '.')),
                          &seconds)
                   && mce_str_find_char(raw, 'e') == MCE_NOT_FOUND
                   && mce_str_find_char(raw, 'E') == MCE_NOT_FOUND
               ? seconds
               : fallback;
}

static bool
names(mce_json_t audiences, mce_str_t audience)
{
    mce_json_iter_t iter = mce_json_iter(audiences);

    for (mce_json_t item; !iter.object && mce_json_next(&iter, NULL, &item);) {
        if (mce_json_eq(item, audience)) {
            return true;
        }
    }

    return mce_json_eq(audiences, audience);
}

static bool
means_access(mce_str_t type)
{
    return mce_wildcard_fits(
        type, "at+jwt application/at+jwt bearer access access_token");
}

/* Each provider has its own way to say which kind of token it is, or none. */
static bool
is_access_token(const mce_signin_t *signin, mce_json_t claims, mce_str_t type)
{
    static const char *const labels[] = {"typ", "token_use", "token_type"};
    bool labelled = means_access(type);

    if (!labelled && type.len > 0 && !mce_str_is_nocase(type, "jwt")) {
        return false;
    }

    for (size_t i = 0; i < MCE_COUNT(labels); i++) {
        mce_str_t raw = mce_json_get(claims, labels[i]).raw;

        if (mce_json_has(claims, labels[i])
            && !means_access(mce_str_slice(raw, 1, raw.len - 1)))
        {
            return false;
        }

        labelled |= mce_json_has(claims, labels[i]);
    }

    if (labelled || mce_json_has(claims, "scope")
        || mce_json_has(claims, "scp")) {
        return true;
    }

    /* Where the audience is a client's id, as with Dex, both have "at_hash". */
    return !mce_json_has(claims, "nonce") && !mce_json_has(claims, "c_hash")
           && !(mce_json_has(claims, "at_hash")
                && mce_str_starts(signin->audience, "http"));
}

static bool
is_for_pages(const mce_signin_t *signin, mce_json_t claims)
{
    static const char *const members[] = {"azp", "client_id", "appid", "cid"};

    for (size_t i = 0; i < MCE_COUNT(members); i++) {
        if (signin->client_id.len > 0
            && mce_json_eq(mce_json_get(claims, members[i]), signin->client_id))
        {
            return true;
        }
    }

    return false;
}

static int
check_use(const mce_signin_t *signin, mce_json_t claims, mce_str_t type,
          int64_t now_ms, mce_err_t *err)
{
    int64_t now = now_ms / 1000;

    if (!names(mce_json_get(claims, "aud"), signin->audience)) {
        return mce_fail(err, MCE_E_DENIED, "the token's audience is not %.*s",
                        MCE_STR_ARG(signin->audience));
    }

    if (seconds_of(mce_json_get(claims, "exp"), 0) <= now) {
        return mce_fail(err, MCE_E_DENIED,
                        "the token has expired, or has no expiry");
    }

    if ((mce_json_has(claims, "nbf")
         && seconds_of(mce_json_get(claims, "nbf"), INT64_MAX)
                > now + EARLY_SECONDS)
        || seconds_of(mce_json_get(claims, "iat"), 0) > now + EARLY_SECONDS)
    {
        return mce_fail(err, MCE_E_DENIED, "the token is not yet valid");
    }

    if (is_for_pages(signin, claims)) {
        return mce_fail(
            err, MCE_E_DENIED,
            "the token was issued to MCE's own pages, and not to an MCP client");
    }

    if (!is_access_token(signin, claims, type) || mce_json_has(claims, "cnf")) {
        return mce_fail(
            err, MCE_E_DENIED,
            "the token is not a bearer access token; it may be an ID or a refresh token");
    }

    return MCE_OK;
}

static int
check_issuer(const mce_signin_t *signin, mce_json_t claims, mce_err_t *err)
{
    return mce_json_eq(mce_json_get(claims, "iss"), signin->issuer)
               ? MCE_OK
               : mce_fail(err, MCE_E_DENIED, "the token's issuer is not %.*s",
                          MCE_STR_ARG(signin->issuer));
}

int
mce_claims_check(const mce_signin_t *signin, mce_json_t claims, mce_str_t type,
                 int64_t now_ms, mce_err_t *err)
{
    return check_issuer(signin, claims, err) == MCE_OK
               ? check_use(signin, claims, type, now_ms, err)
               : MCE_ERROR;
}

int
mce_introspection_check(const mce_signin_t *signin, mce_json_t answer,
                        int64_t now_ms, mce_err_t *err)
{
    if (!mce_json_get_bool(answer, "active")) {
        return mce_fail(
            err, MCE_E_DENIED,
            "the provider says that the token is unknown, expired or revoked");
    }

    if (mce_json_has(answer, "iss")
        && check_issuer(signin, answer, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return check_use(signin, answer, MCE_STR_EMPTY, now_ms, err);
}

int
mce_id_token_check(const mce_signin_t *signin, mce_json_t claims,
                   mce_str_t nonce, int64_t now_ms, mce_err_t *err)
{
    if (!names(mce_json_get(claims, "aud"), signin->client_id)
        || (mce_json_has(claims, "azp") && !is_for_pages(signin, claims))
        || !mce_json_eq(mce_json_get(claims, "nonce"), nonce)
        || seconds_of(mce_json_get(claims, "exp"), 0) <= now_ms / 1000)
    {
        return mce_fail(
            err, MCE_E_DENIED,
            "the ID token is for another client or another sign-in, or has expired");
    }

    return check_issuer(signin, claims, err);
}
