/* An MCP server's tools, as an OpenAPI description. */

#ifndef MCE_COMPILER_TOOLS_H
#define MCE_COMPILER_TOOLS_H

#include "compiler/core/input.h"

/*
 * An mce_lower_pt for {"title", "tools": [Tool]}.  An argument that is marked
 * x-mcp-header gets the media type "header/NAME".
 */
int mce_tools_lower(mce_buf_t *out, mce_str_t document, mce_arena_t *arena,
                    mce_err_t *err);

#endif /* MCE_COMPILER_TOOLS_H */
