#include "helper/broker/policy.h"

#include <string.h>

#include "helper/http/urlpath.h"

#define MAX_READING_BYTES (MCE_URLPATH_MAX_BYTES + 1)

typedef struct {
    mce_rule_action_t action;
    size_t rule; /* from 1; 0 for the server's default */
} ruling_t;

static bool
covers_method(const mce_rule_t *rule, mce_str_t method)
{
    return strcmp(rule->method, "*") == 0 || mce_str_is(method, rule->method)
           || (strcmp(rule->method, "GET") == 0 && mce_str_is(method, "HEAD"));
}

static bool
covers_path(mce_str_t glob, mce_str_t path)
{
    return mce_urlpath_fits_glob(path, glob)
           || mce_urlpath_fits_glob(mce_urlpath_trim(path),
                                    mce_urlpath_trim(glob));
}

/* A rule may give the path below the base URL, or the whole of it. */
static ruling_t
first_match(const mce_server_t *server, mce_str_t base_path,
            const mce_http_request_t *request, mce_urlpath_reading_t reading)
{
    mce_auto_buf mce_buf_t whole = MCE_BUF(MAX_READING_BYTES);
    mce_auto_buf mce_buf_t base = MCE_BUF(MAX_READING_BYTES);

    mce_urlpath_read(&whole, request->url.path, reading);
    mce_urlpath_read(&base, base_path, reading);

    mce_str_t below = mce_buf_str(&whole);

    (void) mce_urlpath_strip(&below, mce_buf_str(&base));

    for (size_t i = 0; i < server->rule_count; i++) {
        const mce_rule_t *rule = &server->rules[i];
        mce_auto_buf mce_buf_t glob = MCE_BUF(MAX_READING_BYTES);

        if (!covers_method(rule, request->method)) {
            continue;
        }

        mce_urlpath_read(&glob, mce_str(rule->path), reading);

        if (whole.failed || base.failed || glob.failed) {
            return (ruling_t){MCE_ACTION_DENY, i + 1};
        }

        if (covers_path(mce_buf_str(&glob), below)
            || covers_path(mce_buf_str(&glob), mce_buf_str(&whole)))
        {
            return (ruling_t){rule->action, i + 1};
        }
    }

    return (ruling_t){mce_method_writes(request->method) ? server->writes
                                                         : MCE_ACTION_ALLOW,
                      0};
}

static ruling_t
strictest_reading(const mce_server_t *server, mce_str_t base_path,
                  const mce_http_request_t *request)
{
    ruling_t strictest = {MCE_ACTION_ALLOW, 0};
    mce_urlpath_reading_t last =
        server->rule_count > 0 ? MCE_READ_LOOSEST : MCE_READ_EXACT;

    for (mce_urlpath_reading_t how = MCE_READ_EXACT; how <= last; how++) {
        ruling_t ruling = first_match(server, base_path, request, how);

        if (ruling.action > strictest.action) {
            strictest = ruling;
        }
    }

    return strictest;
}

mce_rule_action_t
mce_policy_judge(const mce_server_t *server, mce_str_t base_path,
                 mce_access_t access, const mce_http_request_t *request,
                 mce_err_t *why)
{
    bool write = mce_method_writes(request->method);

    if (access == MCE_ACCESS_NONE) {
        mce_err_set(why, MCE_E_DENIED,
                    "this key's scope does not include that server");
        return MCE_ACTION_DENY;
    }

    if (write && server->is_read_only) {
        mce_err_set(why, MCE_E_DENIED,
                    "the server \"%s\" is read-only (is_read_only)",
                    server->module);
        return MCE_ACTION_DENY;
    }

    if (write && access != MCE_ACCESS_WRITE) {
        mce_err_set(why, MCE_E_DENIED,
                    "this key is read-only for the server \"%s\"",
                    server->module);
        return MCE_ACTION_DENY;
    }

    ruling_t ruling = strictest_reading(server, base_path, request);

    if (ruling.action == MCE_ACTION_DENY && ruling.rule > 0) {
        mce_err_set(why, MCE_E_DENIED,
                    "this %s is denied by the policy of the server \"%s\" "
                    "(rule %zu of its rules)",
                    request->method.data, server->module, ruling.rule);

    } else if (ruling.action == MCE_ACTION_DENY) {
        mce_err_set(why, MCE_E_DENIED,
                    "this %s is denied by the policy of the server \"%s\" "
                    "(writes: deny)",
                    request->method.data, server->module);
    }

    return ruling.action;
}
