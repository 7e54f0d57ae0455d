/* The list of MCP servers that Claude, Cursor or VS Code keeps, as entries. */

#ifndef MCE_IMPORT_H
#define MCE_IMPORT_H

#include "base/json.h"
#include "config/env.h"

/* Set the first three members, and zero the rest. */
typedef struct {
    const mce_env_t *env; /* whose names are taken */
    mce_arena_t *arena;
    bool network; /* for a program */

    mce_buf_t entry;   /* a JSON object with the keys of swaggers.yaml */
    mce_buf_t secrets; /* a JSON object of the variables that it needs */
    mce_str_t stem;
} mce_import_t;

/* The object of servers in a file, whose comments are blanked in place. */
int mce_import_list(mce_buf_t *file, mce_json_t *servers, mce_err_t *err);

int mce_import_server(mce_import_t *import, mce_str_t name, mce_json_t server,
                      mce_err_t *err);
void mce_import_free(mce_import_t *import);

#endif /* MCE_IMPORT_H */
