/*
 * What an admin does with keys, in the JSON of docs/admin-protocol.md.  The
 * helper serves these operations, and "mce key" does when there is none.
 */

#ifndef MCE_KEY_ADMIN_H
#define MCE_KEY_ADMIN_H

#include "base/json.h"
#include "state/keys.h"

/* The answer to key.list.  "uses" is [{"caller_id", "used_ms"}], or absent. */
int mce_key_admin_list(mce_buf_t *out, const mce_paths_t *paths,
                       mce_json_t uses, mce_arena_t *arena, mce_err_t *err);

/*
 * Carries out key.add, key.scope or key.revoke, appends the answer, and gives
 * the key for the audit trail.  The answer to key.add holds the new secret.
 * It does not publish.
 */
int mce_key_admin_change(mce_buf_t *out, const mce_paths_t *paths,
                         mce_json_t request, mce_key_t *key, mce_arena_t *arena,
                         mce_err_t *err);

#endif /* MCE_KEY_ADMIN_H */
