/* The report of a compile, which compiler.h describes. */

#include "compiler/openapi/unit.h"

#define MAX_SCHEMES 32

static void
put_skipped(mce_unit_t *unit, mce_buf_t *out)
{
    mce_json_begin_array(out, "skipped");

    for (size_t i = 0; i < unit->operation_count; i++) {
        const mce_operation_t *operation = &unit->operations[i];

        if (operation->fault != NULL && !operation->withheld) {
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
    mce_json_put_filled(out, "scheme", scheme);
    mce_json_put_filled(out, "in", mce_unit_text(unit, node, "in"));
    mce_json_put_filled(out, "name", mce_unit_text(unit, node, "name"));
    mce_json_put_filled(out, "token_url", find_token_url(unit, node));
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
    mce_json_put_filled(out, "damage", unit->documents.damage);
    mce_json_end_object(out);
}
