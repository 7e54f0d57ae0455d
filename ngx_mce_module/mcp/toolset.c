#include "mcp/toolset.h"

#include <stdlib.h>

#include "base/text.h"
#include "base/utf8.h"
#include "catalog/render.h"
#include "mcp/guidance.h"

#define MAX_TOOLSET_BYTES     (64 << 20)
#define MAX_TOOL_BYTES        (1 << 20)
#define MAX_DESCRIPTION_BYTES 1500
#define MAX_SUMMARY_BYTES     400
#define MAX_TAGS              256
#define MAX_TAG_BYTES         60

typedef struct {
    const mce_compiled_server_t *server;
    mce_str_t name;
    mce_op_t op;
    mce_str_t json;
} direct_tool_t;

typedef struct {
    mce_str_t name;
    size_t count;
} tag_t;

struct mce_toolset_s {
    size_t references;
    mce_view_t *view;
    mce_arena_t arena;
    mce_str_t own_tools; /* the members of a JSON array */
    direct_tool_t *direct;
    size_t direct_count;
    mce_script_tool_t *scripts;
    size_t script_count;
    mce_str_t (*tags)[2]; /* by server, for readers and writers; on demand */
};

static void
put_description(mce_buf_t *out, const direct_tool_t *tool)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_TOOL_BYTES);
    const mce_op_t *op = &tool->op;

    mce_buf_printf(&text, "Calls %.*s.%.*s directly. %.*s",
                   MCE_STR_ARG(tool->server->module), MCE_STR_ARG(op->name),
                   MCE_STR_ARG(mce_utf8_head(op->summary, MAX_SUMMARY_BYTES)));

    if (!mce_str_eq(op->summary, op->description)) {
        mce_buf_puts(&text, "\n\n");
        mce_buf_append(&text,
                       mce_utf8_head(op->description, MAX_DESCRIPTION_BYTES));
    }

    mce_str_t whole = mce_str_trim(mce_buf_str(&text));

    mce_json_put_str(out, "description",
                     mce_utf8_head(whole, MAX_DESCRIPTION_BYTES));
}

static void
put_direct_tool(mce_buf_t *out, const direct_tool_t *tool)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_str(out, "name", tool->name);
    put_description(out, tool);
    mce_render_input_schema(out, "inputSchema", &tool->server->catalog,
                            &tool->op);

    mce_json_begin_object(out, "annotations");
    mce_json_put_bool(out, "readOnlyHint", !tool->op.write);
    mce_json_end_object(out);

    mce_json_end_object(out);
}

static int
add_direct_tool(mce_toolset_t *toolset, const mce_compiled_server_t *server,
                const mce_view_tool_t *entry, mce_err_t *err)
{
    mce_auto_buf mce_buf_t json = MCE_BUF(MAX_TOOL_BYTES);
    direct_tool_t tool = {.server = server, .name = entry->name};

    if (!mce_catalog_op(&server->catalog, entry->op_index, &tool.op)) {
        return MCE_OK;
    }

    put_direct_tool(&json, &tool);

    /* One tool that is too large must not make the whole list fail. */
    if (json.failed) {
        return MCE_OK;
    }

    tool.json = mce_arena_copy(&toolset->arena, mce_buf_str(&json));
    toolset->direct = mce_arena_grow(&toolset->arena, toolset->direct,
                                     toolset->direct_count, sizeof(tool));

    if (toolset->direct == NULL) {
        return mce_fail_memory(err);
    }

    toolset->direct[toolset->direct_count++] = tool;

    return MCE_OK;
}

