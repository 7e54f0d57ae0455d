/* Whether a URL is an MCP server or a GraphQL API, and not a description. */

#ifndef MCE_ENDPOINT_H
#define MCE_ENDPOINT_H

#include "config/config.h"

/* Whether its path or its host suggests so. */
bool mce_endpoint_is_likely(const char *url, mce_arena_t *arena);

/*
 * Asks it, without credentials.  If it is one, this writes a report like the
 * compiler's: {"key": "mcp_url" or "graphql_url", "title", "security"}.
 */
bool mce_endpoint_inspect(mce_buf_t *out, const char *url,
                          const mce_config_t *config, mce_arena_t *arena);

#endif /* MCE_ENDPOINT_H */
