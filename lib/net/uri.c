#include "net/uri.h"

#include <curl/curl.h>

bool
mce_uri_is_http(const char *location)
{
    return mce_str_starts_nocase(mce_str(location), "http://")
           || mce_str_starts_nocase(mce_str(location), "https://");
}

static CURLU *
parse(const char *url)
{
    CURLU *parsed = mce_uri_is_http(url) ? curl_url() : NULL;

    if (parsed != NULL
        && curl_url_set(parsed, CURLUPART_URL, url, 0) != CURLUE_OK) {
        curl_url_cleanup(parsed);
        return NULL;
    }

    return parsed;
}

static const char *
part(CURLU *parsed, CURLUPart which, unsigned flags, mce_arena_t *arena)
{
    char *text = NULL;

    curl_url_get(parsed, which, &text, flags);

    const char *copy = mce_arena_copy(arena, mce_str(text)).data;

    curl_free(text);

    return copy;
}

const char *
mce_uri_origin(const char *url, mce_arena_t *arena)
{
    CURLU *parsed = parse(url);

    if (parsed == NULL) {
        return "";
    }

    mce_str_t origin = mce_arena_printf(
        arena, "%s://%s:%s", part(parsed, CURLUPART_SCHEME, 0, arena),
        part(parsed, CURLUPART_HOST, 0, arena),
        part(parsed, CURLUPART_PORT, CURLU_DEFAULT_PORT, arena));

    curl_url_cleanup(parsed);

    for (size_t i = 0; i < origin.len; i++) {
        ((char *) origin.data)[i] = mce_to_lower(origin.data[i]);
    }

    return arena->failed ? "" : origin.data;
}

bool
mce_uri_is_loopback(const char *url)
{
    CURLU *parsed = parse(url);
    char *text = NULL;

    curl_url_get(parsed, CURLUPART_HOST, &text, 0);

    mce_str_t host = mce_str(text);
    bool loopback = mce_str_is_nocase(host, "localhost")
                    || mce_str_is(host, "127.0.0.1")
                    || mce_str_is(host, "[::1]");

    curl_free(text);
    curl_url_cleanup(parsed);

    return loopback;
}

const char *
mce_uri_public(const char *url, mce_arena_t *arena)
{
    static const CURLUPart private_parts[] = {
        CURLUPART_USER, CURLUPART_PASSWORD, CURLUPART_QUERY,
        CURLUPART_FRAGMENT};

    CURLU *parsed = parse(url);

    if (parsed == NULL) {
        return "";
    }

    for (size_t i = 0; i < MCE_COUNT(private_parts); i++) {
        curl_url_set(parsed, private_parts[i], NULL, 0);
    }

    const char *text = part(parsed, CURLUPART_URL, 0, arena);

    curl_url_cleanup(parsed);

    return text;
}
