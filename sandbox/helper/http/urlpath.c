#include "helper/http/urlpath.h"

#include <string.h>

#include "base/encode.h"

/* More than any chain of proxies and frameworks would undo. */
#define MAX_DECODINGS 8

static void
decode_fully(mce_buf_t *out, mce_str_t path)
{
    mce_buf_append(out, path);

    for (int i = 0; i < MAX_DECODINGS && !out->failed; i++) {
        if (mce_str_find_char(mce_buf_str(out), '%') == MCE_NOT_FOUND) {
            break;
        }

        mce_auto_buf mce_buf_t encoded = *out;

        *out = MCE_BUF(encoded.max_bytes);
        mce_percent_decode(out, mce_buf_str(&encoded));
    }

    for (size_t i = 0; i < out->len; i++) {
        if (out->data[i] == '\\') {
            out->data[i] = '/';
        }
    }
}

static void
decode_but_slashes(mce_buf_t *out, mce_str_t path)
{
    size_t start = 0;

    for (size_t at = 0; at < path.len; at++) {
        if (path.data[at] == '%'
            && mce_str_is_nocase(mce_str_slice(path, at, at + 3), "%2F"))
        {
            mce_percent_decode(out, mce_str_slice(path, start, at));
            mce_buf_puts(out, "%2F");
            start = at + 3;
        }
    }

    mce_percent_decode(out, mce_str_slice(path, start, path.len));
}

static mce_str_t
bare_segment(mce_str_t segment)
{
    return mce_str_trim(mce_str_before(segment, ';'));
}

static void
loosen(mce_buf_t *out, mce_str_t path)
{
    bool final_slash = path.len == 0 || mce_str_ends(path, "/");
    bool starts_open = mce_str_starts(path, "*"); /* only a glob can */
    mce_str_t segment;

    while (mce_str_next(&path, '/', &segment)) {
        segment = bare_segment(segment);

        if (segment.len > 0 && (out->len > 0 || !starts_open)) {
            mce_buf_putc(out, '/');
        }

        for (size_t i = 0; i < segment.len; i++) {
            mce_buf_putc(out, mce_to_lower(segment.data[i]));
        }
    }

    if (final_slash || out->len == 0) {
        mce_buf_putc(out, '/');
    }
}

void
mce_urlpath_read(mce_buf_t *out, mce_str_t path, mce_urlpath_reading_t reading)
{
    if (reading == MCE_READ_EXACT) {
        decode_but_slashes(out, path);
        return;
    }

    mce_auto_buf mce_buf_t decoded = MCE_BUF(out->max_bytes);

    if (reading == MCE_READ_LOOSE) {
        decode_but_slashes(&decoded, path);

    } else {
        decode_fully(&decoded, path);
    }

    loosen(out, mce_buf_str(&decoded));
    out->failed |= decoded.failed;
}

int
mce_urlpath_check(mce_str_t path, mce_err_t *err)
{
    mce_auto_buf mce_buf_t decoded = MCE_BUF(MCE_URLPATH_MAX_BYTES);

    decode_fully(&decoded, path);

    if (mce_buf_check(&decoded, "the path", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_str_t rest = mce_buf_str(&decoded);
    mce_str_t segment;

    if (strcspn(rest.data, "\r\n") < rest.len) {
        return mce_fail(err, MCE_E_DENIED,
                        "a path may not hold a line break or a NUL");
    }

    while (mce_str_next(&rest, '/', &segment)) {
        segment = bare_segment(segment);

        if (mce_str_is(segment, ".") || mce_str_is(segment, "..")) {
            return mce_fail(err, MCE_E_DENIED,
                            "a path may not hold a dot segment "
                            "(\".\" or \"..\")");
        }
    }

    return MCE_OK;
}

bool
mce_urlpath_strip(mce_str_t *path, mce_str_t base)
{
    base = mce_str_strip(base, '/');

    if (!mce_str_eq(mce_str_slice(*path, 0, base.len), base)
        || (path->len > base.len && path->data[base.len] != '/'))
    {
        return false;
    }

    *path = path->len > base.len ? mce_str_slice(*path, base.len, path->len)
                                 : MCE_STR("/");

    return true;
}

/*
 * reached[i] says whether the pattern so far can stand for the first i bytes
 * of the path.  There is no backtracking for a hostile path to exploit.
 */
static bool
fits(mce_str_t path, mce_str_t pattern, bool glob)
{
    bool reached[MCE_URLPATH_MAX_BYTES + 2];
    bool alive = path.len < sizeof(reached);

    if (!alive) {
        return false;
    }

    memset(reached, 0, path.len + 1);
    reached[0] = true;

    for (size_t at = 0; at < pattern.len && alive; at++) {
        char c = pattern.data[at];
        size_t name_len = c == '{' ? mce_str_find_char(
                              mce_str_slice(pattern, at, pattern.len), '}')
                                   : MCE_NOT_FOUND;
        bool star = glob && c == '*';
        bool before = reached[0];

        reached[0] &= star;
        alive = reached[0];

        for (size_t i = 1; i <= path.len; i++) {
            bool here = reached[i];
            char byte = path.data[i - 1];

            if (star) {
                reached[i] = here || reached[i - 1];

            } else if (name_len != MCE_NOT_FOUND) {
                reached[i] = (before || reached[i - 1]) && byte != '/';

            } else {
                reached[i] = before && (byte == c || (glob && c == '?'));
            }

            alive |= reached[i];
            before = here;
        }

        at += name_len == MCE_NOT_FOUND ? 0 : name_len;
    }

    return alive && reached[path.len];
}

bool
mce_urlpath_fits_glob(mce_str_t path, mce_str_t glob)
{
    return fits(path, glob, true);
}

bool
mce_urlpath_fits_template(mce_str_t path, mce_str_t template)
{
    return fits(path, template, false);
}
