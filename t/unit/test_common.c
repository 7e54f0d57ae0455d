#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <string.h>

#include "base/encode.h"
#include "base/frame.h"
#include "base/nearest.h"
#include "base/text.h"
#include "base/utf8.h"

#define S(literal) MCE_STR_INIT(literal)

typedef struct {
    mce_str_t input;
    const char *expected;
} row_t;

static mce_err_t err;

static void
json_is_strict(void **state)
{
    static const row_t rows[] = {
        {S(" {\"a\" : [1, -0.5e+3, true, null, \"\\ud800\"], \"\": {}} "),
         NULL},
        {S("123456789012345678901234567890"), NULL},
        {S(""), "line 1, column 1: the text ends too early"},
        {S("[1,]"), "line 1, column 4: expected a value"},
        {S("{\"a\":1,}"), "line 1, column 8: expected a key in double quotes"},
        {S("{\"a\"\n 1}"), "line 2, column 2: expected \":\""},
        {S("[1}"), "line 1, column 3: expected \",\" or \"]\""},
        {S("01"), "line 1, column 2: text after the value"},
        {S("1.e"), "line 1, column 3: expected a digit"},
        {S("1\0"), "line 1, column 2: text after the value"},
        {S("NaN"), "line 1, column 1: expected a value"},
        {S("\"\n\""), "line 1, column 2: a raw control character in a string"},
        {S("\"\xc0\xaf\""), "line 1, column 2: invalid UTF-8"},
        {S("\"\xed\xa0\x80\""), "line 1, column 2: invalid UTF-8"},
        {S("\"\\x\""), "line 1, column 3: unknown escape"},
        {S("\"\\u12z4\""),
         "line 1, column 6: \\u needs four hexadecimal digits"},
    };
    char deep[2 * (MCE_JSON_MAX_DEPTH + 1)];
    mce_json_t value;

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        assert_int_equal(mce_json_parse(rows[i].input, &value, &err),
                         rows[i].expected ? MCE_ERROR : MCE_OK);

        if (rows[i].expected != NULL) {
            assert_string_equal(err.message, rows[i].expected);
        }
    }

    memset(deep, '[', sizeof(deep) / 2);
    memset(deep + sizeof(deep) / 2, ']', sizeof(deep) / 2);
    assert_int_equal(
        mce_json_parse((mce_str_t){deep, sizeof(deep)}, &value, &err),
        MCE_ERROR);
    assert_int_equal(
        mce_json_parse((mce_str_t){deep + 1, sizeof(deep) - 2}, &value, &err),
        MCE_OK);
}

static void
json_is_read_in_place(void **state)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(4096);
    mce_auto_buf mce_buf_t out = MCE_BUF(4096);
    mce_json_t root;

    (void) state;

    assert_int_equal(
        mce_json_parse(MCE_STR("{\"id\": 1, \"x\": [\"]\\\\\", {\"id\": 2}, 3],"
                               " \"\\u0069d\": 9007199254740993,"
                               " \"s\": \"a\\u0000 \\ud83d\\ude00\\udc00\"}"),
                       &root, &err),
        MCE_OK);

    assert_int_equal(mce_json_int(mce_json_get(root, "id"), 0),
                     9007199254740993);
    assert_int_equal(mce_json_count(mce_json_get(root, "x")), 3);
    assert_int_equal(mce_json_type(mce_json_get(mce_json_get(root, "x"), "id")),
                     MCE_JSON_ABSENT);
    assert_false(mce_json_is(mce_json_get(root, "s"), "a"));
    assert_true(mce_str_eq(mce_json_str(mce_json_get(root, "s"), &arena),
                           MCE_STR("a\0 \xf0\x9f\x98\x80\xef\xbf\xbd")));

    mce_json_begin_array(&out, NULL);
    mce_json_put_compact(&out, NULL, mce_json_get(root, "x"));
    mce_json_put_bool(&out, NULL, true);
    mce_json_put_null(&out, NULL);
    mce_json_put_str(&out, NULL, MCE_STR("\"\n\0\xff\xc3\xa9"));
    mce_json_end_array(&out);
    assert_string_equal(out.data, "[[\"]\\\\\",{\"id\":2},3],true,null,"
                                  "\"\\\"\\n\\u0000\xef\xbf\xbd\xc3\xa9\"]");
}

