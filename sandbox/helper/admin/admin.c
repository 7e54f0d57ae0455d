#include "helper/admin/admin.h"

#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/version.h"
#include "helper/admin/request.h"
#include "helper/base/channel.h"
#include "helper/base/log.h"

#define MAX_CONNECTIONS   128
#define MAX_ADMISSIONS    32 /* look-ups of users at once */
#define MAX_REQUESTS      16 /* at once, on one connection */
#define REQUEST_MAX_BYTES (16 << 20)
#define REPLY_MAX_BYTES   (256 << 20)
#define BACKLOG_MAX_BYTES (16 << 20)
#define EVENT_DELAY_MS    100

typedef struct connection_s connection_t;

struct connection_s {
    mce_admin_t *admin; /* NULL once the admin socket has closed */
    LIST_ENTRY(connection_s) link;
    mce_peer_t peer;

    /* Until the peer is admitted, these belong to a thread. */
    uv_work_t work;
    int fd;
    struct ucred credentials;
    char group[256];
    bool admitted;
    mce_err_t refusal;

    mce_channel_t *channel;
    LIST_HEAD(, mce_admin_request_s) requests;
    size_t request_count;
    unsigned untold; /* topics that changed while it was not reading */
    bool subscribed;
};

struct mce_admin_s {
    mce_context_t *context;
    const mce_admin_parts_t *parts;
    mce_subscriber_t subscriber;
    mce_listener_t *listener;
    uv_timer_t timer;
    LIST_HEAD(, connection_s) connections;
    size_t connection_count;
    size_t admission_count;
    size_t subscriber_count;
    unsigned changed;
};

static void
drop(connection_t *connection, bool flush)
{
    mce_admin_t *admin = connection->admin;

    LIST_REMOVE(connection, link);
    admin->connection_count--;
    admin->subscriber_count -= connection->subscribed;

    while (!LIST_EMPTY(&connection->requests)) {
        mce_admin_request_t *request = LIST_FIRST(&connection->requests);

        LIST_REMOVE(request, link);
        request->owner = NULL;

        if (request->watcher.execution != NULL
            || request->question.provider != NULL) {
            mce_watcher_leave(&request->watcher);
            mce_provider_withdraw(&request->question);
            mce_admin_finish(request, NULL);
        }
    }

    if (connection->channel != NULL) {
        mce_channel_close(connection->channel, flush);
    }

    free(connection);

    if (admin->context->admin_only) {
        (void) raise(SIGTERM);
    }
}

static void
send_reply(connection_t *connection, int64_t tag, mce_str_t answer,
           const mce_err_t *failure)
{
    mce_auto_buf mce_buf_t frame = MCE_BUF_SECRET(REPLY_MAX_BYTES);
    size_t start = mce_frame_begin(&frame, failure ? "error" : "answer");

    mce_json_put_int(&frame, "tag", tag);

    if (failure != NULL) {
        mce_json_put_text(&frame, "code", mce_code_name(failure->code));
        mce_json_put_text(&frame, "message", failure->message);
    }

    mce_frame_end(&frame, start, failure ? MCE_STR_EMPTY : answer);
    mce_channel_send(connection->channel, &frame);
}

static bool
is_stalled(const connection_t *connection)
{
    return mce_channel_backlog(connection->channel) > BACKLOG_MAX_BYTES;
}

static void
on_finished(mce_admin_request_t *request, const mce_err_t *failure)
{
    connection_t *connection = request->owner;

    LIST_REMOVE(request, link);
    connection->request_count--;

    if (is_stalled(connection)) {
        mce_log(MCE_LOG_WARNING, NULL,
                "dropped an admin connection of %s that is not being read",
                connection->peer.user);
        drop(connection, false);
        return;
    }

    send_reply(connection, mce_json_get_int(request->args, "tag"),
               mce_buf_str(&request->answer), failure);
}

static void
on_progress(mce_admin_request_t *request, mce_str_t message)
{
    connection_t *connection = request->owner;
    mce_auto_buf mce_buf_t frame = MCE_BUF(REPLY_MAX_BYTES);
    size_t start = mce_frame_begin(&frame, "progress");

    mce_json_put_raw(&frame, "tag", mce_json_get(request->args, "tag").raw);
    mce_json_put_text(&frame, "execution_id", request->watcher.execution_id);
    mce_json_put_str(&frame, "message", message);
    mce_frame_end(&frame, start, MCE_STR_EMPTY);

    if (!is_stalled(connection)) {
        mce_channel_send(connection->channel, &frame);
    }
}

static void
on_frame(void *data, const mce_frame_t *frame)
{
    connection_t *connection = data;
    mce_admin_t *admin = connection->admin;

    if (mce_json_is(frame->type, "subscribe")) {
        admin->subscriber_count += !connection->subscribed;
        connection->subscribed = true;
        return;
    }

    mce_admin_request_t *request =
        connection->request_count < MAX_REQUESTS
            ? mce_admin_request_new(admin->parts, &connection->peer, frame)
            : NULL;

    if (request == NULL) {
        mce_err_t err;

        mce_err_set(&err, MCE_E_BUSY, "over %d requests at once", MAX_REQUESTS);
        send_reply(connection, 0, MCE_STR_EMPTY, &err);
        drop(connection, true);
        return;
    }

    request->owner = connection;
    request->finished = on_finished;
    request->progress = on_progress;
    LIST_INSERT_HEAD(&connection->requests, request, link);
    connection->request_count++;

    mce_admin_dispatch(request);
}

static void
on_ended(void *data, const mce_err_t *why)
{
    connection_t *connection = data;

    if (why != NULL) {
        send_reply(connection, 0, MCE_STR_EMPTY, why);
    }

    drop(connection, why != NULL);
}

