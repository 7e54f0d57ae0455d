#include "compiler/graphql/types.h"

#include "compiler/core/prose.h"

#define FACTS_MAX_BYTES 300

static const struct {
    const char *name;
    mce_type_kind_t kind;
} scalars[] = {
    {"String", MCE_TYPE_STR},   {"ID", MCE_TYPE_STR},
    {"Int", MCE_TYPE_INT},      {"Float", MCE_TYPE_FLOAT},
    {"Boolean", MCE_TYPE_BOOL},
};

static mce_str_t
bare_name(mce_str_t type)
{
    while (mce_str_starts(type, "[")) {
        type = mce_str_slice(type, 1, type.len);
    }

    return mce_str_before(mce_str_before(type, ']'), '!');
}

const mce_graphql_type_t *
mce_graphql_named(const mce_graphql_schema_t *schema, mce_str_t type)
{
    const mce_graphql_type_t *found = mce_graphql_find(schema, bare_name(type));

    return found != NULL && found->defined ? found : NULL;
}

static bool
is_root(const mce_graphql_schema_t *schema, mce_str_t name)
{
    for (size_t i = 0; i < MCE_GRAPHQL_ROOT_COUNT; i++) {
        if (mce_str_eq(schema->roots[i], name)) {
            return true;
        }
    }

    return false;
}

bool
mce_graphql_leads_to_root(const mce_graphql_schema_t *schema,
                          const mce_graphql_field_t *field)
{
    return is_root(schema, bare_name(field->type));
}

static bool
is_required(const mce_graphql_field_t *field)
{
    return mce_str_ends(field->type, "!") && field->fallback.len == 0;
}

static uint32_t
type_id(mce_unit_t *unit, mce_str_t type, uint32_t innermost)
{
    mce_str_t bare = mce_str_strip(type, '!');
    uint32_t id = innermost;

    if (mce_str_starts(bare, "[")) {
        id = mce_types_holder(
            unit, MCE_TYPE_LIST,
            type_id(unit, mce_str_slice(bare, 1, bare.len - 1), innermost),
            (mce_origin_t){0});
    }

    return bare.len < type.len ? id : mce_types_or_none(unit, id);
}

static void
begin_fact(mce_buf_t *out, const char *words)
{
    mce_buf_puts(out, out->len > 0 ? "; " : "");
    mce_buf_puts(out, words);
}

static void
put_arguments(mce_buf_t *out, mce_graphql_fields_t arguments, bool required)
{
    size_t count = 0;

    for (size_t i = 0; i < arguments.count && out->len < FACTS_MAX_BYTES; i++) {
        const mce_graphql_field_t *argument = &arguments.items[i];

        if (is_required(argument) != required) {
            continue;
        }

        if (count++ == 0) {
            begin_fact(out, required ? MCE_GRAPHQL_NEEDS : "takes ");
        }

        mce_buf_puts(out, count > 1 ? ", " : "");
        mce_buf_append(out, argument->name);
        mce_buf_puts(out, ": ");
        mce_buf_append(out, argument->type);
    }
}

mce_member_t
mce_graphql_member(mce_unit_t *unit, const mce_graphql_schema_t *schema,
                   const mce_graphql_field_t *field)
{
    const mce_graphql_type_t *named = mce_graphql_named(schema, field->type);
    mce_buf_t *facts = &unit->scratch;

    mce_buf_puts(facts, field->deprecated ? MCE_GRAPHQL_DEPRECATED : "");
    put_arguments(facts, field->arguments, true);
    put_arguments(facts, field->arguments, false);

    if (named->id == MCE_TYPE_ANY) {
        begin_fact(facts, "");
        mce_buf_append(facts, named->name);
    }

    if (field->fallback.len > 0) {
        begin_fact(facts, "default ");
        mce_buf_append(facts, mce_prose_line(unit->arena, field->fallback,
                                             FACTS_MAX_BYTES));
    }

    return (mce_member_t){
        .name = field->name,
        .description = mce_prose_clean(unit->arena, field->description,
                                       MCE_ITEM_TEXT_MAX_BYTES),
        .facts = mce_unit_take(unit),
        .type = type_id(unit, field->type, named->id),
        .required = is_required(field),
    };
}

static uint32_t
add_literal(mce_unit_t *unit, mce_graphql_fields_t names, mce_origin_t origin)
{
    mce_member_t *values =
        mce_arena_array(unit->arena, names.count + 1, sizeof(*values));

    if (values == NULL || names.count == 0
        || names.count > MCE_TYPE_MAX_MEMBERS) {
        return MCE_TYPE_STR;
    }

    for (size_t i = 0; i < names.count; i++) {
        values[i] =
            (mce_member_t){.name = names.items[i].name, .type = MCE_TYPE_STR};
    }

    return mce_types_literal(unit, values, names.count, origin);
}

