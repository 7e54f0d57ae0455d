#include "helper/broker/mcp/sessions.h"

#include <stdlib.h>

#include "base/clock.h"

#define MAX_SESSIONS    4096
#define MAX_TRANSPORTS  4
#define ABOUT_MAX_BYTES (256 << 10)

struct mce_mcp_sessions_s {
    LIST_HEAD(, mce_mcp_session_s) all;
    mce_subscriber_t subscriber;
    mce_mcp_transports_t transports;
    void *shared[MAX_TRANSPORTS];
};

static void
close_session(mce_mcp_session_t *session)
{
    if (session->own != NULL) {
        session->transport->close(session);
    }

    LIST_REMOVE(session, link);
    mce_buf_free(&session->about);
    free(session);
}

static bool
is_configured(const mce_mcp_session_t *session)
{
    const mce_config_t *config = &session->context->generation->config;

    for (size_t i = 0; i < config->server_count; i++) {
        if (mce_str_hash(mce_str(config->servers[i].module)) == session->server)
        {
            return true;
        }
    }

    return false;
}

static void
on_event(void *data, unsigned event)
{
    mce_mcp_sessions_t *sessions = data;
    mce_mcp_session_t *session = LIST_FIRST(&sessions->all);
    int64_t now_ms = mce_clock_steady_ms();

    for (mce_mcp_session_t *next; session != NULL; session = next) {
        next = LIST_NEXT(session, link);
        session->retired |=
            event == MCE_EVENT_RELOAD && !is_configured(session);

        if (LIST_EMPTY(&session->calls)
            && (session->retired
                || now_ms - session->used_ms > session->transport->idle_ms))
        {
            close_session(session);
        }
    }
}

static mce_mcp_sessions_t *
open_sessions(const mce_mcp_call_t *call)
{
    mce_mcp_sessions_t *sessions = *call->delivery->shared;

    if (sessions == NULL && (sessions = calloc(1, sizeof(*sessions))) != NULL) {
        sessions->transports = call->transports;
        sessions->subscriber =
            (mce_subscriber_t){.events = MCE_EVENT_TICK | MCE_EVENT_RELOAD,
                               .notify = on_event,
                               .data = sessions};
        mce_subscribe(call->delivery->context, &sessions->subscriber);
        *call->delivery->shared = sessions;
    }

    return sessions;
}

/* A server that the operator has changed gets new sessions. */
static bool
make_key(char key[MCE_HASH_TEXT_SIZE], const mce_delivery_t *delivery,
         const mce_mcp_transport_t *transport)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(64 * MCE_CONFIG_MAX_BYTES);
    const mce_server_t *server = delivery->options.server;
    bool shared = transport->is_shared != NULL && transport->is_shared(server);

    mce_json_put_text(&text, NULL, shared ? "" : delivery->caller->id);
    mce_json_put_bool(&text, NULL, delivery->describes);
    mce_json_put_text(&text, NULL, server->module);
    mce_json_put_text(&text, NULL, server->base_url);
    mce_json_put_text(&text, NULL, server->auth.value);
    mce_json_put_text(&text, NULL, server->image);
    mce_json_put_texts(&text, NULL, server->command);
    mce_json_put_texts(&text, NULL, server->env);
    mce_json_put_text(&text, NULL, server->network);

    for (size_t i = 0; i < server->mount_count; i++) {
        mce_json_put_text(&text, NULL, server->mounts[i].source);
        mce_json_put_text(&text, NULL, server->mounts[i].target);
        mce_json_put_bool(&text, NULL, server->mounts[i].writable);
    }

    mce_sha256_text(key, mce_buf_str(&text));

    return !text.failed;
}

static mce_mcp_session_t *
find_session(mce_mcp_sessions_t *sessions, const char *key, bool fresh)
{
    mce_mcp_session_t *session;

    LIST_FOREACH (session, &sessions->all, link) {
        if (!session->retired && strcmp(session->key, key) == 0) {
            session->retired = fresh;
            return fresh ? NULL : session;
        }
    }

    return NULL;
}

/*
 * At the limit for a server, or for all if that is 0, the session that has been
 * idle longest gives way.
 */
static int
make_way(mce_mcp_sessions_t *sessions, uint64_t server, size_t limit,
         mce_err_t *err)
{
    mce_mcp_session_t *oldest = NULL;
    mce_mcp_session_t *session;
    size_t count = 0;

    LIST_FOREACH (session, &sessions->all, link) {
        if (server != 0 && session->server != server) {
            continue;
        }

        count++;

        if (LIST_EMPTY(&session->calls)
            && (oldest == NULL || session->retired
                || (!oldest->retired && session->used_ms < oldest->used_ms)))
        {
            oldest = session;
        }
    }

    if (count >= limit && oldest == NULL) {
        return mce_fail(err, MCE_E_LIMIT,
                        "%zu sessions with %s are in use; try again later",
                        limit, server != 0 ? "this server" : "MCP servers");
    }

    if (count >= limit) {
        close_session(oldest);
    }

    return MCE_OK;
}

int
mce_mcp_join(mce_mcp_call_t *call, bool fresh, mce_err_t *err)
{
    mce_mcp_sessions_t *sessions = open_sessions(call);
    const mce_delivery_t *delivery = call->delivery;
    char key[MCE_HASH_TEXT_SIZE];
    size_t row = 0;

    while (call->transports[row] != NULL
           && !call->transports[row]->serves(delivery->options.server))
    {
        row++;
    }

    if (call->transports[row] == NULL || row >= MAX_TRANSPORTS) {
        return mce_fail(
            err, MCE_E_DENIED,
            "this version of MCE cannot reach that kind of MCP server");
    }

    if (sessions == NULL || !make_key(key, delivery, call->transports[row])) {
        return mce_fail_memory(err);
    }

    mce_mcp_session_t *session = find_session(sessions, key, fresh);

    if (session == NULL) {
        uint64_t server =
            mce_str_hash(mce_str(delivery->options.server->module));
        size_t limit = call->transports[row]->max_sessions;

        if ((limit > 0 && make_way(sessions, server, limit, err) != MCE_OK)
            || make_way(sessions, 0, MAX_SESSIONS, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

        if ((session = malloc(sizeof(*session))) == NULL) {
            return mce_fail_memory(err);
        }

        *session = (mce_mcp_session_t){
            .context = delivery->context,
            .shared = &sessions->shared[row],
            .about = MCE_BUF(ABOUT_MAX_BYTES),
            .sessions = sessions,
            .server = server,
            .transport = call->transports[row],
        };
        memcpy(session->key, key, sizeof(key));
        LIST_INSERT_HEAD(&sessions->all, session, link);
    }

    call->session = session;
    LIST_INSERT_HEAD(&session->calls, call, link);

    return MCE_OK;
}

void
mce_mcp_sessions_free(mce_mcp_sessions_t *sessions)
{
    mce_mcp_session_t *session = LIST_FIRST(&sessions->all);

    for (mce_mcp_session_t *next; session != NULL; session = next) {
        next = LIST_NEXT(session, link);
        close_session(session);
    }

    for (size_t i = 0; i < MAX_TRANSPORTS; i++) {
        if (sessions->shared[i] != NULL) {
            sessions->transports[i]->stop(sessions->shared[i]);
        }
    }

    mce_unsubscribe(&sessions->subscriber);
    free(sessions);
}
