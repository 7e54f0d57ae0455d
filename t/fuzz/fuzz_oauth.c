/*
 * What a server that wants OAuth says about itself.  The first line is its
 * WWW-Authenticate header, and each further line answers one request.  The
 * functions here stand in for those that would use the network.
 */

#include "compile/oauth.h"
#include "net/curl.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static mce_str_t challenge;
static mce_str_t answers;

bool
mce_curl_prepare(CURL **curl, const mce_curl_options_t *options)
{
    mce_str_t line;

    require(options->url.tls && options->url.userinfo.len == 0);

    if (mce_str_next(&answers, '\n', &line)) {
        mce_buf_append(options->body, line);
    }

    *curl = curl_easy_init();

    return *curl != NULL;
}

CURLcode
curl_easy_perform(CURL *curl)
{
    (void) curl;

    return CURLE_OK;
}

long
mce_curl_status(CURL *curl)
{
    (void) curl;

    return 200;
}

mce_str_t
mce_curl_header(CURL *curl, const char *name)
{
    (void) curl;
    (void) name;

    return challenge;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const mce_config_t config = {
        .settings = {.public_url = "https://mce.invalid/mcp",
                     .allowed_domains = ""}};
    static const mce_server_t server = {.base_url = "https://a.invalid/mcp",
                                        .auth = {.client_id = ""}};

    mce_auto_arena mce_arena_t arena = MCE_ARENA(16 << 20);
    mce_pins_t pins = {0};
    mce_json_t offer;
    mce_url_t url;
    mce_err_t err;

    answers = (mce_str_t){(const char *) data, size};

    if (!mce_str_next(&answers, '\n', &challenge)
        || mce_oauth_discover(&pins, &config, &server, &arena, &err) != MCE_OK)
    {
        return 0;
    }

    require(mce_json_parse(pins.offered.raw, &offer, &err) == MCE_OK);
    offer = mce_json_get(offer, "oauth");

    for (int i = 0; i < 2; i++) {
        mce_str_t text =
            mce_json_get_str(offer, i ? "token_url" : "authorize_url", &arena);

        require(mce_url_parse(&url, text, &arena, &err) == MCE_OK && url.tls
                && !mce_url_is_loopback(&url));
    }

    return 0;
}
