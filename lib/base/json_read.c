/* Reading in place.  The text has passed mce_json_parse(). */

#include "base/json.h"

#include <string.h>

#include "base/utf8.h"

mce_json_type_t
mce_json_type(mce_json_t value)
{
    if (value.raw.len == 0) {
        return MCE_JSON_ABSENT;
    }

    switch (value.raw.data[0]) {
    case '{':
        return MCE_JSON_OBJECT;
    case '[':
        return MCE_JSON_ARRAY;
    case '"':
        return MCE_JSON_STRING;
    case 't':
    case 'f':
        return MCE_JSON_BOOL;
    case 'n':
        return MCE_JSON_NULL;
    default:
        return MCE_JSON_NUMBER;
    }
}

bool
mce_json_is_unset(mce_json_t value)
{
    return mce_json_type(value) <= MCE_JSON_NULL;
}

/* From an opening quote to just past the closing one. */
static const char *
skip_string(const char *at, const char *end)
{
    for (;;) {
        at = memchr(at + 1, '"', (size_t) (end - at - 1));

        if (at == NULL) {
            return end;
        }

        const char *run = at;

        while (run[-1] == '\\') {
            run--;
        }

        if ((at - run) % 2 == 0) {
            return at + 1;
        }
    }
}

static const char *
skip_value(const char *at, const char *end)
{
    if (*at != '"' && *at != '{' && *at != '[') {
        while (at < end && *at != ',' && !mce_is_space(*at)) {
            at++;
        }

        return at;
    }

    size_t depth = 0;

    do {
        if (*at == '"') {
            at = skip_string(at, end);
            continue;
        }

        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at++;

    } while (depth > 0 && at < end);

    return at;
}

static mce_json_t
take_value(mce_json_iter_t *iter)
{
    const char *at = iter->at;

    while (at < iter->end && (*at == ',' || *at == ':' || mce_is_space(*at))) {
        at++;
    }

    if (at == iter->end) {
        return (mce_json_t){0};
    }

    iter->at = skip_value(at, iter->end);

    return (mce_json_t){{at, (size_t) (iter->at - at)}};
}

mce_json_iter_t
mce_json_iter(mce_json_t container)
{
    mce_json_type_t type = mce_json_type(container);

    if (type != MCE_JSON_ARRAY && type != MCE_JSON_OBJECT) {
        return (mce_json_iter_t){0};
    }

    return (mce_json_iter_t){container.raw.data + 1,
                             container.raw.data + container.raw.len - 1,
                             type == MCE_JSON_OBJECT};
}

bool
mce_json_next(mce_json_iter_t *iter, mce_json_t *key, mce_json_t *value)
{
    mce_json_t name = iter->object ? take_value(iter) : (mce_json_t){0};

    if (key != NULL) {
        *key = name;
    }

    *value = take_value(iter);

    return value->raw.len > 0;
}

mce_json_t
mce_json_first(mce_json_t container)
{
    mce_json_each (value, container) {
        return value;
    }

    return (mce_json_t){0};
}

size_t
mce_json_count(mce_json_t container)
{
    mce_json_iter_t iter = mce_json_iter(container);
    mce_json_t value;
    size_t count = 0;

    while (mce_json_next(&iter, NULL, &value)) {
        count++;
    }

    return count;
}

mce_json_t
mce_json_find(mce_json_t object, mce_str_t key)
{
    mce_json_iter_t iter = mce_json_iter(object);
    mce_json_t found = {0};
    mce_json_t name;
    mce_json_t value;

    while (iter.object && mce_json_next(&iter, &name, &value)) {
        if (mce_json_eq(name, key)) {
            found = value;
        }
    }

    return found;
}

mce_json_t
mce_json_follow(mce_json_t object, mce_str_t path)
{
    mce_json_t found = mce_json_find(object, path);
    mce_str_t step;

    if (!mce_json_is_unset(found)) {
        return found;
    }

    while (mce_str_next(&path, '.', &step)) {
        object = mce_json_find(object, step);
    }

    return object;
}

mce_json_t
mce_json_get(mce_json_t object, const char *key)
{
    return mce_json_find(object, mce_str(key));
}

