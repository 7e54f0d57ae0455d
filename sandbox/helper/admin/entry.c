#include "helper/admin/entry.h"

#include <string.h>

#include "base/wildcard.h"
#include "catalog/naming.h"
#include "config/config.h"

#define NAME_MAX_BYTES  1024
#define PROPOSED_LENGTH 32

typedef struct {
    const char *key;      /* under "auth" */
    const char *member;   /* of the form, or NULL for a secret */
    const char *variable; /* the end of a secret's name */
} auth_key_t;

typedef struct {
    const char *name;
    auth_key_t keys[8];
} auth_type_t;

static const auth_type_t auth_types[] = {
    {"static", {{"value", NULL, "AUTH"}}},
    {"jwt", {{"token", NULL, "TOKEN"}}},
    {"basic", {{"username", NULL, "USERNAME"}, {"password", NULL, "PASSWORD"}}},
    {"api_key",
     {{"in", "auth_in", NULL},
      {"name", "auth_name", NULL},
      {"value", NULL, "API_KEY"}}},
    {"oauth2",
     {{"token_url", "auth_url", NULL},
      {"client_id", NULL, "CLIENT_ID"},
      {"client_secret", NULL, "CLIENT_SECRET"},
      {"scope", "auth_scope", NULL},
      {"audience", "auth_audience", NULL},
      {"resource", "auth_resource", NULL}}},
    {"keycloak",
     {{"base_url", "auth_url", NULL},
      {"realm", "auth_realm", NULL},
      {"client_id", NULL, "CLIENT_ID"},
      {"client_secret", NULL, "CLIENT_SECRET"},
      {"scope", "auth_scope", NULL},
      {"audience", "auth_audience", NULL},
      {"resource", "auth_resource", NULL}}},
    {"session",
     {{"login_url", "auth_url", NULL},
      {"username", NULL, "USERNAME"},
      {"password", NULL, "PASSWORD"}}},
};

/* The same in a form and in an entry.  A default is not written. */
static const struct {
    const char *key;
    mce_str_t fallback;
} plain_keys[] = {
    {"swagger_url", MCE_STR_INIT("\"\"")},
    {"mcp_url", MCE_STR_INIT("\"\"")},
    {"graphql_url", MCE_STR_INIT("\"\"")},
    {"base_url", MCE_STR_INIT("\"\"")},
    {"ref_root", MCE_STR_INIT("\"\"")},
    {"is_read_only", MCE_STR_INIT("false")},
    {"writes", MCE_STR_INIT("\"allow\"")},
    {"rate_limit", MCE_STR_INIT("\"\"")},
};

static mce_json_t
get_or(mce_json_t object, const char *key, mce_str_t fallback)
{
    mce_json_t value = mce_json_get(object, key);

    return mce_json_is_unset(value) ? (mce_json_t){fallback} : value;
}

static mce_json_t
auth_type_of(mce_json_t entry)
{
    bool header = mce_json_has(entry, "auth_header");

    return get_or(mce_json_get(entry, "auth"), "type",
                  header ? MCE_STR("\"static\"") : MCE_STR("\"none\""));
}

static const auth_type_t *
find_auth_type(mce_json_t name)
{
    for (size_t i = 0; i < MCE_COUNT(auth_types); i++) {
        if (mce_json_is(name, auth_types[i].name)) {
            return &auth_types[i];
        }
    }

    return NULL;
}

/* In a form, "reads" is text: "search_*, query". */
static void
put_reads_text(mce_buf_t *out, const char *key, mce_json_t entry)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_CONFIG_MAX_BYTES);

    mce_json_each (item, mce_json_get(entry, "reads")) {
        mce_buf_puts(&text, text.len > 0 ? ", " : "");
        mce_json_unescape(&text, item);
    }

    mce_json_put_str(out, key, mce_buf_str(&text));
}

void
mce_entry_describe(mce_buf_t *out, mce_json_t entry)
{
    mce_json_put_raw(out, "name", mce_json_get(entry, "name").raw);

    for (size_t i = 0; i < MCE_COUNT(plain_keys); i++) {
        const char *key = plain_keys[i].key;

        mce_json_put_raw(out, key,
                         get_or(entry, key, plain_keys[i].fallback).raw);
    }

    const auth_type_t *type = find_auth_type(auth_type_of(entry));

    put_reads_text(out, "reads", entry);
    mce_json_put_raw(out, "auth", auth_type_of(entry).raw);

    for (size_t i = 0; type != NULL && type->keys[i].key != NULL; i++) {
        const auth_key_t *key = &type->keys[i];
        mce_json_t value = mce_json_get(mce_json_get(entry, "auth"), key->key);

        if (key->member != NULL && !mce_json_is_unset(value)) {
            mce_json_put_raw(out, key->member, value.raw);
        }
    }
}

static bool
is_filler(mce_str_t word)
{
    bool version = word.len > 1 && word.data[0] == 'v';

    return word.len == 0 || mce_is_digit(word.data[version])
           || mce_words_have("the api apis rest http openapi swagger", word);
}

