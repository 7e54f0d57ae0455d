/* The child's side. */

#include "compile/child.h"

#include <malloc.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "compile/confine.h"
#include "search/search.h"

#define MESSAGE_MAX_BYTES (1 << 20)
#define HEAP_STEP_BYTES   (32 << 20)

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MESSAGE_MAX_BYTES);
    mce_json_t head;

    mce_json_put_str(&text, "location", location);
    mce_json_put_int(&text, "max_bytes", (int64_t) (out->max_bytes - out->len));

    if (mce_pipe_send(data, "load", &text, MCE_STR_EMPTY, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_pipe_receive(data, &text, &head, out, err);
}

/* Nothing is freed, since the process ends with this call. */
static int
serve(mce_pipe_t *pipe, mce_err_t *err)
{
    mce_arena_t arena = MCE_ARENA(4 * MESSAGE_MAX_BYTES);
    mce_buf_t text = MCE_BUF(MESSAGE_MAX_BYTES);
    mce_buf_t texts = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_json_t head;

    if (mce_pipe_receive(pipe, &text, &head, &texts, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_compile_input_t input = {
        .module = mce_json_str(mce_json_get(head, "module"), &arena),
        .location = mce_json_str(mce_json_get(head, "location"), &arena),
        .load = load,
        .load_data = pipe,
        .read_only = mce_json_is_true(mce_json_get(head, "read_only")),
        .credentials = mce_json_get(head, "credentials"),
    };

    mce_buf_t index = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_compile_output_t output = {
        .catalog = index, .manifest = index, .python = index, .report = index};
    mce_catalog_t catalog;

    if ((texts.len > 0
         && mce_json_parse(mce_buf_str(&texts), &input.texts, err) != MCE_OK)
        || mce_compile(&input, &output, err) != MCE_OK
        || mce_catalog_open(&catalog, mce_buf_str(&output.catalog), err)
               != MCE_OK
        || mce_search_build(&index, &catalog, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    const mce_buf_t *parts[MCE_OUTPUT_COUNT] = {
        [MCE_OUTPUT_CATALOG] = &output.catalog,
        [MCE_OUTPUT_INDEX] = &index,
        [MCE_OUTPUT_MANIFEST] = &output.manifest,
        [MCE_OUTPUT_PYTHON] = &output.python,
        [MCE_OUTPUT_REPORT] = &output.report,
    };

    for (size_t i = 0; i < MCE_OUTPUT_COUNT; i++) {
        if (mce_buf_check(parts[i], "the compiler's output", err) != MCE_OK
            || mce_pipe_send(pipe, "output", NULL, mce_buf_str(parts[i]), err)
                   != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

/* Page faults are a third of a large compile.  All of this is only advice. */
static void
prefer_huge_pages(void)
{
    size_t page_bytes = (size_t) getpagesize();

    mallopt(M_MMAP_THRESHOLD, HEAP_STEP_BYTES);
    mallopt(M_TOP_PAD, HEAP_STEP_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * HEAP_STEP_BYTES);

    void *heap = aligned_alloc(page_bytes, HEAP_STEP_BYTES / 2);

    if (heap != NULL) {
        madvise(heap, HEAP_STEP_BYTES, MADV_HUGEPAGE);
        free(heap);
    }
}

void
mce_child_main(void)
{
    mce_pipe_t pipe = {.in = STDIN_FILENO, .out = STDOUT_FILENO};
    mce_err_t fault = {.message = "libsodium did not start"};
    mce_err_t err;

    prefer_huge_pages();

    if (sodium_init() == -1 || mce_confine(&fault) != MCE_OK
        || serve(&pipe, &fault) != MCE_OK)
    {
        mce_pipe_send_fault(&pipe, &fault, &err);
    }

    _exit(0);
}
