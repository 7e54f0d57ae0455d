#include "helper/http/message.h"

#include <string.h>

void
mce_headers_add(mce_http_headers_t *headers, mce_str_t name, mce_str_t value,
                mce_arena_t *arena)
{
    mce_arena_push(arena, headers->items, headers->count,
                   (mce_http_header_t){name, value});
}

const mce_http_header_t *
mce_headers_find(const mce_http_headers_t *headers, mce_str_t name)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (mce_header_name_eq(headers->items[i].name, name)) {
            return &headers->items[i];
        }
    }

    return NULL;
}

mce_str_t
mce_headers_get(const mce_http_headers_t *headers, const char *name)
{
    const mce_http_header_t *header = mce_headers_find(headers, mce_str(name));

    return header ? header->value : MCE_STR_EMPTY;
}

void
mce_headers_put(mce_buf_t *out, const mce_http_headers_t *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        mce_buf_printf(out, "%.*s: %.*s\n", MCE_STR_ARG(headers->items[i].name),
                       MCE_STR_ARG(headers->items[i].value));
    }
}

void
mce_headers_remove(mce_http_headers_t *headers, mce_str_t name)
{
    size_t kept = 0;

    for (size_t i = 0; i < headers->count; i++) {
        if (!mce_header_name_eq(headers->items[i].name, name)) {
            headers->items[kept++] = headers->items[i];
        }
    }

    headers->count = kept;
}

static int
fold(char c)
{
    return c == '_' || c == '.' ? '-' : mce_to_lower(c);
}

bool
mce_header_name_eq(mce_str_t a, mce_str_t b)
{
    if (a.len != b.len) {
        return false;
    }

    for (size_t i = 0; i < a.len; i++) {
        if (fold(a.data[i]) != fold(b.data[i])) {
            return false;
        }
    }

    return true;
}

bool
mce_header_is_value(mce_str_t value)
{
    for (size_t i = 0; i < value.len; i++) {
        unsigned char c = (unsigned char) value.data[i];

        if ((c < ' ' && c != '\t') || c == 0x7f) {
            return false;
        }
    }

    return true;
}

bool
mce_method_writes(mce_str_t method)
{
    return !mce_str_is(method, "GET") && !mce_str_is(method, "HEAD");
}

mce_http_header_t
mce_pair_split(mce_str_t pair)
{
    mce_str_t name = mce_str_before(pair, '=');
    mce_str_t value = mce_str_slice(pair, name.len + 1, pair.len);

    return (mce_http_header_t){mce_str_trim(name), mce_str_trim(value)};
}

mce_str_t
mce_media_essence(mce_str_t type)
{
    return mce_str_trim(mce_str_before(type, ';'));
}

bool
mce_media_is_json(mce_str_t type)
{
    type = mce_media_essence(type);

    mce_str_t end = mce_str_slice(type, type.len - 5, type.len);

    return mce_str_is_nocase(end, "/json") || mce_str_is_nocase(end, "+json");
}

bool
mce_media_is_form(mce_str_t type)
{
    return mce_str_starts_nocase(type, "application/x-www-form-urlencoded");
}

bool
mce_media_is_multipart(mce_str_t type)
{
    return mce_str_starts_nocase(type, "multipart/");
}
