/*
 * From a sandbox's frame to a screened request and the server whose policy and
 * credentials apply.  Nothing here does any I/O.
 */

#ifndef MCE_BROKER_ROUTE_H
#define MCE_BROKER_ROUTE_H

#include "base/frame.h"
#include "catalog/schema.h"
#include "helper/base/generation.h"
#include "helper/broker/kinds.h"
#include "helper/broker/links.h"
#include "helper/http/message.h"

/* What the calls of one execution have in common. */
typedef struct {
    const mce_generation_t *generation;
    mce_str_t scope;
    bool strict;    /* as in mce_composition_t */
    bool describes; /* for an admin: a frame asks a server to describe itself */
    mce_links_t links;
} mce_router_t;

/* The arena or the generation owns all but the request's body. */
typedef struct {
    mce_http_request_t request;
    mce_str_t label;    /* for the agent: "server.function", or "httpx" */
    mce_str_t function; /* empty unless it is a compiled one */
    mce_kind_t kind;    /* OpenAPI for all that is not a function's call */
    bool describes;
    mce_decoded_t decoded;
    mce_str_t path_args;
    size_t op_index; /* of that function until a redirect; or MCE_NOT_FOUND */
    bool reads;      /* the server's "reads" list it */

    /* What that function's description says of the response. */
    mce_type_kind_t returns;
    mce_str_t accept;
    mce_str_t response_headers;

    /* NULL for an origin that is no configured server's. */
    const mce_server_t *server;
    mce_url_t base;

    bool plain;    /* by httpx, to a URL of the script's own: no credentials */
    bool download; /* by download(), which may leave its origin */
    bool follows_redirects;
    int64_t timeout_ms; /* the script's own, or 0 */
} mce_route_t;

/* A redirect can turn a write into a read, but never a read into a write. */
static inline bool
mce_route_writes(const mce_route_t *route)
{
    return !route->reads && mce_method_writes(route->request.method);
}

/*
 * Sets the label even if it fails.  Either way, the caller frees the request's
 * body.
 */
int mce_route_frame(mce_route_t *route, const mce_router_t *router,
                    const mce_frame_t *frame, mce_arena_t *arena,
                    mce_err_t *err);

/* Whether the server's "reads" make a read of a function's request. */
bool mce_route_is_listed_read(const mce_route_t *route,
                              const mce_router_t *router);

/* All of policy, on the request as it is now.  "why" goes with a denial. */
mce_rule_action_t mce_route_judge(const mce_route_t *route,
                                  const mce_router_t *router, mce_err_t *why);

/*
 * Turns the request into the one that a redirect asks for, which must be judged
 * again.  Only a download leaves its origin.  "*followed" is false for any
 * other response.
 */
int mce_route_redirect(mce_route_t *route, const mce_router_t *router,
                       const mce_http_response_t *response,
                       bool may_repeat_write, bool *followed,
                       mce_arena_t *arena, mce_err_t *err);

/*
 * Decides whose credentials, if any, go with a download from the request's URL.
 * After a redirect to another origin, none do.
 */
int mce_route_download(mce_route_t *route, const mce_router_t *router,
                       mce_arena_t *arena, mce_err_t *err);

/* The first server whose origin this URL has, or NULL. */
const mce_server_t *mce_route_server_at(const mce_generation_t *generation,
                                        const mce_url_t *url);

/* The same among the servers that have a rate_limit. */
const mce_server_t *mce_route_limited_at(const mce_generation_t *generation,
                                         const mce_url_t *url);

/* The base URL of one of the generation's servers.  The generation owns it. */
int mce_route_base(mce_url_t *base, const mce_generation_t *generation,
                   const mce_server_t *server, mce_err_t *err);

#endif /* MCE_BROKER_ROUTE_H */
