/* What a compile tells people: its report, and manifest.json. */

#include "catalog/annotation.h"
#include "compiler/unit.h"

#define MANIFEST_VERSION 1
#define MAX_SCHEMES      32

/* Starts a line for the next member, which the JSON writer would not do. */
static void
begin_line(mce_buf_t *out, size_t depth)
{
    char last = (char) (out->len ? out->data[out->len - 1] : '[');

    mce_buf_puts(out, last == '[' || last == '{' ? "\n" : ",\n");
    mce_buf_append(out, mce_str_slice(MCE_STR("        "), 0, 2 * depth));
}

static void
put_unless_empty(mce_buf_t *out, const char *key, mce_str_t text)
{
    if (text.len > 0) {
        mce_json_put_str(out, key, text);
    }
}

static void
put_skipped(mce_unit_t *unit, mce_buf_t *out)
{
    mce_json_begin_array(out, "skipped");

    for (size_t i = 0; i < unit->operation_count; i++) {
        const mce_operation_t *operation = &unit->operations[i];

        if (operation->fault != NULL && !operation->withheld) {
            begin_line(out, 2);
            mce_json_begin_object(out, NULL);
            mce_unit_put_label(unit, out, operation);
            mce_json_put_text(out, "reason", operation->fault);
            mce_json_end_object(out);
        }
    }

    mce_json_end_array(out);
}

/* Swagger 2.0 has the URL in the scheme, and OpenAPI 3 in each flow. */
static mce_str_t
find_token_url(mce_unit_t *unit, const mce_node_t *scheme)
{
    const mce_node_t *flows = mce_node_get(scheme, "flows");
    mce_str_t url = mce_unit_text(
        unit, mce_node_get(flows, "clientCredentials"), "tokenUrl");

    for (const mce_entry_t *flow = mce_node_members(flows);
         flow->value && url.len == 0; flow++)
    {
        url = mce_unit_text(unit, flow->value, "tokenUrl");
    }

    return url.len ? url : mce_unit_text(unit, scheme, "tokenUrl");
}

static void
put_scheme(mce_unit_t *unit, mce_buf_t *out, const mce_node_t *node)
{
    mce_str_t type = mce_unit_text(unit, node, "type");
    mce_str_t scheme = mce_unit_text(unit, node, "scheme");

    /* As OpenAPI 3 says it. */
    if (mce_str_is(type, "basic")) {
        scheme = type;
        type = MCE_STR("http");
    }

    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "type", type);
    put_unless_empty(out, "scheme", scheme);
    put_unless_empty(out, "in", mce_unit_text(unit, node, "in"));
    put_unless_empty(out, "name", mce_unit_text(unit, node, "name"));
    put_unless_empty(out, "token_url", find_token_url(unit, node));
    mce_json_end_object(out);
}

static void
put_security(mce_unit_t *unit, mce_buf_t *out)
{
    const mce_node_t *components = mce_unit_get(unit, unit->root, "components");
    const mce_entry_t *schemes = mce_node_members(
        unit->swagger ? mce_unit_get(unit, unit->root, "securityDefinitions")
                      : mce_unit_get(unit, components, "securitySchemes"));

    mce_json_begin_array(out, "security");

    for (size_t i = 0; i < MAX_SCHEMES && schemes[i].value != NULL; i++) {
        const mce_node_t *node =
            mce_ref_follow(&unit->documents, schemes[i].value);

        if (mce_node_get(node, "type") != NULL) {
            put_scheme(unit, out, node);
        }
    }

    mce_json_end_array(out);
}

void
mce_report_write(mce_unit_t *unit, mce_buf_t *out)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "title", unit->info.title);
    mce_json_put_str(out, "base_url", unit->info.base_url);
    mce_json_put_int(out, "operations", (int64_t) unit->operation_count);
    mce_json_put_int(out, "functions", (int64_t) unit->info.op_count);
    put_skipped(unit, out);

    mce_json_begin_array(out, "repaired");
    mce_buf_append(out, mce_buf_str(&unit->repaired));
    mce_json_end_array(out);

    put_security(unit, out);
    put_unless_empty(out, "damage", unit->documents.damage);
    mce_json_end_object(out);
}

static void
put_type(mce_unit_t *unit, mce_buf_t *out, const mce_catalog_t *catalog,
         const char *key, uint32_t type)
{
    mce_annotator_t annotator = {.catalog = catalog};

    mce_annotation_append(&unit->scratch, &annotator, type);
    mce_json_put_str(out, key, mce_buf_str(&unit->scratch));
    mce_buf_truncate(&unit->scratch, 0);
}

/* Whatever is false, or the same as the name, is left out. */
static void
put_param(mce_unit_t *unit, mce_buf_t *out, const mce_catalog_t *catalog,
          const mce_param_t *param)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "name", param->name);
    mce_json_put_text(out, "in", mce_parameter_location(param->in));
    put_type(unit, out, catalog, "type", param->type);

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
        put_unless_empty(out, "media_type", param->media_type);
        put_unless_empty(out, "delimiters", param->delimiters);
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
put_function(mce_unit_t *unit, mce_buf_t *out, const mce_catalog_t *catalog,
             const mce_op_t *op)
{
    mce_param_t param;

    mce_json_begin_object(out, NULL);
    begin_line(out, 3);
    mce_json_put_str(out, "name", op->name);
    begin_line(out, 3);
    mce_json_put_str(out, "method", op->method);
    mce_json_put_str(out, "path", op->path);
    put_unless_empty(out, "media_type", op->media_type);
    begin_line(out, 3);
    mce_json_put_str(out, "summary", op->summary);
    begin_line(out, 3);
    put_type(unit, out, catalog, "returns", op->returns);
    begin_line(out, 3);
    mce_json_begin_array(out, "parameters");

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        begin_line(out, 4);
        put_param(unit, out, catalog, &param);
    }

    mce_buf_puts(out, op->param_count ? "\n      ]\n    }" : "]\n    }");
}

void
mce_manifest_write(mce_unit_t *unit, const mce_catalog_t *catalog,
                   mce_buf_t *out)
{
    mce_op_t op;

    mce_json_begin_object(out, NULL);
    begin_line(out, 1);
    mce_json_put_int(out, "version", MANIFEST_VERSION);
    begin_line(out, 1);
    mce_json_put_str(out, "module", unit->info.module);
    begin_line(out, 1);
    mce_json_put_str(out, "title", unit->info.title);
    begin_line(out, 1);
    mce_json_put_bool(out, "read_only", unit->info.read_only);
    begin_line(out, 1);
    put_skipped(unit, out);
    begin_line(out, 1);
    mce_json_begin_array(out, "functions");

    for (size_t i = 0; mce_catalog_op(catalog, i, &op); i++) {
        begin_line(out, 2);
        put_function(unit, out, catalog, &op);
    }

    mce_buf_puts(out, "\n  ]\n}\n");
}
