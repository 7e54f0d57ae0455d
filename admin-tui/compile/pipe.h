/*
 * The frames between "mce compile" and its confined child, on two pipes.
 *
 *     to the child     compile    kind, module, location, read_only, reads,
 *                                 credentials; the blob is the texts
 *                      names      the blob is the names given so far
 *                      document   the blob is its bytes; the first comes
 *                                 unasked, having been read as the child starts
 *     from the child   load       location
 *                      output     each of mce_output_t, in order
 *     either way       fault      code, message
 */

#ifndef MCE_PIPE_H
#define MCE_PIPE_H

#include "base/frame.h"

#define MCE_PIPE_HEAD_MAX_BYTES (1 << 20)
#define MCE_OUTPUT_MAX_BYTES    (256 << 20)

typedef enum {
    MCE_OUTPUT_CATALOG,
    MCE_OUTPUT_REPORT,
    MCE_OUTPUT_NAMES,
    MCE_OUTPUT_PYTHON,
    MCE_OUTPUT_MANIFEST,
    MCE_OUTPUT_INDEX,
    MCE_OUTPUT_COUNT
} mce_output_t;

typedef struct {
    int in;
    int out;
    int64_t deadline_ms; /* steady; it counts if the pipes do not block */
} mce_pipe_t;

/* "members" is the inside of a JSON object, or NULL. */
int mce_pipe_send(const mce_pipe_t *pipe, const char *type,
                  const mce_buf_t *members, mce_str_t blob, mce_err_t *err);
int mce_pipe_send_fault(const mce_pipe_t *pipe, const mce_err_t *fault,
                        mce_err_t *err);

/*
 * Reads a frame: its head into "text", which "head" then borrows, and its blob
 * straight onto the end of "blob".  A fault is returned as that error, and
 * the end of the stream with a "saved_errno" of EPIPE.
 */
int mce_pipe_receive(const mce_pipe_t *pipe, mce_buf_t *text, mce_json_t *head,
                     mce_buf_t *blob, mce_err_t *err);

#endif /* MCE_PIPE_H */
