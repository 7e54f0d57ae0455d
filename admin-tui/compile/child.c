/* The child's side.  Little is freed, since the process ends with its work. */

#include "compile/child.h"

#include <unistd.h>

#include "catalog/python.h"
#include "compile/confine.h"
#include "search/search.h"

typedef struct {
    mce_pipe_t pipe;
    bool has_first; /* of the documents */
} child_t;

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

    child->has_first = true;

    return mce_pipe_receive(&child->pipe, &text, &head, out, err);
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

/* In the order of mce_output_t.  The last three take turns in one buffer. */
static int
send_outputs(const child_t *child, const mce_compile_output_t *output,
             const mce_buf_t *names, mce_err_t *err)
{
    mce_buf_t out = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_catalog_t catalog;

    if (send_output(child, &output->catalog, "the catalog", err) != MCE_OK
        || send_output(child, &output->report, "the report", err) != MCE_OK
        || send_output(child, names, "the list of names", err) != MCE_OK
        || mce_catalog_open(&catalog, mce_buf_str(&output->catalog), err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_python_file(&out, &catalog);

    if (send_output(child, &out, "functions.py", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_truncate(&out, 0);
    mce_manifest_write(&out, &catalog, mce_buf_str(&output->report));

    if (send_output(child, &out, "manifest.json", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_truncate(&out, 0);

    return mce_search_build(&out, &catalog, err) == MCE_OK
               ? send_output(child, &out, "the search index", err)
               : MCE_ERROR;
}

static int
serve(child_t *child, mce_err_t *err)
{
    mce_arena_t arena = MCE_ARENA(4 * MCE_PIPE_HEAD_MAX_BYTES);
    mce_buf_t text = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);
    mce_buf_t texts = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_buf_t names_text = MCE_BUF(MCE_PIPE_HEAD_MAX_BYTES);
    mce_buf_t names = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_buf_t new_names = MCE_BUF(MCE_OUTPUT_MAX_BYTES);
    mce_compile_output_t output = {MCE_BUF(MCE_OUTPUT_MAX_BYTES),
                                   MCE_BUF(MCE_OUTPUT_MAX_BYTES)};
    mce_json_t head;
    mce_json_t names_head;

    if (mce_pipe_receive(&child->pipe, &text, &head, &texts, err) != MCE_OK
        || mce_pipe_receive(&child->pipe, &names_text, &names_head, &names, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_compile_input_t input = {
        .kind = (mce_kind_t) mce_json_int(mce_json_get(head, "kind"), -1),
        .module = mce_json_get_str(head, "module", &arena),
        .location = mce_json_get_str(head, "location", &arena),
        .load = load,
        .load_data = child,
        .read_only = mce_json_get_bool(head, "read_only"),
        .reads = mce_json_get_str(head, "reads", &arena),
        .credentials = mce_json_get(head, "credentials"),
        .names = {mce_buf_str(&names)},
        .new_names = &new_names,
    };

    if ((texts.len > 0
         && mce_json_parse(mce_buf_str(&texts), &input.texts, err) != MCE_OK)
        || mce_compile(&input, &output, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return send_outputs(child, &output, &new_names, err);
}

void
mce_child_main(void)
{
    child_t child = {.pipe = {.in = STDIN_FILENO, .out = STDOUT_FILENO}};
    mce_err_t fault;
    mce_err_t err;

    if (mce_confine(&fault) != MCE_OK || serve(&child, &fault) != MCE_OK) {
        mce_pipe_send_fault(&child.pipe, &fault, &err);
    }

    _exit(0);
}
