#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>

#include <cmocka.h>

#include "catalog/naming.h"
#include "catalog/syntax.h"
#include "compiler/core/location.h"
#include "compiler/core/prose.h"

static void
put_prose(mce_buf_t *out, mce_str_t text)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(1 << 16);

    mce_buf_append(out, mce_prose_clean(&arena, text, 64));
}

static void
put_brief(mce_buf_t *out, mce_str_t text)
{
    mce_syntax_brief(out, text, 24);
}

static const struct {
    void (*write)(mce_buf_t *out, mce_str_t text);
    const char *text;
    const char *expected;
} rewrites[] = {
    {mce_name_function, "ContainerList", "container_list"},
    {mce_name_function, "getHTTPResponse", "get_http_response"},
    {mce_name_function, "listCoreV1NamespacedPod",
     "list_core_v1_namespaced_pod"},
    {mce_name_function, "getOAuth2Token", "get_o_auth2_token"},
    {mce_name_function, "getUserIDs", "get_user_i_ds"},
    {mce_name_function, "repos/list-for-org", "repos_list_for_org"},
    {mce_name_function, "2faEnable", "fn_2fa_enable"},
    {mce_name_function, "Größe", "gr_e"},
    {mce_name_function, "__x__", "x"},
    {mce_name_function, "日本", "endpoint"},
    {mce_name_function, "Gro\u0308ße", "gr_e"},
    {mce_name_function, "getUser用户", "get_user"},
    {mce_name_function, "СписокЗаказовV2", "spisok_zakazov_v2"},
    {mce_name_function, "import", "import_"},

    {mce_name_param, "dashboardId", "dashboard_id"},
    {mce_name_param, "X-Request-ID", "x_request_id"},
    {mce_name_param, "filter[name]", "filter_name"},
    {mce_name_param, "ids[]", "ids"},
    {mce_name_param, "$top", "top"},
    {mce_name_param, "From", "from_"},
    {mce_name_param, "None", "none"},
    {mce_name_param, "2fa", "p_2fa"},
    {mce_name_param, "name__ic", "name_ic"},
    {mce_name_param, "StartTime<", "start_time"},
    {mce_name_param, "match", "match"},
    {mce_name_param, "*", "param"},

    {mce_name_module, "Open-Meteo Weather API", "open_meteo_weather_api"},
    {mce_name_module, "GitHub", "github"},
    {mce_name_module, "1Password", "m_1password"},
    {mce_name_module, "", "module"},
    {mce_name_module, "Lambda", "lambda_"},

    {mce_name_pascal, "current_units", "CurrentUnits"},
    {mce_name_pascal, "homeAddress", "Homeaddress"},
    {mce_name_class, "home-addressLine", "HomeAddressLine"},

    {mce_syntax_string, "a\"b\\", "\"a\\\"b\\\\\""},
    {mce_syntax_string, "a\nb\r\x1b", "\"a\\nb\\x0d\\x1b\""},
    {mce_syntax_string, "é\xe2\x80\xa8\xff", "\"é\\u2028\xef\xbf\xbd\""},
    {mce_syntax_doc_line, "say \"\"\" now", "say \\\"\\\"\" now"},
    {mce_syntax_doc_line, "a \"word\"", "a \"word\\\""},
    {mce_syntax_doc_line, "ends in \\", "ends in \\\\"},
    {mce_syntax_name, "x); import os #", "_"},
    {mce_syntax_name, "class", "_"},

    {put_brief, "one\n  two\rthree", "one two three"},
    {put_brief, "A whole sentence. And a second one.", "A whole sentence."},
    {put_brief, "Words that go on and on and on", "Words that go on and..."},
    {put_brief, "ééééééééééééééééé", "éééééééééé..."},

    {put_prose, "<p>A <code>pet</code>.</p><p>More</p>", "A `pet`.\n\nMore"},
    {put_prose, "List<Pet> &amp; <name>", "List<Pet> & <name>"},
    {put_prose, "See [the guide](https://x.example/a).", "See the guide."},
    {put_prose, "[a-z]([a-z0-9]*)", "[a-z]([a-z0-9]*)"},
    {put_prose, "a\x1b[2Jb\n\n\n\nc", "a [2Jb\n\nc"},
};

static void
test_rewrites(void **state)
{
    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rewrites); i++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(256);

        /* What is in the buffer already must make no difference. */
        mce_buf_puts(&out, "x");
        rewrites[i].write(&out, mce_str(rewrites[i].text));
        assert_string_equal(out.data + 1, rewrites[i].expected);
    }
}

static const struct {
    const char *base;
    const char *reference;
    const char *expected;
} locations[] = {
    {"/a/b/c.yaml", "d.yaml", "/a/b/d.yaml"},
    {"/a/b/c.yaml", "./x/../d.yaml", "/a/b/d.yaml"},
    {"/a/b/c.yaml", "../../../../d", "/d"},
    {"/a/b/c.yaml", "%2e%2e/d%20e", "/a/d e"},
    {"/a/b/c.yaml", "..%2fd", "/a/d"},
    {"/a/b/c.yaml", "/d", "/d"},
    {"/a/b/c.yaml", "https://h.example/x/../d", "https://h.example/d"},
    {"http://h:1/a/b?k=/x", "c.json", "http://h:1/a/c.json"},
    {"http://h:1/a/b", "/c%20d?v=../1", "http://h:1/c%20d?v=../1"},
    {"http://h:1/a/b", "../../../c", "http://h:1/c"},
    {"http://h:1/a/b", "//g/c", "http://g/c"},
    {"http://h:1", "c", "http://h:1/c"},
    {"http://h", ".g/c", "http://h/.g/c"},
};

static void
test_locations(void **state)
{
    (void) state;

    for (size_t i = 0; i < MCE_COUNT(locations); i++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(256);

        mce_location_resolve(&out, mce_str(locations[i].base),
                             mce_str(locations[i].reference));
        assert_string_equal(out.data, locations[i].expected);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_rewrites),
        cmocka_unit_test(test_locations),
    };

    return cmocka_run_group_tests_name("naming", tests, NULL, NULL);
}
