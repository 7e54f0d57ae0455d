#include "scratch.h"

#include <stdio.h>

#include <sys/stat.h>
#include <unistd.h>

#include "config/config.h"
#include "config/edit.h"
#include "config/lock.h"
#include "state/spool.h"

#define A     "  - name: a\n    swagger_url: a.yaml\n"
#define B     "  - name: b\n    swagger_url: b.yaml\n"
#define NEW_B "{\"name\": \"b\", \"swagger_url\": \"b.yaml\"}"

/* Adds if there is no "name", and removes if there are no "fields". */
typedef struct {
    const char *before;
    const char *name;
    const char *fields;
    const char *after; /* or part of the error */
} row_t;

static int
edit(const char *digest, const char *name, const char *fields)
{
    const mce_paths_t *paths = &scratch.paths;
    mce_json_t json;

    if (fields == NULL) {
        return mce_edit_remove_server(paths, digest, name, &scratch.err);
    }

    assert_int_equal(mce_json_parse(mce_str(fields), &json, &scratch.err),
                     MCE_OK);

    return name == NULL ? mce_edit_add_server(paths, digest, json, &scratch.err)
                        : mce_edit_change_server(paths, digest, name, json,
                                                 &scratch.err);
}

static void
test_all_else_stays_as_it_was(void **state)
{
    static const row_t rows[] = {
        {"", NULL, NEW_B, "servers:\n" B},
        {"# top", NULL, NEW_B, "# top\nservers:\n" B},
        {"servers:\n# end\n", NULL, NEW_B, "servers:\n" B "# end\n"},
        {"servers: []\n", NULL, NEW_B, "servers:\n" B},
        {"# \u00e9\u4e16\nservers:\n" A "    # of a\n\n# end\n", NULL, NEW_B,
         "# \u00e9\u4e16\nservers:\n" A "    # of a\n" B "\n# end\n"},
        {"servers:\r\n- name: a\r\n  swagger_url: a # x\r\n", NULL, NEW_B,
         "servers:\r\n- name: a\r\n  swagger_url: a # x\r\n"
         "- name: b\r\n  swagger_url: b.yaml\r\n"},
        {"\xef\xbb\xbfservers:\n" A, NULL, NEW_B, "\xef\xbb\xbfservers:\n" A B},
        {"{\"servers\": [{\"name\": \"a\", \"swagger_url\": \"a\"}]}\n", NULL,
         NEW_B,
         "{\"servers\": [{\"name\": \"a\", \"swagger_url\": \"a\"}, " NEW_B
         "]}\n"},
        {"servers:\n" A, "a",
         "{\"auth\": {\"type\": \"jwt\", \"token\": \"${T}\", \"scope\": null},"
         "\"rules\": [{\"path\": \"*\", \"action\": \"ask\"}],"
         "\"is_read_only\": true, \"top_level_functions\": []}",
         "servers:\n" A "    auth:\n      type: jwt\n      token: \"${T}\"\n"
         "    rules:\n      - path: \"*\"\n        action: ask\n"
         "    is_read_only: true\n    top_level_functions: []\n"},
        {"servers:\n" A "    writes: ask  # why\n" B, "a",
         "{\"writes\": \"deny\", \"name\": \"no\"}",
         "servers:\n  - name: \"no\"\n    swagger_url: a.yaml\n"
         "    writes: deny  # why\n" B},
        {"servers:\n" A "    auth:\n      type: jwt\n      token: >\n"
         "        t\n\n  # of b\n" B,
         "a", "{\"auth\": null}", "servers:\n" A "\n  # of b\n" B},
        {"servers:\n  - writes: ask\n    name: a\n    swagger_url: a\n", "a",
         "{\"writes\": null}",
         "servers:\n  -\n    name: a\n    swagger_url: a\n"},
        {"servers:\n  - {name: a, writes: ask, swagger_url: a} # x\n", "a",
         "{\"writes\": null, \"is_read_only\": true}",
         "servers:\n  - {name: a, swagger_url: a, \"is_read_only\": true} # x\n"},
        {"servers:\n" A, "a", "{\"description\": \"x\\n    writes: allow\"}",
         "servers:\n" A "    description: \"x\\u000a    writes: allow\"\n"},
        {"d: &d {writes: ask}\nservers:\n" A "    <<: *d\n", "a",
         "{\"writes\": \"deny\"}",
         "d: &d {writes: ask}\nservers:\n" A "    <<: *d\n    writes: deny\n"},
        {"servers:\n" A "  # of b\n" B, "a", NULL, "servers:\n  # of b\n" B},
        {"servers:\n" A "  -\n    name: B!\n    swagger_url: b\n# end\n", "b",
         NULL, "servers:\n" A "# end\n"},
        {"servers: [{name: a, swagger_url: a}, {name: b, swagger_url: b}]\n",
         "a", NULL, "servers: [{name: b, swagger_url: b}]\n"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        scratch_write("swaggers.yaml", mce_str(rows[i].before));

        if (edit(NULL, rows[i].name, rows[i].fields) != MCE_OK) {
            fail_msg("row %zu: %s", i, scratch.err.message);
        }

        assert_string_equal(scratch_read("swaggers.yaml").data, rows[i].after);
    }
}

static void
test_a_refused_change_writes_nothing(void **state)
{
    static const row_t rows[] = {
        {"servers:\n" B, NULL, "{\"name\": \"B\", \"swagger_url\": \"x\"}",
         "already a server"},
        {"servers:\n" A, NULL, "{\"name\": \"b\"}", "needs a swagger_url"},
        {"servers:\n" A, NULL, "[]", "a JSON object"},
        {"servers: 3\n", NULL, NEW_B, "must be a list"},
        {"servers: [\n", NULL, NEW_B, "not valid YAML"},
        {"servers:\n" A, "a", "{\"writes\": \"no\"}", "must be allow"},
        {"servers:\n" A, "a", "{\"name\": null}", "needs a name"},
        {"servers:\n" A, "a", "{\"auth_header\": \"(hidden)\"}", "stands for"},
        {"servers:\n" A B, "a", "{\"name\": \"b\"}", "would both be"},
        {"servers:\n" A, "aa", NULL, "did you mean a?"},
        {"servers:\n- &a {name: a, swagger_url: a}\n- {<<: *a, name: b}\n", "a",
         "{\"writes\": \"deny\"}", "shared through a YAML anchor"},
        {"servers:\n" A "    rules: &r []\n" B "    rules: *r\n", "a", NULL,
         "swaggers.yaml:4: this is shared through a YAML anchor"},
        {"d: &d {writes: deny}\nservers:\n" A "    <<: *d\n", "a",
         "{\"writes\": null}", "shared through a YAML anchor"},
        {"d: &d {writes: deny}\nservers:\n" A "    <<: *d\n    writes: ask\n",
         "a", "{\"writes\": null}", "shared through a YAML anchor"},
    };

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        scratch_write("swaggers.yaml", mce_str(rows[i].before));
        assert_int_equal(edit(NULL, rows[i].name, rows[i].fields), MCE_ERROR);
        assert_holds(scratch.err.message, rows[i].after);
        assert_string_equal(scratch_read("swaggers.yaml").data, rows[i].before);
    }
}

