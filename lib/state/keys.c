#include "state/keys.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/nearest.h"
#include "base/table.h"
#include "config/config.h"
#include "config/lock.h"
#include "config/scope.h"

#define FILE_MAX_BYTES (32 << 20)
#define VERSION_LINE   "mce-keys 1"

enum {
    NAME,
    HASH,
    SCOPE,
    EXPIRES,
    CREATED,
    REVOKED,
    FIELD_COUNT
};

static const char heading[] =
    "# Change this file with \"mce key\".  It holds hashes, not keys.\n"
    "# name  sha256  scope  expires  created  revoked\n" VERSION_LINE "\n";

static int
check_name(mce_str_t name, mce_err_t *err)
{
    bool valid = name.len > 0 && name.len < MCE_CALLER_NAME_SIZE
                 && mce_str_is_word(name, "._@-");

    return valid ? MCE_OK
                 : mce_fail(err, MCE_E_VALIDATION,
                            "a key's name is 1 to 64 letters, digits and "
                            "\"._@-\"");
}

/* "-", or what mce_clock_format() writes, with or without milliseconds. */
static bool
parse_time(mce_str_t field, int64_t *ms)
{
    char text[MCE_TIME_TEXT_SIZE];
    struct tm parts = {0};
    int64_t fraction = 0;

    *ms = 0;

    if (mce_str_is(field, "-")) {
        return true;
    }

    mce_str_copy(text, sizeof(text), field);

    mce_str_t rest = mce_str(strptime(text, "%Y-%m-%dT%H:%M:%S", &parts));

    if (rest.len == 5 && rest.data[0] == '.' && mce_is_digit(rest.data[1])
        && mce_str_to_int(mce_str_slice(rest, 1, 4), &fraction))
    {
        rest = mce_str_slice(rest, 4, 5);
    }

    /* However early, a time must not be mistaken for "never". */
    *ms = (int64_t) timegm(&parts) * 1000 + fraction;
    *ms = MCE_MAX(*ms, 1);

    return mce_str_is(rest, "Z");
}

static bool
parse_hash(mce_str_t field, mce_key_t *key)
{
    if (field.len != sizeof(key->hash) - 1) {
        return false;
    }

    for (size_t i = 0; i < field.len; i++) {
        if (mce_hex_value(field.data[i]) == -1) {
            return false;
        }

        key->hash[i] = mce_to_lower(field.data[i]);
    }

    memcpy(key->id, key->hash, sizeof(key->id) - 1);

    return true;
}

/* Gives how many there are, though it keeps no more than FIELD_COUNT. */
static size_t
split(mce_str_t line, mce_str_t fields[FIELD_COUNT])
{
    size_t count = 0;

    while ((line = mce_str_trim(line)).len > 0 && line.data[0] != '#') {
        size_t len = 0;

        while (len < line.len && !mce_is_space(line.data[len])) {
            len++;
        }

        if (count < FIELD_COUNT) {
            fields[count] = mce_str_slice(line, 0, len);
        }

        line = mce_str_slice(line, len, line.len);
        count++;
    }

    return count;
}

static int
parse_key(mce_keys_t *keys, const mce_str_t fields[FIELD_COUNT],
          const mce_paths_t *paths, mce_arena_t *arena, mce_err_t *err)
{
    mce_key_t key = {.name = mce_arena_copy(arena, fields[NAME]).data,
                     .scope = MCE_FULL_SCOPE};

    if (check_name(fields[NAME], err) != MCE_OK
        || (!mce_str_is(fields[SCOPE], key.scope)
            && mce_scope_normalize(&key.scope, fields[SCOPE], paths, arena, err)
                   != MCE_OK))
    {
        return MCE_ERROR;
    }

    if (!parse_hash(fields[HASH], &key)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the hash must be 64 hexadecimal digits");
    }

    if (!parse_time(fields[EXPIRES], &key.expires_ms)
        || !parse_time(fields[CREATED], &key.created_ms)
        || !parse_time(fields[REVOKED], &key.revoked_ms))
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "a time is \"-\" or such as 2030-01-31T23:59:59Z");
    }

    if (keys->count == MCE_KEYS_MAX
        || !mce_arena_push(arena, keys->items, keys->count, key))
    {
        return mce_fail(err, MCE_E_LIMIT, "too many keys; the limit is %d",
                        MCE_KEYS_MAX);
    }

    return MCE_OK;
}

