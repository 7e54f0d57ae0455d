/* Reading and checking single values. */

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/nearest.h"
#include "config/loader.h"
#include "net/url.h"

#define MAX_WARNINGS    200
#define SHORT_KEY_BYTES 5

void
mce_loader_warn(mce_loader_t *l, const char *fmt, ...)
{
    char text[MCE_ERR_MAX_BYTES];
    va_list args;

    va_start(args, fmt);
    (void) vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);

    if (l->warnings.count < MAX_WARNINGS) {
        mce_names_add(&l->warnings,
                      mce_arena_copy(l->arena, mce_str(text)).data, l->arena);
    }
}

static void
append_words(mce_buf_t *out, const char *words, const char *conjunction)
{
    mce_str_t rest = mce_str(words);
    mce_str_t word;

    for (size_t i = 0; mce_str_next(&rest, ' ', &word); i++) {
        mce_buf_puts(out, i == 0 ? "" : rest.len > 0 ? ", " : conjunction);
        mce_buf_append(out, word);
    }
}

/* Whether ignoring this unknown key could allow what it was meant to forbid. */
static bool
sounds_like_policy(mce_str_t key)
{
    /* "action" is a rule that has lost its indentation. */
    return mce_wildcard_fits(key, "*only* *write* *writable* *rule* *policy*")
           || mce_str_is(key, "action");
}

static int
unknown_key(mce_loader_t *l, const mce_tree_t *member, const char *what,
            const char *known, mce_strictness_t strictness)
{
    mce_auto_buf mce_buf_t hint = MCE_BUF(MCE_ERR_MAX_BYTES);

    /* In "{token:abc}" the value is part of the key, and may be a secret. */
    mce_str_t key = {member->key, MCE_MIN(strcspn(member->key, ":="), 64)};
    mce_nearest_t nearest = {.wanted = key};
    mce_str_t rest = mce_str(known);
    bool fatal = strictness == MCE_KEYS_STRICT || mce_str_is(key, "<<")
                 || sounds_like_policy(key);

    for (mce_str_t word; mce_str_next(&rest, ' ', &word);) {
        size_t max_typos = word.len > SHORT_KEY_BYTES ? 2 : 1;

        fatal |= mce_edit_distance(key, word, max_typos) <= max_typos;
        mce_nearest_offer(&nearest, word);
    }

    mce_buf_puts(&hint, mce_nearest_hint(&nearest));

    if (!fatal) {
        mce_loader_warn(l, "%s:%zu: unknown key \"%.*s\" in %s is ignored%s",
                        l->paths->swaggers, member->line, MCE_STR_ARG(key),
                        what, mce_buf_str(&hint).data);
        return MCE_OK;
    }

    if (nearest.count == 0) {
        mce_buf_puts(&hint, "; it takes ");
        append_words(&hint, known, " and ");
    }

    return mce_field_fail(l, member, "unknown key \"%.*s\" in %s%s",
                          MCE_STR_ARG(key), what, mce_buf_str(&hint).data);
}

