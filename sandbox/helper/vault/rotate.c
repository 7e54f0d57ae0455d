/* A new key for all connections.  One that is cut short loses nothing. */

#include "helper/vault/vault_private.h"

#include <stdlib.h>

#define MAX_BATCH_BYTES (64 << 20)

typedef struct {
    mce_vault_t *vault;
    mce_wallet_t *hold; /* nobody's; it keeps the helper from stopping */
    mce_wallet_done_pt done;
    void *data;
} rotation_t;

static void
finish(rotation_t *rotation, const mce_err_t *failure)
{
    rotation->vault->rotating = false;
    rotation->done(rotation->data, failure);
    mce_wallet_release(rotation->hold);
    free(rotation);
}

/* What no key opens is left as it is, for its owner to replace. */
static int
reseal(mce_buf_t *out, const mce_keyring_t *keyring, mce_json_t list,
       mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(MAX_BATCH_BYTES);
    mce_json_iter_t iter = mce_json_iter(list);

    mce_json_begin_array(out, NULL);

    for (mce_json_t object; mce_json_next(&iter, NULL, &object);) {
        mce_connection_t connection = mce_connection_read(object, &arena);
        mce_str_t tokens = mce_keyring_unseal(keyring, &connection, &arena);

        if (tokens.len > 0
            && mce_keyring_seal(keyring, &connection, tokens, &arena, err)
                   != MCE_OK)
        {
            return MCE_ERROR;
        }

        mce_json_begin_array(out, NULL);
        mce_json_put_text(out, NULL, connection.caller_id);
        mce_json_put_text(out, NULL, connection.server);
        mce_json_put_str(out, NULL, connection.sealed);
        mce_json_end_array(out);
    }

    mce_json_end_array(out);
    out->failed |= arena.failed;

    return mce_buf_check(out, "the connections", err);
}

static void on_batch(void *data, const mce_row_t *row,
                     const mce_err_t *failure);

static void
submit(rotation_t *rotation, mce_json_t list)
{
    mce_auto_buf mce_buf_t resealed = MCE_BUF(MAX_BATCH_BYTES);
    mce_vault_t *vault = rotation->vault;
    mce_err_t err;

    if (reseal(&resealed, &vault->keyring, list, &err) != MCE_OK
        || mce_connections_reseal(vault->store, vault->keyring.keys[0].version,
                                  mce_buf_str(&resealed), on_batch, rotation,
                                  &err)
               != MCE_OK)
    {
        finish(rotation, &err);
    }
}

static void
on_batch(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    rotation_t *rotation = data;
    mce_vault_t *vault = rotation->vault;
    mce_json_t list = {mce_row_text(row, "list")};
    mce_err_t err;

    if (failure != NULL) {
        finish(rotation, failure);

    } else if (mce_json_count(list) > 0) {
        submit(rotation, list);

    } else {
        finish(rotation,
               mce_keyring_prune(&vault->keyring, &vault->context->paths, &err)
                       == MCE_OK
                   ? NULL
                   : &err);
    }
}

void
mce_wallets_rotate(mce_vault_t *vault, mce_wallet_done_pt done, void *data)
{
    const mce_paths_t *paths = &vault->context->paths;
    rotation_t *rotation = vault->rotating ? NULL : malloc(sizeof(*rotation));
    mce_err_t err;

    if (rotation == NULL) {
        mce_err_set(&err, MCE_E_BUSY,
                    vault->rotating ? "the key is being rotated already"
                                    : "out of memory");
        done(data, &err);
        return;
    }

    *rotation = (rotation_t){
        vault, mce_wallet_open(vault, &(mce_caller_t){.id = ""}), done, data};
    vault->rotating = true;

    if (rotation->hold == NULL) {
        (void) mce_fail_memory(&err);

    } else if (mce_keyring_read(&vault->keyring, paths, &err) == MCE_OK
               && mce_keyring_add(&vault->keyring, paths, &err) == MCE_OK)
    {
        submit(rotation, (mce_json_t){0});
        return;
    }

    finish(rotation, &err);
}
