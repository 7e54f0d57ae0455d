#include "helper/broker/policy.h"

#include <string.h>

#include "helper/http/urlpath.h"

#define MAX_READING_BYTES (MCE_URLPATH_MAX_BYTES + 1)
#define READING_COUNT     (MCE_READ_LOOSEST + 1)

typedef struct {
    mce_rule_action_t action;
    size_t rule; /* from 1; 0 for the server's default */
} ruling_t;

/* A request, with its path under each reading. */
typedef struct {
    const mce_policy_t *policy;
    mce_str_t method;
    mce_buf_t whole[READING_COUNT];
    mce_str_t below[READING_COUNT]; /* the base URL */
    bool failed;
} target_t;

#define auto_target __attribute__((cleanup(target_free)))

static void
target_free(target_t *target)
{
    for (size_t i = 0; i < READING_COUNT; i++) {
        mce_buf_free(&target->whole[i]);
    }
}

static void
target_read(target_t *target, const mce_policy_t *policy,
            const mce_http_request_t *request)
{
    *target = (target_t){.policy = policy, .method = request->method};

    for (mce_urlpath_reading_t how = 0; how < READING_COUNT; how++) {
        mce_auto_buf mce_buf_t base = MCE_BUF(MAX_READING_BYTES);
        mce_buf_t *whole = &target->whole[how];

        *whole = MCE_BUF(MAX_READING_BYTES);
        mce_urlpath_read(whole, request->url.path, how);
        mce_urlpath_read(&base, policy->base_path, how);

        target->below[how] = mce_buf_str(whole);
        (void) mce_urlpath_strip(&target->below[how], mce_buf_str(&base));
        target->failed |= whole->failed || base.failed;
    }
}

static bool
covers_path(mce_str_t glob, mce_str_t path)
{
    return mce_urlpath_fits_glob(path, glob)
           || mce_urlpath_fits_glob(mce_str_strip(path, '/'),
                                    mce_str_strip(glob, '/'));
}

/* A glob may give the path below the base URL, or the whole of it. */
static bool
covers(target_t *target, mce_str_t text, mce_urlpath_reading_t how)
{
    mce_auto_buf mce_buf_t glob = MCE_BUF(MAX_READING_BYTES);

    mce_urlpath_read(&glob, text, how);
    target->failed |= glob.failed;

    return covers_path(mce_buf_str(&glob), target->below[how])
           || covers_path(mce_buf_str(&glob), mce_buf_str(&target->whole[how]));
}

/* A quick test that most operations fail: each plain segment must be there. */
static bool
has_segments_of(const target_t *target, const mce_op_t *op)
{
    mce_str_t path = mce_buf_str(&target->whole[MCE_READ_LOOSEST]);
    mce_str_t rest =
        mce_str_slice(op->path, 0, mce_str_find_char(op->path, '?'));

    for (mce_str_t segment; mce_str_next(&rest, '/', &segment);) {
        size_t len = 0;

        while (len < segment.len && mce_is_lower(segment.data[len])) {
            len++;
        }

        if (len > 0 && len == segment.len
            && mce_str_find(path, segment) == MCE_NOT_FOUND)
        {
            return false;
        }
    }

    return true;
}

static void
put_path_glob(mce_buf_t *out, const mce_policy_t *policy, const mce_op_t *op)
{
    bool has_own_base = op->base_url.len > 0 && !policy->server->base_url[0];

    mce_buf_puts(out, has_own_base ? "*" : "");
    mce_catalog_path_glob(out, policy->catalog, op);
}

/*
 * Whether the server may take the request for this operation.  It does not if
 * the function that was called has a narrower path: /users/me for /users/{id}.
 */
static bool
may_reach(target_t *target, mce_str_t method, size_t index)
{
    const mce_policy_t *policy = target->policy;
    mce_auto_buf mce_buf_t glob = MCE_BUF(MAX_READING_BYTES);
    mce_auto_buf mce_buf_t called = MCE_BUF(MAX_READING_BYTES);
    mce_op_t op;

    if (index == policy->op_index) {
        return true;
    }

    if (!mce_catalog_op(policy->catalog, index, &op)
        || !mce_str_eq(op.method, method) || !has_segments_of(target, &op))
    {
        return false;
    }

    put_path_glob(&glob, policy, &op);

    if (mce_catalog_op(policy->catalog, policy->op_index, &op)) {
        put_path_glob(&called, policy, &op);
    }

    bool is_narrower =
        called.len > 0 && covers_path(mce_buf_str(&glob), mce_buf_str(&called))
        && !covers_path(mce_buf_str(&called), mce_buf_str(&glob));

    target->failed |= glob.failed || called.failed;

    for (mce_urlpath_reading_t how = 0; how < READING_COUNT; how++) {
        if (covers(target, mce_buf_str(&glob), how)
            && !(is_narrower && covers(target, mce_buf_str(&called), how)))
        {
            return true;
        }
    }

    return false;
}

