#include "helper/broker/approvals.h"

#include <stdio.h>

#include "helper/broker/state.h"

#define MAX_HEAD_BYTES (4 * MCE_URL_MAX_BYTES)

const char *
mce_approvals_digest(char digest[MCE_APPROVAL_DIGEST_SIZE], const char *hash,
                     bool confirms)
{
    (void) snprintf(digest, MCE_APPROVAL_DIGEST_SIZE, "%s%s",
                    confirms ? MCE_CONFIRM_PREFIX : "", hash);

    return digest;
}

bool
mce_broker_has_pages(const mce_broker_t *broker)
{
    return mce_caller_is_person(broker->caller.id)
           && mce_settings_have_pages(&broker->generation->config.settings);
}

int
mce_approvals_describe(mce_buf_t *url, mce_buf_t *headers,
                       const mce_broker_t *broker,
                       const mce_http_request_t *request, mce_err_t *err)
{
    const mce_scrubber_t *scrubber = mce_broker_scrubber(broker);
    mce_auto_buf mce_buf_t raw_url = MCE_BUF(MAX_HEAD_BYTES);
    mce_auto_buf mce_buf_t raw_headers = MCE_BUF(MAX_HEAD_BYTES);

    *url = MCE_BUF(MAX_HEAD_BYTES);
    *headers = MCE_BUF(MAX_HEAD_BYTES);

    mce_url_put(&raw_url, &request->url);
    mce_headers_put(&raw_headers, &request->headers);
    mce_scrub_append(url, scrubber, mce_buf_str(&raw_url));
    mce_scrub_append(headers, scrubber, mce_buf_str(&raw_headers));

    return raw_url.failed || raw_headers.failed || url->failed
                   || headers->failed
               ? mce_fail_memory(err)
               : MCE_OK;
}

int
mce_approvals_ask(const mce_broker_t *broker, const mce_route_t *route,
                  const char *digest, mce_str_t clean_body, mce_stored_pt done,
                  void *data, mce_err_t *err)
{
    mce_auto_buf mce_buf_t url = {0};
    mce_auto_buf mce_buf_t headers = {0};

    if (mce_approvals_describe(&url, &headers, broker, &route->request, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_approval_t approval = {
        .caller = &broker->caller,
        .run = &broker->run,
        .digest = digest,
        .server = mce_str(route->server->module),
        .function = route->function,
        .method = route->request.method,
        .url = mce_buf_str(&url),
        .headers = mce_buf_str(&headers),
        .body = clean_body,
    };

    return mce_approval_ask(broker->brokers->store, &approval, done, data, err);
}

void
mce_approvals_wait(mce_brokers_t *brokers, mce_hold_t *hold, int64_t id)
{
    const mce_hold_t *other;

    TAILQ_FOREACH (other, &brokers->holds, link) {
        if (other->id == id && other->broker != hold->broker) {
            mce_err_t why;

            mce_err_set(&why, MCE_E_CANCELLED,
                        "your later execution %s reached the same held "
                        "request, and waits in place of this one",
                        hold->broker->run.id);
            other->broker->handler.abort(other->broker->data, &why);
        }
    }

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
