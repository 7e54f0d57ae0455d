/* Whose policy a request falls under. */

#include "helper/broker/route.h"

#include "helper/broker/policy.h"
#include "helper/http/address.h"

/* From "server" on, the next one at the request's origin; or NULL. */
static const mce_server_t *
next_at_origin(const mce_generation_t *generation, const mce_server_t *server,
               const mce_url_t *url, mce_url_t *base)
{
    const mce_config_t *config = &generation->config;
    mce_err_t ignored;

    for (; server < config->servers + config->server_count; server++) {
        if (mce_route_base(base, generation, server, &ignored) == MCE_OK
            && mce_url_same_origin(base, url))
        {
            return server;
        }
    }

    return NULL;
}

const mce_server_t *
mce_route_server_at(const mce_generation_t *generation, const mce_url_t *url)
{
    mce_url_t base;

    return next_at_origin(generation, generation->config.servers, url, &base);
}

const mce_server_t *
mce_route_limited_at(const mce_generation_t *generation, const mce_url_t *url)
{
    const mce_server_t *server = generation->config.servers;
    mce_url_t base;

    while ((server = next_at_origin(generation, server, url, &base))
           && server->rate_limit.count == 0)
    {
        server++;
    }

    return server;
}

static mce_policy_t
policy_of(const mce_server_t *server, const mce_url_t *base,
          const mce_route_t *route, const mce_generation_t *generation)
{
    const mce_compiled_server_t *compiled =
        mce_view_find(generation->view, mce_str(server->module));

    return (mce_policy_t){
        .server = server,
        .base_path = base->path,
        .catalog = compiled ? &compiled->catalog : NULL,
        .bindings = &generation->bindings[server - generation->config.servers],
        .op_index = route->op_index,
    };
}

bool
mce_route_is_listed_read(const mce_route_t *route, const mce_router_t *router)
{
    mce_policy_t policy =
        policy_of(route->server, &route->base, route, router->generation);

    return mce_policy_lists_read(&policy, &route->request);
}

static mce_rule_action_t
judge_for(const mce_server_t *server, const mce_url_t *base,
          const mce_route_t *route, const mce_router_t *router, mce_err_t *why)
{
    mce_policy_t policy = policy_of(server, base, route, router->generation);

    /* Policy could not tell which tool or field any other request is for. */
    if (server->kind != route->kind) {
        mce_err_set(why, MCE_E_DENIED,
                    "the server \"%s\" is reached only through its functions",
                    server->module);
        return MCE_ACTION_DENY;
    }

    if (route->describes) {
        return MCE_ACTION_ALLOW;
    }

    return mce_policy_judge(
        &policy, mce_scope_access(router->scope, mce_str(server->module)),
        &route->request, mce_route_writes(route), why);
}

static mce_rule_action_t
judge_shared_origin(const mce_route_t *route, const mce_router_t *router,
                    mce_err_t *why)
{
    mce_rule_action_t strictest = MCE_ACTION_ALLOW;
    const mce_server_t *server = route->server;
    mce_url_t base;

    while (strictest != MCE_ACTION_DENY
           && (server = next_at_origin(router->generation, server,
                                       &route->request.url, &base)))
    {
        mce_rule_action_t action =
            judge_for(server++, &base, route, router, why);

        strictest = MCE_MAX(strictest, action);
    }

    return strictest;
}

static bool
may_write_somewhere(const mce_router_t *router)
{
    const mce_config_t *config = &router->generation->config;

    for (size_t i = 0; i < config->server_count; i++) {
        if (mce_scope_access(router->scope, mce_str(config->servers[i].module))
            == MCE_ACCESS_WRITE)
        {
            return true;
        }
    }

    return mce_scope_access(router->scope, MCE_STR("*")) == MCE_ACCESS_WRITE;
}

mce_rule_action_t
mce_route_judge(const mce_route_t *route, const mce_router_t *router,
                mce_err_t *why)
{
    const mce_settings_t *settings = &router->generation->config.settings;

    bool dials =
        route->plain || route->server == NULL || route->server->command == NULL;

    if (dials
        && mce_address_check_host(settings, &route->request.url, why) != MCE_OK)
    {
        return MCE_ACTION_DENY;
    }

    if (route->server != NULL) {
        return route->plain
                   ? judge_shared_origin(route, router, why)
                   : judge_for(route->server, &route->base, route, router, why);
    }

    if (mce_route_writes(route) && !may_write_somewhere(router)) {
        mce_err_set(why, MCE_E_DENIED, "this key is read-only");
        return MCE_ACTION_DENY;
    }

    return MCE_ACTION_ALLOW;
}