static void
a_frame_may_be_split_anywhere(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(4096);
    mce_frame_t frame;

    (void) state;

    size_t start = mce_frame_begin(&out, "print");

    mce_json_put_int(&out, "id", 7);
    mce_frame_end(&out, start, MCE_STR("a\0b"));

    for (size_t len = 0; len < out.len; len++) {
        assert_int_equal(
            mce_frame_parse((mce_str_t){out.data, len}, 100, &frame, &err),
            MCE_AGAIN);
    }

    assert_int_equal(mce_frame_parse(mce_buf_str(&out), 100, &frame, &err),
                     MCE_OK);
    assert_int_equal(frame.size, out.len);
    assert_true(mce_json_is(frame.type, "print"));
    assert_true(mce_str_eq(frame.blob, MCE_STR("a\0b")));

    assert_int_equal(mce_frame_parse(MCE_STR("\xff\xff\xff\xff\0\0\0\x09"), 100,
                                     &frame, &err),
                     MCE_ERROR);
    assert_int_equal(err.code, MCE_E_LIMIT);
}

#define UNMARKED                                                               \
    "line 1: this seems to be UTF-16 without a byte order mark; save the file as UTF-8"

static void
saved_text_reads_like_clean_text(void **state)
{
    static const row_t rows[] = {
        {S("\xef\xbb\xbfk: \xc3\xa9\r\nx\ry"), "k: \xc3\xa9\nx\ny"},
        {S("\xff\xfek\0\r\0\n\0\x3d\xd8\0\xde"), "k\n\xf0\x9f\x98\x80"},
        {S("\xfe\xff\0k\0\xe9"), "k\xc3\xa9"},
        {S("k\0:\0"), UNMARKED},
        {S("\0k\0:"), UNMARKED},
        {S("\xff\xfe\n\0\0\xd8k\0"),
         "line 2: broken UTF-16; save the file as UTF-8"},
        {S("\xff\xfek\0\n"), "line 1: broken UTF-16; save the file as UTF-8"},
        {S("k\n\xe9"),
         "line 2: byte 0xe9 is not UTF-8; save the file as UTF-8"},
        {S("ab\n\0"), "line 2: a NUL byte; this is not UTF-8 text"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t text = MCE_BUF(100);

        mce_buf_append(&text, rows[i].input);

        bool read = mce_text_normalize(&text, &err) == MCE_OK;

        assert_string_equal(read ? text.data : err.message, rows[i].expected);
    }
}

static void
foreign_text_is_inert(void **state)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(100);
    mce_auto_buf mce_buf_t inert = MCE_BUF(100);

    (void) state;

    mce_buf_puts(&text, "\x1b[2J\n\xc2\x9b\xff\xc3\xa9");
    mce_utf8_append(&text, 0x202e);
    mce_text_append_inert(&inert, mce_buf_str(&text), false);
    assert_string_equal(inert.data, "\\x1b[2J\\n\\u009b\\xff\xc3\xa9\\u202e");
}

static void
every_character_survives(void **state)
{
    (void) state;

    for (uint32_t c = 0; c <= 0x110000; c++) {
        char bytes[4];
        mce_str_t s = {bytes, mce_utf8_encode(bytes, c)};
        bool valid = c < 0xd800 || (c > 0xdfff && c < 0x110000);
        uint32_t back = 0;

        assert_int_equal(mce_utf8_decode(s, &back), s.len);
        assert_int_equal(back, valid ? c : MCE_UTF8_REPLACEMENT);
        assert_int_equal(mce_utf8_head(s, s.len - 1).len, 0);
        assert_int_equal(mce_utf8_tail(s, s.len - 1).len, 0);
    }
}