/* "list" is NULL for the server's "reads". */
static bool
is_listed(const mce_policy_t *policy, const mce_op_list_t *list, size_t index)
{
    mce_catalog_t marks = {.reads = policy->bindings->reads};

    return list ? mce_op_list_has(list, index)
                : mce_catalog_lists_read(&marks, index);
}

/* Arguments can turn one function's path into that of another. */
static bool
reaches_only(target_t *target, const mce_op_list_t *list)
{
    const mce_policy_t *policy = target->policy;

    if (!is_listed(policy, list, policy->op_index)) {
        return false;
    }

    size_t count = mce_catalog_info(policy->catalog).op_count;

    for (size_t i = 0; i < count; i++) {
        if (!is_listed(policy, list, i) && may_reach(target, target->method, i))
        {
            return false;
        }
    }

    return true;
}

static bool
reaches_any(target_t *target, const mce_op_list_t *list)
{
    bool is_head = mce_str_is(target->method, "HEAD");

    for (size_t i = 0; i < list->count; i++) {
        if (may_reach(target, target->method, list->indexes[i])
            || (is_head && may_reach(target, MCE_STR("GET"), list->indexes[i])))
        {
            return true;
        }
    }

    return false;
}

bool
mce_policy_lists_read(const mce_policy_t *policy,
                      const mce_http_request_t *request)
{
    auto_target target_t target = {0};

    if (!is_listed(policy, NULL, policy->op_index)) {
        return false;
    }

    target_read(&target, policy, request);

    return reaches_only(&target, NULL) && !target.failed;
}

static ruling_t
stricter(ruling_t a, ruling_t b)
{
    return b.action > a.action ? b : a;
}

/*
 * A rule for a function that the request only may reach does not end the
 * search, or one that asks could hide a later one that denies.
 */
static ruling_t
first_match(target_t *target, mce_rule_action_t fallback,
            mce_urlpath_reading_t how)
{
    const mce_policy_t *policy = target->policy;
    ruling_t least = {MCE_ACTION_ALLOW, 0};

    for (size_t i = 0; i < policy->server->rule_count; i++) {
        const mce_rule_t *rule = &policy->server->rules[i];
        ruling_t ruling = {rule->action, i + 1};
        bool decides = mce_rule_covers_method(rule, target->method)
                       && covers(target, mce_str(rule->path), how);

        if (decides && rule->function != NULL) {
            const mce_op_list_t *lists = policy->bindings->rules;

            if (rule->action == MCE_ACTION_ALLOW) {
                decides = lists != NULL && reaches_only(target, &lists[i]);

            } else if (lists == NULL
                       || !mce_op_list_has(&lists[i], policy->op_index)) {
                decides = false;

                if (lists == NULL || reaches_any(target, &lists[i])) {
                    least = stricter(least, ruling);
                }
            }
        }

        if (target->failed) {
            return (ruling_t){MCE_ACTION_DENY, i + 1};
        }

        if (decides) {
            return stricter(least, ruling);
        }
    }

    return stricter(least, (ruling_t){fallback, 0});
}

static ruling_t
strictest_reading(const mce_policy_t *policy, const mce_http_request_t *request,
                  mce_rule_action_t fallback)
{
    auto_target target_t target = {0};
    ruling_t strictest = {MCE_ACTION_ALLOW, 0};

    if (policy->server->rule_count == 0) {
        return (ruling_t){fallback, 0};
    }

    target_read(&target, policy, request);

    for (mce_urlpath_reading_t how = 0; how < READING_COUNT; how++) {
        strictest = stricter(strictest, first_match(&target, fallback, how));
    }

    return strictest;
}

mce_rule_action_t
mce_policy_judge(const mce_policy_t *policy, mce_access_t access,
                 const mce_http_request_t *request, bool write, mce_err_t *why)
{
    const mce_server_t *server = policy->server;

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

    ruling_t ruling = strictest_reading(
        policy, request, write ? server->writes : MCE_ACTION_ALLOW);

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
