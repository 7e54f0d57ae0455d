#include "compile/oauth.h"

#include "net/address.h"
#include "net/curl.h"

#define TIMEOUT_MS     15000
#define BODY_MAX_BYTES (256 << 10)

typedef struct {
    const mce_config_t *config;
    const mce_server_t *server;
    mce_arena_t *arena;
    mce_err_t *err;
    mce_url_t own;
    mce_str_t challenge; /* the latest WWW-Authenticate */
} finder_t;

/* All but the server's own URL come from the other side. */
static int
check_url(finder_t *f, mce_str_t text, mce_url_t *url)
{
    mce_str_t domains = mce_str(f->config->settings.allowed_domains);

    if (mce_str_plain_length(text, ' ', '#', '\\') != text.len
        || mce_url_parse(url, text, f->arena, f->err) != MCE_OK
        || url->userinfo.len > 0)
    {
        return mce_fail(
            f->err, MCE_E_VALIDATION,
            "its metadata lacks a URL, or has one that is not valid");
    }

    if (mce_url_is_loopback(url) ? !mce_url_is_loopback(&f->own) : !url->tls) {
        return mce_fail(f->err, MCE_E_DENIED,
                        "\"%.300s\" is not a public https:// URL", text.data);
    }

    if (domains.len > 0 && !mce_url_is_listed(url, domains)) {
        return mce_fail(f->err, MCE_E_DENIED,
                        "the host of \"%.300s\" is not in MCE_ALLOWED_DOMAINS",
                        text.data);
    }

    return MCE_OK;
}

static curl_socket_t
dial_public(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void) data;
    (void) purpose;

    return mce_address_is_public(&address->addr)
               ? socket(address->family, address->socktype | SOCK_CLOEXEC,
                        address->protocol)
               : CURL_SOCKET_BAD;
}

/* A GET, or a POST of "json".  "*answer" is absent unless a 2xx has JSON. */
static int
ask(finder_t *f, mce_str_t text, const char *json, mce_json_t *answer)
{
    mce_auto_buf mce_buf_t body = MCE_BUF(BODY_MAX_BYTES);
    struct curl_slist accept = {
        (char *) "Accept: application/json, text/event-stream", NULL};
    struct curl_slist type = {(char *) "Content-Type: application/json",
                              &accept};
    mce_curl_options_t options = {.proxy = "",
                                  .no_proxy = f->config->no_proxy,
                                  .ca_file = f->server->ca_file,
                                  .system_roots = true,
                                  .timeout_ms = TIMEOUT_MS,
                                  .headers = json ? &type : &accept,
                                  .body = &body};
    CURLcode result = CURLE_FAILED_INIT;
    CURL *curl = NULL;

    if (check_url(f, text, &options.url) != MCE_OK) {
        return MCE_ERROR;
    }

    /* A proxy would resolve another host's name out of sight. */
    bool is_own = mce_url_same_host(&options.url, &f->own);

    if (is_own) {
        options.proxy =
            options.url.tls ? f->config->https_proxy : f->config->http_proxy;
    }

    if (mce_curl_prepare(&curl, &options)
        && (is_own || MCE_CURL_SET(curl, OPENSOCKETFUNCTION, dial_public))
        && (json == NULL || MCE_CURL_SET(curl, POSTFIELDS, json)))
    {
        result = curl_easy_perform(curl);
        f->challenge =
            mce_arena_copy(f->arena, mce_curl_header(curl, "WWW-Authenticate"));
    }

    if (result != CURLE_OK || mce_curl_status(curl) / 100 != 2
        || mce_json_parse(mce_arena_copy(f->arena, mce_buf_str(&body)), answer,
                          f->err)
               != MCE_OK)
    {
        *answer = (mce_json_t){0};
    }

    curl_easy_cleanup(curl);

    return result == CURLE_OK
               ? MCE_OK
               : mce_fail(f->err, MCE_E_UNAVAILABLE, "%s: %s%s",
                          mce_url_public(text.data, f->arena),
                          curl_easy_strerror(result),
                          is_own ? "" : "; only public addresses are tried");
}

/* Unless it is found already: at ORIGIN/.well-known/NAME, with "path" added. */
static int
ask_well_known(finder_t *f, mce_str_t url, const char *name, mce_str_t path,
               mce_json_t *found)
{
    return !mce_json_is_unset(*found)
               ? MCE_OK
               : ask(f,
                     mce_arena_printf(f->arena, "%s/.well-known/%s%.*s",
                                      mce_url_origin(url.data, f->arena), name,
                                      MCE_STR_ARG(mce_str_strip(path, '/'))),
                     NULL, found);
}

