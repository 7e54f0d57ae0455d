/* search_functions and get_functions. */

#include "mcp/discovery.h"

#include "catalog/render.h"
#include "mcp/rpc.h"
#include "search/suppliers.h"

#define DEFAULT_HITS   10
#define MAX_FUNCTIONS  5
#define MIN_DOCS_BYTES 256
#define MAX_DOCS_BYTES 8000

#define SEARCH_USAGE                                                           \
    "{\"query\": \"what it should do\"}, and perhaps \"server\" and \"limit\""
#define FUNCTION_USAGE "{\"server_name\": \"...\", \"function_name\": \"...\"}"
#define GET_USAGE      "{\"functions\": [" FUNCTION_USAGE "]}"

bool
mce_page_add(mce_buf_t *page, mce_str_t text, size_t max_bytes)
{
    size_t before = page->len;

    mce_json_escape(page, text);

    if (page->failed || page->len > max_bytes) {
        mce_buf_truncate(page, before);
        return false;
    }

    return true;
}

bool
mce_page_add_function(mce_buf_t *page, const mce_compiled_server_t *server,
                      const mce_op_t *op, size_t max_bytes)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(MCE_LISTING_MAX_BYTES);

    mce_render_line(&line, &server->catalog, op);
    mce_buf_putc(&line, '\n');

    return mce_page_add(page, mce_buf_str(&line), max_bytes);
}

/* 5, "5" or 5.0; more than there can be means all. */
static int
read_limit(mce_tool_call_t *call, const mce_argument_t *argument, size_t *limit,
           mce_err_t *err)
{
    int64_t number = DEFAULT_HITS;

    if (mce_argument_number(argument, call->arena, &number, err) != MCE_OK
        || number < 1)
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"limit\" must be a whole number from 1 to %d",
                        MCE_SEARCH_MAX_HITS);
    }

    *limit = (size_t) MCE_MIN(number, MCE_SEARCH_MAX_HITS);

    return MCE_OK;
}

static int
read_query(mce_tool_call_t *call, mce_search_query_t *query, mce_err_t *err)
{
    mce_argument_t args[] = {
        {.name = "query", .alias = "q"},
        {.name = "server", .alias = "server_name"},
        {.name = "limit", .alias = "max_results"},
    };
    mce_str_t server;

    if (mce_arguments_read(call->arguments, args, MCE_COUNT(args), SEARCH_USAGE,
                           err)
            != MCE_OK
        || mce_argument_text(&args[0], call->arena, &query->text, err) != MCE_OK
        || mce_argument_text(&args[1], call->arena, &server, err) != MCE_OK
        || read_limit(call, &args[2], &query->limit, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    query->text = mce_str_trim(query->text);

    if (query->text.len == 0 || query->text.len > MCE_SEARCH_MAX_QUERY_BYTES) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"query\" must be a few words, of at most %d bytes, "
                        "such as \"list open issues\"; list_servers browses "
                        "without one",
                        MCE_SEARCH_MAX_QUERY_BYTES);
    }

    if (server.len == 0) {
        return MCE_OK;
    }

    query->server = mce_tool_find_server(call, server, err);

    return query->server != NULL ? MCE_OK : MCE_ERROR;
}

/* Returns how many fit. */
static size_t
add_hits(mce_buf_t *page, const mce_search_hit_t *hits, size_t count)
{
    size_t added = 0;
    mce_op_t op;

    while (added < count
           && mce_catalog_op(&hits[added].server->catalog, hits[added].op_index,
                             &op)
           && mce_page_add_function(page, hits[added].server, &op,
                                    MCE_DISCOVERY_MAX_BYTES))
    {
        added++;
    }

    return added;
}

static void
add_suppliers(mce_buf_t *page, const mce_search_query_t *query,
              const mce_search_hit_t *hits, size_t hit_count)
{
    mce_search_hit_t suppliers[MCE_SEARCH_MAX_SUPPLIERS];
    size_t count = mce_suppliers_find(query, hits, hit_count, suppliers);
    size_t before = page->len;

    mce_buf_puts(page, "\\nThese supply ids for the functions above:\\n");

    if (add_hits(page, suppliers, count) == 0) {
        mce_buf_truncate(page, before);
    }
}

