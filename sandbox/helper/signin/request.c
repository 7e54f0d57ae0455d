/* One request to the identity provider. */

#include "helper/signin/provider.h"

#include "helper/vault/credentials.h"

#define MAX_BYTES  (256 << 10)
#define TIMEOUT_MS 4000

/* The operator has named it, so it may have any address, as a server may. */
static const mce_server_t provider = {
    .name = "provider", .ca_file = "", .client_cert = "", .client_key = ""};

static void
on_response(void *data, const mce_fault_t *fault)
{
    mce_provider_request_t *request = data;
    const mce_http_response_t *response = &request->exchange.response;
    mce_json_t answer = {0};
    mce_err_t err;

    if (fault != NULL) {
        mce_err_set(&err, MCE_E_UNAVAILABLE, "%s (%s)", fault->err.message,
                    request->exchange.detail);

    } else if (response->status != 200) {
        mce_err_set(&err, MCE_E_UNAVAILABLE, "it answered HTTP %d",
                    response->status);

    } else if (mce_json_parse(mce_buf_str(&response->body), &answer, &err)
                   != MCE_OK
               || mce_json_type(answer) != MCE_JSON_OBJECT
               || mce_json_depth(answer) > MCE_JSON_MAX_DEPTH / 2)
    {
        mce_err_set(&err, MCE_E_UNAVAILABLE, "its answer is not a JSON object");

    } else {
        request->done(request->data, answer, NULL);
        return;
    }

    request->done(request->data, (mce_json_t){0}, &err);
}

static void
name_client(mce_http_request_t *http_request, const mce_settings_t *settings,
            mce_arena_t *arena)
{
    mce_headers_add(
        &http_request->headers, MCE_STR("Authorization"),
        mce_basic_encode_client(mce_str(settings->oidc_client_id),
                                mce_str(settings->oidc_client_secret), arena),
        arena);
    mce_headers_add(&http_request->headers, MCE_STR("Content-Type"),
                    MCE_STR("application/x-www-form-urlencoded"), arena);
}

int
mce_provider_send(mce_context_t *context, mce_http_t *http,
                  mce_provider_request_t *request, mce_str_t url,
                  mce_str_t form, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(4 * MAX_BYTES);
    mce_http_request_t message = {.method = form.len > 0 ? MCE_STR("POST")
                                                         : MCE_STR("GET")};

    if (mce_url_parse(&message.url, url, &arena, err) != MCE_OK
        || !mce_url_is_private(&message.url))
    {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the provider's metadata has no https:// URL for it");
    }

    mce_provider_end(request);
    request->generation = mce_generation_retain(context->generation);
    request->form = MCE_BUF_SECRET(MAX_BYTES);
    mce_buf_append(&request->form, form);
    message.body = request->form;
    mce_headers_add(&message.headers, MCE_STR("Accept"),
                    MCE_STR("application/json"), &arena);

    if (form.len > 0) {
        name_client(&message, mce_context_settings(context), &arena);
    }

    mce_exchange_options_t options = {
        .http = http,
        .server = &provider,
        .config = &request->generation->config,
        .secret = true,
        .timeout_ms = TIMEOUT_MS,
        .max_response_bytes = MAX_BYTES,
        .done = on_response,
        .data = request,
    };

    if (mce_buf_check(&request->form, "the request", err) != MCE_OK
        || mce_arena_check(&arena, "the request", err) != MCE_OK
        || mce_exchange_start(&request->exchange, &message, &options, err)
               != MCE_OK)
    {
        mce_provider_end(request);
        return MCE_ERROR;
    }

    return MCE_OK;
}

void
mce_provider_end(mce_provider_request_t *request)
{
    mce_exchange_end(&request->exchange);
    mce_buf_free(&request->form);
    mce_generation_release(request->generation);
    request->generation = NULL;
}