static int
parse_line(mce_keys_t *keys, mce_str_t line, bool *started,
           const mce_paths_t *paths, mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t fields[FIELD_COUNT];
    size_t count = split(line, fields);

    if (count == 0) {
        return MCE_OK;
    }

    if (count == 2 && mce_str_is(fields[0], "mce-keys")) {
        *started = true;

        return mce_str_is(fields[1], "1")
                   ? MCE_OK
                   : mce_fail(err, MCE_E_VALIDATION,
                              "written by a later version of MCE; upgrade it");
    }

    if (!*started || count != FIELD_COUNT) {
        return mce_fail(err, MCE_E_VALIDATION, "expected %s",
                        *started ? "name, sha256, scope, expires, created and "
                                   "revoked, separated by blanks"
                                 : "\"" VERSION_LINE "\"");
    }

    return parse_key(keys, fields, paths, arena, err);
}

/* A second line for one key could otherwise undo its revocation. */
static int
check_unique(const mce_keys_t *keys, mce_arena_t *arena, mce_err_t *err)
{
    mce_table_t ids = {0};

    for (size_t i = 0; i < keys->count; i++) {
        size_t first =
            mce_table_add(&ids, arena, mce_str(keys->items[i].id), i);

        if (first != i) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "%s and %s are the same key; remove one line",
                            keys->items[first].name, keys->items[i].name);
        }
    }

    return mce_arena_check(arena, "the key list", err);
}

int
mce_keys_parse(mce_keys_t *keys, const mce_paths_t *paths, mce_str_t text,
               mce_arena_t *arena, mce_err_t *err)
{
    bool started = false;
    mce_str_t line;

    *keys = (mce_keys_t){0};

    for (size_t number = 1; mce_str_next(&text, '\n', &line); number++) {
        if (parse_line(keys, line, &started, paths, arena, err) != MCE_OK) {
            return mce_wrap(err, "%s:%zu", paths->keys, number);
        }
    }

    return check_unique(keys, arena, err) == MCE_OK
               ? MCE_OK
               : mce_wrap(err, "%s", paths->keys);
}

