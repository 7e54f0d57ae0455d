/* Whole exchanges.  In these tables, ' stands for " and ~ for MCP's prefix. */

#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "mcp/exchange.h"
#include "published.h"

#define RPC(rest)        "{'jsonrpc':'2.0','id':1," rest "}"
#define ASK(method, ...) RPC("'method':'" method "','params':{" __VA_ARGS__ "}")
#define CALL(name, args)                                                       \
    ASK("tools/call", "'name':'" name "','arguments':" args)
#define PING(id) "{'jsonrpc':'2.0','method':'ping','id':" id "}"
#define NOTICE   "{'jsonrpc':'2.0','method':'notifications/x'}"

#define META(version)                                                          \
    "'_meta':{'~protocolVersion':" version ",'~clientCapabilities':{}}"
#define MODERN META("'2026-07-28'")
#define TASKS                                                                  \
    "'_meta':{'~protocolVersion':'2026-07-28','~clientCapabilities':{'extensions':{'~tasks':{}}}}"
#define HEADERS(method) "MCP-Protocol-Version:2026-07-28\nMcp-Method:" method

#define TRACE "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

typedef struct {
    const char *body;
    const char *wanted; /* in the reply, or else in the first frame */
    int status;         /* by default 200 */
    const char *headers;
    const char *scope; /* by default everything */
    const char *unwanted;
} row_t;

static mce_toolset_t *toolset;
static mce_arena_t arena;

static mce_str_t
expand(const char *text)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(1 << 20);

    for (; *text != '\0'; text++) {
        if (*text == '~') {
            mce_buf_puts(&out, MCE_MCP_META);

        } else {
            mce_buf_putc(&out, (char) (*text == '\'' ? '"' : *text));
        }
    }

    return mce_arena_copy(&arena, mce_buf_str(&out));
}

/* The reply; or, if the helper is needed, the frame past its prefix. */
static mce_str_t
answer(const row_t *row)
{
    mce_auto_buf mce_buf_t frame = MCE_BUF(1 << 20);
    mce_mcp_headers_t headers = {0};
    mce_str_t rest = mce_str(row->headers);
    mce_mcp_step_t step;
    mce_mcp_t x;
    mce_json_t json;
    mce_err_t err;

    for (mce_str_t line, name; mce_str_next(&rest, '\n', &line);) {
        mce_str_next(&line, ':', &name);
        mce_mcp_headers_add(&headers, name, line);
    }

    mce_mcp_input_t in = {.toolset = toolset,
                          .headers = &headers,
                          .key = MCE_STR("k"),
                          .scope = mce_str(row->scope ? row->scope : "*:write"),
                          .body = expand(row->body),
                          MCE_STR_EMPTY};

    mce_mcp_start(&x, &in);

    do {
        step = mce_mcp_next(&x);
    } while (step == MCE_MCP_PAUSE);

    mce_str_t text = mce_buf_str(&x.reply);

    if (step == MCE_MCP_JOB) {
        assert_int_equal(mce_job_write(&x.job, &frame, &err), MCE_OK);
        text = mce_str_slice(mce_buf_str(&frame), MCE_FRAME_PREFIX_BYTES,
                             frame.len);

    } else if (x.status != 202) {
        assert_int_equal(mce_json_parse(text, &json, &err), MCE_OK);
    }

    text = mce_arena_copy(&arena, text);
    mce_mcp_free(&x);

    if (x.status != (row->status ? row->status : 200)) {
        fail_msg("%s\ngave %d %s", row->body, x.status, text.data);
    }

    return text;
}

static bool
has(mce_str_t text, const char *part)
{
    return mce_str_find(text, expand(part)) != MCE_NOT_FOUND;
}

static void
check(const row_t *rows, size_t count)
{
    for (const row_t *row = rows; row < rows + count; row++) {
        mce_str_t text = answer(row);

        if ((row->wanted ? !has(text, row->wanted) : text.len > 0)
            || (row->unwanted && has(text, row->unwanted)))
        {
            fail_msg("%s\ngave %s", row->body, text.data);
        }
    }
}

