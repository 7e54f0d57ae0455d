#include "folder/location.h"

#include <curl/curl.h>

bool
mce_location_is_url(const char *location)
{
    return mce_str_starts_nocase(mce_str(location), "http://")
           || mce_str_starts_nocase(mce_str(location), "https://");
}

static CURLU *
parse(const char *url)
{
    CURLU *parsed = mce_location_is_url(url) ? curl_url() : NULL;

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
mce_location_origin(const char *url, mce_arena_t *arena)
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

const char *
mce_location_public(const char *url, mce_arena_t *arena)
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
