/*
 * The tools that a worker answers alone.  Each shows only what the caller may
 * use, and writes its text as the inside of a JSON string, because budgets
 * count bytes on the wire.
 */

#ifndef MCE_DISCOVERY_H
#define MCE_DISCOVERY_H

#include "mcp/arguments.h"

/* With an envelope, these stay under 8 KB and 16 KB. */
#define MCE_LISTING_MAX_BYTES   7600
#define MCE_DISCOVERY_MAX_BYTES 14500

/* "page" starts empty.  After a failure its contents are of no use. */
int mce_list_servers(mce_tool_call_t *call, mce_buf_t *page, mce_err_t *err);
int mce_search_functions(mce_tool_call_t *call, mce_buf_t *page,
                         mce_err_t *err);
int mce_get_functions(mce_tool_call_t *call, mce_buf_t *page, mce_err_t *err);

/* Adds the text if the page then has at most "max_bytes", or else nothing. */
bool mce_page_add(mce_buf_t *page, mce_str_t text, size_t max_bytes);

/* The same for a function's line. */
bool mce_page_add_function(mce_buf_t *page, const mce_compiled_server_t *server,
                           const mce_op_t *op, size_t max_bytes);

/* The title and tags of one server, or with NULL of all, as far as they fit. */
void mce_page_add_summaries(mce_tool_call_t *call, mce_buf_t *page,
                            const mce_compiled_server_t *only);

#endif /* MCE_DISCOVERY_H */
