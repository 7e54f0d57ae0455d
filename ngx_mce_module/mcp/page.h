/* The pages for people: reading a browser's request, and writing the HTML. */

#ifndef MCE_MCP_PAGE_H
#define MCE_MCP_PAGE_H

#include "base/json.h"

/* It allows the one style sheet that each page has, and nothing else. */
#define MCE_PAGE_POLICY                                                                     \
    "default-src 'none'; style-src 'sha256-6eLD5RcfvGwH8VYhjuclwyKCtT7bhjzwVBnyH7oi4bA='; " \
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

/* A query or a form's body, as an object of texts. */
void mce_page_put_fields(mce_buf_t *out, const char *key, mce_str_t encoded);

/* Its value in a Cookie header; "" if it is there twice, or not at all. */
mce_str_t mce_page_cookie(mce_str_t header, mce_str_t name);

/* "head" and "blocks" are those of the helper's "page" frame. */
void mce_page_put_html(mce_buf_t *out, mce_json_t head, mce_json_t blocks);

#endif /* MCE_MCP_PAGE_H */