static void
messages_are_checked_and_ids_echoed(void **state)
{
    static const row_t rows[] = {
        {PING("0"), .wanted = "'id':0,'result':{}"},
        {PING("-18446744073709551617"),
         .wanted = "'id':-18446744073709551617,"},
        {PING("'\\u0000\\ud800'"), .wanted = "'id':'\\u0000\\ud800',"},
        {PING("null"), "-32600", .status = 400, .unwanted = "'id':"},
        {PING("1.5"), "-32600", .status = 400, .unwanted = "'id':"},
        {PING("{}"), "-32600", .status = 400},
        {"", "-32700", .status = 400},
        {PING("1") "x", "-32700", .status = 400},
        {PING("'\xff'"), "invalid UTF-8", .status = 400},
        {"7", "-32600", .status = 400},
        {"{'id':3,'method':'ping'}", "'id':3,'error'", .status = 400},
        {RPC("'method':7"), "-32600", .status = 400},
        {RPC("'method':'ping','params':[]"), "-32600", .status = 400},
        {RPC("'method':'p\\u0069ng','params':null"), .wanted = "'result'"},
        {RPC("'method':'ping\\u0000x'"), .wanted = "-32601"},
        {RPC("'method':'x','method':'ping'"), .wanted = "'result'"},
        {RPC("'result':{}"), .status = 202},
        {NOTICE, .status = 202},
        {"{'jsonrpc':'2.0','method':'tools/call','params':{'name':'list_items'}}",
         .status = 202},
    };

    (void) state;
    check(rows, MCE_COUNT(rows));
}

static void
each_request_has_its_era(void **state)
{
    static const row_t rows[] = {
        {ASK("initialize", "'protocolVersion':'2025-03-26'"),
         "'protocolVersion':'2025-03-26'", .unwanted = "resultType"},
        {ASK("initialize", "'protocolVersion':'2026-07-28'"),
         .wanted = "'protocolVersion':'2025-11-25'"},
        {ASK("initialize"), .wanted = "-32602"},
        {ASK("server/discover"), .wanted = "-32601"},
        {PING("1"), "-32600", 400, .headers = "MCP-Protocol-Version:1999"},
        {ASK("tools/list"), "-32602", 400, .headers = HEADERS("tools/list")},
        {ASK("server/discover", MODERN), "'supportedVersions':['2026-07-28']",
         .headers = HEADERS("server/discover")},
        {ASK("tools/list", MODERN), "'ttlMs':1000,'cacheScope':'private'",
         .headers = HEADERS(" tools/list ")},
        {ASK("initialize", MODERN), "-32601", 404,
         .headers = HEADERS("initialize")},
        {ASK("tools/list", "'_meta':{'~protocolVersion':'2026-07-28'}"),
         "-32602", .status = 400},
        {ASK("tools/list", MODERN), "-32020", 400,
         .headers = HEADERS("Tools/List")},
        {ASK("tools/list", META("'2099'")), "-32020", 400,
         .headers = HEADERS("tools/list")},
        {ASK("tools/list", META("'2025-11-25'")),
         "'supported':['2026-07-28'],'requested':'2025-11-25'", 400,
         .headers = "MCP-Protocol-Version:2025-11-25"},
        {ASK("tools/call", "'name':'list_items'," MODERN), "-32020", 400,
         .headers = HEADERS("tools/call")},
        {ASK("tools/call", "'name':'create_item'," MODERN), "-32020", 400,
         .headers = HEADERS("tools/call\nMcp-Name:list_items")},
        {ASK("tools/call", "'name':'add'," MODERN), "-32602",
         .headers = HEADERS("tools/call\nMcp-Name:=?base64?YWRk?=")},
        {ASK("tools/call", "'name':'add'," MODERN), "-32020", 400,
         .headers = HEADERS("tools/call\nMcp-Name:=?base64?YWR?=")},
        {ASK("resources/read", "'uri':'x:y'"), .wanted = "-32002"},
        {ASK("resources/read", "'uri':'x:y'," MODERN), "'data':{'uri':'x:y'}",
         .headers = HEADERS("resources/read\nMcp-Name:x:y"),
         .unwanted = "-32002"},
        {ASK("subscriptions/listen", MODERN), "-32602",
         .headers = HEADERS("subscriptions/listen")},
        {ASK("server/discover", MODERN), "'extensions':{'~tasks':{}}",
         .headers = HEADERS("server/discover")},
        {ASK("tasks/get", "'taskId':'e'"), .wanted = "-32601"},
        {ASK("tasks/get", "'taskId':'e'," MODERN),
         "'requiredCapabilities':{'extensions':{'~tasks':{}}}", 400,
         .headers = HEADERS("tasks/get\nMcp-Name:e")},
        {ASK("tasks/get", "'taskId':'e'," TASKS), "-32020", 400,
         .headers = HEADERS("tasks/get\nMcp-Name:f")},
        {ASK("tasks/update", "'taskId':'e'," TASKS), "-32020", 400,
         .headers = HEADERS("tasks/update")},
        {ASK("tasks/get", TASKS), "-32602", .headers = HEADERS("tasks/get")},
        {ASK("tasks/cancel", "'taskId':'e'," TASKS), "'cancel':true,'cursor':0",
         .headers = HEADERS("tasks/cancel\nMcp-Name:e")},
        {ASK("tools/list", "'cursor':'x'"), .wanted = "-32602"},
        {ASK("prompts/get", "'name':'x'"), .wanted = "-32602"},
    };

    (void) state;
    check(rows, MCE_COUNT(rows));
}