static void
add_script_tools(mce_toolset_t *toolset)
{
    mce_json_t list = toolset->view->scripts;
    mce_json_iter_t iter = mce_json_iter(list);
    mce_arena_t *arena = &toolset->arena;

    toolset->scripts = mce_arena_array(arena, mce_json_count(list) + 1,
                                       sizeof(*toolset->scripts));

    for (mce_json_t entry;
         toolset->scripts && mce_json_next(&iter, NULL, &entry);) {
        mce_auto_buf mce_buf_t json = MCE_BUF(MAX_TOOL_BYTES);

        mce_guidance_put_script_tool(&json, entry);

        if (!json.failed && mce_json_is_unset(mce_json_get(entry, "error"))) {
            toolset->scripts[toolset->script_count++] = (mce_script_tool_t){
                .name = mce_json_str(mce_json_get(entry, "name"), arena),
                .needs = mce_json_str(mce_json_get(entry, "needs"), arena),
                .entry = entry,
                .parameters = mce_json_get(entry, "parameters"),
                .json = mce_arena_copy(arena, mce_buf_str(&json)),
            };
        }
    }
}

static int
prepare(mce_toolset_t *toolset, mce_err_t *err)
{
    mce_auto_buf mce_buf_t json = MCE_BUF(MAX_TOOL_BYTES);
    const mce_view_t *view = toolset->view;

    mce_guidance_put_tools(&json, view);

    if (json.failed) {
        return mce_fail_memory(err);
    }

    toolset->own_tools = mce_arena_copy(&toolset->arena, mce_buf_str(&json));
    toolset->tags = mce_arena_array(&toolset->arena, view->server_count,
                                    sizeof(*toolset->tags));

    for (size_t i = 0; i < view->server_count; i++) {
        const mce_compiled_server_t *server = &view->servers[i];

        for (size_t j = 0; j < server->tool_count; j++) {
            if (add_direct_tool(toolset, server, &server->tools[j], err)
                != MCE_OK) {
                return MCE_ERROR;
            }
        }
    }

    add_script_tools(toolset);

    return mce_arena_check(&toolset->arena, "the list of tools", err);
}

mce_toolset_t *
mce_toolset_new(mce_view_t *view, mce_err_t *err)
{
    mce_toolset_t *toolset = malloc(sizeof(*toolset));

    if (toolset == NULL) {
        mce_view_release(view);
        mce_err_set(err, MCE_E_INTERNAL, "out of memory");
        return NULL;
    }

    *toolset = (mce_toolset_t){
        .references = 1,
        .view = view,
        .arena = MCE_ARENA(MAX_TOOLSET_BYTES),
    };

    if (prepare(toolset, err) != MCE_OK) {
        mce_toolset_release(toolset);
        return NULL;
    }

    return toolset;
}

mce_toolset_t *
mce_toolset_retain(mce_toolset_t *toolset)
{
    toolset->references++;

    return toolset;
}

void
mce_toolset_release(mce_toolset_t *toolset)
{
    if (toolset != NULL && --toolset->references == 0) {
        mce_arena_free(&toolset->arena);
        mce_view_release(toolset->view);
        free(toolset);
    }
}

const mce_view_t *
mce_toolset_view(const mce_toolset_t *toolset)
{
    return toolset->view;
}

static bool
is_in_scope(const direct_tool_t *tool, mce_str_t scope)
{
    return mce_access_allows(mce_server_access(tool->server, scope),
                             tool->op.write);
}

static bool
covers(mce_str_t scope, mce_str_t needs)
{
    for (mce_str_t entry; mce_str_next(&needs, ',', &entry);) {
        mce_str_t module =
            mce_str_slice(entry, 0, mce_str_find_char(entry, ':'));

        if (mce_scope_access(scope, module) < mce_scope_access(entry, module)) {
            return false;
        }
    }

    return true;
}

void
mce_toolset_put_tools(mce_buf_t *out, const mce_toolset_t *toolset,
                      mce_str_t scope)
{
    mce_json_begin_array(out, "tools");
    mce_buf_append(out, toolset->own_tools);

    for (size_t i = 0; i < toolset->direct_count; i++) {
        if (is_in_scope(&toolset->direct[i], scope)) {
            mce_json_put_raw(out, NULL, toolset->direct[i].json);
        }
    }

    for (size_t i = 0; i < toolset->script_count; i++) {
        if (covers(scope, toolset->scripts[i].needs)) {
            mce_json_put_raw(out, NULL, toolset->scripts[i].json);
        }
    }

    mce_json_end_array(out);
}

