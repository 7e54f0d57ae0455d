#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "helper/broker/reply.h"
#include "routed.h"

#define CALL(function, args)                                                   \
    "{'type':'call','server':'api','function':'" function "','args':" args "}"

#define REQUEST(method, url, headers)                                          \
    "{'type':'request','method':'" method "','url':'" url                      \
    "','headers':[" headers "]}"

static const char description[] =
    "openapi: 3.0.3\n"
    "servers: [url: 'https://described.test/v1']\n"
    "paths:\n"
    "  /items/{id}:\n"
    "    get:\n"
    "      operationId: get\n"
    "      parameters: [{name: more, in: query, schema: {type: object}}]\n"
    "    delete: {operationId: remove}\n"
    "  /form:\n"
    "    post:\n"
    "      operationId: form\n"
    "      requestBody: {content: {application/x-www-form-urlencoded: {}}}\n"
    "  /parts:\n"
    "    post:\n"
    "      operationId: parts\n"
    "      requestBody: {content: {multipart/form-data: {}}}\n"
    "  /near: {get: {operationId: near, servers: [url: /v2]}}\n"
    "  /far: {get: {operationId: far, servers: [url: 'https://far.test']}}\n";

static const char swaggers[] =
    "servers:\n"
    "- name: api\n"
    "  swagger_url: api.yaml\n"
    "  auth: {type: api_key, in: query, name: key, value: '${KEY}'}\n"
    "  extra_headers: {X-Token: '${KEY}'}\n"
    "- {name: open, swagger_url: a, base_url: 'https://shared.test/a'}\n"
    "- name: shut\n"
    "  swagger_url: a\n"
    "  base_url: https://shared.test/b\n"
    "  is_read_only: true\n";

static const char env[] = "KEY=marker-123456\n"
                          "MCE_API_COOKIE=sid=marker-123456\n"
                          "MCE_ALLOWED_DOMAINS=*.test\n";

static int
set_up(void **state)
{
    static routed_t routed;
    mce_err_t err;

    *state = &routed;

    if (routed_init(&routed, description, swaggers, env, &err) != MCE_OK) {
        fail_msg("%s", err.message);
    }

    return 0;
}

static int
tear_down(void **state)
{
    routed_free(*state);

    return 0;
}

/* Heads are written with ' for ". */
static int
route_head(mce_route_t *route, const routed_t *routed, const char *head,
           mce_arena_t *arena, mce_err_t *err)
{
    size_t len = strlen(head);
    char *json = mce_arena_alloc(arena, len);

    for (size_t i = 0; i < len; i++) {
        json[i] = (char) (head[i] == '\'' ? '"' : head[i]);
    }

    return routed_frame(route, routed, (mce_str_t){json, len}, MCE_STR_EMPTY,
                        arena, err);
}

/* "wanted" is the URL that is let by, or a part of the refusal. */
static void
expect(const routed_t *routed, const char *head, const char *wanted)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ROUTED_MAX_BYTES);
    mce_auto_buf mce_buf_t url = MCE_BUF(ROUTED_MAX_BYTES);
    mce_route_t route;
    mce_err_t err;

    if (route_head(&route, routed, head, &arena, &err) == MCE_OK
        && mce_route_judge(&route, &routed->router, &err) == MCE_ACTION_ALLOW)
    {
        mce_url_put(&url, &route.request.url);
        assert_string_equal(url.data, wanted);

    } else if (strncmp(wanted, "https://", 8) == 0
               || strstr(err.message, wanted) == NULL)
    {
        fail_msg("%s: %s", head, err.message);
    }

    mce_buf_free(&route.request.body);
}

