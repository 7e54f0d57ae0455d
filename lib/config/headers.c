/* extra_headers, its older form "headers", and MCE_<SERVER>_EXTRA_HEADERS. */

#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "config/loader.h"

#define MAX_HEADERS 64

bool
mce_header_is_sensitive(const char *name)
{
    return mce_wildcard_fits(
        mce_str(name),
        "*auth* *key* *token* *secret* *cookie* *passw* *session*");
}

/* Scrubbing "application/json" or a version's date would damage replies. */
static bool
is_public(const char *name)
{
    return !mce_header_is_sensitive(name)
           && mce_wildcard_fits(
               mce_str(name), "*accept* *content-type* *user-agent* *version*");
}

/* Such as "KEY" or "APITOKEN", but not "MONKEY". */
static bool
is_secret_word(mce_str_t word)
{
    static const char words[] =
        "APIKEY AUTH COOKIE CREDENTIAL CREDENTIALS KEY PASS PASSPHRASE PASSWD "
        "PAT PWD SESSION SIGNATURE";

    return mce_words_have(words, word) || mce_str_ends(word, "PASSWORD")
           || mce_str_ends(word, "SECRET") || mce_str_ends(word, "TOKEN");
}

/* Whether a value as written, "v1:${API_KEY}", names a secret variable. */
static bool
uses_secret_variable(mce_str_t text)
{
    char word[64];
    size_t len = 0;
    bool in_name = false;

    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];

        if (in_name && mce_is_alnum(c)) {
            word[len] = mce_to_upper(c);
            len += len < sizeof(word) - 1;
            continue;
        }

        if (len > 0 && is_secret_word((mce_str_t){word, len})) {
            return true;
        }

        in_name = (in_name && c == '_')
                  || (c == '{' && i > 0 && text.data[i - 1] == '$');
        len = 0;
    }

    return false;
}

/* A later header replaces an earlier one of the same name. */
static int
add(mce_loader_t *l, mce_header_t *headers, mce_str_t name, mce_str_t written,
    mce_value_t *value)
{
    if (!mce_str_is_token(name)) {
        return mce_value_refuse(l, value, "is not under a valid header name");
    }

    if (mce_str_is_nocase(name, "content-length")
        || mce_str_is_nocase(name, "transfer-encoding"))
    {
        return mce_value_refuse(l, value, "sets a header that MCE works out");
    }

    if (mce_value_as_line(l, value) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_header_t header = {.name = mce_arena_copy(l->arena, name).data,
                           .value = value->text};
    bool sensitive = mce_header_is_sensitive(header.name);
    size_t at = 0;

    header.secret_variable = uses_secret_variable(written);
    header.secret = sensitive || header.secret_variable
                    || (value->substituted && !is_public(header.name));

    if (sensitive) {
        mce_warn_of_literal(l, value);
    }

    while (at < l->server->extra_header_count
           && strcasecmp(headers[at].name, header.name) != 0)
    {
        at++;
    }

    if (at == MAX_HEADERS) {
        return mce_value_refuse(l, value, "is one header more than 64");
    }

    headers[at] = header;
    l->server->extra_header_count += at == l->server->extra_header_count;

    return MCE_OK;
}

static int
add_written(mce_loader_t *l, mce_header_t *headers, const mce_tree_t *node)
{
    unsigned flags = is_public(node->key) ? 0 : MCE_VALUE_SECRET;
    mce_value_t value;

    if (mce_field_read(l, node, flags, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    return add(l, headers, mce_env_trim(mce_str(node->key)),
               mce_str(node->text), &value);
}

static int
read_mapping(mce_loader_t *l, mce_header_t *headers, const mce_tree_t *map)
{
    if (map->kind != MCE_TREE_MAP && map->kind != MCE_TREE_NULL) {
        return mce_field_fail(l, map,
                              "%s must be a mapping, such as \"X-Name: value\"",
                              map->key);
    }

    for (size_t i = 0; i < map->count; i++) {
        const mce_tree_t *member = &map->items[i];

        if (mce_words_have(
                "is_read_only writes rules reads rate_limit downloads",
                mce_str(member->key)))
        {
            return mce_field_fail(l, member,
                                  "%s is indented as if it were a header",
                                  member->key);
        }

        if (add_written(l, headers, member) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

/* "[name:value,name:value]" */
static int
read_pairs(mce_loader_t *l, mce_header_t *headers, const mce_tree_t *node)
{
    mce_str_t rest = mce_str_trim(mce_str(node->text));
    mce_str_t pair;

    if (mce_str_starts(rest, "[") && mce_str_ends(rest, "]")) {
        rest = mce_str_slice(rest, 1, rest.len - 1);
    }

    while (mce_str_next(&rest, ',', &pair)) {
        mce_tree_t member = *node;
        mce_str_t name;

        if (mce_str_find_char(pair, ':') == MCE_NOT_FOUND) {
            return mce_field_fail(l, node,
                                  "headers must be \"[name:value,...]\"; "
                                  "extra_headers takes a mapping");
        }

        mce_str_next(&pair, ':', &name);
        member.key = mce_arena_copy(l->arena, name).data;
        member.text = mce_arena_copy(l->arena, pair).data;

        if (add_written(l, headers, &member) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
read_variable(mce_loader_t *l, mce_header_t *headers)
{
    static const char shape[] =
        "must be a JSON object of strings, such as {\"X-Name\": \"value\"}";

    mce_value_t all = mce_server_variable(l, "EXTRA_HEADERS", MCE_VALUE_SECRET);
    mce_json_t json;

    if (!all.present) {
        return MCE_OK;
    }

    if (all.missing != NULL
        || mce_json_parse(mce_str(all.text), &json, l->err) != MCE_OK
        || mce_json_type(json) != MCE_JSON_OBJECT)
    {
        return mce_value_refuse(l, &all, shape);
    }

    mce_json_iter_t iter = mce_json_iter(json);

    for (mce_json_t name; mce_json_next(&iter, &name, &json);) {
        mce_json_type_t type = mce_json_type(json);
        mce_str_t text = type == MCE_JSON_STRING
                             ? mce_json_str(json, l->arena)
                             : mce_arena_copy(l->arena, json.raw);
        mce_value_t value = all;

        if (type == MCE_JSON_NULL || type == MCE_JSON_ARRAY
            || type == MCE_JSON_OBJECT || strlen(text.data) != text.len)
        {
            return mce_value_refuse(l, &all, shape);
        }

        value.text = text.data;

        if (add(l, headers, mce_json_str(name, l->arena), MCE_STR_EMPTY, &value)
            != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

int
mce_headers_read(mce_loader_t *l, const mce_tree_t *entry)
{
    const mce_tree_t *map = mce_tree_get(entry, "extra_headers");
    const mce_tree_t *older = mce_tree_get(entry, "headers");
    mce_header_t *headers =
        mce_arena_array(l->arena, MAX_HEADERS, sizeof(*headers));

    if (headers == NULL) {
        return mce_fail_memory(l->err);
    }

    l->server->extra_headers = headers;

    if (map != NULL && read_mapping(l, headers, map) != MCE_OK) {
        return MCE_ERROR;
    }

    if (older != NULL
        && (older->kind == MCE_TREE_SCALAR ? read_pairs(l, headers, older)
                                           : read_mapping(l, headers, older))
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    return read_variable(l, headers);
}
