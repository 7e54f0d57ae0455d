#include "helper/base/log_writer.h"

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
    struct pollfd writable = {.fd = fd, .events = POLLOUT};

    while (text.len > 0) {
        int ready = poll(&writable, 1, timeout_ms);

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
    mce_log_writer_t *log_writer = data;

    (void) pthread_mutex_lock(&log_writer->lock);

    while (log_writer->waiting.len > 0 || log_writer->dropped_count > 0) {
        mce_auto_buf mce_buf_t lines = log_writer->waiting;
        mce_auto_buf mce_buf_t loss = MCE_BUF(PIPE_BUF);

        if (log_writer->dropped_count > 0) {
            log_writer->put_loss(&loss, log_writer->dropped_count);
        }

        log_writer->waiting = MCE_BUF(MCE_LOG_WRITER_MAX_BYTES);
        log_writer->dropped_count = 0;

        (void) pthread_mutex_unlock(&log_writer->lock);
        (void) write_pieces(log_writer->fd, mce_buf_str(&lines), FOR_EVER);
        (void) write_pieces(log_writer->fd, mce_buf_str(&loss), FOR_EVER);
        (void) pthread_mutex_lock(&log_writer->lock);
    }

    log_writer->draining = false;
    (void) pthread_cond_broadcast(&log_writer->drained);
    (void) pthread_mutex_unlock(&log_writer->lock);

    return NULL;
}

/* A full buffer stays failed, so the lines that are dropped make one gap. */
static void
put_off(mce_log_writer_t *log_writer, mce_str_t line)
{
    pthread_t thread;

    mce_buf_append(&log_writer->waiting, line);
    log_writer->dropped_count += log_writer->waiting.failed;

    if (!log_writer->draining
        && pthread_create(&thread, NULL, drain, log_writer) == 0)
    {
        log_writer->draining = true;
        (void) pthread_detach(thread);
    }
}

void
mce_log_writer_write(mce_log_writer_t *log_writer, mce_str_t line)
{
    (void) pthread_mutex_lock(&log_writer->lock);

    /* A terminal may be writable, and still take less than a line. */
    if (!log_writer->examined) {
        log_writer->examined = true;
        log_writer->terminal = isatty(log_writer->fd);
    }

    if (!log_writer->terminal && !log_writer->draining
        && log_writer->waiting.len == 0)
    {
        line = write_pieces(log_writer->fd, line, 0);
    }

    if (line.len > 0) {
        put_off(log_writer, line);
    }

    (void) pthread_mutex_unlock(&log_writer->lock);
}

void
mce_log_writer_flush(mce_log_writer_t *log_writer, int seconds)
{
    struct timespec deadline;
    int rc = 0;

    (void) clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += seconds;
    (void) pthread_mutex_lock(&log_writer->lock);

    while (log_writer->draining && rc == 0) {
        rc = pthread_cond_timedwait(&log_writer->drained, &log_writer->lock,
                                    &deadline);
    }

    (void) pthread_mutex_unlock(&log_writer->lock);
}
