/* download(): which server's credentials may fetch a URL, if any may. */

#include "helper/broker/route.h"

#include "base/utf8.h"
#include "helper/vault/credentials.h"
#include "helper/http/urlpath.h"

#define MAX_SHOWN_BYTES 200

/* Under every reading, since what matches gets the server's credentials. */
static bool
fits(mce_str_t path, const char *pattern)
{
    bool fit = true;

    for (mce_urlpath_reading_t how = MCE_READ_EXACT;
         fit && how <= MCE_READ_LOOSEST; how++)
    {
        mce_auto_buf mce_buf_t read = MCE_BUF(MCE_URLPATH_MAX_BYTES + 1);
        mce_auto_buf mce_buf_t glob = MCE_BUF(MCE_URLPATH_MAX_BYTES + 1);

        mce_urlpath_read(&read, path, how);
        mce_urlpath_read(&glob, mce_str(pattern), how);
        fit = !read.failed && !glob.failed
              && mce_urlpath_fits_glob(mce_buf_str(&read), mce_buf_str(&glob));
    }

    return fit;
}

static bool
lists(const mce_server_t *server, mce_str_t path)
{
    for (size_t i = 0; i < server->download_count; i++) {
        if (fits(path, server->downloads[i])) {
            return true;
        }
    }

    return false;
}

/* The script chose the path, so only its plain start goes into the advice. */
static int
refuse_path(const mce_server_t *server, mce_str_t path, mce_err_t *err)
{
    size_t folder = 0;

    for (size_t i = 0; i < MCE_MIN(path.len, MAX_SHOWN_BYTES)
                       && !strchr("*?{}\"", path.data[i]);
         i++)
    {
        folder = path.data[i] == '/' ? i + 1 : folder;
    }

    return mce_fail(
        err, MCE_E_DENIED,
        "the path %.*s is not among the downloads of the server "
        "\"%s\". Its operator can allow it with this line in the "
        "server's entry in swaggers.yaml: downloads: [\"%.*s%s\"]",
        MCE_STR_ARG(mce_utf8_head(path, MAX_SHOWN_BYTES)), server->name,
        MCE_STR_ARG(mce_utf8_head(path, folder > 1 ? folder : MAX_SHOWN_BYTES)),
        folder > 1 ? "*" : "");
}

int
mce_route_download(mce_route_t *route, const mce_router_t *router,
                   mce_arena_t *arena, mce_err_t *err)
{
    const mce_generation_t *generation = router->generation;
    const mce_config_t *config = &generation->config;
    mce_url_t *url = &route->request.url;
    const mce_server_t *unlisted = NULL;

    route->returns = MCE_TYPE_BYTES;

    if (url->userinfo.len > 0) {
        return mce_fail(err, MCE_E_DENIED,
                        "a URL may not hold a user name or a password");
    }

    for (size_t i = 0; !route->plain && i < config->server_count; i++) {
        const mce_server_t *server = &config->servers[i];

        if (!mce_url_same_origin(&generation->base_urls[i], url)
            || mce_scope_access(router->scope, mce_str(server->module))
                   == MCE_ACCESS_NONE)
        {
            continue;
        }

        if (lists(server, url->path)) {
            route->server = server;
            route->base = generation->base_urls[i];
            mce_credentials_strip(server, url, arena);
            return MCE_OK;
        }

        unlisted = unlisted != NULL ? unlisted : server;
    }

    if (unlisted != NULL) {
        return refuse_path(unlisted, url->path, err);
    }

    route->plain = true;
    route->base = (mce_url_t){0};
    route->server = mce_route_server_at(generation, url);

    if (!mce_url_is_listed(url, mce_str(config->settings.allowed_domains))) {
        return mce_fail(
            err, MCE_E_DENIED,
            "the host %.*s is not in MCE_ALLOWED_DOMAINS. The operator "
            "can add it there, beside the servers' own hosts; it gets "
            "no credentials",
            MCE_STR_ARG(url->host));
    }

    return MCE_OK;
}
