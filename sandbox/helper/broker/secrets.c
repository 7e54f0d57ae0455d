#include "helper/broker/secrets.h"

#include <sodium.h>
#include <string.h>

#include "common/encode.h"
#include "common/json.h"
#include "helper/broker/credentials.h"

#define MAX_VALUE_BYTES MCE_HEADERS_MAX_BYTES

/* Words of a header's name. */
static const char *const secret_words[] = {
    "auth",   "cookie", "credential", "key",   "pass",
    "secret", "sess",   "signature",  "token",
};

static const char *const plain_words[] = {
    "accept", "content-type", "language", "user-agent", "version",
};

static bool
has_word(const char *name, const char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (strcasestr(name, words[i]) != NULL) {
            return true;
        }
    }

    return false;
}

/* Too long, or too mixed, for a word such as "production". */
static bool
looks_random(mce_str_t value)
{
    bool digits = false;
    bool letters = false;

    for (size_t i = 0; i < value.len; i++) {
        digits |= mce_is_digit(value.data[i]);
        letters |= mce_is_lower(mce_to_lower(value.data[i]));
    }

    return value.len >= 12 || (value.len >= 8 && digits && letters);
}

bool
mce_secrets_in_header(const mce_header_t *header)
{
    if (has_word(header->name, secret_words, MCE_COUNT(secret_words))) {
        return true;
    }

    return header->secret && looks_random(mce_str(header->value))
           && !has_word(header->name, plain_words, MCE_COUNT(plain_words));
}

/* An API may echo what it has decoded. */
static void
learn_decoded_too(mce_scrubber_t *scrubber, mce_str_t value)
{
    mce_auto_buf mce_buf_t decoded = MCE_BUF_SECRET(MAX_VALUE_BYTES);

    mce_percent_decode(&decoded, value);
    mce_scrubber_learn(scrubber, value);
    mce_scrubber_learn(scrubber, mce_buf_str(&decoded));
}

/* In "user:password" the user is no secret, unless the password is a dummy. */
static void
learn_login(mce_scrubber_t *scrubber, mce_str_t login)
{
    mce_str_t password = login;
    mce_str_t user = MCE_STR_EMPTY;

    (void) mce_str_next(&password, ':', &user);
    mce_scrubber_learn(scrubber, login);

    bool dummy = password.len <= 1 || mce_str_is(password, "x-oauth-basic")
                 || mce_str_is(password, "api_token");

    mce_scrubber_learn(scrubber, dummy ? user : password);
}

/* The values in a=b; c="d", e=f. */
static void
learn_pairs(mce_scrubber_t *scrubber, mce_str_t list)
{
    char separator = memchr(list.data, ';', list.len) ? ';' : ',';
    bool alone = memchr(list.data, separator, list.len) == NULL;
    mce_str_t pair;

    while (mce_str_next(&list, separator, &pair)) {
        mce_str_t value = mce_pair_split(pair).value;

        if (mce_str_starts(value, "\"")) {
            value = mce_str_slice(value, 1, value.len - 1);
        }

        if (alone || looks_random(value)) {
            learn_decoded_too(scrubber, value);
        }
    }
}

static bool
split_jwt(mce_str_t token, mce_str_t *claims, mce_str_t *signature)
{
    mce_str_t header;

    *signature = token;

    return mce_str_next(signature, '.', &header)
           && mce_str_find(header, MCE_STR("eyJ")) != MCE_NOT_FOUND
           && mce_str_next(signature, '.', claims);
}

void
mce_secrets_learn_value(mce_scrubber_t *scrubber, mce_str_t value)
{
    value = mce_str_trim(value);

    mce_str_t scheme = mce_str_slice(value, 0, mce_str_find_char(value, ' '));
    mce_str_t rest = mce_str_trim(mce_str_slice(value, scheme.len, value.len));

    if (rest.len >= MCE_SCRUB_MIN_BYTES && mce_str_is_token(scheme)) {
        value = rest;
    }

    mce_auto_buf mce_buf_t login = MCE_BUF_SECRET(MAX_VALUE_BYTES);
    mce_str_t claims;
    mce_str_t signature;

    mce_scrubber_learn(scrubber, value);
    learn_pairs(scrubber, value);

    if (mce_str_is_nocase(scheme, "Basic") && mce_base64_decode(&login, rest)) {
        learn_login(scrubber, mce_buf_str(&login));
    }

    if (split_jwt(value, &claims, &signature)) {
        mce_scrubber_learn(scrubber, signature);
    }
}

