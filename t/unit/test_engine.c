/* The engine's address, its version, and the stream that "attach" gives. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>

#include "helper/backend/attach.h"
#include "helper/backend/engine.h"

#define UPGRADED "HTTP/1.1 101 UPGRADED\r\nUpgrade: tcp\r\n\r\n"

/* Writes each event as a mark when its kind changes, and then its bytes. */
static void
transcribe(mce_buf_t *out, mce_str_t stream, size_t step)
{
    static const char *const marks[] = {"<open>", "<out>", "<err>"};
    mce_attach_t attach = {0};
    mce_attach_event_t event;
    int last = -1;
    mce_err_t err;

    for (size_t at = 0; at < stream.len; at += step) {
        mce_str_t input = mce_str_slice(stream, at, at + step);
        int rc;

        while ((rc = mce_attach_next(&attach, &input, &event, &err)) == MCE_OK)
        {
            mce_buf_puts(out,
                         (int) event.kind == last ? "" : marks[event.kind]);
            mce_buf_append(out, event.bytes);
            last = (int) event.kind;
        }

        if (rc == MCE_ERROR) {
            mce_buf_puts(out, "<error>");
            return;
        }

        assert_int_equal(input.len, 0);
    }
}

static void
test_a_stream_reads_the_same_in_slices_of_any_size(void **state)
{
    static const struct {
        mce_str_t stream;
        const char *transcript;
    } cases[] = {
        {MCE_STR_INIT(UPGRADED), "<open>"},
        {MCE_STR_INIT("HTTP/1.1 200 OK\r\n\r\n\1\0\0\0\0\0\0\1x"),
         "<open><out>x"},
        {MCE_STR_INIT(UPGRADED "\1\0\0\0\0\0\0\2hi\2\0\0\0\0\0\0\1!"
                               "\1\0\0\0\0\0\0\0\1\0\0\0\0\0\0\3you"),
         "<open><out>hi<err>!<out>you"},
        {MCE_STR_INIT(UPGRADED "\3\0\0\0\0\0\0\2no"), "<open><err>no"},
        {MCE_STR_INIT(UPGRADED "\1\0\0\0\xff\xff\xff\xffxy"), "<open><out>xy"},
        {MCE_STR_INIT(UPGRADED "\1\0\0"), "<open>"},
        {MCE_STR_INIT(UPGRADED "raw terminal output"), "<open><error>"},
        {MCE_STR_INIT(UPGRADED "\1\0\1\0\0\0\0\1x"), "<open><error>"},
        {MCE_STR_INIT("HTTP/1.1 404 Not Found\r\n\r\n{}"), "<error>"},
        {MCE_STR_INIT("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"),
         "<error>"},
        {MCE_STR_INIT("\r\n\r\n"), "<error>"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        for (size_t step = 1; step <= cases[i].stream.len; step++) {
            mce_auto_buf mce_buf_t out = MCE_BUF(256);

            transcribe(&out, cases[i].stream, step);
            assert_string_equal(mce_buf_str(&out).data, cases[i].transcript);
        }
    }
}

static void
test_an_endless_head_is_refused(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(256);
    char head[MCE_ATTACH_MAX_HEAD_BYTES + 1];

    (void) state;

    memset(head, 'x', sizeof(head));
    transcribe(&out, (mce_str_t){head, sizeof(head)}, 100);
    assert_string_equal(out.data, "<error>");
}

static void
test_addresses(void **state)
{
    static const struct {
        const char *host;
        const char *cert_path;
        const char *found; /* the socket or authority */
        const char *error;
    } cases[] = {
        {"unix:///run/docker.sock", "", "/run/docker.sock", NULL},
        {"/run/docker.sock", "", "/run/docker.sock", NULL},
        {"tcp://127.0.0.1:99/", "", "127.0.0.1:99", NULL},
        {"tcp://localhost", "", "localhost:2375", NULL},
        {"tcp://[::1]", "", "[::1]:2375", NULL},
        {"tcp://[::1]:7", "", "[::1]:7", NULL},
        {"tcp://192.0.2.1:2375", "", NULL, "needs TLS"},
        {"tcp://127.0.0.1.example:2375", "", NULL, "needs TLS"},
        {"tcp://engine.example", "/nowhere/none", NULL,
         "read \"/nowhere/none/ca.pem\""},
        {"tcp://127.0.0.1:1@engine.example:1", "", NULL, "tcp://HOST:PORT"},
        {"tcp://localhost:65536", "", NULL, "tcp://HOST:PORT"},
        {"tcp://localhost:", "", NULL, "tcp://HOST:PORT"},
        {"tcp://", "", NULL, "tcp://HOST:PORT"},
        {"ssh://engine.example", "", NULL, "unix:///PATH or"},
        {"unix://docker.sock", "", NULL, "unix:///PATH or"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_auto_arena mce_arena_t arena = MCE_ARENA(65536);
        mce_auto_buf mce_buf_t found = MCE_BUF(1024);
        mce_curl_options_t to;
        mce_err_t err;
        int rc = mce_engine_locate(&to, cases[i].host, cases[i].cert_path,
                                   &arena, &err);

        if (cases[i].error != NULL) {
            assert_int_not_equal(rc, MCE_OK);
            assert_non_null(strstr(err.message, cases[i].error));

        } else {
            assert_int_equal(rc, MCE_OK);
            mce_url_put_authority(&found, &to.url);
            assert_string_equal(to.socket ? to.socket : found.data,
                                cases[i].found);
        }
    }
}

static void
test_versions(void **state)
{
    static const struct {
        const char *reply;
        int64_t api; /* 0: refused */
    } cases[] = {
        {"{\"ApiVersion\":\"1.41\",\"MinAPIVersion\":\"1.12\"}", 41},
        {"{\"ApiVersion\":\"1.40\"}", 40},
        {"{\"ApiVersion\":\"1.100\",\"MinAPIVersion\":\"1.44\"}", 47},
        {"{\"ApiVersion\":\"1.60\",\"MinAPIVersion\":\"1.50\"}", 50},
        {"{\"ApiVersion\":\"1.9\"}", 0},
        {"{\"ApiVersion\":\"1.41/../x\"}", 0},
        {"{\"ApiVersion\":1.41}", 0},
        {"[]", 0},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_engine_t engine = {.host = "the host"};
        mce_json_t reply;
        mce_err_t err;

        assert_int_equal(mce_json_parse(mce_str(cases[i].reply), &reply, &err),
                         MCE_OK);
        assert_int_equal(mce_engine_negotiate(&engine, reply, &err),
                         cases[i].api ? MCE_OK : MCE_ERROR);
        assert_int_equal(engine.api, cases[i].api);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_stream_reads_the_same_in_slices_of_any_size),
        cmocka_unit_test(test_an_endless_head_is_refused),
        cmocka_unit_test(test_addresses),
        cmocka_unit_test(test_versions),
    };

    return cmocka_run_group_tests_name("engine", tests, NULL, NULL);
}
