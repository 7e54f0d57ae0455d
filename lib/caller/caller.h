/* Who a caller is, and what its scope lets it do. */

#ifndef MCE_CALLER_CALLER_H
#define MCE_CALLER_CALLER_H

#include "base/str.h"

#define MCE_CALLER_ID_SIZE   (16 + 1)
#define MCE_CALLER_NAME_SIZE (64 + 1)

#define MCE_FULL_SCOPE "*:write"

/* Starts the id of an admin under "mce run", who needs no key. */
#define MCE_ADMIN_CALLER_PREFIX "admin-"

/* Starts the id of a person, which no key's does. */
#define MCE_PERSON_PREFIX "p"

typedef enum {
    MCE_ACCESS_NONE,
    MCE_ACCESS_READ,
    MCE_ACCESS_WRITE
} mce_access_t;

static inline bool
mce_access_allows(mce_access_t access, bool write)
{
    return access >= (write ? MCE_ACCESS_WRITE : MCE_ACCESS_READ);
}

typedef struct {
    char id[MCE_CALLER_ID_SIZE]; /* owns scripts and results; never reused */
    char name[MCE_CALLER_NAME_SIZE];
    mce_str_t scope; /* "*:write", "github:read,jira:write"; borrowed */
} mce_caller_t;

static inline bool
mce_caller_is_person(const char *id)
{
    return id[0] == MCE_PERSON_PREFIX[0];
}

/* What a scope allows on a server.  Its own entry wins over "*". */
mce_access_t mce_scope_access(mce_str_t scope, mce_str_t module);

/* Whether it has an entry of that very name. */
bool mce_scope_names(mce_str_t scope, mce_str_t name);

#endif /* MCE_CALLER_CALLER_H */