/* "GitHub v3 REST API" is github. */
static void
append_name(mce_buf_t *name, mce_str_t title)
{
    mce_auto_buf mce_buf_t words = MCE_BUF(NAME_MAX_BYTES);
    mce_str_t word;

    for (size_t i = 0; i < title.len; i++) {
        char c = mce_to_lower(title.data[i]);

        mce_buf_putc(&words, (char) (mce_is_alnum(c) ? c : ' '));
    }

    for (mce_str_t rest = mce_buf_str(&words); mce_str_next(&rest, ' ', &word);)
    {
        if (!is_filler(word) && name->len + word.len < PROPOSED_LENGTH) {
            mce_buf_printf(name, "%s%.*s", name->len > 0 ? "_" : "",
                           MCE_STR_ARG(word));
        }
    }
}

static mce_str_t
file_stem(mce_str_t location)
{
    const char *slash = memrchr(location.data, '/', location.len);
    mce_str_t file = mce_str_slice(
        location, slash ? (size_t) (slash - location.data) : 0, location.len);

    return mce_str_before(file, '.');
}

/* Appends nothing, and gives false, for a scheme that MCE does not speak. */
static bool
propose_auth(mce_buf_t *out, mce_json_t scheme, mce_arena_t *arena)
{
    mce_json_t type = mce_json_get(scheme, "type");
    mce_str_t http = mce_json_get_str(scheme, "scheme", arena);
    mce_str_t url = mce_json_get_str(scheme, "token_url", arena);

    if (mce_json_is(type, "apiKey")) {
        mce_json_put_text(out, "auth", "api_key");
        mce_json_put_raw(out, "auth_in", mce_json_get(scheme, "in").raw);
        mce_json_put_raw(out, "auth_name", mce_json_get(scheme, "name").raw);

    } else if (mce_json_is(type, "basic") || mce_str_is_nocase(http, "basic")) {
        mce_json_put_text(out, "auth", "basic");

    } else if (mce_json_is(type, "oauth2") && url.len > 0) {
        mce_json_put_text(out, "auth", "oauth2");
        mce_json_put_str(out, "auth_url", url);

    } else if (mce_json_is(type, "oauth2") || mce_json_is(type, "openIdConnect")
               || mce_str_is_nocase(http, "bearer"))
    {
        mce_json_put_text(out, "auth", "jwt");

    } else if (mce_json_is(type, "http")) {
        mce_json_put_text(out, "auth", "static");

    } else {
        return false;
    }

    return true;
}

void
mce_entry_propose(mce_buf_t *out, mce_json_t report, mce_str_t location,
                  mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t name = MCE_BUF(NAME_MAX_BYTES);
    mce_str_t base_url = mce_json_get_str(report, "base_url", arena);

    mce_json_t key = mce_json_get(report, "key");

    append_name(&name, mce_json_get_str(report, "title", arena));

    if (name.len == 0) {
        append_name(&name, file_stem(location));
    }

    mce_json_put_str(out, "name", mce_buf_str(&name));
    mce_json_put_str(out,
                     mce_json_is(key, "mcp_url")       ? "mcp_url"
                     : mce_json_is(key, "graphql_url") ? "graphql_url"
                                                       : "swagger_url",
                     location);

    /*
     * Copied into an entry, a description's "${NAME}" would expand to a secret.
     */
    mce_json_put_str(out, "base_url",
                     mce_str_find(base_url, MCE_STR("${")) == MCE_NOT_FOUND
                         ? base_url
                         : MCE_STR_EMPTY);

    /* A key in the URL ends up in logs, so it is the last choice. */
    for (int in_url = 0; in_url <= 1; in_url++) {
        mce_json_each (scheme, mce_json_get(report, "security")) {
            if (mce_json_is(mce_json_get(scheme, "in"), "query") == in_url
                && mce_str_find(scheme.raw, MCE_STR("${")) == MCE_NOT_FOUND
                && propose_auth(out, scheme, arena))
            {
                return;
            }
        }
    }

    mce_json_put_text(out, "auth", "none");
}

/* What the form has for this key of "auth", or else what it had before. */
static mce_json_t
auth_value(const auth_key_t *key, mce_json_t form, mce_json_t old)
{
    mce_json_t before = get_or(old, key->key, MCE_STR("\"\""));

    return key->member ? get_or(form, key->member, before.raw) : before;
}

static bool
changes_auth(const auth_type_t *type, mce_json_t form, mce_json_t old)
{
    for (const auth_key_t *key = type->keys; key->key != NULL; key++) {
        if (!mce_str_eq(auth_value(key, form, old).raw,
                        get_or(old, key->key, MCE_STR("\"\"")).raw))
        {
            return true;
        }
    }

    return false;
}

