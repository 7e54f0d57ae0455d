#include "helper/broker/route.h"

#include "base/utf8.h"
#include "helper/broker/openapi/compose.h"
#include "helper/http/screen.h"
#include "helper/http/urlpath.h"
#include "helper/vault/credentials.h"

#define MAX_NAME_BYTES   256
#define MAX_METHOD_BYTES 64

int
mce_route_base(mce_url_t *base, const mce_generation_t *generation,
               const mce_server_t *server, mce_err_t *err)
{
    *base = generation->base_urls[server - generation->config.servers];

    if (base->host.len > 0) {
        return MCE_OK;
    }

    if (server->fault[0] != '\0') {
        return mce_fail(err, MCE_E_DENIED, "%s", server->fault);
    }

    return mce_fail(err, MCE_E_DENIED,
                    "the server \"%s\" has no usable base URL; its operator "
                    "must set base_url in swaggers.yaml",
                    server->module);
}

/* A server outside the caller's scope does not exist for that caller. */
static int
find_server(mce_route_t *route, const mce_compiled_server_t **compiled,
            const mce_router_t *router, mce_str_t name, mce_err_t *err)
{
    const mce_generation_t *generation = router->generation;

    *compiled = mce_view_find(generation->view, name);

    if (*compiled != NULL
        && mce_scope_access(router->scope, (*compiled)->module)
               != MCE_ACCESS_NONE)
    {
        route->server =
            mce_config_find(&generation->config, (*compiled)->module);
    }

    if (route->server == NULL) {
        return mce_fail(err, MCE_E_NOT_FOUND, "there is no server \"%.*s\"",
                        MCE_STR_ARG(mce_utf8_head(name, MAX_NAME_BYTES)));
    }

    return mce_route_base(&route->base, generation, route->server, err);
}

static int
use_own_base(mce_route_t *route, const mce_op_t *op, mce_arena_t *arena,
             mce_err_t *err)
{
    mce_url_t base;

    if (op->base_url.len == 0 || route->server->base_url[0] != '\0') {
        return MCE_OK;
    }

    if (mce_url_resolve(&base, &route->base, op->base_url, arena, err)
        != MCE_OK) {
        return mce_wrap(err, "the function's own server URL");
    }

    if (mce_server_has_credentials(route->server)
        && !mce_url_same_origin(&base, &route->base))
    {
        return mce_fail(err, MCE_E_DENIED,
                        "the description serves this function from another "
                        "origin, to which the server's credentials may not "
                        "go; its operator can add a server with that base_url");
    }

    route->base = base;

    return MCE_OK;
}

static int
load_params(mce_composition_t *source, const mce_catalog_t *catalog,
            mce_arena_t *arena, mce_err_t *err)
{
    const mce_op_t *op = source->op;
    size_t count = op->param_count + op->field_count;

    source->params = mce_arena_array(arena, count + 1, sizeof(*source->params));

    if (source->params == NULL) {
        return mce_arena_check(arena, "the function", err);
    }

    for (size_t i = 0; i < count; i++) {
        mce_param_t *param = &source->params[i].param;

        if (i < op->param_count
                ? !mce_catalog_param(catalog, op, i, param)
                : !mce_catalog_field(catalog, op, i - op->param_count, param))
        {
            return mce_fail(err, MCE_E_INTERNAL,
                            "its compile is damaged; run \"mce compile\"");
        }
    }

    source->param_count = op->param_count;
    source->field_count = op->field_count;

    return MCE_OK;
}

static void
expect_response(mce_route_t *route, const mce_catalog_t *catalog,
                const mce_op_t *op)
{
    route->returns = mce_catalog_type_not_none(catalog, op->returns).kind;
    route->accept = op->accept;
    route->response_headers = mce_catalog_response_headers(catalog, op);
}

/* Only OpenAPI has redirects: another kind's request is not the one on the
 * wire. */
static const mce_kind_ops_t *
take_kind(mce_route_t *route, mce_err_t *err)
{
    const mce_kind_ops_t *ops = mce_kind_ops(route->server->kind);

    if (ops == NULL) {
        mce_err_set(err, MCE_E_DENIED,
                    "this version of MCE cannot call that kind of server");
        return NULL;
    }

    route->kind = route->server->kind;
    route->follows_redirects = route->kind == MCE_KIND_OPENAPI;

    return ops;
}

