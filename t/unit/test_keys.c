#include "scratch.h"

#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "config/scope.h"
#include "state/keys.h"
#include "state/publish.h"
#include "view/authenticate.h"

#define HASH "00112233445566778899aabbccddeeff00112233445566778899AABBCCDDEEFF"
#define HEAD "mce-keys 1\n"

static const mce_paths_t *const paths = &scratch.paths;
static mce_err_t *const err = &scratch.err;
static mce_caller_t caller;

static const char *
add(const char *name, const char *scope, int64_t expires_ms)
{
    mce_key_t key = {.name = name, .scope = scope, .expires_ms = expires_ms};
    char *secret = mce_arena_alloc(&scratch.arena, MCE_KEY_TEXT_SIZE);

    return mce_keys_add(paths, &key, secret, &scratch.arena, err) == MCE_OK
               ? secret
               : NULL;
}

static int
revoke_key(const char *name)
{
    mce_key_t key;

    return mce_keys_revoke(paths, name, &key, &scratch.arena, err);
}

static mce_view_t *
publish(bool trial)
{
    mce_config_t config;

    assert_int_equal(mce_config_load(&config, paths, err), MCE_OK);
    assert_int_equal(mce_publish(paths, &config, trial, NULL, err), MCE_OK);
    mce_config_free(&config);

    return mce_view_open(paths, err);
}

/* "name scope" under the current keys, or the name of the error. */
static const char *
who(const char *key, int64_t now_ms)
{
    assert_int_equal(mce_publish_keys(paths, err), MCE_OK);

    mce_view_t *view = mce_view_open(paths, err);

    assert_non_null(view);

    bool known = mce_view_authenticate(view, mce_str(key), now_ms, &caller, err)
                 == MCE_OK;
    const char *text =
        known ? mce_arena_printf(&scratch.arena, "%s %.*s", caller.name,
                                 MCE_STR_ARG(caller.scope))
                    .data
              : mce_code_name(err->code);

    mce_view_release(view);

    return text;
}

static void
test_scopes(void **state)
{
    static const char *const rows[][2] = {
        {"read", "*:read"},
        {"*", "*:write"},
        {" GitHub : READ , Open-Meteo", "github:read,open_meteo:write"},
        {"calendar:read", "calendar_api:read"},
        {"", NULL},
        {"a:admin", NULL},
        {"a,,b", NULL},
        {"git*", NULL},
        {"a:read,A:write", NULL},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        const char *scope = NULL;

        mce_scope_normalize(&scope, mce_str(rows[i][0]), &scratch.paths,
                            &scratch.arena, err);
        assert_string_equal(scope ? scope : "", rows[i][1] ? rows[i][1] : "");
    }

    mce_str_t scope = MCE_STR("*:write,a:read");

    assert_int_equal(mce_scope_access(scope, MCE_STR("a")), MCE_ACCESS_READ);
    assert_int_equal(mce_scope_access(scope, MCE_STR("b")), MCE_ACCESS_WRITE);
    assert_int_equal(mce_scope_access(MCE_STR("ab:write"), MCE_STR("a")),
                     MCE_ACCESS_NONE);
}

static void
test_the_life_of_a_key(void **state)
{
    mce_key_t key;

    (void) state;
    mce_view_release(publish(false));

    const char *one = add("one", "a:read", 0);
    const char *two = add("two", "write", 5000);

    assert_null(add("one", "read", 0));
    assert_int_equal(err->code, MCE_E_CONFLICT);
    assert_null(add("a b", "read", 0));

    assert_string_equal(who(one, 1), "one a:read");
    assert_string_equal(who(two, 4999), "two *:write");
    assert_string_equal(who(two, 5000), "denied");
    assert_string_equal(who("mce_wrong", 1), "denied");
    assert_string_equal(who("", 1), "denied");

    assert_int_equal(
        mce_keys_set_scope(paths, "one", "b", &key, &scratch.arena, err), 0);
    assert_string_equal(who(one, 1), "one b:write");
    assert_string_equal(caller.id, key.id);
    assert_string_equal(who(key.hash, 1), "denied");

    assert_int_equal(revoke_key("on"), MCE_ERROR);
    assert_holds(err->message, "did you mean one");
    assert_int_equal(revoke_key("one"), MCE_OK);
    assert_string_equal(who(one, 1), "denied");
    assert_string_equal(who(two, 1), "two *:write");

    /* The name may be used again; the id, which owns the scripts, is new. */
    assert_string_equal(who(add("one", "read", 0), 1), "one *:read");
    assert_string_not_equal(caller.id, key.id);

    mce_view_t *view = mce_view_open(paths, err);

    mce_caller_t revoked = {.scope = MCE_STR("*:read")};

    mce_str_copy(revoked.id, sizeof(revoked.id), mce_str(key.id));
    assert_false(mce_view_admits(view, &revoked, 1));
    assert_false(mce_view_admits(view, &(mce_caller_t){.id = "anonymous"}, 1));
    mce_view_release(view);

    assert_int_equal(mce_str_find(scratch_read("keys"), mce_str(two)),
                     MCE_NOT_FOUND);
    assert_int_equal(mce_str_find(scratch_read("view/current"), mce_str(two)),
                     MCE_NOT_FOUND);
}

