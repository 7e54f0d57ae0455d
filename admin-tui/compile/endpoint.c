#include "compile/endpoint.h"

#include "base/json.h"
#include "net/curl.h"

#define TIMEOUT_MS     10000
#define BODY_MAX_BYTES (1 << 20)

/* Harmless questions, and what any answer to each holds, even an error. */
static const struct {
    const char *key;
    const char *word;
    const char *question;
    const char *signs[2];
} kinds[] = {
    {"mcp_url",
     "mcp",
     "{\"jsonrpc\":\"2.0\",\"id\":1,\"method\":\"ping\"}",
     {"\"jsonrpc\":", "\"jsonrpc\" :"}},
    {"graphql_url",
     "graphql",
     "{\"query\":\"{__typename}\"}",
     {"\"__typename\":", "\"extensions\":"}},
};

static bool
is_named(const mce_url_t *url, const char *word)
{
    mce_str_t path = mce_str_strip(url->path, '/');

    return mce_str_ends(path, word)
           || (mce_str_is(mce_str_before(url->host, '.'), word)
               && mce_str_find_char(path, '.') == MCE_NOT_FOUND);
}

bool
mce_endpoint_is_likely(const char *url, mce_arena_t *arena)
{
    mce_url_t parsed;
    mce_err_t ignored;

    return mce_url_is_http(url)
           && mce_url_parse(&parsed, mce_str(url), arena, &ignored) == MCE_OK
           && (is_named(&parsed, kinds[0].word)
               || is_named(&parsed, kinds[1].word));
}

/* The status, or 0. */
static long
ask(const mce_url_t *url, const char *question, const mce_config_t *config,
    mce_buf_t *body)
{
    struct curl_slist accept = {
        (char *) "Accept: application/json, text/event-stream", NULL};
    struct curl_slist type = {(char *) "Content-Type: application/json",
                              &accept};
    mce_curl_options_t options = {
        .url = *url,
        .proxy = url->tls ? config->https_proxy : config->http_proxy,
        .no_proxy = config->no_proxy,
        .timeout_ms = TIMEOUT_MS,
        .headers = &type,
        .body = body,
    };
    CURL *curl = NULL;
    long status = 0;

    if (mce_curl_prepare(&curl, &options)
        && MCE_CURL_SET(curl, POSTFIELDS, question))
    {
        (void) curl_easy_perform(curl);
        status = mce_curl_status(curl);
    }

    curl_easy_cleanup(curl);

    return status;
}

/* "linear" for mcp.linear.app. */
static mce_str_t
name_of(mce_str_t host)
{
    mce_str_t name = host;

    for (mce_str_t label; mce_str_next(&host, '.', &label) && host.len > 0;) {
        name = label;
    }

    return name.len > 0 && mce_is_lower(name.data[0]) ? name : MCE_STR("local");
}

static void
put_report(mce_buf_t *out, const char *key, const mce_url_t *url, bool locked)
{
    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "key", key);
    mce_json_put_str(out, "title", name_of(url->host));
    mce_json_put_raw(
        out, "security",
        mce_str(locked ? "[{\"type\":\"http\",\"scheme\":\"bearer\"}]" : "[]"));
    mce_json_end_object(out);
}

bool
mce_endpoint_inspect(mce_buf_t *out, const char *url,
                     const mce_config_t *config, mce_arena_t *arena)
{
    mce_url_t parsed;
    mce_err_t ignored;
    long status = 1;

    if (!mce_url_is_http(url)
        || mce_url_parse(&parsed, mce_str(url), arena, &ignored) != MCE_OK)
    {
        return false;
    }

    for (size_t i = 0; i < MCE_COUNT(kinds) && status != 0; i++) {
        mce_auto_buf mce_buf_t body = MCE_BUF(BODY_MAX_BYTES);

        status = ask(&parsed, kinds[i].question, config, &body);

        /* One that wants credentials first can be told only by its name. */
        bool locked = status == 401 || status == 403;
        bool fits = locked && is_named(&parsed, kinds[i].word);

        for (size_t k = 0; k < MCE_COUNT(kinds[i].signs); k++) {
            fits |= mce_str_find(mce_buf_str(&body), mce_str(kinds[i].signs[k]))
                    != MCE_NOT_FOUND;
        }

        if (fits) {
            put_report(out, kinds[i].key, &parsed, locked);
            return true;
        }
    }

    return false;
}
