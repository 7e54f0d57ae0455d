/*
 * No request may carry a mask: the API would store it in place of the secret.
 * Masks are found as secrets are, so under the same encodings.
 */

#include "helper/broker/call.h"

#include "base/utf8.h"
#include "helper/broker/field.h"

#define STEP_BYTES     4096
#define MAX_NAME_BYTES 2048
#define SHOWN_BYTES    300

/* "place" is such as "the header"; "whole" serves if the name is empty. */
static bool
refuse(mce_call_t *call, const char *place, mce_str_t name, const char *whole)
{
    const char *quote = name.len > 0 ? "\"" : "";

    mce_err_set(&call->fault.err, MCE_E_VALIDATION,
                "%s%s%s%.*s%s holds " MCE_SCRUB_MASK ", the mask that hides a "
                "secret from you, so nothing was sent; leave that value out, "
                "or give it a new one",
                name.len > 0 ? place : whole, name.len > 0 ? " " : "", quote,
                MCE_STR_ARG(mce_utf8_head(name, SHOWN_BYTES)), quote);

    return true;
}

static size_t
find_mask(const mce_call_t *call, mce_str_t text, size_t from, size_t to)
{
    return mce_scrub_find(mce_vault_masks(call->broker->brokers->vault), text,
                          from, to);
}

static bool
has_mask(const mce_call_t *call, mce_str_t text, size_t *at)
{
    *at = find_mask(call, text, 0, text.len);

    return *at != MCE_NOT_FOUND;
}

static bool
refuses_head(mce_call_t *call)
{
    const mce_http_request_t *request = &call->route.request;
    mce_auto_buf mce_buf_t name = MCE_BUF(MAX_NAME_BYTES);
    size_t at;

    if (has_mask(call, request->url.path, &at)
        || has_mask(call, request->url.host, &at))
    {
        if (has_mask(call, call->route.path_args, &at)) {
            mce_field_in_json(&name, call->route.path_args, at);
        }

        return refuse(call, "the path parameter", mce_buf_str(&name),
                      "the URL");
    }

    if (has_mask(call, request->url.query, &at)) {
        mce_field_in_form(&name, request->url.query, at);

        return refuse(call, "the query parameter", mce_buf_str(&name),
                      "the query");
    }

    for (size_t i = 0; i < request->headers.count; i++) {
        const mce_http_header_t *header = &request->headers.items[i];

        if (has_mask(call, header->name, &at)
            || has_mask(call, header->value, &at)) {
            return refuse(call, "the header", header->name, "a header");
        }
    }

    return false;
}

static bool
refuse_body(mce_call_t *call, size_t at)
{
    const mce_http_request_t *request = &call->route.request;
    mce_str_t type = mce_headers_get(&request->headers, "Content-Type");
    mce_str_t body = mce_buf_str(&request->body);
    mce_auto_buf mce_buf_t name = MCE_BUF(MAX_NAME_BYTES);

    if (mce_media_is_form(type)) {
        mce_field_in_form(&name, body, at);

    } else if (mce_media_is_multipart(type)) {
        mce_field_in_multipart(&name, body, at);

    } else if (mce_media_is_json(type) || mce_str_starts(body, "{")) {
        mce_field_in_json(&name, body, at);
    }

    return refuse(call, "the body's field", mce_buf_str(&name), "the body");
}

/* Whether the search is over. */
static bool
search_body(mce_call_t *call)
{
    mce_str_t body = mce_buf_str(&call->route.request.body);
    size_t from = call->searched_to;

    call->searched_to = MCE_MIN(from + STEP_BYTES, body.len);

    size_t at = find_mask(call, body, from, call->searched_to);

    call->has_mask = at != MCE_NOT_FOUND && refuse_body(call, at);

    return call->has_mask || call->searched_to == body.len;
}

static void
take_turn(mce_call_t *call)
{
    if (!mce_call_work(call, search_body)) {
        mce_call_await_turn(call, take_turn);

    } else if (call->has_mask) {
        mce_call_refuse(call, &call->fault);

    } else {
        mce_call_start_deadline(call);
        mce_call_judge(call);
    }
}

void
mce_call_check_masks(mce_call_t *call)
{
    if (refuses_head(call)) {
        mce_call_refuse(call, &call->fault);

    } else {
        take_turn(call);
    }
}