static void
test_a_change_made_meanwhile_is_kept(void **state)
{
    char digest[MCE_HASH_TEXT_SIZE];

    (void) state;

    assert_int_equal(mce_edit_digest(digest, &scratch.paths, &scratch.err), 0);
    scratch_write("swaggers.yaml", MCE_STR("servers:\n" A));

    assert_int_equal(edit(digest, NULL, NEW_B), MCE_ERROR);
    assert_int_equal(scratch.err.code, MCE_E_CONFLICT);
    assert_string_equal(scratch_read("swaggers.yaml").data, "servers:\n" A);

    assert_int_equal(mce_edit_digest(digest, &scratch.paths, &scratch.err), 0);
    assert_int_equal(edit(digest, NULL, NEW_B), MCE_OK);
}

static void
test_a_link_and_a_mode_stay(void **state)
{
    struct stat st;

    (void) state;

    scratch_write("real.yaml", MCE_STR("servers:\n" A));
    chmod(scratch_path("real.yaml"), 0664);
    assert_int_equal(symlink("real.yaml", scratch.paths.swaggers), 0);

    assert_int_equal(edit(NULL, NULL, NEW_B), MCE_OK);
    assert_string_equal(scratch_read("real.yaml").data, "servers:\n" A B);
    assert_int_equal(stat(scratch.paths.swaggers, &st), 0);
    assert_int_equal(st.st_mode & 0777, 0664);
}

