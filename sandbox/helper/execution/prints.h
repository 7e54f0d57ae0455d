/* What a script prints: its head and its tail, in bounded memory. */

#ifndef MCE_PRINTS_H
#define MCE_PRINTS_H

#include "base/buf.h"

typedef struct {
    mce_buf_t head;
    mce_buf_t tail;
    size_t max_bytes;
    uint64_t total_bytes;
} mce_prints_t;

void mce_prints_init(mce_prints_t *prints, size_t max_bytes);
void mce_prints_free(mce_prints_t *prints);

/* A character may be split between two calls. */
void mce_prints_append(mce_prints_t *prints, mce_str_t text);

/* Counts text that the sandbox has itself left out of the middle. */
void mce_prints_skip(mce_prints_t *prints, uint32_t bytes);

/*
 * All of it if it fits in "max_bytes" and in the limit given at the start.
 * Otherwise its two ends, around a line that says how much is left out.
 */
void mce_prints_write(mce_buf_t *out, const mce_prints_t *prints,
                      size_t max_bytes);

#endif /* MCE_PRINTS_H */
