#include "helper/base/channel.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "helper/base/log.h"

#define ACCEPTS_PER_TURN 64
#define PAUSE_MS         250

struct mce_listener_s {
    uv_poll_t poll;
    uv_timer_t pause;
    unsigned open_handles;
    int fd;

    mce_accept_pt accepted;
    void *data;
    char path[PATH_MAX];
};

static void on_readable(uv_poll_t *poll, int status, int events);

static void
on_pause_over(uv_timer_t *timer)
{
    mce_listener_t *listener = timer->data;

    uv_poll_start(&listener->poll, UV_READABLE, on_readable);
}

/* Out of descriptors, the socket would stay readable and spin the loop. */
static void
pause_accepting(mce_listener_t *listener, int error)
{
    mce_log(MCE_LOG_ERROR, NULL, "accept on %s: %s", listener->path,
            strerror(error));

    uv_poll_stop(&listener->poll);
    uv_timer_start(&listener->pause, on_pause_over, PAUSE_MS, 0);
}

static void
on_readable(uv_poll_t *poll, int status, int events)
{
    mce_listener_t *listener = poll->data;

    (void) events;

    if (status != 0) {
        pause_accepting(listener, -status);
        return;
    }

    for (int i = 0; i < ACCEPTS_PER_TURN && listener->fd != -1; i++) {
        mce_auto_close int fd =
            accept4(listener->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);

        if (fd == -1) {
            if (errno != EAGAIN && errno != EINTR && errno != ECONNABORTED) {
                pause_accepting(listener, errno);
            }

            return;
        }

        struct ucred peer;
        socklen_t size = sizeof(peer);

        if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0) {
            listener->accepted(listener->data, mce_fd_take(&fd), &peer);
        }
    }
}

mce_listener_t *
mce_listener_open(uv_loop_t *loop, const char *path, mce_accept_pt accepted,
                  void *data, mce_err_t *err)
{
    mce_auto_close int fd = mce_unix_listen(path, 0666, err);

    if (fd == -1) {
        return NULL;
    }

    mce_listener_t *listener = calloc(1, sizeof(*listener));
    int status =
        listener != NULL ? uv_poll_init(loop, &listener->poll, fd) : UV_ENOMEM;

    if (status != 0) {
        free(listener);
        mce_err_set(err, MCE_E_SYSTEM, "listen on \"%s\": %s", path,
                    uv_strerror(status));
        return NULL;
    }

    listener->fd = mce_fd_take(&fd);
    listener->accepted = accepted;
    listener->data = data;
    mce_str_copy(listener->path, sizeof(listener->path), mce_str(path));

    uv_timer_init(loop, &listener->pause);
    listener->poll.data = listener;
    listener->pause.data = listener;
    listener->open_handles = 2;

    uv_poll_start(&listener->poll, UV_READABLE, on_readable);

    return listener;
}

static void
on_closed(uv_handle_t *handle)
{
    mce_listener_t *listener = handle->data;

    if (--listener->open_handles == 0) {
        free(listener);
    }
}

void
mce_listener_close(mce_listener_t *listener)
{
    uv_close((uv_handle_t *) &listener->poll, on_closed);
    uv_close((uv_handle_t *) &listener->pause, on_closed);

    (void) unlink(listener->path);
    mce_fd_close(&listener->fd);
}