/* Each keeps its name, since a selection may use it: "... on User". */
static void
declare(mce_unit_t *unit, mce_graphql_type_t *type)
{
    type->id = type->kind == MCE_GRAPHQL_ENUM
                   ? add_literal(unit, type->fields, (mce_origin_t){0})
                   : mce_types_object(unit, NULL, (mce_origin_t){0});

    if (type->id <= MCE_TYPE_BYTES) {
        return;
    }

    mce_draft_t *draft = unit->types[type->id];

    draft->named = true;
    draft->width = 0;
    draft->type.name = mce_arena_printf(unit->arena, "%s%.*s",
                                        mce_graphql_type_prefix(type->name),
                                        MCE_STR_ARG(type->name));
    draft->type.description = mce_prose_clean(unit->arena, type->description,
                                              MCE_ITEM_TEXT_MAX_BYTES);

    mce_table_add(&unit->names, unit->arena, draft->type.name, type->id);
    mce_unit_add_symbol(unit, draft->type.name, MCE_SYMBOL_TYPE, type->id);
}

static void
fill(mce_unit_t *unit, const mce_graphql_schema_t *schema,
     const mce_graphql_type_t *type)
{
    mce_member_t *members =
        mce_arena_array(unit->arena, type->fields.count + 1, sizeof(*members));
    mce_draft_t *draft = unit->types[type->id];
    size_t count = 0;

    if (members == NULL) {
        return;
    }

    if (type->kind >= MCE_GRAPHQL_INTERFACE) {
        members[count++] = (mce_member_t){
            .name = MCE_STR("__typename"),
            .description =
                MCE_STR("Select its fields with: ... on Name { fields }"),
            .type = add_literal(unit, type->possible,
                                (mce_origin_t){.parent = type->id,
                                               .word = MCE_STR("Typename")}),
        };
    }

    for (size_t i = 0; i < type->fields.count; i++) {
        if (!mce_graphql_leads_to_root(schema, &type->fields.items[i])) {
            members[count] =
                mce_graphql_member(unit, schema, &type->fields.items[i]);

            /* A reply has only what was selected. */
            members[count++].required &= type->kind == MCE_GRAPHQL_INPUT;
        }
    }

    draft->members = members;
    draft->type.member_count = count;
}

static int
check_fields(const mce_graphql_schema_t *schema, mce_graphql_fields_t fields,
             mce_err_t *err)
{
    for (size_t i = 0; i < fields.count; i++) {
        const mce_graphql_field_t *field = &fields.items[i];

        if (mce_graphql_named(schema, field->type) == NULL) {
            return mce_fail(
                err, MCE_E_VALIDATION,
                "%.*s has the type %.*s, which is not defined; is the schema whole?",
                MCE_STR_ARG(field->name), MCE_STR_ARG(field->type));
        }

        if (check_fields(schema, field->arguments, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
check(const mce_graphql_schema_t *schema, const mce_graphql_type_t *type,
      mce_err_t *err)
{
    if (type->kind == MCE_GRAPHQL_ENUM) {
        return MCE_OK;
    }

    if (type->fields.count >= MCE_TYPE_MAX_MEMBERS
        && !is_root(schema, type->name)) {
        return mce_fail(err, MCE_E_LIMIT, "a type may have at most %d fields",
                        MCE_TYPE_MAX_MEMBERS - 1);
    }

    return check_fields(schema, type->fields, err);
}

int
mce_graphql_add_types(mce_unit_t *unit, mce_graphql_schema_t *schema,
                      mce_err_t *err)
{
    for (size_t i = 0; i < MCE_COUNT(scalars); i++) {
        mce_graphql_type_t *type =
            mce_graphql_mention(schema, mce_str(scalars[i].name));

        if (type != NULL) {
            *type = (mce_graphql_type_t){
                .name = type->name, .defined = true, .id = scalars[i].kind};
        }
    }

    for (size_t i = 0; i < schema->type_count; i++) {
        mce_graphql_type_t *type = schema->types[i];

        if (check(schema, type, err) != MCE_OK) {
            return mce_wrap(err, "%.*s", MCE_STR_ARG(type->name));
        }

        if (type->kind != MCE_GRAPHQL_SCALAR && !is_root(schema, type->name)
            && !mce_str_starts(type->name, "__"))
        {
            declare(unit, type);
        }
    }

    for (size_t i = 0; i < schema->type_count && !unit->arena->failed; i++) {
        if (schema->types[i]->id > MCE_TYPE_BYTES
            && schema->types[i]->kind != MCE_GRAPHQL_ENUM)
        {
            fill(unit, schema, schema->types[i]);
        }
    }

    /* A fragment can reach a type that no function returns. */
    for (size_t i = 0; i < unit->type_count; i++) {
        unit->types[i]->used = true;
    }

    return mce_arena_check(unit->arena, "the schema", err);
}
