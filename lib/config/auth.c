/* auth, auth_header, MCE_<SERVER>_AUTH and MCE_<SERVER>_COOKIE. */

#include <string.h>

#include "base/encode.h"
#include "config/loader.h"
#include "net/url.h"

#define FORM_TYPE "application/x-www-form-urlencoded"

typedef int (*check_pt)(mce_loader_t *l, mce_value_t *value);

typedef struct {
    const char *key;
    size_t offset;
    check_pt check;
    unsigned flags;
    const char *fallback;
} field_t;

/* Works out what follows from the fields of a type, once they are read. */
typedef int (*finish_pt)(mce_loader_t *l, mce_auth_t *auth,
                         const mce_tree_t *map);

typedef struct {
    const char *name;
    const char *required; /* keys, separated by spaces */
    const char *optional;
    finish_pt finish; /* or NULL */
    bool logs_in;
    bool personal;
    const char *grant_type; /* for OAuth */
} type_t;

static int as_place(mce_loader_t *l, mce_value_t *value);
static int as_media_type(mce_loader_t *l, mce_value_t *value);

#define AT(field) offsetof(mce_auth_t, field)

/* clang-format off */
static const field_t fields[] = {
    { "value",          AT(value), mce_value_as_line, MCE_VALUE_SECRET, "" },
    { "token",          AT(value), mce_value_as_line, MCE_VALUE_SECRET, "" },
    { "in",             AT(in),             as_place, 0, "header" },
    { "name",           AT(name),           mce_value_as_line, 0,
                                                             "Authorization" },
    { "username",       AT(username),       mce_value_as_text, 0, "" },
    { "password",       AT(password), mce_value_as_text, MCE_VALUE_SECRET, "" },
    { "token_url",      AT(login_url),      mce_value_as_url, 0, "" },
    { "base_url",       AT(login_url),      mce_value_as_url, 0, "" },
    { "client_id",      AT(client_id),      mce_value_as_line, 0, "" },
    { "client_secret",  AT(client_secret),
                                     mce_value_as_text, MCE_VALUE_SECRET, "" },
    { "scope",          AT(scope),          mce_value_as_line, 0, "" },
    { "audience",       AT(audience),       mce_value_as_line, 0, "" },
    { "resource",       AT(resource),       mce_value_as_line, 0, "" },
    { "login_url",      AT(login_url),      mce_value_as_url, 0, "" },
    { "username_field", AT(username_field), mce_value_as_line, 0, "username" },
    { "password_field", AT(password_field), mce_value_as_line, 0, "password" },
    { "content_type",   AT(content_type),   as_media_type, 0,
                                                          "application/json" },
    { "cookie_name",    AT(cookie_name),    mce_value_as_line, 0, "" },
    { "token_field",    AT(token_field),    mce_value_as_line, 0, "" },
    { "authorize_url",  AT(authorize_url),  mce_value_as_url, 0, "" },
    { "list_as",        AT(list_as),        mce_value_as_line, 0, "" },
    { "scheme",         AT(scheme),         mce_value_as_line, 0, "" },
    { "help",           AT(help),           mce_value_as_line, 0, "" },
};
/* clang-format on */

void
mce_warn_of_literal(mce_loader_t *l, const mce_value_t *value)
{
    if (!value->substituted && value->text[0] != '\0') {
        mce_loader_warn(l,
                        "%s is a literal secret; write ${NAME} here, and set "
                        "NAME in .env",
                        value->place);
    }
}

static int
as_place(mce_loader_t *l, mce_value_t *value)
{
    static const char *const places[] = {"header", "query", "cookie"};
    size_t index;

    if (mce_value_as_choice(l, value, "header query cookie", &index) != MCE_OK)
    {
        return MCE_ERROR;
    }

    value->text = places[index];

    return MCE_OK;
}

