/*
 * What an engine sends in answer to "attach": the head of an HTTP response,
 * then chunks, each with a stream number, three zeros and a big-endian length.
 */

#ifndef MCE_ATTACH_H
#define MCE_ATTACH_H

#include "base/error.h"

#define MCE_ATTACH_MAX_HEAD_BYTES 2048

typedef enum {
    MCE_ATTACH_OPENED,
    MCE_ATTACH_STDOUT,
    MCE_ATTACH_STDERR
} mce_attach_kind_t;

typedef struct {
    mce_attach_kind_t kind;
    mce_str_t bytes; /* part of the input */
} mce_attach_event_t;

/* Start with a zeroed one. */
typedef struct {
    bool opened;
    mce_attach_kind_t stream;
    uint32_t chunk_left;

    /* The response's head, or a chunk's, as far as it has come. */
    size_t held_len;
    char held[MCE_ATTACH_MAX_HEAD_BYTES];
} mce_attach_t;

/*
 * Takes bytes from "input" up to the next event.  MCE_AGAIN when it has taken
 * them all without one.  After MCE_ERROR the stream is of no more use.
 */
int mce_attach_next(mce_attach_t *attach, mce_str_t *input,
                    mce_attach_event_t *event, mce_err_t *err);

#endif /* MCE_ATTACH_H */
