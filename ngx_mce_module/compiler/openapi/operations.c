/* Finds the operations of a description, names them, and compiles each. */

#include "catalog/naming.h"
#include "compiler/core/prose.h"
#include "compiler/openapi/function_names.h"
#include "compiler/openapi/unit.h"

#define MAX_OPERATIONS   100000
#define MAX_TAGS         16
#define TAG_MAX_BYTES    100
#define METHOD_MAX_BYTES 32

static const char *const methods[] = {
    "GET",  "POST",    "PUT",   "PATCH", "DELETE",
    "HEAD", "OPTIONS", "TRACE", "QUERY",
};

static size_t
find_method(mce_str_t name)
{
    size_t i = 0;

    while (i < MCE_COUNT(methods) && !mce_str_is_nocase(name, methods[i])) {
        i++;
    }

    return i;
}

/* Serializers write null for what is absent, and PHP's writes []. */
static bool
is_blank(const mce_node_t *node)
{
    return node->kind == MCE_NODE_NULL
           || (node->kind == MCE_NODE_LIST && node->count == 0);
}

/* Makes a copy of "place" the current operation. */
static int
add_operation(mce_unit_t *unit, const mce_operation_t *place, mce_str_t method,
              mce_err_t *err)
{
    if (unit->operation_count == MAX_OPERATIONS) {
        return mce_fail(err, MCE_E_LIMIT,
                        "%s: a description may have at most %d operations",
                        mce_documents_place(&unit->documents, place->referrer),
                        MAX_OPERATIONS);
    }

    if (!mce_arena_push(unit->arena, unit->operations, unit->operation_count,
                        *place))
    {
        return mce_fail_memory(err);
    }

    mce_operation_t *operation = &unit->operations[unit->operation_count - 1];

    operation->op.method = method;
    operation->op.write =
        !mce_str_is(method, "GET") && !mce_str_is(method, "HEAD");
    operation->withheld =
        method.len > 0 && operation->op.write && unit->input->read_only;

    unit->current = operation;

    return MCE_OK;
}

/* The helper decides which of these are reads; they need only be compiled. */
void
mce_operations_release_reads(mce_unit_t *unit)
{
    for (size_t i = 0; i < unit->operation_count; i++) {
        mce_operation_t *operation = &unit->operations[i];
        mce_str_t globs = unit->input->reads;

        for (mce_str_t glob; operation->withheld
                             && mce_op_may_read(&operation->op)
                             && mce_str_next(&globs, ' ', &glob);)
        {
            operation->withheld = !mce_str_fits_glob(operation->op.name, glob);
        }
    }
}

