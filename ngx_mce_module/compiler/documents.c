#include "compiler/documents.h"

#include "common/encode.h"
#include "common/text.h"
#include "common/utf8.h"
#include "compiler/location.h"

#define REF_MAX_BYTES   4096
#define REF_MAX_CHAIN   64
#define REF_SHOWN_BYTES 200

/* With more broken references than these, a file was cut short. */
#define BROKEN_MAX_IF_ABRUPT     2  /* its last line has no end */
#define BROKEN_MAX_IF_NO_SECTION 10 /* all of "components", say, is missing */

/* From the first document's folder, and without a query, which may be a key. */
static mce_str_t
short_name(const mce_documents_t *documents, mce_str_t location)
{
    mce_str_t folder = mce_location_folder(documents->input->location);

    location = mce_str_slice(location, 0, mce_str_find_char(location, '?'));

    if (location.len > folder.len
        && mce_str_eq(mce_str_slice(location, 0, folder.len), folder))
    {
        return mce_str_slice(location, folder.len, location.len);
    }

    return mce_str_slice(location, mce_location_origin(location).len,
                         location.len);
}

const char *
mce_documents_place(mce_documents_t *documents, const mce_node_t *node)
{
    mce_str_t name =
        short_name(documents, documents->list[node->document].location);

    return mce_arena_printf(documents->arena, "%.*s: line %u",
                            MCE_STR_ARG(name), node->line)
        .data;
}

static mce_node_t *
parse(mce_node_store_t *store, mce_source_file_t *document, mce_buf_t *text,
      mce_err_t *err)
{
    if (mce_text_normalize(text, err) != MCE_OK) {
        return NULL;
    }

    mce_str_t content = mce_str_trim(mce_buf_str(text));

    if (mce_str_starts(content, "<") && !mce_str_starts(content, "<<")) {
        mce_err_set(err, MCE_E_SYNTAX,
                    "line %zu: this is an HTML or XML page, not a description; "
                    "name the JSON or YAML file itself",
                    mce_text_line(mce_buf_str(text),
                                  (size_t) (content.data - text->data)));
        return NULL;
    }

    if (!mce_str_starts(content, "{") && !mce_str_starts(content, "[")) {
        document->is_yaml = true;
        document->ends_abruptly = !mce_str_ends(mce_buf_str(text), "\n");
        return mce_node_read_yaml(store, text, err);
    }

    mce_node_t *root = mce_node_read_json(store, text, err);
    mce_err_t ignored;

    /* YAML's flow style also covers JSON with trailing commas. */
    if (root == NULL && !store->arena->failed) {
        root = mce_node_read_yaml(store, text, &ignored);
    }

    return root;
}

/* Few documents have any, and this is far quicker than a walk. */
static bool
mentions_anchors(mce_str_t text)
{
    for (size_t at; (at = mce_str_find_char(text, '$')) != MCE_NOT_FOUND;) {
        text = mce_str_slice(text, at + 1, text.len);

        if (mce_str_starts(text, "id") || mce_str_starts(text, "anchor")
            || mce_str_starts(text, "dynamicAnchor"))
        {
            return true;
        }
    }

    return false;
}

static int
read_document(mce_documents_t *documents, size_t index, mce_err_t *err)
{
    const mce_compile_input_t *input = documents->input;
    mce_source_file_t *document = &documents->list[index];
    mce_node_store_t store = {documents->arena, (uint16_t) index};
    mce_str_t name = short_name(documents, document->location);

    mce_auto_buf mce_buf_t text =
        MCE_BUF(MCE_DESCRIPTION_MAX_BYTES - documents->loaded_bytes);

    int status = input->load(input->load_data, document->location, &text, err);

    if (status != MCE_OK && err->code == MCE_E_LIMIT) {
        return mce_fail(err, MCE_E_LIMIT,
                        "%.*s: too large: %s%s; a description may have %d MB "
                        "in all its files, which no setting raises, so divide "
                        "the API among several servers",
                        MCE_STR_ARG(name), err->message,
                        index > 0 ? " that the other files have left" : "",
                        MCE_DESCRIPTION_MAX_BYTES >> 20);
    }

    if (status != MCE_OK) {
        document->refused = err->code == MCE_E_DENIED;
        return MCE_ERROR;
    }

    documents->loaded_bytes += text.len;
    document->root = parse(&store, document, &text, err);
    document->has_anchors = mentions_anchors(mce_buf_str(&text));

    if (document->root == NULL) {
        document->refused = err->code != MCE_E_LIMIT;
        return mce_wrap(err, "%.*s", MCE_STR_ARG(name));
    }

    return MCE_OK;
}

