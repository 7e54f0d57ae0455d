/*
 * From a Schema Object, of any version, to the nearest Python type.  Types
 * only guide the reader, so whatever is unclear becomes Any.
 */

#include "base/encode.h"
#include "compiler/openapi/unit.h"

#define SCHEMA_MAX_DEPTH 64

typedef struct {
    const char *name;
    mce_type_kind_t kind;
} type_name_t;

/* After the standard names come those that vendors write by mistake. */
static const type_name_t type_names[] = {
    {"string", MCE_TYPE_STR},   {"object", MCE_TYPE_MAP},
    {"integer", MCE_TYPE_INT},  {"array", MCE_TYPE_LIST},
    {"boolean", MCE_TYPE_BOOL}, {"number", MCE_TYPE_FLOAT},
    {"null", MCE_TYPE_NONE},    {"file", MCE_TYPE_BYTES},
    {"int", MCE_TYPE_INT},      {"long", MCE_TYPE_INT},
    {"float", MCE_TYPE_FLOAT},  {"double", MCE_TYPE_FLOAT},
    {"bool", MCE_TYPE_BOOL},
};

static uint32_t convert(mce_unit_t *unit, mce_node_t *schema,
                        mce_origin_t origin, size_t depth);

static mce_type_kind_t
kind_named(const mce_node_t *name)
{
    if (mce_node_is(name, MCE_NODE_NULL)) {
        return MCE_TYPE_NONE;
    }

    for (size_t i = 0; name != NULL && i < MCE_COUNT(type_names); i++) {
        if (mce_str_is_nocase(mce_node_text(name), type_names[i].name)) {
            return type_names[i].kind;
        }
    }

    return MCE_TYPE_ANY;
}

/* The name in "#/components/schemas/Pet", "common.yaml#/Pet" or "pet.yaml". */
static mce_str_t
component_name(mce_str_t ref)
{
    size_t hash = mce_str_find_char(ref, '#');
    bool whole_file = hash == MCE_NOT_FOUND || hash + 1 == ref.len;
    mce_str_t rest = whole_file ? ref : mce_str_slice(ref, hash + 1, ref.len);
    mce_str_t parent = MCE_STR_EMPTY;
    mce_str_t name = MCE_STR_EMPTY;
    mce_str_t token;

    while (mce_str_next(&rest, '/', &token)) {
        parent = name;
        name = token;
    }

    if (whole_file) {
        return mce_str_before(name, '.');
    }

    bool is_component = parent.len == 0 || mce_str_is(parent, "schemas")
                        || mce_str_is(parent, "definitions")
                        || mce_str_is(parent, "$defs");

    return is_component ? name : MCE_STR_EMPTY;
}

static uint32_t
from_reference(mce_unit_t *unit, mce_node_t *schema, mce_origin_t origin,
               size_t depth)
{
    if (mce_ref_follow(&unit->documents, schema) == NULL) {
        mce_unit_repair(unit, "%s, so that schema takes any value",
                        mce_unit_broken_ref(unit));
        return MCE_TYPE_ANY;
    }

    mce_node_t *target = mce_ref_step(&unit->documents, schema);

    if (!mce_node_is(target, MCE_NODE_MAP) || target->type != 0) {
        return convert(unit, target, origin, depth);
    }

    mce_percent_decode(&unit->scratch,
                       component_name(mce_ref_of(schema)->text));

    mce_str_t name = mce_unit_take(unit);
    size_t known_count = unit->type_count;

    if (name.len > 0) {
        origin = (mce_origin_t){.word = mce_types_component_word(unit, name)};
    }

    uint32_t id = convert(unit, target, origin, depth);
    mce_draft_t *draft = mce_types_not_none(unit, id);

    if (draft->type.id >= known_count && draft->component.len == 0) {
        draft->component = name;
    }

    return id;
}

/* MCE_TYPE_ANY for a value that Literal cannot hold. */
static mce_type_kind_t
value_kind(const mce_node_t *value, mce_type_kind_t declared)
{
    mce_str_t text = mce_node_text(value);
    mce_json_t number;
    mce_err_t ignored;

    if (value->kind == MCE_NODE_NULL || value->kind >= MCE_NODE_LIST) {
        return value->kind == MCE_NODE_NULL ? MCE_TYPE_NONE : MCE_TYPE_ANY;
    }

    if (value->kind == MCE_NODE_STRING || declared == MCE_TYPE_STR) {
        return MCE_TYPE_STR;
    }

    if (value->kind == MCE_NODE_BOOL) {
        return MCE_TYPE_BOOL;
    }

    for (size_t at = 0; at < text.len; at++) {
        if (!mce_is_digit(text.data[at]) && text.data[at] != '-') {
            return MCE_TYPE_ANY;
        }
    }

    return mce_json_parse(text, &number, &ignored) == MCE_OK ? MCE_TYPE_INT
                                                             : MCE_TYPE_ANY;
}

