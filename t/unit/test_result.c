#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include <cmocka.h>

#include "helper/execution/preview.h"
#include "helper/execution/result.h"

#define MAX_TEXT_BYTES (16 * 1024 * 1024)

typedef struct {
    size_t count;
    bool full;
    char id[MCE_ID_TEXT_SIZE];
} shelf_t;

static mce_json_t
parse(mce_str_t text)
{
    mce_json_t value;
    mce_err_t err;

    if (mce_json_parse(text, &value, &err) != MCE_OK) {
        fail_msg("%s in %.*s", err.message, MCE_STR_ARG(text));
    }

    return value;
}

static bool
mentions(mce_json_t value, const char *text)
{
    return mce_str_find(value.raw, mce_str(text)) != MCE_NOT_FOUND;
}

static shelf_t shelf;

static void
store_values(mce_result_t *result)
{
    const char *id;
    mce_str_t json;
    mce_err_t full;

    mce_err_set(&full, MCE_E_LIMIT, "the shelf is full");
    mce_result_fit_values(result);

    while (mce_result_next_value(result, &id, &json)) {
        assert_true(parse(json).raw.len > 0);
        mce_str_copy(shelf.id, sizeof(shelf.id), mce_str(id));
        shelf.count += !shelf.full;
        mce_result_value_stored(result, shelf.full ? &full : NULL);
    }
}

static mce_result_t *
open_result(size_t list_count)
{
    shelf = (shelf_t){0};

    return mce_result_open(&(mce_result_options_t){
        .max_output_bytes = 32768,
        .max_print_bytes = 8192,
        .list_count = list_count,
        .max_stored_bytes = 2000000,
    });
}

static mce_json_t
conclude(mce_buf_t *out, mce_result_t *result, bool advised)
{
    mce_result_facts_t facts = {
        .execution_id = "e",
        .cache_id = "c",
        .time_ms = 7,
        .calls = MCE_STR("[]"),
        .advice = mce_str(advised ? "Check before repeating it.\n" : ""),
    };

    assert_true(mce_result_is_complete(result));
    store_values(result);
    mce_result_write(out, result, &facts);
    mce_result_close(result);

    return parse(mce_buf_str(out));
}

static void
succeed_with_rows(mce_result_t *result, int count)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_TEXT_BYTES);

    mce_json_begin_array(&text, NULL);

    for (int i = 0; i < count; i++) {
        mce_json_begin_object(&text, NULL);
        mce_json_put_int(&text, "id", i);
        mce_json_put_text(&text, "name", "a \"row\"");
        mce_json_end_object(&text);
    }

    mce_json_end_array(&text);
    mce_result_succeed(result, parse(mce_buf_str(&text)));
}

static void
a_value_passes_exactly_and_on_one_line(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
    mce_result_t *result = open_result(0);

    (void) state;

    mce_result_print(result, 0, MCE_STR("a\n\xff"));
    mce_result_warn(result, MCE_STR("twice"));
    mce_result_warn(result, MCE_STR("twice"));
    mce_result_succeed(
        result,
        parse(MCE_STR("[18446744073709551616,\n 0.30000000000000004]")));
    assert_string_equal(mce_result_verdict(result), "success");
    conclude(&out, result, false);

    assert_string_equal(
        out.data, "{\"success\":true,\"status\":\"done\","
                  "\"data\":[18446744073709551616,0.30000000000000004],"
                  "\"prints\":\"a\\n\xef\xbf\xbd\",\"execution_time_ms\":7,"
                  "\"cache_id\":\"c\",\"calls\":[],\"warnings\":[\"twice\"],"
                  "\"execution_id\":\"e\"}");
}

static void
a_refusal_has_every_member(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
    mce_err_t why;

    (void) state;

    mce_err_set(&why, MCE_E_BUSY, "later");
    mce_result_write_refusal(&out, &why);

    assert_string_equal(
        out.data, "{\"success\":false,\"status\":\"done\",\"error\":\"later\","
                  "\"error_type\":\"busy\",\"isError\":true,\"data\":null,"
                  "\"prints\":\"\",\"execution_time_ms\":0,\"cache_id\":null,"
                  "\"calls\":[],\"warnings\":[]}");
}

