#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "helper/broker/openapi/style.h"

#define MAX_BYTES 4096

static const char *const values[] = {
    "\"\"",
    "\"blue\"",
    "[\"blue\",\"black\",\"brown\"]",
    "{\"R\":100,\"G\":200,\"B\":150}",
};

static void
expect(const mce_param_t *param, const char *json, const char *wanted)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MAX_BYTES);
    mce_json_t value;
    mce_err_t err;

    assert_int_equal(mce_json_parse(mce_str(json), &value, &err), MCE_OK);

    int rc = mce_style_put(&out, param, value, MCE_STR("\xff\x01"), &err);

    assert_string_equal(rc == MCE_OK ? mce_buf_str(&out).data : "refused",
                        wanted);
}

/* clang-format off */
static const struct {
    mce_param_in_t in;
    mce_style_t style;
    bool explode;
    const char *wanted[MCE_COUNT(values)];
} table[] = {
    {MCE_IN_PATH, MCE_STYLE_MATRIX, false,
     {";color", ";color=blue", ";color=blue,black,brown",
      ";color=R,100,G,200,B,150"}},
    {MCE_IN_PATH, MCE_STYLE_MATRIX, true,
     {";color", ";color=blue", ";color=blue;color=black;color=brown",
      ";R=100;G=200;B=150"}},
    {MCE_IN_PATH, MCE_STYLE_LABEL, false,
     {".", ".blue", ".blue,black,brown", ".R,100,G,200,B,150"}},
    {MCE_IN_PATH, MCE_STYLE_LABEL, true,
     {".", ".blue", ".blue.black.brown", ".R=100.G=200.B=150"}},
    {MCE_IN_PATH, MCE_STYLE_SIMPLE, false,
     {"", "blue", "blue,black,brown", "R,100,G,200,B,150"}},
    {MCE_IN_PATH, MCE_STYLE_SIMPLE, true,
     {"", "blue", "blue,black,brown", "R=100,G=200,B=150"}},
    {MCE_IN_HEADER, MCE_STYLE_SIMPLE, false,
     {"", "blue", "blue,black,brown", "R,100,G,200,B,150"}},
    {MCE_IN_HEADER, MCE_STYLE_SIMPLE, true,
     {"", "blue", "blue,black,brown", "R=100,G=200,B=150"}},
    {MCE_IN_HEADER, MCE_STYLE_PIPE_DELIMITED, false,
     {"", "blue", "blue|black|brown", "R|100|G|200|B|150"}},
    {MCE_IN_QUERY, MCE_STYLE_FORM, false,
     {"color=", "color=blue", "color=blue,black,brown",
      "color=R,100,G,200,B,150"}},
    {MCE_IN_QUERY, MCE_STYLE_FORM, true,
     {"color=", "color=blue", "color=blue&color=black&color=brown",
      "R=100&G=200&B=150"}},
    {MCE_IN_QUERY, MCE_STYLE_SPACE_DELIMITED, false,
     {"color=", "color=blue", "color=blue%20black%20brown",
      "color=R%20100%20G%20200%20B%20150"}},
    {MCE_IN_QUERY, MCE_STYLE_PIPE_DELIMITED, false,
     {"color=", "color=blue", "color=blue%7Cblack%7Cbrown",
      "color=R%7C100%7CG%7C200%7CB%7C150"}},
    {MCE_IN_QUERY, MCE_STYLE_PIPE_DELIMITED, true,
     {"color=", "color=blue", "color=blue&color=black&color=brown",
      "R=100&G=200&B=150"}},
    {MCE_IN_QUERY, MCE_STYLE_TAB_DELIMITED, false,
     {"color=", "color=blue", "color=blue%09black%09brown",
      "color=R%09100%09G%09200%09B%09150"}},
    {MCE_IN_QUERY, MCE_STYLE_DEEP_OBJECT, true,
     {"color=", "color=blue",
      "color%5B%5D=blue&color%5B%5D=black&color%5B%5D=brown",
      "color%5BR%5D=100&color%5BG%5D=200&color%5BB%5D=150"}},
    {MCE_IN_COOKIE, MCE_STYLE_FORM, false,
     {"color=", "color=blue", "color=blue,black,brown",
      "color=R,100,G,200,B,150"}},
    {MCE_IN_COOKIE, MCE_STYLE_COOKIE, true,
     {"color=", "color=blue", "color=blue; color=black; color=brown",
      "R=100; G=200; B=150"}},
};
/* clang-format on */

static void
the_table_of_styles_holds(void **state)
{
    (void) state;

    for (size_t i = 0; i < MCE_COUNT(table); i++) {
        mce_param_t param = {.wire_name = MCE_STR("color"),
                             .in = table[i].in,
                             .style = table[i].style,
                             .explode = table[i].explode};

        for (size_t k = 0; k < MCE_COUNT(values); k++) {
            expect(&param, values[k], table[i].wanted[k]);
        }
    }
}

static void
values_cannot_leave_their_place(void **state)
{
    static const struct {
        mce_param_in_t in;
        mce_style_t style;
        bool allow_reserved;
        const char *value;
        const char *wanted;
    } rows[] = {
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "true", "p=true"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "18446744073709551617",
         "p=18446744073709551617"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "1e+22", "p=1e%2B22"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "[\"a,b\",null,1]", "p=a%2Cb,1"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "[]", "refused"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "\"a&b=\\u00e9#\\n\"",
         "p=a%26b%3D%C3%A9%23%0A"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, false, "{\"$mce.bytes\":[0,2]}",
         "p=%FF%01"},
        {MCE_IN_QUERY, MCE_STYLE_FORM, true, "\"a/b:c%20&#+%\"",
         "p=a/b:c%20%26%23%2B%25"},
        {MCE_IN_PATH, MCE_STYLE_SIMPLE, false, "\"a/b?c\"", "a%2Fb%3Fc"},
        {MCE_IN_PATH, MCE_STYLE_SIMPLE, true, "\"a/b?c#;%2F\"",
         "a/b%3Fc%23%3B%252F"},
        {MCE_IN_COOKIE, MCE_STYLE_FORM, true, "\"a; b=c\"", "p=a%3B%20b=c"},
        {MCE_IN_COOKIE, MCE_STYLE_FORM, false, "\"a/b=\"", "p=a%2Fb%3D"},
        {MCE_IN_COOKIE, MCE_STYLE_COOKIE, false, "\"a; b=c\"", "refused"},
        {MCE_IN_COOKIE, MCE_STYLE_FORM, false, "\"a\\r\\nb\"", "refused"},
        {MCE_IN_QUERY, MCE_STYLE_DEEP_OBJECT, false,
         "{\"a\":[{\"b\":1},{\"b\":[2]}]}",
         "p%5Ba%5D%5B0%5D%5Bb%5D=1&p%5Ba%5D%5B1%5D%5Bb%5D%5B%5D=2"},
        {MCE_IN_QUERY, MCE_STYLE_DEEP_OBJECT, false,
         "[[[[[[[[[[[[[[[[[1]]]]]]]]]]]]]]]]]", "refused"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        mce_param_t param = {.wire_name = MCE_STR("p"),
                             .in = rows[i].in,
                             .style = rows[i].style,
                             .allow_reserved = rows[i].allow_reserved};

        expect(&param, rows[i].value, rows[i].wanted);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_table_of_styles_holds),
        cmocka_unit_test(values_cannot_leave_their_place),
    };

    return cmocka_run_group_tests_name("broker styles", tests, NULL, NULL);
}
