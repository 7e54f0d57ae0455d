/* One entry of swaggers.yaml. */

#include <string.h>

#include "catalog/naming.h"
#include "config/loader.h"
#include "config/module.h"
#include "net/url.h"

#define MAX_NAME_BYTES      64
#define MAX_TOP_LEVEL_COUNT 64

static const char keys[] =
    "name swagger_url base_url auth_header auth extra_headers is_read_only "
    "skills_url top_level_functions writes rules ref_root ca_file client_cert "
    "client_key headers description rate_limit reads downloads mcp_url "
    "mcp_command mcp_image env mounts network shared graphql_url graphql_schema";

bool
mce_server_is_remote(const mce_server_t *server)
{
    return mce_server_describes_itself(server)
           || mce_url_is_http(server->location)
           || mce_url_is_http(server->skills_url);
}

bool
mce_server_has_credentials(const mce_server_t *server)
{
    bool any = server->auth.type != NULL || server->cookie[0] != '\0'
               || server->client_cert[0] != '\0';

    for (size_t i = 0; i < server->extra_header_count; i++) {
        any |= server->extra_headers[i].secret;
    }

    return any;
}

mce_value_t
mce_server_variable(mce_loader_t *l, const char *suffix, unsigned flags)
{
    const char *stems[] = {l->server->name, l->server->module};
    mce_value_t value = {0};

    for (size_t s = 0; s < MCE_COUNT(stems) && !value.present; s++) {
        mce_str_t name =
            mce_arena_printf(l->arena, "MCE_%s_%s", stems[s], suffix);

        for (size_t i = 0; i < name.len; i++) {
            ((char *) name.data)[i] = mce_to_upper(name.data[i]);
        }

        value = mce_variable_read(l, name.data, flags);
    }

    return value;
}

static int
read_name(mce_loader_t *l, const mce_tree_t *entry)
{
    mce_auto_buf mce_buf_t module = MCE_BUF(2 * MAX_NAME_BYTES + 16);
    mce_value_t name;

    if (mce_field_read(l, mce_tree_get(entry, "name"), 0, &name) != MCE_OK) {
        return MCE_ERROR;
    }

    name.substituted = false;

    if (mce_value_as_line(l, &name) != MCE_OK) {
        return MCE_ERROR;
    }

    if (name.text[0] == '\0' || strlen(name.text) > MAX_NAME_BYTES) {
        return mce_field_fail(
            l, entry, "a server needs a name of 1 to %d bytes", MAX_NAME_BYTES);
    }

    l->server->name = name.text;
    l->server->module = mce_module_of(l->paths, mce_str(name.text), l->arena);
    mce_name_module(&module, mce_str(name.text));

    if (mce_module_is_taken(mce_buf_str(&module))) {
        mce_loader_warn(l,
                        "%s \"%s\" already means something in Python, so "
                        "scripts import from %s.functions",
                        name.place, name.text, l->server->module);
    }

    return mce_buf_check(&module, "the name", l->err);
}

static int
read_paths(mce_loader_t *l, const mce_tree_t *entry)
{
    mce_server_t *s = l->server;

    if (mce_field_read_path(l, entry, "skills_url", true, &s->skills_url)
            != MCE_OK
        || mce_field_read_path(l, entry, "ref_root", false, &s->ref_root)
               != MCE_OK
        || mce_field_read_path(l, entry, "ca_file", false, &s->ca_file)
               != MCE_OK
        || mce_field_read_path(l, entry, "client_cert", false, &s->client_cert)
               != MCE_OK
        || mce_field_read_path(l, entry, "client_key", false, &s->client_key)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (s->client_key[0] != '\0' && mce_tree_get(entry, "client_cert") == NULL)
    {
        return mce_field_fail(l, entry, "client_key needs a client_cert");
    }

    return MCE_OK;
}

static int
read_base_url(mce_loader_t *l, const mce_tree_t *entry)
{
    mce_value_t value = mce_server_variable(l, "BASE_URL", 0);

    if ((!value.present
         && mce_field_read(l, mce_tree_get(entry, "base_url"), 0, &value)
                != MCE_OK)
        || mce_value_as_url(l, &value) != MCE_OK)
    {
        return MCE_ERROR;
    }

    const char *host = value.text[0] ? strstr(value.text, "//") + 2 : "";

    if ((strpbrk(host, "?#{}") != NULL || host[strcspn(host, "/@")] == '@')
        && mce_value_refuse(l, &value,
                            "must have no user, query, fragment or {variable}; "
                            "credentials go in \"auth\"")
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_str_t url = mce_str(value.text);

    while (mce_str_ends(url, "/")) {
        url.len--;
    }

    l->server->base_url = mce_arena_copy(l->arena, url).data;

    return MCE_OK;
}

static int
read_top_level(mce_loader_t *l, const mce_tree_t *list)
{
    if (list == NULL || list->kind == MCE_TREE_NULL) {
        return MCE_OK;
    }

    if (list->kind != MCE_TREE_LIST || list->count > MAX_TOP_LEVEL_COUNT) {
        return mce_field_fail(l, list,
                              "top_level_functions must be a list of up to %d "
                              "names, such as [getForecast]",
                              MAX_TOP_LEVEL_COUNT);
    }

    mce_names_t names = {0};

    for (size_t i = 0; i < list->count; i++) {
        mce_value_t value;

        if (mce_field_read(l, &list->items[i], 0, &value) != MCE_OK
            || mce_value_as_line(l, &value) != MCE_OK)
        {
            return MCE_ERROR;
        }

        mce_names_add(&names, value.text, l->arena);
    }

    l->server->top_level_functions = names.items;
    l->server->top_level_count = names.count;

    return MCE_OK;
}

int
mce_server_read(mce_loader_t *l, const mce_tree_t *entry)
{
    *l->server = (mce_server_t){.fault = "", .line = entry->line};
    l->variables = NULL;

    if (mce_field_check_keys(l, entry, "a server", keys, MCE_KEYS_LENIENT)
            != MCE_OK
        || read_name(l, entry) != MCE_OK || mce_kind_read(l, entry) != MCE_OK
        || read_paths(l, entry) != MCE_OK
        || (l->server->kind == MCE_KIND_OPENAPI
            && read_base_url(l, entry) != MCE_OK)
        || mce_credentials_read(l, entry) != MCE_OK
        || mce_headers_read(l, entry) != MCE_OK
        || mce_policy_read(l, entry) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return read_top_level(l, mce_tree_get(entry, "top_level_functions"));
}