static int
add_document(mce_documents_t *documents, mce_str_t location, mce_err_t *err)
{
    mce_arena_t *arena = documents->arena;

    if (documents->count == MCE_DESCRIPTION_MAX_DOCUMENTS) {
        return mce_fail(err, MCE_E_LIMIT,
                        "a description may have at most %d files",
                        MCE_DESCRIPTION_MAX_DOCUMENTS);
    }

    mce_source_file_t *list =
        mce_arena_grow(arena, documents->list, documents->count, sizeof(*list));

    location = mce_arena_copy(arena, location);
    mce_table_add(&documents->by_location, arena, location, documents->count);

    if (list == NULL || arena->failed) {
        return mce_fail_memory(err);
    }

    list[documents->count].location = location;
    documents->list = list;

    return read_document(documents, documents->count++, err);
}

mce_node_t *
mce_documents_open(mce_documents_t *documents)
{
    if (add_document(documents, documents->input->location, documents->err)
        != MCE_OK)
    {
        documents->failed = true;
        return NULL;
    }

    return documents->list[0].root;
}

static void
add_place(mce_documents_t *documents, const mce_node_t *ref, mce_err_t *cause)
{
    mce_str_t text = mce_utf8_head(ref->text, REF_SHOWN_BYTES);

    mce_err_prefix(cause, "%s: $ref \"%.*s\"",
                   mce_documents_place(documents, ref), MCE_STR_ARG(text));
}

/* Makes "cause" the fault of the whole description, unless it has one. */
static void
fail_at(mce_documents_t *documents, const mce_node_t *ref, mce_err_t *cause)
{
    if (!documents->failed) {
        add_place(documents, ref, cause);
        *documents->err = *cause;
        documents->failed = true;
    }
}

static void
note_damage(mce_documents_t *documents, const mce_node_t *ref, mce_err_t *cause)
{
    if (documents->damage.len == 0) {
        add_place(documents, ref, cause);
        documents->damage =
            mce_arena_copy(documents->arena, mce_str(cause->message));
    }
}

/* The index of the document that a reference names, or MCE_NOT_FOUND. */
static size_t
find_document(mce_documents_t *documents, const mce_node_t *ref,
              mce_str_t address)
{
    mce_auto_buf mce_buf_t location = MCE_BUF(REF_MAX_BYTES);
    mce_err_t err;

    mce_location_resolve(&location, documents->list[ref->document].location,
                         address);

    if (location.failed
        || mce_str_find_char(mce_buf_str(&location), '\0') != MCE_NOT_FOUND)
    {
        return MCE_NOT_FOUND;
    }

    size_t index =
        mce_table_get(&documents->by_location, mce_buf_str(&location));

    if (index != MCE_NOT_FOUND) {
        return index;
    }

    index = documents->count;

    if (add_document(documents, mce_buf_str(&location), &err) == MCE_OK) {
        return index;
    }

    if (index < documents->count && documents->list[index].refused) {
        note_damage(documents, ref, &err);
        return index;
    }

    if (err.code != MCE_E_NOT_FOUND) {
        fail_at(documents, ref, &err);
    }

    return MCE_NOT_FOUND;
}

