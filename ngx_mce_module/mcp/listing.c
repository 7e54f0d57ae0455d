/*
 * list_servers.  A cursor is "<server>:<operation's index>" within a server,
 * and ":<number of servers shown>" in the overview.
 */

#include "mcp/discovery.h"

#include "base/text.h"
#include "mcp/guidance.h"
#include "mcp/rpc.h"

#define FOOTER_BYTES    400
#define BODY_BYTES      (MCE_LISTING_MAX_BYTES - FOOTER_BYTES)
#define MAX_TITLE_BYTES 100
#define MIN_TAGS_BYTES  100
#define MAX_TAGS_BYTES  1500
#define MIN_LINE_BYTES  8

#define USAGE "{}, or \"server\" and the \"cursor\" from the last page"

static size_t
count_functions(const mce_compiled_server_t *server, mce_access_t access)
{
    mce_catalog_info_t info = mce_catalog_info(&server->catalog);

    return access == MCE_ACCESS_WRITE ? info.op_count : info.read_count;
}

static void
append_tags(mce_buf_t *text, mce_str_t tags, size_t max_bytes)
{
    mce_str_t shown = mce_str_slice(tags, 0, max_bytes);

    while (shown.len > 0 && shown.len < tags.len && !mce_str_ends(shown, ")")) {
        shown.len--;
    }

    if (shown.len > 0) {
        mce_buf_printf(text, "Tags: %.*s%s\n", MCE_STR_ARG(shown),
                       shown.len < tags.len ? ", ..." : "");
    }
}

static bool
add_summary(mce_tool_call_t *call, mce_buf_t *page,
            const mce_compiled_server_t *server, size_t tags_bytes)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_LISTING_MAX_BYTES);
    mce_access_t access = mce_server_access(server, call->scope);
    mce_str_t title = mce_catalog_info(&server->catalog).title;
    size_t count = count_functions(server, access);

    mce_buf_printf(&text, "%s# %.*s: %zu function%s%s%s", page->len ? "\n" : "",
                   MCE_STR_ARG(server->module), count, count == 1 ? "" : "s",
                   access == MCE_ACCESS_READ ? ", read-only" : "",
                   title.len ? " - " : "");
    mce_text_append_inert(&text, mce_utf8_head(title, MAX_TITLE_BYTES), false);
    mce_buf_putc(&text, '\n');

    append_tags(&text, mce_toolset_tags(call->toolset, server, access),
                tags_bytes);

    if (server->skills.len > 0) {
        mce_buf_printf(&text, "Guide: the resource " MCE_SKILLS_SCHEME "%.*s\n",
                       MCE_STR_ARG(server->module));
    }

    return mce_page_add(page, mce_buf_str(&text), BODY_BYTES);
}

/* What each of so many servers may spend on its tags. */
static size_t
share_tags(size_t count)
{
    return MCE_MAX(MCE_MIN(BODY_BYTES / 2 / count, MAX_TAGS_BYTES),
                   MIN_TAGS_BYTES);
}

void
mce_page_add_summaries(mce_tool_call_t *call, mce_buf_t *page,
                       const mce_compiled_server_t *only)
{
    const mce_view_t *view = mce_toolset_view(call->toolset);

    for (size_t i = 0; i < view->server_count; i++) {
        const mce_compiled_server_t *server = &view->servers[i];

        if ((only == NULL || only == server)
            && mce_server_access(server, call->scope) != MCE_ACCESS_NONE
            && !add_summary(call, page, server,
                            share_tags(only ? 1 : view->server_count)))
        {
            return;
        }
    }
}

/* Returns the index of the first that did not fit, or MCE_NOT_FOUND. */
static size_t
add_functions(mce_tool_call_t *call, mce_buf_t *page,
              const mce_compiled_server_t *server, size_t first,
              size_t max_bytes)
{
    mce_access_t access = mce_server_access(server, call->scope);
    mce_op_t op;

    for (size_t i = first; mce_catalog_op(&server->catalog, i, &op); i++) {
        if (mce_access_allows(access, op.write)
            && !mce_page_add_function(page, server, &op, max_bytes))
        {
            return i;
        }
    }

    return MCE_NOT_FOUND;
}

/* All of a server's functions if "spare" bytes hold them, or else none. */
static bool
add_all_functions(mce_tool_call_t *call, mce_buf_t *page,
                  const mce_compiled_server_t *server, size_t *spare)
{
    mce_access_t access = mce_server_access(server, call->scope);
    size_t before = page->len;

    if (count_functions(server, access) > *spare / MIN_LINE_BYTES
        || add_functions(call, page, server, 0, before + *spare)
               != MCE_NOT_FOUND)
    {
        mce_buf_truncate(page, before);
        return false;
    }

    *spare -= page->len - before;

    return true;
}

