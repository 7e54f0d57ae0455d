#include "compile/enhance_model.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"

#define MAX_MESSAGE_BYTES (256 << 10)
#define MAX_TOKENS        160
#define TIMEOUT_SECONDS   120L
#define MAX_ATTEMPTS      3
#define MAX_WAIT_SECONDS  30

int
mce_model_open(mce_model_t *model, const mce_settings_t *settings,
               mce_err_t *err)
{
    mce_auto_buf mce_buf_t url = MCE_BUF_SECRET(MAX_MESSAGE_BYTES);
    mce_auto_buf mce_buf_t key = MCE_BUF_SECRET(MAX_MESSAGE_BYTES);
    mce_str_t base = mce_str(settings->llm_base_url);

    if (base.len == 0 || *settings->llm_model == '\0') {
        return mce_fail(err, MCE_E_VALIDATION,
                        "set MCE_LLM_BASE_URL (such as "
                        "http://127.0.0.1:8080/v1) and MCE_LLM_MODEL in .env");
    }

    if (strpbrk(settings->llm_api_key, "\r\n") != NULL) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "MCE_LLM_API_KEY has a line break");
    }

    base.len -= mce_str_ends(base, "/");
    mce_buf_append(&url, base);
    mce_buf_puts(&url, mce_str_ends(base, "/chat/completions")
                           ? ""
                           : "/chat/completions");
    mce_buf_printf(&key, "Authorization: Bearer %s", settings->llm_api_key);

    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(2 * MAX_MESSAGE_BYTES);
    mce_curl_options_t options = {.timeout_ms = TIMEOUT_SECONDS * 1000,
                                  .body = &model->reply};

    model->name = settings->llm_model;
    model->reply = MCE_BUF(MAX_MESSAGE_BYTES);

    if (mce_url_parse(&options.url, mce_buf_str(&url), &arena, err) != MCE_OK) {
        return mce_wrap(err, "MCE_LLM_BASE_URL");
    }

    bool ready = !key.failed
                 && mce_curl_add_header(&model->headers,
                                        "Content-Type: application/json")
                 && mce_curl_add_header(&model->headers, "Expect:")
                 && (*settings->llm_api_key == '\0'
                     || mce_curl_add_header(&model->headers, key.data));

    options.headers = model->headers;

    return ready && mce_curl_prepare(&model->easy, &options)
               ? MCE_OK
               : mce_fail_memory(err);
}

void
mce_model_close(mce_model_t *model)
{
    curl_easy_cleanup(model->easy);
    mce_curl_free_headers(model->headers);
    mce_buf_free(&model->reply);
    *model = (mce_model_t){0};
}

static void
put_message(mce_buf_t *out, const char *role, mce_str_t content)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "role", role);
    mce_json_put_str(out, "content", content);
    mce_json_end_object(out);
}

static int
post(mce_model_t *model, const char *instructions, mce_str_t question,
     long *status, mce_err_t *err)
{
    mce_auto_buf mce_buf_t request = MCE_BUF(MAX_MESSAGE_BYTES);

    mce_json_begin_object(&request, NULL);
    mce_json_put_text(&request, "model", model->name);
    mce_json_begin_array(&request, "messages");
    put_message(&request, "system", mce_str(instructions));
    put_message(&request, "user", question);
    mce_json_end_array(&request);

    if (!model->strict) {
        mce_json_put_int(&request, "temperature", 0);
        mce_json_put_int(&request, "max_tokens", MAX_TOKENS);
    }

    mce_json_end_object(&request);

    if (mce_buf_check(&request, "the question", err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_truncate(&model->reply, 0);
    curl_easy_setopt(model->easy, CURLOPT_POSTFIELDS, request.data);

    CURLcode code = curl_easy_perform(model->easy);

    if (mce_buf_check(&model->reply, "the model's reply", err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (code != CURLE_OK) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the model did not answer (%s); check "
                        "MCE_LLM_BASE_URL",
                        curl_easy_strerror(code));
    }

    *status = mce_curl_status(model->easy);

    return MCE_OK;
}

/* Whether to send the question again, after any wait that was asked for. */
static bool
prepare_retry(mce_model_t *model, long status)
{
    curl_off_t seconds = 0;

    /* Reasoning models take neither of the two limits. */
    if (status == 400 && !model->strict) {
        model->strict = true;
        return true;
    }

    curl_easy_getinfo(model->easy, CURLINFO_RETRY_AFTER, &seconds);

    if (status != 429 || seconds > MAX_WAIT_SECONDS) {
        return false;
    }

    sleep((unsigned) MCE_MAX(seconds, 1));

    return true;
}

static int
fail_status(long status, mce_err_t *err)
{
    if (status == 401 || status == 403) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the model's endpoint answered %ld; check "
                        "MCE_LLM_API_KEY",
                        status);
    }

    if (status == 404 || status == 405 || status / 100 == 3) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the model's endpoint answered %ld; check "
                        "MCE_LLM_MODEL, and MCE_LLM_BASE_URL, which usually "
                        "ends in /v1",
                        status);
    }

    return mce_fail(err, MCE_E_UNAVAILABLE, "the model's endpoint answered %ld",
                    status);
}

static int
read_answer(mce_str_t body, mce_buf_t *answer, mce_err_t *err)
{
    mce_json_t reply;
    mce_json_t choice = mce_json_parse(body, &reply, err) == MCE_OK
                            ? mce_json_first(mce_json_get(reply, "choices"))
                            : (mce_json_t){0};
    mce_json_t content =
        mce_json_get(mce_json_get(choice, "message"), "content");

    if (mce_json_type(content) != MCE_JSON_STRING) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the model's reply is no chat completion; check "
                        "MCE_LLM_BASE_URL");
    }

    mce_json_unescape(answer, content);

    return mce_buf_check(answer, "the model's answer", err);
}

int
mce_model_ask(mce_model_t *model, const char *instructions, mce_str_t question,
              mce_buf_t *answer, mce_err_t *err)
{
    long status = 0;
    int attempts = 0;

    do {
        if (post(model, instructions, question, &status, err) != MCE_OK) {
            return MCE_ERROR;
        }
    } while (++attempts < MAX_ATTEMPTS && prepare_retry(model, status));

    return status == 200 ? read_answer(mce_buf_str(&model->reply), answer, err)
                         : fail_status(status, err);
}