static void
batches_belong_to_one_revision(void **state)
{
    static const row_t rows[] = {
        {"[" PING("1") "," NOTICE ",[]," PING("2") "]",
         .wanted = "}},{'jsonrpc':'2.0','id':2,'result':{}}]"},
        {"[" ASK("prompts/get") "," PING("2") "]", "'id':1,'error'",
         .headers = "MCP-Protocol-Version:2025-03-26"},
        {"[" NOTICE "," NOTICE "]", .status = 202},
        {"[]", "-32600", .status = 400},
        {"[" ASK("initialize") "]", "-32600", .status = 400},
        {"[" ASK("tools/list", MODERN) "]", "-32600", .status = 400},
        {"[" PING("1") "]", "-32600", 400,
         .headers = "MCP-Protocol-Version:2025-06-18"},
    };
    mce_auto_buf mce_buf_t batch = MCE_BUF(1 << 20);

    (void) state;
    check(rows, MCE_COUNT(rows));

    for (int i = 0; i <= 100; i++) {
        mce_buf_printf(&batch, "%c" NOTICE, i ? ',' : '[');
    }

    mce_buf_putc(&batch, ']');
    check(&(row_t){batch.data, "1 to 100", .status = 400}, 1);
}

static void
a_caller_sees_only_its_scope(void **state)
{
    static const row_t rows[] = {
        {ASK("tools/list"), .wanted = "'readOnlyHint':false"},
        {ASK("tools/list"), "'list_items'", .scope = "shop:read",
         .unwanted = "create_item"},
        {ASK("tools/list"), "execute_code", .scope = "big:write",
         .unwanted = "list_items"},
        {CALL("create_item", "{}"), "-32602", .scope = "shop:read"},
        {ASK("initialize", "'protocolVersion':''"), "Servers: big'",
         .scope = "big:read"},
        {ASK("resources/list"), .wanted = "skills://shop"},
        {ASK("resources/list"), "'resources':[]", .scope = "big:read"},
        {ASK("resources/read", "'uri':'skills://shop/'"), .wanted = "in cents"},
        {ASK("resources/read", "'uri':'skills://shop'"), "-32002",
         .scope = "big:read"},
        {CALL("list_servers", "{}"),
         "shop: 1 function, read-only - Shop\\nTags: items (1)\\n",
         .scope = "shop:read", .unwanted = "big"},
        {CALL("list_servers", "{}"), .wanted = "admin (1), carts (1), items"},
        {CALL("list_servers", "{'server':'shop'}"), "shop.list_items",
         .scope = "shop:read", .unwanted = "create_item"},
        {CALL("list_servers", "{'server':'shop'}"), "no server",
         .scope = "big:read", .unwanted = "did you mean"},
        {CALL("list_servers", "{'cursor':'shop:1'}"), "no server",
         .scope = "big:read"},
        {CALL("list_servers", "{}"), "No server is", .scope = "gone:read"},
        {CALL("search_functions", "{'query':'item'}"), "shop.list_items",
         .scope = "shop:read", .unwanted = "create_item"},
        {CALL("get_functions", "{'functions':['shop.create_item']}"),
         "'isError':true", .scope = "shop:read"},
        {CALL("get_functions", "{'functions':['shop.list_items']}"),
         "no server", .scope = "big:read"},
    };

    (void) state;
    check(rows, MCE_COUNT(rows));
}