int
mce_search_functions(mce_tool_call_t *call, mce_buf_t *page, mce_err_t *err)
{
    const mce_view_t *view = mce_toolset_view(call->toolset);
    mce_search_query_t query = {.scope = call->scope};
    mce_search_hit_t hits[MCE_SEARCH_MAX_HITS];
    size_t count;

    if (read_query(call, &query, err) != MCE_OK
        || mce_search(view->servers, view->server_count, &query, hits, &count,
                      err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (count == 0) {
        call->missed = true;
        mce_buf_puts(page, "No function matches. Try other or fewer words, in "
                           "English, or browse with list_servers.\\n");
        mce_page_add_summaries(call, page, query.server);
        return MCE_OK;
    }

    size_t added = add_hits(page, hits, count);

    if (added < count) {
        mce_buf_printf(page, "(%zu more did not fit)", count - added);

    } else {
        add_suppliers(page, &query, hits, count);
    }

    return MCE_OK;
}

/* An object, or "server.function" as search_functions prints it. */
static int
read_function(mce_tool_call_t *call, mce_json_t item, mce_str_t *server,
              mce_str_t *name, mce_err_t *err)
{
    mce_argument_t args[] = {
        {.name = "server_name", .alias = "server"},
        {.name = "function_name", .alias = "function"},
        {.name = "name"},
    };

    if (mce_json_type(item) == MCE_JSON_STRING) {
        args[1].value = item;

    } else if (mce_arguments_read(item, args, MCE_COUNT(args), FUNCTION_USAGE,
                                  err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    const mce_argument_t *function = &args[args[1].value.raw.len ? 1 : 2];

    if (mce_argument_text(&args[0], call->arena, server, err) != MCE_OK
        || mce_argument_text(function, call->arena, name, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_str_t path = mce_str_slice(*name, 0, mce_str_find_char(*name, '('));
    size_t start = path.len;

    while (start > 0 && path.data[start - 1] != '.') {
        start--;
    }

    *name = mce_str_trim(mce_str_slice(path, start, path.len));

    if (server->len == 0 && start > 0) {
        *server = mce_str_slice(path, 0, start - 1);
    }

    /* A model may name the server once, beside the list. */
    if (server->len == 0) {
        *server = mce_json_str(mce_json_get(call->arguments, "server_name"),
                               call->arena);
    }

    if (server->len == 0 || name->len == 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "name both the server and the function: %s",
                        FUNCTION_USAGE);
    }

    return MCE_OK;
}

static int
add_docs(mce_tool_call_t *call, mce_json_t item, mce_buf_t *page,
         size_t bytes_left, mce_err_t *err)
{
    mce_str_t server_name;
    mce_str_t name;

    if (read_function(call, item, &server_name, &name, err) != MCE_OK) {
        return MCE_ERROR;
    }

    const mce_compiled_server_t *server =
        mce_tool_find_server(call, server_name, err);

    if (server == NULL) {
        return MCE_ERROR;
    }

    bool may_write = mce_server_access(server, call->scope) == MCE_ACCESS_WRITE;

    /*
     * JSON escapes usually add a few percent, but can make text six times as
     * long.
     */
    for (size_t budget = MCE_MIN(bytes_left * 9 / 10, MAX_DOCS_BYTES);
         budget >= MIN_DOCS_BYTES; budget = budget * 2 / 3)
    {
        mce_auto_buf mce_buf_t docs = MCE_BUF(2 * MCE_DISCOVERY_MAX_BYTES);
        mce_auto_buf mce_buf_t sources = MCE_BUF(MCE_DISCOVERY_MAX_BYTES);

        mce_render_forecast(&docs, server, name);
        mce_suppliers_render(&sources, server, name, call->scope, budget / 4);

        if (mce_render_docs(&docs, &server->catalog, mce_utf8_head(name, 512),
                            may_write, budget - sources.len, err)
            != MCE_OK)
        {
            call->missed = true;
            return MCE_ERROR;
        }

        mce_buf_append(&docs, mce_buf_str(&sources));

        if (mce_page_add(page, mce_buf_str(&docs), page->len + bytes_left)) {
            return MCE_OK;
        }
    }

    return mce_fail(err, MCE_E_VALIDATION,
                    "\"%.*s\" does not fit; ask for it alone", MCE_ECHO(name));
}

/* A list; or one function, in its place or in place of all the arguments. */
static int
read_functions(mce_tool_call_t *call, mce_json_t items[MAX_FUNCTIONS],
               size_t *count, mce_err_t *err)
{
    mce_json_t list = mce_argument_unwrap(
        mce_json_get(call->arguments, "functions"), call->arena);

    if (mce_json_type(list) == MCE_JSON_ARRAY) {
        *count = mce_json_count(list);

    } else {
        items[0] = mce_json_is_unset(list) ? call->arguments : list;
        *count =
            mce_json_is_unset(list) && mce_json_count(items[0]) == 0 ? 0 : 1;
    }

    if (*count == 0 || *count > MAX_FUNCTIONS) {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "\"functions\" must list 1 to %d functions, not %zu: %s",
            MAX_FUNCTIONS, *count, GET_USAGE);
    }

    mce_json_iter_t iter = mce_json_iter(list);

    for (size_t i = 0; mce_json_type(list) == MCE_JSON_ARRAY && i < *count; i++)
    {
        mce_json_next(&iter, NULL, &items[i]);
    }

    return MCE_OK;
}

/*
 * A wrong name gets an error in its place, and the others are still answered.
 */
int
mce_get_functions(mce_tool_call_t *call, mce_buf_t *page, mce_err_t *err)
{
    mce_auto_buf mce_buf_t faults = MCE_BUF(MCE_DISCOVERY_MAX_BYTES);
    mce_json_t items[MAX_FUNCTIONS] = {0};
    size_t count;
    size_t found = 0;

    if (read_functions(call, items, &count, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < count; i++) {
        size_t bytes_left = (MCE_DISCOVERY_MAX_BYTES - page->len) / (count - i);

        mce_buf_puts(page, i > 0 ? "\\n\\n" : "");

        if (add_docs(call, items[i], page, bytes_left, err) == MCE_OK) {
            found++;
            continue;
        }

        mce_buf_puts(page, "# Error: ");
        mce_page_add(page, mce_str(err->message), page->len + bytes_left);
        mce_buf_printf(&faults, "%s%s", faults.len ? "\n" : "", err->message);
    }

    if (found == 0) {
        return mce_fail(err, MCE_E_VALIDATION, "%s", mce_buf_str(&faults).data);
    }

    return MCE_OK;
}
