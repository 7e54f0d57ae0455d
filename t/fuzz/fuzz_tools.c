/* Any bytes from an MCP server: as the answer to a call, and as its tools. */

#include "compiler/compiler.h"
#include "helper/broker/mcp/result.h"
#include "require.h"
#include "state/pins.h"

#define MAX_BYTES (64 << 20)

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
require_json(const mce_buf_t *text)
{
    mce_json_t value;
    mce_err_t err;

    require(mce_json_parse(mce_buf_str(text), &value, &err) == MCE_OK);
}

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    (void) location;

    mce_buf_append(out, mce_buf_str(data));

    return mce_buf_check(out, "the list", err);
}

static void
compile(const mce_buf_t *page)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_BYTES);
    mce_compile_output_t output = {text, text};
    mce_compile_input_t input = {.kind = MCE_KIND_MCP,
                                 .module = MCE_STR("api"),
                                 .location = MCE_STR("/api"),
                                 .load = load,
                                 .load_data = &text};
    mce_pins_t pins = {.arena = &arena};
    mce_catalog_t catalog;
    mce_err_t err;
    mce_op_t op;

    if (mce_pins_offer(&pins, mce_arena_printf(&arena, "[%s]", page->data),
                       &err)
        != MCE_OK)
    {
        return;
    }

    mce_json_begin_array(&text, NULL);
    mce_pins_put_waiting(&text, &pins);
    mce_json_end_array(&text);
    require_json(&text);

    mce_buf_truncate(&text, 0);
    mce_pins_put_accepted(&text, &pins);
    require_json(&text);

    if (mce_compile(&input, &output, &err) == MCE_OK) {
        require(mce_catalog_open(&catalog, mce_buf_str(&output.catalog), &err)
                == MCE_OK);

        for (size_t i = 0; mce_catalog_op(&catalog, i, &op); i++) {
            require(op.write && op.base_url.len == 0);
        }
    }

    mce_buf_free(&output.catalog);
    mce_buf_free(&output.report);
}

static void
decode(mce_json_t answer, mce_json_t about)
{
    mce_http_response_t response = {.status = 200, .body = MCE_BUF(MAX_BYTES)};
    mce_decoded_t decoded = {0};
    mce_err_t err;

    mce_buf_append(&response.body, answer.raw);

    if (mce_mcp_decode(&response, about, &decoded, &err) == MCE_OK) {
        require((decoded.raises != NULL) == (response.status != 200));

        if (response.status == 200 && strcmp(decoded.form, "bytes") != 0) {
            require_json(&response.body);
        }

        if (response.status == 200 && about.raw.len > 0) {
            compile(&response.body);
        }
    }

    mce_buf_free(&response.body);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_json_t answer;
    mce_err_t err;

    if (mce_json_parse((mce_str_t){(const char *) data, size}, &answer, &err)
        == MCE_OK)
    {
        decode(answer, (mce_json_t){0});
        decode(answer, mce_json_get(answer, "result"));
    }

    return 0;
}