static void
learn_userinfo(mce_scrubber_t *scrubber, const char *url)
{
    const char *start = strstr(url, "://");

    start = start ? start + 3 : url;

    const char *end = memrchr(start, '@', strcspn(start, "/?#"));

    if (end != NULL) {
        mce_auto_buf mce_buf_t login = MCE_BUF_SECRET(MAX_VALUE_BYTES);

        mce_percent_decode(&login, (mce_str_t){start, (size_t) (end - start)});
        learn_login(scrubber, mce_buf_str(&login));
    }
}

/*
 * Whether a variable is part of a secret, as in "key=${KEY},v=2", or is a token
 * in the base URL's path or query.
 */
static bool
is_secret_part(const mce_server_t *server, const char *part)
{
    const char *origin = strstr(server->base_url, "://");
    const char *target = origin ? strpbrk(origin + 3, "/?") : NULL;

    if (!looks_random(mce_str(part))) {
        return false;
    }

    for (size_t i = 0; i < server->extra_header_count; i++) {
        const mce_header_t *header = &server->extra_headers[i];

        if (mce_secrets_in_header(header) && strstr(header->value, part)) {
            return true;
        }
    }

    return strstr(server->auth.value, part) || strstr(server->cookie, part)
           || (target && strlen(part) >= 20 && !strchr(part, '/')
               && strstr(target, part));
}

static void
learn_server(mce_scrubber_t *scrubber, const mce_server_t *server)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(4 * MAX_VALUE_BYTES);
    const mce_auth_t *auth = &server->auth;

    mce_secrets_learn_value(scrubber, mce_str(auth->value));
    mce_secrets_learn_value(scrubber, mce_str(server->cookie));
    mce_scrubber_learn(scrubber, mce_str(auth->client_secret));
    learn_userinfo(scrubber, server->base_url);

    if (auth->type == MCE_AUTH_BASIC) {
        mce_secrets_learn_value(
            scrubber, mce_credentials_basic(mce_str(auth->username),
                                            mce_str(auth->password), &arena));

    } else {
        mce_scrubber_learn(scrubber, mce_str(auth->password));
    }

    for (size_t i = 0; i < server->extra_header_count; i++) {
        if (mce_secrets_in_header(&server->extra_headers[i])) {
            mce_secrets_learn_value(scrubber,
                                    mce_str(server->extra_headers[i].value));
        }
    }

    for (size_t i = 0; i < server->variable_count; i++) {
        if (is_secret_part(server, server->variables[i].value)) {
            mce_secrets_learn_value(scrubber,
                                    mce_str(server->variables[i].value));
        }
    }
}

void
mce_secrets_learn_config(mce_scrubber_t *scrubber, const mce_config_t *config)
{
    for (size_t i = 0; i < config->server_count; i++) {
        learn_server(scrubber, &config->servers[i]);
    }

    learn_userinfo(scrubber, config->http_proxy);
    learn_userinfo(scrubber, config->https_proxy);
}

int64_t
mce_jwt_expires_ms(mce_str_t token)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MAX_VALUE_BYTES);
    mce_str_t claims;
    mce_str_t signature;

    if (!split_jwt(token, &claims, &signature)) {
        return 0;
    }

    char *room = mce_buf_reserve(&text, claims.len);
    size_t len;
    mce_json_t json;
    mce_err_t ignored;

    if (room == NULL
        || sodium_base642bin((unsigned char *) room, claims.len, claims.data,
                             claims.len, "=", &len, NULL,
                             sodium_base64_VARIANT_URLSAFE_NO_PADDING)
               != 0
        || mce_json_parse((mce_str_t){room, len}, &json, &ignored) != MCE_OK)
    {
        return 0;
    }

    int64_t seconds = mce_json_int(mce_json_get(json, "exp"), 0);

    return seconds > 0 && seconds < INT64_MAX / 1000 ? seconds * 1000 : 0;
}
