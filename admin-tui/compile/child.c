/* The child's side.  Little is freed, since the process ends with its work. */

#include "compile/child.h"

#include <sodium.h>
#include <unistd.h>

#include "catalog/python.h"
#include "compile/aside.h"
#include "compile/confine.h"
#include "compile/heap.h"
#include "search/search.h"

#define HEAP_PER_TEXT_BYTE 6 /* what a compile comes to need, roughly */

typedef struct {
    mce_pipe_t pipe;
    mce_aside_t aside;
    bool has_first; /* of the documents */
    size_t heap_wanted_bytes;

    mce_compile_output_t output;
    mce_buf_t names;
    mce_catalog_t catalog;

    /* The second thread's. */
    mce_buf_t manifest;
    mce_buf_t index;
    int index_status;
    mce_err_t index_err;
} child_t;

static void
populate_heap(void *data)
{
    const child_t *child = data;

    mce_heap_populate(child->heap_wanted_bytes);
}

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);
    child_t *child = data;
    mce_json_t head;

    if (child->has_first) {
        mce_json_put_str(&text, "location", location);

        if (mce_pipe_send(&child->pipe, "load", &text, MCE_STR_EMPTY, err)
            != MCE_OK) {
            return MCE_ERROR;
        }
    }

    if (mce_pipe_receive(&child->pipe, &text, &head, out, err) != MCE_OK) {
        return MCE_ERROR;
    }

    /* The second thread has fresh pages cleared ahead of the parser. */
    if (!child->has_first) {
        child->has_first = true;
        child->heap_wanted_bytes = HEAP_PER_TEXT_BYTE * out->len;
        mce_aside_begin(&child->aside, populate_heap, child);
    }

    return MCE_OK;
}

static void
build_aside(void *data)
{
    child_t *child = data;

    mce_manifest_write(&child->manifest, &child->catalog,
                       mce_buf_str(&child->output.report));
    child->index_status =
        mce_search_build(&child->index, &child->catalog, &child->index_err);
}

static int
send_output(const child_t *child, const mce_buf_t *output, const char *name,
            mce_err_t *err)
{
    if (mce_buf_check(output, name, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_pipe_send(&child->pipe, "output", NULL, mce_buf_str(output),
                         err);
}

/* In the order of mce_output_t. */
static int
send_outputs(child_t *child, mce_err_t *err)
{
    const mce_compile_output_t *output = &child->output;
    mce_auto_buf mce_buf_t python = MCE_BUF(MCE_OUTPUT_MAX_BYTES);

    mce_aside_begin(&child->aside, build_aside, child);

    if (send_output(child, &output->catalog, "the catalog", err) != MCE_OK
        || send_output(child, &output->report, "the report", err) != MCE_OK
        || send_output(child, &child->names, "the list of names", err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_python_file(&python, &child->catalog);

    if (send_output(child, &python, "functions.py", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_aside_wait(&child->aside);

    if (child->index_status != MCE_OK) {
        *err = child->index_err;
        return MCE_ERROR;
    }

    if (send_output(child, &child->manifest, "manifest.json", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return send_output(child, &child->index, "the search index", err);
}

static int
serve(child_t *child, mce_err_t *err)
{
    mce_arena_t arena = MCE_ARENA(4 * MCE_PIPE_HEAD_MAX_BYTES);
    mce_buf_t text = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);
    mce_buf_t texts = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_buf_t names_text = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);
    mce_buf_t names = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_json_t head;
    mce_json_t names_head;

    if (mce_pipe_receive(&child->pipe, &text, &head, &texts, err) != MCE_OK
        || mce_pipe_receive(&child->pipe, &names_text, &names_head, &names, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_compile_input_t input = {
        .module = mce_json_str(mce_json_get(head, "module"), &arena),
        .location = mce_json_str(mce_json_get(head, "location"), &arena),
        .load = load,
        .load_data = child,
        .read_only = mce_json_is_true(mce_json_get(head, "read_only")),
        .credentials = mce_json_get(head, "credentials"),
        .names = {mce_buf_str(&names)},
        .new_names = &child->names,
    };

    if ((texts.len > 0
         && mce_json_parse(mce_buf_str(&texts), &input.texts, err) != MCE_OK)
        || mce_compile(&input, &child->output, err) != MCE_OK
        || mce_catalog_open(&child->catalog,
                            mce_buf_str(&child->output.catalog), err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    return send_outputs(child, err);
}

static int
confine(child_t *child, mce_err_t *err)
{
    if (sodium_init() == -1) {
        return mce_fail(err, MCE_E_INTERNAL, "libsodium did not start");
    }

    if (mce_confine_privileges(err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_aside_init(&child->aside);

    return mce_confine_calls(err);
}

void
mce_child_main(void)
{
    mce_buf_t empty = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    child_t child = {.pipe = {.in = STDIN_FILENO, .out = STDOUT_FILENO},
                     .output = {empty, empty},
                     .names = empty,
                     .manifest = empty,
                     .index = empty};
    mce_err_t fault;
    mce_err_t err;

    mce_heap_prepare();

    if (confine(&child, &fault) != MCE_OK || serve(&child, &fault) != MCE_OK) {
        mce_pipe_send_fault(&child.pipe, &fault, &err);
    }

    _exit(0);
}
