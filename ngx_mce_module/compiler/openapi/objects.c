/*
 * The keys of object types.  They are filled in from a queue, so that a long
 * chain of schemas costs no stack, and a cycle ends.
 */

#include "compiler/openapi/unit.h"

#define EXTENDS_MAX_DEPTH 64
#define PARTS_MAX         512

/* The schemas whose keys make up one object. */
typedef struct {
    mce_node_t *schemas[PARTS_MAX];
    bool optional[PARTS_MAX]; /* it is one alternative of several */
    size_t count;
} parts_t;

static void collect(mce_unit_t *unit, parts_t *parts, mce_node_t *schema,
                    bool optional, size_t depth);

static void
collect_list(mce_unit_t *unit, parts_t *parts, const mce_node_t *list,
             bool optional, size_t depth)
{
    for (const mce_entry_t *item = mce_node_items(list); item->value; item++) {
        collect(unit, parts, item->value, optional, depth + 1);
    }
}

static void
collect(mce_unit_t *unit, parts_t *parts, mce_node_t *schema, bool optional,
        size_t depth)
{
    if (!mce_node_is(schema, MCE_NODE_MAP) || schema->visit == unit->visit
        || depth == EXTENDS_MAX_DEPTH)
    {
        return;
    }

    schema->visit = unit->visit;

    if (mce_ref_of(schema) && mce_ref_follow(&unit->documents, schema)) {
        collect(unit, parts, mce_ref_step(&unit->documents, schema), optional,
                depth + 1);
    }

    collect_list(unit, parts, mce_node_get(schema, "allOf"), optional, depth);

    if (parts->count < PARTS_MAX) {
        parts->optional[parts->count] = optional;
        parts->schemas[parts->count++] = schema;
    }

    /* The alternatives of a parent with a discriminator are its children. */
    if (depth == 0 || optional || !mce_node_get(schema, "discriminator")) {
        collect_list(unit, parts, mce_node_get(schema, "oneOf"), true, depth);
        collect_list(unit, parts, mce_node_get(schema, "anyOf"), true, depth);
    }
}

static void
collect_all(mce_unit_t *unit, parts_t *parts, mce_node_t *schema)
{
    unit->visit++;
    parts->count = 0;
    collect(unit, parts, schema, false, 0);
}

bool
mce_object_has_keys(mce_unit_t *unit, mce_node_t *schema)
{
    parts_t parts;

    collect_all(unit, &parts, schema);

    for (size_t i = 0; i < parts.count; i++) {
        if (mce_node_members(mce_node_get(parts.schemas[i], "properties"))
                ->value) {
            return true;
        }
    }

    return false;
}

static mce_member_t *
find_key(const mce_draft_t *object, mce_str_t name)
{
    for (size_t i = 0; i < object->type.member_count; i++) {
        if (object->members[i].name.len == name.len
            && mce_str_eq(object->members[i].name, name))
        {
            return &object->members[i];
        }
    }

    return NULL;
}

static mce_member_t
read_key(mce_unit_t *unit, const mce_draft_t *object, const mce_entry_t *entry)
{
    mce_origin_t origin = {.parent = object->type.id, .word = entry->key};
    mce_node_t *schema = entry->value;
    mce_node_t *target = mce_ref_follow(&unit->documents, schema);

    return (mce_member_t){
        .name = entry->key,
        .description = mce_schema_description(unit, schema),
        .facts = mce_schema_facts(unit, schema),
        .type = mce_schema_type(unit, schema, origin),
        .read_only = mce_node_flag(mce_node_get(schema, "readOnly"), false)
                     || mce_node_flag(mce_node_get(target, "readOnly"), false),

        /* JSON Schema's draft 3 said so here, and some vendors still do. */
        .required = mce_node_flag(mce_node_get(schema, "required"), false),
    };
}

/* A later part refines a key; an alternative widens it. */
static void
merge_key(mce_unit_t *unit, const mce_draft_t *object, mce_member_t *known,
          const mce_member_t *key, bool optional)
{
    mce_origin_t origin = {.parent = object->type.id, .word = key->name};

    if (key->type != MCE_TYPE_ANY && key->type != known->type) {
        uint32_t both[] = {known->type, key->type};

        known->type = optional && known->type != MCE_TYPE_ANY
                          ? mce_types_union(unit, both, 2, origin)
                          : key->type;
    }

    if (key->description.len > 0 && !optional) {
        known->description = key->description;
    }
}

static void
add_keys(mce_unit_t *unit, mce_draft_t *object, const mce_node_t *properties,
         bool optional)
{
    bool first = object->type.member_count == 0;

    for (const mce_entry_t *entry = mce_node_members(properties); entry->value;
         entry++)
    {
        mce_member_t *known = first ? NULL : find_key(object, entry->key);

        if (entry->key.len > MCE_NAME_MAX_BYTES
            || object->type.member_count == MCE_TYPE_MAX_MEMBERS)
        {
            object->type.open = true;
            continue;
        }

        mce_member_t key = read_key(unit, object, entry);

        if (known != NULL) {
            merge_key(unit, object, known, &key, optional);

        } else {
            object->members[object->type.member_count++] = key;
        }
    }
}

static void
mark_required(mce_draft_t *object, const mce_node_t *names)
{
    for (const mce_entry_t *name = mce_node_items(names); name->value; name++) {
        mce_member_t *key = find_key(object, mce_node_text(name->value));

        if (key != NULL) {
            key->required = true;

        } else {
            object->type.open = true;
        }
    }
}

/*
 * If the schema does not say, assume no other keys: most descriptions list them
 * all.
 */
static bool
takes_other_keys(const mce_node_t *schema)
{
    const mce_node_t *others = mce_node_get(schema, "additionalProperties");

    return (others != NULL && mce_node_flag(others, true))
           || mce_node_get(schema, "patternProperties") != NULL;
}

static void
fill(mce_unit_t *unit, mce_draft_t *object)
{
    const mce_node_t *properties[PARTS_MAX];
    parts_t parts;
    size_t total = 0;

    collect_all(unit, &parts, object->schema);

    for (size_t i = 0; i < parts.count; i++) {
        properties[i] = mce_unit_get(unit, parts.schemas[i], "properties");

        if (mce_node_is(properties[i], MCE_NODE_MAP)) {
            total += properties[i]->count;
        }
    }

    object->type.description = mce_schema_description(unit, object->schema);
    object->members =
        mce_arena_array(unit->arena, MCE_MIN(total, MCE_TYPE_MAX_MEMBERS),
                        sizeof(*object->members));

    for (size_t i = 0; object->members != NULL && i < parts.count; i++) {
        add_keys(unit, object, properties[i], parts.optional[i]);
        object->type.open |= takes_other_keys(parts.schemas[i]);
    }

    for (size_t i = 0; i < parts.count; i++) {
        if (!parts.optional[i]) {
            mark_required(object, mce_node_get(parts.schemas[i], "required"));
        }
    }
}

void
mce_objects_fill(mce_unit_t *unit)
{
    while (unit->filled_count < unit->type_count && !unit->arena->failed) {
        mce_draft_t *draft = unit->types[unit->filled_count++];

        if (draft->type.kind == MCE_TYPE_OBJECT) {
            fill(unit, draft);
        }
    }
}