static uint32_t
from_values(mce_unit_t *unit, const mce_entry_t *items, size_t count,
            mce_type_kind_t declared, mce_origin_t origin)
{
    if (count > MCE_TYPE_MAX_MEMBERS) {
        return MCE_TYPE_ANY;
    }

    mce_member_t *values = mce_arena_array(unit->arena, count, sizeof(*values));
    size_t kept = 0;

    for (size_t i = 0; values != NULL && i < count; i++) {
        mce_type_kind_t kind = value_kind(items[i].value, declared);
        mce_str_t text = mce_node_text(items[i].value);

        if (kind == MCE_TYPE_ANY || text.len > MCE_NAME_MAX_BYTES) {
            return MCE_TYPE_ANY;
        }

        if (kind != MCE_TYPE_NONE) {
            values[kept++] = (mce_member_t){.name = text, .type = kind};
        }
    }

    if (kept == 0) {
        return MCE_TYPE_ANY;
    }

    uint32_t id = mce_types_literal(unit, values, kept, origin);

    return kept < count ? mce_types_or_none(unit, id) : id;
}

static uint32_t
from_enum(mce_unit_t *unit, const mce_node_t *schema, mce_type_kind_t declared,
          mce_origin_t origin)
{
    mce_node_t *values = mce_unit_get(unit, schema, "enum");
    mce_entry_t constant = {.value = mce_node_get(schema, "const")};

    if (constant.value != NULL) {
        return from_values(unit, &constant, 1, declared, origin);
    }

    if (mce_node_is(values, MCE_NODE_LIST)) {
        return from_values(unit, values->entries, values->count, declared,
                           origin);
    }

    return MCE_TYPE_ANY;
}

static uint32_t
from_choices(mce_unit_t *unit, const mce_node_t *choices, mce_origin_t origin,
             size_t depth)
{
    if (!mce_node_is(choices, MCE_NODE_LIST) || choices->count == 0) {
        return MCE_TYPE_ANY;
    }

    uint32_t *ids = mce_arena_array(unit->arena, choices->count, sizeof(*ids));

    if (ids == NULL) {
        return MCE_TYPE_ANY;
    }

    for (size_t i = 0; i < choices->count; i++) {
        ids[i] = convert(unit, choices->entries[i].value, origin, depth);
    }

    return mce_types_union(unit, ids, choices->count, origin);
}

/* Without keys to merge, the first part that says anything will do. */
static uint32_t
from_parts(mce_unit_t *unit, const mce_node_t *schema, mce_origin_t origin,
           size_t depth)
{
    const mce_node_t *parts = mce_node_get(schema, "allOf");
    uint32_t found = MCE_TYPE_ANY;

    for (const mce_entry_t *part = mce_node_items(parts); part->value; part++) {
        bool vague =
            found == MCE_TYPE_ANY || found == unit->types[MCE_TYPE_ANY]->map_of;

        if (vague) {
            uint32_t id = convert(unit, part->value, origin, depth);

            found = id == MCE_TYPE_ANY ? found : id;
        }
    }

    return found;
}

static uint32_t
from_kind(mce_unit_t *unit, const mce_node_t *schema, mce_type_kind_t kind,
          mce_origin_t origin, size_t depth)
{
    mce_origin_t inside = {origin.parent, origin.word, MCE_STR("Item")};

    if (kind == MCE_TYPE_LIST || kind == MCE_TYPE_MAP) {
        mce_node_t *held = kind == MCE_TYPE_LIST
                               ? mce_node_get(schema, "items")
                               : mce_node_get(schema, "additionalProperties");

        return mce_types_holder(unit, kind, convert(unit, held, inside, depth),
                                origin);
    }

    if ((kind == MCE_TYPE_STR || kind == MCE_TYPE_ANY)
        && (mce_str_is(mce_node_text(mce_node_get(schema, "format")), "binary")
            || (mce_str_is(
                    mce_node_text(mce_node_get(schema, "contentMediaType")),
                    "application/octet-stream")
                && mce_node_get(schema, "contentEncoding") == NULL)))
    {
        return MCE_TYPE_BYTES;
    }

    return kind;
}

