#include "caller/caller.h"

mce_access_t
mce_scope_access(mce_str_t scope, mce_str_t module)
{
    mce_access_t general = MCE_ACCESS_NONE;

    for (mce_str_t entry; mce_str_next(&scope, ',', &entry);) {
        mce_str_t name = MCE_STR_EMPTY;

        mce_str_next(&entry, ':', &name);

        mce_access_t access = mce_str_is(entry, "write")  ? MCE_ACCESS_WRITE
                              : mce_str_is(entry, "read") ? MCE_ACCESS_READ
                                                          : MCE_ACCESS_NONE;

        if (mce_str_eq(name, module)) {
            return access;
        }

        general = mce_str_is(name, "*") ? access : general;
    }

    return general;
}

bool
mce_scope_names(mce_str_t scope, mce_str_t wanted)
{
    for (mce_str_t entry, name; mce_str_next(&scope, ',', &entry);) {
        if (mce_str_next(&entry, ':', &name) && mce_str_eq(name, wanted)) {
            return true;
        }
    }

    return false;
}
