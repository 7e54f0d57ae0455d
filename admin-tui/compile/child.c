/* The child's side.  Little is freed, since the process ends with its work. */

#include "compile/child.h"

#include <malloc.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "catalog/python.h"
#include "compile/aside.h"
#include "compile/confine.h"
#include "compiler/manifest.h"
#include "search/search.h"

#define HEAP_STEP_BYTES    (32 << 20)
#define HEAP_PER_TEXT_BYTE 5 /* what a compile comes to need, roughly */

typedef struct {
    mce_pipe_t pipe;
    mce_aside_t aside;
    bool has_first; /* of the documents */

    char *heap; /* where its first step starts, or NULL */
    size_t heap_wanted_bytes;

    mce_catalog_t catalog;
    mce_buf_t index;
    int index_status;
    mce_err_t index_err;
} child_t;

/*
 * Fresh pages can be a third of a large compile.  So the heap takes huge ones,
 * and the second thread has them cleared ahead of the first.  Both are advice.
 */
static void
prepare_heap(child_t *child)
{
    mallopt(M_ARENA_MAX, 1); /* another would need mprotect() */
    mallopt(M_MMAP_THRESHOLD, HEAP_STEP_BYTES);
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * HEAP_STEP_BYTES);

    size_t page_bytes = (size_t) getpagesize();

    child->heap = aligned_alloc(page_bytes, HEAP_STEP_BYTES / 2);

    if (child->heap != NULL) {
        madvise(child->heap, HEAP_STEP_BYTES, MADV_HUGEPAGE);

        /* All but its start goes back, to be handed out from there. */
        child->heap = realloc(child->heap, 1);
    }
}

static void
populate_heap(void *data)
{
#ifdef MADV_POPULATE_WRITE
    const child_t *child = data;

    madvise(child->heap, child->heap_wanted_bytes, MADV_POPULATE_WRITE);
#else
    (void) data;
#endif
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

    if (!child->has_first) {
        child->has_first = true;
        child->heap_wanted_bytes =
            MCE_MIN(HEAP_PER_TEXT_BYTE * out->len, HEAP_STEP_BYTES);
        mce_aside_begin(&child->aside, populate_heap, child);
    }

    return MCE_OK;
}

static void
build_index(void *data)
{
    child_t *child = data;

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
send_outputs(child_t *child, const mce_compile_output_t *output, mce_err_t *err)
{
    mce_auto_buf mce_buf_t file = MCE_BUF(MCE_OUTPUT_MAX_BYTES);

    mce_aside_begin(&child->aside, build_index, child);

    if (send_output(child, &output->catalog, "the catalog", err) != MCE_OK
        || send_output(child, &output->report, "the report", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_python_file(&file, &child->catalog);

    if (send_output(child, &file, "functions.py", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_truncate(&file, 0);
    mce_manifest_write(&file, &child->catalog, mce_buf_str(&output->report));

    if (send_output(child, &file, "manifest.json", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_aside_wait(&child->aside);

    if (child->index_status != MCE_OK) {
        *err = child->index_err;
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
    mce_json_t head;

    if (mce_pipe_receive(&child->pipe, &text, &head, &texts, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_compile_input_t input = {
        .module = mce_json_str(mce_json_get(head, "module"), &arena),
        .location = mce_json_str(mce_json_get(head, "location"), &arena),
        .load = load,
        .load_data = child,
        .read_only = mce_json_is_true(mce_json_get(head, "read_only")),
        .credentials = mce_json_get(head, "credentials"),
    };
    mce_compile_output_t output = {MCE_BUF(MCE_OUTPUT_MAX_BYTES),
                                   MCE_BUF(MCE_OUTPUT_MAX_BYTES)};

    if ((texts.len > 0
         && mce_json_parse(mce_buf_str(&texts), &input.texts, err) != MCE_OK)
        || mce_compile(&input, &output, err) != MCE_OK
        || mce_catalog_open(&child->catalog, mce_buf_str(&output.catalog), err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    return send_outputs(child, &output, err);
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
    child_t child = {.pipe = {.in = STDIN_FILENO, .out = STDOUT_FILENO},
                     .index = MCE_BUF(MCE_OUTPUT_MAX_BYTES)};
    mce_err_t fault;
    mce_err_t err;

    prepare_heap(&child);

    if (confine(&child, &fault) != MCE_OK || serve(&child, &fault) != MCE_OK) {
        mce_pipe_send_fault(&child.pipe, &fault, &err);
    }

    _exit(0);
}