static void
add_cursor(mce_buf_t *page, mce_str_t module, size_t position)
{
    mce_buf_puts(page, "\\nMore: list_servers(cursor=\\\"");
    mce_json_escape(page, module);
    mce_buf_printf(page, ":%zu\\\"). search_functions is quicker.", position);
}

static void
list_one(mce_tool_call_t *call, mce_buf_t *page,
         const mce_compiled_server_t *server, size_t first)
{
    add_summary(call, page, server, first == 0 ? MAX_TAGS_BYTES : 0);

    size_t next = add_functions(call, page, server, first, BODY_BYTES);

    if (next != MCE_NOT_FOUND) {
        add_cursor(page, server->module, next);
    }
}

/* The summaries come first in the budget; functions get what they leave. */
static void
list_all(mce_tool_call_t *call, mce_buf_t *page,
         const mce_compiled_server_t **servers, size_t first, size_t count)
{
    size_t tags_bytes = share_tags(count);
    size_t end = first;
    bool complete = true;

    while (end < count && add_summary(call, page, servers[end], tags_bytes)) {
        end++;
    }

    size_t spare = BODY_BYTES - page->len;

    mce_buf_truncate(page, 0);

    for (size_t i = first; i < end; i++) {
        add_summary(call, page, servers[i], tags_bytes);
        complete &= add_all_functions(call, page, servers[i], &spare);
    }

    if (!complete) {
        mce_buf_puts(page, "\\nFor functions that are not shown, use "
                           "search_functions, or list_servers with `server`.");
    }

    if (end < count) {
        add_cursor(page, MCE_STR_EMPTY, end);
    }
}

static int
fail_cursor(mce_err_t *err)
{
    return mce_fail(err, MCE_E_VALIDATION,
                    "this \"cursor\" is not from that listing, or is out of "
                    "date; leave it out to start again");
}

static int
list_overview(mce_tool_call_t *call, mce_buf_t *page, size_t first,
              mce_err_t *err)
{
    const mce_view_t *view = mce_toolset_view(call->toolset);
    const mce_compiled_server_t **servers = mce_arena_array(
        call->arena, view->server_count, sizeof(mce_compiled_server_t *));
    size_t count = 0;

    if (servers == NULL) {
        return mce_fail_memory(err);
    }

    for (size_t i = 0; i < view->server_count; i++) {
        if (mce_server_access(&view->servers[i], call->scope)
            != MCE_ACCESS_NONE) {
            servers[count++] = &view->servers[i];
        }
    }

    if (first < count) {
        list_all(call, page, servers, first, count);
        return MCE_OK;
    }

    if (first > 0) {
        return fail_cursor(err);
    }

    call->missed = true;
    mce_buf_puts(page, "No server is available to this caller. The operator "
                       "lists servers in swaggers.yaml, and gives each key "
                       "its scopes.");

    return MCE_OK;
}

int
mce_list_servers(mce_tool_call_t *call, mce_buf_t *page, mce_err_t *err)
{
    mce_argument_t args[] = {
        {.name = "server", .alias = "server_name"},
        {.name = "cursor"},
    };
    mce_str_t name;
    mce_str_t cursor;
    mce_str_t module = MCE_STR_EMPTY;
    int64_t first = 0;

    if (mce_arguments_read(call->arguments, args, MCE_COUNT(args), USAGE, err)
            != MCE_OK
        || mce_argument_text(&args[0], call->arena, &name, err) != MCE_OK
        || mce_argument_text(&args[1], call->arena, &cursor, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_str_next(&cursor, ':', &module)
        && (!mce_str_to_int(cursor, &first) || first < 1))
    {
        return fail_cursor(err);
    }

    if (name.len == 0 && module.len == 0) {
        return list_overview(call, page, (size_t) first, err);
    }

    const mce_compiled_server_t *server =
        mce_tool_find_server(call, name.len ? name : module, err);

    if (server == NULL) {
        return MCE_ERROR;
    }

    if (first > 0
        && (!mce_str_eq(module, server->module)
            || (size_t) first >= mce_catalog_info(&server->catalog).op_count))
    {
        return fail_cursor(err);
    }

    list_one(call, page, server, (size_t) first);

    return MCE_OK;
}
