/*
 * A growing buffer with a ceiling.
 *
 * Failure is sticky: an append that would pass the ceiling, or that finds no
 * memory, sets "failed", and every later one does nothing.  So a writer
 * appends freely and calls mce_buf_check() once.  A NUL always follows the
 * contents.
 */

#ifndef MCE_BUF_H
#define MCE_BUF_H

#include <stdarg.h>

#include "base/error.h"

typedef struct {
    char *data; /* NULL until the first append */
    size_t len;
    size_t capacity;
    size_t max_bytes;
    bool failed;
    bool secret; /* wipe memory before giving it back */
} mce_buf_t;

/* clang-format off */
#define MCE_BUF(max)         ((mce_buf_t) { .max_bytes = (max) })
#define MCE_BUF_SECRET(max)  ((mce_buf_t) { .max_bytes = (max), .secret = true })

/* mce_auto_buf mce_buf_t text = MCE_BUF(4096); is freed with its scope. */
#define mce_auto_buf         __attribute__((cleanup(mce_buf_free)))
/* clang-format on */

/* Leaves an empty buffer, with the same ceiling, that may be used again. */
void mce_buf_free(mce_buf_t *buf);

void mce_buf_printf(mce_buf_t *buf, const char *fmt, ...) MCE_PRINTF(2, 3);
void mce_buf_vprintf(mce_buf_t *buf, const char *fmt, va_list args)
    MCE_PRINTF(2, 0);

/* Space for "len" more bytes, or NULL; mce_buf_commit() keeps those written. */
char *mce_buf_reserve(mce_buf_t *buf, size_t len);

static inline void
mce_buf_commit(mce_buf_t *buf, size_t len)
{
    buf->len += len;
    buf->data[buf->len] = '\0';
}

/* Inline, since most appends are of a few constant bytes. */
static inline void
mce_buf_append(mce_buf_t *buf, mce_str_t bytes)
{
    if (bytes.len == 0) {
        return;
    }

    bool fits = !buf->failed && buf->data != NULL
                && bytes.len < buf->capacity - buf->len
                && buf->len + bytes.len <= buf->max_bytes;
    char *to = fits ? buf->data + buf->len : mce_buf_reserve(buf, bytes.len);

    if (to != NULL) {
        buf->len += bytes.len;
        memcpy(to, bytes.data, bytes.len);
        to[bytes.len] = '\0';
    }
}

static inline void
mce_buf_puts(mce_buf_t *buf, const char *text)
{
    mce_buf_append(buf, mce_str(text));
}

static inline void
mce_buf_putc(mce_buf_t *buf, char c)
{
    mce_buf_append(buf, (mce_str_t){&c, 1});
}

/* Goes back to an earlier length, and forgets a failure. */
void mce_buf_truncate(mce_buf_t *buf, size_t len);

/* Drops the first "len" bytes. */
void mce_buf_consume(mce_buf_t *buf, size_t len);

/* The contents, valid until the next change.  Never a null pointer. */
mce_str_t mce_buf_str(const mce_buf_t *buf);

/* MCE_E_LIMIT, naming "what" and the ceiling, if an append has failed. */
int mce_buf_check(const mce_buf_t *buf, const char *what, mce_err_t *err);

#endif /* MCE_BUF_H */
