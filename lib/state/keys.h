/*
 * The key file: plain text, with hashes only, so that it can be deployed to
 * many hosts.  A revoked key keeps its line.
 */

#ifndef MCE_KEYS_H
#define MCE_KEYS_H

#include "base/encode.h"
#include "base/arena.h"
#include "base/paths.h"
#include "caller/caller.h"

#define MCE_KEY_TEXT_SIZE (sizeof("mce_") + 64)
#define MCE_KEYS_MAX      100000

typedef struct {
    char id[MCE_CALLER_ID_SIZE]; /* the start of the hash */
    char hash[MCE_HASH_TEXT_SIZE];
    const char *name;
    const char *scope;
    int64_t created_ms;
    int64_t expires_ms; /* 0: never */
    int64_t revoked_ms; /* 0: it is not */
} mce_key_t;

/* In the order of the file.  The arena owns it. */
typedef struct {
    mce_key_t *items;
    size_t count;
} mce_keys_t;

/* A missing file is an empty list.  Errors start with "file:line: ". */
int mce_keys_read(mce_keys_t *keys, const mce_paths_t *paths,
                  mce_arena_t *arena, mce_err_t *err);
int mce_keys_parse(mce_keys_t *keys, const mce_paths_t *paths, mce_str_t text,
                   mce_arena_t *arena, mce_err_t *err);

/*
 * Whether the list has a key, or had one at an earlier call: that leaves a mark
 * in state/, which outlives the key file.  It needs the folder's lock.
 */
bool mce_keys_ever_used(const mce_keys_t *keys, const mce_paths_t *paths);

/*
 * These change the file under a lock.  They do not publish: follow them with
 * mce_publish_keys(), which does nothing if there is no view yet.
 *
 * Adding takes "name", "scope" and "expires_ms" from "key", fills in the rest,
 * and gives the secret, which is stored nowhere.  A name is 1 to 64 letters,
 * digits and "._@-"; one that an unrevoked key has is MCE_E_CONFLICT.
 */
int mce_keys_add(const mce_paths_t *paths, mce_key_t *key,
                 char secret[MCE_KEY_TEXT_SIZE], mce_arena_t *arena,
                 mce_err_t *err);

/* By name or id, among the unrevoked; or MCE_E_NOT_FOUND.  Fills "key". */
int mce_keys_revoke(const mce_paths_t *paths, const char *name, mce_key_t *key,
                    mce_arena_t *arena, mce_err_t *err);

/* The same, to give a key another scope. */
int mce_keys_set_scope(const mce_paths_t *paths, const char *name,
                       const char *scope, mce_key_t *key, mce_arena_t *arena,
                       mce_err_t *err);

#endif /* MCE_KEYS_H */