static void
add_anchor(mce_documents_t *documents, mce_table_t *anchors, mce_str_t name,
           mce_node_t *node)
{
    mce_node_t **anchored =
        mce_arena_grow(documents->arena, documents->anchored,
                       documents->anchored_count, sizeof(mce_node_t *));

    if (anchored != NULL) {
        mce_table_add(anchors, documents->arena, name,
                      documents->anchored_count);
        anchored[documents->anchored_count++] = node;
        documents->anchored = anchored;
    }
}

/* The reader's budget for aliases bounds this walk. */
static void
index_anchors(mce_documents_t *documents, mce_table_t *anchors,
              mce_node_t *node, size_t depth)
{
    if (node->kind < MCE_NODE_LIST || depth > MCE_NODE_MAX_DEPTH) {
        return;
    }

    for (const mce_entry_t *entry = node->entries; entry->value; entry++) {
        if (entry->value->kind != MCE_NODE_STRING) {
            index_anchors(documents, anchors, entry->value, depth + 1);

        } else if (mce_str_starts(entry->key, "$")
                   && (mce_str_is(entry->key, "$id")
                       || mce_str_is(entry->key, "$anchor")
                       || mce_str_is(entry->key, "$dynamicAnchor")))
        {
            add_anchor(documents, anchors, entry->value->text, node);
        }
    }
}

/* The schema that gives itself this "$id" or "$anchor", if any. */
static mce_node_t *
find_anchor(mce_documents_t *documents, size_t index, mce_str_t name)
{
    mce_source_file_t *document = &documents->list[index];

    if (document->has_anchors && document->root != NULL) {
        index_anchors(documents, &document->anchors, document->root, 0);
        document->has_anchors = false;
    }

    size_t at = mce_table_get(&document->anchors, name);

    return at == MCE_NOT_FOUND ? NULL : documents->anchored[at];
}

/* One token of a JSON Pointer (RFC 6901). */
static mce_node_t *
find_child(const mce_node_t *node, mce_str_t token)
{
    int64_t index;

    if (mce_node_is(node, MCE_NODE_LIST)) {
        return mce_str_to_int(token, &index) && (uint64_t) index < node->count
                   ? node->entries[index].value
                   : NULL;
    }

    /* Vendors forget to encode, so a key may be as it is written. */
    mce_node_t *child = mce_node_find(node, token);

    if (child != NULL) {
        return child;
    }

    mce_auto_buf mce_buf_t decoded = MCE_BUF(REF_MAX_BYTES);
    size_t len = 0;

    mce_percent_decode(&decoded, token);

    for (size_t at = 0; at < decoded.len; at++) {
        char c = decoded.data[at];
        char next = decoded.data[at + 1];

        if (c == '~' && (next == '0' || next == '1')) {
            c = next == '0' ? '~' : '/';
            at++;
        }

        decoded.data[len++] = c;
    }

    return mce_node_find(node, mce_str_slice(mce_buf_str(&decoded), 0, len));
}

static mce_node_t *follow(mce_documents_t *documents, mce_node_t *node,
                          size_t depth);

static mce_node_t *
walk_pointer(mce_documents_t *documents, mce_node_t *node, mce_str_t pointer,
             size_t depth)
{
    mce_str_t token;

    if (mce_str_starts(pointer, "/")) {
        pointer = mce_str_slice(pointer, 1, pointer.len);
    }

    while (node != NULL && mce_str_next(&pointer, '/', &token)) {
        mce_node_t *child = find_child(node, token);

        /* A pointer may pass through "schemas: {$ref: schemas.yaml}". */
        if (child == NULL && mce_ref_of(node) != NULL) {
            child = find_child(follow(documents, node, depth + 1), token);
        }

        node = child;
    }

    return node;
}

