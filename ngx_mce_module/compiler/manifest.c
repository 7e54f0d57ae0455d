#include "compiler/compiler.h"

#include "catalog/annotation.h"
#include "compiler/openapi/unit.h"

#define MANIFEST_VERSION 1

typedef struct {
    mce_buf_t *out;
    const mce_catalog_t *catalog;
    mce_buf_t annotation;
} writer_t;

/* Starts a line for the next member, which the JSON writer would not do. */
static void
begin_line(mce_buf_t *out, size_t depth)
{
    char last = (char) (out->len ? out->data[out->len - 1] : '[');

    mce_buf_puts(out, last == '[' || last == '{' ? "\n" : ",\n");
    mce_buf_append(out, mce_str_slice(MCE_STR("        "), 0, 2 * depth));
}

static void
put_skipped(mce_buf_t *out, mce_json_t skipped)
{
    mce_json_begin_array(out, "skipped");

    mce_json_each (one, skipped) {
        begin_line(out, 2);
        mce_json_put_raw(out, NULL, one.raw);
    }

    mce_json_end_array(out);
}

static void
put_type(writer_t *writer, const char *key, uint32_t type)
{
    mce_annotator_t annotator = {.catalog = writer->catalog};

    mce_buf_truncate(&writer->annotation, 0);
    mce_annotation_append(&writer->annotation, &annotator, type);
    mce_json_put_str(writer->out, key, mce_buf_str(&writer->annotation));
    writer->out->failed |= writer->annotation.failed;
}

/* Whatever is false, or the same as the name, is left out. */
static void
put_param(writer_t *writer, const mce_param_t *param)
{
    mce_buf_t *out = writer->out;

    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "name", param->name);
    mce_json_put_text(out, "in", mce_parameter_location(param->in));
    put_type(writer, "type", param->type);

    if (param->required) {
        mce_json_put_bool(out, "required", true);
    }

    if (param->credential) {
        mce_json_put_bool(out, "credential", true);
    }

    if (param->in != MCE_IN_BODY) {
        if (!mce_str_eq(param->name, param->wire_name)) {
            mce_json_put_str(out, "wire_name", param->wire_name);
        }

        mce_json_put_text(out, "style", mce_parameter_style(param->style));
        mce_json_put_filled(out, "media_type", param->media_type);
        mce_json_put_filled(out, "delimiters", param->delimiters);
        mce_json_put_filled(out, "shape", param->shape);
    }

    if (param->explode && param->in != MCE_IN_BODY) {
        mce_json_put_bool(out, "explode", true);
    }

    if (param->allow_reserved) {
        mce_json_put_bool(out, "allow_reserved", true);
    }

    mce_json_end_object(out);
}

static void
put_function(writer_t *writer, const mce_op_t *op)
{
    mce_buf_t *out = writer->out;
    mce_param_t param;

    mce_json_begin_object(out, NULL);
    begin_line(out, 3);
    mce_json_put_str(out, "name", op->name);
    begin_line(out, 3);
    mce_json_put_str(out, "method", op->method);
    mce_json_put_str(out, "path", op->path);
    mce_json_put_filled(out, "media_type", op->media_type);
    begin_line(out, 3);
    mce_json_put_str(out, "summary", op->summary);
    begin_line(out, 3);
    put_type(writer, "returns", op->returns);
    begin_line(out, 3);
    mce_json_begin_array(out, "parameters");

    for (size_t i = 0; mce_catalog_param(writer->catalog, op, i, &param); i++) {
        begin_line(out, 4);
        put_param(writer, &param);
    }

    mce_buf_puts(out, op->param_count ? "\n      ]\n    }" : "]\n    }");
}

void
mce_manifest_write(mce_buf_t *out, const mce_catalog_t *catalog,
                   mce_str_t report)
{
    writer_t writer = {out, catalog, MCE_BUF(out->max_bytes)};
    mce_catalog_info_t info = mce_catalog_info(catalog);
    mce_op_t op;

    mce_json_begin_object(out, NULL);
    begin_line(out, 1);
    mce_json_put_int(out, "version", MANIFEST_VERSION);
    begin_line(out, 1);
    mce_json_put_str(out, "module", info.module);
    begin_line(out, 1);
    mce_json_put_str(out, "title", info.title);
    begin_line(out, 1);
    mce_json_put_bool(out, "read_only", info.read_only);
    begin_line(out, 1);
    put_skipped(out, mce_json_get((mce_json_t){report}, "skipped"));
    begin_line(out, 1);
    mce_json_begin_array(out, "functions");

    for (size_t i = 0; mce_catalog_op(catalog, i, &op); i++) {
        begin_line(out, 2);
        put_function(&writer, &op);
    }

    mce_buf_puts(out, "\n  ]\n}\n");
    mce_buf_free(&writer.annotation);
}
