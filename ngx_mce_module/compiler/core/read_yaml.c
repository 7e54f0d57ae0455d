/*
 * YAML to nodes.  Scalars are typed by YAML 1.2's core schema, keys are text,
 * and "<<" merges.
 */

#include <string.h>

#include "base/wildcard.h"
#include "base/yaml.h"
#include "compiler/core/node.h"
#include "compiler/core/yaml_quirks.h"

typedef struct {
    mce_node_store_t *store;
    mce_buf_t entries; /* of the list or map that is being built */
    mce_node_t *root;
} builder_t;

static bool
is_number(mce_str_t text)
{
    const char *at = text.data + (*text.data == '-' || *text.data == '+');
    size_t digits = strspn(at, "0123456789");

    at += digits;

    if (*at == '.') {
        size_t decimals = strspn(++at, "0123456789");

        digits += decimals;
        at += decimals;
    }

    if (mce_to_lower(*at) == 'e') {
        const char *exponent = at + 1 + (at[1] == '-' || at[1] == '+');
        size_t len = strspn(exponent, "0123456789");

        at = len ? exponent + len : at;
    }

    return digits > 0 && at == text.data + text.len;
}

static mce_node_kind_t
kind_of(const mce_yaml_node_t *node)
{
    mce_str_t text = node->text;

    if (node->kind != MCE_YAML_SCALAR) {
        return node->kind == MCE_YAML_MAP ? MCE_NODE_MAP : MCE_NODE_LIST;
    }

    if (!node->plain) {
        return MCE_NODE_STRING;
    }

    if (text.len == 0
        || (text.len <= 4 && mce_words_have("~ null Null NULL", text)))
    {
        return MCE_NODE_NULL;
    }

    if (text.len <= 5
        && mce_words_have("true True TRUE false False FALSE", text)) {
        return MCE_NODE_BOOL;
    }

    return is_number(text) ? MCE_NODE_NUMBER : MCE_NODE_STRING;
}

static void
push(builder_t *b, const mce_entry_t *entries, size_t count)
{
    mce_buf_append(&b->entries, (mce_str_t){(const char *) entries,
                                            count * sizeof(*entries)});
}

/* "source" is a map, or a list of maps, of which the first must win. */
static void
merge(builder_t *b, const mce_node_t *source)
{
    if (source->kind == MCE_NODE_MAP) {
        push(b, source->entries, source->count);
    }

    for (size_t i = source->kind == MCE_NODE_LIST ? source->count : 0; i > 0;) {
        const mce_node_t *item = source->entries[--i].value;

        if (item->kind == MCE_NODE_MAP) {
            push(b, item->entries, item->count);
        }
    }
}

static bool
is_merge_key(const mce_yaml_node_t *key)
{
    return key->plain && mce_str_is(key->text, "<<");
}

/* The last value of a key wins, so merged entries go in front of the others. */
static void
push_members(builder_t *b, const mce_yaml_node_t *items, size_t count)
{
    for (size_t i = count; i > 0; i -= 2) {
        if (is_merge_key(&items[i - 2])) {
            merge(b, items[i - 1].value);
        }
    }

    /* Keys that are no scalars come from unquoted templates, as {{name}}. */
    for (size_t i = 0; i < count; i += 2) {
        if (items[i].kind == MCE_YAML_SCALAR && !is_merge_key(&items[i])) {
            push(b, &(mce_entry_t){items[i].text, items[i + 1].value}, 1);
        }
    }
}

/* Pasted from a web page, "key: value" or an indent can pass for a word. */
static bool
hides_structure(const mce_yaml_node_t *node)
{
    mce_str_t text = node->plain ? node->text : MCE_STR_EMPTY;

    return node->is_root
               ? mce_str_find(text, MCE_STR(MCE_NO_BREAK_SPACE))
                     != MCE_NOT_FOUND
               : node->is_key && mce_str_starts(text, MCE_NO_BREAK_SPACE);
}

static int
build(mce_yaml_t *yaml, mce_yaml_node_t *from, const mce_yaml_node_t *items,
      size_t count, mce_err_t *err)
{
    builder_t *b = yaml->data;
    mce_node_t *node = mce_node_new(b->store, kind_of(from), from->line);

    if (hides_structure(from)) {
        return mce_fail(err, MCE_E_SYNTAX, MCE_NO_BREAK_CAUSE);
    }

    mce_buf_truncate(&b->entries, 0);

    if (from->kind == MCE_YAML_MAP) {
        push_members(b, items, count);
    }

    for (size_t i = 0; from->kind == MCE_YAML_LIST && i < count; i++) {
        push(b, &(mce_entry_t){MCE_STR_EMPTY, items[i].value}, 1);
    }

    if (node == NULL || b->entries.failed
        || (b->entries.len > 0
            && !mce_node_fill(b->store, node, (mce_entry_t *) b->entries.data,
                              b->entries.len / sizeof(mce_entry_t))))
    {
        return mce_fail(err, MCE_E_LIMIT, "out of memory");
    }

    if (from->kind == MCE_YAML_SCALAR) {
        node->text = from->text;
    }

    from->value = node;
    yaml->done = from->is_root && node->kind != MCE_NODE_NULL;
    b->root = yaml->done ? node : NULL;

    return MCE_OK;
}

/* Reads the first document that is not empty. */
static mce_node_t *
read_document(mce_node_store_t *store, mce_str_t text, mce_err_t *err)
{
    builder_t b = {.store = store, .entries = MCE_BUF(store->arena->max_bytes)};
    mce_yaml_t yaml = {.build = build,
                       .data = &b,
                       .arena = store->arena,
                       .max_depth = MCE_NODE_MAX_DEPTH};
    int rc = mce_yaml_read(&yaml, text, err);

    mce_buf_free(&b.entries);

    if (rc == MCE_OK && b.root == NULL) {
        yaml.line = 1;
        rc = mce_fail(err, MCE_E_SYNTAX, "the document is empty");
    }

    /* A sentence above a fence passes for the whole document. */
    if (mce_node_is(b.root, MCE_NODE_STRING) && store->document == 0) {
        yaml.line = SIZE_MAX;
        rc = mce_yaml_check_pasting(&yaml, text, err);
    }

    if (rc != MCE_OK && yaml.column > 0) {
        mce_err_prefix(err, "line %zu, column %zu", yaml.line, yaml.column);

    } else if (rc != MCE_OK) {
        mce_err_prefix(err, "line %zu", yaml.line);
    }

    return rc == MCE_OK ? b.root : NULL;
}

mce_node_t *
mce_node_read_yaml(mce_node_store_t *store, mce_buf_t *text, mce_err_t *err)
{
    mce_node_t *root = read_document(store, mce_buf_str(text), err);

    if (root == NULL && err->code == MCE_E_SYNTAX && mce_yaml_mend(text)) {
        root = read_document(store, mce_buf_str(text), err);
    }

    return root;
}