static void
advice_is_never_passed_over(void **state)
{
    (void) state;

    for (int failed = 0; failed < 2; failed++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
        mce_result_t *result = open_result(0);

        if (failed) {
            mce_result_fail(result, MCE_E_TIMEOUT, MCE_STR("late"));

        } else {
            mce_result_succeed(result, parse(MCE_STR("1")));
        }

        mce_json_t object = conclude(&out, result, true);

        assert_true(
            mentions(mce_json_get(object, failed ? "error" : "warnings"),
                     "before repeating it"));
    }
}

static void
a_big_value_is_stored_or_said_to_be_lost(void **state)
{
    (void) state;

    for (int full = 0; full < 2; full++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
        mce_result_t *result = open_result(0);

        shelf.full = full;
        succeed_with_rows(result, 5000);

        mce_json_t object = conclude(&out, result, false);
        mce_json_t data = mce_json_get(object, "data");

        assert_true(mce_json_is_true(mce_json_get(object, "success")));
        assert_true(mce_json_is(mce_json_get(data, "shape"),
                                "list[5000] of {id: int, name: str}"));
        assert_int_equal(mce_json_count(mce_json_get(data, "sample")), 3);
        assert_int_equal(
            mentions(data, "load_result('")
                && mce_json_is(mce_json_get(data, "result_id"), shelf.id),
            !full);
        assert_int_equal(mentions(object, "the shelf is full"), full);
        assert_int_equal(mce_json_is_unset(mce_json_get(data, "result_id")),
                         full);
    }
}

static void
entries_share_the_output_limit(void **state)
{
    static const struct {
        size_t count;
        int first_rows;
        int other_rows;
        size_t stored;
    } rows[] = {
        {10, 1000, 1, 0}, {10, 1000, 20, 1},    {10, 5000, 1, 1},
        {100, 10, 10, 0}, {100, 500, 500, 100},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
        mce_result_t *result = open_result(rows[i].count);

        for (size_t k = 0; k < rows[i].count; k++) {
            succeed_with_rows(result,
                              k == 0 ? rows[i].first_rows : rows[i].other_rows);
        }

        mce_json_t list =
            mce_json_get(conclude(&out, result, false), "results");
        mce_json_iter_t iter = mce_json_iter(list);
        mce_json_t entry;
        size_t data_bytes = 0;

        while (mce_json_next(&iter, NULL, &entry)) {
            data_bytes += mce_json_get(entry, "data").raw.len;
        }

        assert_int_equal(mce_json_count(list), rows[i].count);
        assert_int_equal(shelf.count, rows[i].stored);
        assert_in_range(data_bytes, 1, 32768);
    }
}

static void
an_abort_explains_the_whole_list(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
    mce_result_t *result = open_result(4);
    mce_err_t why;

    (void) state;

    mce_result_succeed(result, parse(MCE_STR("1")));
    mce_result_fail(result, MCE_E_EXECUTION, MCE_STR("its own"));
    mce_err_set(&why, MCE_E_TIMEOUT, "late");
    mce_result_abort(result, &why);
    assert_string_equal(mce_result_verdict(result), "timeout");

    mce_json_t object = conclude(&out, result, false);

    assert_true(mce_json_is(mce_json_get(object, "error"),
                            "3 of 4 entries failed; results[2]: late"));
    assert_int_equal(mce_json_count(mce_json_get(object, "results")), 4);
    assert_true(mentions(mce_json_get(object, "results"), "not run"));
}

static void
errors_prints_and_warnings_are_bounded(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_TEXT_BYTES);
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_TEXT_BYTES);
    mce_result_t *result = open_result(100);

    (void) state;

    for (int i = 0; i < 100; i++) {
        mce_buf_truncate(&text, 0);
        mce_buf_printf(&text, "%d%*s", i, 50000, "");
        mce_result_print(result, 0, mce_buf_str(&text));
        mce_result_warn(result, mce_buf_str(&text));
        mce_result_fail(result, MCE_E_EXECUTION, mce_buf_str(&text));
    }

    assert_true(mentions(conclude(&out, result, false), "80 more warnings"));
    assert_in_range(out.len, 1, 100 * 1024);
}

static void
depth_is_bounded_outside_strings(void **state)
{
    static const struct {
        size_t depth;
        const char *middle;
        int rc;
    } rows[] = {
        {240, "1", MCE_OK},
        {240, "\"\\\"[[[[\"", MCE_OK},
        {240, "\"\\\\\",[]", MCE_ERROR},
        {241, "1", MCE_ERROR},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t text = MCE_BUF(4096);
        mce_json_t value;
        mce_err_t err;

        for (size_t k = 0; k <= 2 * rows[i].depth; k++) {
            mce_buf_puts(&text, k < rows[i].depth    ? "["
                                : k == rows[i].depth ? rows[i].middle
                                                     : "]");
        }

        assert_int_equal(
            mce_result_parse_value(mce_buf_str(&text), &value, &err),
            rows[i].rc);
    }
}

