#include "view/authenticate.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "view/view_private.h"

#define ID_BYTES  (MCE_CALLER_ID_SIZE - 1)
#define ANONYMOUS "anonymous"

static int
compare_id(const void *id, const void *record)
{
    return memcmp(id, record, ID_BYTES);
}

/*
 * The search's timing may reveal part of a hash, but a hash does not reveal its
 * key.
 */
static bool
find_key(const mce_view_private_t *p, const char *id, int64_t now_ms,
         mce_view_key_t *key)
{
    const void *record =
        bsearch(id, p->keys, p->key_count, sizeof(*key), compare_id);

    if (record == NULL) {
        return false;
    }

    memcpy(key, record, sizeof(*key));

    return key->expires_ms == 0 || now_ms < key->expires_ms;
}

static mce_str_t
scope_of(const mce_view_private_t *p, const mce_view_key_t *key)
{
    return mce_str_slice(p->scopes, key->scope_offset,
                         (size_t) key->scope_offset + key->scope_len);
}

int
mce_view_authenticate(const mce_view_t *view, mce_str_t key, int64_t now_ms,
                      mce_caller_t *caller, mce_err_t *err)
{
    const mce_view_private_t *p = view->private;

    if (!p->keys_readable) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the key list cannot be read; an admin can run "
                        "\"mce doctor\" to see why");
    }

    if (key.len == 0) {
        *caller = (mce_caller_t){ANONYMOUS, ANONYMOUS, p->anonymous_scope};

        return p->anonymous_scope.len > 0
                   ? MCE_OK
                   : mce_fail(err, MCE_E_DENIED,
                              "a key is required, as \"Authorization: Bearer "
                              "KEY\"; \"mce key add NAME\" makes one");
    }

    char hash[MCE_HASH_TEXT_SIZE];
    mce_view_key_t found;

    mce_sha256_text(hash, key);

    if (!find_key(p, hash, now_ms, &found)
        || sodium_memcmp(hash, found.hash, sizeof(found.hash)) != 0)
    {
        return mce_fail(err, MCE_E_DENIED,
                        "the key is unknown, expired or revoked");
    }

    *caller = (mce_caller_t){.scope = scope_of(p, &found)};
    memcpy(caller->id, found.hash, ID_BYTES);
    memcpy(caller->name, found.name, sizeof(found.name));

    return MCE_OK;
}

static bool
narrows_any(mce_str_t entries, mce_str_t before, mce_str_t after)
{
    for (mce_str_t entry; mce_str_next(&entries, ',', &entry);) {
        mce_str_t name = mce_str_slice(entry, 0, mce_str_find_char(entry, ':'));

        if (mce_scope_access(after, name) < mce_scope_access(before, name)) {
            return true;
        }
    }

    return false;
}

/* A server that neither names falls under "*" in both. */
static bool
covers(mce_str_t after, mce_str_t before)
{
    return mce_str_eq(after, before)
           || (!narrows_any(before, before, after)
               && !narrows_any(after, before, after));
}

mce_str_t
mce_view_scope(const mce_view_t *view, mce_str_t caller_id, int64_t now_ms)
{
    const mce_view_private_t *p = view->private;
    mce_view_key_t key;

    if (mce_str_is(caller_id, ANONYMOUS)) {
        return p->anonymous_scope;
    }

    return caller_id.len == ID_BYTES
                   && find_key(p, caller_id.data, now_ms, &key)
               ? scope_of(p, &key)
               : MCE_STR_EMPTY;
}

bool
mce_view_admits(const mce_view_t *view, const mce_caller_t *caller,
                int64_t now_ms)
{
    mce_str_t id = mce_str(caller->id);
    mce_str_t scope = mce_view_scope(view, id, now_ms);

    return mce_str_starts(id, MCE_ADMIN_CALLER_PREFIX)
           || (scope.len > 0 && covers(scope, caller->scope));
}
