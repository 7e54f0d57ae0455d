/*
 * Writes lines to a descriptor whose reader may stop, without waiting for it.
 * Other processes share the descriptor, so it cannot be made non-blocking:
 * what it will not take at once goes to a thread, which ends when it is done.
 */

#ifndef MCE_LOG_WRITER_H
#define MCE_LOG_WRITER_H

#include <pthread.h>

#include "base/buf.h"

/* For lines that wait, and as much again for those being written. */
#define MCE_LOG_WRITER_MAX_BYTES (512 << 10)

typedef struct {
    int fd;

    /* Makes the line that stands for those that were dropped. */
    void (*put_loss)(mce_buf_t *line, size_t count);

    /* The rest is private. */
    pthread_mutex_t lock;
    pthread_cond_t drained;
    mce_buf_t waiting;
    size_t dropped_count;
    bool draining;
    bool examined;
    bool terminal;
} mce_log_writer_t;

#define MCE_LOG_WRITER_INIT(descriptor, loss)                                  \
    {                                                                          \
        .fd = (descriptor), .put_loss = (loss),                                \
        .lock = PTHREAD_MUTEX_INITIALIZER,                                     \
        .drained = PTHREAD_COND_INITIALIZER,                                   \
        .waiting.max_bytes = MCE_LOG_WRITER_MAX_BYTES                          \
    }

/* Safe on any thread. */
void mce_log_writer_write(mce_log_writer_t *log_writer, mce_str_t line);

/* Waits until all is written, or the time is up. */
void mce_log_writer_flush(mce_log_writer_t *log_writer, int seconds);

#endif /* MCE_LOG_WRITER_H */
