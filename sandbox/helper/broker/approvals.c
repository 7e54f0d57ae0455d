#include "helper/broker/approvals.h"

#include "helper/broker/state.h"

#define MAX_HEAD_BYTES (4 * MCE_URL_MAX_BYTES)

static void
put_headers(mce_buf_t *out, const mce_http_headers_t *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        mce_buf_printf(out, "%.*s: %.*s\n", MCE_STR_ARG(headers->items[i].name),
                       MCE_STR_ARG(headers->items[i].value));
    }
}

/* A yes to a request without credentials is no yes to one with them. */
static int
make_digest(char digest[MCE_HASH_TEXT_SIZE], const mce_route_t *route,
            mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_HEAD_BYTES);
    const mce_http_request_t *request = &route->request;

    mce_sha256_text(digest, mce_buf_str(&request->body));
    mce_buf_printf(&text, "%s\n%s\n%s\n", digest,
                   route->plain ? "" : route->server->module,
                   request->method.data);
    mce_url_put(&text, &request->url);
    mce_buf_putc(&text, '\n');
    put_headers(&text, &request->headers);
    mce_sha256_text(digest, mce_buf_str(&text));

    return mce_buf_check(&text, "the request", err);
}

int
mce_approvals_ask(mce_brokers_t *brokers, const mce_approval_request_t *asked,
                  mce_stored_pt done, void *data, mce_err_t *err)
{
    const mce_scrubber_t *scrubber = mce_vault_scrubber(brokers->vault);
    const mce_route_t *route = asked->route;
    const mce_http_request_t *request = &route->request;
    mce_auto_buf mce_buf_t url = MCE_BUF(MAX_HEAD_BYTES);
    mce_auto_buf mce_buf_t headers = MCE_BUF(MAX_HEAD_BYTES);
    mce_auto_buf mce_buf_t clean_url = MCE_BUF(MAX_HEAD_BYTES);
    mce_auto_buf mce_buf_t clean_headers = MCE_BUF(MAX_HEAD_BYTES);
    char digest[MCE_HASH_TEXT_SIZE];

    if (make_digest(digest, route, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_url_put(&url, &request->url);
    put_headers(&headers, &request->headers);

    mce_approval_t approval = {
        .caller = asked->caller,
        .execution_id = asked->execution_id,
        .digest = digest,
        .server = mce_str(route->server->module),
        .function = route->function,
        .method = request->method,
        .url = mce_buf_str(&url),
        .headers = mce_buf_str(&headers),
        .body = asked->clean_body,
    };

    if (url.failed || headers.failed
        || !mce_scrub(scrubber, &approval.url, &clean_url)
        || !mce_scrub(scrubber, &approval.headers, &clean_headers))
    {
        return mce_fail_memory(err);
    }

    return mce_approval_ask(brokers->store, &approval, done, data, err);
}

void
mce_approvals_wait(mce_brokers_t *brokers, mce_hold_t *hold, int64_t id)
{
    TAILQ_INSERT_TAIL(&brokers->holds, hold, link);
    hold->id = id;
    hold->waiting = true;
    mce_announce(brokers->context, MCE_TOPIC_APPROVALS);
}

void
mce_approvals_withdraw(mce_brokers_t *brokers, mce_hold_t *hold)
{
    if (hold->waiting) {
        TAILQ_REMOVE(&brokers->holds, hold, link);
        hold->waiting = false;
    }
}
