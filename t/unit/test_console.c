/* The console's text and widgets, without a terminal. */

#include <locale.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "client/highlight.h"
#include "tui/field.h"
#include "tui/pager.h"
#include "tui/table.h"

#define MAX_BYTES 4096

static mce_json_t
json(const char *text)
{
    mce_json_t value;
    mce_err_t err;

    assert_int_equal(mce_json_parse(mce_str(text), &value, &err), MCE_OK);

    return value;
}

static void
test_foreign_text_is_inert(void **state)
{
    static const struct {
        const char *locale;
        const char *text;
        const char *shown;
        int width;
    } cases[] = {
        {"C.UTF-8", "a\x1b[2J\x7f", "a\\x1b[2J\\x7f", 12},
        {"C.UTF-8", "a\nb\r", "a\\nb\\x0d", 8},
        {"C.UTF-8", "\xc2\x9b\x9b", "\\u009b\\x9b", 10},
        {"C.UTF-8", "\xe2\x80\x8b", "\\u200b", 6},
        {"C.UTF-8", "\U000e0041", "\\U000e0041", 10},
        {"C.UTF-8", "宽e\u0301", "宽e\u0301", 3},
        {"C.UTF-8", "\u0301e", "\\u0301e", 7},
        {"C", "宽é%s", "\\u5bbd\\u00e9%s", 14},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_auto_buf mce_buf_t once = MCE_BUF(MAX_BYTES);
        mce_auto_buf mce_buf_t twice = MCE_BUF(MAX_BYTES);

        assert_non_null(setlocale(LC_CTYPE, cases[i].locale));
        mce_display_append(&once, mce_str(cases[i].text), false);
        mce_display_append(&twice, mce_buf_str(&once), false);

        assert_string_equal(once.data, cases[i].shown);
        assert_string_equal(twice.data, cases[i].shown);
        assert_int_equal(mce_display_width(mce_buf_str(&once)), cases[i].width);
    }

    assert_non_null(setlocale(LC_CTYPE, "C.UTF-8"));
}

static void
test_clipping_keeps_characters_whole(void **state)
{
    static const char *const clipped[] = {
        "", "e\u0301", "e\u0301", "e\u0301宽", "e\u0301宽x", "e\u0301宽x"};

    (void) state;

    for (size_t width = 0; width < MCE_COUNT(clipped); width++) {
        assert_true(
            mce_str_is(mce_display_clip(MCE_STR("e\u0301宽x"), (int) width),
                       clipped[width]));
    }
}

static void
test_highlighting(void **state)
{
    static const struct {
        const char *code;
        size_t len;
        mce_tone_t tone;
    } cases[] = {
        {"for x", 3, MCE_TONE_KEYWORD},
        {"fort", 4, MCE_TONE_PLAIN},
        {"get(1)", 3, MCE_TONE_ACCENT},
        {"1.5+", 3, MCE_TONE_NUMBER},
        {"# 'a\nb", 4, MCE_TONE_DIM},
        {"'a\\'#' b", 6, MCE_TONE_STRING},
        {"'open\nb", 5, MCE_TONE_STRING},
        {"'''a\n'b''' c", 10, MCE_TONE_STRING},
        {"\"\\", 2, MCE_TONE_STRING},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_tone_t tone;

        assert_int_equal(mce_highlight_python(mce_str(cases[i].code), &tone),
                         cases[i].len);
        assert_int_equal(tone, cases[i].tone);
    }
}

