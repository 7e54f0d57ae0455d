/*
 * What one generation of the view offers, with the text that is worth
 * rendering only once.  Only one thread may use a toolset.
 */

#ifndef MCE_TOOLSET_H
#define MCE_TOOLSET_H

#include "base/json.h"
#include "view/view.h"

typedef struct mce_toolset_s mce_toolset_t;

/* A file of scripts/.  It borrows from the toolset. */
typedef struct {
    mce_str_t name;
    mce_str_t needs;       /* the least scope that may use it */
    mce_json_t entry;      /* of the view's "scripts" */
    mce_json_t parameters; /* its own, without those that every script takes */
    mce_str_t json;        /* for tools/list */
} mce_script_tool_t;

/* Takes over the reference to the view, even when it fails. */
mce_toolset_t *mce_toolset_new(mce_view_t *view, mce_err_t *err);
mce_toolset_t *mce_toolset_retain(mce_toolset_t *toolset);
void mce_toolset_release(mce_toolset_t *toolset);

const mce_view_t *mce_toolset_view(const mce_toolset_t *toolset);

/* The "tools" member of tools/list, with the tools that this scope has. */
void mce_toolset_put_tools(mce_buf_t *out, const mce_toolset_t *toolset,
                           mce_str_t scope);

/* The server of a direct tool, or NULL if the scope has no such tool. */
const mce_compiled_server_t *mce_toolset_find(const mce_toolset_t *toolset,
                                              mce_str_t scope, mce_str_t name,
                                              mce_op_t *op);

/* NULL if the scope has no such tool. */
const mce_script_tool_t *mce_toolset_find_script(const mce_toolset_t *toolset,
                                                 mce_str_t scope,
                                                 mce_str_t name);

/* "pet (8), store (4)": the tags of the functions that this access may call. */
mce_str_t mce_toolset_tags(mce_toolset_t *toolset,
                           const mce_compiled_server_t *server,
                           mce_access_t access);

#endif /* MCE_TOOLSET_H */
