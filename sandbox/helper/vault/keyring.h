/* The keys that seal connections.  They are in a file, not in the database. */

#ifndef MCE_KEYRING_H
#define MCE_KEYRING_H

#include "helper/store/connections.h"

#define MCE_KEYRING_FILE     "connections.key" /* in the state folder */
#define MCE_KEYRING_MAX_KEYS 16

/* A zeroed one has not been read.  The newest key is the first, and seals. */
typedef struct {
    struct {
        int64_t version;
        unsigned char bytes[32];
    } keys[MCE_KEYRING_MAX_KEYS];
    size_t count;
} mce_keyring_t;

/* Unless it has keys already.  A missing file has none; a damaged one fails. */
int mce_keyring_read(mce_keyring_t *keyring, const mce_paths_t *paths,
                     mce_err_t *err);

/* These write the file: with one more key, and with the newest alone. */
int mce_keyring_add(mce_keyring_t *keyring, const mce_paths_t *paths,
                    mce_err_t *err);
int mce_keyring_prune(mce_keyring_t *keyring, const mce_paths_t *paths,
                      mce_err_t *err);

void mce_keyring_forget(mce_keyring_t *keyring);

/* Sets "sealed" and "key_version".  It opens for no other caller or place. */
int mce_keyring_seal(const mce_keyring_t *keyring, mce_connection_t *connection,
                     mce_str_t text, mce_arena_t *arena, mce_err_t *err);

/* Empty if it does not open. */
mce_str_t mce_keyring_unseal(const mce_keyring_t *keyring,
                             const mce_connection_t *connection,
                             mce_arena_t *arena);

#endif /* MCE_KEYRING_H */
