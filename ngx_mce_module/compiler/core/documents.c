#include "compiler/core/documents.h"

#include "base/text.h"
#include "compiler/core/location.h"

/* From the first document's folder, and without a query, which may be a key. */
static mce_str_t
short_name(const mce_documents_t *documents, mce_str_t location)
{
    mce_str_t folder = mce_location_folder(documents->input->location);

    location = mce_str_before(location, '?');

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
    const char *flaw = NULL;

    if (mce_str_starts(content, "<") && !mce_str_starts(content, "<<")) {
        flaw =
            "this is an HTML or XML page, not a description; name the JSON or YAML file itself";

    } else if (mce_str_starts(content, "// ") || mce_str_starts(content, "/* ")
               || mce_str_starts(content, "/**"))
    {
        flaw = "neither JSON nor YAML has such a comment; delete it";
    }

    if (flaw != NULL) {
        mce_err_set(err, MCE_E_SYNTAX, "line %zu: %s",
                    mce_text_line(mce_buf_str(text),
                                  (size_t) (content.data - text->data)),
                    flaw);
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
                        "%.*s: too large: %s%s; a description may have %d MiB "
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
    document->mentions_anchors = mce_anchors_are_mentioned(mce_buf_str(&text));

    if (document->root == NULL) {
        document->refused = err->code != MCE_E_LIMIT;
        return mce_wrap(err, "%.*s", MCE_STR_ARG(name));
    }

    return MCE_OK;
}

int
mce_documents_add(mce_documents_t *documents, mce_str_t location,
                  mce_err_t *err)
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
    if (mce_documents_add(documents, documents->input->location, documents->err)
        != MCE_OK)
    {
        documents->failed = true;
        return NULL;
    }

    return documents->list[0].root;
}