static int
as_media_type(mce_loader_t *l, mce_value_t *value)
{
    size_t index;

    if (mce_value_as_choice(
            l, value,
            "json form application/json application/x-www-form-urlencoded",
            &index)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    value->text = index % 2 == 0 ? "application/json" : FORM_TYPE;

    return MCE_OK;
}

static const char *
without_prefix(const char *text, const char *prefix)
{
    if (mce_str_starts_nocase(mce_str(text), prefix)) {
        text += strlen(prefix);
    }

    return text + strspn(text, " \t");
}

static const char **
slot(const mce_auth_t *auth, const field_t *field)
{
    return (const char **) ((char *) auth + field->offset);
}

bool
mce_auth_eq(const mce_auth_t *a, const mce_auth_t *b)
{
    bool same = a->type == b->type && a->expires_seconds == b->expires_seconds;

    for (size_t i = 0; i < MCE_COUNT(fields) && same; i++) {
        same = strcmp(*slot(a, &fields[i]), *slot(b, &fields[i])) == 0;
    }

    return same;
}

/* A key of another type of auth is ignored, like any unknown one. */
static const mce_tree_t *
member(const mce_tree_t *map, const char *keys, const char *key)
{
    return mce_words_find(keys, mce_str(key)) != MCE_NOT_FOUND
               ? mce_tree_get(map, key)
               : NULL;
}

static int
read_fields(mce_loader_t *l, const mce_tree_t *map, const char *keys)
{
    const mce_tree_t *password = member(map, keys, "password");

    for (size_t i = 0; i < MCE_COUNT(fields); i++) {
        const field_t *field = &fields[i];
        unsigned flags = field->flags;
        mce_value_t value;

        /* Some APIs take their key as the user name, with no password. */
        if (field->offset == AT(username) && password != NULL
            && password->text[0] == '\0')
        {
            flags = MCE_VALUE_SECRET;
        }

        if (mce_field_read(l, member(map, keys, field->key), flags, &value)
                != MCE_OK
            || (value.present && field->check(l, &value) != MCE_OK))
        {
            return MCE_ERROR;
        }

        if (value.present) {
            *slot(&l->server->auth, field) = value.text;
        }

        if (flags & MCE_VALUE_SECRET) {
            mce_warn_of_literal(l, &value);
        }
    }

    return MCE_OK;
}

static int
finish_static(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    (void) l;
    (void) map;

    auth->value = without_prefix(auth->value, "Authorization:");

    return MCE_OK;
}

static int
finish_jwt(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    (void) map;

    if (auth->value[0] != '\0') {
        auth->value = mce_arena_printf(l->arena, "Bearer %s",
                                       without_prefix(auth->value, "Bearer "))
                          .data;
    }

    return MCE_OK;
}

static int
finish_basic(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    (void) map;

    auth->value = mce_basic_encode(mce_str(auth->username),
                                   mce_str(auth->password), l->arena)
                      .data;

    return MCE_OK;
}

static int
finish_api_key(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    if (l->server->fault[0] == '\0' && strcmp(auth->in, "query") != 0
        && !mce_str_is_token(mce_str(auth->name)))
    {
        return mce_field_fail(l, map, "auth's name is not valid for a %s",
                              auth->in);
    }

    return MCE_OK;
}

static int
finish_keycloak(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(4 * MCE_VALUE_MAX_BYTES);
    mce_str_t base = mce_str(auth->login_url);
    mce_value_t realm;

    if (mce_field_read(l, mce_tree_get(map, "realm"), 0, &realm) != MCE_OK
        || mce_value_as_line(l, &realm) != MCE_OK)
    {
        return MCE_ERROR;
    }

    while (mce_str_ends(base, "/")) {
        base.len--;
    }

    mce_buf_printf(&url, "%.*s/realms/", MCE_STR_ARG(base));
    mce_percent_encode(&url, mce_str(realm.text), "");
    mce_buf_puts(&url, "/protocol/openid-connect/token");
    auth->login_url = mce_arena_copy(l->arena, mce_buf_str(&url)).data;

    return mce_buf_check(&url, "the token URL", l->err);
}

static int
finish_session(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    mce_value_t expiry;

    if (mce_field_read(l, mce_tree_get(map, "expires_seconds"), 0, &expiry)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    return expiry.present ? mce_value_as_int(l, &expiry, 1, INT32_MAX,
                                             &auth->expires_seconds)
                          : MCE_OK;
}

static bool
is_private(mce_loader_t *l, const char *text)
{
    mce_url_t url;

    return mce_url_parse(&url, mce_str(text), l->arena, l->err) == MCE_OK
           && mce_url_is_private(&url);
}

static int
finish_personal_oauth2(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    /* A token whose life is not stated serves until it is refused. */
    auth->expires_seconds = INT32_MAX;

    if (l->server->fault[0] == '\0' && !auth->discovers
        && !(is_private(l, auth->authorize_url)
             && is_private(l, auth->login_url)))
    {
        return mce_field_fail(
            l, map,
            "authorize_url and token_url must be https:// URLs; only loopback may use http://");
    }

    return MCE_OK;
}

static int
finish_personal_token(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    mce_str_t scheme = mce_str(auth->scheme);

    /* These two log in a whole connection, which other people's calls share. */
    if (mce_str_is_nocase(scheme, "NTLM")
        || mce_str_is_nocase(scheme, "Negotiate")) {
        return mce_field_fail(l, map, "the scheme %s cannot be personal",
                              auth->scheme);
    }

    if (mce_tree_get(map, "scheme") == NULL && strcmp(auth->in, "header") == 0
        && mce_str_is_nocase(mce_str(auth->name), "Authorization"))
    {
        auth->scheme = "Bearer";
    }

    return finish_api_key(l, auth, map);
}

static int
finish_token_exchange(mce_loader_t *l, mce_auth_t *auth, const mce_tree_t *map)
{
    auth->exchanges = true;
    auth->expires_seconds = 300;

    if ((mce_tree_get(map, "client_id") == NULL)
        != (mce_tree_get(map, "client_secret") == NULL))
    {
        return mce_field_fail(
            l, map, "give both client_id and client_secret, or neither");
    }

    if (l->server->fault[0] == '\0' && auth->audience[0] == '\0'
        && auth->resource[0] == '\0' && auth->scope[0] == '\0')
    {
        return mce_field_fail(
            l, map,
            "auth of type token_exchange needs an audience, a resource or a scope");
    }

    return MCE_OK;
}

/* clang-format off */
static const type_t types[] = {
    { "static",   "value",             "",   .finish = finish_static },
    { "jwt",      "token",             "",   .finish = finish_jwt },
    { "basic",    "username password", "",   .finish = finish_basic },
    { "api_key",  "name value",        "in", .finish = finish_api_key },
    { "oauth2",   "token_url client_id client_secret",
                  "scope audience resource",
                  .logs_in = true, .grant_type = "client_credentials" },
    { "keycloak", "base_url realm client_id client_secret",
                  "scope audience resource", .finish = finish_keycloak,
                  .logs_in = true, .grant_type = "client_credentials" },
    { "session",  "login_url username password",
                  "username_field password_field content_type cookie_name "
                  "token_field expires_seconds",
                  .finish = finish_session, .logs_in = true },
    { "personal_oauth2", "authorize_url token_url client_id client_secret",
                  "scope audience resource", .finish = finish_personal_oauth2,
                  .logs_in = true, .personal = true,
                  .grant_type = "refresh_token" },
    { "personal_token", "", "in name scheme help",
                  .finish = finish_personal_token, .personal = true },
    { "token_exchange", "", "audience resource scope client_id client_secret",
                  .finish = finish_token_exchange,
                  .logs_in = true, .personal = true, .grant_type =
                  "urn:ietf:params:oauth:grant-type:token-exchange" },
};
/* clang-format on */

static int
read_type(mce_loader_t *l, const mce_tree_t *map, const type_t **type)
{
    mce_auto_buf mce_buf_t names = MCE_BUF(MCE_VALUE_MAX_BYTES);
    mce_value_t value;
    size_t index;

    for (size_t i = 0; i < MCE_COUNT(types); i++) {
        mce_buf_printf(&names, "%s%s", i > 0 ? " " : "", types[i].name);
    }

    if (mce_tree_get(map, "type") == NULL) {
        return mce_field_fail(l, map, "auth needs a type, one of: %s",
                              mce_buf_str(&names).data);
    }

    if (mce_field_read(l, mce_tree_get(map, "type"), 0, &value) != MCE_OK
        || mce_value_as_choice(l, &value, mce_buf_str(&names).data, &index)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    *type = &types[index];

    return MCE_OK;
}

static int
read_typed(mce_loader_t *l, const mce_tree_t *map)
{
    mce_auth_t *auth = &l->server->auth;
    const type_t *type = NULL;

    if (read_type(l, map, &type) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_str_t required = mce_str(type->required);
    const char *keys =
        mce_arena_printf(l->arena, "type %s%s%s%s", type->required,
                         required.len > 0 ? " " : "", type->optional,
                         type->personal ? " list_as" : "")
            .data;

    if (mce_field_check_keys(l, map, "this type of auth", keys,
                             MCE_KEYS_LENIENT)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    auth->discovers = type->finish == finish_personal_oauth2
                      && l->server->kind == MCE_KIND_MCP
                      && l->server->command == NULL
                      && mce_tree_get(map, "authorize_url") == NULL
                      && mce_tree_get(map, "token_url") == NULL;

    for (mce_str_t key; !auth->discovers && mce_str_next(&required, ' ', &key);)
    {
        const mce_tree_t *node =
            mce_tree_get(map, mce_arena_copy(l->arena, key).data);

        if (node == NULL
            || (node->text[0] == '\0' && node->count == 0
                && !mce_str_is(key, "password")))
        {
            return mce_field_fail(l, map, "auth of type %s needs %.*s",
                                  type->name, MCE_STR_ARG(key));
        }
    }

    auth->type = type->name;
    auth->logs_in = type->logs_in;
    auth->personal = type->personal;
    auth->grant_type = type->grant_type;

    if (type->grant_type != NULL) {
        auth->content_type = FORM_TYPE;
        auth->token_field = "access_token";
    }

    if (read_fields(l, map, keys) != MCE_OK) {
        return MCE_ERROR;
    }

    return type->finish != NULL ? type->finish(l, auth, map) : MCE_OK;
}

/* The variable wins over auth_header. */
static int
read_header(mce_loader_t *l, const mce_tree_t *node, mce_value_t *value)
{
    if (!value->present
        && mce_field_read(l, node, MCE_VALUE_SECRET, value) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (!value->present) {
        return MCE_OK;
    }

    if (mce_value_as_line(l, value) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_warn_of_literal(l, value);
    l->server->auth.type = "static";
    l->server->auth.value = without_prefix(value->text, "Authorization:");

    return MCE_OK;
}

int
mce_credentials_read(mce_loader_t *l, const mce_tree_t *entry)
{
    const mce_tree_t *typed = mce_tree_get(entry, "auth");
    const mce_tree_t *header = mce_tree_get(entry, "auth_header");
    mce_server_t *server = l->server;

    for (size_t i = 0; i < MCE_COUNT(fields); i++) {
        *slot(&server->auth, &fields[i]) = fields[i].fallback;
    }

    server->auth.expires_seconds = 3600;

    mce_value_t cookie = mce_server_variable(l, "COOKIE", MCE_VALUE_SECRET);

    if (mce_value_as_line(l, &cookie) != MCE_OK) {
        return MCE_ERROR;
    }

    server->cookie = without_prefix(cookie.text, "Cookie:");

    mce_value_t value =
        mce_server_variable(l, "AUTH", MCE_VALUE_SECRET | MCE_VALUE_TEMPLATE);

    if (typed == NULL || typed->kind == MCE_TREE_NULL) {
        return read_header(l, header, &value);
    }

    if (value.present) {
        mce_loader_warn(l, "%s does nothing: the server's \"auth\" wins",
                        value.place);
    }

    if (header != NULL && header->text[0] != '\0') {
        mce_loader_warn(l, "%s:%zu: auth_header does nothing: \"auth\" wins",
                        l->paths->swaggers, header->line);
    }

    return read_typed(l, typed);
}