static void
test_showing_hides_literal_secrets(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(4096);

    (void) state;

    scratch_write("swaggers.yaml",
                  MCE_STR("servers:\n- name: a\n  swagger_url: http://a/?k=s\n"
                          "  base_url: ${B}\n  is_read_only: true\n"
                          "  auth: {type: basic, username: u, password: s}\n"
                          "  auth_header: ${T:-s}\n  api_key: s\n"
                          "  extra_headers: {X-Key: s, X-V: 1}\n"));

    assert_int_equal(
        mce_edit_show_server(&out, &scratch.paths, "a", &scratch.err), MCE_OK);
    assert_string_equal(
        out.data, "{\"name\":\"a\",\"swagger_url\":\"(hidden)\","
                  "\"base_url\":\"${B}\",\"is_read_only\":true,"
                  "\"auth\":{\"type\":\"basic\",\"username\":\"u\","
                  "\"password\":\"(hidden)\"},\"auth_header\":\"(hidden)\","
                  "\"api_key\":\"(hidden)\","
                  "\"extra_headers\":{\"X-Key\":\"(hidden)\",\"X-V\":\"1\"}}");
}

static void
test_showing_waits_for_no_lock(void **state)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(4096);
    mce_auto_close int lock = mce_folder_lock(&scratch.paths, &scratch.err);

    (void) state;

    assert_int_not_equal(lock, -1);
    scratch_write("swaggers.yaml", MCE_STR("servers:\n" A B));

    assert_int_equal(mce_edit_show_servers(&out, &scratch.paths, &scratch.err),
                     MCE_OK);
    assert_string_equal(out.data,
                        "[{\"name\":\"a\",\"swagger_url\":\"a.yaml\"},"
                        "{\"name\":\"b\",\"swagger_url\":\"b.yaml\"}]");
    assert_int_equal(
        mce_edit_show_server(&out, &scratch.paths, "b", &scratch.err), MCE_OK);
}

static void
take_the_second_time(void *data, const mce_spool_record_t *record,
                     const char *path)
{
    mce_buf_t *trail = data;

    if (trail->len > 0) {
        assert_int_equal(remove(path), 0);
    }

    mce_buf_puts(trail, record->target);
}

static void
test_a_spooled_record_stays_until_it_is_taken(void **state)
{
    const mce_spool_record_t record = {1, "root", "key.add", "ci", ""};
    const mce_paths_t *paths = &scratch.paths;
    mce_auto_buf mce_buf_t trail = MCE_BUF(64);
    mce_err_t *err = &scratch.err;

    (void) state;

    assert_int_equal(mce_spool_prepare(paths, err), MCE_OK);
    assert_int_equal(mce_spool_put(paths, &record, err), MCE_OK);

    for (int round = 0; round < 3; round++) {
        assert_int_equal(
            mce_spool_read(paths, take_the_second_time, &trail, err), MCE_OK);
    }

    assert_string_equal(mce_buf_str(&trail).data, "cici");
}

static int
set(const char *name, const char *value)
{
    return value != NULL
               ? mce_edit_set_variable(&scratch.paths, name, mce_str(value),
                                       &scratch.err)
               : mce_edit_remove_variable(&scratch.paths, name, &scratch.err);
}