static uint32_t
from_type_keyword(mce_unit_t *unit, const mce_node_t *schema,
                  mce_origin_t origin, size_t depth)
{
    const mce_node_t *type = mce_node_get(schema, "type");
    uint32_t ids[MCE_TYPE_UNION];
    size_t count = 0;

    for (const mce_entry_t *name = mce_node_items(type);
         name->value && count < MCE_COUNT(ids); name++)
    {
        ids[count++] =
            from_kind(unit, schema, kind_named(name->value), origin, depth);
    }

    if (count > 0) {
        return mce_types_union(unit, ids, count, origin);
    }

    mce_type_kind_t kind = kind_named(type);

    if (type == NULL && mce_node_get(schema, "items") != NULL) {
        kind = MCE_TYPE_LIST;

    } else if (type == NULL && mce_node_get(schema, "additionalProperties")) {
        kind = MCE_TYPE_MAP;
    }

    return from_kind(unit, schema, kind, origin, depth);
}

/* "allOf: [$ref]" beside a description is that other type, not a new one. */
static bool
is_new_object(mce_unit_t *unit, mce_node_t *schema, mce_node_t **same_as)
{
    size_t count = 0;

    if (mce_node_members(mce_node_get(schema, "properties"))->value != NULL) {
        return true;
    }

    for (const mce_entry_t *part =
             mce_node_items(mce_node_get(schema, "allOf"));
         part->value; part++)
    {
        if (mce_object_has_keys(unit, part->value)) {
            *same_as = part->value;
            count++;

        } else if (mce_node_get(part->value, "required") != NULL) {
            count += count > 0;
        }
    }

    return count > 1
           || (count == 1
               && (mce_node_get(schema, "required") != NULL
                   || mce_node_get(schema, "oneOf") != NULL
                   || mce_node_get(schema, "anyOf") != NULL));
}

static uint32_t
from_keywords(mce_unit_t *unit, mce_node_t *schema, mce_origin_t origin,
              size_t depth)
{
    mce_type_kind_t declared = kind_named(mce_node_get(schema, "type"));
    mce_node_t *same_as = NULL;

    if (declared == MCE_TYPE_LIST) {
        return from_kind(unit, schema, declared, origin, depth);
    }

    if (is_new_object(unit, schema, &same_as)) {
        return mce_types_object(unit, schema, origin);
    }

    if (same_as != NULL) {
        return convert(unit, same_as, origin, depth);
    }

    if (mce_ref_of(schema) != NULL) {
        return from_reference(unit, schema, origin, depth);
    }

    uint32_t id = from_enum(unit, schema, declared, origin);

    if (id == MCE_TYPE_ANY) {
        id = from_choices(unit, mce_node_get(schema, "oneOf"), origin, depth);
    }

    if (id == MCE_TYPE_ANY) {
        id = from_choices(unit, mce_node_get(schema, "anyOf"), origin, depth);
    }

    if (id == MCE_TYPE_ANY) {
        id = from_parts(unit, schema, origin, depth);
    }

    return id == MCE_TYPE_ANY ? from_type_keyword(unit, schema, origin, depth)
                              : id;
}

static bool
is_nullable(const mce_node_t *schema)
{
    for (const mce_entry_t *name = mce_node_items(mce_node_get(schema, "type"));
         name->value; name++)
    {
        if (kind_named(name->value) == MCE_TYPE_NONE) {
            return true;
        }
    }

    return mce_node_flag(mce_node_get(schema, "nullable"), false)
           || mce_node_flag(mce_node_get(schema, "x-nullable"), false);
}

static uint32_t
convert(mce_unit_t *unit, mce_node_t *schema, mce_origin_t origin, size_t depth)
{
    if (!mce_node_is(schema, MCE_NODE_MAP) || depth == SCHEMA_MAX_DEPTH) {
        return MCE_TYPE_ANY;
    }

    if (schema->type == 0) {
        /* A schema that holds itself, but not under a key, holds Any. */
        schema->type = MCE_TYPE_ANY + 1;

        uint32_t id = from_keywords(unit, schema, origin, depth + 1);

        schema->type =
            (is_nullable(schema) ? mce_types_or_none(unit, id) : id) + 1;
    }

    return schema->type - 1;
}

uint32_t
mce_schema_type(mce_unit_t *unit, mce_node_t *schema, mce_origin_t origin)
{
    return convert(unit, schema, origin, 0);
}
