#include "base/json.h"

#include <inttypes.h>

#include "base/utf8.h"

void
mce_json_escape(mce_buf_t *out, mce_str_t text)
{
    while (!out->failed) {
        size_t len = mce_str_plain_length(text, '"', '\\', '\0');

        mce_buf_append(out, (mce_str_t){text.data, len});

        if (len == text.len) {
            break;
        }

        text = mce_str_slice(text, len, text.len);

        size_t known = mce_str_find_char(MCE_STR("\"\\\n\r\t"), text.data[0]);
        uint32_t c = mce_utf8_take(&text);

        if (known != MCE_NOT_FOUND) {
            mce_buf_putc(out, '\\');
            mce_buf_putc(out, "\"\\nrt"[known]);

        } else if (c < ' ') {
            mce_buf_printf(out, "\\u%04x", c);

        } else {
            mce_utf8_append(out, c);
        }
    }
}

static void
put_quoted(mce_buf_t *out, mce_str_t text)
{
    mce_buf_putc(out, '"');
    mce_json_escape(out, text);
    mce_buf_putc(out, '"');
}

/* A value ends in a quote, a bracket, a digit, or true, false or null. */
static void
separate(mce_buf_t *out)
{
    char last = (char) (out->len ? out->data[out->len - 1] : '\0');

    if (last == '"' || last == '}' || last == ']' || last == 'e' || last == 'l'
        || mce_is_digit(last))
    {
        mce_buf_putc(out, ',');
    }
}

void
mce_json_put_key(mce_buf_t *out, mce_str_t key)
{
    separate(out);
    put_quoted(out, key);
    mce_buf_putc(out, ':');
}

static void
begin_value(mce_buf_t *out, const char *key)
{
    if (key != NULL) {
        mce_json_put_key(out, mce_str(key));

    } else {
        separate(out);
    }
}

void
mce_json_begin_object(mce_buf_t *out, const char *key)
{
    mce_json_put_raw(out, key, MCE_STR("{"));
}

void
mce_json_end_object(mce_buf_t *out)
{
    mce_buf_putc(out, '}');
}

void
mce_json_begin_array(mce_buf_t *out, const char *key)
{
    mce_json_put_raw(out, key, MCE_STR("["));
}

void
mce_json_end_array(mce_buf_t *out)
{
    mce_buf_putc(out, ']');
}

void
mce_json_put_str(mce_buf_t *out, const char *key, mce_str_t text)
{
    begin_value(out, key);
    put_quoted(out, text);
}

void
mce_json_put_text(mce_buf_t *out, const char *key, const char *text)
{
    mce_json_put_str(out, key, mce_str(text));
}

void
mce_json_put_int(mce_buf_t *out, const char *key, int64_t value)
{
    begin_value(out, key);
    mce_buf_printf(out, "%" PRId64, value);
}

void
mce_json_put_bool(mce_buf_t *out, const char *key, bool value)
{
    mce_json_put_raw(out, key, value ? MCE_STR("true") : MCE_STR("false"));
}

void
mce_json_put_null(mce_buf_t *out, const char *key)
{
    mce_json_put_raw(out, key, MCE_STR_EMPTY);
}

void
mce_json_put_filled(mce_buf_t *out, const char *key, mce_str_t text)
{
    if (text.len > 0) {
        mce_json_put_str(out, key, text);
    }
}

void
mce_json_put_raw(mce_buf_t *out, const char *key, mce_str_t raw)
{
    begin_value(out, key);
    mce_buf_append(out, raw.len ? raw : MCE_STR("null"));
}

void
mce_json_put_compact(mce_buf_t *out, const char *key, mce_json_t value)
{
    mce_str_t raw = value.raw.len ? value.raw : MCE_STR("null");
    size_t start = 0;
    bool quoted = false;

    begin_value(out, key);

    for (size_t at = 0; at < raw.len; at++) {
        if (raw.data[at] == '\\') {
            at++;

        } else if (raw.data[at] == '"') {
            quoted = !quoted;

        } else if (!quoted && mce_is_space(raw.data[at])) {
            mce_buf_append(out, mce_str_slice(raw, start, at));
            start = at + 1;
        }
    }

    mce_buf_append(out, mce_str_slice(raw, start, raw.len));
}

void
mce_json_put_excerpt(mce_buf_t *out, const char *key, mce_str_t text,
                     size_t max_bytes)
{
    mce_json_t value;
    mce_err_t ignored;

    if (text.len <= max_bytes
        && mce_json_parse(text, &value, &ignored) == MCE_OK
        && mce_json_depth(value) <= MCE_JSON_MAX_DEPTH / 2)
    {
        mce_json_put_compact(out, key, value);
        return;
    }

    begin_value(out, key);
    mce_buf_putc(out, '"');
    mce_json_escape(out, mce_utf8_head(text, max_bytes));
    mce_buf_puts(out, text.len > max_bytes ? "...\"" : "\"");
}

/* The depth is bounded by mce_json_parse(). */
static void
put_indented(mce_buf_t *out, mce_json_t value, int indent)
{
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t key;
    mce_json_t item;
    char separator = iter.object ? '{' : '[';

    if (!mce_json_next(&iter, &key, &item)) {
        mce_buf_append(out, value.raw);
        return;
    }

    do {
        mce_buf_printf(out, "%c\n%*s", separator, indent + 2, "");
        separator = ',';

        if (iter.object) {
            mce_buf_append(out, key.raw);
            mce_buf_puts(out, ": ");
        }

        put_indented(out, item, indent + 2);

    } while (!out->failed && mce_json_next(&iter, &key, &item));

    mce_buf_printf(out, "\n%*s%c", indent, "", iter.object ? '}' : ']');
}

void
mce_json_pretty(mce_buf_t *out, mce_json_t value)
{
    put_indented(out, value, 0);
}

void
mce_json_put_texts(mce_buf_t *out, const char *key, const char *const *texts)
{
    mce_json_begin_array(out, key);

    while (texts != NULL && *texts != NULL) {
        mce_json_put_text(out, NULL, *texts++);
    }

    mce_json_end_array(out);
}
