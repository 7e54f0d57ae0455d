#include "compiler/compiler.h"

#include "compiler/core/prose.h"
#include "compiler/graphql/fields.h"
#include "compiler/mcp/tools.h"
#include "compiler/openapi/unit.h"

#define ARENA_MAX_BYTES ((size_t) 2 << 30)

static int
read_version(mce_unit_t *unit, mce_err_t *err)
{
    const mce_node_t *root = unit->root;
    const char *place = mce_documents_place(&unit->documents, root);
    mce_str_t openapi = mce_unit_text(unit, root, "openapi");
    mce_str_t swagger = mce_unit_text(unit, root, "swagger");
    mce_str_t version = openapi.len ? openapi : swagger;
    bool has_paths =
        mce_node_is(mce_unit_get(unit, root, "paths"), MCE_NODE_MAP)
        || mce_node_get(root, "x-ms-paths") != NULL;

    if (version.len == 0 && !has_paths) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "%s: there is no \"openapi\" or \"swagger\" key, and "
                        "no \"paths\": this is not an OpenAPI description, or "
                        "it is truncated",
                        place);
    }

    if (version.len > 0 && version.data[0] != '2' && version.data[0] != '3') {
        return mce_fail(err, MCE_E_VALIDATION,
                        "%s: the version is not one that MCE reads: Swagger "
                        "2.0, or OpenAPI 3.0 to 3.2",
                        place);
    }

    if (!has_paths && mce_node_get(root, "webhooks") == NULL) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "%s: there are no \"paths\", and so no operations; "
                        "is the file truncated?",
                        place);
    }

    unit->swagger = version.len ? version.data[0] == '2'
                                : mce_node_get(root, "definitions") != NULL;

    return MCE_OK;
}

static void
read_info(mce_unit_t *unit)
{
    const mce_node_t *root = unit->root;
    const mce_node_t *info = mce_unit_get(unit, root, "info");

    unit->info = (mce_catalog_info_t){
        .module = unit->input->module,
        .title = mce_prose_line(unit->arena, mce_unit_text(unit, info, "title"),
                                MCE_SUMMARY_MAX_BYTES),
        .description = mce_prose_clean(unit->arena,
                                       mce_unit_text(unit, info, "description"),
                                       MCE_DETAILS_MAX_BYTES),
        .base_url = mce_servers_default_url(unit),
        .read_only = unit->input->read_only,
    };

    unit->has_servers =
        mce_servers_are_declared(unit) || mce_node_get(root, "host") != NULL;
}

static void
apply_texts(mce_unit_t *unit)
{
    mce_json_iter_t iter = mce_json_iter(unit->input->texts);
    mce_arena_t *arena = unit->arena;
    mce_json_t name;
    mce_json_t texts;

    while (mce_json_next(&iter, &name, &texts)) {
        size_t index = mce_table_get(&unit->names, mce_json_str(name, arena));
        mce_str_t summary = mce_json_get_str(texts, "summary", arena);
        mce_str_t details = mce_json_get_str(texts, "description", arena);

        if (index == MCE_NOT_FOUND) {
            continue;
        }

        mce_op_t *op = &unit->operations[index].op;

        if (summary.len > 0) {
            op->summary = mce_prose_line(arena, summary, MCE_SUMMARY_MAX_BYTES);
        }

        if (details.len > 0) {
            op->description =
                mce_prose_clean(arena, details, MCE_DETAILS_MAX_BYTES);
        }
    }
}

/* Better that the last good compile goes on serving than an empty one. */
static int
check_something_compiled(mce_unit_t *unit, mce_err_t *err)
{
    if (unit->undamaged_count > 0) {
        return MCE_OK;
    }

    if (unit->documents.damage.len > 0) {
        return mce_fail(err, MCE_E_VALIDATION, "%s",
                        unit->documents.damage.data);
    }

    if (unit->operation_count == 0) {
        return MCE_OK;
    }

    return mce_fail(
        err, MCE_E_VALIDATION,
        "%s: no operation can be compiled; the first because %s",
        mce_documents_place(&unit->documents, unit->operations[0].referrer),
        unit->operations[0].fault);
}

