#include <stdlib.h>
#include <string.h>

#include "catalog/image.h"
#include "catalog/render.h"
#include "catalog/schema.h"
#include "compiled.h"
#include "scratch.h"

static const char pets[] =
    "openapi: 3.0.3\n"
    "servers: [url: 'https://pets.example']\n"
    "paths:\n"
    "  /pets/{id}:\n"
    "    parameters:\n"
    "    - {name: id, in: path, example: 7, schema: {type: integer}}\n"
    "    put:\n"
    "      operationId: pet\n"
    "      summary: Replace a pet\n"
    "      requestBody:\n"
    "        required: true\n"
    "        content: {application/json: {schema: {$ref: '#/Draft'}}}\n"
    "    get:\n"
    "      operationId: Pet\n"
    "      servers: [url: 'https://read.example/']\n"
    "      responses:\n"
    "        200: {content: {application/json: {schema: {$ref: '#/Pet'}}}}\n"
    "Draft:\n"
    "  required: [kind]\n"
    "  properties: {name: {type: string}, kind: {enum: [cat, dog]}}\n"
    "Pet:\n"
    "  properties: {friends: {items: {$ref: '#/Pet'}, nullable: true}}\n";

static void
compile_pets(compiled_t *compiled, bool read_only)
{
    compiled_init(compiled, &(source_t){.text = pets, .read_only = read_only});
    assert_int_equal(compiled->status, MCE_OK);
}

static void
assert_refused(const compiled_t *compiled, const char *name, bool may_write,
               const char *reason)
{
    mce_err_t err;

    assert_int_equal(mce_render_check_name(&compiled->catalog, mce_str(name),
                                           may_write, &err),
                     MCE_ERROR);
    assert_int_equal(err.code, MCE_E_EXECUTION);
    assert_holds(err.message, reason);
}

static void
test_read_only_server_has_no_writes(void **state)
{
    compiled_t compiled;
    mce_op_t op;

    (void) state;

    compile_pets(&compiled, true);

    assert_int_equal(mce_catalog_info(&compiled.catalog).op_count, 1);
    assert_false(mce_catalog_find(&compiled.catalog, MCE_STR("pet"), &op));
    assert_null(strstr(compiled.python.data, "PUT"));
    assert_null(strstr(compiled.python.data, "Draft"));
    assert_refused(&compiled, "pet", true, "the server is read-only");

    /* The read has the name that it has beside the write. */
    assert_true(mce_catalog_find(&compiled.catalog, MCE_STR("pet_2"), &op));
    assert_false(op.write);
    assert_true(mce_str_is(op.base_url, "https://read.example"));

    compiled_free(&compiled);
}

static void
test_read_only_key_sees_no_writes(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(1 << 16);
    mce_str_t names[] = {MCE_STR("*"), MCE_STR("pet")};
    compiled_t compiled;

    (void) state;

    compile_pets(&compiled, false);

    assert_refused(&compiled, "pet", false, "this key is read-only");
    assert_refused(&compiled, "pett", true, "did you mean pet");
    assert_refused(&compiled, "pet2", false, "did you mean pet_2?");

    mce_render_module(&out, &compiled.catalog, names, 2, false);
    assert_holds(out.data, "def pet_2(id): ...");
    assert_null(strstr(out.data, "PUT"));

    compiled_free(&compiled);
}

static void
test_texts(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(1 << 16);
    compiled_t compiled;
    mce_err_t err;
    mce_op_t op;

    (void) state;

    compile_pets(&compiled, false);
    assert_true(mce_catalog_find(&compiled.catalog, MCE_STR("pet"), &op));

    mce_render_line(&out, &compiled.catalog, &op);
    assert_string_equal(out.data, "api.pet(id, json_body) - Replace a pet");

    mce_buf_truncate(&out, 0);
    mce_render_docs(&out, &compiled.catalog, op.name, true, 4096, &err);
    assert_string_equal(
        out.data, "from api.functions import pet\n"
                  "def pet(id: int, json_body: Draft | None = None) -> Any\n"
                  "PUT /pets/{id} - Replace a pet\n"
                  "  json_body: The body, required; sent as application/json.\n"
                  "Example: result = pet(id=7, json_body={\"kind\": \"cat\"})\n"
                  "Types (plain dicts; * marks a required key):\n"
                  "Draft:\n"
                  "  kind*: Literal[\"cat\", \"dog\"]\n"
                  "  name: str\n");

    mce_buf_truncate(&out, 0);
    mce_render_input_schema(&out, NULL, &compiled.catalog, &op);
    assert_string_equal(
        out.data,
        "{\"type\":\"object\",\"properties\":{\"id\":{\"type\":\"integer\"},"
        "\"json_body\":{\"type\":\"object\",\"properties\":{\"name\":{\"type\":"
        "\"string\"},\"kind\":{\"type\":\"string\","
        "\"enum\":[\"cat\",\"dog\"]}},\"required\":["
        "\"kind\"]}},\"required\":[\"id\",\"json_body\"]}");

    assert_null(strstr(compiled.python.data, ".example"));
    assert_null(strstr(compiled.manifest.data, ".example"));

    compiled_free(&compiled);
}

