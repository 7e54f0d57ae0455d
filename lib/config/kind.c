/* The keys that say what kind of source a server is, and where it is. */

#include "config/loader.h"

typedef struct {
    const char *key;
    mce_kind_t kind;
    const char *own_keys; /* that no other form has */
    int (*read)(mce_loader_t *l, const mce_tree_t *entry, const char *key);
} form_t;

static int
read_description(mce_loader_t *l, const mce_tree_t *entry, const char *key)
{
    return mce_field_read_path(l, entry, key, true, &l->server->location);
}

static int
read_endpoint(mce_loader_t *l, const mce_tree_t *entry, const char *key)
{
    mce_value_t value;

    if (mce_field_read(l, mce_tree_get(entry, key), 0, &value) != MCE_OK
        || mce_value_as_url(l, &value) != MCE_OK)
    {
        return MCE_ERROR;
    }

    const char *host = value.text[0] ? strstr(value.text, "//") + 2 : "";

    if (host[strcspn(host, "/?@")] == '@'
        && mce_value_refuse(l, &value,
                            "must have no user; credentials go in \"auth\"")
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    l->server->base_url = value.text;

    return read_description(l, entry, "graphql_schema");
}

/* The items of a list, or those of a mapping as "NAME=value". */
static int
read_strings(mce_loader_t *l, const mce_tree_t *node,
             const char *const **result)
{
    bool named = node != NULL && node->kind == MCE_TREE_MAP;
    size_t count = node != NULL ? node->count : 0;
    const char **items = mce_arena_array(l->arena, count + 1, sizeof(*items));

    if (items == NULL) {
        return mce_fail_memory(l->err);
    }

    if (count > MCE_PROGRAM_MAX_ITEMS) {
        return mce_field_fail(l, node, "%s may have %d items", node->key,
                              MCE_PROGRAM_MAX_ITEMS);
    }

    for (size_t i = 0; i < count; i++) {
        const mce_tree_t *item = &node->items[i];
        mce_value_t value;

        if (named && (!mce_str_is_token(mce_str(item->key)))) {
            return mce_field_fail(l, item,
                                  "env has a name that no variable can have");
        }

        if (mce_field_read(l, item, named ? MCE_VALUE_SECRET : 0, &value)
                != MCE_OK
            || mce_value_as_text(l, &value) != MCE_OK)
        {
            return MCE_ERROR;
        }

        items[i] =
            named ? mce_arena_printf(l->arena, "%s=%s", item->key, value.text)
                        .data
                  : value.text;
    }

    *result = items;

    return MCE_OK;
}

/* "SOURCE[:TARGET][:ro|:rw]" */
static int
read_mount(mce_loader_t *l, const mce_tree_t *node, const char *item,
           mce_mount_t *mount)
{
    mce_str_t rest = mce_str(item);

    mount->writable = mce_str_ends(rest, ":rw");
    rest.len -= mount->writable || mce_str_ends(rest, ":ro") ? 3 : 0;

    mce_str_t source = mce_str_before(rest, ':');
    mce_str_t target = mce_str_slice(rest, source.len + 1, rest.len);
    mce_value_t path = {.text = mce_arena_copy(l->arena, source).data,
                        .place = l->paths->swaggers};

    if (mce_value_as_path(l, &path) != MCE_OK) {
        return MCE_ERROR;
    }

    mount->source = path.text;
    mount->target =
        target.len > 0 ? mce_arena_copy(l->arena, target).data : path.text;

    if (l->server->fault[0] == '\0'
        && (source.len == 0 || source.data[0] == '~' || mount->target[0] != '/'
            || strchr(mount->target, ':') != NULL))
    {
        return mce_field_fail(l, node,
                              "a mount is \"/PATH\" or \"/PATH:/INSIDE\", "
                              "with \":rw\" after it to allow writing");
    }

    return MCE_OK;
}

static int
read_mounts(mce_loader_t *l, const mce_tree_t *list)
{
    const char *const *items;

    if (list == NULL) {
        return MCE_OK;
    }

    if (list->kind != MCE_TREE_LIST) {
        return mce_field_fail(
            l, list, "mounts must be a list, such as [\"/srv/repo:rw\"]");
    }

    mce_mount_t *mounts =
        mce_arena_array(l->arena, list->count + 1, sizeof(*mounts));

    if (mounts == NULL) {
        return mce_fail_memory(l->err);
    }

    int rc = read_strings(l, list, &items);

    for (size_t i = 0; rc == MCE_OK && i < list->count; i++) {
        rc = read_mount(l, &list->items[i], items[i], &mounts[i]);
    }

    l->server->mounts = mounts;
    l->server->mount_count = list->count;

    return rc;
}

static int
read_network(mce_loader_t *l, const mce_tree_t *node)
{
    mce_server_t *server = l->server;
    mce_value_t value;
    bool wanted;

    if (mce_field_read(l, node, 0, &value) != MCE_OK
        || mce_value_as_line(l, &value) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (value.text[0] == '\0' || strcmp(value.text, "none") == 0) {
        return MCE_OK;
    }

    if (mce_value_as_bool(l, &value, &wanted) == MCE_OK) {
        server->network = wanted ? "bridge" : "";
        return MCE_OK;
    }

    server->network = value.text;

    /* Only an engine has networks with names. */
    return server->image[0] != '\0' ? MCE_OK : MCE_ERROR;
}

static int
read_program(mce_loader_t *l, const mce_tree_t *entry, const char *key)
{
    mce_server_t *server = l->server;
    const mce_tree_t *command = mce_tree_get(entry, "mcp_command");
    const mce_tree_t *env = mce_tree_get(entry, "env");
    mce_value_t image;

    (void) key;

    if (command != NULL
        && (command->kind != MCE_TREE_LIST || command->count == 0)) {
        return mce_field_fail(
            l, command,
            "mcp_command must be a list, such as [mcp-server-git, --verbose]");
    }

    if (env != NULL && env->kind != MCE_TREE_MAP) {
        return mce_field_fail(
            l, env, "env must be a mapping, such as {TOKEN: \"${GIT_TOKEN}\"}");
    }

    if (read_strings(l, command, &server->command) != MCE_OK
        || read_strings(l, env, &server->env) != MCE_OK
        || mce_field_read(l, mce_tree_get(entry, "mcp_image"), 0, &image)
               != MCE_OK
        || mce_value_as_line(l, &image) != MCE_OK)
    {
        return MCE_ERROR;
    }

    server->image = image.text;

    const mce_tree_t *shared = mce_tree_get(entry, "shared");
    mce_value_t value;

    if (read_mounts(l, mce_tree_get(entry, "mounts")) != MCE_OK
        || read_network(l, mce_tree_get(entry, "network")) != MCE_OK
        || (shared != NULL
            && (mce_field_read(l, shared, 0, &value) != MCE_OK
                || mce_value_as_bool(l, &value, &server->shared) != MCE_OK)))
    {
        return MCE_ERROR;
    }

    if (server->command[0] == NULL && image.text[0] == '\0'
        && !server->fault[0]) {
        return mce_field_fail(l, entry, "mcp_image is empty");
    }

    server->base_url =
        mce_arena_printf(l->arena, "http://%s.stdio.invalid/", server->module)
            .data;

    return MCE_OK;
}

static const form_t forms[] = {
    {"swagger_url", MCE_KIND_OPENAPI, "base_url ref_root downloads",
     read_description},
    {"mcp_url", MCE_KIND_MCP, "", read_endpoint},
    {"mcp_command", MCE_KIND_MCP, "mcp_image env mounts network shared",
     read_program},
    {"graphql_url", MCE_KIND_GRAPHQL, "graphql_schema", read_endpoint},
};

static bool
has_key(const mce_tree_t *entry, const char *key)
{
    const mce_tree_t *node = mce_tree_get(entry, key);

    return node != NULL && node->kind != MCE_TREE_NULL;
}

/* An image may bring its own command. */
static bool
has_form(const mce_tree_t *entry, const form_t *form)
{
    return has_key(entry, form->key)
           || (form->read == read_program && has_key(entry, "mcp_image"));
}

static int
check_others(mce_loader_t *l, const mce_tree_t *entry, const form_t *form)
{
    for (const form_t *other = forms; other < forms + MCE_COUNT(forms); other++)
    {
        if (other == form) {
            continue;
        }

        if (has_form(entry, other)) {
            return mce_field_fail(
                l, entry,
                "server \"%s\" has both %s and %s; make two servers of it",
                l->server->name, form->key, other->key);
        }

        for (size_t i = 0; i < entry->count; i++) {
            const mce_tree_t *member = &entry->items[i];

            if (mce_words_find(other->own_keys, mce_str(member->key))
                != MCE_NOT_FOUND) {
                return mce_field_fail(l, member,
                                      "%s is only for a server with %s",
                                      member->key, other->key);
            }
        }
    }

    return MCE_OK;
}

int
mce_kind_read(mce_loader_t *l, const mce_tree_t *entry)
{
    mce_server_t *server = l->server;

    server->location = server->base_url = server->image = server->network = "";

    for (size_t i = 0; i < MCE_COUNT(forms); i++) {
        if (!has_form(entry, &forms[i])) {
            continue;
        }

        server->kind = forms[i].kind;

        if (check_others(l, entry, &forms[i]) != MCE_OK
            || forms[i].read(l, entry, forms[i].key) != MCE_OK)
        {
            return MCE_ERROR;
        }

        if (server->location[0] || server->base_url[0] || server->fault[0]) {
            return MCE_OK;
        }
    }

    return mce_field_fail(
        l, entry,
        "server \"%s\" needs a swagger_url: the path or "
        "URL of its OpenAPI description; or else mcp_url, mcp_command or graphql_url",
        server->name);
}
