#include "base/buf.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define MIN_CAPACITY 256

static void
release(mce_buf_t *buf)
{
    if (buf->secret && buf->data != NULL) {
        explicit_bzero(buf->data, buf->capacity);
    }

    free(buf->data);
}

/* realloc() could leave a copy of a secret behind. */
static bool
grow(mce_buf_t *buf, size_t capacity)
{
    char *data = buf->secret ? malloc(capacity) : realloc(buf->data, capacity);

    if (data == NULL) {
        return false;
    }

    if (buf->secret && buf->data != NULL) {
        memcpy(data, buf->data, buf->len);
        release(buf);
    }

    data[buf->len] = '\0';
    buf->data = data;
    buf->capacity = capacity;

    return true;
}

void
mce_buf_free(mce_buf_t *buf)
{
    release(buf);
    *buf = (mce_buf_t){.max_bytes = buf->max_bytes, .secret = buf->secret};
}

char *
mce_buf_reserve(mce_buf_t *buf, size_t len)
{
    size_t max = MCE_MIN(buf->max_bytes, SIZE_MAX / 4);

    if (buf->failed || buf->len > max || len > max - buf->len) {
        buf->failed = true;
        return NULL;
    }

    size_t needed = buf->len + len + 1;

    if (buf->data == NULL || needed > buf->capacity) {
        size_t doubled = MCE_MAX(2 * buf->capacity, MIN_CAPACITY);

        if (!grow(buf, MCE_MAX(needed, MCE_MIN(doubled, max + 1)))) {
            buf->failed = true;
            return NULL;
        }
    }

    return buf->data + buf->len;
}

void
mce_buf_vprintf(mce_buf_t *buf, const char *fmt, va_list args)
{
    char small[256];
    va_list again;

    va_copy(again, args);

    int len = vsnprintf(small, sizeof(small), fmt, args);
    char *to = len < 0 ? NULL : mce_buf_reserve(buf, (size_t) len);

    if (to == NULL) {
        buf->failed = true;

    } else {
        if ((size_t) len < sizeof(small)) {
            memcpy(to, small, (size_t) len);

        } else {
            (void) vsnprintf(to, (size_t) len + 1, fmt, again);
        }

        mce_buf_commit(buf, (size_t) len);
    }

    va_end(again);

    if (buf->secret) {
        explicit_bzero(small, sizeof(small));
    }
}

void
mce_buf_printf(mce_buf_t *buf, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    mce_buf_vprintf(buf, fmt, args);
    va_end(args);
}

void
mce_buf_truncate(mce_buf_t *buf, size_t len)
{
    if (len < buf->len) {
        buf->len = len;
        buf->data[len] = '\0';
    }

    buf->failed = false;
}

void
mce_buf_consume(mce_buf_t *buf, size_t len)
{
    len = MCE_MIN(len, buf->len);

    if (len > 0) {
        buf->len -= len;
        memmove(buf->data, buf->data + len, buf->len + 1);
    }
}

mce_str_t
mce_buf_str(const mce_buf_t *buf)
{
    return buf->data ? (mce_str_t){buf->data, buf->len} : MCE_STR_EMPTY;
}

int
mce_buf_check(const mce_buf_t *buf, const char *what, mce_err_t *err)
{
    if (buf->failed) {
        return mce_fail(err, MCE_E_LIMIT, "%s does not fit in %zu bytes", what,
                        buf->max_bytes);
    }

    return MCE_OK;
}
