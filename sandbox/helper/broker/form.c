#include "helper/broker/form.h"

#include "base/wildcard.h"

#define MAX_CHARSET_BYTES 16
#define UTF8_BOM          "\xef\xbb\xbf"

static const char json_types[] = "*json *amz-json* *json-rpc";

/* Several JSON values in a row are not JSON. */
static const char stream_types[] = "*ndjson *ldjson *stream+json";

static const char text_types[] =
    "text/* */xml *+xml *-xml *json* *yaml *yml *toml *csv *javascript "
    "*ecmascript *urlencoded */graphql */sql */x-sh *diff *patch *html *text";

/* What servers say when nobody has set a type. */
static const char default_types[] = "text/plain text/html *javascript";

/*
 * Those that Python and iconv read alike.  A list also keeps a server from
 * choosing any of iconv's rarely used modules for the helper to run.
 */
static const char charsets[] =
    "utf-16* utf-32* us-ascii ascii iso-8859-* iso8859-* iso_8859-* latin* "
    "windows-125* cp125* cp437 cp85* cp86* cp874 cp93* cp949 cp950 ibm437 "
    "ibm85* ibm86* koi8-* macintosh tis-620 euc-jp euc-kr iso-2022-jp gb2312 "
    "gbk gb18030 big5*";

/* Names that one of the two lacks, or reads in another way than browsers. */
static const struct {
    const char *names;
    const char *charset;
} aliases[] = {
    {"latin-1 latin_1", "latin1"},
    {"shift_jis shift-jis sjis windows-31j", "cp932"},
    {"windows-874", "cp874"},
    {"ks_c_5601-1987 windows-949", "cp949"},
};

static bool
is_json(mce_str_t type)
{
    return mce_wildcard_fits(type, json_types)
           && !mce_wildcard_fits(type, stream_types);
}

static bool
starts_like_json(mce_str_t body)
{
    size_t start = mce_str_starts(body, UTF8_BOM) ? sizeof(UTF8_BOM) - 1 : 0;

    body = mce_str_trim(mce_str_slice(body, start, start + 256));

    return mce_str_starts(body, "{") || mce_str_starts(body, "[");
}

/* NULL for JSON if it parses, and else text. */
static const char *
choose_form(const mce_route_t *route, mce_str_t type, mce_str_t body)
{
    bool is_default = type.len == 0 || mce_wildcard_fits(type, default_types);
    bool is_text = type.len == 0 || mce_wildcard_fits(type, text_types);

    if (route->returns == MCE_TYPE_BYTES) {
        return "bytes";
    }

    if (is_json(type)) {
        return "json";
    }

    if (route->returns == MCE_TYPE_STR) {
        return is_text ? "text" : "bytes";
    }

    if (starts_like_json(body)) {
        bool promised = route->returns >= MCE_TYPE_LIST
                        || is_json(mce_media_essence(route->accept));

        if (type.len == 0
            || (promised
                && (is_default || mce_wildcard_fits(type, "*/octet-stream"))))
        {
            return "json";
        }

        if (is_default) {
            return NULL;
        }
    }

    return type.len == 0 ? NULL : is_text ? "text" : "bytes";
}

static mce_str_t
declared_charset(mce_str_t type)
{
    mce_str_t parameter;

    while (mce_str_next(&type, ';', &parameter)) {
        mce_http_header_t pair = mce_pair_split(parameter);
        size_t quote = mce_str_starts(pair.value, "\"");

        if (mce_str_is_nocase(pair.name, "charset")) {
            return mce_str_slice(pair.value, quote, pair.value.len - quote);
        }
    }

    return MCE_STR_EMPTY;
}

/* The encoding that a byte order mark shows, or else "declared". */
static mce_str_t
marked_charset(mce_str_t body, mce_str_t declared)
{
    mce_str_t start = mce_str_slice(body, 0, 4);

    if (mce_str_eq(start, MCE_STR("\xff\xfe\0\0"))
        || mce_str_eq(start, MCE_STR("\0\0\xfe\xff")))
    {
        return MCE_STR("utf-32");
    }

    if (mce_str_starts(start, "\xff\xfe") || mce_str_starts(start, "\xfe\xff"))
    {
        return MCE_STR("utf-16");
    }

    return mce_str_starts(start, UTF8_BOM) ? MCE_STR_EMPTY : declared;
}

void
mce_form_put(mce_buf_t *out, const mce_route_t *route,
             const mce_http_response_t *response, mce_str_t body)
{
    mce_str_t type = mce_headers_get(&response->headers, "Content-Type");
    mce_str_t charset = declared_charset(type);

    if (route->decoded.raises != NULL) {
        mce_json_put_text(out, "raises", route->decoded.raises);
    }

    if (route->decoded.form != NULL) {
        mce_json_put_text(out, "form", route->decoded.form);
        return;
    }

    /* An empty reply is None, but for a file that is empty. */
    if (body.len == 0
        && (route->returns != MCE_TYPE_BYTES || response->status != 200
            || mce_str_is(route->request.method, "HEAD")))
    {
        return;
    }

    const char *form = choose_form(route, mce_media_essence(type), body);
    bool json = mce_str_is(mce_str(form), "json");

    if (json) {
        charset = marked_charset(body, charset);
    }

    for (size_t i = 0; i < MCE_COUNT(aliases); i++) {
        if (mce_wildcard_fits(charset, aliases[i].names)) {
            charset = mce_str(aliases[i].charset);
        }
    }

    if (charset.len <= MAX_CHARSET_BYTES && mce_str_is_token(charset)
        && mce_wildcard_fits(charset, charsets))
    {
        mce_json_put_str(out, "charset", charset);

    } else if (charset.len > 0 && !json
               && !mce_wildcard_fits(charset, "utf-8* utf8*"))
    {
        form = "bytes";
    }

    if (form != NULL) {
        mce_json_put_text(out, "form", form);
    }
}
