/* The admin socket, as the commands and the console use it. */

#ifndef MCE_CLIENT_H
#define MCE_CLIENT_H

#include "base/frame.h"
#include "base/paths.h"

typedef struct {
    pid_t helper; /* if it was started for this connection */
    int fd;       /* -1 when not connected */
    bool welcomed;
    int64_t last_tag;
    mce_buf_t input;
    size_t taken_bytes; /* of the input, by messages already handed out */
    mce_buf_t output;

    /* Gets the head of each "progress" in mce_client_call(); may be NULL. */
    void (*progress)(void *data, mce_json_t head);
    void *data;
} mce_client_t;

typedef enum {
    MCE_MESSAGE_WELCOME,
    MCE_MESSAGE_EVENT,
    MCE_MESSAGE_PROGRESS, /* of a "run" only; "answer" is its head */
    MCE_MESSAGE_ANSWER,
    MCE_MESSAGE_ERROR
} mce_message_kind_t;

/* It borrows the client's input until the next mce_client_pump(). */
typedef struct {
    mce_message_kind_t kind;
    unsigned topics; /* of an event: mce_topic_t, combined */
    int64_t tag;     /* of the request that is answered */
    mce_json_t answer;
    mce_err_t error;
} mce_message_t;

/* clang-format off */
#define MCE_CLIENT       ((mce_client_t) { .fd = -1 })
#define mce_auto_client  __attribute__((cleanup(mce_client_close)))
/* clang-format on */

/*
 * Never waits.  Fails, with a hint, as MCE_E_UNAVAILABLE if no helper runs,
 * or as MCE_E_DENIED.  The helper's own verdict is the first message.
 */
int mce_client_open(mce_client_t *client, const mce_paths_t *paths,
                    mce_err_t *err);

/*
 * Connects to a helper of its own, which serves only "server.*" and "secret.*"
 * and ends with the connection.
 */
int mce_client_start_helper(mce_client_t *client, const mce_paths_t *paths,
                            mce_err_t *err);

void mce_client_close(mce_client_t *client);

/* The start of a request, to which the caller adds JSON members. */
mce_buf_t mce_request_begin(const char *operation);

/* Queues the request, empties it, and returns the tag of its answer. */
int64_t mce_client_send(mce_client_t *client, mce_buf_t *request,
                        mce_str_t blob);

/* The events to poll() the descriptor for. */
short mce_client_interest(const mce_client_t *client);

/* Reads and writes what it can without waiting.  Fails if the helper left. */
int mce_client_pump(mce_client_t *client, mce_err_t *err);

/* MCE_AGAIN if no message is whole; MCE_ERROR ends the connection's use. */
int mce_client_next(mce_client_t *client, mce_message_t *message,
                    mce_err_t *err);

/* Sends a request and waits.  The answer is valid until the next pump. */
int mce_client_call(mce_client_t *client, mce_buf_t *request, mce_str_t blob,
                    int64_t timeout_ms, mce_json_t *answer, mce_err_t *err);

/*
 * A description's place as the helper will understand it: a file that is
 * found from the working directory gets its absolute path, or else one that
 * is relative to the folder if it lies there.
 */
mce_str_t mce_client_locate(const mce_paths_t *paths, mce_str_t location,
                            mce_arena_t *arena);

#endif /* MCE_CLIENT_H */
