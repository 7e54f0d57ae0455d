/* How people sign in: the settings MCE_OIDC_*, and the list "access". */

#include "config/loader.h"
#include "config/scope.h"
#include "net/url.h"

#define MAX_ENTRIES 1000

static int
check_url(mce_loader_t *l, const char *name, const char *text)
{
    mce_url_t url;

    if (mce_url_parse(&url, mce_str(text), l->arena, l->err) != MCE_OK
        || !mce_url_is_private(&url) || url.userinfo.len > 0
        || strpbrk(text, "?#\"\\") != NULL)
    {
        return mce_fail(
            l->err, MCE_E_VALIDATION,
            "%s must be an https:// URL with no query; only loopback may use http://",
            mce_variable_place(l, name));
    }

    return MCE_OK;
}

static int
check_settings(mce_loader_t *l, mce_settings_t *settings)
{
    if (settings->public_url[0] == '\0') {
        return mce_fail(
            l->err, MCE_E_VALIDATION,
            "%s needs MCE_PUBLIC_URL, the URL that people give to their "
            "clients, such as https://mce.example.com/mcp",
            mce_variable_place(l, "MCE_OIDC_ISSUER"));
    }

    if (strpbrk(settings->oidc_scopes, "\"\\,") != NULL) {
        return mce_fail(l->err, MCE_E_VALIDATION,
                        "%s must be words with spaces between them",
                        mce_variable_place(l, "MCE_OIDC_SCOPES"));
    }

    if (settings->oidc_audience[0] == '\0') {
        settings->oidc_audience = settings->public_url;
    }

    return check_url(l, "MCE_OIDC_ISSUER", settings->oidc_issuer) == MCE_OK
               ? check_url(l, "MCE_PUBLIC_URL", settings->public_url)
               : MCE_ERROR;
}

static int
read_member(mce_loader_t *l, const mce_tree_t *entry, const char *name,
            const char **text)
{
    mce_value_t value;

    if (mce_field_read(l, mce_tree_get(entry, name), 0, &value) != MCE_OK
        || mce_value_as_line(l, &value) != MCE_OK)
    {
        return MCE_ERROR;
    }

    *text = value.text;

    return value.text[0] != '\0'
               ? MCE_OK
               : mce_field_fail(l, entry,
                                "an entry of access needs a %s, as in {claim: "
                                "groups, value: staff, scope: \"*:read\"}",
                                name);
}

static int
read_entry(mce_loader_t *l, const mce_tree_t *node, mce_access_entry_t *entry)
{
    if (mce_field_check_keys(l, node, "an entry of access", "claim value scope",
                             MCE_KEYS_STRICT)
            != MCE_OK
        || read_member(l, node, "claim", &entry->claim) != MCE_OK
        || read_member(l, node, "value", &entry->value) != MCE_OK
        || read_member(l, node, "scope", &entry->scope) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_scope_normalize(&entry->scope, mce_str(entry->scope), l->paths,
                            l->arena, l->err)
        != MCE_OK)
    {
        return mce_wrap(l->err, "%s:%zu", l->paths->swaggers, node->line);
    }

    return MCE_OK;
}

int
mce_signin_read(mce_loader_t *l, mce_config_t *config, const mce_tree_t *list)
{
    size_t count =
        list != NULL && list->kind == MCE_TREE_LIST ? list->count : 0;

    /* Without an issuer, "access" may be a note of the operator's own. */
    if (config->settings.oidc_issuer[0] == '\0') {
        if (list != NULL && !list->anchored) {
            mce_loader_warn(
                l, "%s:%zu: access does nothing without MCE_OIDC_ISSUER",
                l->paths->swaggers, list->line);
        }

        return MCE_OK;
    }

    if (check_settings(l, &config->settings) != MCE_OK) {
        return MCE_ERROR;
    }

    if (list != NULL && list->kind != MCE_TREE_NULL
        && (list->kind != MCE_TREE_LIST || count > MAX_ENTRIES))
    {
        return mce_field_fail(
            l, list,
            "access must be a list of up to %d entries, each with a claim, a value and a scope",
            MAX_ENTRIES);
    }

    if (count == 0) {
        mce_loader_warn(
            l, "%s has no \"access\", so people who sign in can use nothing",
            l->paths->swaggers);
    }

    mce_access_entry_t *entries =
        mce_arena_array(l->arena, count + 1, sizeof(*entries));

    for (size_t i = 0; entries != NULL && i < count; i++) {
        if (read_entry(l, &list->items[i], &entries[i]) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    config->access = entries;
    config->access_count = count;

    return mce_arena_check(l->arena, "access", l->err);
}
