#include "helper/broker/mcp/result.h"

#include "base/encode.h"

/* The string that holds an item's text, or its bytes in Base64; or absent. */
static mce_json_t
payload_of(mce_json_t item, bool *is_bytes)
{
    mce_json_t type = mce_json_get(item, "type");
    mce_json_t holder =
        mce_json_is(type, "resource") ? mce_json_get(item, "resource") : item;
    mce_json_t payload = mce_json_get(holder, "text");

    *is_bytes = mce_json_type(payload) != MCE_JSON_STRING;

    if (*is_bytes) {
        payload = mce_json_get(holder,
                               mce_json_is(type, "resource") ? "blob" : "data");
    }

    return mce_json_type(payload) == MCE_JSON_STRING ? payload
                                                     : (mce_json_t){0};
}

static bool
put_bytes(mce_buf_t *out, mce_json_t base64)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(base64.raw.len);

    mce_json_unescape(&text, base64);

    return !text.failed && mce_base64_decode(out, mce_buf_str(&text));
}

/* A list of strings, of {"$base64": ...}, and of other items as they came. */
static void
put_parts(mce_buf_t *out, mce_json_t content)
{
    mce_json_iter_t iter = mce_json_iter(content);

    mce_json_begin_array(out, NULL);

    for (mce_json_t item; mce_json_next(&iter, NULL, &item);) {
        bool is_bytes;
        mce_json_t payload = payload_of(item, &is_bytes);

        if (payload.raw.len > 0 && is_bytes) {
            mce_json_begin_object(out, NULL);
            mce_json_put_raw(out, "$base64", payload.raw);
            mce_json_end_object(out);

        } else {
            mce_json_put_raw(out, NULL,
                             payload.raw.len > 0 ? payload.raw : item.raw);
        }
    }

    mce_json_end_array(out);
}

static int
put_value(mce_buf_t *out, mce_json_t result, mce_decoded_t *decoded,
          mce_err_t *err)
{
    mce_json_t structured = mce_json_get(result, "structuredContent");
    mce_json_t content = mce_json_get(result, "content");
    mce_json_iter_t iter = mce_json_iter(content);
    mce_json_t first;
    mce_json_t second;
    bool is_bytes;

    decoded->form = "json";

    if (!mce_json_is_unset(structured) || !mce_json_next(&iter, NULL, &first)) {
        mce_json_put_raw(out, NULL, structured.raw);
        return MCE_OK;
    }

    mce_json_t payload = payload_of(first, &is_bytes);

    if (mce_json_next(&iter, NULL, &second)) {
        decoded->form = "parts";
        put_parts(out, content);

    } else if (payload.raw.len == 0 || !is_bytes) {
        mce_buf_append(out, is_bytes ? first.raw : payload.raw);

    } else if (put_bytes(out, payload)) {
        decoded->form = "bytes";

    } else {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the tool's result has bytes that are not in Base64");
    }

    return MCE_OK;
}

static void
put_error_text(mce_buf_t *out, mce_json_t result)
{
    mce_json_iter_t iter = mce_json_iter(mce_json_get(result, "content"));

    for (mce_json_t item; mce_json_next(&iter, NULL, &item);) {
        mce_buf_puts(out, out->len > 0 ? "\n" : "");
        mce_json_unescape(out, mce_json_get(item, "text"));
    }

    if (out->len == 0) {
        mce_buf_append(out, result.raw);
    }
}

static void
put_page(mce_buf_t *out, mce_json_t result, mce_json_t about)
{
    mce_json_t info = mce_json_get(about, "serverInfo");

    if (mce_json_is_unset(info)) {
        info = mce_json_get(mce_json_get(about, "_meta"),
                            "io.modelcontextprotocol/serverInfo");
    }

    mce_json_t title = mce_json_get(info, "title");

    mce_json_begin_object(out, NULL);
    mce_json_put_raw(out, "title",
                     mce_json_is_unset(title) ? mce_json_get(info, "name").raw
                                              : title.raw);
    mce_json_put_raw(out, "instructions",
                     mce_json_get(about, "instructions").raw);
    mce_json_put_raw(out, "tools", mce_json_get(result, "tools").raw);
    mce_json_put_raw(out, "nextCursor", mce_json_get(result, "nextCursor").raw);
    mce_json_end_object(out);
}

/*
 * Only these errors say that the tool never began.  One that fails as it runs
 * may have done part of its work, which is what a 500 means to the journal.
 */
static bool
is_refusal(int64_t code)
{
    return code == -32700 || (code >= -32602 && code <= -32600);
}

static int
put_answer(mce_buf_t *out, mce_http_response_t *response, mce_json_t about,
           mce_decoded_t *decoded, mce_err_t *err)
{
    mce_json_t answer = {mce_buf_str(&response->body)};
    mce_json_t error = mce_json_get(answer, "error");
    mce_json_t result = mce_json_get(answer, "result");
    mce_json_t type = mce_json_get(result, "resultType");

    if (!mce_json_is_unset(error)) {
        response->status =
            is_refusal(mce_json_int(mce_json_get(error, "code"), 0)) ? 400
                                                                     : 500;
        *decoded = (mce_decoded_t){"text", "ToolError"};
        mce_json_unescape(out, mce_json_get(error, "message"));
        mce_buf_printf(
            out, " (JSON-RPC error %lld)",
            (long long) mce_json_int(mce_json_get(error, "code"), 0));
        return MCE_OK;
    }

    if (mce_json_type(result) != MCE_JSON_OBJECT) {
        return mce_fail(
            err, MCE_E_UNAVAILABLE,
            "the server's reply holds no MCP answer to the request");
    }

    if (!mce_json_is_unset(type) && !mce_json_is(type, "complete")) {
        return mce_fail(
            err, MCE_E_UNAVAILABLE,
            "the tool asks for more input, or for a later look, which a script cannot give");
    }

    if (about.raw.len > 0) {
        decoded->form = "json";
        put_page(out, result, about);

        return mce_json_type(mce_json_get(result, "tools")) == MCE_JSON_ARRAY
                   ? MCE_OK
                   : mce_fail(err, MCE_E_UNAVAILABLE,
                              "the server's answer holds no list of tools");
    }

    if (mce_json_is_true(mce_json_get(result, "isError"))) {
        response->status = 500;
        *decoded = (mce_decoded_t){"text", "ToolError"};
        put_error_text(out, result);
        return MCE_OK;
    }

    return put_value(out, result, decoded, err);
}

int
mce_mcp_decode(mce_http_response_t *response, mce_json_t about,
               mce_decoded_t *decoded, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out =
        MCE_BUF(2 * response->body.len + about.raw.len + 256);
    mce_buf_t answer = response->body;

    if (response->status / 100 != 2) {
        return MCE_OK;
    }

    if (put_answer(&out, response, about, decoded, err) != MCE_OK
        || mce_buf_check(&out, "the response", err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    response->body = out;
    out = answer;

    return MCE_OK;
}