static int
route_description(mce_route_t *route, const mce_router_t *router,
                  const mce_frame_t *frame, mce_arena_t *arena, mce_err_t *err)
{
    route->label = mce_json_str(mce_json_get(frame->head, "server"), arena);
    route->server = mce_config_find(&router->generation->config, route->label);

    const mce_kind_ops_t *ops = take_kind(route, err);

    if (ops == NULL
        || mce_route_base(&route->base, router->generation, route->server, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (ops->describe == NULL) {
        return mce_fail(err, MCE_E_VALIDATION, "it does not describe itself");
    }

    route->describes = route->reads = true;
    route->request.url = route->base;
    ops->describe(&route->request, frame->blob);

    return mce_buf_check(&route->request.body, "the request", err);
}

static int
route_call(mce_route_t *route, const mce_router_t *router,
           const mce_frame_t *frame, mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t server = mce_json_str(mce_json_get(frame->head, "server"), arena);
    mce_str_t name = mce_json_str(mce_json_get(frame->head, "function"), arena);
    const mce_compiled_server_t *compiled;
    mce_op_t op;

    route->function = mce_utf8_head(name, MAX_NAME_BYTES);
    route->label = mce_arena_printf(
        arena, "%.*s.%.*s", MCE_STR_ARG(mce_utf8_head(server, MAX_NAME_BYTES)),
        MCE_STR_ARG(route->function));

    if (find_server(route, &compiled, router, server, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (!mce_catalog_find(&compiled->catalog, name, &op)) {
        return route->server->is_read_only
                   ? mce_fail(err, MCE_E_DENIED,
                              "the server is read-only, and has no such read")
                   : mce_fail(err, MCE_E_NOT_FOUND,
                              "there is no such function");
    }

    mce_auto_arena mce_arena_t scratch = MCE_ARENA(arena->max_bytes);
    mce_composition_t source = {
        .catalog = &compiled->catalog,
        .op = &op,
        .args = mce_json_get(frame->head, "args"),
        .query = mce_json_get(frame->head, "query"),
        .blob = frame->blob,
        .strict = router->strict,
    };

    const mce_kind_ops_t *ops = take_kind(route, err);

    if (ops == NULL || use_own_base(route, &op, arena, err) != MCE_OK
        || load_params(&source, &compiled->catalog, &scratch, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    route->request.url = route->base;
    expect_response(route, &compiled->catalog, &op);

    if (ops->compose(&route->request, &route->path_args, &source, arena, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (!mce_json_is_unset(source.query)) {
        mce_credentials_strip(route->server, &route->request.url, arena);
    }

    route->op_index = op.index;
    route->reads = mce_route_is_listed_read(route, router);

    return MCE_OK;
}

/* Of several that fit, the one with the fewest parameters in its path. */
static bool
find_read(const mce_catalog_t *catalog, mce_str_t path, mce_op_t *found)
{
    size_t best = SIZE_MAX;
    mce_op_t op;

    for (size_t i = 0; best > 0 && mce_catalog_op(catalog, i, &op); i++) {
        mce_str_t template =
            mce_str_slice(op.path, 0, mce_str_find_char(op.path, '?'));
        size_t holes = 0;

        if (mce_method_writes(op.method)
            || !mce_urlpath_fits_template(path, template)) {
            continue;
        }

        for (size_t k = 0; k < template.len; k++) {
            holes += template.data[k] == '{';
        }

        if (holes < best) {
            best = holes;
            *found = op;
        }
    }

    return best != SIZE_MAX;
}

static int
route_placeholder(mce_route_t *route, const mce_router_t *router,
                  mce_arena_t *arena, mce_err_t *err)
{
    mce_url_t *url = &route->request.url;
    mce_url_t placeholder = *url;
    const mce_compiled_server_t *compiled;
    mce_op_t op;

    if (find_server(route, &compiled, router, mce_placeholder_server(url), err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_method_writes(route->request.method)) {
        return mce_fail(err, MCE_E_DENIED,
                        "a server's links can only be read; to write, call "
                        "one of its functions");
    }

    mce_str_t handed = mce_links_find(&router->links, &placeholder);
    bool is_compiled = find_read(&compiled->catalog, placeholder.path, &op);

    /* A link in a body may start with the base path, which no script knows. */
    if (!is_compiled && mce_urlpath_strip(&placeholder.path, route->base.path))
    {
        is_compiled = find_read(&compiled->catalog, placeholder.path, &op);
    }

    if (is_compiled) {
        expect_response(route, &compiled->catalog, &op);
        route->function = op.name;
        route->op_index = op.index;
        route->label = mce_arena_printf(arena, "%s.%.*s", route->server->module,
                                        MCE_STR_ARG(op.name));
    }

    if (handed.len > 0) {
        return mce_url_parse(url, handed, arena, err);
    }

    if (!is_compiled) {
        return mce_fail(err, MCE_E_DENIED,
                        "the URL is neither a link that the server gave nor "
                        "the path of one of its reads");
    }

    if (use_own_base(route, &op, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    *url = route->base;
    url->query = placeholder.query;
    url->path = mce_arena_printf(arena, "%.*s%.*s",
                                 MCE_STR_ARG(mce_str_strip(url->path, '/')),
                                 MCE_STR_ARG(placeholder.path));
    mce_credentials_strip(route->server, url, arena);

    return MCE_OK;
}

static int
route_plain(mce_route_t *route, const mce_router_t *router, mce_err_t *err)
{
    const mce_config_t *config = &router->generation->config;

    route->plain = true;

    route->server =
        mce_route_server_at(router->generation, &route->request.url);

    if (config->settings.allowed_domains[0] == '\0' && route->server != NULL
        && mce_scope_access(router->scope, mce_str(route->server->module))
               != MCE_ACCESS_NONE)
    {
        return mce_fail(
            err, MCE_E_DENIED,
            "plain httpx has no credentials; call one of %s's "
            "functions, or fetch a file with download(url), from mce",
            route->server->module);
    }

    if (config->settings.allowed_domains[0] == '\0') {
        return mce_fail(err, MCE_E_DENIED,
                        "only compiled functions may call out, since "
                        "MCE_ALLOWED_DOMAINS is not set");
    }

    if (route->request.url.userinfo.len > 0) {
        return mce_fail(err, MCE_E_DENIED,
                        "a URL may not hold a user name or a password");
    }

    return MCE_OK;
}

static int
read_request(mce_http_request_t *request, const mce_frame_t *frame,
             mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t method = mce_json_str(mce_json_get(frame->head, "method"), arena);
    mce_json_iter_t pairs = mce_json_iter(mce_json_get(frame->head, "headers"));
    mce_json_t pair;
    char upper[MAX_METHOD_BYTES];

    method.len = MCE_MIN(method.len, sizeof(upper));

    for (size_t i = 0; i < method.len; i++) {
        upper[i] = mce_to_upper(method.data[i]);
    }

    request->method = mce_arena_copy(arena, (mce_str_t){upper, method.len});
    mce_buf_append(&request->body, frame->blob);

    while (!arena->failed && mce_json_next(&pairs, NULL, &pair)) {
        mce_json_iter_t iter = mce_json_iter(pair);
        mce_json_t name;
        mce_json_t value;

        if (!mce_json_next(&iter, NULL, &name)
            || !mce_json_next(&iter, NULL, &value)
            || mce_json_type(value) != MCE_JSON_STRING)
        {
            return mce_fail(err, MCE_E_VALIDATION,
                            "a header must be a pair of strings");
        }

        mce_headers_add(&request->headers, mce_json_str(name, arena),
                        mce_json_str(value, arena), arena);
    }

    mce_str_t url = mce_json_str(mce_json_get(frame->head, "url"), arena);

    if (mce_arena_check(arena, "the request", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_url_parse(&request->url, url, arena, err);
}

static int
route_request(mce_route_t *route, const mce_router_t *router,
              const mce_frame_t *frame, mce_arena_t *arena, mce_err_t *err)
{
    route->timeout_ms =
        mce_json_int(mce_json_get(frame->head, "timeout_ms"), 0);
    route->follows_redirects =
        mce_json_is_true(mce_json_get(frame->head, "follow_redirects"));

    /* Screened here too, while its Host header can still match its URL. */
    if (read_request(&route->request, frame, arena, err) != MCE_OK
        || mce_screen_request(&route->request, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_placeholder_server(&route->request.url).len > 0) {
        return route_placeholder(route, router, arena, err);
    }

    return route_plain(route, router, err);
}

static int
route_download(mce_route_t *route, const mce_router_t *router,
               const mce_frame_t *frame, mce_arena_t *arena, mce_err_t *err)
{
    mce_url_t *url = &route->request.url;

    route->label = MCE_STR("download");
    route->request.method = MCE_STR("GET");
    route->download = route->follows_redirects = true;

    if (mce_url_parse(url,
                      mce_json_str(mce_json_get(frame->head, "url"), arena),
                      arena, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_placeholder_server(url).len > 0) {
        mce_str_t handed = mce_links_find(&router->links, url);

        if (handed.len == 0) {
            return route_placeholder(route, router, arena, err);
        }

        if (mce_url_parse(url, handed, arena, err) != MCE_OK) {
            return MCE_ERROR;
        }

    } else {
        route->plain =
            mce_json_is_true(mce_json_get(frame->head, "redirected"));
    }

    return mce_route_download(route, router, arena, err);
}

static int
screen(mce_route_t *route, const mce_arena_t *arena, mce_err_t *err)
{
    if (mce_arena_check(arena, "the request", err) != MCE_OK
        || mce_screen_request(&route->request, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return route->server
               ? mce_credentials_screen(route->server, &route->request, err)
               : MCE_OK;
}

int
mce_route_frame(mce_route_t *route, const mce_router_t *router,
                const mce_frame_t *frame, mce_arena_t *arena, mce_err_t *err)
{
    const mce_settings_t *settings = &router->generation->config.settings;

    *route = (mce_route_t){
        .request.body = MCE_BUF((size_t) settings->max_request_size_bytes),
        .label = MCE_STR("httpx"),
        .path_args = MCE_STR("{}"),
        .op_index = MCE_NOT_FOUND,
    };

    int rc = router->describes
                 ? route_description(route, router, frame, arena, err)
             : mce_json_is(frame->type, "call")
                 ? route_call(route, router, frame, arena, err)
             : mce_json_is(frame->type, "download")
                 ? route_download(route, router, frame, arena, err)
                 : route_request(route, router, frame, arena, err);

    return rc == MCE_OK ? screen(route, arena, err) : rc;
}

/* As in httpx. */
static bool
turns_into_get(int status, mce_str_t method)
{
    return mce_method_writes(method)
           && (status == 302 || status == 303
               || (status == 301 && mce_str_is(method, "POST")));
}

int
mce_route_redirect(mce_route_t *route, const mce_router_t *router,
                   const mce_http_response_t *response, bool may_repeat_write,
                   bool *followed, mce_arena_t *arena, mce_err_t *err)
{
    mce_http_request_t *request = &route->request;
    int status = response->status;
    bool keeps_method = status == 307 || status == 308;
    mce_str_t location = mce_headers_get(&response->headers, "Location");
    mce_url_t url;

    *followed = false;

    if (!route->follows_redirects || location.len == 0
        || (!keeps_method && (status < 301 || status > 303))
        || mce_url_resolve(&url, &request->url, location, arena, err) != MCE_OK
        || (!route->download && !mce_url_same_origin(&url, &request->url)))
    {
        return MCE_OK;
    }

    route->plain |= !mce_url_same_origin(&url, &request->url);

    bool is_same_path = mce_str_eq(mce_str_strip(url.path, '/'),
                                   mce_str_strip(request->url.path, '/'));

    if (turns_into_get(status, request->method)) {
        is_same_path = false;
        request->method = MCE_STR("GET");
        mce_buf_free(&request->body);
        mce_headers_remove(&request->headers, MCE_STR("Content-Type"));

    } else if (mce_method_writes(request->method)
               && (!keeps_method || !may_repeat_write
                   || mce_str_eq(url.path, request->url.path)
                   || (route->reads && !is_same_path)))
    {
        return MCE_OK;
    }

    /* A redirect may repeat the query, with the server's key in it. */
    if (route->server != NULL) {
        mce_credentials_strip(route->server, &url, arena);
    }

    route->op_index = is_same_path ? route->op_index : MCE_NOT_FOUND;
    request->url = url;
    *followed = true;

    if (route->download
        && mce_route_download(route, router, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return screen(route, arena, err);
}