static void
previews_read_well(void **state)
{
    static const struct {
        const char *value;
        size_t max_bytes;
        const char *shape;
        const char *sample;
    } rows[] = {
        {"\"abcdefghijklmnopqrstuvwxyz\"", 16, "\"str\"", "\"abcdefghijk...\""},
        {"\"abcd\\ud83d\\ude00efghijk\"", 16, "\"str\"", "\"abcd...\""},
        {"123456789012345678901234567890", 16, "\"int\"", "\"...\""},
        {"[1.5,2,3,4,5,6,7,8,9,10,11,12,13,14,15]", 32, "\"list[15] of float\"",
         "[1.5,2,3]"},
        {"{\"items\":[true,true,true,true,true,true,true,true,true,true,true],"
         "\"next\":null}",
         64, "\"{items: list[11] of bool, next: None}\"",
         "{\"items\":[true,true,true],\"next\":null}"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_auto_buf mce_buf_t shape = MCE_BUF(4096);
        mce_auto_buf mce_buf_t sample = MCE_BUF(4096);
        mce_json_t value = parse(mce_str(rows[i].value));

        mce_preview_put_shape(&shape, NULL, value, rows[i].max_bytes);
        mce_preview_put_sample(&sample, NULL, value, rows[i].max_bytes);
        assert_string_equal(shape.data, rows[i].shape);
        assert_string_equal(sample.data, rows[i].sample);
    }
}

static void
put_random(mce_buf_t *out, unsigned *seed, int depth)
{
    static const char *const scalars[] = {
        "null",
        "-1e5",
        "\"\"",
        "\"é\\n\\ud83d\\ude00\\ud800 😀\\u0041 and more\"",
        "123456789012345678901234567890",
    };
    int kind = depth == 0 ? 0 : rand_r(seed) % 3;

    if (kind == 0) {
        mce_json_put_raw(out, NULL, mce_str(scalars[rand_r(seed) % 5]));
        return;
    }

    mce_json_put_raw(out, NULL, mce_str(kind == 1 ? "[" : "{"));

    for (int count = rand_r(seed) % 6; count > 0; count--) {
        if (kind == 2) {
            mce_json_put_raw(out, NULL, mce_str(scalars[2 + rand_r(seed) % 2]));
            mce_buf_putc(out, ':');
        }

        put_random(out, seed, depth - 1);
    }

    mce_buf_putc(out, kind == 1 ? ']' : '}');
}

static void
previews_are_valid_and_within_their_limit(void **state)
{
    unsigned seed = 1;

    (void) state;

    for (int round = 0; round < 3000; round++) {
        mce_auto_buf mce_buf_t text = MCE_BUF(MAX_TEXT_BYTES);
        mce_auto_buf mce_buf_t shape = MCE_BUF(MAX_TEXT_BYTES);
        mce_auto_buf mce_buf_t sample = MCE_BUF(MAX_TEXT_BYTES);
        size_t max_bytes = MCE_PREVIEW_MIN_BYTES + (size_t) round % 700;

        put_random(&text, &seed, 7);

        mce_json_t value = parse(mce_buf_str(&text));

        mce_preview_put_shape(&shape, NULL, value, max_bytes);
        mce_preview_put_sample(&sample, NULL, value, max_bytes);
        assert_in_range(parse(mce_buf_str(&shape)).raw.len, 1, max_bytes);
        assert_in_range(parse(mce_buf_str(&sample)).raw.len, 1, max_bytes);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_value_passes_exactly_and_on_one_line),
        cmocka_unit_test(a_refusal_has_every_member),
        cmocka_unit_test(advice_is_never_passed_over),
        cmocka_unit_test(a_big_value_is_stored_or_said_to_be_lost),
        cmocka_unit_test(entries_share_the_output_limit),
        cmocka_unit_test(an_abort_explains_the_whole_list),
        cmocka_unit_test(errors_prints_and_warnings_are_bounded),
        cmocka_unit_test(depth_is_bounded_outside_strings),
        cmocka_unit_test(previews_read_well),
        cmocka_unit_test(previews_are_valid_and_within_their_limit),
    };

    return cmocka_run_group_tests_name("result", tests, NULL, NULL);
}