static void
test_variables(void **state)
{
    static const row_t rows[] = {
        {"", "T", "a", "T=a\n"},
        {"# c\r\nU=u", "T", "a b", "# c\r\nU=u\r\nT=\"a b\"\r\n"},
        {"export T = 'x\ny' # c\nU=u\n", "T", "a", "export T = a # c\nU=u\n"},
        {"T= # c\n", "T", "a", "T=a # c\n"},
        {"T=\"x\"# c\n", "T", "a", "T=a # c\n"},
        {"T=old\nU=u\nT=older\n", "T", "a", "U=u\nT=a\n"},
        {"T=1\n# c\nT=\"x\ny\"\nU=u\n", "T", NULL, "# c\nU=u\n"},
    };

    struct stat st;

    (void) state;

    for (size_t i = 0; i < MCE_COUNT(rows); i++) {
        scratch_write(".env", mce_str(rows[i].before));
        chmod(scratch.paths.env, 0644);

        assert_int_equal(set(rows[i].name, rows[i].fields), MCE_OK);
        assert_string_equal(scratch_read(".env").data, rows[i].after);
        assert_int_equal(stat(scratch.paths.env, &st), 0);
        assert_int_equal(st.st_mode & 0777, 0600);
    }

    assert_int_equal(set("T", NULL), MCE_ERROR);
    assert_int_equal(scratch.err.code, MCE_E_NOT_FOUND);
    assert_int_equal(set("A=1\nB", "x"), MCE_ERROR);
    assert_int_equal(set("T", "\xff"), MCE_ERROR);
    assert_int_equal(set("MCE_MAX_CALLS", "many"), MCE_ERROR);

    scratch_write(".env", MCE_STR("\xff\xfeU\0=\0u\0\r\0\n\0"));
    assert_int_equal(set("T", "a"), MCE_OK);
    assert_true(
        mce_str_eq(scratch_read(".env"),
                   MCE_STR("\xff\xfeU\0=\0u\0\r\0\n\0T\0=\0a\0\r\0\n\0")));
}

static void
test_any_value_is_read_back(void **state)
{
    static const char *const pieces[] = {
        "a", " ",  "\t", "\n",   "\r", "\"", "'",      "\\",     "#",     "=",
        "$", "${", "}",  "${P}", "$$", "n",  "\u00a0", "\ufeff", "\u201c"};

    uint32_t seed = 1;

    (void) state;

    scratch_write("swaggers.yaml",
                  MCE_STR("servers:\n" A "    auth: {type: basic, username: u, "
                          "password: '${P}'}\n"));

    for (int round = 0; round < 200; round++) {
        mce_auto_buf mce_buf_t value = MCE_BUF(256);
        mce_config_t config;

        for (int i = 0; i <= round % 8; i++) {
            seed = seed * 1103515245 + 12345;
            mce_buf_puts(&value, pieces[(seed >> 16) % MCE_COUNT(pieces)]);
        }

        assert_int_equal(set("P", value.data), MCE_OK);
        assert_int_equal(mce_config_load(&config, &scratch.paths, &scratch.err),
                         MCE_OK);
        assert_string_equal(config.servers[0].auth.password, value.data);
        mce_config_free(&config);
    }
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_all_else_stays_as_it_was),
        scratch_test(test_a_refused_change_writes_nothing),
        scratch_test(test_a_change_made_meanwhile_is_kept),
        scratch_test(test_a_link_and_a_mode_stay),
        scratch_test(test_showing_hides_literal_secrets),
        scratch_test(test_showing_waits_for_no_lock),
        scratch_test(test_a_spooled_record_stays_until_it_is_taken),
        scratch_test(test_variables),
        scratch_test(test_any_value_is_read_back),
    };

    return cmocka_run_group_tests_name("edit", tests, NULL, NULL);
}
