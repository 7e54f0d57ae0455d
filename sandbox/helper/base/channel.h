/* Frames over a stream socket, and the listeners that accept such sockets. */

#ifndef MCE_CHANNEL_H
#define MCE_CHANNEL_H

#include <sys/socket.h>
#include <uv.h>

#include "base/frame.h"

typedef struct mce_channel_s mce_channel_t;
typedef struct mce_listener_s mce_listener_t;

/* Called from the loop only, never from inside a function below. */
typedef struct {
    /* The frame is valid during the call, which may close the channel. */
    void (*frame)(void *data, const mce_frame_t *frame);

    /* The stream ended ("why" is NULL) or broke.  The owner must close it. */
    void (*ended)(void *data, const mce_err_t *why);

    /* If set, the stream has no frames, and this takes it as it comes. */
    void (*bytes)(void *data, mce_str_t bytes);
} mce_channel_handler_t;

/* Takes "fd", even when it fails. */
mce_channel_t *mce_channel_open(uv_loop_t *loop, int fd, size_t max_frame_bytes,
                                const mce_channel_handler_t *handler,
                                void *data, mce_err_t *err);

/* Takes the buffer's contents.  A failed buffer breaks the stream. */
void mce_channel_send(mce_channel_t *channel, mce_buf_t *frames);

/* Bytes that the peer has not yet taken. */
size_t mce_channel_backlog(const mce_channel_t *channel);

/* No callback follows.  "flush" gives the backlog a few seconds to leave. */
void mce_channel_close(mce_channel_t *channel, bool flush);

/* The callback takes "fd", and decides by "peer" whether to serve it. */
typedef void (*mce_accept_pt)(void *data, int fd, const struct ucred *peer);

/* Anyone may connect, so that a refusal can tell them what to do. */
mce_listener_t *mce_listener_open(uv_loop_t *loop, const char *path,
                                  mce_accept_pt accepted, void *data,
                                  mce_err_t *err);

/* Removes the socket.  No callback follows. */
void mce_listener_close(mce_listener_t *listener);

#endif /* MCE_CHANNEL_H */
