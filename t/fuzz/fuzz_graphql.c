/*
 * Any bytes as a schema, in SDL or as introspection.  What follows a form feed
 * is a selection for each function: if it passes, it stays within its braces.
 */

#include <stdlib.h>

#include "base/utf8.h"
#include "catalog/python.h"
#include "catalog/render.h"
#include "catalog/syntax.h"
#include "compiler/compiler.h"
#include "helper/broker/graphql/answer.h"
#include "helper/broker/graphql/selection.h"
#include "require.h"

#define OUTPUT_MAX_BYTES (16 << 20)
#define DOCS_MAX_BYTES   1500

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    (void) location;
    (void) err;
    mce_buf_append(out, *(mce_str_t *) data);

    return MCE_OK;
}

/* It does without the lexer, which is what is being tested. */
static void
require_one_set(mce_str_t text)
{
    bool quoted = false;
    int depth = 0;

    for (size_t i = 0; i < text.len; i++) {
        char c = text.data[i];

        require((unsigned char) c >= ' ');

        if (c == '"') {
            require(
                quoted
                || !mce_str_starts(mce_str_slice(text, i, text.len), "\"\"\""));
            quoted = !quoted;

        } else if (quoted) {
            i += c == '\\';

        } else {
            require(strchr("$#@\\", c) == NULL);
            depth += (c == '{') - (c == '}');
            require(depth > 0 || i == 0 || i == text.len - 1);
        }
    }

    require(depth == 0 && !quoted);
}

static void
check_function(const mce_catalog_t *catalog, const mce_op_t *op,
               mce_str_t select)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(OUTPUT_MAX_BYTES);
    mce_param_t param;
    mce_err_t err;

    require(mce_syntax_is_name(op->name));

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        require(mce_syntax_is_name(param.name));
    }

    require(mce_render_docs(&out, catalog, op->name, true, DOCS_MAX_BYTES, &err)
            == MCE_OK);
    require(out.len <= DOCS_MAX_BYTES);

    for (int paged = 0; paged <= 1; paged++) {
        mce_selection_t selection = {catalog, op->returns, select, paged,
                                     select};

        mce_buf_truncate(&out, 0);

        if (mce_selection_put(&out, &selection, &err) == MCE_OK && !out.failed)
        {
            require_one_set(mce_buf_str(&out));
        }
    }
}

static void
check_answer(mce_str_t text)
{
    mce_http_response_t response = {200, .body = MCE_BUF(OUTPUT_MAX_BYTES)};
    mce_decoded_t decoded = {0};
    mce_json_t value;
    mce_err_t err;

    mce_buf_append(&response.body, text);

    if (mce_graphql_decode(&response, &decoded, &err) == MCE_OK) {
        require(mce_json_parse(mce_buf_str(&response.body), &value, &err)
                == MCE_OK);
    }

    mce_buf_free(&response.body);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_str_t select = {(const char *) data, size};
    mce_str_t schema = MCE_STR_EMPTY;
    mce_compile_input_t input = {.kind = MCE_KIND_GRAPHQL,
                                 .module = MCE_STR("api"),
                                 .location = MCE_STR("/schema"),
                                 .load = load,
                                 .load_data = &schema,
                                 .read_only = size % 4 == 0};
    mce_auto_buf mce_buf_t python = MCE_BUF(OUTPUT_MAX_BYTES);
    mce_compile_output_t output = {python, python};
    mce_catalog_t catalog;
    mce_err_t err;
    mce_op_t op;

    mce_str_next(&select, '\f', &schema);
    check_answer(schema);

    if (mce_compile(&input, &output, &err) == MCE_OK) {
        require(mce_catalog_open(&catalog, mce_buf_str(&output.catalog), &err)
                == MCE_OK);
        mce_python_file(&python, &catalog);
        require(python.failed
                || mce_utf8_find_invalid(mce_buf_str(&python))
                       == MCE_NOT_FOUND);

        for (size_t i = 0; mce_catalog_op(&catalog, i, &op); i++) {
            check_function(&catalog, &op, select);
        }
    }

    mce_buf_free(&output.catalog);
    mce_buf_free(&output.report);

    return 0;
}
