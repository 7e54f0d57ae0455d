/* What a server may be sent.  Whatever is unclear here is an error. */

#include <string.h>

#include "config/loader.h"

#define MAX_RULES     1000
#define MAX_RATE      1000000
#define MAX_READS     1000
#define MAX_DOWNLOADS 100

#define MAX_GLOB_BYTES 256

static int
read_action(mce_loader_t *l, const mce_tree_t *node, mce_rule_action_t *action)
{
    mce_value_t value;
    size_t index;

    if (mce_field_read(l, node, 0, &value) != MCE_OK
        || mce_value_as_choice(l, &value, "allow confirm ask deny", &index)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    *action = (mce_rule_action_t) index;

    return MCE_OK;
}

static int
read_method(mce_loader_t *l, const mce_tree_t *node, const char **method)
{
    static const char *const methods[] = {"GET",   "HEAD",   "POST",    "PUT",
                                          "PATCH", "DELETE", "OPTIONS", "TRACE",
                                          "QUERY", "*"};
    mce_value_t value;
    size_t index;

    if (node == NULL) {
        *method = "*";
        return MCE_OK;
    }

    if (mce_field_read(l, node, 0, &value) != MCE_OK
        || mce_value_as_choice(
               l, &value,
               "get head post put patch delete options trace query *", &index)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    *method = methods[index];

    return MCE_OK;
}

static int
read_path(mce_loader_t *l, const mce_tree_t *node, const char **path)
{
    mce_value_t value;

    if (node == NULL) {
        *path = "*";
        return MCE_OK;
    }

    if (mce_field_read(l, node, 0, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    /* A rule that has lost its path must stop everything, not one server. */
    value.substituted = false;

    if (mce_value_as_line(l, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    if (value.text[0] != '/' && value.text[0] != '*') {
        return mce_value_refuse(l, &value,
                                "must start with \"/\" or \"*\", as in "
                                "/orders/*; it is the path below the base URL");
    }

    /* A shell's "{a,b}" would match any segment, not just those two. */
    for (const char *at = value.text; (at = strchr(at, '{')) != NULL; at++) {
        if (at[strcspn(at, "/},")] != '}') {
            return mce_value_refuse(l, &value,
                                    "may use braces only around the name of a "
                                    "parameter; write one rule for each path");
        }
    }

    *path = value.text;

    return MCE_OK;
}

/* A glob that could match no name would leave a denying rule idle. */
static int
read_function(mce_loader_t *l, const mce_tree_t *node, const char **glob)
{
    mce_value_t value;

    if (mce_field_read(l, node, 0, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    value.substituted = false;

    if (mce_value_as_line(l, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    size_t len = strspn(value.text, "abcdefghijklmnopqrstuvwxyz0123456789_*?");

    if (len == 0 || len > MAX_GLOB_BYTES || value.text[len] != '\0') {
        return mce_value_refuse(l, &value,
                                "must name a function as scripts import it, "
                                "such as search_issues or \"search_*\": up to "
                                "256 of a-z, 0-9, _, * and ?");
    }

    *glob = value.text;

    return MCE_OK;
}

static int
read_reads(mce_loader_t *l, const mce_tree_t *list)
{
    mce_auto_buf mce_buf_t globs = MCE_BUF(MCE_CONFIG_MAX_BYTES);

    l->server->reads = "";

    if (list == NULL || list->kind == MCE_TREE_NULL) {
        return MCE_OK;
    }

    if (list->kind != MCE_TREE_LIST || list->count > MAX_READS) {
        return mce_field_fail(l, list,
                              "reads must be a list of up to %d functions, "
                              "such as [search_issues]",
                              MAX_READS);
    }

    for (size_t i = 0; i < list->count; i++) {
        const char *glob = "";

        if (read_function(l, &list->items[i], &glob) != MCE_OK) {
            return MCE_ERROR;
        }

        mce_buf_printf(&globs, "%s%s", i > 0 ? " " : "", glob);
    }

    l->server->reads = mce_arena_copy(l->arena, mce_buf_str(&globs)).data;

    return mce_buf_check(&globs, "reads", l->err);
}

static int
read_downloads(mce_loader_t *l, const mce_tree_t *list)
{
    if (list == NULL || list->kind == MCE_TREE_NULL) {
        return MCE_OK;
    }

    if (list->kind != MCE_TREE_LIST || list->count > MAX_DOWNLOADS) {
        return mce_field_fail(l, list,
                              "downloads must be a list of up to %d paths, "
                              "such as [\"/attachments/*\"]",
                              MAX_DOWNLOADS);
    }

    const char **globs =
        mce_arena_array(l->arena, list->count + 1, sizeof(*globs));

    for (size_t i = 0; globs != NULL && i < list->count; i++) {
        if (read_path(l, &list->items[i], &globs[i]) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    l->server->downloads = globs;
    l->server->download_count = list->count;

    return mce_arena_check(l->arena, "downloads", l->err);
}

/* A rule with a list of methods becomes one rule for each. */
static int
read_rule(mce_loader_t *l, const mce_tree_t *node, mce_rule_t **rules)
{
    const mce_tree_t *action = mce_tree_get(node, "action");
    const mce_tree_t *method = mce_tree_get(node, "method");
    bool many = method != NULL && method->kind == MCE_TREE_LIST;
    const mce_tree_t *function = mce_tree_get(node, "function");
    mce_rule_t rule = {0};

    if (mce_field_check_keys(l, node, "a rule", "method path function action",
                             MCE_KEYS_STRICT)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (action == NULL || (many && method->count == 0)) {
        return mce_field_fail(l, node, "the rule has no %s",
                              action == NULL ? "action" : "method");
    }

    if (read_action(l, action, &rule.action) != MCE_OK
        || read_path(l, mce_tree_get(node, "path"), &rule.path) != MCE_OK
        || (function && read_function(l, function, &rule.function) != MCE_OK))
    {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < (many ? method->count : 1); i++) {
        if (read_method(l, many ? &method->items[i] : method, &rule.method)
            != MCE_OK) {
            return MCE_ERROR;
        }

        *rules = mce_arena_grow(l->arena, *rules, l->server->rule_count,
                                sizeof(rule));

        if (*rules == NULL || l->server->rule_count == MAX_RULES) {
            return mce_field_fail(l, node, "more than %d rules", MAX_RULES);
        }

        (*rules)[l->server->rule_count++] = rule;
    }

    return MCE_OK;
}

static int64_t
seconds_in(mce_str_t unit)
{
    static const struct {
        const char *names[3];
        int64_t seconds;
    } units[] = {
        {{"s", "sec", "second"}, 1},
        {{"m", "min", "minute"}, 60},
        {{"h", "hr", "hour"}, 3600},
        {{"d", "day", "day"}, 86400},
    };

    for (size_t i = 0; i < MCE_COUNT(units); i++) {
        for (size_t k = 0; k < MCE_COUNT(units[i].names); k++) {
            if (mce_str_is_nocase(unit, units[i].names[k])) {
                return units[i].seconds;
            }
        }
    }

    return 0;
}

static int
read_rate(mce_loader_t *l, const mce_tree_t *node, mce_rate_t *rate)
{
    mce_value_t value;
    mce_str_t number;
    int64_t count;

    *rate = (mce_rate_t){.text = ""};

    if (mce_field_read(l, node, 0, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    /* The server's fault would not stop plain httpx. */
    value.substituted = false;

    if (mce_value_as_line(l, &value) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_str_t unit = mce_str(value.text);

    if (!mce_str_next(&unit, '/', &number)) {
        return MCE_OK;
    }

    int64_t seconds = seconds_in(mce_str_trim(unit));

    if (seconds == 0 || !mce_str_to_int(mce_str_trim(number), &count)
        || count < 1 || count > MAX_RATE)
    {
        return mce_value_refuse(l, &value,
                                "must be a whole number from 1 to 1000000 and "
                                "a unit, as in 10/s, 600/min, 5000/h or 900/d");
    }

    *rate = (mce_rate_t){(size_t) count, seconds * 1000, value.text};

    return MCE_OK;
}

int
mce_policy_read(mce_loader_t *l, const mce_tree_t *entry)
{
    mce_server_t *server = l->server;
    const mce_tree_t *node = mce_tree_get(entry, "is_read_only");
    mce_value_t value;

    if (node != NULL
        && (mce_field_read(l, node, 0, &value) != MCE_OK
            || mce_value_as_bool(l, &value, &server->is_read_only) != MCE_OK))
    {
        return MCE_ERROR;
    }

    node = mce_tree_get(entry, "writes");

    if (node != NULL && read_action(l, node, &server->writes) != MCE_OK) {
        return MCE_ERROR;
    }

    if (read_rate(l, mce_tree_get(entry, "rate_limit"), &server->rate_limit)
            != MCE_OK
        || read_reads(l, mce_tree_get(entry, "reads")) != MCE_OK
        || read_downloads(l, mce_tree_get(entry, "downloads")) != MCE_OK)
    {
        return MCE_ERROR;
    }

    node = mce_tree_get(entry, "rules");

    if (node == NULL || node->kind == MCE_TREE_NULL) {
        return MCE_OK;
    }

    if (node->kind != MCE_TREE_LIST) {
        return mce_field_fail(l, node,
                              "rules must be a list; start each with \"- \"");
    }

    mce_rule_t *rules = NULL;

    for (size_t i = 0; i < node->count; i++) {
        if (read_rule(l, &node->items[i], &rules) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    server->rules = rules;

    return MCE_OK;
}
