#include "helper/base/outlet.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define FOR_EVER (-1)

/*
 * A pipe or socket that is writable takes PIPE_BUF bytes at once, and unmixed
 * with those of other writers.  So a piece ends with a line, if it can.
 */
static size_t
piece_of(mce_str_t text)
{
    if (text.len <= PIPE_BUF) {
        return text.len;
    }

    const char *end = memrchr(text.data, '\n', PIPE_BUF);

    return end != NULL ? (size_t) (end - text.data) + 1 : PIPE_BUF;
}

/* Gives what is left to write; nothing, if the descriptor is broken. */
static mce_str_t
write_pieces(int fd, mce_str_t text, int timeout_ms)
{
    struct pollfd room = {.fd = fd, .events = POLLOUT};

    while (text.len > 0) {
        int ready = poll(&room, 1, timeout_ms);

        if (ready == 0) {
            break;
        }

        ssize_t len = ready < 0 ? -1 : write(fd, text.data, piece_of(text));

        if (len > 0) {
            text = mce_str_slice(text, (size_t) len, text.len);

        } else if (len == 0 || (errno != EINTR && errno != EAGAIN)) {
            return MCE_STR_EMPTY;
        }
    }

    return text;
}

static void *
drain(void *data)
{
    mce_outlet_t *outlet = data;

    (void) pthread_mutex_lock(&outlet->lock);

    while (outlet->waiting.len > 0 || outlet->dropped_count > 0) {
        mce_auto_buf mce_buf_t lines = outlet->waiting;
        mce_auto_buf mce_buf_t loss = MCE_BUF(PIPE_BUF);

        if (outlet->dropped_count > 0) {
            outlet->put_loss(&loss, outlet->dropped_count);
        }

        outlet->waiting = MCE_BUF(MCE_OUTLET_MAX_BYTES);
        outlet->dropped_count = 0;

        (void) pthread_mutex_unlock(&outlet->lock);
        (void) write_pieces(outlet->fd, mce_buf_str(&lines), FOR_EVER);
        (void) write_pieces(outlet->fd, mce_buf_str(&loss), FOR_EVER);
        (void) pthread_mutex_lock(&outlet->lock);
    }

    outlet->draining = false;
    (void) pthread_cond_broadcast(&outlet->drained);
    (void) pthread_mutex_unlock(&outlet->lock);

    return NULL;
}

/* A full buffer stays failed, so the lines that are dropped make one gap. */
static void
put_off(mce_outlet_t *outlet, mce_str_t line)
{
    pthread_t thread;

    mce_buf_append(&outlet->waiting, line);
    outlet->dropped_count += outlet->waiting.failed;

    if (!outlet->draining && pthread_create(&thread, NULL, drain, outlet) == 0)
    {
        outlet->draining = true;
        (void) pthread_detach(thread);
    }
}

void
mce_outlet_write(mce_outlet_t *outlet, mce_str_t line)
{
    (void) pthread_mutex_lock(&outlet->lock);

    /* A terminal may be writable, and still take less than a line. */
    if (!outlet->examined) {
        outlet->examined = true;
        outlet->terminal = isatty(outlet->fd);
    }

    if (!outlet->terminal && !outlet->draining && outlet->waiting.len == 0) {
        line = write_pieces(outlet->fd, line, 0);
    }

    if (line.len > 0) {
        put_off(outlet, line);
    }

    (void) pthread_mutex_unlock(&outlet->lock);
}

void
mce_outlet_flush(mce_outlet_t *outlet, int seconds)
{
    struct timespec deadline;
    int rc = 0;

    (void) clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    (void) pthread_mutex_lock(&outlet->lock);

    while (outlet->draining && rc == 0) {
        rc = pthread_cond_timedwait(&outlet->drained, &outlet->lock, &deadline);
    }

    (void) pthread_mutex_unlock(&outlet->lock);
}
