#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <ftw.h>
#include <stdlib.h>
#include <string.h>

#include "common/clock.h"
#include "helper/store/db.h"

static const mce_caller_t one = {.id = "aaaaaaaaaaaaaaaa", .name = "one"};
static const mce_caller_t two = {.id = "bbbbbbbbbbbbbbbb", .name = "two"};

static uv_loop_t loop;
static mce_generation_t generation;
static mce_settings_t *const settings = &generation.config.settings;
static mce_helper_t helper;
static mce_store_t *store;
static mce_arena_t arena;
static mce_buf_t text;
static mce_buf_t more;
static mce_err_t err;

static void
close_store(void)
{
    mce_store_close(store);
    store = NULL;
    uv_run(&loop, UV_RUN_DEFAULT);
}

static void
reopen(void)
{
    close_store();
    store = mce_store_open(&helper, &err);
    assert_non_null(store);
}

static int
set_up(void **state)
{
    char dir[] = "/tmp/mce-store-XXXXXX";

    (void) state;

    arena = MCE_ARENA(1 << 20);
    text = MCE_BUF(8 << 20);
    more = MCE_BUF(8 << 20);
    helper = (mce_helper_t){.loop = &loop, .generation = &generation};
    *settings = (mce_settings_t){.cache_ttl_seconds = 60,
                                 .cache_max_entries = 2,
                                 .result_quota_bytes = 10,
                                 .approval_ttl_seconds = 60,
                                 .approval_grant_seconds = 60,
                                 .audit_retention_days = 1,
                                 .audit_max_size_bytes = 1 << 20};

    uv_loop_init(&loop);
    assert_int_equal(mce_paths_init(&helper.paths, mkdtemp(dir), &arena, &err),
                     MCE_OK);
    assert_int_equal(mce_dir_make(helper.paths.state, 0700, &err), MCE_OK);
    reopen();

    return 0;
}

static int
remove_entry(const char *path, const struct stat *st, int type, struct FTW *at)
{
    (void) st, (void) type, (void) at;

    return remove(path);
}

static int
tear_down(void **state)
{
    (void) state;

    close_store();
    nftw(helper.paths.dir, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    mce_arena_free(&arena);
    mce_buf_free(&text);
    mce_buf_free(&more);

    return uv_loop_close(&loop);
}

static void
answered(void *data, mce_str_t json, const mce_err_t *failure)
{
    assert_null(failure);
    assert_int_equal(mce_json_parse(mce_arena_copy(&arena, json), data, &err),
                     MCE_OK);
}

static mce_json_t
ask(mce_query_t query)
{
    mce_json_t rows = {0};

    assert_int_equal(mce_store_query(store, &query, answered, &rows, &err),
                     MCE_OK);
    uv_run(&loop, UV_RUN_DEFAULT);

    return rows;
}

static mce_json_t
first(mce_json_t rows)
{
    mce_json_iter_t iter = mce_json_iter(rows);
    mce_json_t row;

    assert_true(mce_json_next(&iter, NULL, &row));

    return row;
}

static bool
has_script(const mce_caller_t *caller, const char *id)
{
    mce_buf_truncate(&text, 0);

    return mce_store_get_script(store, caller, mce_str(id), &text, &more, &err)
           == MCE_OK;
}

static void
put_script(const mce_caller_t *caller, const char *code, char *id)
{
    assert_int_equal(mce_store_put_script(store, caller, mce_str(code),
                                          MCE_STR("d"), id, &err),
                     MCE_OK);

    /* Ages all, so that the order of use does not hang on the clock. */
    mce_db_change(store, "UPDATE scripts SET used_ms = used_ms - 1000",
                  DB_NO_ARGS, NULL);
}

static void
scripts_belong_to_their_caller(void **state)
{
    char id[4][MCE_ID_TEXT_SIZE];

    (void) state;

    put_script(&one, "a", id[0]);
    put_script(&two, "a", id[1]);
    assert_string_not_equal(id[0], id[1]);
    assert_false(has_script(&two, id[0]));
    assert_int_equal(err.code, MCE_E_NOT_FOUND);

    put_script(&one, "b", id[2]);
    put_script(&one, "a", id[0]);
    put_script(&one, "c", id[3]);
    reopen();

    assert_false(has_script(&one, id[2]));
    assert_true(has_script(&two, id[1]));
    assert_true(has_script(&one, id[0]));
    assert_string_equal(text.data, "a");

    settings->cache_ttl_seconds = 1;
    assert_false(has_script(&one, id[0]));
}

static void
results_have_a_quota(void **state)
{
    char id[4][MCE_ID_TEXT_SIZE];

    (void) state;

    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(mce_store_put_result(store, i ? &one : &two,
                                              MCE_STR("1234"), id[i], &err),
                         MCE_OK);
    }

    for (size_t i = 0; i < 4; i++) {
        assert_int_equal(
            mce_store_get_result(store, &one, mce_str(id[i]), &text, &err),
            i < 2 ? MCE_ERROR : MCE_OK);
    }

    assert_int_equal(
        mce_store_get_result(store, &two, mce_str(id[0]), &text, &err), MCE_OK);
    assert_int_equal(
        mce_store_put_result(store, &one, MCE_STR("12345678901"), id[0], &err),
        MCE_ERROR);
    assert_non_null(strstr(err.message, "MCE_RESULT_QUOTA_BYTES"));
}

