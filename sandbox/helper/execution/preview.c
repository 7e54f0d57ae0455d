#include "helper/execution/preview.h"

#include "base/utf8.h"

/* Each level may scan the whole value again, so this also bounds the time. */
#define MAX_DEPTH 5

#define MAX_ITEMS     3
#define MAX_KEYS      40
#define MAX_KEY_BYTES 64

#define ELLIPSIS "..."

typedef struct {
    mce_json_t keys[MAX_KEYS];
    mce_json_t values[MAX_KEYS];
    size_t count;
} members_t;

/* Reads the first few, and leaves the iterator at the rest. */
static void
read_members(members_t *members, mce_json_iter_t *iter, size_t max_count)
{
    members->count = 0;

    while (members->count < max_count
           && mce_json_next(iter, &members->keys[members->count],
                            &members->values[members->count]))
    {
        members->count++;
    }
}

static size_t
count_rest(mce_json_iter_t *iter)
{
    mce_json_t value;
    size_t count = 0;

    while (mce_json_next(iter, NULL, &value)) {
        count++;
    }

    return count;
}

/* The size of the first character or escape; a surrogate pair is one. */
static size_t
unit_size(mce_str_t text)
{
    uint32_t code_point;

    if (text.data[0] != '\\') {
        size_t len = mce_utf8_decode(text, &code_point);

        return MCE_MAX(len, 1);
    }

    if (text.data[1] != 'u') {
        return 2;
    }

    bool pair = mce_to_lower(text.data[2]) == 'd'
                && mce_hex_value(text.data[3]) >= 8
                && mce_str_starts(mce_str_slice(text, 6, 8), "\\u");

    return pair ? 12 : 6;
}

/* Appends the inside of a string literal, ending in dots if it is cut. */
static void
append_cut(mce_buf_t *out, mce_str_t inside, size_t max_bytes)
{
    if (inside.len <= max_bytes) {
        mce_buf_append(out, inside);
        return;
    }

    size_t len = 0;

    for (;;) {
        size_t unit = unit_size(mce_str_slice(inside, len, inside.len));

        if (len + unit + sizeof(ELLIPSIS) - 1 > max_bytes) {
            break;
        }

        len += unit;
    }

    mce_buf_append(out, mce_str_slice(inside, 0, len));
    mce_buf_puts(out, ELLIPSIS);
}

static mce_str_t
inside_of(mce_json_t string)
{
    return mce_str_slice(string.raw, 1, string.raw.len - 1);
}

static void
put_cut(mce_buf_t *out, const char *key, mce_str_t inside, size_t max_bytes)
{
    mce_json_put_raw(out, key, MCE_STR("\""));
    append_cut(out, inside, max_bytes - 2);
    mce_buf_putc(out, '"');
}

static const char *
scalar_name(mce_json_t value)
{
    switch (mce_json_type(value)) {
    case MCE_JSON_STRING:
        return "str";

    case MCE_JSON_BOOL:
        return "bool";

    case MCE_JSON_NUMBER:
        for (size_t i = 1; i < value.raw.len; i++) {
            if (!mce_is_digit(value.raw.data[i])) {
                return "float";
            }
        }

        return "int";

    default:
        return "None";
    }
}

static void append_shape(mce_buf_t *out, mce_json_t value, unsigned depth,
                         size_t end);

static void
append_list_shape(mce_buf_t *out, mce_json_t list, unsigned depth, size_t end)
{
    mce_json_iter_t iter = mce_json_iter(list);
    mce_json_t first;

    if (!mce_json_next(&iter, NULL, &first)) {
        mce_buf_puts(out, "list[0]");
        return;
    }

    mce_buf_printf(out, "list[%zu]", 1 + count_rest(&iter));

    if (depth < MAX_DEPTH && out->len < end) {
        mce_buf_puts(out, " of ");
        append_shape(out, first, depth + 1, end);
    }
}

