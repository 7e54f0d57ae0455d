/* A reader of server-sent events (text/event-stream). */

#ifndef MCE_SSE_H
#define MCE_SSE_H

#include "base/buf.h"

/* Start the buffers with a ceiling; their owner frees them. */
typedef struct {
    mce_buf_t line; /* that has not ended yet */
    mce_buf_t data; /* of the event that has not ended yet */
    mce_buf_t id;   /* the latest; without a ceiling, it is not kept */
    int64_t retry_ms;
} mce_sse_t;

typedef void (*mce_sse_event_pt)(void *context, mce_str_t data);

/*
 * Takes any slice of the stream, and calls "event" with the data of each event
 * that it completes.  False once a line or an event has passed its ceiling.
 */
bool mce_sse_feed(mce_sse_t *sse, mce_str_t bytes, mce_sse_event_pt event,
                  void *context);

#endif /* MCE_SSE_H */
