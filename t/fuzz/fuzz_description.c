/*
 * Any bytes as a description.  A form feed starts a second document, to which
 * every other location leads.  Whatever compiles must be sound.
 */

#include <stdlib.h>

#include "base/utf8.h"
#include "catalog/python.h"
#include "catalog/render.h"
#include "catalog/syntax.h"
#include "compiler/compiler.h"
#include "require.h"

#define FIRST_LOCATION   "https://h.example/api/main"
#define OUTPUT_MAX_BYTES (64 << 20)
#define DOCS_MAX_BYTES   1500
#define MAX_LOADS        8

typedef struct {
    mce_str_t text;
    size_t load_count;
} source_t;

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    source_t *source = data;
    mce_str_t second = source->text;
    mce_str_t first = MCE_STR_EMPTY;

    if (++source->load_count > MAX_LOADS) {
        return mce_fail(err, MCE_E_NOT_FOUND, "no such document");
    }

    mce_str_next(&second, '\f', &first);
    mce_buf_append(out, mce_str_is(location, FIRST_LOCATION) ? first : second);

    return MCE_OK;
}

static void
require_json(const mce_buf_t *text)
{
    mce_json_t value;
    mce_err_t err;

    require(mce_json_parse(mce_buf_str(text), &value, &err) == MCE_OK);
}

static void
check_function(const mce_catalog_t *catalog, const mce_op_t *op)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(OUTPUT_MAX_BYTES);
    bool optional_seen = false;
    mce_param_t param;
    mce_param_t other;
    mce_op_t found;
    mce_err_t err;

    require(mce_syntax_is_name(op->name) && mce_str_starts(op->path, "/"));
    require(mce_catalog_find(catalog, op->name, &found));
    require(found.index == op->index);

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        require(mce_syntax_is_name(param.name));
        require(!(optional_seen && param.required));
        optional_seen = !param.required;

        for (size_t j = 0; j < i && mce_catalog_param(catalog, op, j, &other);
             j++) {
            require(!mce_str_eq(param.name, other.name));
        }
    }

    mce_render_input_schema(&out, NULL, catalog, op);
    require_json(&out);

    mce_buf_truncate(&out, 0);
    require(mce_render_docs(&out, catalog, op->name, true, DOCS_MAX_BYTES, &err)
            == MCE_OK);
    require(out.len <= DOCS_MAX_BYTES);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    source_t source = {.text = {(const char *) data, size}};
    mce_compile_input_t input = {
        .module = MCE_STR("api"),
        .location = MCE_STR(FIRST_LOCATION),
        .load = load,
        .load_data = &source,
        .read_only = size % 4 == 0,
        .credentials = {MCE_STR("[{\"in\":\"query\",\"name\":\"token\"}]")},
    };
    mce_buf_t empty = MCE_BUF(OUTPUT_MAX_BYTES);
    mce_compile_output_t output = {empty, empty};
    mce_catalog_t catalog;
    mce_err_t err;
    mce_op_t op;

    if (mce_compile(&input, &output, &err) == MCE_OK) {
        mce_auto_buf mce_buf_t manifest = empty;
        mce_auto_buf mce_buf_t python = empty;

        require_json(&output.report);
        require(mce_catalog_open(&catalog, mce_buf_str(&output.catalog), &err)
                == MCE_OK);

        mce_manifest_write(&manifest, &catalog, mce_buf_str(&output.report));
        mce_python_file(&python, &catalog);

        if (!manifest.failed && !python.failed) {
            require_json(&manifest);
            require(mce_utf8_find_invalid(mce_buf_str(&python))
                    == MCE_NOT_FOUND);
        }

        for (size_t i = 0; mce_catalog_op(&catalog, i, &op); i++) {
            check_function(&catalog, &op);
        }
    }

    mce_buf_free(&output.catalog);
    mce_buf_free(&output.report);

    return 0;
}