bool
mce_json_is_true(mce_json_t value)
{
    return value.raw.len > 0 && value.raw.data[0] == 't';
}

int64_t
mce_json_int(mce_json_t value, int64_t fallback)
{
    int64_t number;

    return mce_str_to_int(value.raw, &number) ? number : fallback;
}

static mce_str_t
string_inside(mce_json_t value)
{
    if (mce_json_type(value) != MCE_JSON_STRING) {
        return MCE_STR_EMPTY;
    }

    return mce_str_slice(value.raw, 1, value.raw.len - 1);
}

/* Takes a run of plain bytes, or one escape decoded into "scratch". */
static mce_str_t
take_piece(mce_str_t *rest, char scratch[4])
{
    mce_str_t piece = mce_str_slice(*rest, 0, mce_str_find_char(*rest, '\\'));
    size_t used = piece.len;

    if (used == 0 && rest->data[1] != 'u') {
        size_t at = mce_str_find_char(MCE_STR("bfnrt"), rest->data[1]);

        piece.data = at == MCE_NOT_FOUND ? &rest->data[1] : &"\b\f\n\r\t"[at];
        piece.len = 1;
        used = 2;

    } else if (used == 0) {
        uint32_t c;

        used = mce_utf16_unescape(*rest, &c);
        piece = (mce_str_t){scratch, mce_utf8_encode(scratch, c)};
    }

    *rest = mce_str_slice(*rest, used, rest->len);

    return piece;
}

bool
mce_json_eq(mce_json_t value, mce_str_t text)
{
    mce_str_t rest = string_inside(value);

    if (mce_json_type(value) != MCE_JSON_STRING || rest.len < text.len) {
        return false;
    }

    while (rest.len > 0) {
        char scratch[4];
        mce_str_t piece = take_piece(&rest, scratch);

        if (!mce_str_eq(piece, mce_str_slice(text, 0, piece.len))) {
            return false;
        }

        text = mce_str_slice(text, piece.len, text.len);
    }

    return text.len == 0;
}

bool
mce_json_is(mce_json_t value, const char *text)
{
    return mce_json_eq(value, mce_str(text));
}

/* No escape is shorter than what it stands for. */
static size_t
decode_into(char *to, mce_str_t rest)
{
    size_t len = 0;

    while (rest.len > 0) {
        char scratch[4];
        mce_str_t piece = take_piece(&rest, scratch);

        memcpy(to + len, piece.data, piece.len);
        len += piece.len;
    }

    return len;
}

mce_str_t
mce_json_str(mce_json_t value, mce_arena_t *arena)
{
    mce_str_t inside = string_inside(value);
    char *text = inside.len ? mce_arena_alloc(arena, inside.len + 1) : NULL;

    return text ? (mce_str_t){text, decode_into(text, inside)} : MCE_STR_EMPTY;
}

void
mce_json_unescape(mce_buf_t *out, mce_json_t value)
{
    mce_str_t rest = string_inside(value);

    while (rest.len > 0) {
        char scratch[4];

        mce_buf_append(out, take_piece(&rest, scratch));
    }
}

size_t
mce_json_depth(mce_json_t value)
{
    mce_str_t text = mce_str_slice(value.raw, 0, value.raw.len);
    const char *end = text.data + text.len;
    size_t deepest = 0;
    size_t depth = 0;

    for (const char *at = text.data; at < end;
         at = *at == '"' ? skip_string(at, end) : at + 1)
    {
        depth += *at == '[' || *at == '{';
        depth -= *at == ']' || *at == '}';
        deepest = MCE_MAX(deepest, depth);
    }

    return deepest;
}

mce_str_t
mce_json_get_str(mce_json_t object, const char *key, mce_arena_t *arena)
{
    return mce_json_str(mce_json_get(object, key), arena);
}

int64_t
mce_json_get_int(mce_json_t object, const char *key)
{
    return mce_json_int(mce_json_get(object, key), 0);
}

bool
mce_json_get_bool(mce_json_t object, const char *key)
{
    return mce_json_is_true(mce_json_get(object, key));
}

bool
mce_json_has(mce_json_t object, const char *key)
{
    return !mce_json_is_unset(mce_json_get(object, key));
}
