#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include <arpa/inet.h>

#include "helper/broker/policy.h"
#include "helper/http/address.h"
#include "helper/http/urlpath.h"

#define MAX_BYTES (1 << 20)

static void
references_resolve(void **state)
{
    static const char *const rows[][2] = {
        {"g", "http://a/b/c/g"},
        {"./g/", "http://a/b/c/g/"},
        {"/g", "http://a/g"},
        {"//g", "http://g/"},
        {"?y", "http://a/b/c/d?y"},
        {"#s", "http://a/b/c/d?q"},
        {"..", "http://a/b/"},
        {"../../../g", "http://a/g"},
        {"g?y/../x", "http://a/b/c/g?y/../x"},
        {"HTTPS://Example.COM:443", "https://example.com/"},
        {"http://h:81/a b/\xc3\xa9?x=%41%",
         "http://h:81/a%20b/%C3%A9?x=%41%25"},
        {"http://[::1]:8080/", "http://[::1]:8080/"},
        {"http://good.test@evil.test/", "http://evil.test/"},
        {"http://evil.test#@good.test/", "http://evil.test/"},
        {"/a\\b", "http://a/a%5Cb"},
        {"http://a\\b/", NULL},
        {"http://a%2eb/", "http://a.b/"},
        {"http://0x7f.1/", "http://127.0.0.1/"},
        {"http://B\xc3\x9c"
         "cher.test/",
         "http://xn--bcher-kva.test/"},
        {"//bu\xcc\x88"
         "cher.test",
         "http://xn--bcher-kva.test/"},
        {"http://stra\xc3\x9f"
         "e.test/",
         "http://xn--strae-oqa.test/"},
        {"http://a\xef\xbc\x8f"
         "b.test/",
         NULL}, /* a full-width slash */
        {"http://a\xff/", NULL},
        {"http://a%2fb/", NULL},
        {"http://a%00b/", NULL},
        {"http:/h", NULL},
        {"///h", NULL},
        {"http://a..b/", NULL},
        {"http://h:0/", NULL},
        {"http://h:65536/", NULL},
        {"http://h:1:2/", NULL},
        {"http://[::1%25eth0]/", NULL},
        {"http:///path", NULL},
        {"http://h/a\r\nb", NULL},
        {"file:///etc/passwd", NULL},
        {"gopher://h/", NULL},
        {"http:h", NULL},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
        mce_auto_buf mce_buf_t text = MCE_BUF(MAX_BYTES);
        mce_url_t url;
        mce_err_t err;

        assert_int_equal(
            mce_url_parse(&url, MCE_STR("http://a/b/c/d?q"), &arena, &err), 0);

        if (mce_url_resolve(&url, &url, mce_str(rows[i][0]), &arena, &err)
            == MCE_OK) {
            mce_url_put(&text, &url);
        }

        assert_string_equal(mce_buf_str(&text).data,
                            rows[i][1] ? rows[i][1] : "");
    }
}

static void
the_allowlist_takes_names_and_subdomains(void **state)
{
    static const struct {
        const char *list;
        const char *url;
        bool listed;
    } rows[] = {
        {"example.com", "https://example.com/", true},
        {" a.test , EXAMPLE.com ", "http://Example.com.:8080/", true},
        {"example.com", "https://api.example.com/", false},
        {"example.com", "https://example.com.evil.test/", false},
        {"example.com", "https://example.com@evil.test/", false},
        {"*.example.com", "https://api.example.com/", true},
        {"*.example.com", "https://a.b.example.com/", true},
        {"*.example.com", "https://example.com/", false},
        {"*.example.com", "https://evilexample.com/", false},
        {"example.com:8443", "https://example.com:8443/", true},
        {"example.com:8443", "https://example.com/", false},
        {"::1", "http://[::1]:9/", true},
        {"[::1]:9", "http://[::1]:9/", true},
        {"*", "https://example.com/", false},
        {",,", "https://example.com/", false},
        {"example.com:443", "https://example.com/", true},
        {"example.com:80", "https://example.com/", false},
        {"example.com:", "http://example.com/", false},
        {"[0:0::1]", "http://[::1]/", true},
        {"müller.test", "https://xn--mller-kva.test/", true},
        {"xn--mller-kva.test", "https://MÜLLER.test/", true},
        {"*.müller.test:8", "https://a.müller.test:8/", true},
        {"müller.test", "https://muller.test/", false},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
        mce_url_t url;
        mce_err_t err;

        assert_int_equal(
            mce_url_parse(&url, mce_str(rows[i].url), &arena, &err), MCE_OK);

        mce_auto_buf mce_buf_t list = MCE_BUF(MAX_BYTES);
        mce_str_t entries = mce_str(rows[i].list);

        for (mce_str_t entry; mce_str_next(&entries, ',', &entry);) {
            (void) mce_url_list_add(&list, mce_str_trim(entry), &arena);
        }

        if (mce_url_is_listed(&url, mce_buf_str(&list)) != rows[i].listed) {
            fail_msg("%s in %s", rows[i].url, rows[i].list);
        }
    }
}

