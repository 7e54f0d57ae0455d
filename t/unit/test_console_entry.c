/* From a description to a form, and from a form to a change of an entry. */

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "helper/admin/entry.h"

#define MAX_BYTES (1 << 20)

/* The cases write JSON with single quotes. */
static mce_json_t
json(const char *text, mce_arena_t *arena)
{
    mce_json_t value = {mce_arena_copy(arena, mce_str(text))};

    for (char *c = (char *) value.raw.data; *c != '\0'; c++) {
        *c = (char) (*c == '\'' ? '"' : *c);
    }

    return value;
}

static void
test_proposals(void **state)
{
    static const char *const cases[][2] = {
        {"{'title':'GitHub v3 REST API','base_url':'https://a.example',"
         "'security':[{'type':'mutualTLS'},{'type':'http','scheme':'Bearer'}]}",
         "'name':'github','swagger_url':'a/pets.yaml',"
         "'base_url':'https://a.example','auth':'jwt'"},
        {"{'title':'API','security':[{'type':'oauth2','token_url':'/t'}]}",
         "'name':'pets','swagger_url':'a/pets.yaml','base_url':'',"
         "'auth':'oauth2','auth_url':'/t'"},
        {"{'title':'x','base_url':'https://a.example/${TOKEN}',"
         "'security':[{'type':'oauth2','token_url':'/${TOKEN}'}]}",
         "'name':'x','swagger_url':'a/pets.yaml','base_url':'','auth':'none'"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
        mce_auto_buf mce_buf_t form = MCE_BUF(MAX_BYTES);

        mce_entry_propose(&form, json(cases[i][0], &arena),
                          MCE_STR("a/pets.yaml"), &arena);
        assert_string_equal(form.data, json(cases[i][1], &arena).raw.data);
    }
}

static void
test_changes(void **state)
{
    static const struct {
        const char *entry;
        const char *form;
        const char *changes; /* NULL for a refusal */
    } cases[] = {
        {"", "{'name':'My-API','auth':'basic','writes':'allow'}",
         "{'name':'My-API','auth':{'type':'basic','username':"
         "'${MY_API_USERNAME}','password':'${MY_API_PASSWORD}'}}"},
        {"{'auth_header':'(hidden)','base_url':'u'}",
         "{'auth':'static','base_url':'u'}", "{}"},
        {"{'auth_header':'x','writes':'ask'}",
         "{'auth':'none','writes':'allow'}",
         "{'writes':null,'auth_header':null}"},
        {"{'auth':{'type':'session','login_url':'a','username':'${U}',"
         "'password':'${P}','cookie_name':'c'}}",
         "{'auth_url':'b'}",
         "{'auth':{'type':'session','login_url':'b','username':'${U}',"
         "'password':'${P}','cookie_name':'c'}}"},
        {"{'auth':{'type':'api_key','name':'a','value':'(hidden)'}}",
         "{'auth_name':'b'}", NULL},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_BYTES);
        mce_auto_buf mce_buf_t changes = MCE_BUF(MAX_BYTES);
        mce_err_t err;
        int status =
            mce_entry_changes(&changes, json(cases[i].form, &arena),
                              json(cases[i].entry, &arena), &arena, &err);

        assert_int_equal(status, cases[i].changes ? MCE_OK : MCE_ERROR);

        if (status == MCE_OK) {
            assert_string_equal(changes.data,
                                json(cases[i].changes, &arena).raw.data);
        }
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_proposals),
        cmocka_unit_test(test_changes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
