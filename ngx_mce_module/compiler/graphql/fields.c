#include "compiler/graphql/fields.h"

#include "base/text.h"
#include "compiler/core/prose.h"
#include "compiler/graphql/types.h"
#include "compiler/openapi/function_names.h"

#define MAX_FIELDS 100000

#define SELECT_TEXT                                                            \
    "The fields to return, in GraphQL: \"id author { name }\". By default, "   \
    "the scalars; for a connection, its nodes' too."

static int
read_schema(mce_graphql_schema_t *schema, mce_buf_t *text, mce_err_t *err)
{
    if (mce_text_normalize(text, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_str_t content = mce_str_trim(mce_buf_str(text));

    if (!mce_str_starts(content, "{") && !mce_str_starts(content, "[")) {
        return mce_graphql_read_sdl(
            schema, mce_arena_copy(schema->arena, mce_buf_str(text)), err);
    }

    mce_node_store_t store = {.arena = schema->arena};
    const mce_node_t *root = mce_node_read_json(&store, text, err);

    /* A server's own description comes as a list of its answers. */
    if (mce_node_is(root, MCE_NODE_LIST) && root->count > 0) {
        root = root->entries[root->count - 1].value;
    }

    return root ? mce_graphql_read_introspection(schema, root, err) : MCE_ERROR;
}

/* Functions are named, and reported, by an "operationId". */
static mce_node_t *
make_node(mce_unit_t *unit, mce_str_t name)
{
    mce_node_store_t store = {.arena = unit->arena};
    mce_node_t *node = mce_node_new(&store, MCE_NODE_MAP, 0);
    mce_entry_t id = {MCE_STR("operationId"),
                      mce_node_new(&store, MCE_NODE_STRING, 0)};

    if (node == NULL || id.value == NULL) {
        return NULL;
    }

    id.value->text = name;

    return mce_node_fill(&store, node, &id, 1) ? node : NULL;
}

static void
add_operations(mce_unit_t *unit, mce_graphql_fields_t fields, bool write)
{
    for (size_t i = 0; i < fields.count; i++) {
        mce_str_t name = fields.items[i].name;
        mce_str_t path =
            mce_arena_printf(unit->arena, "/%.*s", MCE_STR_ARG(name));

        mce_arena_push(unit->arena, unit->operations, unit->operation_count,
                       (mce_operation_t){
                           .op = {.method = mce_str(write ? "POST" : "GET"),
                                  .path = path,
                                  .write = write},
                           .route = path,
                           .node = make_node(unit, name),
                           .withheld = write && unit->input->read_only,
                       });
    }
}

static void
add_select(mce_operation_t *operation)
{
    for (size_t i = 0; i < operation->op.param_count; i++) {
        if (mce_str_is(operation->params[i].name, "select")) {
            operation->params[i].name = MCE_STR("select_");
        }
    }

    operation->params[operation->op.param_count++] = (mce_param_t){
        .name = MCE_STR("select"),
        .wire_name = MCE_STR(MCE_GRAPHQL_SELECT),
        .description = MCE_STR(SELECT_TEXT),
        .type = MCE_TYPE_STR,
        .in = MCE_IN_QUERY,
        .style = MCE_STYLE_FORM,
    };
}

static void
compile_arguments(mce_unit_t *unit, const mce_graphql_schema_t *schema,
                  const mce_graphql_field_t *field)
{
    mce_operation_t *operation = unit->current;
    size_t count = field->arguments.count;
    mce_param_t *params =
        mce_arena_array(unit->arena, count + 1, sizeof(*params));

    if (params == NULL) {
        return;
    }

    for (size_t i = 0; i < count; i++) {
        const mce_graphql_field_t *argument = &field->arguments.items[i];
        mce_member_t member = mce_graphql_member(unit, schema, argument);

        params[i] = (mce_param_t){
            .wire_name = member.name,
            .description = member.description,
            .media_type = argument->type,
            .facts = member.facts,
            .type = member.type,
            .in = MCE_IN_QUERY,
            .style = MCE_STYLE_FORM,
            .required = member.required,
        };
    }

    operation->params = params;
    operation->op.param_count = count;
    mce_signature_compile(unit);

    /* The sorted copy has no space for one more. */
    operation->params =
        memmove(params, operation->params, count * sizeof(*params));

    if (mce_graphql_named(schema, field->type)->kind >= MCE_GRAPHQL_OBJECT) {
        add_select(operation);
    }
}

static void
compile_field(mce_unit_t *unit, const mce_graphql_schema_t *schema,
              const mce_graphql_field_t *field)
{
    mce_op_t *op = &unit->current->op;
    mce_str_t text = mce_str_trim(field->description);

    if (mce_graphql_leads_to_root(schema, field)) {
        mce_unit_skip(
            unit,
            "it returns the root of the schema, whose fields are functions already");
        return;
    }

    if (field->arguments.count >= MCE_OP_MAX_PARAMS) {
        mce_unit_skip(unit, "it has over %d arguments", MCE_OP_MAX_PARAMS - 1);
        return;
    }

    compile_arguments(unit, schema, field);

    op->returns = mce_graphql_member(unit, schema, field).type;
    op->deprecated = field->deprecated;
    op->description = mce_prose_clean(unit->arena, text, MCE_DETAILS_MAX_BYTES);
    op->summary = mce_prose_line(
        unit->arena,
        mce_str_slice(text, 0, mce_str_find(text, MCE_STR("\n\n"))),
        MCE_SUMMARY_MAX_BYTES);
    unit->undamaged_count++;
}

static int
compile_schema(mce_unit_t *unit, mce_graphql_schema_t *schema, mce_err_t *err)
{
    const mce_graphql_type_t *query =
        mce_graphql_named(schema, schema->roots[MCE_GRAPHQL_QUERY]);
    const mce_graphql_type_t *mutation =
        mce_graphql_named(schema, schema->roots[MCE_GRAPHQL_MUTATION]);

    if (query == NULL || query->kind != MCE_GRAPHQL_OBJECT) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the schema has no type Query; is it whole?");
    }

    if (schema->roots[MCE_GRAPHQL_MUTATION].len > 0
        && (mutation == NULL || mutation == query
            || mutation->kind != MCE_GRAPHQL_OBJECT))
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the schema's mutations have no type of their own");
    }

    mce_graphql_fields_t reads = query->fields;
    mce_graphql_fields_t writes =
        mutation ? mutation->fields : (mce_graphql_fields_t){0};

    if (reads.count + writes.count > MAX_FIELDS) {
        return mce_fail(err, MCE_E_LIMIT,
                        "Query and Mutation may have at most %d fields",
                        MAX_FIELDS);
    }

    add_operations(unit, reads, false);
    add_operations(unit, writes, true);
    mce_functions_name(unit);
    mce_operations_release_reads(unit);

    if (mce_graphql_add_types(unit, schema, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < reads.count + writes.count; i++) {
        unit->current = &unit->operations[i];
        compile_field(unit, schema,
                      i < reads.count ? &reads.items[i]
                                      : &writes.items[i - reads.count]);
    }

    unit->current = NULL;

    return unit->undamaged_count > 0
               ? MCE_OK
               : mce_fail(err, MCE_E_VALIDATION,
                          "no field of Query or Mutation can be compiled");
}

int
mce_graphql_compile(mce_unit_t *unit, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES);
    const mce_compile_input_t *input = unit->input;
    mce_graphql_schema_t schema = {.arena = unit->arena};

    if (input->load(input->load_data, input->location, &text, err) != MCE_OK
        || read_schema(&schema, &text, err) != MCE_OK
        || mce_types_init(unit, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    unit->info = (mce_catalog_info_t){
        .module = input->module,
        .description = mce_prose_clean(unit->arena, schema.description,
                                       MCE_DETAILS_MAX_BYTES),
        .read_only = input->read_only,
    };

    return compile_schema(unit, &schema, err);
}
