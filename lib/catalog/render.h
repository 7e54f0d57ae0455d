/*
 * The compiler's back half: from a catalog to text for agents and Python for
 * sandboxes.  "may_write" is false for a caller who can only read the server.
 * The cost of each call is independent of the size of the API, but for a
 * wrong name and for "*".
 */

#ifndef MCE_RENDER_H
#define MCE_RENDER_H

#include "base/json.h"
#include "catalog/server.h"

/*
 * MCE_OK if a script may import "name", a function or a type.  Otherwise
 * MCE_E_EXECUTION with the text of the ImportError: that the server or the
 * key is read-only, or the nearest right names.
 */
int mce_render_check_name(const mce_catalog_t *catalog, mce_str_t name,
                          bool may_write, mce_err_t *err);

/*
 * The blob of a "module" frame (docs/protocols.md), for names that have
 * passed that check, or for "*".
 */
void mce_render_module(mce_buf_t *out, const mce_catalog_t *catalog,
                       const mce_str_t *names, size_t count, bool may_write);

/* "server.function(required args, body) - summary", bounded, on one line. */
void mce_render_line(mce_buf_t *out, const mce_catalog_t *catalog,
                     const mce_op_t *op);

/*
 * What get_functions says of a function (import line, signature, docs, types,
 * a usage example) or of a type, in at most "max_bytes".  A type that was cut
 * is named, so that the agent can ask for it.  Fails as the check above.
 */
int mce_render_docs(mce_buf_t *out, const mce_catalog_t *catalog,
                    mce_str_t name, bool may_write, size_t max_bytes,
                    mce_err_t *err);

/* The inputSchema of a direct tool: a bounded JSON object without $ref. */
void mce_render_input_schema(mce_buf_t *out, const char *key,
                             const mce_catalog_t *catalog, const mce_op_t *op);

/* Models' APIs refuse a tool with a longer name for an argument. */
#define MCE_TOOL_ARGUMENT_SIZE (64 + 1)

/* An argument's name in that schema: its own, or a short one in "buffer". */
mce_str_t mce_render_argument_name(char buffer[MCE_TOOL_ARGUMENT_SIZE],
                                   mce_str_t name);

/* A comment line, if policy may hold or deny the calls of this function. */
void mce_render_forecast(mce_buf_t *out, const mce_compiled_server_t *server,
                         mce_str_t name);

#endif /* MCE_RENDER_H */
