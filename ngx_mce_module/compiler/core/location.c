#include "compiler/core/location.h"

#include "base/encode.h"

/* With its colon; 0 if there is none. */
static size_t
scheme_length(mce_str_t text)
{
    size_t len = mce_str_word(text, "+-.").len;

    return len > 0 && len < text.len && text.data[len] == ':' ? len + 1 : 0;
}

mce_str_t
mce_location_origin(mce_str_t location)
{
    size_t end = scheme_length(location);

    if (end == 0
        || !mce_str_starts(mce_str_slice(location, end, location.len), "//"))
    {
        return MCE_STR_EMPTY;
    }

    end += 2;

    while (end < location.len && location.data[end] != '/'
           && location.data[end] != '?')
    {
        end++;
    }

    return mce_str_slice(location, 0, end);
}

static mce_str_t
without_query(mce_str_t location)
{
    if (mce_location_origin(location).len == 0) {
        return location;
    }

    return mce_str_before(location, '?');
}

mce_str_t
mce_location_folder(mce_str_t location)
{
    mce_str_t folder = without_query(location);
    size_t origin_len = mce_location_origin(location).len;

    while (folder.len > origin_len && folder.data[folder.len - 1] != '/') {
        folder.len--;
    }

    return folder;
}

static void
append_without_dots(mce_buf_t *out, mce_str_t location)
{
    mce_str_t origin = mce_location_origin(location);
    size_t query_at = without_query(location).len;
    mce_str_t rest = mce_str_slice(location, origin.len, query_at);
    bool is_folder = mce_str_ends(rest, "/");
    mce_str_t segment;

    mce_buf_append(out, origin);

    size_t root = out->len;

    while (!out->failed && mce_str_next(&rest, '/', &segment)) {
        if (mce_str_is(segment, "..")) {
            mce_str_t path = mce_str_slice(mce_buf_str(out), root, out->len);

            while (path.len > 0 && path.data[--path.len] != '/') {
            }

            mce_buf_truncate(out, root + path.len);

        } else if (segment.len > 0 && !mce_str_is(segment, ".")) {
            mce_buf_putc(out, '/');
            mce_buf_append(out, segment);
        }
    }

    if (is_folder || out->len == root) {
        mce_buf_putc(out, '/');
    }

    mce_buf_append(out, mce_str_slice(location, query_at, location.len));
}

void
mce_location_resolve(mce_buf_t *out, mce_str_t base, mce_str_t reference)
{
    mce_auto_buf mce_buf_t joined = MCE_BUF(out->max_bytes);
    mce_str_t origin = mce_location_origin(base);
    bool is_file = false;

    if (mce_str_starts(reference, "//")) {
        mce_buf_append(&joined,
                       origin.len ? mce_str_slice(base, 0, scheme_length(base))
                                  : MCE_STR("https:"));

    } else if (mce_location_origin(reference).len == 0) {
        is_file = origin.len == 0;
        mce_buf_append(&joined, mce_str_starts(reference, "/")
                                    ? origin
                                    : mce_location_folder(base));

        if (joined.len == origin.len) {
            mce_buf_putc(&joined, '/');
        }
    }

    if (is_file) {
        mce_percent_decode(&joined, reference);

    } else {
        mce_buf_append(&joined, reference);
    }

    append_without_dots(out, mce_buf_str(&joined));
    out->failed |= joined.failed;
}
