/*
 * A sandbox's frames, made into requests, and a response to each.  The input
 * is a frame's head, an LF, and its blob, which also serves as the response's
 * Location and Link.
 */

#include <stdlib.h>
#include <string.h>

#include "../unit/routed.h"
#include "helper/broker/reply.h"
#include "helper/vault/credentials.h"
#include "require.h"

static const char description[] =
    "openapi: 3.2.0\n"
    "paths:\n"
    "  /v/{a}/{b}{c}:\n"
    "    get:\n"
    "      operationId: get\n"
    "      parameters:\n"
    "      - {name: a, in: path, allowReserved: true}\n"
    "      - {name: b, in: path, style: label, explode: true}\n"
    "      - {name: c, in: path, style: matrix}\n"
    "      - {name: d, in: query, style: deepObject}\n"
    "      - {name: e, in: query}\n"
    "      - {name: f, in: query, content: {application/json: {}}}\n"
    "      - {name: g, in: header}\n"
    "      - {name: h, in: cookie, style: cookie}\n"
    "  /w:\n"
    "    put:\n"
    "      operationId: put\n"
    "      parameters:\n"
    "      - name: q\n"
    "        in: querystring\n"
    "        content: {application/x-www-form-urlencoded: {}}\n"
    "      requestBody: {content: {application/json: {}, text/plain: {}}}\n"
    "    post:\n"
    "      operationId: post\n"
    "      requestBody:\n"
    "        content:\n"
    "          application/x-www-form-urlencoded: {}\n"
    "          multipart/form-data: {}\n"
    "    delete: {operationId: remove}\n";

static const char swaggers[] =
    "servers:\n"
    "- name: api\n"
    "  swagger_url: api.yaml\n"
    "  base_url: https://api.test/v1\n"
    "  auth: {type: api_key, in: query, name: key, value: '${KEY}'}\n"
    "  rules: [{method: DELETE, path: '*', action: deny}]\n";

static const char env[] = "KEY=marker-123456\n"
                          "MCE_ALLOWED_DOMAINS=*.test\n"
                          "MCE_MAX_REQUEST_SIZE_BYTES=65536\n";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
check_allowed(const mce_route_t *route, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t url = MCE_BUF(ROUTED_MAX_BYTES);
    mce_http_request_t request = route->request;
    mce_err_t err;

    mce_url_put(&url, &request.url);
    require(strcspn(url.data, " \r\n\\#") == url.len);
    require(mce_str_find(request.url.path, MCE_STR("/../")) == MCE_NOT_FOUND);
    require(route->server == NULL || !mce_str_is(request.method, "DELETE"));

    for (size_t i = 0; i < request.headers.count; i++) {
        require(mce_str_is_token(request.headers.items[i].name));
        require(mce_header_is_value(request.headers.items[i].value));
        require(!mce_str_is_nocase(request.headers.items[i].name, "Host"));
    }

    if (!route->plain) {
        require(request.url.tls && request.url.port == 443);
        require(mce_str_is(request.url.host, "api.test")
                || mce_str_is(request.url.host, "api.test."));

        request.headers = (mce_http_headers_t){0};
        (void) mce_credentials_apply(&request, route->server, MCE_STR_EMPTY,
                                     arena, &err);
    }
}

static void
respond(routed_t *routed, mce_route_t *route, mce_str_t value,
        mce_arena_t *arena)
{
    static mce_scrubber_t *scrubber;

    mce_auto_buf mce_buf_t out = MCE_BUF(ROUTED_MAX_BYTES);
    mce_http_header_t headers[] = {{MCE_STR("location"), value},
                                   {MCE_STR("link"), value}};
    mce_http_response_t response = {302, {headers, 2}, MCE_BUF(0)};
    mce_frame_t frame;
    mce_err_t err;
    bool followed;

    if (scrubber == NULL) {
        scrubber = mce_scrubber_open();
    }

    mce_reply_put(&out, 1, route, &response, MCE_STR_EMPTY, scrubber,
                  &routed->router.links);
    require(out.failed
            || mce_frame_parse(mce_buf_str(&out), out.len, &frame, &err)
                   == MCE_OK);

    if (mce_route_redirect(route, &routed->router, &response, true, &followed,
                           arena, &err)
            == MCE_OK
        && followed
        && mce_route_judge(route, &routed->router, &err) == MCE_ACTION_ALLOW)
    {
        check_allowed(route, arena);
    }
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static routed_t routed;

    mce_auto_arena mce_arena_t arena = MCE_ARENA(ROUTED_MAX_BYTES);
    mce_str_t blob = {(const char *) data, size};
    mce_str_t head = MCE_STR_EMPTY;
    mce_route_t route;
    mce_err_t err;

    if (routed.view.servers == NULL) {
        require(routed_init(&routed, description, swaggers, env, &err) == 0);
    }

    (void) mce_str_next(&blob, '\n', &head);

    if (routed_frame(&route, &routed, head, blob, &arena, &err) == MCE_OK
        && mce_route_judge(&route, &routed.router, &err) == MCE_ACTION_ALLOW)
    {
        check_allowed(&route, &arena);
        respond(&routed, &route, blob, &arena);
    }

    mce_buf_free(&route.request.body);
    mce_buf_free(&routed.router.links);

    return 0;
}
