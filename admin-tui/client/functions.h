/* Compiled functions as an agent finds them, read from the published view. */

#ifndef MCE_FUNCTIONS_H
#define MCE_FUNCTIONS_H

#include "client/document.h"
#include "view/view.h"

/* NULL, and MCE_E_NOT_FOUND, unless it has compiled. */
const mce_compiled_server_t *
mce_functions_server(const mce_view_t *view, mce_str_t name, mce_err_t *err);

/*
 * Appends [{"id", "server", "name", "method", "path", "summary"}]: all of the
 * server's functions, or what search_functions gives for a query.  A NULL
 * "server" stands for all servers.
 */
int mce_functions_put(mce_buf_t *out, const mce_view_t *view,
                      const mce_compiled_server_t *server, mce_str_t query,
                      mce_err_t *err);

/* What get_functions says of a function or a type. */
int mce_functions_describe(mce_document_t *document,
                           const mce_compiled_server_t *server, mce_str_t name,
                           mce_err_t *err);

#endif /* MCE_FUNCTIONS_H */
