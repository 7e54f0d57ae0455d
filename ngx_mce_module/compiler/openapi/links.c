/*
 * Link Objects: which arguments of other functions a response supplies.  They
 * only guide search, so a flawed one is ignored, and none loads a document.
 */

#include "base/encode.h"
#include "compiler/openapi/unit.h"

#define MAX_LINKS       64 /* of one response */
#define LINKS_MAX_BYTES 4000

/* The operation as an operationRef has it: "#/paths/~1pets~1{id}/get". */
static mce_str_t
pointer_of(mce_unit_t *unit, const mce_operation_t *operation)
{
    mce_buf_t *out = &unit->scratch;

    mce_buf_puts(out, "#/paths/");

    for (size_t i = 0; i < operation->route.len; i++) {
        char c = operation->route.data[i];

        mce_buf_append(out, c == '/'   ? MCE_STR("~1")
                            : c == '~' ? MCE_STR("~0")
                                       : (mce_str_t){&c, 1});
    }

    mce_buf_putc(out, '/');

    for (size_t i = 0; i < operation->op.method.len; i++) {
        mce_buf_putc(out, mce_to_lower(operation->op.method.data[i]));
    }

    return mce_unit_take(unit);
}

static void
list_targets(mce_unit_t *unit)
{
    for (size_t i = 0; i < unit->operation_count; i++) {
        const mce_operation_t *operation = &unit->operations[i];
        mce_str_t id =
            mce_node_text(mce_node_get(operation->node, "operationId"));

        mce_table_add(&unit->link_targets, unit->arena,
                      pointer_of(unit, operation), i);

        if (id.len > 0) {
            mce_table_add(&unit->link_targets, unit->arena, id, i);
        }
    }
}

static size_t
find_target(mce_unit_t *unit, const mce_node_t *link)
{
    mce_str_t id = mce_node_text(mce_node_get(link, "operationId"));

    if (id.len == 0) {
        mce_percent_decode(&unit->scratch,
                           mce_node_text(mce_node_get(link, "operationRef")));
        id = mce_unit_take(unit);
    }

    return mce_table_get(&unit->link_targets, id);
}

/* The link itself, or the one of the description's components that it names. */
static const mce_node_t *
resolve(const mce_unit_t *unit, const mce_node_t *link)
{
    static const char prefix[] = "#/components/links/";
    mce_str_t ref = mce_node_text(mce_ref_of(link));

    if (!mce_str_starts(ref, prefix)) {
        return link;
    }

    return mce_node_find(
        mce_node_get(mce_node_get(unit->root, "components"), "links"),
        mce_str_slice(ref, sizeof(prefix) - 1, ref.len));
}

/* "path.id" is the parameter "id". */
static mce_str_t
without_location(mce_str_t name)
{
    bool located =
        mce_str_starts(name, "path.") || mce_str_starts(name, "query.")
        || mce_str_starts(name, "header.") || mce_str_starts(name, "cookie.");

    return located
               ? mce_str_slice(name, mce_str_find_char(name, '.') + 1, name.len)
               : name;
}

mce_str_t
mce_links_list(mce_unit_t *unit, const mce_node_t *response)
{
    const mce_entry_t *links =
        mce_node_members(mce_node_get(response, "links"));

    if (links->value == NULL) {
        return MCE_STR_EMPTY;
    }

    if (unit->link_targets.count == 0) {
        list_targets(unit);
    }

    mce_auto_buf mce_buf_t lines = MCE_BUF(LINKS_MAX_BYTES);

    for (size_t i = 0; i < MAX_LINKS && links[i].value != NULL; i++) {
        const mce_node_t *link = resolve(unit, links[i].value);
        size_t target = find_target(unit, link);

        for (const mce_entry_t *param =
                 mce_node_members(mce_node_get(link, "parameters"));
             target != MCE_NOT_FOUND && param->value != NULL; param++)
        {
            if (mce_str_starts(mce_node_text(param->value), "$response.")) {
                mce_buf_printf(&lines, "%.*s %.*s\n",
                               MCE_STR_ARG(unit->operations[target].op.name),
                               MCE_STR_ARG(without_location(param->key)));
            }
        }
    }

    return mce_arena_copy(unit->arena, mce_buf_str(&lines));
}