static void
put_variable(mce_buf_t *out, const auth_key_t *key, mce_str_t server)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(NAME_MAX_BYTES);

    mce_buf_puts(&text, "${");
    mce_name_module(&text, server);
    mce_buf_printf(&text, "_%s}", key->variable);

    for (size_t i = 0; i < text.len; i++) {
        text.data[i] = mce_to_upper(text.data[i]);
    }

    mce_json_put_str(out, key->key, mce_buf_str(&text));
}

static bool
has_key(const auth_type_t *type, mce_json_t name)
{
    const auth_key_t *key = type->keys;

    while (key->key != NULL && !mce_json_is(name, key->key)) {
        key++;
    }

    return key->key != NULL || mce_json_is(name, "type");
}

static void
put_auth(mce_buf_t *out, const auth_type_t *type, mce_json_t form,
         mce_json_t old, mce_arena_t *arena)
{
    mce_json_iter_t iter = mce_json_iter(old);
    mce_json_t name;
    mce_json_t value;

    mce_json_begin_object(out, "auth");
    mce_json_put_text(out, "type", type->name);

    for (const auth_key_t *key = type->keys; key->key != NULL; key++) {
        value = auth_value(key, form, old);

        if (!mce_json_is(value, "")) {
            mce_json_put_raw(out, key->key, value.raw);

        } else if (key->variable != NULL) {
            put_variable(out, key, mce_json_get_str(form, "name", arena));
        }
    }

    while (mce_json_next(&iter, &name, &value)) {
        if (!has_key(type, name)) {
            mce_json_put_raw(out, mce_json_str(name, arena).data, value.raw);
        }
    }

    mce_json_end_object(out);
}

static void
put_removal(mce_buf_t *out, mce_json_t entry, const char *key)
{
    if (mce_json_type(mce_json_get(entry, key)) != MCE_JSON_ABSENT) {
        mce_json_put_null(out, key);
    }
}

static int
put_auth_changes(mce_buf_t *out, mce_json_t form, mce_json_t entry,
                 mce_arena_t *arena, mce_err_t *err)
{
    mce_json_t name = get_or(form, "auth", auth_type_of(entry).raw);
    const auth_type_t *type = find_auth_type(name);

    if (mce_json_is(name, "none")) {
        put_removal(out, entry, "auth");
        put_removal(out, entry, "auth_header");
        return MCE_OK;
    }

    if (type == NULL) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "auth must be none, static, jwt, basic, api_key, "
                        "oauth2, keycloak or session");
    }

    if (type != find_auth_type(auth_type_of(entry))) {
        put_removal(out, entry, "auth_header");
        put_auth(out, type, form, (mce_json_t){0}, arena);
        return MCE_OK;
    }

    mce_json_t old = mce_json_get(entry, "auth");

    if (!changes_auth(type, form, old)) {
        return MCE_OK;
    }

    if (mce_str_find(old.raw, MCE_STR("(hidden)")) != MCE_NOT_FOUND) {
        return mce_fail(err, MCE_E_CONFLICT,
                        "this server's auth holds a literal secret; move it "
                        "to a ${VARIABLE}, or edit swaggers.yaml itself");
    }

    put_auth(out, type, form, old, arena);

    return MCE_OK;
}

static void
put_reads_changes(mce_buf_t *out, mce_json_t form, mce_json_t entry,
                  mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t old = MCE_BUF(MCE_CONFIG_MAX_BYTES);

    put_reads_text(&old, NULL, entry);

    mce_json_t value = get_or(form, "reads", mce_buf_str(&old));
    mce_str_t rest = mce_str_trim(mce_json_str(value, arena));

    if (mce_str_eq(value.raw, mce_buf_str(&old))) {
        return;
    }

    if (rest.len == 0) {
        put_removal(out, entry, "reads");
        return;
    }

    mce_json_begin_array(out, "reads");

    for (mce_str_t glob; mce_str_next(&rest, ',', &glob);) {
        mce_json_put_str(out, NULL, mce_str_trim(glob));
    }

    mce_json_end_array(out);
}

int
mce_entry_changes(mce_buf_t *out, mce_json_t form, mce_json_t entry,
                  mce_arena_t *arena, mce_err_t *err)
{
    mce_json_begin_object(out, NULL);

    if (mce_json_is_unset(entry)) {
        mce_json_put_raw(out, "name", mce_json_get(form, "name").raw);
    }

    for (size_t i = 0; i < MCE_COUNT(plain_keys); i++) {
        const char *key = plain_keys[i].key;
        mce_json_t old = get_or(entry, key, plain_keys[i].fallback);
        mce_json_t value = get_or(form, key, old.raw);

        if (mce_str_eq(value.raw, old.raw)) {
            continue;
        }

        if (mce_str_eq(value.raw, plain_keys[i].fallback)) {
            mce_json_put_null(out, key);

        } else {
            mce_json_put_raw(out, key, value.raw);
        }
    }

    put_reads_changes(out, form, entry, arena);

    if (put_auth_changes(out, form, entry, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_json_end_object(out);

    return mce_buf_check(out, "the server's entry", err);
}
