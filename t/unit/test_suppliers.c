#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <stdlib.h>

#include "search/index.h"
#include "search/suppliers.h"
#include "small_api.h"

#define RETURNS(schema)                                                        \
    " responses: {200: {content: {application/json: {schema: " schema "}}}}"
#define TAKES(schema)                                                          \
    " requestBody: {content: {application/json: {schema: " schema "}}}"
#define LINKS(links) " responses: {200: {links: " links "}}"
#define HEADING      "Likely sources of ids:\n"

/* clang-format off */
static const char paths[] =
    " /farms:\n"
    "  get: {operationId: listFarms}\n"
    " /farms/{farm_id}/barns:\n"
    "  get: {operationId: listBarns}\n"
    " /farms/{farm_id}/barns/{id}.json:\n"
    "  delete: {operationId: razeBarn}\n"
    " /farms/{owner}/{name}/sell:\n"
    "  post: {operationId: sellUp}\n"
    " /barns/{barn_id}/paint:\n"
    "  post: {operationId: paint}\n"
    " /goats:\n"
    "  get: {operationId: listGoats}\n"
    " /herds/{herd}/goats:\n"
    "  get: {operationId: listHerd}\n"
    " /herds/{herd}/goats/{goat_id}:\n"
    "  put: {operationId: admit}\n"
    "  delete: {operationId: release}\n"
    " /yard.list:\n"
    "  get: {operationId: yard," RETURNS("{properties: {hens: {items: {}}}}") "}\n"
    " /feed:\n"
    "  post: {operationId: feed," TAKES("{properties: {hen: {type: string,"
    "   description: The ID of one}, goatIds: {items: {type: integer}},"
    "   farm: {type: string}, barn_id: {type: boolean}}}") "}\n"
    " /carts:\n"
    "  get: {operationId: getCarts,\n"
    "        parameters: [{name: ids, in: query, required: true}]}\n"
    " /carts/{id}:\n"
    "  get: {operationId: getCart}\n"
    " /orders:\n"
    "  post: {operationId: createOrder," RETURNS("{properties: {id: {}}}") "}\n"
    " /orders/{id}:\n"
    "  get: {operationId: track}\n"
    " /a:\n"
    "  post: {operationId: begin," LINKS("{"
    "   a: {operationId: goOn, parameters: {path.x: '$response.body#/x'}},"
    "   b: {operationRef: '#/paths/~1c~1%7By%7D/get',"
    "       parameters: {y: '$response.body#/y', z: constant}},"
    "   c: {operationId: missing, parameters: {x: $response.body}},"
    "   d: {$ref: 'absent.yaml'}, e: 5,"
    "   f: {operationId: paint, parameters: {barn_id: $response.body}}}") "}\n"
    " /b/{x}:\n"
    "  get: {operationId: goOn}\n"
    " /c/{y}:\n"
    "  get: {operationId: conclude, parameters: [{name: z, in: query}]}\n";
/* clang-format on */

static small_api_t api;
static mce_compiled_server_t farm;

static int
open_server(void **state)
{
    (void) state;
    farm = small_api_open(&api, "farm", paths, false);

    return 0;
}

static int
close_server(void **state)
{
    (void) state;
    small_api_close(&api);

    return 0;
}

static void
expect_sources(const mce_compiled_server_t *server, const char *scope,
               const char *name, size_t max_bytes, const char *expected)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(4096);

    mce_suppliers_render(&out, server, mce_str(name), mce_str(scope),
                         max_bytes);
    assert_string_equal(mce_buf_str(&out).data, expected);
}

static void
each_id_has_its_sources(void **state)
{
    static const char *const rows[][2] = {
        {"raze_barn", HEADING "  farm_id: list_farms\n  id: list_barns\n"},
        {"paint", HEADING "  barn_id: begin or list_barns\n"},
        {"admit", HEADING "  goat_id: list_goats\n"},
        {"release", HEADING "  goat_id: list_herd\n"},
        {"feed", HEADING "  json_body[\"hen\"]: yard\n"
                         "  json_body[\"goatIds\"]: list_goats\n"},
        {"track", HEADING "  id: create_order\n"},
        {"go_on", HEADING "  x: begin\n"},
        {"conclude", HEADING "  y: begin\n"},
        {"sell_up", ""},
        {"get_cart", ""},
        {"list_farms", ""},
        {"absent", ""},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        expect_sources(&farm, "*:write", rows[i][0], 1000, rows[i][1]);
    }

    expect_sources(&farm, "*:write", "raze_barn", 50,
                   HEADING "  farm_id: list_farms\n");
    expect_sources(&farm, "*:write", "raze_barn", 10, "");
}

