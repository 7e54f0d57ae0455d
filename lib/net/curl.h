/* How every libcurl handle is set up. */

#ifndef MCE_CURL_H
#define MCE_CURL_H

#include <curl/curl.h>

#include "net/url.h"

/* Whether the option was taken. */
#define MCE_CURL_SET(curl, option, value)                                      \
    (curl_easy_setopt(curl, CURLOPT_##option, value) == CURLE_OK)

/* All but the URL may be left zero, and a file's name may be "". */
typedef struct {
    mce_url_t url;
    const char *socket; /* reach the URL through this Unix socket */
    const char *proxy;  /* "" for none; NULL leaves it to the environment */
    const char *no_proxy;

    const char *ca_file;
    bool system_roots; /* trusted as well as ca_file */
    const char *client_cert;
    const char *client_key;

    long connect_ms; /* 10 s unless set */
    long timeout_ms;

    /* These must last as long as the transfer. */
    struct curl_slist *headers;
    mce_buf_t *body; /* of the response; the transfer fails when it is full */
    char *detail;    /* of an error: CURL_ERROR_SIZE bytes */
} mce_curl_options_t;

/*
 * Makes "*curl" if it is NULL, and otherwise resets it but for its open
 * connections.  The caller cleans it up, even if this gives false.
 */
bool mce_curl_prepare(CURL **curl, const mce_curl_options_t *options);

/* The response's status; 0 if none has come. */
long mce_curl_status(CURL *curl);

/* A header of the response, valid until the next call; "" if it has none. */
mce_str_t mce_curl_header(CURL *curl, const char *name);

/* A request's headers, as whole lines.  Freeing wipes them. */
bool mce_curl_add_header(struct curl_slist **headers, const char *line);
void mce_curl_free_headers(struct curl_slist *headers);

#endif /* MCE_CURL_H */
