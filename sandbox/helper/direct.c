/* A direct tool: one broker call, whose answer becomes the result. */

#include "helper/execution_private.h"

#include <inttypes.h>

#include "common/utf8.h"

#define MAX_QUOTED_BODY_BYTES 2048

int
mce_direct_submit(mce_execution_t *execution, mce_err_t *err)
{
    const mce_execution_request_t *request = &execution->request;
    mce_auto_buf mce_buf_t call = MCE_BUF(MCE_RESULT_MAX_BYTES);
    size_t start = mce_frame_begin(&call, "call");
    mce_json_iter_t iter = mce_json_iter(request->args);
    mce_json_t name;
    mce_json_t value;
    mce_frame_t frame;

    mce_json_put_int(&call, "id", 1);
    mce_json_put_str(&call, "server", request->server);
    mce_json_put_str(&call, "function", request->function);
    mce_json_begin_object(&call, "args");

    /* As in a script, None is the same as leaving an argument out. */
    while (mce_json_next(&iter, &name, &value)) {
        if (!mce_json_is_unset(value)) {
            mce_json_put_raw(&call, NULL, name.raw);
            mce_buf_putc(&call, ':');
            mce_buf_append(&call, value.raw);
        }
    }

    mce_json_end_object(&call);
    mce_frame_end(&call, start, MCE_STR_EMPTY);

    if (mce_buf_check(&call, "the call", err) != MCE_OK
        || mce_frame_parse(mce_buf_str(&call), call.len, &frame, err) != MCE_OK
        || mce_broker_submit(execution->broker, &frame, err) != MCE_OK)
    {
        err->code = MCE_E_VALIDATION;
        return MCE_ERROR;
    }

    return MCE_OK;
}

static void
conclude_fault(mce_execution_t *execution, mce_json_t head)
{
    mce_json_t kind = mce_json_get(head, "kind");
    mce_code_t code = MCE_E_EXECUTION;

    if (mce_json_is(kind, "invalid") || mce_json_is(kind, "not_found")) {
        code = MCE_E_VALIDATION;

    } else if (mce_json_is(kind, "timeout")
               || mce_json_is(kind, "connect_timeout")) {
        code = MCE_E_TIMEOUT;
    }

    mce_result_fail(
        execution->result, code,
        mce_json_str(mce_json_get(head, "message"), &execution->arena));
}

static void
conclude_status(mce_execution_t *execution, int64_t status, mce_str_t body)
{
    const mce_execution_request_t *request = &execution->request;
    mce_auto_buf mce_buf_t error = MCE_BUF(2 * MAX_QUOTED_BODY_BYTES);

    mce_buf_printf(&error, "HTTPStatusError: %s.%s answered %" PRId64 "%s",
                   request->server.data, request->function.data, status,
                   body.len > 0 ? ": " : "");
    mce_buf_append(&error, mce_utf8_head(body, MAX_QUOTED_BODY_BYTES));

    mce_result_fail(execution->result, MCE_E_EXECUTION, mce_buf_str(&error));
}

/* Many APIs give their JSON the wrong media type, but "123" may be text. */
static bool
may_be_json(const mce_frame_t *reply)
{
    mce_json_iter_t headers =
        mce_json_iter(mce_json_get(reply->head, "headers"));
    mce_str_t body = mce_str_trim(reply->blob);
    mce_json_t pair;

    if (mce_str_starts(body, "{") || mce_str_starts(body, "[")) {
        return true;
    }

    while (mce_json_next(&headers, NULL, &pair)) {
        mce_json_iter_t parts = mce_json_iter(pair);
        mce_json_t part;

        if (mce_json_next(&parts, NULL, &part)
            && mce_json_is(part, "content-type")) {
            return mce_str_find(pair.raw, MCE_STR("json")) != MCE_NOT_FOUND;
        }
    }

    return true;
}

/* As a function in a script gives it: JSON, or else text, or else bytes. */
static void
conclude_body(mce_execution_t *execution, const mce_frame_t *reply)
{
    mce_str_t body = reply->blob;
    mce_auto_buf mce_buf_t wrapped = MCE_BUF(MCE_RESULT_MAX_BYTES);
    mce_json_t value;
    mce_err_t err;

    if (may_be_json(reply)
        && mce_result_parse_value(body, &value, &err) == MCE_OK) {
        mce_result_succeed(execution->result, value);
        return;
    }

    if (body.len == 0) {
        mce_json_put_null(&wrapped, NULL);

    } else if (mce_utf8_find_invalid(body) == MCE_NOT_FOUND) {
        mce_json_put_str(&wrapped, NULL, body);

    } else {
        mce_buf_puts(&wrapped, "{\"$base64\":\"");
        mce_base64_encode(&wrapped, body);
        mce_buf_puts(&wrapped, "\"}");
    }

    if (mce_buf_check(&wrapped, "the response", &err) != MCE_OK) {
        mce_result_fail(execution->result, MCE_E_INTERNAL,
                        mce_str(err.message));
        return;
    }

    mce_result_succeed(execution->result, (mce_json_t){mce_buf_str(&wrapped)});
}

void
mce_direct_conclude(mce_execution_t *execution, mce_str_t answer)
{
    mce_frame_t frame;
    mce_err_t err;

    if (mce_frame_parse(answer, answer.len, &frame, &err) != MCE_OK) {
        mce_result_fail(execution->result, MCE_E_INTERNAL,
                        MCE_STR("mce-helper had no memory for the response"));
        return;
    }

    int64_t status = mce_json_int(mce_json_get(frame.head, "status"), 0);

    if (mce_json_is(frame.type, "fault")) {
        conclude_fault(execution, frame.head);

    } else if (status < 200 || status > 299) {
        conclude_status(execution, status, frame.blob);

    } else {
        conclude_body(execution, &frame);
    }
}