static bool
is_public(const char *text)
{
    struct sockaddr_in ipv4 = {.sin_family = AF_INET};
    struct sockaddr_in6 ipv6 = {.sin6_family = AF_INET6};

    if (inet_pton(AF_INET, text, &ipv4.sin_addr) == 1) {
        return mce_address_is_public((struct sockaddr *) &ipv4);
    }

    assert_int_equal(inet_pton(AF_INET6, text, &ipv6.sin6_addr), 1);

    return mce_address_is_public((struct sockaddr *) &ipv6);
}

static void
special_addresses_are_not_public(void **state)
{
    static const char *const special[] = {
        "0.0.0.0",
        "10.255.255.255",
        "100.64.0.0",
        "100.127.255.255",
        "127.8.0.1",
        "169.254.1.1",
        "172.16.0.0",
        "172.31.255.255",
        "192.0.0.8",
        "192.168.1.1",
        "198.19.0.1",
        "224.0.0.1",
        "255.255.255.255",
        "::",
        "::1",
        "::10.0.0.1",
        "::ffff:127.0.0.1",
        "64:ff9b::10.0.0.1",
        "64:ff9b:1::1",
        "2001::1",
        "2001:db8::1",
        "2002:7f00:1::",
        "fc00::1",
        "fd12::1",
        "fe80::1",
        "fec0::1",
        "ff02::1",
    };
    static const char *const ordinary[] = {
        "9.255.255.255",  "11.0.0.0",        "100.63.255.255",    "100.128.0.0",
        "172.15.255.255", "172.32.0.0",      "223.255.255.255",   "2001:200::1",
        "2a00::1",        "::ffff:11.0.0.1", "64:ff9b::11.0.0.1",
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(special); i++) {
        if (is_public(special[i])) {
            fail_msg("%s is public", special[i]);
        }
    }

    for (size_t i = 0; i < MCE_COUNT(ordinary); i++) {
        if (!is_public(ordinary[i])) {
            fail_msg("%s is not public", ordinary[i]);
        }
    }
}

static void
dot_segments_are_refused_in_any_disguise(void **state)
{
    static const struct {
        const char *path;
        bool fine;
    } rows[] = {
        {"/a/../b", false},       {"/a/.", false},
        {"/a/%2e%2E/b", false},   {"/a/.%2e", false},
        {"/a/%252e%252e", false}, {"/a/x%2F..%2Fy", false},
        {"/a/..%5Cb", false},     {"/a/..;x/b", false},
        {"/a/..%20/b", false},    {"/a/x%0D%0Ay", false},
        {"/a/x%00", false},       {"/a/...", true},
        {"/a/..b/.env", true},    {"/a/v1..v2", true},
        {"/a/100%25", true},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_err_t err;

        if ((mce_urlpath_check(mce_str(rows[i].path), &err) == MCE_OK)
            != rows[i].fine) {
            fail_msg("%s", rows[i].path);
        }
    }
}

static mce_rule_action_t
judge(const mce_server_t *server, mce_access_t access, const char *method,
      const char *path)
{
    mce_http_request_t request = {.method = mce_str(method),
                                  .url.path = mce_str(path)};
    mce_err_t why;

    mce_policy_t policy = {.server = server, .base_path = MCE_STR("/v1")};

    return mce_policy_judge(&policy, access, &request,
                            mce_method_writes(request.method), &why);
}