static void
plain_forms_of_arguments_are_taken(void **state)
{
#define DOCS .wanted = "from shop.functions import list_items"

    static const row_t rows[] = {
        {CALL("list_servers", "{'server':'','cursor':null}"),
         .wanted = "# big"},
        {CALL("get_functions",
              "{'server_name':'shop','functions':['list_items']}"),
         .wanted = "def list_items"},
        {CALL("run_cached_code",
              "{'cache_id':'c','params':{},'params_list':[]}"),
         .wanted = "'type':'fetch'"},
        {CALL("list_servers", "'{\\'server_name\\':\\'Shop\\'}'"), "# shop",
         .unwanted = "# big"},
        {CALL("search_functions", "{'query':'thing','limit':'1'}"), "big.",
         .unwanted = "\\nbig."},
        {CALL("get_functions", "{'functions':'shop.list_items(q)'}"), DOCS},
        {CALL("get_functions", "{'functions':['shop.functions.list_items']}"),
         DOCS},
        {CALL("get_functions", "{'functions':'[\\'shop.list_items\\']'}"),
         DOCS},
        {CALL("get_functions",
              "{'functions':{'server':'shop','name':'list_items'}}"),
         DOCS},
        {CALL("get_functions",
              "{'server_name':'shop','function_name':'list_items'}"),
         DOCS},
        {CALL("get_functions", "{'functions':['x.y','shop.list_items']}"), DOCS,
         .unwanted = "'isError':true"},
        {CALL("execute_code", "{'code':'```python\\nx = 1\\n```'}"), "}x = 1\n",
         .unwanted = "`"},
        {CALL("run_cached_code", "{'cache_id':12,'params':'{}'}"),
         .wanted = "'fetch','version':2,'key':'k','cache_id':'12'"},
        {CALL("run_cached_code",
              "{'cache_id':'c','params':{},'params_list':[{}]}"),
         .wanted = "'fetch'"},
        {CALL(
             "execute_code",
             "{'code':'x','timeout_seconds':'120.0','background':1,"
             "'dry_run':'True','resume':' e ','settle':'{\\'7\\':\\'sent\\'}','save_as':'n'}"),
         .wanted = "'timeout_seconds':120,'background':true,'dry_run':true,"
                   "'resume':'e','settle':{'7':'sent'},'save_as':'n'}"},
        {CALL("execute_code",
              "{'code':'x','timeout_seconds':0,'background':'false',"
              "'dry_run':null,'resume':'','settle':[],'save_as':''}"),
         .wanted = "'timeout_seconds':0,'background':false,'dry_run':false}"},
        {CALL("get_execution",
              "{'id':'e','wait_seconds':'5','cancel':'','cursor':0}"),
         .wanted =
             "'execution_id':'e','wait_seconds':5,'cancel':false,'cursor':1"},
        {CALL("list_items", "{'n':9007199254740993}"),
         .wanted = "'args':{'n':9007199254740993}"},
        {ASK("tools/call",
             "'name':'list_items','_meta':{'traceparent':'" TRACE "'}"),
         .wanted = TRACE},
    };

    (void) state;
    check(rows, MCE_COUNT(rows));
}

static void
other_forms_are_taught(void **state)
{
#define INVALID .wanted = "'error_type':'validation'"

    static const row_t rows[] = {
        {CALL("list_servers", "{'server':'shpo'}"), .wanted = "mean shop?"},
        {CALL("list_servers", "{'tag':'x'}"), .wanted = "unknown argument"},
        {CALL("list_servers", "{'cursor':'x'}"), .wanted = "start again"},
        {CALL("list_servers", "{'cursor':':9'}"), .wanted = "start again"},
        {CALL("list_servers", "{'server':'shop','cursor':'big:1'}"),
         .wanted = "start again"},
        {CALL("search_functions", "{}"), .wanted = "a few words"},
        {CALL("search_functions", "{'query':['a']}"), .wanted = "be a string"},
        {CALL("search_functions", "{'query':'a','limit':0}"),
         .wanted = "from 1 to 50"},
        {CALL("get_functions", "{}"), .wanted = "1 to 5 functions, not 0"},
        {CALL("get_functions", "{'functions':[1,2,3,4,5,6]}"),
         .wanted = "not 6"},
        {CALL("get_functions", "{'functions':['list_items']}"),
         .wanted = "name both"},
        {CALL("get_functions", "{'functions':['shop.list_item']}"),
         .wanted = "did you mean list_items"},
        {CALL("execute_code", "{'code':' '}"), INVALID},
        {CALL("execute_code", "{'code':['x']}"), INVALID},
        {CALL("execute_code", "{'code':'x','params':{'a':1}}"), INVALID},
        {CALL("run_cached_code", "{'params':{}}"), INVALID},
        {CALL("run_cached_code", "{'cache_id':'c','city':'Oslo'}"), INVALID},
        {CALL("run_cached_code", "{'cache_id':'c','params':[1]}"), INVALID},
        {CALL("run_cached_code", "{'cache_id':'c','params_list':[]}"), INVALID},
        {CALL("run_cached_code", "{'cache_id':'c','params_list':[{},2]}"),
         .wanted = "entry 2"},
        {CALL("run_cached_code",
              "{'cache_id':'c','params':{'a':1},'params_list':[{}]}"),
         .wanted = "not both"},
        {CALL("execute_code", "{'code':'x','dry_run':'maybe'}"),
         .wanted = "true or false"},
        {CALL("execute_code", "{'code':'x','timeout_seconds':'2m'}"),
         .wanted = "whole number"},
        {CALL("run_cached_code", "{'cache_id':'c','timeout':-1}"), INVALID},
        {CALL("run_cached_code", "{'cache_id':'c','resume':true}"), INVALID},
        {CALL("get_execution", "{'cancel':true}"), INVALID},
        {CALL("list_items", "[]"), INVALID},
    };

    (void) state;
    check(rows, MCE_COUNT(rows));
}

