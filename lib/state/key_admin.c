#include "state/key_admin.h"

#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/table.h"
#include "state/moment.h"

static const char *
state_of(const mce_key_t *key, int64_t now_ms)
{
    if (key->revoked_ms != 0) {
        return "revoked";
    }

    return key->expires_ms != 0 && key->expires_ms <= now_ms ? "expired"
                                                             : "active";
}

static void
put_members(mce_buf_t *out, const mce_key_t *key)
{
    mce_json_put_text(out, "id", key->id);
    mce_json_put_text(out, "name", key->name);
    mce_json_put_text(out, "scope", key->scope);
    mce_json_put_text(out, "state", state_of(key, mce_clock_wall_ms()));
    mce_json_put_int(out, "created_ms", key->created_ms);
    mce_json_put_int(out, "expires_ms", key->expires_ms);
    mce_json_put_int(out, "revoked_ms", key->revoked_ms);
}

int
mce_key_admin_list(mce_buf_t *out, const mce_paths_t *paths, mce_json_t uses,
                   mce_arena_t *arena, mce_err_t *err)
{
    mce_keys_t keys;

    if (mce_keys_read(&keys, paths, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    int64_t *used_ms = mce_arena_array(arena, keys.count + 1, sizeof(*used_ms));
    mce_table_t places = {0};

    if (used_ms == NULL) {
        return mce_fail_memory(err);
    }

    for (size_t i = 0; i < keys.count; i++) {
        mce_table_add(&places, arena, mce_str(keys.items[i].id), i);
    }

    mce_json_each (use, uses) {
        size_t i =
            mce_table_get(&places, mce_json_get_str(use, "caller_id", arena));

        if (i != MCE_NOT_FOUND) {
            used_ms[i] = mce_json_get_int(use, "used_ms");
        }
    }

    mce_json_begin_array(out, NULL);

    for (size_t i = 0; i < keys.count; i++) {
        mce_json_begin_object(out, NULL);
        put_members(out, &keys.items[i]);

        if (mce_json_is_unset(uses)) {
            mce_json_put_null(out, "used_ms");

        } else {
            mce_json_put_int(out, "used_ms", used_ms[i]);
        }

        mce_json_end_object(out);
    }

    mce_json_end_array(out);

    return mce_buf_check(out, "the list of keys", err);
}

/* From "servers" and "read_only".  No server means all of them. */
static const char *
scope_of(mce_json_t request, mce_arena_t *arena)
{
    mce_str_t rest = mce_str_trim(mce_json_get_str(request, "servers", arena));
    mce_str_t entry;

    if (!mce_json_get_bool(request, "read_only")) {
        return rest.len > 0 ? mce_arena_copy(arena, rest).data : MCE_FULL_SCOPE;
    }

    const char *scope = rest.len > 0 ? "" : "*:read";

    while (mce_str_next(&rest, ',', &entry)) {
        mce_str_t server = mce_str_trim(mce_str_before(entry, ':'));

        scope = mce_arena_printf(arena, "%s%s%.*s:read", scope,
                                 scope[0] ? "," : "", MCE_STR_ARG(server))
                    .data;
    }

    return scope;
}

static int
parse_expiry(mce_key_t *key, mce_str_t text, mce_err_t *err)
{
    int64_t now_ms = mce_clock_wall_ms();

    if (text.len == 0 || mce_str_is(text, "never")) {
        return MCE_OK;
    }

    if (mce_moment_parse(&key->expires_ms, text, now_ms, 1, err) != MCE_OK) {
        return mce_wrap(err, "expires");
    }

    if (key->expires_ms <= now_ms) {
        return mce_fail(err, MCE_E_VALIDATION, "expires: %.*s is in the past",
                        MCE_STR_ARG(text));
    }

    return MCE_OK;
}

/* One of another type would read as absent, and so as no limit at all. */
static int
check_types(mce_json_t request, mce_err_t *err)
{
    static const struct {
        const char *key;
        mce_json_type_t type;
    } members[] = {{"servers", MCE_JSON_STRING},
                   {"read_only", MCE_JSON_BOOL},
                   {"expires", MCE_JSON_STRING}};

    for (size_t i = 0; i < MCE_COUNT(members); i++) {
        mce_json_type_t type =
            mce_json_type(mce_json_get(request, members[i].key));

        if (type != MCE_JSON_ABSENT && type != members[i].type) {
            return mce_fail(err, MCE_E_VALIDATION, "%s has the wrong type",
                            members[i].key);
        }
    }

    return MCE_OK;
}

static int
apply(const mce_paths_t *paths, mce_json_t request, mce_key_t *key,
      char secret[MCE_KEY_TEXT_SIZE], mce_arena_t *arena, mce_err_t *err)
{
    mce_json_t action = mce_json_get(request, "type");
    const char *name = mce_json_get_str(request, "name", arena).data;
    const char *scope = scope_of(request, arena);
    mce_str_t expires = mce_json_get_str(request, "expires", arena);

    if (check_types(request, err) != MCE_OK
        || mce_arena_check(arena, "the request", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_json_is(action, "key.revoke")) {
        return mce_keys_revoke(paths, name, key, arena, err);
    }

    if (mce_json_is(action, "key.scope")) {
        return mce_keys_set_scope(paths, name, scope, key, arena, err);
    }

    *key = (mce_key_t){.name = name, .scope = scope};

    if (parse_expiry(key, mce_str_trim(expires), err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_keys_add(paths, key, secret, arena, err);
}

int
mce_key_admin_change(mce_buf_t *out, const mce_paths_t *paths,
                     mce_json_t request, mce_key_t *key, mce_arena_t *arena,
                     mce_err_t *err)
{
    char secret[MCE_KEY_TEXT_SIZE] = "";

    if (apply(paths, request, key, secret, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_json_begin_object(out, NULL);
    put_members(out, key);

    if (secret[0] != '\0') {
        mce_json_put_text(out, "key", secret);
        explicit_bzero(secret, sizeof(secret));
    }

    mce_json_put_str(
        out, "message",
        key->revoked_ms != 0
            ? mce_arena_printf(arena, "key %s is revoked", key->name)
            : mce_arena_printf(arena, "key %s has the scope %s", key->name,
                               key->scope));
    mce_json_end_object(out);

    return MCE_OK;
}