static void
test_narrowed_scopes(void **state)
{
    static const struct {
        const char *before;
        bool admitted;
    } rows[] = {
        {"*:write,a:read", true}, {"*:read", true},   {"b:write", true},
        {"a:read,*:write", true}, {"a:write", false}, {"*:write", false},
    };

    (void) state;

    mce_view_release(publish(false));
    assert_holds(who(add("one", "*:write,a:read", 0), 1), "one ");

    mce_view_t *view = mce_view_open(paths, err);

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        caller.scope = mce_str(rows[i].before);
        assert_int_equal(mce_view_admits(view, &caller, 1), rows[i].admitted);
    }

    mce_view_release(view);
}

static void
test_the_whole_hash_is_compared(void **state)
{
    char hash[MCE_HASH_TEXT_SIZE];

    (void) state;

    mce_sha256_text(hash, MCE_STR("key"));
    hash[63] = hash[63] == '0' ? '1' : '0';
    scratch_write("keys",
                  mce_arena_printf(&scratch.arena, HEAD "k %s * - - -", hash));

    mce_view_release(publish(false));
    assert_string_equal(who("key", 1), "denied");
}

static void
test_anonymous_access_never_reopens(void **state)
{
    (void) state;

    mce_view_release(publish(true));
    assert_string_equal(who("", 1), "anonymous *:write");

    assert_non_null(add("first", "read", 0));
    assert_string_equal(who("", 1), "denied");

    assert_int_equal(revoke_key("first"), MCE_OK);
    assert_string_equal(who("", 1), "denied");

    assert_int_equal(unlink(paths->keys), 0);
    assert_string_equal(who("", 1), "denied");

    scratch_write(".env", MCE_STR("MCE_ANONYMOUS_SCOPE=a:read"));
    mce_view_release(publish(false));
    assert_string_equal(who("", 1), "anonymous a:read");
}

static void
test_an_unreadable_list_admits_nobody(void **state)
{
    static const char *const rows[][2] = {
        {"k " HASH " * - - -\n", "keys:1: expected \"mce-keys 1\""},
        {"mce-keys 2\n", "keys:1: written by a later version"},
        {HEAD "k " HASH " * - -\n", "keys:2: expected name, sha256"},
        {HEAD "k 0" HASH " * - - -\n", "64 hexadecimal digits"},
        {HEAD "k " HASH " a:all - - -\n", "a scope is"},
        {HEAD "k " HASH " * 2030-01-01 - -\n", "a time is"},
        {HEAD "k " HASH " * - - yes\n", "a time is"},
        {HEAD "k " HASH " * - - -\nl " HASH " * - - -\n", "the same key"},
    };

    (void) state;
    mce_view_release(publish(true));

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        scratch_write("keys", mce_str(rows[i][0]));

        assert_null(add("new", "read", 0));
        assert_holds(err->message, rows[i][1]);
        assert_string_equal(scratch_read("keys").data, rows[i][0]);
        assert_string_equal(who("", 1), "unavailable");
        assert_string_equal(who("key", 1), "unavailable");
    }

    unlink(paths->keys);
    assert_int_equal(symlink("not-mounted", paths->keys), 0);
    assert_string_equal(who("", 1), "unavailable");
}

