#include "routed.h"

int
routed_init(routed_t *routed, const char *description, const char *swaggers,
            const char *env, mce_err_t *err)
{
    static const mce_paths_t paths = {
        .dir = "/mce", .swaggers = "/mce/swaggers.yaml", .env = "/mce/.env"};

    mce_config_t *config = &routed->generation.config;

    *routed = (routed_t){
        .server = {.name = MCE_STR("api"), .module = MCE_STR("api")},
        .view = {.servers = &routed->server, .server_count = 1},
        .generation = {.view = &routed->view,
                       .base_urls = routed->base_urls,
                       .bindings = routed->bindings,
                       .arena = MCE_ARENA(ROUTED_MAX_BYTES)},
        .router = {.generation = &routed->generation,
                   .scope = MCE_STR("*:write"),
                   .links = MCE_BUF(MCE_LINKS_MAX_BYTES)},
    };

    compiled_init(&routed->compiled, &(source_t){.text = description});
    routed->server.catalog = routed->compiled.catalog;
    *err = routed->compiled.err;

    if (routed->compiled.status != MCE_OK
        || mce_config_parse(config, &paths, mce_str(swaggers), mce_str(env),
                            err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < MCE_MIN(config->server_count, ROUTED_MAX_SERVERS);
         i++) {
        const char *own = config->servers[i].base_url;
        const char *text = own[0] ? own : "https://described.test/v1";

        if (mce_url_parse(&routed->base_urls[i], mce_str(text),
                          &routed->generation.arena, err)
            != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

void
routed_free(routed_t *routed)
{
    mce_arena_free(&routed->generation.arena);
    mce_config_free(&routed->generation.config);
    mce_buf_free(&routed->router.links);
    compiled_free(&routed->compiled);
}

int
routed_frame(mce_route_t *route, const routed_t *routed, mce_str_t head,
             mce_str_t blob, mce_arena_t *arena, mce_err_t *err)
{
    mce_frame_t frame = {.blob = blob};

    *route = (mce_route_t){0};

    if (mce_json_parse(head, &frame.head, err) != MCE_OK) {
        return MCE_ERROR;
    }

    frame.type = mce_json_get(frame.head, "type");

    return mce_route_frame(route, &routed->router, &frame, arena, err);
}