static mce_str_t
challenge_value(finder_t *f, const char *start)
{
    size_t at = mce_str_find(f->challenge, mce_str(start));

    return at == MCE_NOT_FOUND
               ? MCE_STR_EMPTY
               : mce_arena_copy(f->arena,
                                mce_str_before(mce_str_slice(f->challenge,
                                                             at + strlen(start),
                                                             f->challenge.len),
                                               '"'));
}

/* A server may not have tokens made out to another. */
static bool
is_own_resource(finder_t *f, mce_str_t resource)
{
    mce_url_t url;

    if (mce_url_parse(&url, resource, f->arena, f->err) != MCE_OK
        || !mce_url_same_origin(&url, &f->own))
    {
        return false;
    }

    return mce_str_starts(
        mce_arena_printf(f->arena, "%.*s/", MCE_STR_ARG(f->own.path)),
        mce_arena_printf(f->arena, "%.*s/",
                         MCE_STR_ARG(mce_str_strip(url.path, '/')))
            .data);
}

static int
find_resource(finder_t *f, mce_json_t *found, mce_buf_t *scope)
{
    static const char name[] = "oauth-protected-resource";
    mce_str_t own = mce_str(f->server->base_url);

    if (ask(f, own, "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}", found)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_str_t named = challenge_value(f, "resource_metadata=\"");

    *found = (mce_json_t){0};
    mce_buf_append(scope, challenge_value(f, "scope=\""));

    if ((named.len > 0 && ask(f, named, NULL, found) != MCE_OK)
        || ask_well_known(f, own, name, f->own.path, found) != MCE_OK
        || ask_well_known(f, own, name, MCE_STR_EMPTY, found) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_json_iter_t iter = mce_json_iter(
        scope->len > 0 ? (mce_json_t){0}
                       : mce_json_get(*found, "scopes_supported"));

    for (mce_json_t item; mce_json_next(&iter, NULL, &item);) {
        mce_buf_puts(scope, scope->len > 0 ? " " : "");
        mce_json_unescape(scope, item);
    }

    return is_own_resource(f, mce_json_get_str(*found, "resource", f->arena))
               ? MCE_OK
               : mce_fail(
                   f->err, MCE_E_VALIDATION,
                   "it has no protected resource metadata for its own URL");
}

static int
find_issuer(finder_t *f, mce_str_t issuer, mce_json_t *found)
{
    mce_url_t url;

    if (check_url(f, issuer, &url) != MCE_OK
        || ask_well_known(f, issuer, "oauth-authorization-server", url.path,
                          found)
               != MCE_OK
        || ask_well_known(f, issuer, "openid-configuration", url.path, found)
               != MCE_OK
        || (mce_json_is_unset(*found)
            && ask(f,
                   mce_arena_printf(f->arena,
                                    "%.*s/.well-known/openid-configuration",
                                    MCE_STR_ARG(mce_str_strip(issuer, '/'))),
                   NULL, found)
                   != MCE_OK))
    {
        return MCE_ERROR;
    }

    if (!mce_str_eq(
            mce_str_strip(mce_json_get_str(*found, "issuer", f->arena), '/'),
            mce_str_strip(issuer, '/')))
    {
        return mce_fail(
            f->err, MCE_E_VALIDATION,
            "\"%.300s\" has no metadata that names it as the issuer",
            issuer.data);
    }

    if (mce_str_find(
            mce_json_get(*found, "code_challenge_methods_supported").raw,
            MCE_STR("\"S256\""))
        == MCE_NOT_FOUND)
    {
        return mce_fail(f->err, MCE_E_VALIDATION,
                        "\"%.300s\" does not offer PKCE with S256",
                        issuer.data);
    }

    return check_url(
               f, mce_json_get_str(*found, "authorization_endpoint", f->arena),
               &url)
                   == MCE_OK
               ? check_url(f,
                           mce_json_get_str(*found, "token_endpoint", f->arena),
                           &url)
               : MCE_ERROR;
}

/* It registers as a client without a secret, which PKCE makes safe. */
static int
find_client(finder_t *f, const mce_pins_t *pins, mce_json_t metadata,
            mce_str_t *id)
{
    mce_auto_buf mce_buf_t request = MCE_BUF(BODY_MAX_BYTES);
    const char *redirect_uri = f->config->settings.public_url;
    const mce_json_t known[] = {pins->pinned, pins->offered};
    mce_str_t endpoint =
        mce_json_get_str(metadata, "registration_endpoint", f->arena);
    mce_json_t client = {0};

    for (size_t i = 0; i < MCE_COUNT(known); i++) {
        mce_json_t last = mce_json_get(known[i], "oauth");

        *id = mce_json_get_str(last, "client_id", f->arena);

        if (id->len > 0
            && mce_str_eq(mce_json_get(last, "issuer").raw,
                          mce_json_get(metadata, "issuer").raw)
            && mce_json_is(mce_json_get(last, "redirect_uri"), redirect_uri))
        {
            return MCE_OK;
        }
    }

    mce_buf_puts(
        &request,
        "{\"client_name\":\"MCE\",\"application_type\":\"web\",\"token_endpoint_auth_method\":\"none\",\"response_types\":[\"code\"],\"grant_types\":[\"authorization_code\",\"refresh_token\"],\"redirect_uris\":[");
    mce_json_put_text(&request, NULL, redirect_uri);
    mce_buf_puts(&request, "]}");

    if (endpoint.len > 0
        && ask(f, endpoint, mce_buf_str(&request).data, &client) != MCE_OK)
    {
        return MCE_ERROR;
    }

    *id = mce_json_get_str(client, "client_id", f->arena);

    if (id->len == 0
        || (mce_json_get_str(client, "client_secret", f->arena).len > 0
            && !mce_json_is(mce_json_get(client, "token_endpoint_auth_method"),
                            "none")))
    {
        return mce_fail(
            f->err, MCE_E_VALIDATION,
            "it lets no client without a secret register; register MCE there yourself, and set client_id and client_secret");
    }

    return MCE_OK;
}

int
mce_oauth_discover(mce_pins_t *pins, const mce_config_t *config,
                   const mce_server_t *server, mce_arena_t *arena,
                   mce_err_t *err)
{
    mce_auto_buf mce_buf_t scope = MCE_BUF(BODY_MAX_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(BODY_MAX_BYTES);
    finder_t f = {
        .config = config, .server = server, .arena = arena, .err = err};
    mce_str_t client_id = MCE_STR_EMPTY;
    mce_json_t resource;
    mce_json_t metadata = {0};

    if (config->settings.public_url[0] == '\0') {
        return mce_fail(err, MCE_E_VALIDATION,
                        "personal_oauth2 needs MCE_PUBLIC_URL");
    }

    if (mce_url_parse(&f.own, mce_str(server->base_url), arena, err) != MCE_OK
        || find_resource(&f, &resource, &scope) != MCE_OK
        || find_issuer(&f,
                       mce_json_str(mce_json_first(mce_json_get(
                                        resource, "authorization_servers")),
                                    arena),
                       &metadata)
               != MCE_OK
        || (server->auth.client_id[0] == '\0'
            && find_client(&f, pins, metadata, &client_id) != MCE_OK))
    {
        return mce_wrap(err, "find its OAuth endpoints");
    }

    mce_json_begin_object(&out, NULL);
    mce_json_begin_object(&out, "oauth");
    mce_json_put_raw(&out, "issuer", mce_json_get(metadata, "issuer").raw);
    mce_json_put_raw(&out, "authorize_url",
                     mce_json_get(metadata, "authorization_endpoint").raw);
    mce_json_put_raw(&out, "token_url",
                     mce_json_get(metadata, "token_endpoint").raw);
    mce_json_put_bool(
        &out, "names_issuer",
        mce_json_get_bool(metadata,
                          "authorization_response_iss_parameter_supported"));
    mce_json_put_raw(&out, "resource", mce_json_get(resource, "resource").raw);
    mce_json_put_str(&out, "scope", mce_buf_str(&scope));
    mce_json_put_text(&out, "redirect_uri", config->settings.public_url);
    mce_json_put_str(&out, "client_id", client_id);
    mce_json_end_object(&out);
    mce_json_end_object(&out);
    pins->offered.raw = mce_arena_copy(arena, mce_buf_str(&out));

    return mce_buf_check(&out, "its OAuth metadata", err);
}
