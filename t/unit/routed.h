/* A generation made in memory, with one compiled server, for routing frames. */

#ifndef MCE_TEST_ROUTED_H
#define MCE_TEST_ROUTED_H

#include "compiled.h"
#include "helper/broker/route.h"

#define ROUTED_MAX_BYTES   (4 << 20)
#define ROUTED_MAX_SERVERS 8

typedef struct {
    compiled_t compiled;
    mce_compiled_server_t server;
    mce_view_t view;
    mce_bindings_t bindings[ROUTED_MAX_SERVERS];
    mce_url_t base_urls[ROUTED_MAX_SERVERS];
    mce_generation_t generation;
    mce_router_t router;
} routed_t;

/* The description is that of the server "api". */
int routed_init(routed_t *routed, const char *description, const char *swaggers,
                const char *env, mce_err_t *err);
void routed_free(routed_t *routed);

/* The caller frees the route's body. */
int routed_frame(mce_route_t *route, const routed_t *routed, mce_str_t head,
                 mce_str_t blob, mce_arena_t *arena, mce_err_t *err);

#endif /* MCE_TEST_ROUTED_H */
