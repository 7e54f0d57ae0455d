#include "helper/broker/links.h"

#include <string.h>

#include "base/encode.h"
#include "helper/http/urlpath.h"

#define SUFFIX ".mce.invalid"

#define MAX_LINE_BYTES (5 * MCE_URL_MAX_BYTES)

mce_str_t
mce_placeholder_server(const mce_url_t *url)
{
    if (!mce_str_ends(url->host, SUFFIX)) {
        return MCE_STR_EMPTY;
    }

    return mce_str_slice(url->host, 0, url->host.len - strlen(SUFFIX));
}

mce_url_t
mce_placeholder_make(const mce_url_t *url, const mce_url_t *base,
                     const char *module, mce_arena_t *arena)
{
    mce_url_t placeholder = {
        .tls = true,
        .port = 443,
        .host = mce_arena_printf(arena, "%s" SUFFIX, module),
        .path = url->path,
        .query = url->query,
    };

    (void) mce_urlpath_strip(&placeholder.path, base->path);

    return placeholder;
}

/* httpx may encode a query anew, so the key has it in one spelling. */
static void
put_key(mce_buf_t *out, const mce_url_t *placeholder)
{
    mce_auto_buf mce_buf_t query = MCE_BUF(MCE_URL_MAX_BYTES);

    mce_percent_decode(&query, placeholder->query);

    mce_buf_putc(out, '\n');
    mce_buf_append(out, placeholder->host);
    mce_buf_append(out, placeholder->path);
    mce_buf_putc(out, '?');
    mce_percent_encode(out, mce_buf_str(&query), MCE_URL_DELIMITERS);
    mce_buf_putc(out, ' ');
}

void
mce_links_add(mce_links_t *links, const mce_url_t *placeholder,
              const mce_url_t *real)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(MAX_LINE_BYTES);

    put_key(&line, placeholder);
    mce_url_put(&line, real);

    if (line.len > links->max_bytes - links->len) {
        mce_buf_consume(links, links->len / 2);
    }

    if (!line.failed) {
        mce_buf_append(links, mce_buf_str(&line));
    }
}

mce_str_t
mce_links_find(const mce_links_t *links, const mce_url_t *placeholder)
{
    mce_auto_buf mce_buf_t key = MCE_BUF(MAX_LINE_BYTES);
    mce_str_t lines = mce_buf_str(links);

    put_key(&key, placeholder);

    size_t at = mce_str_find(lines, mce_buf_str(&key));

    if (key.failed || at == MCE_NOT_FOUND) {
        return MCE_STR_EMPTY;
    }

    mce_str_t real = mce_str_slice(lines, at + key.len, lines.len);

    return mce_str_slice(real, 0, mce_str_find_char(real, '\n'));
}
