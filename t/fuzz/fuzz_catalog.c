/*
 * Forged catalogs.  Random bytes would seldom pass for one, so the input is a
 * list of changes to a real image: two bytes of offset, and a value.
 */

#include <stdlib.h>
#include <string.h>

#include "catalog/render.h"
#include "catalog/schema.h"
#include "compiler/compiler.h"

#define CHANGE_BYTES     3
#define OUTPUT_MAX_BYTES (1 << 16)
#define DOCS_MAX_BYTES   1500
#define MAX_VISITED      12

static const char description[] =
    "openapi: 3.1.0\n"
    "paths:\n"
    "  /pets/{petId}:\n"
    "    parameters: [{name: sort, in: query, schema: {enum: [a, 1, true]}}]\n"
    "    get: {responses: {200: {$ref: '#/Pet'}}, summary: Read a pet.}\n"
    "    put:\n"
    "      requestBody:\n"
    "        content:\n"
    "          multipart/form-data:\n"
    "            schema: {oneOf: [$ref: '#/Pet', type: file]}\n"
    "            encoding: {tags: {explode: false}}\n"
    "Pet:\n"
    "  required: [kin]\n"
    "  properties:\n"
    "    kin: {items: {$ref: '#/Pet'}, description: Others, nullable: true}\n"
    "    tags: {additionalProperties: {properties: {'@id': {type: int}}}}\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    (void) data;
    (void) location;

    mce_buf_puts(out, description);

    return mce_buf_check(out, "the description", err);
}

static mce_str_t
real_image(void)
{
    static mce_compile_output_t output;
    mce_compile_input_t input = {MCE_STR("api"), MCE_STR("/api"), .load = load};
    mce_buf_t empty = MCE_BUF(OUTPUT_MAX_BYTES);
    mce_err_t err;

    if (output.catalog.len == 0) {
        output = (mce_compile_output_t){empty, empty};

        if (mce_compile(&input, &output, &err) != MCE_OK) {
            abort();
        }
    }

    return mce_buf_str(&output.catalog);
}

static void
read_everything(const mce_catalog_t *catalog)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(OUTPUT_MAX_BYTES);
    mce_symbol_t symbol;
    mce_param_t field;
    mce_err_t err;
    mce_op_t op;

    mce_render_module(&out, catalog, &MCE_STR("*"), 1, true);
    mce_render_check_name(catalog, MCE_STR("get_pet"), false, &err);

    for (size_t i = 0; i < MAX_VISITED && mce_catalog_op(catalog, i, &op); i++)
    {
        mce_buf_truncate(&out, 0);
        mce_render_line(&out, catalog, &op);
        mce_render_input_schema(&out, NULL, catalog, &op);

        for (size_t j = 0; mce_catalog_field(catalog, &op, j, &field); j++) {
            mce_buf_append(&out, field.wire_name);
        }
    }

    for (size_t i = 0;
         i < MAX_VISITED && mce_catalog_symbol(catalog, i, &symbol); i++)
    {
        mce_buf_truncate(&out, 0);
        mce_render_docs(&out, catalog, symbol.name, true, DOCS_MAX_BYTES, &err);

        if (out.len > DOCS_MAX_BYTES) {
            abort();
        }

        mce_render_module(&out, catalog, &symbol.name, 1, true);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_str_t real = real_image();
    char *image = real.len ? malloc(real.len) : NULL;
    mce_catalog_t catalog;
    mce_err_t err;

    if (image == NULL) {
        abort();
    }

    memcpy(image, real.data, real.len);

    for (size_t at = 0; size - at >= CHANGE_BYTES; at += CHANGE_BYTES) {
        image[(size_t) (data[at] << 8 | data[at + 1]) % real.len] =
            (char) data[at + 2];
    }

    if (mce_catalog_open(&catalog, (mce_str_t){image, real.len}, &err)
        == MCE_OK) {
        read_everything(&catalog);
    }

    free(image);

    return 0;
}