int
mce_field_check_keys(mce_loader_t *l, const mce_tree_t *map, const char *what,
                     const char *known, mce_strictness_t strictness)
{
    if (map->kind != MCE_TREE_MAP) {
        return mce_field_fail(l, map,
                              "%s must be a mapping, such as \"%.*s: ...\"",
                              what, (int) strcspn(known, " "), known);
    }

    for (size_t i = 0; i < map->count; i++) {
        const mce_tree_t *member = &map->items[i];
        mce_str_t key = mce_str(member->key);

        if (!mce_words_have(known, key) && !mce_str_starts(key, "x-")
            && unknown_key(l, member, what, known, strictness) != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

int
mce_field_read(mce_loader_t *l, const mce_tree_t *node, unsigned flags,
               mce_value_t *value)
{
    *value = (mce_value_t){.text = "", .place = ""};

    if (node == NULL) {
        return MCE_OK;
    }

    const char *key = node->key[0] != '\0' ? node->key : "the entry";

    if (node->kind == MCE_TREE_LIST || node->kind == MCE_TREE_MAP) {
        return mce_field_fail(l, node, "%s must be a single value, not a %s",
                              key,
                              node->kind == MCE_TREE_MAP ? "mapping" : "list");
    }

    mce_str_t place = mce_arena_printf(l->arena, "%s:%zu: %s",
                                       l->paths->swaggers, node->line, key);

    *value = mce_variable_expand(l, node->text, place.data, flags);

    return mce_arena_check(l->arena, "the configuration", l->err);
}

static int
fail(mce_loader_t *l, const mce_value_t *value, const char *why)
{
    if (value->missing != NULL) {
        return mce_fail(l->err, MCE_E_VALIDATION, "%s: %s", value->place,
                        value->missing);
    }

    return mce_fail(l->err, MCE_E_VALIDATION, "%s %s", value->place, why);
}

int
mce_value_refuse(mce_loader_t *l, mce_value_t *value, const char *why)
{
    if (!value->substituted || l->server == NULL) {
        return fail(l, value, why);
    }

    fail(l, value, why);
    mce_loader_warn(l, "%s", l->err->message);

    /* A fault is shown to agents, who need not learn where the folder is. */
    if (l->server->fault[0] == '\0') {
        mce_str_t text = mce_str(l->err->message);

        if (mce_str_starts(text, l->paths->dir)) {
            text = mce_str_slice(text, strlen(l->paths->dir) + 1, text.len);
        }

        l->server->fault = mce_arena_copy(l->arena, text).data;
    }

    value->text = "";
    value->missing = NULL;

    return MCE_OK;
}

int
mce_value_as_text(mce_loader_t *l, mce_value_t *value)
{
    return value->missing != NULL ? mce_value_refuse(l, value, "") : MCE_OK;
}

int
mce_value_as_line(mce_loader_t *l, mce_value_t *value)
{
    mce_str_t text = mce_env_trim(mce_str(value->text));

    for (size_t i = 0; i < text.len; i++) {
        unsigned char c = (unsigned char) text.data[i];

        if ((c < ' ' && c != '\t') || c == 0x7f) {
            return mce_value_refuse(
                l, value, "holds a line break or a control character");
        }
    }

    value->text = mce_arena_copy(l->arena, text).data;

    return mce_value_as_text(l, value);
}

int
mce_value_as_url(mce_loader_t *l, mce_value_t *value)
{
    if (mce_value_as_line(l, value) != MCE_OK) {
        return MCE_ERROR;
    }

    if (value->text[0] != '\0'
        && mce_url_origin(value->text, l->arena)[0] == '\0') {
        return mce_value_refuse(l, value,
                                "is not a valid http:// or https:// URL");
    }

    return MCE_OK;
}

int
mce_value_as_path(mce_loader_t *l, mce_value_t *value)
{
    if (mce_value_as_line(l, value) != MCE_OK) {
        return MCE_ERROR;
    }

    const char *path = value->text;

    if (mce_str_starts(mce_str(path), "file:///")) {
        path += strlen("file://");
    }

    if (strstr(path, "://") != NULL) {
        return mce_value_refuse(l, value, "has a scheme that is not supported");
    }

    while (mce_str_starts(mce_str(path), "./") && path[2] != '/' && path[2]) {
        path += 2;
    }

    value->text =
        path[0] == '\0' || path[0] == '/'
            ? path
            : mce_arena_printf(l->arena, "%s/%s", l->paths->dir, path).data;

    return MCE_OK;
}

static size_t
find_choice(const mce_value_t *value, const char *choices)
{
    mce_str_t text = mce_env_trim(mce_str(value->text));
    char word[64];

    if (value->missing != NULL || !mce_str_copy(word, sizeof(word), text)) {
        return MCE_NOT_FOUND;
    }

    for (size_t i = 0; i < text.len; i++) {
        word[i] = mce_to_lower(word[i]);
    }

    return mce_words_find(choices, mce_str(word));
}

int
mce_value_as_bool(mce_loader_t *l, const mce_value_t *value, bool *result)
{
    size_t index = find_choice(value, "false true no yes off on 0 1 n y f t");

    if (index == MCE_NOT_FOUND) {
        return fail(l, value, "must be true or false");
    }

    *result = index % 2 == 1;

    return MCE_OK;
}

int
mce_value_as_int(mce_loader_t *l, const mce_value_t *value, int64_t min,
                 int64_t max, int64_t *result)
{
    mce_auto_buf mce_buf_t digits = MCE_BUF(32);
    mce_str_t rest = mce_env_trim(mce_str(value->text));
    mce_str_t group;

    /* Python reads 1_048_576, and so did the Python MCE. */
    while (mce_str_next(&rest, '_', &group)) {
        mce_buf_append(&digits, group);
    }

    if (value->missing == NULL && !digits.failed
        && mce_str_to_int(mce_buf_str(&digits), result) && *result >= min
        && *result <= max)
    {
        return MCE_OK;
    }

    mce_str_t why = mce_arena_printf(
        l->arena, "must be a whole number from %" PRId64 " to %" PRId64, min,
        max);

    return fail(l, value, why.data);
}

int
mce_value_as_choice(mce_loader_t *l, const mce_value_t *value,
                    const char *choices, size_t *index)
{
    *index = find_choice(value, choices);

    if (*index != MCE_NOT_FOUND) {
        return MCE_OK;
    }

    mce_auto_buf mce_buf_t why = MCE_BUF(MCE_ERR_MAX_BYTES);

    mce_buf_puts(&why, "must be ");
    append_words(&why, choices, " or ");

    return fail(l, value, mce_buf_str(&why).data);
}

int
mce_field_read_path(mce_loader_t *l, const mce_tree_t *entry, const char *key,
                    bool or_url, const char **result)
{
    mce_value_t value;

    if (mce_field_read(l, mce_tree_get(entry, key), 0, &value) != MCE_OK
        || mce_value_as_line(l, &value) != MCE_OK
        || (or_url && mce_url_is_http(value.text)
                ? mce_value_as_url(l, &value)
                : mce_value_as_path(l, &value))
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    *result = value.text;

    return MCE_OK;
}