static void
test_a_file_written_by_hand(void **state)
{
    mce_keys_t keys;

    (void) state;

    scratch_write("keys", MCE_STR("\xef\xbb\xbf# ours\r\n mce-keys  1 \r\n\r\n"
                                  "k\t" HASH "\tA:read  1970-01-01T00:00:02Z  "
                                  "1970-01-01T00:00:01.250Z - # the build"));

    assert_int_equal(mce_keys_read(&keys, paths, &scratch.arena, err), MCE_OK);
    assert_int_equal(keys.count, 1);
    assert_string_equal(keys.items[0].id, "0011223344556677");
    assert_string_equal(keys.items[0].scope, "a:read");
    assert_int_equal(keys.items[0].expires_ms, 2000);
    assert_int_equal(keys.items[0].created_ms, 1250);

    assert_int_equal(revoke_key("0011223344556677"), MCE_OK);
    assert_holds(scratch_read("keys").data, "# ours\n");
}

static void
test_ten_thousand_keys(void **state)
{
    mce_auto_buf mce_buf_t file = MCE_BUF(8 << 20);
    char hash[MCE_HASH_TEXT_SIZE];
    char key[16];

    (void) state;
    mce_buf_puts(&file, HEAD);

    for (int i = 0; i < 10000; i++) {
        (void) snprintf(key, sizeof(key), "k%d", i);
        mce_sha256_text(hash, mce_str(key));
        mce_buf_printf(&file, "%s %s %s:read - - -\n", key, hash, key);
    }

    scratch_write("keys", mce_buf_str(&file));

    mce_view_t *view = publish(false);

    for (int i = 0; i < 10100; i++) {
        (void) snprintf(key, sizeof(key), "k%d", i);

        int rc = mce_view_authenticate(view, mce_str(key), 1, &caller, err);

        assert_int_equal(rc, i < 10000 ? MCE_OK : MCE_ERROR);
        assert_true(rc != MCE_OK
                    || mce_scope_access(caller.scope, mce_str(key))
                           == MCE_ACCESS_READ);
    }

    mce_view_release(view);
}

static void
test_writers_do_not_lose_each_others_keys(void **state)
{
    mce_keys_t keys;

    (void) state;

    for (int writer = 0; writer < 4; writer++) {
        if (fork() == 0) {
            for (int i = 0; i < 10; i++) {
                add(mce_arena_printf(&scratch.arena, "%d.%d", writer, i).data,
                    "read", 0);
            }

            _exit(0);
        }
    }

    while (wait(NULL) != -1) {
    }

    assert_int_equal(mce_keys_read(&keys, paths, &scratch.arena, err), MCE_OK);
    assert_int_equal(keys.count, 40);
}

static void
test_generations(void **state)
{
    (void) state;

    assert_null(mce_view_open(paths, err));
    assert_int_equal(err->code, MCE_E_UNAVAILABLE);

    mce_view_t *first = publish(false);

    mce_view_release(publish(false));
    assert_true(mce_view_is_current(first, paths));

    scratch_write(".env", MCE_STR("MCE_MAX_CALLS=7"));

    mce_view_t *second = publish(false);

    assert_false(mce_view_is_current(first, paths));
    assert_int_equal(second->generation, first->generation + 1);
    assert_int_equal(first->limits.max_calls, 1000);
    assert_int_equal(second->limits.max_calls, 7);

    mce_view_release(first);
    mce_view_release(second);
}

static void
test_a_damaged_or_later_view_is_refused(void **state)
{
    (void) state;

    assert_non_null(add("one", "read", 0));
    mce_view_release(publish(false));

    mce_str_t good = scratch_read("view/current");

    for (size_t len = 0; len < good.len; len += 7) {
        scratch_write("view/current", mce_str_slice(good, 0, len));
        assert_null(mce_view_open(paths, err));
    }

    char *version = (char *) good.data + mce_str_find(good, MCE_STR("n\":1"));

    version[3] = '2';
    scratch_write("view/current", good);

    assert_null(mce_view_open(paths, err));
    assert_holds(err->message, "another version");
    assert_int_equal(mce_publish_keys(paths, err), MCE_ERROR);
    assert_true(mce_str_eq(scratch_read("view/current"), good));
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_scopes),
        scratch_test(test_the_life_of_a_key),
        scratch_test(test_narrowed_scopes),
        scratch_test(test_the_whole_hash_is_compared),
        scratch_test(test_anonymous_access_never_reopens),
        scratch_test(test_an_unreadable_list_admits_nobody),
        scratch_test(test_a_file_written_by_hand),
        scratch_test(test_ten_thousand_keys),
        scratch_test(test_writers_do_not_lose_each_others_keys),
        scratch_test(test_generations),
        scratch_test(test_a_damaged_or_later_view_is_refused),
    };

    return cmocka_run_group_tests_name("keys", tests, NULL, NULL);
}