static void
test_field_editing(void **state)
{
    static const struct {
        uint32_t presses[6];
        const char *text;
    } cases[] = {
        {{MCE_PRESS_BACKSPACE}, "one tw"},
        {{MCE_PRESS_LEFT, 0x5bbd}, "one tw宽é"},
        {{MCE_PRESS_HOME, MCE_PRESS_BACKSPACE, MCE_PRESS_DELETE}, "ne twé"},
        {{MCE_PRESS_RIGHT, MCE_PRESS_DELETE, '!'}, "one twé!"},
        {{MCE_PRESS_CTRL('W')}, "one "},
        {{MCE_PRESS_LEFT, MCE_PRESS_CTRL('U')}, "é"},
        {{MCE_PRESS_ESCAPE, 0x9b, MCE_PRESS_PAGE_UP}, "one twé"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_field_t field = MCE_FIELD;

        mce_field_set(&field, MCE_STR("one twé"));

        for (const uint32_t *press = cases[i].presses; *press != 0; press++) {
            mce_field_press(&field, *press);
        }

        assert_string_equal(field.text.data, cases[i].text);
        mce_buf_free(&field.text);
    }
}

static void
assert_selected(const mce_tui_table_t *table, const char *name, size_t position)
{
    assert_true(
        mce_json_is(mce_json_get(mce_tui_table_selected(table), "name"), name));
    assert_int_equal(table->selected, position);
}

static void
test_selection_sticks_to_its_row(void **state)
{
    mce_tui_table_t table;

    (void) state;

    mce_tui_table_init(&table, &mce_server_listing);
    mce_tui_table_replace(&table, json("[{\"name\":\"c\"},{\"name\":\"a\"}]"));
    mce_tui_table_place(&table, (mce_canvas_t){0, 0, 80, 3});
    mce_tui_table_act(&table, MCE_DO_PAGE_DOWN);
    assert_selected(&table, "a", 1);

    mce_tui_table_replace(&table, json("[{\"name\":\"b\",\"state\":\"failed\"},"
                                       "{\"name\":\"c\"},{\"name\":\"a\"}]"));
    mce_tui_table_place(&table, table.canvas);
    assert_selected(&table, "a", 2);
    assert_int_equal(table.top, 1);

    mce_tui_table_act(&table, MCE_DO_SORT);
    assert_selected(&table, "a", 0);
    mce_tui_table_act(&table, MCE_DO_REVERSE);
    assert_selected(&table, "a", 2);

    mce_tui_table_filter(&table, MCE_STR("FAIL b"));
    assert_selected(&table, "b", 0);
    mce_tui_table_filter(&table, MCE_STR("nothing"));
    mce_tui_table_act(&table, MCE_DO_LAST);
    assert_true(mce_json_is_unset(mce_tui_table_selected(&table)));

    mce_tui_table_free(&table);
}

static void
test_minor_columns_go_first(void **state)
{
    static const struct {
        int total;
        int widths[MCE_LISTING_MAX_COLUMNS];
    } cases[] = {
        {200, {10, 40, 6, 30, 50}},
        {120, {10, 34, 6, 29, 33}},
        {70, {0, 30, 6, 0, 30}},
        {50, {0, 40, 6, 0, 0}},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        int widths[MCE_LISTING_MAX_COLUMNS] = {10, 40, 6, 30, 50};

        mce_listing_fit(&mce_function_listing, cases[i].total, widths);
        assert_memory_equal(widths, cases[i].widths, sizeof(widths));
    }
}

static void
test_wrapping(void **state)
{
    static const struct {
        const char *text;
        const char *lines;
    } cases[] = {
        {"one two three four", "  one two |  three four|"},
        {"abcdefghijklm", "  abcdefghij|  klm|"},
        {"x宽宽宽宽宽", "  x宽宽宽宽|  宽|"},
        {"a\n\n  bcdefghijk", "  a|  |    bcdefghi|    jk|"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_auto_buf mce_buf_t lines = MCE_BUF(MAX_BYTES);
        mce_pager_t pager;

        mce_pager_init(&pager);
        mce_document_block(&pager.document, MCE_TONE_PLAIN,
                           mce_str(cases[i].text));

        for (int n = 0; n < mce_pager_wrap(&pager, 12); n++) {
            const mce_line_t *line = &pager.lines[n];

            mce_buf_printf(&lines, "%*s%.*s|", line->indent, "",
                           (int) line->len,
                           pager.document.text.data + line->start);
        }

        assert_string_equal(lines.data, cases[i].lines);
        mce_pager_clear(&pager);
    }
}

static int
use_utf8(void **state)
{
    (void) state;

    return setlocale(LC_CTYPE, "C.UTF-8") == NULL;
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_foreign_text_is_inert),
        cmocka_unit_test(test_clipping_keeps_characters_whole),
        cmocka_unit_test(test_highlighting),
        cmocka_unit_test(test_field_editing),
        cmocka_unit_test(test_selection_sticks_to_its_row),
        cmocka_unit_test(test_minor_columns_go_first),
        cmocka_unit_test(test_wrapping),
    };

    return cmocka_run_group_tests(tests, use_utf8, NULL);
}
