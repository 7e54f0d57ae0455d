/* Who a caller is, and what its scope lets it do. */

#ifndef MCE_CALLER_CALLER_H
#define MCE_CALLER_CALLER_H

#include "base/str.h"

#define MCE_CALLER_ID_SIZE   (16 + 1)
#define MCE_CALLER_NAME_SIZE (64 + 1)

#define MCE_FULL_SCOPE "*:write"

/* Starts the id of an admin under "mce run", who needs no key. */
#define MCE_ADMIN_CALLER_PREFIX "admin-"

typedef enum {
    MCE_ACCESS_NONE,
    MCE_ACCESS_READ,
    MCE_ACCESS_WRITE
} mce_access_t;

typedef struct {
    char id[MCE_CALLER_ID_SIZE]; /* owns scripts and results; never reused */
    char name[MCE_CALLER_NAME_SIZE];
    mce_str_t scope; /* "*:write", "github:read,jira:write"; the view's */
} mce_caller_t;

/* What a scope allows on a server.  Its own entry wins over "*". */
mce_access_t mce_scope_access(mce_str_t scope, mce_str_t module);

#endif /* MCE_CALLER_CALLER_H */