static void
calls_are_routed_or_refused(void **state)
{
    static const char *const rows[][2] = {
        {CALL("get", "{'id':7}"), "https://described.test/v1/items/7"},
        {CALL("get", "{'id':'..'}"), "dot segment"},
        {CALL("get", "{'id':'%2e%2e'}"), "dot segment"},
        {CALL("get", "{'id':'a\\nb'}"), "line break"},
        {CALL("remove", "{'id':''}"), "may not be empty"},
        {CALL("remove", "{'id':[]}"), "may not be empty"},
        {CALL("remove", "{}"), "may not be empty"},
        {CALL("get", "{'id':1,'moer':1}"), "did you mean more?"},
        {CALL("get", "{'id':1,'id':2}"), "given already"},
        {CALL("get", "{'id':{'$mce.bytes':[0,1]}}"), "bytes that were not"},
        {CALL("get", "{'id':1,'more':{'key':'x'}}"), "credential"},
        {CALL("get", "{'id':1,'more':{'_method':'PUT'}}"), "override"},
        {CALL("get", "{'id':1},'query':'page=2&key=x'"),
         "https://described.test/v1/items/1?page=2"},
        {CALL("get", "{'id':1},'query':'a=1;%5fMETHOD[]=PUT'"), "override"},
        {CALL("remove", "{'id':1},'query':'all=1'"), "only a read"},
        {CALL("form", "{'json_body':{'.method':'PUT'}}"), "override"},
        {CALL("form", "{'json_body':'_method=PUT'}"), "override"},
        {CALL("form", "{'json_body':[1]}"), "a dict of its fields"},
        {CALL("parts", "{'json_body':{'_method':'PUT'}}"), "override"},
        {CALL("near", "{}"), "https://described.test/v2/near"},
        {CALL("far", "{}"), "another origin"},
        {CALL("nothing", "{}"), "no such function"},
    };

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        expect(*state, rows[i][0], rows[i][1]);
    }
}

static void
requests_are_routed_or_refused(void **state)
{
    static const char *const rows[][2] = {
        {REQUEST("post", "https://a.test/x", "['Host','a.test']"),
         "https://a.test/x"},
        {REQUEST("GET", "https://a.example/", ""), "MCE_ALLOWED_DOMAINS"},
        {REQUEST("GET", "https://u:p@a.test/", ""), "a user name"},
        {REQUEST("TRACE", "https://a.test/", ""), "method"},
        {REQUEST("GET /x", "https://a.test/", ""), "method"},
        {REQUEST("GET", "https://a.test/", "['Host','b.test']"), "Host"},
        {REQUEST("GET", "https://a.test/", "['A','b\\r\\nC: d']"),
         "line break"},
        {REQUEST("GET", "https://a.test/", "['A: b','c']"), "name"},
        {REQUEST("GET", "https://a.test/", "['x_http_method','PUT']"),
         "override"},
        {REQUEST("GET", "https://a.test/", "['Content-Length','9']"),
         "framing"},
        {REQUEST("GET", "https://a.test/", "['Connection','X-Token']"),
         "framing"},
        {REQUEST("GET", "https://shared.test/a", ""), "https://shared.test/a"},
        {REQUEST("PUT", "https://shared.test/a", ""), "read-only"},
        {REQUEST("PUT", "https://SHARED.test.:443/", ""), "read-only"},
        {REQUEST("GET", "https://api.mce.invalid/items/3?key=[REDACTED]", ""),
         "https://described.test/v1/items/3"},
        {REQUEST("GET", "https://api.mce.invalid/items/3/x", ""), "neither"},
        {REQUEST("GET", "https://api.mce.invalid/items/%2e%2e", ""), "dot"},
        {REQUEST("GET", "https://api.mce.invalid/form", ""), "neither"},
        {REQUEST("DELETE", "https://api.mce.invalid/items/3", ""), "be read"},
        {REQUEST("GET", "https://no.mce.invalid/", ""), "no server"},
        {REQUEST("GET", "https://api.mce.invalid/items/3", "['x_token','a']"),
         "credential"},
        {REQUEST("GET", "https://api.mce.invalid/items/3",
                 "['Cookie','a=1; sid=2']"),
         "credential"},
        {REQUEST("GET", "https://api.mce.invalid/items/3",
                 "['Range','bytes=0-3']"),
         "byte range"},
    };

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        expect(*state, rows[i][0], rows[i][1]);
    }
}

static void
a_scope_binds_every_way_out(void **state)
{
    routed_t narrow = *(routed_t *) *state;

    narrow.router.scope = MCE_STR("api:read,open:read");
    expect(&narrow, CALL("remove", "{'id':1}"), "read-only");
    expect(&narrow, REQUEST("POST", "https://a.test/", ""), "read-only");
    expect(&narrow, REQUEST("GET", "https://shared.test/a", ""), "scope");

    narrow.router.scope = MCE_STR("open:write");
    expect(&narrow, CALL("get", "{'id':1}"), "no server");
    expect(&narrow, REQUEST("GET", "https://described.test/", ""), "scope");
}