const mce_script_tool_t *
mce_toolset_find_script(const mce_toolset_t *toolset, mce_str_t scope,
                        mce_str_t name)
{
    for (size_t i = 0; i < toolset->script_count; i++) {
        const mce_script_tool_t *tool = &toolset->scripts[i];

        if (mce_str_eq(tool->name, name) && covers(scope, tool->needs)) {
            return tool;
        }
    }

    return NULL;
}

const mce_compiled_server_t *
mce_toolset_find(const mce_toolset_t *toolset, mce_str_t scope, mce_str_t name,
                 mce_op_t *op)
{
    for (size_t i = 0; i < toolset->direct_count; i++) {
        const direct_tool_t *tool = &toolset->direct[i];

        if (mce_str_eq(tool->name, name) && is_in_scope(tool, scope)) {
            *op = tool->op;
            return tool->server;
        }
    }

    return NULL;
}

/* Newest first, since neighbouring operations tend to share a tag. */
static void
count_tag(tag_t tags[MAX_TAGS], size_t *count, mce_str_t name)
{
    for (size_t i = *count; i > 0; i--) {
        if (mce_str_eq(tags[i - 1].name, name)) {
            tags[i - 1].count++;
            return;
        }
    }

    if (*count < MAX_TAGS && name.len > 0) {
        tags[(*count)++] = (tag_t){name, 1};
    }
}

static int
compare_tags(const void *left, const void *right)
{
    const tag_t *a = left;
    const tag_t *b = right;

    if (a->count != b->count) {
        return a->count > b->count ? -1 : 1;
    }

    return mce_str_cmp(a->name, b->name);
}

/* For an API without tags: "customers" of /v1/customers/{id}. */
static mce_str_t
subject_of(mce_str_t path)
{
    mce_str_t segment;

    path = mce_str_slice(path, 0, mce_str_find_char(path, '?'));

    while (mce_str_next(&path, '/', &segment)) {
        bool is_version = segment.len > 1 && segment.data[0] == 'v'
                          && mce_is_digit(segment.data[1]);

        if (segment.len > 0 && !is_version && segment.data[0] != '{'
            && !mce_str_is(segment, "api"))
        {
            return segment;
        }
    }

    return MCE_STR_EMPTY;
}

static void
render_tags(mce_buf_t *out, const mce_catalog_t *catalog, mce_access_t access)
{
    tag_t tags[MAX_TAGS];
    size_t count = 0;
    mce_op_t op;

    for (size_t i = 0; mce_catalog_op(catalog, i, &op); i++) {
        mce_str_t names = op.tags.len ? op.tags : subject_of(op.path);
        mce_str_t name;

        while (mce_access_allows(access, op.write)
               && mce_str_next(&names, '\n', &name)) {
            count_tag(tags, &count, mce_utf8_head(name, MAX_TAG_BYTES));
        }
    }

    qsort(tags, count, sizeof(*tags), compare_tags);

    for (size_t i = 0; i < count; i++) {
        mce_buf_puts(out, i > 0 ? ", " : "");
        mce_text_append_inert(out, tags[i].name, false);
        mce_buf_printf(out, " (%zu)", tags[i].count);
    }
}

mce_str_t
mce_toolset_tags(mce_toolset_t *toolset, const mce_compiled_server_t *server,
                 mce_access_t access)
{
    mce_str_t *tags = &toolset->tags[server - toolset->view->servers]
                                    [access == MCE_ACCESS_WRITE];

    if (tags->data == NULL) {
        mce_auto_buf mce_buf_t text = MCE_BUF(MAX_TOOL_BYTES);

        render_tags(&text, &server->catalog, access);
        *tags = mce_arena_copy(&toolset->arena, mce_buf_str(&text));
    }

    return *tags;
}