static void
test_docs_keep_any_budget_and_name_what_was_cut(void **state)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(1 << 20);
    compiled_t compiled;
    mce_err_t err;

    (void) state;

    mce_buf_puts(&text, pets);
    mce_buf_truncate(&text, (size_t) (strstr(pets, "Pet:\n") - pets));
    mce_buf_puts(&text, "Pet:\n  properties:\n");

    for (int i = 0; i < 400; i++) {
        mce_buf_printf(&text, "    key%d: {description: Some words.}\n", i);
    }

    compiled_init(&compiled, &(source_t){.text = text.data});

    for (size_t budget = 0; budget < 3000; budget += 61) {
        mce_buf_truncate(&text, 0);
        assert_int_equal(mce_render_docs(&text, &compiled.catalog,
                                         MCE_STR("pet_2"), true, budget, &err),
                         MCE_OK);
        assert_true(text.len <= budget);
    }

    assert_holds(text.data, "Cut or not shown: Pet.");
    assert_null(strstr(text.data, "key399"));

    mce_render_docs(&text, &compiled.catalog, MCE_STR("Pet"), true, 16000,
                    &err);
    assert_holds(text.data, "key399: Any  # Some words.");

    compiled_free(&compiled);
}

static void
test_other_formats_are_refused(void **state)
{
    compiled_t compiled;
    mce_catalog_t catalog;
    mce_err_t err;

    (void) state;

    compile_pets(&compiled, false);

    mce_buf_t *image = &compiled.output.catalog;

    for (size_t len = 0; len < image->len; len++) {
        assert_int_equal(
            mce_catalog_open(&catalog, (mce_str_t){image->data, len}, &err),
            MCE_ERROR);
    }

    image->data[offsetof(mce_image_header_t, version)]++;
    assert_int_equal(mce_catalog_open(&catalog, mce_buf_str(image), &err),
                     MCE_ERROR);
    assert_holds(err.message, "where this version of MCE reads format");

    compiled_free(&compiled);
}

static void
render_everything(const mce_catalog_t *catalog)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(1 << 16);
    mce_symbol_t symbol;
    mce_json_t schema;
    mce_err_t err;
    mce_op_t op;

    for (size_t i = 0; i < 8 && mce_catalog_op(catalog, i, &op); i++) {
        mce_buf_truncate(&out, 0);
        mce_render_input_schema(&out, NULL, catalog, &op);
        assert_int_equal(mce_json_parse(mce_buf_str(&out), &schema, &err),
                         MCE_OK);
        mce_render_line(&out, catalog, &op);
    }

    for (size_t i = 0; i < 8 && mce_catalog_symbol(catalog, i, &symbol); i++) {
        mce_render_module(&out, catalog, &symbol.name, 1, true);
        mce_render_docs(&out, catalog, symbol.name, true, 2000, &err);
    }
}

/* The copy has the exact size, so that the sanitizer sees any stray read. */
static void
test_damaged_images_are_safe_to_read(void **state)
{
    compiled_t compiled;
    mce_catalog_t catalog;
    mce_err_t err;

    (void) state;

    compile_pets(&compiled, false);

    mce_str_t image = mce_buf_str(&compiled.output.catalog);
    char *copy = malloc(image.len);

    assert_non_null(copy);

    for (size_t i = 0; i < 2 * image.len; i++) {
        memcpy(copy, image.data, image.len);
        copy[i / 2] = (char) (copy[i / 2] ^ (i % 2 ? 0xff : 0x01));

        if (mce_catalog_open(&catalog, (mce_str_t){copy, image.len}, &err)
            == MCE_OK) {
            render_everything(&catalog);
        }
    }

    /* No byte may turn Any into a list of itself. */
    for (size_t i = 0; i < image.len; i++) {
        memcpy(copy, image.data, image.len);
        copy[i] = MCE_TYPE_LIST;

        if (mce_catalog_open(&catalog, (mce_str_t){copy, image.len}, &err)
            == MCE_OK) {
            assert_int_equal(mce_catalog_type(&catalog, MCE_TYPE_ANY).kind,
                             MCE_TYPE_ANY);
        }
    }

    free(copy);
    compiled_free(&compiled);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_read_only_server_has_no_writes),
        cmocka_unit_test(test_read_only_key_sees_no_writes),
        cmocka_unit_test(test_texts),
        cmocka_unit_test(test_docs_keep_any_budget_and_name_what_was_cut),
        cmocka_unit_test(test_other_formats_are_refused),
        cmocka_unit_test(test_damaged_images_are_safe_to_read),
    };

    return cmocka_run_group_tests_name("catalog", tests, NULL, NULL);
}
