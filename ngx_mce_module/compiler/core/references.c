/* Following a "$ref", as documents.h describes. */

#include "base/encode.h"
#include "base/utf8.h"
#include "compiler/core/documents.h"
#include "compiler/core/location.h"

#define REF_MAX_BYTES   4096
#define REF_MAX_CHAIN   64
#define REF_SHOWN_BYTES 200

/* With more broken references than these, a file was cut short. */
#define BROKEN_MAX_IF_ABRUPT     2  /* its last line has no end */
#define BROKEN_MAX_IF_NO_SECTION 10 /* all of "components", say, is missing */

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

    if (mce_documents_add(documents, mce_buf_str(&location), &err) == MCE_OK) {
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
    mce_str_t token = MCE_STR_EMPTY;

    if (mce_str_starts(pointer, "/")) {
        pointer = mce_str_slice(pointer, 1, pointer.len);
    }

    while (node != NULL && pointer.len > 0) {
        mce_str_t whole = pointer;

        mce_str_next(&pointer, '/', &token);

        mce_node_t *child = find_child(node, token);

        /* A name may hold slashes that nobody has escaped. */
        if (child == NULL && pointer.len > 0
            && (child = find_child(node, whole)) != NULL)
        {
            return child;
        }

        /* A pointer may pass through "schemas: {$ref: schemas.yaml}". */
        if (child == NULL && mce_ref_of(node) != NULL) {
            child = find_child(follow(documents, node, depth + 1), token);
        }

        node = child;
    }

    return node;
}

/*
 * Partly converted descriptions mix the layouts of Swagger 2.0 and OpenAPI 3.
 */
static mce_node_t *
find_moved(mce_documents_t *documents, mce_str_t pointer, size_t depth)
{
    static const char *const places[][2] = {
        {"/definitions/", "/components/schemas/"},
        {"/parameters/", "/components/parameters/"},
        {"/responses/", "/components/responses/"},
    };

    for (size_t i = 0; i < 2 * MCE_COUNT(places); i++) {
        mce_str_t from = mce_str(places[i / 2][i % 2]);
        mce_str_t to = mce_str(places[i / 2][1 - i % 2]);

        if (mce_str_starts(pointer, from.data) && pointer.len > from.len) {
            mce_node_t *section =
                walk_pointer(documents, documents->list[0].root, to, depth);

            return walk_pointer(documents, section,
                                mce_str_slice(pointer, from.len, pointer.len),
                                depth);
        }
    }

    return NULL;
}

/* "$ref: Pet", as the drafts of Swagger 2.0 had it. */
static mce_node_t *
find_by_bare_name(const mce_documents_t *documents, const mce_node_t *ref)
{
    const mce_node_t *root = documents->list[ref->document].root;
    mce_node_t *named =
        mce_node_find(mce_node_get(root, "definitions"), ref->text);

    if (named == NULL) {
        named = mce_node_find(
            mce_node_get(mce_node_get(root, "components"), "schemas"),
            ref->text);
    }

    /* "Pet: {$ref: Pet}" does mean a file. */
    return mce_str_eq(mce_node_text(mce_ref_of(named)), ref->text) ? NULL
                                                                   : named;
}

/* What calls itself by this address, in the reference's own document. */
static mce_node_t *
find_by_address(mce_documents_t *documents, const mce_node_t *ref,
                mce_str_t address)
{
    mce_source_file_t *document = &documents->list[ref->document];
    mce_auto_buf mce_buf_t absolute = MCE_BUF(REF_MAX_BYTES);

    if (!document->mentions_anchors) {
        return NULL;
    }

    mce_anchors_index(&document->anchors, document->root, documents->arena);

    mce_node_t *named = mce_anchors_find(&document->anchors, address);
    mce_str_t base = mce_node_text(mce_node_get(ref->scope, "$id"));

    if (named != NULL || base.len == 0) {
        return named;
    }

    mce_location_resolve(&absolute, base, address);

    return mce_anchors_find(&document->anchors, mce_buf_str(&absolute));
}

static mce_node_t *
find_fragment(mce_documents_t *documents, size_t index, mce_str_t fragment,
              size_t depth)
{
    mce_node_t *target =
        walk_pointer(documents, documents->list[index].root, fragment, depth);

    if (target != NULL) {
        return target;
    }

    /* Not sooner, since the walk may load documents, which moves the list. */
    mce_source_file_t *document = &documents->list[index];

    mce_anchors_index(&document->anchors, document->root, documents->arena);

    return mce_anchors_find(&document->anchors, fragment);
}

static mce_node_t *
find_local(mce_documents_t *documents, const mce_node_t *ref,
           mce_str_t fragment, size_t depth)
{
    mce_node_t *target =
        find_fragment(documents, ref->document, fragment, depth);

    /* In a schema that was pasted in whole, "#" still means that schema. */
    if (target == NULL) {
        target = walk_pointer(documents, ref->scope, fragment, depth);
    }

    /* Files split off a description often still point into the first one. */
    if (target == NULL && ref->document != 0) {
        target =
            walk_pointer(documents, documents->list[0].root, fragment, depth);
    }

    return target ? target : find_moved(documents, fragment, depth);
}

static mce_node_t *
find_target(mce_documents_t *documents, mce_node_t *ref, size_t depth)
{
    mce_str_t fragment = mce_str_trim(ref->text);
    mce_str_t address = MCE_STR_EMPTY;

    if (!mce_str_next(&fragment, '#', &address)) {
        return NULL;
    }

    if (address.len == 0) {
        return find_local(documents, ref, fragment, depth);
    }

    mce_node_t *named = find_by_address(documents, ref, address);

    if (named != NULL) {
        mce_node_t *target = walk_pointer(documents, named, fragment, depth);

        return target ? target
                      : mce_anchors_find(
                          &documents->list[ref->document].anchors, fragment);
    }

    if ((named = find_by_bare_name(documents, ref)) != NULL) {
        return named;
    }

    size_t index = find_document(documents, ref, address);

    if (index == MCE_NOT_FOUND) {
        return NULL;
    }

    if (documents->list[index].refused) {
        ref->ref_state = MCE_REF_REFUSED;
        return NULL;
    }

    return find_fragment(documents, index, fragment, depth);
}

/*
 * A truncated YAML file is usually still valid, so only this shows that it is
 * cut.
 */
static void
check_for_truncation(mce_documents_t *documents, const mce_node_t *ref)
{
    mce_source_file_t *document = &documents->list[ref->document];
    mce_str_t section = mce_str_slice(ref->text, 2, ref->text.len);
    mce_err_t err;

    if (!document->is_yaml || !mce_str_starts(ref->text, "#/")) {
        return;
    }

    section = mce_str_before(section, '/');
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