/* A member may use half of what is left, so that its siblings are named. */
static void
append_object_shape(mce_buf_t *out, mce_json_t object, unsigned depth,
                    size_t end)
{
    mce_json_iter_t iter = mce_json_iter(object);
    members_t members;
    size_t shown = 0;

    read_members(&members, &iter, MAX_KEYS);
    mce_buf_putc(out, '{');

    for (; shown < members.count && depth < MAX_DEPTH && out->len < end;
         shown++) {
        size_t half = out->len + (end - out->len) / 2;

        mce_buf_puts(out, shown > 0 ? ", " : "");
        append_cut(out, inside_of(members.keys[shown]), MAX_KEY_BYTES);
        mce_buf_puts(out, ": ");
        append_shape(out, members.values[shown], depth + 1,
                     shown + 1 < members.count ? half : end);
    }

    size_t more = members.count - shown + count_rest(&iter);

    if (more > 0) {
        mce_buf_printf(out, shown > 0 ? ", and %zu more keys" : "%zu keys",
                       more);
    }

    mce_buf_putc(out, '}');
}

/* As the inside of a string literal.  It goes no deeper once past "end". */
static void
append_shape(mce_buf_t *out, mce_json_t value, unsigned depth, size_t end)
{
    mce_json_type_t type = mce_json_type(value);

    if (type == MCE_JSON_ARRAY) {
        append_list_shape(out, value, depth, end);

    } else if (type == MCE_JSON_OBJECT) {
        append_object_shape(out, value, depth, end);

    } else {
        mce_buf_puts(out, scalar_name(value));
    }
}

void
mce_preview_put_shape(mce_buf_t *out, const char *key, mce_json_t value,
                      size_t max_bytes)
{
    mce_auto_buf mce_buf_t shape = MCE_BUF(max_bytes + 4096);

    append_shape(&shape, value, 0, max_bytes - max_bytes / 8);
    put_cut(out, key, mce_buf_str(&shape), max_bytes);
}

static void put_sample(mce_buf_t *out, const char *key, mce_json_t value,
                       unsigned depth, size_t max_bytes);

/* What the members after "index" need, were each given at most "share". */
static size_t
needed_after(const members_t *members, size_t index, size_t share)
{
    size_t needed = 0;

    for (size_t i = index + 1; i < members->count; i++) {
        size_t size = members->keys[i].raw.len + members->values[i].raw.len + 2;

        needed += MCE_MIN(size, share);
    }

    return needed;
}

static void
put_members(mce_buf_t *out, mce_json_t container, unsigned depth,
            size_t max_bytes)
{
    mce_json_iter_t iter = mce_json_iter(container);
    size_t end = out->len + max_bytes;
    members_t members;

    read_members(&members, &iter, iter.object ? MAX_KEYS : MAX_ITEMS);

    for (size_t i = 0; i < members.count; i++) {
        mce_str_t key = members.keys[i].raw;
        size_t left = end - out->len;
        size_t least = key.len + 2 + MCE_PREVIEW_MIN_BYTES;

        if (left < least) {
            break;
        }

        /* One whole item shows more than three that are cut. */
        size_t bytes_left =
            iter.object
                ? left - needed_after(&members, i, left / (members.count - i))
                : left;

        if (!iter.object && i > 0 && members.values[i].raw.len + 2 > bytes_left)
        {
            break;
        }

        if (iter.object) {
            mce_json_put_raw(out, NULL, key);
            mce_buf_putc(out, ':');
        }

        put_sample(out, NULL, members.values[i], depth + 1,
                   MCE_MAX(bytes_left, least) - key.len - 2);
    }
}

static void
put_sample(mce_buf_t *out, const char *key, mce_json_t value, unsigned depth,
           size_t max_bytes)
{
    mce_json_type_t type = mce_json_type(value);

    if (value.raw.len <= max_bytes) {
        mce_json_put_compact(out, key, value);

    } else if (type == MCE_JSON_STRING) {
        put_cut(out, key, inside_of(value), max_bytes);

    } else if (type == MCE_JSON_ARRAY && depth < MAX_DEPTH) {
        mce_json_begin_array(out, key);
        put_members(out, value, depth, max_bytes - 2);
        mce_json_end_array(out);

    } else if (type == MCE_JSON_OBJECT && depth < MAX_DEPTH) {
        mce_json_begin_object(out, key);
        put_members(out, value, depth, max_bytes - 2);
        mce_json_end_object(out);

    } else {
        mce_json_put_text(out, key, ELLIPSIS);
    }
}

void
mce_preview_put_sample(mce_buf_t *out, const char *key, mce_json_t value,
                       size_t max_bytes)
{
    put_sample(out, key, value, 0, max_bytes);
}
