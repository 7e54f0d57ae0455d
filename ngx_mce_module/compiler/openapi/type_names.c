/*
 * Names for types, in order of priority: those that scripts rely on (a
 * function's response and the objects directly in it), then the description's
 * own, then ones made from where a type stands.  Withheld functions take part,
 * so that a read-only server has the same names.
 */

#include "catalog/naming.h"
#include "compiler/openapi/unit.h"

#define MADE_NAME_MAX_BYTES 56

/* What generated code imports, and what Python keeps for itself. */
static const char *const reserved_names[] = {
    "Any", "False", "Literal", "None", "True", "TypedDict", "Union",
};

static mce_str_t
take_identifier(mce_unit_t *unit)
{
    mce_buf_truncate(&unit->scratch, MCE_NAME_MAX_BYTES);

    mce_str_t name = mce_unit_take(unit);

    if (name.len == 0 || mce_is_digit(name.data[0])) {
        return mce_arena_printf(unit->arena, "Model%.*s", MCE_STR_ARG(name));
    }

    return name;
}

mce_str_t
mce_types_component_word(mce_unit_t *unit, mce_str_t component)
{
    size_t start = component.len;
    size_t dots = 0;

    /* Of "io.k8s.api.core.v1.Pod", the last two parts tell enough. */
    while (start > 0 && (component.data[start - 1] != '.' || ++dots < 2)) {
        start--;
    }

    mce_name_class(&unit->scratch,
                   mce_str_slice(component, start, component.len));

    return take_identifier(unit);
}

/* The walk has a stack of its own: chains of objects can be very long. */
static void
mark_used(mce_unit_t *unit, uint32_t *stack, uint32_t id)
{
    size_t count = 0;

    if (!unit->types[id]->used) {
        unit->types[id]->used = true;
        stack[count++] = id;
    }

    while (count > 0) {
        const mce_draft_t *draft = unit->types[stack[--count]];

        for (size_t i = 0; i <= draft->type.member_count; i++) {
            id = i < draft->type.member_count ? draft->members[i].type
                                              : draft->type.item;

            if (!unit->types[id]->used) {
                unit->types[id]->used = true;
                stack[count++] = id;
            }
        }
    }
}

static void
mark_all_used(mce_unit_t *unit)
{
    uint32_t *stack =
        mce_arena_array(unit->arena, unit->type_count, sizeof(*stack));

    for (size_t i = 0; stack != NULL && i < unit->operation_count; i++) {
        const mce_operation_t *operation = &unit->operations[i];

        if (!mce_operation_is_compiled(operation)) {
            continue;
        }

        mark_used(unit, stack, operation->op.returns);

        for (size_t j = 0; j < operation->op.param_count; j++) {
            mark_used(unit, stack, operation->params[j].type);
        }
    }
}

static void
set_name(mce_unit_t *unit, mce_draft_t *draft, mce_str_t name)
{
    draft->type.name = name;

    if (draft->used) {
        mce_unit_add_symbol(unit, name, MCE_SYMBOL_TYPE, draft->type.id);
    }
}

/*
 * A type inside a component is named after the component, not after a function.
 */
static bool
is_best_name(const mce_unit_t *unit, const mce_draft_t *object, mce_str_t name)
{
    if (object->component.len > 0) {
        return mce_str_eq(object->origin.word, name);
    }

    return unit->types[object->origin.parent]->component.len == 0;
}

/* Takes the name in the scratch buffer, if it is free. */
static mce_str_t
add_promised_name(mce_unit_t *unit, mce_draft_t *object, bool withheld)
{
    mce_str_t name = mce_unit_take(unit);

    if (mce_table_get(&unit->names, name) != MCE_NOT_FOUND) {
        return name;
    }

    mce_table_add(&unit->names, unit->arena, name, object->type.id);

    if (object->type.name.len == 0 && is_best_name(unit, object, name)) {
        set_name(unit, object, name);

    } else if (!withheld) {
        mce_unit_add_symbol(unit, name, MCE_SYMBOL_TYPE, object->type.id);
    }

    return name;
}

