#include "config/emit.h"

#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "config/loader.h"
#include "net/url.h"

#define MAX_DEPTH 8

static void emit_value(mce_buf_t *out, mce_json_t value, int indent);

/* Whether every YAML reader takes it, unquoted, for this very string. */
static bool
is_plain(mce_str_t text)
{
    bool plain =
        text.len > 0 && !mce_str_ends(text, ":")
        && (mce_is_lower(text.data[0]) || mce_is_upper(text.data[0])
            || mce_str_starts(text, "/") || mce_str_starts(text, "./"));

    return plain && mce_str_is_word(text, "_-./:")
           && !mce_wildcard_fits(text, "true false yes no on off y n null");
}

static void
emit_string(mce_buf_t *out, mce_json_t value, bool flow)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(out->max_bytes);
    uint32_t c;

    mce_json_unescape(&text, value);
    out->failed |= text.failed;

    mce_str_t rest = mce_buf_str(&text);

    if (!flow && is_plain(rest)) {
        mce_buf_append(out, rest);
        return;
    }

    mce_buf_putc(out, '"');

    for (size_t len; (len = mce_utf8_decode(rest, &c)) > 0;) {
        if (mce_text_is_control(c) || (c >= 0xfeff && c <= 0xffff)) {
            mce_buf_printf(out, "\\u%04x", c);

        } else {
            mce_buf_puts(out, c == '"' || c == '\\' ? "\\" : "");
            mce_utf8_append(out, c);
        }

        rest = mce_str_slice(rest, len, rest.len);
    }

    mce_buf_putc(out, '"');
}

static bool
has_items(mce_json_t container)
{
    mce_json_each (value, container) {
        if (!mce_json_is_unset(value)) {
            return true;
        }
    }

    return false;
}

static void
emit_items(mce_buf_t *out, mce_json_t container, int indent)
{
    mce_json_iter_t iter = mce_json_iter(container);
    bool first = true;

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        if (mce_json_is_unset(value)) {
            continue;
        }

        if (!first && indent == MCE_EMIT_FLOW) {
            mce_buf_puts(out, ", ");

        } else if (!first) {
            mce_buf_printf(out, "\n%*s", indent, "");
        }

        if (iter.object) {
            mce_emit_member(out, key, value, indent);

        } else {
            mce_emit_item(out, value, indent);
        }

        first = false;
    }
}

static void
emit_value(mce_buf_t *out, mce_json_t value, int indent)
{
    mce_json_type_t type = mce_json_type(value);

    if (type == MCE_JSON_STRING) {
        emit_string(out, value, indent == MCE_EMIT_FLOW);

    } else if (type != MCE_JSON_OBJECT && type != MCE_JSON_ARRAY) {
        mce_buf_append(out, value.raw);

    } else if (indent != MCE_EMIT_FLOW && has_items(value)) {
        emit_items(out, value, indent);

    } else {
        mce_buf_putc(out, type == MCE_JSON_OBJECT ? '{' : '[');
        emit_items(out, value, MCE_EMIT_FLOW);
        mce_buf_putc(out, type == MCE_JSON_OBJECT ? '}' : ']');
    }
}

void
mce_emit_member(mce_buf_t *out, mce_json_t key, mce_json_t value, int indent)
{
    bool flow = indent == MCE_EMIT_FLOW;

    emit_string(out, key, flow);

    if (!flow && has_items(value)) {
        mce_buf_printf(out, ":\n%*s", indent + 2, "");

    } else {
        mce_buf_puts(out, ": ");
    }

    emit_value(out, value, flow ? indent : indent + 2);
}

void
mce_emit_item(mce_buf_t *out, mce_json_t value, int indent)
{
    bool flow = indent == MCE_EMIT_FLOW;

    mce_buf_puts(out, flow ? "" : "- ");
    emit_value(out, value, flow ? indent : indent + 2);
}

static bool
is_literal_secret(const mce_tree_t *parent, const mce_tree_t *node)
{
    const char *text = node->text;
    const mce_tree_t *password = mce_tree_get(parent, "password");

    if (text[0] == '\0' || (strstr(text, "${") && !strstr(text, ":-"))) {
        return false;
    }

    if (mce_str_ends(mce_str(parent->key), "headers")) {
        return mce_header_is_sensitive(node->key);
    }

    if (strcmp(node->key, "username") == 0) {
        return password != NULL && password->text[0] == '\0';
    }

    mce_str_t key = mce_str(node->key);

    if (strcmp(parent->key, "env") == 0
        || (mce_url_is_http(text) && strpbrk(text, "?@") != NULL)
        || mce_words_have("headers value", key))
    {
        return true;
    }

    /* Judged by its name, since an unknown key may hold a secret too. */
    return mce_header_is_sensitive(node->key)
           && !mce_words_have("client_key token_url token_field cookie_name "
                              "password_field",
                              key);
}

static void
put_scalar(mce_buf_t *out, const char *key, const mce_tree_t *parent,
           const mce_tree_t *node)
{
    mce_str_t text = mce_str(node->text);
    int64_t number;

    if (is_literal_secret(parent, node)) {
        mce_json_put_text(out, key, MCE_HIDDEN);

    } else if (strcmp(node->key, "expires_seconds") == 0
               && mce_str_to_int(text, &number))
    {
        mce_json_put_int(out, key, number);

    } else if (strcmp(node->key, "is_read_only") == 0
               && (mce_str_is(text, "true") || mce_str_is(text, "false")))
    {
        mce_json_put_raw(out, key, text);

    } else {
        mce_json_put_str(out, key, text);
    }
}

/* Aliases can make the tree huge, so the walk ends with the buffer. */
static void
put_container(mce_buf_t *out, const char *key, const mce_tree_t *node,
              size_t depth)
{
    bool map = node->kind == MCE_TREE_MAP;

    (map ? mce_json_begin_object : mce_json_begin_array)(out, key);

    for (size_t i = 0; i < node->count && !out->failed; i++) {
        const mce_tree_t *item = &node->items[i];
        const char *name = map ? item->key : NULL;

        if (mce_str_starts(mce_str(name), "x-") && depth == 0) {
            continue;
        }

        if (item->kind == MCE_TREE_SCALAR) {
            put_scalar(out, name, node, item);

        } else if (item->kind == MCE_TREE_NULL || depth == MAX_DEPTH) {
            mce_json_put_null(out, name);

        } else {
            put_container(out, name, item, depth + 1);
        }
    }

    (map ? mce_json_end_object : mce_json_end_array)(out);
}

void
mce_emit_json(mce_buf_t *out, const mce_tree_t *entry)
{
    put_container(out, NULL, entry, 0);
}