static int
read_openapi(mce_unit_t *unit, mce_err_t *err)
{
    unit->root = mce_documents_open(&unit->documents);

    if (unit->root == NULL || read_version(unit, err) != MCE_OK
        || mce_types_init(unit, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    read_info(unit);

    if (mce_operations_compile(unit, err) != MCE_OK || unit->documents.failed
        || mce_arena_check(unit->arena, "the description", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return check_something_compiled(unit, err);
}

/* Fills in the unit's operations and types. */
typedef int (*read_pt)(mce_unit_t *unit, mce_err_t *err);

static int
compile_unit(mce_unit_t *unit, read_pt read, mce_compile_output_t *output,
             mce_err_t *err)
{
    if (read(unit, err) != MCE_OK) {
        return MCE_ERROR;
    }

    apply_texts(unit);
    mce_types_name(unit);
    mce_pack_catalog(unit, &output->catalog);
    mce_report_write(unit, &output->report);

    if (mce_buf_check(&output->catalog, "the catalog", err) != MCE_OK
        || mce_buf_check(&output->report, "the report", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_arena_check(unit->arena, "the description", err);
}

static int
compile(const mce_compile_input_t *input, read_pt read,
        mce_compile_output_t *output, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_err_t fault;
    mce_unit_t unit = {
        .input = input,
        .arena = &arena,
        .documents = {.input = input, .arena = &arena, .err = &fault},
        .repaired = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES),
        .scratch = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES),
    };

    int status = compile_unit(&unit, read, output, err);

    mce_buf_free(&unit.repaired);
    mce_buf_free(&unit.scratch);

    /* Any other error is a result of this one. */
    if (unit.documents.failed) {
        *err = fault;
        return MCE_ERROR;
    }

    return status;
}

static const struct {
    mce_kind_t kind;
    read_pt read;
    mce_lower_pt lower; /* if it is to be rewritten as OpenAPI first */
} kinds[] = {
    {MCE_KIND_OPENAPI, read_openapi, NULL},
    {MCE_KIND_MCP, read_openapi, mce_tools_lower},
    {MCE_KIND_GRAPHQL, mce_graphql_compile, NULL},
};

typedef struct {
    const mce_compile_input_t *input;
    mce_lower_pt lower;
} lowering_t;

static int
load_lowered(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES);
    const lowering_t *lowering = data;
    const mce_compile_input_t *input = lowering->input;

    if (!mce_str_eq(location, input->location)) {
        return mce_fail(err, MCE_E_NOT_FOUND,
                        "this kind of description may refer to no other file");
    }

    if (input->load(input->load_data, location, &text, err) != MCE_OK
        || lowering->lower(out, mce_buf_str(&text), &arena, err) != MCE_OK
        || mce_arena_check(&arena, "the description", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_buf_check(out, "the description", err);
}

int
mce_compile(const mce_compile_input_t *input, mce_compile_output_t *output,
            mce_err_t *err)
{
    for (size_t i = 0; i < MCE_COUNT(kinds); i++) {
        if (kinds[i].kind != input->kind) {
            continue;
        }

        lowering_t lowering = {input, kinds[i].lower};
        mce_compile_input_t lowered = *input;

        /* Arguments go in the body, so none of them is a credential's place. */
        lowered.credentials = (mce_json_t){0};

        if (lowering.lower != NULL) {
            lowered.load = load_lowered;
            lowered.load_data = &lowering;
        }

        return compile(input->kind == MCE_KIND_OPENAPI ? input : &lowered,
                       kinds[i].read, output, err);
    }

    return mce_fail(err, MCE_E_VALIDATION,
                    "this version of MCE cannot compile that kind of server");
}