static void
journalled(void *data, const mce_err_t *failure)
{
    assert_null(failure);
    ++*(int *) data;
}

static void
a_write_is_journalled_with_its_execution(void **state)
{
    mce_audit_call_t call = {.execution_id = "e1",
                             .server = MCE_STR("shop"),
                             .method = MCE_STR("POST"),
                             .fault = "unknown"};
    int done = 0;

    (void) state;

    assert_int_equal(mce_audit_journal(store, &call, journalled, &done, &err),
                     MCE_ERROR);

    mce_audit_begin(store, "e1", &one, MCE_STR("50% off"), MCE_STR("a\0'\xff"));

    for (call.number = 0; call.number < 5; call.number++) {
        assert_int_equal(
            mce_audit_journal(store, &call, journalled, &done, &err), MCE_OK);
    }

    assert_int_equal(done, 0);
    uv_run(&loop, UV_RUN_DEFAULT);
    assert_int_equal(done, 5);

    call.number = 0;
    call.status = 201;
    mce_audit_call(store, &call);
    reopen();

    mce_json_t row = first(ask((mce_query_t){.id = MCE_STR("e1")}));
    mce_json_t calls = mce_json_get(row, "calls");

    assert_true(mce_json_is(mce_json_get(row, "verdict"), "interrupted"));
    assert_true(
        mce_json_eq(mce_json_get(row, "code"), MCE_STR("a\0'\xef\xbf\xbd")));
    assert_int_equal(mce_json_count(calls), 5);
    assert_int_equal(mce_json_int(mce_json_get(first(calls), "status"), 0),
                     201);
}

static void
filters_are_text(void **state)
{
    const struct {
        mce_query_t query;
        size_t count;
    } cases[] = {
        {{.limit = 2}, 2},
        {{.before_seq = 2}, 1},
        {{.caller = MCE_STR("two")}, 1},
        {{.caller = MCE_STR("' OR ''='")}, 0},
        {{.server = MCE_STR("shop")}, 1},
        {{.verdict = MCE_STR("timeout")}, 1},
        {{.text = MCE_STR("%")}, 1},
        {{.text = MCE_STR("_")}, 0},
        {{.text = MCE_STR("KEY.ADD ci")}, 1},
        {{.since_ms = 10}, 2},
        {{.kind = MCE_QUERY_KEY_USE}, 2},
        {{.kind = MCE_QUERY_SCRIPTS}, 0},
    };

    (void) state;

    mce_audit_begin(store, "e1", &one, MCE_STR("50% off"), MCE_STR("x"));
    mce_audit_begin(store, "e2", &two, MCE_STR("other"), MCE_STR("y"));
    mce_audit_end(store, "e2", &(mce_audit_outcome_t){.verdict = "timeout"});
    mce_audit_call(store, &(mce_audit_call_t){.execution_id = "e1",
                                              .server = MCE_STR("shop")});
    mce_audit_admin(store, 5, "root", "key.add", MCE_STR("ci"), MCE_STR_EMPTY);

    for (size_t i = 0; i < MCE_COUNT(cases); i++) {
        assert_int_equal(mce_json_count(ask(cases[i].query)), cases[i].count);
    }
}

static const char *
take(const mce_caller_t *caller, const char *digest)
{
    return mce_approval_take(store, caller, digest, &text, &more, &err)
                   == MCE_OK
               ? "granted"
               : mce_code_name(err.code);
}

