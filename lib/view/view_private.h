/* What an open view holds.  For this folder only. */

#ifndef MCE_VIEW_VIEW_PRIVATE_H
#define MCE_VIEW_VIEW_PRIVATE_H

#include <sys/stat.h>

#include "view/view.h"
#include "view/view_format.h"

struct mce_view_private_s {
    mce_view_t view;
    mce_arena_t arena;
    mce_compiled_server_t *servers;

    mce_str_t file;
    struct stat file_stat;

    const char *keys;
    size_t key_count;
    mce_str_t scopes;
    mce_str_t anonymous_scope; /* empty if nobody is */
    bool keys_readable;
};

#endif /* MCE_VIEW_VIEW_PRIVATE_H */
