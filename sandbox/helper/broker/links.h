/*
 * The URLs that one execution was handed.  A script sees each under the origin
 * https://<server>.mce.invalid, and may read it through the broker.
 */

#ifndef MCE_BROKER_LINKS_H
#define MCE_BROKER_LINKS_H

#include "net/url.h"

#define MCE_LINKS_MAX_BYTES (4 << 20)

/* Lines of "placeholder real".  Start with MCE_BUF(MCE_LINKS_MAX_BYTES). */
typedef mce_buf_t mce_links_t;

/* The server that a placeholder URL names; empty for any other URL. */
mce_str_t mce_placeholder_server(const mce_url_t *url);

/* "url", with the origin and the base's path replaced. */
mce_url_t mce_placeholder_make(const mce_url_t *url, const mce_url_t *base,
                               const char *module, mce_arena_t *arena);

/* Once full, it forgets the oldest. */
void mce_links_add(mce_links_t *links, const mce_url_t *placeholder,
                   const mce_url_t *real);

/* The real URL, valid until the next addition; empty if there is none. */
mce_str_t mce_links_find(const mce_links_t *links,
                         const mce_url_t *placeholder);

#endif /* MCE_BROKER_LINKS_H */
