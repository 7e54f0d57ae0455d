#include "helper/broker/graphql/answer.h"

typedef struct {
    mce_json_t errors; /* absent unless there are some */
    mce_json_t value;  /* of the one field that was asked for */
} answer_t;

static answer_t
read_answer(const mce_http_response_t *response)
{
    answer_t answer = {0};
    mce_json_t whole;
    mce_err_t ignored;

    if (mce_json_parse(mce_buf_str(&response->body), &whole, &ignored)
        != MCE_OK) {
        return answer;
    }

    mce_json_t errors = mce_json_get(whole, "errors");
    mce_json_iter_t fields = mce_json_iter(mce_json_get(whole, "data"));

    if (mce_json_type(errors) == MCE_JSON_ARRAY ? mce_json_count(errors) > 0
                                                : !mce_json_is_unset(errors))
    {
        answer.errors = errors;
    }

    if (fields.object) {
        mce_json_next(&fields, NULL, &answer.value);
    }

    return answer;
}

bool
mce_graphql_has_errors(const mce_http_response_t *response)
{
    return read_answer(response).errors.raw.len > 0;
}

static void
replace_body(mce_http_response_t *response, mce_str_t text)
{
    mce_buf_truncate(&response->body, 0);
    mce_buf_append(&response->body, text);
}

int
mce_graphql_decode(mce_http_response_t *response, mce_decoded_t *decoded,
                   mce_err_t *err)
{
    answer_t answer = read_answer(response);
    mce_buf_t *body = &response->body;

    if (answer.errors.raw.len > 0) {
        mce_auto_buf mce_buf_t both =
            MCE_BUF(body->len + sizeof(",\"data\":null"));

        /* The field ran, so the journal must not take a write for refused. */
        if (response->status / 100 == 4 && answer.value.raw.len > 0) {
            response->status = 200;
        }

        mce_json_begin_object(&both, NULL);
        mce_json_put_raw(&both, "errors", answer.errors.raw);
        mce_json_put_raw(&both, "data", answer.value.raw);
        mce_json_end_object(&both);
        replace_body(response, mce_buf_str(&both));
        body->failed |= both.failed;
        *decoded = (mce_decoded_t){.form = "json", .raises = "GraphQLError"};

        return mce_buf_check(body, "the response", err);
    }

    if (response->status / 100 != 2) {
        return MCE_OK;
    }

    if (answer.value.raw.len == 0) {
        return mce_fail(
            err, MCE_E_EXECUTION,
            "the server answered %d, but not with the JSON of a "
            "GraphQL response; its operator should check graphql_url",
            response->status);
    }

    size_t start = (size_t) (answer.value.raw.data - body->data);

    mce_buf_truncate(body, start + answer.value.raw.len);
    mce_buf_consume(body, start);
    decoded->form = "json";

    return MCE_OK;
}

void
mce_graphql_decode_test(mce_http_response_t *response, mce_str_t success)
{
    mce_auto_buf mce_buf_t text =
        MCE_BUF(response->body.len + MCE_ERR_MAX_BYTES);
    answer_t answer = read_answer(response);

    if (answer.errors.raw.len == 0 && answer.value.raw.len > 0) {
        replace_body(response, success);
        return;
    }

    mce_buf_puts(&text, "no GraphQL data, but ");
    mce_buf_append(&text, mce_buf_str(&response->body));
    replace_body(response, mce_buf_str(&text));
}