static void
ceilings_hold(void **state)
{
    mce_auto_buf mce_buf_t buf = MCE_BUF_SECRET(300);
    mce_auto_arena mce_arena_t arena = MCE_ARENA(100000);
    int *items = NULL;
    int64_t n;

    (void) state;

    mce_buf_puts(&buf, "x");
    mce_buf_printf(&buf, "%299s", "y");
    assert_int_equal(mce_buf_check(&buf, "it", &err), MCE_OK);
    mce_buf_putc(&buf, 'z');
    assert_int_equal(mce_buf_check(&buf, "it", &err), MCE_ERROR);
    assert_int_equal(strlen(buf.data), 300);
    assert_null(mce_buf_reserve(&buf, SIZE_MAX));

    for (int i = 0; i < 1000; i++) {
        items = mce_arena_grow(&arena, items, (size_t) i, sizeof(*items));
        items[i] = i;
    }

    assert_int_equal(items[3] + items[999], 1002);
    assert_null(mce_arena_array(&arena, SIZE_MAX / 2, 4));
    assert_null(mce_arena_alloc(&arena, 100000));
    assert_int_equal(mce_arena_check(&arena, "it", &err), MCE_ERROR);

    assert_true(mce_str_to_int(MCE_STR("-9223372036854775808"), &n));
    assert_false(mce_str_to_int(MCE_STR("9223372036854775808"), &n));
}

static void
encodings_go_both_ways(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(100);

    (void) state;

    mce_percent_encode(&out, MCE_STR("a/b c\0~"), "/");
    mce_percent_decode(&out, MCE_STR(" %41%4%zz%41"));
    mce_base64_encode(&out, MCE_STR("add?"));
    assert_true(mce_base64_decode(&out, MCE_STR("YWRkPw==")));
    assert_false(mce_base64_decode(&out, MCE_STR("YWRkPw")));
    assert_string_equal(out.data, "a/b%20c%00~ A%4%zzAYWRkPw==add?");
}

static void
the_nearest_names_are_offered(void **state)
{
    static const char *const names[] = {"list_pets", "get_pet", "get_pets",
                                        "store_get_inventory", "delete_pet"};
    static const row_t rows[] = {
        {S("get_pte"), "; did you mean get_pet or get_pets?"},
        {S("inventory"), "; did you mean store_get_inventory?"},
        {S("zzzzzz"), ""},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(100);
        mce_nearest_t nearest = {.wanted = rows[i].input};

        for (size_t j = 0; j < MCE_COUNT(names); j++) {
            mce_nearest_offer(&nearest, mce_str(names[j]));
        }

        mce_buf_puts(&out, mce_nearest_hint(&nearest));
        assert_string_equal(mce_buf_str(&out).data, rows[i].expected);
    }
}

/* The first byte that is not plain, at each place in and around a block. */
static void
test_plain_length(void **state)
{
    static const char stops[] = {'"', '<', '&', '\0', '\n', 0x7f, (char) 0xc3};
    char text[40];

    (void) state;

    for (size_t i = 0; i < sizeof(stops); i++) {
        for (size_t at = 0; at < sizeof(text); at++) {
            memset(text, at % 2 ? ' ' : '~', sizeof(text));
            text[at] = stops[i];

            for (size_t len = 0; len <= sizeof(text); len++) {
                assert_int_equal(
                    mce_str_plain_length((mce_str_t){text, len}, '"', '<', '&'),
                    MCE_MIN(at, len));
            }
        }
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_plain_length),
        cmocka_unit_test(json_is_strict),
        cmocka_unit_test(json_is_read_in_place),
        cmocka_unit_test(a_frame_may_be_split_anywhere),
        cmocka_unit_test(saved_text_reads_like_clean_text),
        cmocka_unit_test(foreign_text_is_inert),
        cmocka_unit_test(every_character_survives),
        cmocka_unit_test(ceilings_hold),
        cmocka_unit_test(encodings_go_both_ways),
        cmocka_unit_test(the_nearest_names_are_offered),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
