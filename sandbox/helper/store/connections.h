/* Each caller's own credentials, sealed.  Every change is durable when done. */

#ifndef MCE_STORE_CONNECTIONS_H
#define MCE_STORE_CONNECTIONS_H

#include "base/json.h"
#include "helper/store/store.h"

typedef struct {
    const char *caller_id;
    const char *name; /* the caller's */
    const char *server;
    const char *target; /* a digest of where the credential may go */
    int64_t connected_ms;
    int64_t key_version;
    mce_str_t sealed;
} mce_connection_t;

/* The last two need the same "connected_ms"; to drop, 0 stands for any. */
typedef enum {
    MCE_CONNECTION_PUT,
    MCE_CONNECTION_RENEW,
    MCE_CONNECTION_DROP
} mce_connection_change_t;

int mce_connection_store(mce_store_t *store, mce_connection_change_t change,
                         const mce_connection_t *connection, mce_stored_pt done,
                         void *data, mce_err_t *err);

/* Gives "list": JSON objects with the members above, but for the name. */
int mce_connections_load(mce_store_t *store, const char *caller_id,
                         mce_stored_pt done, void *data, mce_err_t *err);

/* One object of such a list. */
mce_connection_t mce_connection_read(mce_json_t object, mce_arena_t *arena);

/* By a caller's id or name.  Gives "caller_id", "name" and their "count". */
int mce_connection_find(mce_store_t *store, mce_str_t server, mce_str_t who,
                        mce_stored_pt done, void *data, mce_err_t *err);

/*
 * Stores [[caller_id, server, sealed]] where an older key is still in use, and
 * gives the "list" of some that are left.
 */
int mce_connections_reseal(mce_store_t *store, int64_t key_version,
                           mce_str_t list, mce_stored_pt done, void *data,
                           mce_err_t *err);

#endif /* MCE_STORE_CONNECTIONS_H */
