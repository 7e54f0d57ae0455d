/* libcurl's multi interface on the loop, with its shared connections. */

#ifndef MCE_HTTP_H
#define MCE_HTTP_H

#include <curl/curl.h>
#include <uv.h>

#include "base/error.h"

typedef struct mce_http_s mce_http_t;

/* The caller owns this and the handle; CURLOPT_PRIVATE is taken. */
typedef struct mce_transfer_s mce_transfer_t;

struct mce_transfer_s {
    CURL *easy;
    void *data;

    /* Called once, from the loop, with the handle already taken out. */
    void (*done)(mce_transfer_t *transfer, CURLcode code);
};

/* Each has its own connections.  It initializes libcurl. */
mce_http_t *mce_http_open(uv_loop_t *loop, mce_err_t *err);

/* Every transfer must have ended or been cancelled. */
void mce_http_close(mce_http_t *http);

int mce_http_start(mce_http_t *http, mce_transfer_t *transfer, mce_err_t *err);

/* "done" will not be called.  Not for use inside a libcurl callback. */
void mce_http_cancel(mce_http_t *http, mce_transfer_t *transfer);

#endif /* MCE_HTTP_H */
