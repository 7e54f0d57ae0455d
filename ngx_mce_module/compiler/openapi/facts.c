/* What a reader wants to know of a value, besides its type. */

#include "compiler/core/prose.h"
#include "compiler/openapi/unit.h"

#define FACT_MAX_BYTES    60
#define EXAMPLE_MAX_BYTES 48

/* What "$ref", "allOf: [S]" or "anyOf: [S, null]" wraps; else the schema. */
static mce_node_t *
unwrap(mce_unit_t *unit, mce_node_t *schema)
{
    schema = mce_ref_follow(&unit->documents, schema);

    const mce_entry_t *parts = mce_node_items(mce_node_get(schema, "anyOf"));

    if (parts->value == NULL) {
        parts = mce_node_items(mce_node_get(schema, "allOf"));
    }

    if (parts[0].value != NULL
        && (parts[1].value == NULL
            || mce_str_is(mce_node_text(mce_node_get(parts[1].value, "type")),
                          "null")))
    {
        return mce_ref_follow(&unit->documents, parts[0].value);
    }

    return schema;
}

/* A keyword of the schema, or else of the nearest that it stands for. */
static mce_node_t *
inherited(mce_unit_t *unit, mce_node_t *schema, mce_str_t keyword)
{
    mce_node_t *value = mce_node_find(schema, keyword);

    if (value == NULL) {
        schema = mce_ref_follow(&unit->documents, schema);
        value = mce_node_find(schema, keyword);
    }

    return value ? value : mce_node_find(unwrap(unit, schema), keyword);
}

mce_str_t
mce_schema_description(mce_unit_t *unit, mce_node_t *schema)
{
    mce_node_t *text = inherited(unit, schema, MCE_STR("description"));

    return mce_prose_line(unit->arena,
                          mce_node_text(mce_ref_follow(&unit->documents, text)),
                          MCE_ITEM_TEXT_MAX_BYTES);
}

mce_str_t
mce_schema_pattern(mce_unit_t *unit, mce_node_t *schema)
{
    return mce_node_text(inherited(unit, schema, MCE_STR("pattern")));
}

static void
add_fact(mce_buf_t *out, const char *label, mce_str_t value)
{
    if (value.len > 0 && value.len <= FACT_MAX_BYTES) {
        mce_buf_puts(out, out->len ? ", " : "");
        mce_buf_puts(out, label);
        mce_buf_append(out, value);
    }
}

/* The size of a number, and bytes, show in the annotation or do not matter. */
static bool
is_telling_format(mce_str_t format)
{
    return !mce_str_starts(format, "int") && !mce_str_starts(format, "uint")
           && !mce_str_is(format, "float") && !mce_str_is(format, "double")
           && !mce_str_is(format, "binary");
}

mce_str_t
mce_schema_facts(mce_unit_t *unit, mce_node_t *schema)
{
    mce_node_t *target = unwrap(unit, schema);
    mce_str_t format = mce_node_text(mce_node_get(target, "format"));
    mce_node_t *preset = inherited(unit, schema, MCE_STR("default"));
    mce_buf_t *out = &unit->scratch;

    if (mce_node_flag(mce_node_get(schema, "deprecated"), false)) {
        add_fact(out, "", MCE_STR("deprecated"));
    }

    if (format.len > 0 && is_telling_format(format)) {
        add_fact(out, "",
                 mce_str_is(format, "byte") ? MCE_STR("Base64") : format);
    }

    add_fact(out, "min ", mce_node_text(mce_node_get(target, "minimum")));
    add_fact(out, "max ", mce_node_text(mce_node_get(target, "maximum")));
    add_fact(out, "default ", mce_node_text(preset));

    return mce_unit_take(unit);
}

/* A list in a schema; in a parameter, a map of Example Objects. */
static mce_node_t *
first_example(const mce_node_t *examples)
{
    if (mce_node_is(examples, MCE_NODE_LIST)) {
        return examples->entries->value;
    }

    /* A reference is not followed: no sample is worth loading a file for. */
    const mce_node_t *example = mce_node_members(examples)->value;
    mce_node_t *value = mce_node_get(example, "dataValue");

    return value ? value : mce_node_get(example, "value");
}

mce_str_t
mce_schema_example(mce_unit_t *unit, mce_node_t *holder, mce_node_t *schema)
{
    const mce_node_t *target = unwrap(unit, schema);
    const mce_node_t *candidates[] = {
        mce_node_get(holder, "example"),
        mce_node_get(holder, "x-example"),
        first_example(mce_node_get(holder, "examples")),
        mce_node_get(target, "example"),
        first_example(mce_node_get(target, "examples")),
        mce_node_get(target, "default"),
    };

    for (size_t i = 0; i < MCE_COUNT(candidates); i++) {
        mce_str_t text = mce_node_text(candidates[i]);

        if (text.len > 0 && text.len <= EXAMPLE_MAX_BYTES) {
            return text;
        }
    }

    return MCE_STR_EMPTY;
}