static void
the_first_rule_wins_under_every_reading(void **state)
{
    static const mce_rule_t rules[] = {
        {"POST", "/admin/ping", MCE_ACTION_ALLOW, NULL},
        {"*", "/admin/*", MCE_ACTION_DENY, NULL},
        {"DELETE", "/repos/{owner}/{repo}", MCE_ACTION_DENY, NULL},
        {"GET", "/Secrets", MCE_ACTION_DENY, NULL},
        {"POST", "/comments*", MCE_ACTION_ALLOW, NULL},
        {"DELETE", "/repos/*", MCE_ACTION_ALLOW, NULL},
        {"PUT", "/v1/page?", MCE_ACTION_ALLOW, NULL},
        {"PUT", "*/stars", MCE_ACTION_ALLOW, NULL},
    };
    static const mce_server_t server = {.module = "api",
                                        .rules = rules,
                                        .rule_count = MCE_COUNT(rules),
                                        .writes = MCE_ACTION_ASK};
    static const struct {
        const char *method;
        const char *path;
        mce_rule_action_t action;
    } rows[] = {
        {"POST", "/v1/admin/ping", MCE_ACTION_ALLOW},
        {"POST", "/v1/admin/ping/", MCE_ACTION_ALLOW},
        {"POST", "/v1/admin/PING", MCE_ACTION_DENY},
        {"GET", "/v1/admin/users/7", MCE_ACTION_DENY},
        {"GET", "/v1/ADMIN/users", MCE_ACTION_DENY},
        {"GET", "/V1/admin/users", MCE_ACTION_DENY},
        {"GET", "/v1//admin/users", MCE_ACTION_DENY},
        {"GET", "//v1/admin/users", MCE_ACTION_DENY},
        {"GET", "/v1/%61dmin/users", MCE_ACTION_DENY},
        {"GET", "/v1/%2561dmin/users", MCE_ACTION_DENY},
        {"GET", "/v1/admin%2Fusers", MCE_ACTION_DENY},
        {"GET", "/v1/admin%5Cusers", MCE_ACTION_DENY},
        {"GET", "/v1;a/admin;b=c/users", MCE_ACTION_DENY},
        {"GET", "/v1/administrators", MCE_ACTION_ALLOW},
        {"GET", "/v1/secrets/", MCE_ACTION_DENY},
        {"HEAD", "/v1/secrets;x", MCE_ACTION_DENY},
        {"DELETE", "/v1/repos/a/b", MCE_ACTION_DENY},
        {"DELETE", "/v1/repos/a/b//", MCE_ACTION_DENY},
        {"DELETE", "/v1/repos/a%2Fb", MCE_ACTION_DENY},
        {"DELETE", "/v1/repos/a/b%2Fc", MCE_ACTION_DENY},
        {"DELETE", "/v1/repos/a/b/labels/c", MCE_ACTION_ALLOW},
        {"POST", "/v1/comments/7/replies", MCE_ACTION_ALLOW},
        {"POST", "/v1/COMMENTS", MCE_ACTION_ASK},
        {"PUT", "/v1/page1", MCE_ACTION_ALLOW},
        {"PUT", "/v1/page12", MCE_ACTION_ASK},
        {"PUT", "/stars", MCE_ACTION_ALLOW},
        {"OPTIONS", "/v1/other", MCE_ACTION_ASK},
        {"GET", "/v1/other", MCE_ACTION_ALLOW},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        if (judge(&server, MCE_ACCESS_WRITE, rows[i].method, rows[i].path)
            != rows[i].action)
        {
            fail_msg("%s %s", rows[i].method, rows[i].path);
        }
    }
}

static void
no_rule_lifts_read_only_or_a_scope(void **state)
{
    static const mce_rule_t all = {"*", "*", MCE_ACTION_ALLOW, NULL};
    mce_server_t server = {.module = "api", .rules = &all, .rule_count = 1};

    (void) state;

    assert_int_equal(judge(&server, MCE_ACCESS_WRITE, "PUT", "/"),
                     MCE_ACTION_ALLOW);
    assert_int_equal(judge(&server, MCE_ACCESS_READ, "PUT", "/"),
                     MCE_ACTION_DENY);
    assert_int_equal(judge(&server, MCE_ACCESS_NONE, "GET", "/"),
                     MCE_ACTION_DENY);

    server.is_read_only = true;

    assert_int_equal(judge(&server, MCE_ACCESS_WRITE, "OPTIONS", "/"),
                     MCE_ACTION_DENY);
    assert_int_equal(judge(&server, MCE_ACCESS_READ, "HEAD", "/"),
                     MCE_ACTION_ALLOW);
}

static void
a_glob_does_not_backtrack(void **state)
{
    char path[MCE_URLPATH_MAX_BYTES];

    (void) state;

    memset(path, 'a', sizeof(path));
    assert_false(mce_urlpath_fits_glob((mce_str_t){path, sizeof(path)},
                                       MCE_STR("*a*a*a*a*a*a*a*a*a*a*a*b")));
    assert_false(mce_urlpath_fits_template(MCE_STR("/a/b"), MCE_STR("/a/*")));
    assert_true(
        mce_urlpath_fits_template(MCE_STR("/a/b.x"), MCE_STR("/a/{n}.x")));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(references_resolve),
        cmocka_unit_test(the_allowlist_takes_names_and_subdomains),
        cmocka_unit_test(special_addresses_are_not_public),
        cmocka_unit_test(dot_segments_are_refused_in_any_disguise),
        cmocka_unit_test(the_first_rule_wins_under_every_reading),
        cmocka_unit_test(no_rule_lifts_read_only_or_a_scope),
        cmocka_unit_test(a_glob_does_not_backtrack),
    };

    return cmocka_run_group_tests_name("broker policy", tests, NULL, NULL);
}
