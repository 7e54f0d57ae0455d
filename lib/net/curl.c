#include "net/curl.h"

#include "base/version.h"

#define CONNECT_MS 10000L

#define SET(option, value) MCE_CURL_SET(curl, option, value)

/* A child that inherited a sandbox's stream would keep the sandbox alive. */
static curl_socket_t
open_socket(void *data, curlsocktype purpose, struct curl_sockaddr *address)
{
    (void) data;
    (void) purpose;

    return socket(address->family, address->socktype | SOCK_CLOEXEC,
                  address->protocol);
}

static size_t
on_body(char *bytes, size_t size, size_t count, void *data)
{
    mce_buf_t *body = data;

    mce_buf_append(body, (mce_str_t){bytes, size * count});

    return body->failed ? 0 : size * count;
}

static bool
is_set(const char *text)
{
    return text != NULL && text[0] != '\0';
}

static bool
set_tls(CURL *curl, const mce_curl_options_t *o)
{
    /*
     * libcurl has a default folder of CAs beside its default file.  From 8.21
     * on, a NULL path means that default, so name a path that can hold nothing.
     * Some TLS libraries know no folders.
     */
    CURLcode rc = is_set(o->ca_file) && !o->system_roots
                      ? curl_easy_setopt(curl, CURLOPT_CAPATH, "/dev/null")
                      : CURLE_OK;

    /* With a password given, OpenSSL will not ask a terminal for one. */
    return (rc == CURLE_OK || rc == CURLE_NOT_BUILT_IN)
           && (!is_set(o->ca_file) || SET(CAINFO, o->ca_file))
           && (!is_set(o->client_cert)
               || (SET(SSLCERT, o->client_cert) && SET(KEYPASSWD, "")
                   && (!is_set(o->client_key) || SET(SSLKEY, o->client_key))));
}

bool
mce_curl_prepare(CURL **handle, const mce_curl_options_t *o)
{
    mce_auto_buf mce_buf_t url = MCE_BUF_SECRET(4 * MCE_URL_MAX_BYTES);

    if (*handle != NULL) {
        curl_easy_reset(*handle);

    } else {
        *handle = curl_easy_init();
    }

    CURL *curl = *handle;

    mce_url_put_with_userinfo(&url, &o->url);

    return curl != NULL && !url.failed && SET(URL, url.data)
           && SET(PATH_AS_IS, 1L) && SET(NOSIGNAL, 1L)
           && SET(USERAGENT, "mce/" MCE_VERSION) && SET(HTTPHEADER, o->headers)
           && SET(OPENSOCKETFUNCTION, open_socket)
           && (is_set(o->socket) ? SET(UNIX_SOCKET_PATH, o->socket)
                                 : SET(TCP_KEEPALIVE, 1L))
           && SET(PROXY, o->proxy) && SET(NOPROXY, o->no_proxy)
           && SET(SUPPRESS_CONNECT_HEADERS, 1L) && set_tls(curl, o)
           && SET(CONNECTTIMEOUT_MS, o->connect_ms ? o->connect_ms : CONNECT_MS)
           && SET(TIMEOUT_MS, o->timeout_ms) && SET(ERRORBUFFER, o->detail)
           && (o->body == NULL
               || (SET(WRITEFUNCTION, on_body) && SET(WRITEDATA, o->body)));
}

long
mce_curl_status(CURL *curl)
{
    long status = 0;

    (void) curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &status);

    return status;
}

mce_str_t
mce_curl_header(CURL *curl, const char *name)
{
    struct curl_header *header;

    return curl_easy_header(curl, name, 0, CURLH_HEADER, -1, &header)
                   == CURLHE_OK
               ? mce_str(header->value)
               : MCE_STR_EMPTY;
}

bool
mce_curl_add_header(struct curl_slist **headers, const char *line)
{
    struct curl_slist *longer = curl_slist_append(*headers, line);

    *headers = longer != NULL ? longer : *headers;

    return longer != NULL;
}

void
mce_curl_free_headers(struct curl_slist *headers)
{
    for (struct curl_slist *line = headers; line != NULL; line = line->next) {
        explicit_bzero(line->data, strlen(line->data));
    }

    curl_slist_free_all(headers);
}
