#include "helper/http/http.h"

#include <stdlib.h>

/* libcurl's default follows the number of live transfers, and so thrashes. */
#define MAX_IDLE_CONNECTIONS 256L

struct mce_http_s {
    CURLM *multi;
    uv_timer_t timer;
};

typedef struct {
    uv_poll_t poll;
    mce_http_t *http;
    curl_socket_t fd;
    int events;
} watched_socket_t;

static void
drive(mce_http_t *http, curl_socket_t fd, int flags)
{
    int count;

    (void) curl_multi_socket_action(http->multi, fd, flags, &count);

    CURLMsg *message;

    while ((message = curl_multi_info_read(http->multi, &count)) != NULL) {
        CURLcode code = message->data.result;
        char *private = NULL;

        (void) curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE,
                                 &private);

        mce_transfer_t *transfer = (mce_transfer_t *) private;

        mce_http_cancel(http, transfer);
        transfer->done(transfer, code);
    }
}

static void
on_socket_ready(uv_poll_t *poll, int status, int events)
{
    watched_socket_t *watched = poll->data;

    /*
     * libuv has stopped the handle.  Let libcurl find the error by reading,
     * since a whole answer may stand in front of a reset.
     */
    if (status < 0) {
        events = watched->events;
        (void) uv_poll_start(poll, events, on_socket_ready);
    }

    drive(watched->http, watched->fd,
          (events & UV_READABLE ? CURL_CSELECT_IN : 0)
              | (events & UV_WRITABLE ? CURL_CSELECT_OUT : 0));
}

static void
on_socket_closed(uv_handle_t *handle)
{
    free(handle->data);
}

static watched_socket_t *
watch_socket(mce_http_t *http, curl_socket_t fd)
{
    watched_socket_t *watched = calloc(1, sizeof(*watched));

    if (watched == NULL
        || uv_poll_init_socket(http->timer.loop, &watched->poll, fd) != 0)
    {
        free(watched);
        return NULL;
    }

    watched->poll.data = watched;
    watched->http = http;
    watched->fd = fd;
    (void) curl_multi_assign(http->multi, fd, watched);

    return watched;
}

/*
 * Failing here would abort every transfer.  One whose socket cannot be watched
 * ends by its own deadline instead.
 */
static int
on_socket_change(CURL *easy, curl_socket_t fd, int what, void *data,
                 void *socket_data)
{
    watched_socket_t *watched = socket_data;

    (void) easy;

    if (what == CURL_POLL_REMOVE) {
        if (watched != NULL) {
            uv_close((uv_handle_t *) &watched->poll, on_socket_closed);
        }

        return 0;
    }

    if (watched == NULL) {
        watched = watch_socket(data, fd);
    }

    if (watched != NULL) {
        watched->events = (what & CURL_POLL_IN ? UV_READABLE : 0)
                          | (what & CURL_POLL_OUT ? UV_WRITABLE : 0);
        (void) uv_poll_start(&watched->poll, watched->events, on_socket_ready);
    }

    return 0;
}

static void
on_timer(uv_timer_t *timer)
{
    drive(timer->data, CURL_SOCKET_TIMEOUT, 0);
}

static int
on_timer_change(CURLM *multi, long timeout_ms, void *data)
{
    mce_http_t *http = data;

    (void) multi;

    if (timeout_ms < 0) {
        (void) uv_timer_stop(&http->timer);

    } else {
        (void) uv_timer_start(&http->timer, on_timer, (uint64_t) timeout_ms, 0);
    }

    return 0;
}

mce_http_t *
mce_http_open(uv_loop_t *loop, mce_err_t *err)
{
    CURLcode code = curl_global_init(CURL_GLOBAL_DEFAULT);

    if (code != CURLE_OK) {
        mce_err_set(err, MCE_E_INTERNAL, "start libcurl: %s",
                    curl_easy_strerror(code));
        return NULL;
    }

    mce_http_t *http = calloc(1, sizeof(*http));
    CURLM *multi = http ? curl_multi_init() : NULL;

    if (multi == NULL) {
        free(http);
        curl_global_cleanup();
        (void) mce_fail_memory(err);
        return NULL;
    }

    (void) uv_timer_init(loop, &http->timer);
    http->timer.data = http;
    http->multi = multi;

    (void) curl_multi_setopt(multi, CURLMOPT_SOCKETFUNCTION, on_socket_change);
    (void) curl_multi_setopt(multi, CURLMOPT_SOCKETDATA, http);
    (void) curl_multi_setopt(multi, CURLMOPT_TIMERFUNCTION, on_timer_change);
    (void) curl_multi_setopt(multi, CURLMOPT_TIMERDATA, http);
    (void) curl_multi_setopt(multi, CURLMOPT_MAXCONNECTS, MAX_IDLE_CONNECTIONS);

    return http;
}

static void
on_closed(uv_handle_t *handle)
{
    mce_http_t *http = handle->data;

    (void) curl_multi_setopt(http->multi, CURLMOPT_TIMERFUNCTION, NULL);
    (void) curl_multi_cleanup(http->multi);
    curl_global_cleanup();
    free(http);
}

/* The work waits for the loop, so that a transfer's "done" may call this. */
void
mce_http_close(mce_http_t *http)
{
    if (http != NULL) {
        uv_close((uv_handle_t *) &http->timer, on_closed);
    }
}

int
mce_http_start(mce_http_t *http, mce_transfer_t *transfer, mce_err_t *err)
{
    (void) curl_easy_setopt(transfer->easy, CURLOPT_PRIVATE, transfer);
    (void) curl_easy_setopt(transfer->easy, CURLOPT_NOSIGNAL, 1L);

#if CURL_AT_LEAST_VERSION(7, 87, 0)
    /* Otherwise, giving up on a slow name lookup blocks until it ends. */
    (void) curl_easy_setopt(transfer->easy, CURLOPT_QUICK_EXIT, 1L);
#endif

    CURLMcode code = curl_multi_add_handle(http->multi, transfer->easy);

    if (code != CURLM_OK) {
        return mce_fail(err, MCE_E_INTERNAL, "start a transfer: %s",
                        curl_multi_strerror(code));
    }

    return MCE_OK;
}

void
mce_http_cancel(mce_http_t *http, mce_transfer_t *transfer)
{
    (void) curl_multi_remove_handle(http->multi, transfer->easy);
}
