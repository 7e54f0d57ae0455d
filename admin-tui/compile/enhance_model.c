#include "compile/enhance_model.h"

#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/version.h"

#define MAX_MESSAGE_BYTES       (256 << 10)
#define MAX_TOKENS              160
#define CONNECT_TIMEOUT_SECONDS 10L
#define TIMEOUT_SECONDS         120L
#define MAX_ATTEMPTS            3
#define MAX_WAIT_SECONDS        30

static size_t
on_body(char *data, size_t size, size_t count, void *context)
{
    mce_buf_t *body = context;

    mce_buf_append(body, (mce_str_t){data, size * count});

    return body->failed ? 0 : size * count;
}

static bool
add_header(mce_model_t *model, const char *header)
{
    struct curl_slist *headers = curl_slist_append(model->headers, header);

    model->headers = headers != NULL ? headers : model->headers;

    return headers != NULL;
}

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

    CURL *easy = model->easy = curl_easy_init();

    model->name = settings->llm_model;

    if (easy == NULL || url.failed || key.failed
        || !add_header(model, "Content-Type: application/json")
        || !add_header(model, "Expect:")
        || (*settings->llm_api_key != '\0' && !add_header(model, key.data))
        || curl_easy_setopt(easy, CURLOPT_URL, url.data) != CURLE_OK
        || curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https")
               != CURLE_OK)
    {
        return mce_fail_memory(err);
    }

    curl_easy_setopt(easy, CURLOPT_HTTPHEADER, model->headers);
    curl_easy_setopt(easy, CURLOPT_USERAGENT, "mce/" MCE_VERSION);
    curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, CONNECT_TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_TIMEOUT, TIMEOUT_SECONDS);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, on_body);

    return MCE_OK;
}

void
mce_model_close(mce_model_t *model)
{
    for (struct curl_slist *h = model->headers; h != NULL; h = h->next) {
        explicit_bzero(h->data, strlen(h->data));
    }

    curl_easy_cleanup(model->easy);
    curl_slist_free_all(model->headers);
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
     mce_buf_t *reply, long *status, mce_err_t *err)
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

    mce_buf_truncate(reply, 0);
    curl_easy_setopt(model->easy, CURLOPT_POSTFIELDS, request.data);
    curl_easy_setopt(model->easy, CURLOPT_WRITEDATA, reply);

    CURLcode code = curl_easy_perform(model->easy);

    if (mce_buf_check(reply, "the model's reply", err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (code != CURLE_OK) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the model did not answer (%s); check "
                        "MCE_LLM_BASE_URL",
                        curl_easy_strerror(code));
    }

    curl_easy_getinfo(model->easy, CURLINFO_RESPONSE_CODE, status);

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
    mce_json_t reply = {0};
    mce_json_t choice = {0};

    if (mce_json_parse(body, &reply, err) == MCE_OK) {
        mce_json_iter_t choices = mce_json_iter(mce_json_get(reply, "choices"));

        mce_json_next(&choices, NULL, &choice);
    }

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
    mce_auto_buf mce_buf_t reply = MCE_BUF(MAX_MESSAGE_BYTES);
    long status = 0;
    int attempts = 0;

    do {
        if (post(model, instructions, question, &reply, &status, err) != MCE_OK)
        {
            return MCE_ERROR;
        }
    } while (++attempts < MAX_ATTEMPTS && prepare_retry(model, status));

    return status == 200 ? read_answer(mce_buf_str(&reply), answer, err)
                         : fail_status(status, err);
}