static void
a_grant_has_one_use(void **state)
{
    mce_approval_t approval = {.caller = &one,
                               .execution_id = "e1",
                               .digest = "d1",
                               .body = MCE_STR("{}")};
    int64_t id;
    int64_t again;

    (void) state;

    assert_int_equal(mce_approval_add(store, &approval, &id, &err), MCE_OK);
    assert_int_equal(mce_approval_add(store, &approval, &again, &err), MCE_OK);
    assert_int_equal(id, again);
    assert_string_equal(take(&one, "d1"), "not_found");
    reopen();

    mce_json_t row = first(
        ask((mce_query_t){.kind = MCE_QUERY_APPROVALS, .id = MCE_STR("1")}));

    assert_true(mce_json_is(mce_json_get(row, "body"), "{}"));
    assert_int_equal(
        mce_approval_decide(store, id, true, "root", MCE_STR("ok"), &err),
        MCE_OK);
    assert_int_equal(
        mce_approval_decide(store, id, true, "root", MCE_STR("ok"), &err),
        MCE_ERROR);
    assert_int_equal(mce_approval_pending_count(store), 0);

    assert_string_equal(take(&two, "d1"), "not_found");
    assert_string_equal(take(&one, "d2"), "not_found");
    assert_string_equal(take(&one, "d1"), "granted");
    assert_string_equal(text.data, "root");
    assert_string_equal(take(&one, "d1"), "not_found");

    mce_approval_add(store, &approval, &id, &err);
    mce_approval_decide(store, id, false, "root", MCE_STR("no"), &err);
    assert_string_equal(take(&one, "d1"), "denied");

    settings->approval_grant_seconds = 0;
    mce_approval_add(store, &approval, &id, &err);
    mce_approval_decide(store, id, true, "root", MCE_STR("late"), &err);
    assert_string_equal(take(&one, "d1"), "not_found");
}

static int64_t
count_after_upkeep(void)
{
    uv_ref((uv_handle_t *) &store->upkeep_timer);
    store->pruned_ms = 0;

    while (store->pruned_ms == 0
           || uv_timer_get_due_in(&store->upkeep_timer) < 100) {
        uv_run(&loop, UV_RUN_NOWAIT);
        uv_sleep(1);
    }

    uv_unref((uv_handle_t *) &store->upkeep_timer);

    return mce_db_number(store, "SELECT count(*) FROM audit", DB_NO_ARGS);
}

static void
retention_is_bounded(void **state)
{
    char id[MCE_ID_TEXT_SIZE];

    (void) state;

    mce_audit_admin(store, mce_clock_wall_ms() - 90000000, "root", "old",
                    MCE_STR_EMPTY, MCE_STR_EMPTY);
    mce_audit_admin(store, mce_clock_wall_ms() - 80000000, "root", "new",
                    MCE_STR_EMPTY, MCE_STR_EMPTY);
    assert_int_equal(count_after_upkeep(), 1);

    mce_buf_printf(&text, "%10000s", "");

    for (int i = 0; i < 500; i++) {
        mce_random_text(id, sizeof(id));
        mce_audit_begin(store, id, &one, MCE_STR("d"), mce_buf_str(&text));
        mce_audit_end(store, id, &(mce_audit_outcome_t){.verdict = "success"});
    }

    assert_in_range(count_after_upkeep(), 70, 104);
    assert_int_equal(mce_json_count(ask((mce_query_t){.id = mce_str(id)})), 1);
}

static void
refused_untouched(const char *message)
{
    assert_int_equal(mce_file_replace(helper.paths.database, mce_buf_str(&text),
                                      0600, false, &err),
                     MCE_OK);
    assert_null(mce_store_open(&helper, &err));
    assert_non_null(strstr(err.message, message));

    mce_buf_truncate(&more, 0);
    assert_int_equal(mce_file_read(helper.paths.database, &more, &err), MCE_OK);
    assert_true(mce_str_eq(mce_buf_str(&text), mce_buf_str(&more)));
}

static void
a_bad_database_is_refused_untouched(void **state)
{
    (void) state;

    close_store();
    assert_int_equal(mce_file_read(helper.paths.database, &text, &err), MCE_OK);

    text.data[63] = 2; /* user_version */
    refused_untouched("later version");

    text.data[63] = 1;
    text.data[68] ^= 1; /* application_id */
    refused_untouched("not MCE's");

    text.data[68] ^= 1;
    memset(text.data + 8192, 0x55, 4096);
    refused_untouched("damaged");

    mce_buf_truncate(&text, 5000);
    refused_untouched("damaged");

    memset(text.data, 'x', 100);
    refused_untouched("damaged");
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int
main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(scripts_belong_to_their_caller),
        TEST(results_have_a_quota),
        TEST(a_write_is_journalled_with_its_execution),
        TEST(filters_are_text),
        TEST(a_grant_has_one_use),
        TEST(retention_is_bounded),
        TEST(a_bad_database_is_refused_untouched),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