/* Sets "stem" to the response's name.  NULL unless it is made of objects. */
static mce_draft_t *
name_response(mce_unit_t *unit, const mce_operation_t *operation,
              mce_str_t *stem)
{
    mce_draft_t *draft = mce_types_not_none(unit, operation->op.returns);
    bool is_list = draft->type.kind == MCE_TYPE_LIST;

    if (is_list) {
        draft = mce_types_not_none(unit, draft->type.item);
    }

    if (operation->fault != NULL || draft->type.kind != MCE_TYPE_OBJECT) {
        return NULL;
    }

    mce_buf_append(&unit->scratch, operation->class_name);
    mce_buf_puts(&unit->scratch, is_list ? "ResponseItem" : "Response");
    *stem = add_promised_name(unit, draft, operation->withheld);

    return draft;
}

static void
name_response_keys(mce_unit_t *unit, const mce_operation_t *operation)
{
    mce_str_t stem;
    const mce_draft_t *object = name_response(unit, operation, &stem);

    for (size_t i = 0; object != NULL && i < object->type.member_count; i++) {
        mce_draft_t *inner = mce_types_not_none(unit, object->members[i].type);

        if (inner->type.kind == MCE_TYPE_OBJECT) {
            mce_buf_append(&unit->scratch, stem);
            mce_name_pascal(&unit->scratch, object->members[i].name);
            add_promised_name(unit, inner, operation->withheld);
        }

        /* The Python MCE took such a response for a list of these. */
        if (inner->type.kind == MCE_TYPE_OBJECT
            && object->type.member_count == 1
            && mce_str_is(object->members[i].name, "items"))
        {
            mce_buf_append(&unit->scratch, stem);
            mce_buf_puts(&unit->scratch, "Item");
            add_promised_name(unit, inner, operation->withheld);
        }
    }
}

static void
name_component(mce_unit_t *unit, mce_draft_t *draft)
{
    mce_str_t name = mce_types_component_word(unit, draft->component);

    if (mce_table_get(&unit->names, name) != MCE_NOT_FOUND) {
        mce_name_class(&unit->scratch, draft->component);
        name = take_identifier(unit);
    }

    set_name(unit, draft,
             mce_unit_claim(unit, &unit->names, name, "", draft->type.id));
}

/* A parent is made before what is in it, and so has its name by now. */
static void
name_by_origin(mce_unit_t *unit, mce_draft_t *draft)
{
    const mce_origin_t *origin = &draft->origin;
    const mce_draft_t *parent = unit->types[origin->parent];

    /* Deep down, the path is left out rather than spelled at every use. */
    while (parent->type.name.len + origin->word.len > MADE_NAME_MAX_BYTES
           && parent->origin.parent != 0)
    {
        parent = unit->types[parent->origin.parent];
    }

    mce_buf_append(&unit->scratch, parent->type.name);
    mce_name_class(&unit->scratch, origin->word);
    mce_buf_append(&unit->scratch, origin->suffix);

    set_name(unit, draft,
             mce_unit_claim(unit, &unit->names, take_identifier(unit), "",
                            draft->type.id));
}

static bool
lacks_name(const mce_draft_t *draft)
{
    return draft->named && draft->type.name.len == 0;
}

void
mce_types_name(mce_unit_t *unit)
{
    mce_str_t stem;

    mark_all_used(unit);

    for (size_t i = 0; i < MCE_COUNT(reserved_names); i++) {
        mce_table_add(&unit->names, unit->arena, mce_str(reserved_names[i]), 0);
    }

    for (size_t i = 0; i < unit->operation_count; i++) {
        name_response(unit, &unit->operations[i], &stem);
    }

    for (size_t i = 0; i < unit->operation_count; i++) {
        name_response_keys(unit, &unit->operations[i]);
    }

    for (size_t i = 0; i < unit->type_count; i++) {
        if (lacks_name(unit->types[i]) && unit->types[i]->component.len > 0) {
            name_component(unit, unit->types[i]);
        }
    }

    for (size_t i = 0; i < unit->type_count; i++) {
        if (lacks_name(unit->types[i])) {
            name_by_origin(unit, unit->types[i]);
        }
    }
}
