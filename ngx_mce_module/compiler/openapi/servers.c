/* Base URLs, without a final slash.  From a file, one may stay relative. */

#include "base/wildcard.h"
#include "compiler/core/location.h"
#include "compiler/openapi/unit.h"

#define URL_MAX_BYTES 4096

static bool
is_web_url(mce_str_t url)
{
    return mce_wildcard_fits(url, "http://* https://*");
}

/* Empty if it cannot be a base URL. */
static mce_str_t
finish(mce_unit_t *unit, mce_str_t url)
{
    mce_auto_buf mce_buf_t resolved = MCE_BUF(URL_MAX_BYTES);
    mce_str_t base = unit->input->location;

    for (size_t at = 0; at < url.len; at++) {
        if ((unsigned char) url.data[at] <= ' ' || url.data[at] == '{') {
            return MCE_STR_EMPTY;
        }
    }

    url = mce_str_before(url, '#');
    url = mce_str_before(url, '?');

    mce_location_resolve(&resolved, is_web_url(base) ? base : MCE_STR("/"),
                         url);
    url = mce_buf_str(&resolved);

    if (resolved.failed || !(is_web_url(url) || mce_str_starts(url, "/"))) {
        return MCE_STR_EMPTY;
    }

    url = mce_str_strip(url, '/');

    return mce_arena_copy(unit->arena, url);
}

/* Appends "text" with each {variable} replaced, if it has a value. */
static void
substitute(mce_buf_t *out, mce_str_t text, const mce_node_t *variables)
{
    for (;;) {
        size_t open = mce_str_find_char(text, '{');
        mce_str_t rest = mce_str_slice(text, open, text.len);
        size_t close = mce_str_find_char(rest, '}');

        if (close == MCE_NOT_FOUND) {
            mce_buf_append(out, text);
            return;
        }

        const mce_node_t *variable =
            mce_node_find(variables, mce_str_slice(rest, 1, close));
        const mce_node_t *value = mce_node_get(variable, "default");

        if (value == NULL) {
            value = mce_node_items(mce_node_get(variable, "enum"))->value;
        }

        mce_buf_append(out, mce_str_slice(text, 0, open));
        mce_buf_append(out, value ? mce_node_text(value)
                                  : mce_str_slice(rest, 0, close + 1));

        text = mce_str_slice(rest, close + 1, rest.len);
    }
}

/* "api.example.com/v1" and "localhost:81" lack a scheme; "v1.2" is a path. */
static bool
starts_with_host(mce_str_t url)
{
    mce_str_t first = mce_str_before(url, '/');
    size_t dot = mce_str_find_char(first, '.');
    mce_str_t port =
        mce_str_slice(first, mce_str_find_char(first, ':'), first.len);

    if (port.len > 0) {
        return port.len > 1 && mce_is_digit(port.data[1]);
    }

    return dot != MCE_NOT_FOUND && dot > 0 && dot + 1 < first.len
           && !mce_is_digit(first.data[dot + 1]);
}

/* A Server Object, or just its URL. */
static mce_str_t
read_server(mce_unit_t *unit, const mce_node_t *server)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(URL_MAX_BYTES);
    mce_str_t text = mce_node_is(server, MCE_NODE_STRING)
                         ? mce_str_trim(server->text)
                         : mce_unit_text(unit, server, "url");

    substitute(&url, text, mce_unit_get(unit, server, "variables"));

    if (text.len == 0 || url.failed) {
        return MCE_STR_EMPTY;
    }

    return finish(unit,
                  starts_with_host(mce_buf_str(&url))
                      ? mce_arena_printf(unit->arena, "https://%s", url.data)
                      : mce_buf_str(&url));
}

mce_str_t
mce_servers_url(mce_unit_t *unit, const mce_node_t *servers)
{
    /* One server, without the list around it. */
    mce_str_t url = read_server(unit, servers);

    for (const mce_entry_t *server = mce_node_items(servers);
         server->value && url.len == 0; server++)
    {
        url = read_server(unit, server->value);
    }

    return url;
}

bool
mce_servers_are_declared(mce_unit_t *unit)
{
    const mce_node_t *servers = mce_unit_get(unit, unit->root, "servers");

    return mce_node_items(servers)->value != NULL
           || read_server(unit, servers).len > 0;
}

/* A server that fills in "{{...}}" as it serves the file leaves them in it. */
static void
append_base_path(mce_unit_t *unit, mce_buf_t *out, mce_str_t path)
{
    size_t end = mce_str_find(path, MCE_STR("}}"));

    if (mce_str_starts(path, "{{") && end != MCE_NOT_FOUND) {
        mce_unit_repair(unit, "basePath starts with a template, which is "
                              "left out");
        path = mce_str_slice(path, end + 2, path.len);
    }

    mce_buf_puts(out, mce_str_starts(path, "/") ? "" : "/");
    mce_buf_append(out, path);
}

/* The description's own scheme applies if none is listed. */
static const char *
choose_scheme(const mce_node_t *schemes)
{
    const char *chosen = "";

    for (const mce_entry_t *item = mce_node_items(schemes); item->value; item++)
    {
        if (mce_str_is_nocase(mce_node_text(item->value), "https")) {
            return "https:";
        }

        if (mce_str_is_nocase(mce_node_text(item->value), "http")) {
            chosen = "http:";
        }
    }

    return chosen;
}

mce_str_t
mce_servers_default_url(mce_unit_t *unit)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(URL_MAX_BYTES);
    const mce_node_t *servers = mce_unit_get(unit, unit->root, "servers");
    mce_str_t host = mce_unit_text(unit, unit->root, "host");

    if (mce_servers_are_declared(unit)) {
        return mce_servers_url(unit, servers);
    }

    if (host.len > 0 && !is_web_url(host)) {
        mce_buf_puts(&url, choose_scheme(mce_node_get(unit->root, "schemes")));
        mce_buf_puts(&url, "//");
    }

    mce_buf_append(&url, host);
    append_base_path(unit, &url, mce_unit_text(unit, unit->root, "basePath"));

    return url.failed ? MCE_STR_EMPTY : finish(unit, mce_buf_str(&url));
}