static void
send_number(connection_t *connection, const char *type, const char *key,
            int64_t number)
{
    mce_auto_buf mce_buf_t frame = MCE_BUF(REPLY_MAX_BYTES);
    size_t start = mce_frame_begin(&frame, type);

    mce_json_put_int(&frame, key, number);
    mce_frame_end(&frame, start, MCE_STR_EMPTY);
    mce_channel_send(connection->channel, &frame);
}

static void
check_peer(uv_work_t *work)
{
    connection_t *connection = work->data;

    connection->admitted =
        mce_peer_admit(&connection->peer, &connection->credentials,
                       connection->group, &connection->refusal)
        == MCE_OK;
}

static void
on_peer_checked(uv_work_t *work, int status)
{
    static const mce_channel_handler_t handler = {on_frame, on_ended, NULL};
    connection_t *connection = work->data;
    mce_admin_t *admin = connection->admin;
    mce_err_t err;

    (void) status;

    if (admin == NULL) {
        mce_fd_close(&connection->fd);
        free(connection);
        return;
    }

    admin->admission_count--;
    connection->channel =
        mce_channel_open(admin->context->loop, mce_fd_take(&connection->fd),
                         REQUEST_MAX_BYTES, &handler, connection, &err);

    if (connection->channel == NULL) {
        mce_log(MCE_LOG_ERROR, NULL, "admin socket: %s", err.message);
        drop(connection, false);

    } else if (!connection->admitted) {
        mce_log(MCE_LOG_WARNING, NULL, "refused user %s on the admin socket",
                connection->peer.user);
        send_reply(connection, 0, MCE_STR_EMPTY, &connection->refusal);
        drop(connection, true);

    } else {
        send_number(connection, "welcome", "version", MCE_ADMIN_PROTOCOL);
    }
}

static void
on_accepted(void *data, int fd, const struct ucred *credentials)
{
    mce_admin_t *admin = data;

    /* Other users who flood the socket must not keep its owners out. */
    bool owner = credentials->uid == 0 || credentials->uid == geteuid();
    bool fits = admin->connection_count < MAX_CONNECTIONS
                && (owner || admin->admission_count < MAX_ADMISSIONS);
    connection_t *connection = fits ? calloc(1, sizeof(*connection)) : NULL;

    if (connection == NULL) {
        mce_fd_close(&fd);
        return;
    }

    connection->admin = admin;
    connection->fd = fd;
    connection->credentials = *credentials;
    connection->work.data = connection;
    mce_str_copy(connection->group, sizeof(connection->group),
                 mce_str(mce_context_settings(admin->context)->admin_group));

    LIST_INSERT_HEAD(&admin->connections, connection, link);
    admin->connection_count++;
    admin->admission_count++;

    uv_queue_work(admin->context->loop, &connection->work, check_peer,
                  on_peer_checked);
}

/* For a console that is not reading, events only set a bit for each topic. */
static void
on_timer(uv_timer_t *timer)
{
    mce_admin_t *admin = timer->data;
    bool behind = false;
    connection_t *c;

    LIST_FOREACH (c, &admin->connections, link) {
        c->untold |= c->subscribed ? admin->changed : 0;

        if (c->untold != 0 && mce_channel_backlog(c->channel) == 0) {
            send_number(c, "event", "topics", c->untold);
            c->untold = 0;
        }

        behind |= c->untold != 0;
    }

    admin->changed = 0;

    if (behind) {
        uv_timer_start(timer, on_timer, EVENT_DELAY_MS, 0);
    }
}

/* It only sets a bit; consoles are told a moment later. */
static void
on_event(void *data, unsigned topic)
{
    mce_admin_t *admin = data;

    if (admin->subscriber_count == 0) {
        return;
    }

    admin->changed |= topic;

    if (!uv_is_active((uv_handle_t *) &admin->timer)) {
        uv_timer_start(&admin->timer, on_timer, EVENT_DELAY_MS, 0);
    }
}

mce_admin_t *
mce_admin_open(const mce_admin_parts_t *parts, mce_err_t *err)
{
    mce_context_t *context = parts->context;
    mce_admin_t *admin = calloc(1, sizeof(*admin));

    if (admin == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    admin->context = context;
    admin->parts = parts;

    if (context->admin_only) {
        on_accepted(admin, STDIN_FILENO, &(struct ucred){.uid = geteuid()});

    } else {
        admin->listener =
            mce_listener_open(context->loop, context->paths.admin_socket,
                              on_accepted, admin, err);

        if (admin->listener == NULL) {
            free(admin);
            return NULL;
        }

        mce_admin_take_spool(parts);
    }

    uv_timer_init(context->loop, &admin->timer);
    admin->timer.data = admin;
    admin->subscriber = (mce_subscriber_t){
        .events = MCE_TOPICS, .notify = on_event, .data = admin};
    mce_subscribe(context, &admin->subscriber);

    return admin;
}

static void
on_closed(uv_handle_t *timer)
{
    free(timer->data);
}

void
mce_admin_close(mce_admin_t *admin)
{
    mce_unsubscribe(&admin->subscriber);

    if (admin->listener != NULL) {
        mce_listener_close(admin->listener);
    }

    while (!LIST_EMPTY(&admin->connections)) {
        connection_t *connection = LIST_FIRST(&admin->connections);

        if (connection->channel != NULL) {
            drop(connection, true);

        } else {
            LIST_REMOVE(connection, link);
            connection->admin = NULL;
        }
    }

    uv_close((uv_handle_t *) &admin->timer, on_closed);
}