static int
load(mce_keys_t *keys, mce_buf_t *text, const mce_paths_t *paths,
     mce_arena_t *arena, mce_err_t *err)
{
    if (mce_config_read_text(paths->keys, text, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_keys_parse(keys, paths, mce_buf_str(text), arena, err);
}

int
mce_keys_read(mce_keys_t *keys, const mce_paths_t *paths, mce_arena_t *arena,
              mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(FILE_MAX_BYTES);

    return load(keys, &text, paths, arena, err);
}

bool
mce_keys_ever_used(const mce_keys_t *keys, const mce_paths_t *paths)
{
    char mark[PATH_MAX];
    mce_err_t err;

    if (mce_path_format(mark, &err, "%s/had-keys", paths->state) != MCE_OK
        || access(mark, F_OK) == 0 || errno != ENOENT)
    {
        return true;
    }

    /* A full disk must not block a revocation, so a failure here is ignored. */
    if (keys->count > 0) {
        (void) mce_file_replace(mark, MCE_STR_EMPTY, 0600, true, &err);
    }

    return keys->count > 0;
}

static void
append_key(mce_buf_t *out, const mce_key_t *key)
{
    const int64_t times[] = {key->expires_ms, key->created_ms, key->revoked_ms};
    char text[MCE_TIME_TEXT_SIZE];

    mce_buf_printf(out, "%s %s %s", key->name, key->hash, key->scope);

    for (size_t i = 0; i < MCE_COUNT(times); i++) {
        mce_buf_printf(out, " %s",
                       times[i] == 0 ? "-" : mce_clock_format(text, times[i]));
    }

    mce_buf_putc(out, '\n');
}

static int
save(const mce_paths_t *paths, const mce_buf_t *text, mce_err_t *err)
{
    if (mce_buf_check(text, "the key file", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_folder_rewrite(paths->keys, mce_buf_str(text), 0640, err);
}

static const mce_key_t *
find_live(const mce_keys_t *keys, const char *name)
{
    for (size_t i = 0; i < keys->count; i++) {
        const mce_key_t *key = &keys->items[i];

        if (key->revoked_ms == 0
            && (strcmp(key->name, name) == 0 || strcmp(key->id, name) == 0))
        {
            return key;
        }
    }

    return NULL;
}

int
mce_keys_add(const mce_paths_t *paths, mce_key_t *key,
             char secret[MCE_KEY_TEXT_SIZE], mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(FILE_MAX_BYTES);
    mce_keys_t keys;

    if (check_name(mce_str(key->name), err) != MCE_OK
        || mce_scope_normalize(&key->scope, mce_str(key->scope), paths, arena,
                               err)
               != MCE_OK
        || mce_dir_make(paths->dir, 0755, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_auto_close int lock = mce_folder_lock(paths, err);

    if (lock == -1 || load(&keys, &text, paths, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (find_live(&keys, key->name) != NULL) {
        return mce_fail(err, MCE_E_CONFLICT,
                        "there is already a key named %s; revoke it, or choose "
                        "another name",
                        key->name);
    }

    if (keys.count == MCE_KEYS_MAX) {
        return mce_fail(err, MCE_E_LIMIT,
                        "%s is full; delete the lines of revoked keys",
                        paths->keys);
    }

    mce_str_copy(secret, MCE_KEY_TEXT_SIZE, MCE_STR("mce_"));
    mce_random_text(secret + 4, MCE_KEY_TEXT_SIZE - 4);
    mce_sha256_text(key->hash, mce_str(secret));
    mce_str_copy(key->id, sizeof(key->id),
                 (mce_str_t){key->hash, sizeof(key->id) - 1});
    key->created_ms = mce_clock_wall_ms();
    key->revoked_ms = 0;

    if (text.len > 0 && !mce_str_ends(mce_buf_str(&text), "\n")) {
        mce_buf_putc(&text, '\n');
    }

    mce_buf_puts(&text, keys.count == 0 ? heading : "");
    append_key(&text, key);

    if (save(paths, &text, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_keys_ever_used(&(mce_keys_t){key, 1}, paths);

    return MCE_OK;
}

static int
no_such_key(const mce_keys_t *keys, const char *name, mce_err_t *err)
{
    mce_nearest_t nearest = {.wanted = mce_str(name)};

    for (size_t i = 0; i < keys->count; i++) {
        if (keys->items[i].revoked_ms == 0) {
            mce_nearest_offer(&nearest, mce_str(keys->items[i].name));
        }
    }

    return mce_fail(err, MCE_E_NOT_FOUND, "no key in use is named %.64s%s",
                    name, mce_nearest_hint(&nearest));
}

/* Gives the key this scope, or revokes it for NULL. */
static int
change(const mce_paths_t *paths, const char *name, const char *scope,
       mce_key_t *key, mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(FILE_MAX_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(FILE_MAX_BYTES);
    mce_auto_close int lock = mce_folder_lock(paths, err);
    mce_keys_t keys;

    if (lock == -1 || load(&keys, &text, paths, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (find_live(&keys, name) == NULL) {
        return no_such_key(&keys, name, err);
    }

    mce_str_t rest = mce_buf_str(&text);
    mce_str_t fields[FIELD_COUNT];
    mce_key_t *next = keys.items;

    /* Files that were joined by hand may give one name to several keys. */
    for (mce_str_t line; mce_str_next(&rest, '\n', &line);) {
        mce_keys_t one = {next, split(line, fields) == FIELD_COUNT};

        if (find_live(&one, name) != NULL) {
            *key = *next;
            key->scope = scope != NULL ? scope : key->scope;
            key->revoked_ms = scope != NULL ? 0 : mce_clock_wall_ms();
            append_key(&out, key);

        } else {
            mce_buf_printf(&out, "%.*s\n", MCE_STR_ARG(line));
        }

        next += one.count;
    }

    return save(paths, &out, err);
}

int
mce_keys_revoke(const mce_paths_t *paths, const char *name, mce_key_t *key,
                mce_arena_t *arena, mce_err_t *err)
{
    return change(paths, name, NULL, key, arena, err);
}

int
mce_keys_set_scope(const mce_paths_t *paths, const char *name,
                   const char *scope, mce_key_t *key, mce_arena_t *arena,
                   mce_err_t *err)
{
    if (mce_scope_normalize(&scope, mce_str(scope), paths, arena, err)
        != MCE_OK) {
        return MCE_ERROR;
    }

    return change(paths, name, scope, key, arena, err);
}