static int
add_method(mce_unit_t *unit, const mce_operation_t *place, mce_str_t method,
           mce_node_t *entry, mce_err_t *err)
{
    if (add_operation(unit, place, method, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_node_t *node = mce_ref_follow(&unit->documents, entry);

    unit->current->node = node;

    if (node == NULL) {
        mce_unit_skip(unit, "%s", mce_unit_broken_ref(unit));

    } else if (node->kind != MCE_NODE_MAP) {
        mce_unit_skip(unit, "%s: it is not an Operation Object",
                      mce_documents_place(&unit->documents, node));

    } else if (!mce_str_is_token(method) || method.len > METHOD_MAX_BYTES
               || mce_str_is(method, "CONNECT"))
    {
        unit->current->op.method = MCE_STR_EMPTY;
        mce_unit_skip(unit, "its method cannot be sent");
    }

    return MCE_OK;
}

/* OpenAPI 3.2's methods beyond the fixed ones. */
static int
add_other_methods(mce_unit_t *unit, const mce_operation_t *place,
                  const mce_node_t *map, mce_err_t *err)
{
    for (const mce_entry_t *entry = mce_node_members(map); entry->value;
         entry++) {
        for (size_t at = 0; at < entry->key.len; at++) {
            mce_buf_putc(&unit->scratch, mce_to_upper(entry->key.data[at]));
        }

        if (add_method(unit, place, mce_unit_take(unit), entry->value, err)
            != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

/* Those of "item", but for any that "over" has too. */
static int
add_methods(mce_unit_t *unit, const mce_operation_t *place,
            const mce_node_t *item, const mce_node_t *over, mce_err_t *err)
{
    for (const mce_entry_t *entry = mce_node_members(item); entry->value;
         entry++) {
        size_t index = find_method(entry->key);
        int status = MCE_OK;

        if (is_blank(entry->value) || mce_node_find(over, entry->key) != NULL) {
            continue;
        }

        if (index < MCE_COUNT(methods)) {
            status = add_method(unit, place, mce_str(methods[index]),
                                entry->value, err);

        } else if (mce_str_is(entry->key, "additionalOperations")) {
            status = add_other_methods(unit, place, entry->value, err);
        }

        if (status != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
add_path(mce_unit_t *unit, const mce_entry_t *path, mce_err_t *err)
{
    mce_operation_t place = {
        .route = path->key,
        .referrer = path->value,
        .item = mce_ref_follow(&unit->documents, path->value),
    };

    if (place.item == NULL || place.item->kind != MCE_NODE_MAP) {
        if (add_operation(unit, &place, MCE_STR_EMPTY, err) != MCE_OK) {
            return MCE_ERROR;
        }

        mce_unit_skip(unit, "%s",
                      place.item ? "it is not a Path Item Object"
                                 : mce_unit_broken_ref(unit));

    } else if (place.item != place.referrer
               && add_methods(unit, &place, place.item, place.referrer, err)
                      != MCE_OK)
    {
        return MCE_ERROR;
    }

    return add_methods(unit, &place, place.referrer, NULL, err);
}

static int
add_paths(mce_unit_t *unit, const mce_node_t *paths, mce_err_t *err)
{
    for (const mce_entry_t *path = mce_node_members(paths); path->value; path++)
    {
        if (!mce_str_starts(path->key, "x-") && !is_blank(path->value)
            && add_path(unit, path, err) != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

mce_origin_t
mce_operation_origin(mce_unit_t *unit, mce_str_t word)
{
    mce_buf_append(&unit->scratch, unit->current->class_name);
    mce_name_class(&unit->scratch, word);

    return (mce_origin_t){.word = mce_unit_take(unit)};
}

mce_node_t *
mce_operation_inherited(mce_unit_t *unit, const char *key)
{
    mce_node_t *own = mce_node_find(unit->current->referrer, mce_str(key));

    return own ? own : mce_node_find(unit->current->item, mce_str(key));
}

static mce_str_t
read_text(mce_unit_t *unit, const char *key)
{
    mce_node_t *own = mce_node_find(unit->current->node, mce_str(key));

    return mce_node_text(mce_ref_follow(
        &unit->documents, own ? own : mce_operation_inherited(unit, key)));
}

static mce_str_t
read_tags(mce_unit_t *unit, const mce_node_t *tags)
{
    const mce_entry_t *items = mce_node_items(tags);

    for (size_t i = 0; i < MAX_TAGS && items[i].value != NULL; i++) {
        mce_str_t tag = mce_prose_line(
            unit->arena, mce_node_text(items[i].value), TAG_MAX_BYTES);

        mce_buf_puts(&unit->scratch, tag.len && unit->scratch.len ? "\n" : "");
        mce_buf_append(&unit->scratch, tag);
    }

    /* One tag, without the list around it. */
    mce_buf_append(
        &unit->scratch,
        mce_prose_line(unit->arena, mce_node_text(tags), TAG_MAX_BYTES));

    return mce_unit_take(unit);
}

static void
read_base_url(mce_unit_t *unit)
{
    mce_node_t *own = mce_unit_get(unit, unit->current->node, "servers");
    mce_str_t url = mce_servers_url(unit, own);

    if (url.len == 0) {
        url = mce_servers_url(unit, mce_operation_inherited(unit, "servers"));
    }

    /* Where only paths name servers, the first stands for the API. */
    if (url.len > 0 && !unit->has_servers) {
        unit->info.base_url = url;
        unit->has_servers = true;
    }

    if (!mce_str_eq(url, unit->info.base_url)) {
        unit->current->op.base_url = url;
    }
}

static void
compile_operation(mce_unit_t *unit)
{
    mce_op_t *op = &unit->current->op;
    const mce_node_t *node = unit->current->node;

    if (mce_parameters_compile(unit) != MCE_OK
        || mce_route_compile(unit) != MCE_OK
        || mce_body_compile(unit) != MCE_OK)
    {
        return;
    }

    mce_signature_compile(unit);
    mce_response_compile(unit);
    read_base_url(unit);

    op->summary = mce_prose_line(unit->arena, read_text(unit, "summary"),
                                 MCE_SUMMARY_MAX_BYTES);
    op->description = mce_prose_clean(
        unit->arena, read_text(unit, "description"), MCE_DETAILS_MAX_BYTES);
    op->tags = read_tags(unit, mce_node_get(node, "tags"));
    op->deprecated = mce_node_flag(mce_node_get(node, "deprecated"), false);
}

int
mce_operations_compile(mce_unit_t *unit, mce_err_t *err)
{
    if (add_paths(unit, mce_unit_get(unit, unit->root, "paths"), err) != MCE_OK
        || add_paths(unit, mce_unit_get(unit, unit->root, "x-ms-paths"), err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_functions_name(unit);
    mce_operations_release_reads(unit);

    unit->gathered = mce_arena_array(unit->arena, MCE_OP_MAX_PARAMS,
                                     sizeof(*unit->gathered));

    for (size_t i = 0; i < unit->operation_count; i++) {
        if (unit->documents.failed || unit->arena->failed) {
            break;
        }

        unit->current = &unit->operations[i];

        size_t damage_count = unit->documents.damage_count;

        if (unit->current->fault == NULL) {
            compile_operation(unit);
            mce_objects_fill(unit);
        }

        unit->undamaged_count +=
            unit->current->fault == NULL
            && unit->documents.damage_count == damage_count;
    }

    unit->current = NULL;

    return MCE_OK;
}
