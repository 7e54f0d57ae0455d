/*
 * JSON to nodes.  cJSON builds the tree, but keeps neither lines nor the
 * digits of a number, so a cursor follows it through the text for those.
 */

#include <cjson/cJSON.h>
#include <string.h>

#include "base/json.h"
#include "base/utf8.h"
#include "compiler/core/node.h"

typedef struct {
    mce_node_store_t *store;
    mce_buf_t pending; /* entries of the containers that are open */
    const char *at;
    size_t line;
} reader_t;

/*
 * cJSON's allocator takes no argument.  In the arena its strings need no copy,
 * and its tree no freeing, which together would double the cost of a parse.
 */
static mce_arena_t *cjson_arena;

static void *
cjson_alloc(size_t size)
{
    return mce_arena_alloc(cjson_arena, size);
}

static void
cjson_keep(void *memory)
{
    (void) memory;
}

static const cJSON *
parse_into(mce_arena_t *arena, mce_str_t text)
{
    cjson_arena = arena;
    cJSON_InitHooks(&(cJSON_Hooks){cjson_alloc, cjson_keep});

    const cJSON *json = cJSON_ParseWithLength(text.data, text.len);

    cJSON_InitHooks(NULL);
    cjson_arena = NULL;

    return json;
}

/* cJSON cuts a string at \u0000, and refuses half a surrogate pair. */
static void
replace_bad_escapes(mce_buf_t *text)
{
    for (char *at = text->data; (at = strchr(at, '\\')) != NULL;) {
        uint32_t c;
        size_t len = mce_utf16_unescape(
            mce_str_slice(mce_buf_str(text), at - text->data, text->len), &c);

        if (len > 0 && (c == 0 || c >> 11 == 0x1b)) {
            /* NOLINTNEXTLINE(bugprone-not-null-terminated-result) */
            memcpy(at, "\\ufffd", len);
        }

        at += MCE_MAX(len, 2);
    }
}

/* From an opening quote to the closing one. */
static const char *
skip_string(const char *at)
{
    const char *run;

    do {
        at = strchr(at + 1, '"');
        run = at;

        while (run[-1] == '\\') {
            run--;
        }

    } while ((at - run) % 2 != 0);

    return at;
}

/* Takes the next number, or the brace that opens the next object. */
static mce_str_t
take_mark(reader_t *reader)
{
    const char *at = reader->at;

    for (; *at != '{' && *at != '-' && !mce_is_digit(*at); at++) {
        if (*at == '"') {
            at = skip_string(at);

        } else if (*at == '\n') {
            reader->line++;
            at += strspn(at + 1, " ");
        }
    }

    mce_str_t mark = {at, *at == '{' ? 1 : strspn(at, "+-.0123456789eE")};

    reader->at = at + mark.len;

    return mark;
}

static mce_node_t *
new_scalar(reader_t *reader, mce_node_kind_t kind, mce_str_t text)
{
    mce_node_t *node = mce_node_new(reader->store, kind, reader->line);

    if (node != NULL) {
        node->text = text;
    }

    return node;
}

static mce_node_t *convert(reader_t *reader, const cJSON *json);

static mce_node_t *
new_container(reader_t *reader, mce_node_kind_t kind, const cJSON *json)
{
    mce_node_t *node = mce_node_new(reader->store, kind, reader->line);
    mce_buf_t *pending = &reader->pending;
    size_t start = pending->len;

    if (node == NULL || json->child == NULL) {
        return node;
    }

    for (const cJSON *child = json->child; child != NULL; child = child->next) {
        mce_entry_t entry = {
            .key = mce_str(child->string),
            .value = convert(reader, child),
        };

        mce_buf_append(pending, (mce_str_t){(char *) &entry, sizeof(entry)});

        if (entry.value == NULL || pending->failed) {
            return NULL;
        }
    }

    bool filled = mce_node_fill(reader->store, node,
                                (const mce_entry_t *) (pending->data + start),
                                (pending->len - start) / sizeof(mce_entry_t));

    mce_buf_truncate(pending, start);

    return filled ? node : NULL;
}

/* The depth is bounded by mce_json_parse(). */
static mce_node_t *
convert(reader_t *reader, const cJSON *json)
{
    switch (json->type) {
    case cJSON_Object:
        take_mark(reader);
        return new_container(reader, MCE_NODE_MAP, json);

    case cJSON_Array:
        return new_container(reader, MCE_NODE_LIST, json);

    case cJSON_String:
        return new_scalar(reader, MCE_NODE_STRING, mce_str(json->valuestring));

    case cJSON_Number:
        return new_scalar(
            reader, MCE_NODE_NUMBER,
            mce_arena_copy(reader->store->arena, take_mark(reader)));

    case cJSON_True:
        return new_scalar(reader, MCE_NODE_BOOL, MCE_STR("true"));

    case cJSON_False:
        return new_scalar(reader, MCE_NODE_BOOL, MCE_STR("false"));

    default:
        return new_scalar(reader, MCE_NODE_NULL, MCE_STR("null"));
    }
}

mce_node_t *
mce_node_read_json(mce_node_store_t *store, mce_buf_t *text, mce_err_t *err)
{
    mce_json_t checked;

    if (mce_json_parse(mce_buf_str(text), &checked, err) != MCE_OK) {
        return NULL;
    }

    replace_bad_escapes(text);

    const cJSON *json = parse_into(store->arena, mce_buf_str(text));
    reader_t reader = {store, MCE_BUF(store->arena->max_bytes), text->data, 1};
    mce_node_t *root = json ? convert(&reader, json) : NULL;

    mce_buf_free(&reader.pending);

    if (root == NULL) {
        mce_err_set(err, MCE_E_LIMIT,
                    "line %zu: out of memory, or a number of over 63 digits",
                    reader.line);
    }

    return root;
}
