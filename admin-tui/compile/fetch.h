/*
 * Documents at URLs, for one server and one run.  Each is asked for once, and
 * conditionally if there is a copy; the copy also stands in for a host that
 * does not answer.  No credential is sent but what the URL itself holds.
 */

#ifndef MCE_FETCH_H
#define MCE_FETCH_H

#include <curl/curl.h>

#include "config/config.h"

typedef struct mce_download_s mce_download_t;

/* Start with the first five. */
typedef struct {
    const mce_config_t *config;
    const mce_server_t *server;
    const char *copies; /* a folder, which need not exist; or NULL */
    mce_arena_t *arena;
    bool unconditional;

    CURL *curl;
    mce_download_t *downloads;
    size_t download_count;

    /* Where no answer came from, if anywhere, and why. */
    const char *silent_origin;
    const char *silence;
    bool used_copy;
} mce_fetcher_t;

/* Follows redirects within the origin.  A 404 is MCE_E_NOT_FOUND. */
int mce_fetch(mce_fetcher_t *fetcher, const char *url, mce_buf_t *out,
              mce_err_t *err);

/* Keeps copies of what was fetched, once it has proved good. */
int mce_fetcher_keep(mce_fetcher_t *fetcher, mce_err_t *err);

void mce_fetcher_close(mce_fetcher_t *fetcher);

#endif /* MCE_FETCH_H */