static mce_node_t *
find_target(mce_documents_t *documents, mce_node_t *ref, size_t depth)
{
    mce_str_t fragment = mce_str_trim(ref->text);
    mce_str_t address = MCE_STR_EMPTY;
    size_t index = ref->document;

    if (!mce_str_next(&fragment, '#', &address)) {
        return NULL;
    }

    if (address.len > 0) {
        mce_node_t *named = find_anchor(documents, index, address);

        if (named != NULL) {
            return walk_pointer(documents, named, fragment, depth);
        }

        index = find_document(documents, ref, address);

        if (index == MCE_NOT_FOUND) {
            return NULL;
        }

        if (documents->list[index].refused) {
            ref->ref_state = MCE_REF_REFUSED;
            return NULL;
        }
    }

    mce_node_t *target =
        walk_pointer(documents, documents->list[index].root, fragment, depth);

    /* Files split off a description often still point into the first one. */
    if (target == NULL && address.len == 0 && index != 0) {
        target =
            walk_pointer(documents, documents->list[0].root, fragment, depth);
    }

    return target ? target : find_anchor(documents, index, fragment);
}

/* Most prefixes of a YAML file are YAML, so only this shows a cut. */
static void
check_for_truncation(mce_documents_t *documents, const mce_node_t *ref)
{
    mce_source_file_t *document = &documents->list[ref->document];
    mce_str_t section = mce_str_slice(ref->text, 2, ref->text.len);
    mce_err_t err;

    if (!document->is_yaml || !mce_str_starts(ref->text, "#/")) {
        return;
    }

    section = mce_str_slice(section, 0, mce_str_find_char(section, '/'));
    document->broken_count++;

    if (document->broken_count <= (document->ends_abruptly
                                       ? BROKEN_MAX_IF_ABRUPT
                                       : BROKEN_MAX_IF_NO_SECTION))
    {
        return;
    }

    mce_err_set(&err, MCE_E_SYNTAX,
                "it leads nowhere, as do others: the file seems to be "
                "truncated");

    if (mce_node_find(document->root, section) == NULL) {
        fail_at(documents, ref, &err);

    } else if (document->ends_abruptly) {
        note_damage(documents, ref, &err);
    }
}

mce_node_t *
mce_ref_of(const mce_node_t *node)
{
    mce_node_t *ref = mce_node_get(node, "$ref");

    return mce_node_is(ref, MCE_NODE_STRING) ? ref : NULL;
}

/* The search may come by this same reference again, and find it in a loop. */
static void
resolve(mce_documents_t *documents, mce_node_t *ref, size_t depth)
{
    mce_node_t *target = find_target(documents, ref, depth);

    if (ref->ref_state == MCE_REF_UNSEEN) {
        ref->ref_state = MCE_REF_FOLLOWED;
        ref->target = target;

        if (target == NULL) {
            check_for_truncation(documents, ref);
        }
    }
}

static mce_node_t *
step(mce_documents_t *documents, const mce_node_t *node, size_t depth)
{
    mce_node_t *ref = mce_ref_of(node);

    if (ref == NULL || documents->failed) {
        return NULL;
    }

    if (depth > REF_MAX_CHAIN) {
        mce_err_t err;

        mce_err_set(&err, MCE_E_VALIDATION,
                    "a loop of references, which never reaches a definition");
        note_damage(documents, ref, &err);

        ref->ref_state = MCE_REF_LOOPS;
        ref->target = NULL;

    } else if (ref->ref_state == MCE_REF_UNSEEN) {
        resolve(documents, ref, depth);
    }

    if (ref->target == NULL) {
        documents->damage_count += ref->ref_state != MCE_REF_FOLLOWED;
        documents->broken = node;
    }

    return ref->target;
}

static mce_node_t *
follow(mce_documents_t *documents, mce_node_t *node, size_t depth)
{
    while (mce_ref_of(node) != NULL) {
        node = step(documents, node, depth++);
    }

    return node;
}

mce_node_t *
mce_ref_step(mce_documents_t *documents, const mce_node_t *node)
{
    return step(documents, node, 0);
}

mce_node_t *
mce_ref_follow(mce_documents_t *documents, mce_node_t *node)
{
    return follow(documents, node, 0);
}
