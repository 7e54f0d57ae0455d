#include "compiled.h"

#include "catalog/python.h"
#include "compiler/core/location.h"

#define OUTPUT_MAX_BYTES (256 << 20)

static int
load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    const source_t *source = data;
    mce_str_t folder = mce_location_folder(mce_str(source->location));
    mce_auto_buf mce_buf_t marker = MCE_BUF(8192);
    mce_str_t text = mce_str(source->text);

    if (!mce_str_eq(mce_str_slice(location, 0, folder.len), folder)) {
        return mce_fail(err, MCE_E_DENIED, "%s is outside ref_root",
                        location.data);
    }

    if (!mce_str_is(location, source->location)) {
        mce_buf_printf(&marker, "\n--- %s\n", location.data + folder.len);

        size_t at = mce_str_find(text, mce_buf_str(&marker));

        if (at == MCE_NOT_FOUND) {
            return mce_fail(err, MCE_E_NOT_FOUND, "no such file");
        }

        text = mce_str_slice(text, at + marker.len, text.len);
    }

    size_t end = mce_str_find(text, MCE_STR("\n--- "));

    mce_buf_append(
        out, mce_str_slice(text, 0, end == MCE_NOT_FOUND ? end : end + 1));

    return mce_buf_check(out, "the file", err);
}

void
compiled_init(compiled_t *compiled, const source_t *source)
{
    mce_buf_t empty = MCE_BUF(OUTPUT_MAX_BYTES);
    source_t own = *source;

    own.location = own.location ? own.location : "/api/main.yaml";

    mce_compile_input_t input = {
        .module = MCE_STR("api"),
        .location = mce_str(own.location),
        .load = load,
        .load_data = &own,
        .read_only = own.read_only,
        .credentials = {mce_str(own.credentials)},
        .texts = {mce_str(own.texts)},
    };

    *compiled = (compiled_t){
        .output = {empty, empty}, .manifest = empty, .python = empty};
    compiled->status = mce_compile(&input, &compiled->output, &compiled->err);

    if (compiled->status == MCE_OK) {
        compiled->status = mce_catalog_open(
            &compiled->catalog, mce_buf_str(&compiled->output.catalog),
            &compiled->err);
    }

    if (compiled->status == MCE_OK) {
        mce_manifest_write(&compiled->manifest, &compiled->catalog,
                           mce_buf_str(&compiled->output.report));
        mce_python_file(&compiled->python, &compiled->catalog);
    }
}

void
compiled_free(compiled_t *compiled)
{
    mce_buf_free(&compiled->output.catalog);
    mce_buf_free(&compiled->manifest);
    mce_buf_free(&compiled->python);
    mce_buf_free(&compiled->output.report);
}
