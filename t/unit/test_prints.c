#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "base/utf8.h"
#include "helper/execution/prints.h"

#define GAP(count)                                                             \
    "\n[... " #count " bytes left out: MCE_MAX_PRINT_SIZE_BYTES ...]\n"

static void
print_in_slices(mce_buf_t *out, mce_str_t text, size_t slice, size_t max_bytes)
{
    mce_prints_t prints;

    mce_prints_init(&prints, max_bytes);

    for (size_t at = 0; at < text.len; at += slice) {
        mce_prints_append(&prints, mce_str_slice(text, at, at + slice));
    }

    mce_prints_write(out, &prints, max_bytes);
    mce_prints_free(&prints);
}

static void
ends_are_kept_however_the_text_is_sliced(void **state)
{
    static const struct {
        const char *text;
        size_t max_bytes;
        const char *shown;
    } rows[] = {
        {"", 8, ""},
        {"12345678", 8, "12345678"},
        {"123456789", 8, "1234" GAP(1) "6789"},
        {"abcdefghijklmnopqrstuvwxyz", 4, "ab" GAP(22) "yz"},
        {"aéééééééb", 8, "aé" GAP(10) "éb"},
        {"abc", 0, GAP(3)},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        for (size_t slice = 1; slice <= 27; slice++) {
            mce_auto_buf mce_buf_t out = MCE_BUF(1024);

            print_in_slices(&out, mce_str(rows[i].text), slice,
                            rows[i].max_bytes);
            assert_string_equal(mce_buf_str(&out).data, rows[i].shown);
        }
    }
}

static void
the_gap_counts_against_the_limit(void **state)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(1024 * 1024);
    mce_auto_buf mce_buf_t out = MCE_BUF(1024 * 1024);

    (void) state;

    for (int i = 0; i < 50000; i++) {
        mce_buf_printf(&text, "%d 😀\n", i);
    }

    print_in_slices(&out, mce_buf_str(&text), 777, 8192);

    assert_in_range(out.len, 8000, 8192);
    assert_true(mce_str_starts(mce_buf_str(&out), "0 😀\n1 😀\n"));
    assert_true(mce_str_ends(mce_buf_str(&out), "49998 😀\n49999 😀\n"));
    assert_true(mce_utf8_find_invalid(mce_buf_str(&out)) == MCE_NOT_FOUND);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(ends_are_kept_however_the_text_is_sliced),
        cmocka_unit_test(the_gap_counts_against_the_limit),
    };

    return cmocka_run_group_tests_name("prints", tests, NULL, NULL);
}