static void
a_direct_call_needs_its_required_arguments(void **state)
{
    routed_t direct = *(routed_t *) *state;

    direct.router.strict = true;
    expect(&direct, CALL("get", "{}"), "\"id\" is required");
}

static void
response_headers_pass_by_allowlist(void **state)
{
    static const char *const rows[][3] = {
        {"content-type", "text/plain", "text/plain"},
        {"x-total-count", "3", "3"},
        {"x-ratelimit-remaining", "9", "9"},
        {"x-ms-continuationtoken", "a", "a"},
        {"x-ms-continuation-nextrowkey", "a", "a"},
        {"x-nextpagetoken", "a", "a"},
        {"next_page_token", "a", "a"},
        {"sforce-locator", "a", "a"},
        {"cb-after", "a", "a"},
        {"x-is-truncated", "true", "true"},
        {"content-range", "0-2/9", "0-2/9"},
        {"x-next-refresh-token", "a", ""},
        {"x-ratelimit-key", "a", ""},
        {"etag", "marker-123456", MCE_SCRUB_MASK},
        {"location", "8", "https://api.mce.invalid/items/8"},
        {"location", "https://other.test/x", "https://other.test/x"},
        {"x-next-page", "http://described.test/v1/p",
         "https://api.mce.invalid/p"},
        {"link", "</v1/a?key=marker-123456&p=2>; rel=next, </outside>; rel=up",
         "<https://api.mce.invalid/a?p=2>; rel=next, "
         "<https://api.mce.invalid/outside>; rel=up"},
        {"warning", "see https://described.test/v1/docs now",
         "see https://api.mce.invalid/docs now"},
        {"warning", "see //described.test/docs",
         "[withheld: it shows the API's address]"},
        {"set-cookie", "a=b", ""},
        {"www-authenticate", "Basic", ""},
        {"x-session-count", "1", ""},
        {"x-account", "1", ""},
        {"server", "nginx", ""},
        {"content-encoding", "gzip", ""},
        {"content-length", "5", ""},
    };

    mce_auto_arena mce_arena_t arena = MCE_ARENA(ROUTED_MAX_BYTES);
    mce_scrubber_t *scrubber = mce_scrubber_open();
    routed_t *routed = *state;
    mce_route_t route;
    mce_err_t err;

    mce_scrubber_learn(scrubber, MCE_STR("marker-123456"));
    assert_int_equal(
        route_head(&route, routed, CALL("get", "{'id':7}"), &arena, &err), 0);

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(ROUTED_MAX_BYTES);
        mce_http_header_t header = {mce_str(rows[i][0]), mce_str(rows[i][1])};
        mce_http_response_t response = {200, {&header, 1}, MCE_BUF(0)};
        mce_frame_t frame;
        mce_json_t item;

        mce_reply_put(&out, 1, &route, &response, MCE_STR_EMPTY, scrubber,
                      &routed->router.links);
        assert_int_equal(
            mce_frame_parse(mce_buf_str(&out), out.len, &frame, &err), MCE_OK);

        mce_json_iter_t iter =
            mce_json_iter(mce_json_get(frame.head, "headers"));

        (void) mce_json_next(&iter, NULL, &item);
        iter = mce_json_iter(item);
        (void) mce_json_next(&iter, NULL, &item);
        (void) mce_json_next(&iter, NULL, &item);
        assert_string_equal(mce_json_str(item, &arena).data, rows[i][2]);
    }

    expect(routed, REQUEST("GET", "https://api.mce.invalid/outside", ""),
           "https://described.test/outside");
    expect(routed, REQUEST("GET", "https://api.mce.invalid/a?p=%32", ""),
           "https://described.test/v1/a?p=2");
    expect(routed, REQUEST("GET", "https://api.mce.invalid/a?p=3", ""),
           "neither");
    mce_scrubber_close(scrubber);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(calls_are_routed_or_refused),
        cmocka_unit_test(requests_are_routed_or_refused),
        cmocka_unit_test(a_scope_binds_every_way_out),
        cmocka_unit_test(a_direct_call_needs_its_required_arguments),
        cmocka_unit_test(response_headers_pass_by_allowlist),
    };

    return cmocka_run_group_tests_name("broker routing", tests, set_up,
                                       tear_down);
}