static void
replies_keep_to_their_budgets(void **state)
{
    static const struct {
        row_t row;
        size_t min_bytes;
        size_t max_bytes;
    } rows[] = {
        {{ASK("tools/list", MODERN), "Limits: 17 s", 200, HEADERS("tools/list"),
          .scope = "big:write"},
         2000,
         5000},
        {{CALL("list_servers", "{}"), "(2), ...", .unwanted = "\\u001b"},
         1000,
         8000},
        {{CALL("search_functions", "{'query':'thing','limit':999}"),
          .wanted = "big.thing_"},
         5000,
         16000},
        {{CALL("get_functions", "{'functions':['big.thing_0','big.thing_1',"
                                "'big.thing_2','big.thing_3','big.thing_4']}"),
          "import thing_4", .unwanted = "# Error"},
         3000,
         16000},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        check(&rows[i].row, 1);
        assert_in_range(answer(&rows[i].row).len, rows[i].min_bytes,
                        rows[i].max_bytes);
    }
}

/* Follows the cursors, and counts the lines that start with "prefix". */
static size_t
count_in_pages(const char *server, const char *scope, const char *prefix)
{
    char cursor[64] = "";
    size_t count = 0;

    for (size_t pages = 1;; pages++) {
        mce_str_t body = mce_arena_printf(
            &arena, CALL("list_servers", "{'server':'%s','cursor':'%s'}"),
            server, cursor);
        mce_str_t page = answer(&(row_t){body.data, .scope = scope});

        assert_in_range(page.len, 1, 8000);

        for (const char *at = page.data; (at = strstr(at, prefix)); at++) {
            count++;
        }

        const char *more = strstr(page.data, "(cursor=");

        if (more == NULL) {
            assert_true(pages > 1);
            return count;
        }

        assert_int_equal(sscanf(more, "(cursor=\\\"%63[^\\]", cursor), 1);
    }
}

static void
pages_show_everything_once(void **state)
{
    (void) state;

    assert_int_equal(count_in_pages("big", "*:write", "big.thing_"),
                     PUBLISHED_BIG_FUNCTIONS);
    assert_int_equal(count_in_pages("big", "*:read", "big.thing_"),
                     PUBLISHED_BIG_FUNCTIONS / 2);

    mce_toolset_release(toolset);
    toolset = published_toolset(300);

    assert_int_equal(count_in_pages("", "*:write", "# shop_"), 300);

    row_t greeting = {ASK("initialize", "'protocolVersion':''"),
                      .wanted = " and more"};

    check(&greeting, 1);
    assert_in_range(answer(&greeting).len, 1, 2200);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(messages_are_checked_and_ids_echoed),
        cmocka_unit_test(each_request_has_its_era),
        cmocka_unit_test(batches_belong_to_one_revision),
        cmocka_unit_test(a_caller_sees_only_its_scope),
        cmocka_unit_test(plain_forms_of_arguments_are_taken),
        cmocka_unit_test(other_forms_are_taught),
        cmocka_unit_test(replies_keep_to_their_budgets),
        cmocka_unit_test(pages_show_everything_once),
    };

    arena = MCE_ARENA(64 << 20);
    toolset = published_toolset(0);

    int failed = cmocka_run_group_tests_name("mcp", tests, NULL, NULL);

    mce_toolset_release(toolset);
    mce_arena_free(&arena);

    return failed;
}