/* "names" are the hits, separated by blanks. */
static void
expect_suppliers(const mce_compiled_server_t *server, const char *scope,
                 const char *names, const char *expected)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(4096);
    mce_search_query_t query = {MCE_STR("the hen"), mce_str(scope), NULL, 10};
    mce_search_hit_t suppliers[MCE_SEARCH_MAX_SUPPLIERS];
    mce_search_hit_t hits[10];
    mce_str_t rest = mce_str(names);
    size_t count = 0;
    mce_op_t op;

    for (mce_str_t name; mce_str_next(&rest, ' ', &name); count++) {
        assert_true(mce_catalog_find(&server->catalog, name, &op));
        hits[count] = (mce_search_hit_t){server, op.index, 1};
    }

    count = mce_suppliers_find(&query, hits, count, suppliers);

    for (size_t i = 0; i < count; i++) {
        assert_true(
            mce_catalog_op(&server->catalog, suppliers[i].op_index, &op));
        mce_buf_printf(&out, "%s%.*s", i > 0 ? " " : "", MCE_STR_ARG(op.name));
    }

    if (expected != NULL) {
        assert_string_equal(mce_buf_str(&out).data, expected);
    }
}

static void
the_best_hits_choose_the_suppliers(void **state)
{
    static const char *const rows[][2] = {
        {"raze_barn", "list_barns list_farms"},
        {"raze_barn list_barns", "list_farms"},
        {"paint", "begin list_barns list_farms"},
        {"feed", "yard list_goats"},
        {"track go_on release admit list_barns",
         "create_order begin list_herd list_goats"},
        {"list_farms", ""},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        expect_suppliers(&farm, "*:write", rows[i][0], rows[i][1]);
    }
}

static void
a_supplier_is_one_that_the_caller_may_call(void **state)
{
    mce_compiled_server_t server = farm;

    (void) state;
    expect_sources(&farm, "*:read", "track", 1000, "");
    expect_sources(&farm, "other:write", "list_barns", 1000, "");
    expect_suppliers(&farm, "*:read", "track go_on list_barns", "list_farms");
    expect_suppliers(&farm, "other:write", "list_barns", "");

    server.read_only = true;
    expect_suppliers(&server, "*:write", "track", "");

    /* Policy denies every call of the first function. */
    server.forecast = MCE_STR("4");
    expect_suppliers(&server, "*:write", "list_barns", "");
}

static void
an_index_of_version_3_is_searched_without_suppliers(void **state)
{
    mce_auto_buf mce_buf_t image = MCE_BUF(farm.index.len);
    mce_compiled_server_t server = farm;
    mce_search_query_t query = {MCE_STR("raze"), MCE_STR("*:write"), NULL, 9};
    mce_search_hit_t hits[MCE_SEARCH_MAX_HITS];
    mce_index_t index;
    mce_err_t err;
    size_t count;

    (void) state;
    assert_int_equal(mce_index_open(&index, farm.index, &err), MCE_OK);
    server.index.len -= index.need_count * sizeof(mce_need_t);
    mce_buf_append(&image, server.index);
    ((mce_index_header_t *) image.data)->version = 3;
    server.index = mce_buf_str(&image);

    assert_int_equal(mce_search(&server, 1, &query, hits, &count, &err),
                     MCE_OK);
    assert_int_equal(count, 1);
    expect_suppliers(&server, "*:write", "raze_barn", "");
    expect_sources(&server, "*:write", "raze_barn", 1000, "");
}

static void
damaged_needs_do_no_harm(void **state)
{
    mce_compiled_server_t server = farm;
    size_t len = farm.index.len;
    char *image = malloc(len);
    mce_index_t index;
    mce_err_t err;

    (void) state;
    assert_non_null(image);
    memcpy(image, farm.index.data, len);
    server.index.data = image;
    assert_int_equal(mce_index_open(&index, server.index, &err), MCE_OK);

    for (size_t i = len - index.need_count * sizeof(mce_need_t); i < len; i++) {
        mce_auto_buf mce_buf_t out = MCE_BUF(4096);

        image[i] = (char) ~image[i];
        expect_suppliers(&server, "*:write", "raze_barn feed conclude", NULL);
        mce_suppliers_render(&out, &server, MCE_STR("feed"), MCE_STR("*:write"),
                             100);
        assert_in_range(out.len, 0, 100);
        image[i] = (char) ~image[i];
    }

    free(image);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_id_has_its_sources),
        cmocka_unit_test(the_best_hits_choose_the_suppliers),
        cmocka_unit_test(a_supplier_is_one_that_the_caller_may_call),
        cmocka_unit_test(an_index_of_version_3_is_searched_without_suppliers),
        cmocka_unit_test(damaged_needs_do_no_harm),
    };

    return cmocka_run_group_tests(tests, open_server, close_server);
}
