#include "helper/broker/mcp/stdio.h"

#include <stdlib.h>

#include "helper/backend/backend.h"

#define IDLE_MS           (5 * 60 * 1000)
#define SILENCE_MS        10000
#define MAX_PROGRAMS      16
#define MAX_BACKLOG_BYTES (64 << 20)

/* Of logs and notices, between one message of ours and the next. */
#define MAX_CHATTER_BYTES (16 << 20)

typedef struct {
    mce_sandbox_t *sandbox; /* NULL once it has gone */
    mce_fault_t fault;      /* why it has */
    mce_buf_t line;
    size_t allowance; /* of output, before it counts as a flood */
} program_t;

static void
on_gone(void *data, const mce_err_t *why)
{
    mce_mcp_session_t *session = data;
    program_t *program = session->own;

    program->fault = (mce_fault_t){.kind = "transport", .err = *why};
    mce_sandbox_destroy(program->sandbox);
    program->sandbox = NULL;
    mce_mcp_lose(session, &program->fault);
}

static void
on_output(void *data, mce_str_t bytes, bool is_stderr)
{
    mce_mcp_session_t *session = data;
    program_t *program = session->own;
    mce_err_t err;

    if (bytes.len > program->allowance) {
        mce_err_set(&err, MCE_E_LIMIT,
                    "its program was stopped for flooding its output");
        on_gone(session, &err);
        return;
    }

    program->allowance -= bytes.len;

    while (!is_stderr && bytes.len > 0 && program->sandbox != NULL) {
        mce_str_t part = mce_str_before(bytes, '\n');

        mce_buf_append(&program->line, part);

        if (mce_buf_check(&program->line,
                          "a response (MCE_MAX_RESPONSE_SIZE_BYTES)", &err)
            != MCE_OK)
        {
            on_gone(session, &err);

        } else if (part.len < bytes.len) {
            mce_mcp_receive(session, NULL, mce_buf_str(&program->line));
            mce_buf_free(&program->line);
        }

        bytes = mce_str_slice(bytes, part.len + 1, bytes.len);
    }
}

static void
tell(mce_mcp_session_t *session, mce_mcp_call_t *call, mce_str_t message)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(message.len + 1);
    program_t *program = session->own;
    mce_err_t err;

    (void) call;

    if (program == NULL || program->sandbox == NULL) {
        return;
    }

    if (mce_sandbox_backlog(program->sandbox) > MAX_BACKLOG_BYTES) {
        mce_err_set(&err, MCE_E_UNAVAILABLE,
                    "its program was stopped for not reading its input");
        on_gone(session, &err);
        return;
    }

    mce_buf_append(&line, message);
    mce_buf_putc(&line, '\n');
    mce_sandbox_send(program->sandbox, &line);
}

static int
start(mce_mcp_session_t *session, const mce_delivery_t *delivery,
      mce_err_t *err)
{
    static const mce_sandbox_handler_t handler = {NULL, on_gone, on_output};
    program_t *program = calloc(1, sizeof(*program));

    if (program == NULL) {
        return mce_fail_memory(err);
    }

    session->own = program;
    program->line = MCE_BUF(delivery->options.max_response_bytes);
    program->sandbox = mce_program_start(session->context, delivery->generation,
                                         delivery->options.server, &handler,
                                         session, &program->fault.err);

    return MCE_OK;
}

static int
send_message(mce_mcp_call_t *call, mce_err_t *err)
{
    mce_mcp_session_t *session = call->session;
    const mce_mcp_call_t *each;

    if (session->own == NULL && start(session, call->delivery, err) != MCE_OK) {
        return MCE_ERROR;
    }

    program_t *program = session->own;

    if (program->sandbox == NULL) {
        *err = program->fault.err;
        return MCE_ERROR;
    }

    program->allowance = MAX_CHATTER_BYTES;

    LIST_FOREACH (each, &session->calls, link) {
        program->allowance += each->delivery->options.max_response_bytes;
    }

    call->delivery->exchange->sent = true;
    tell(session, call, mce_buf_str(&call->message));

    if (call->id == 0) {
        mce_mcp_sent(call, NULL);
    }

    return MCE_OK;
}

static void
close_program(mce_mcp_session_t *session)
{
    program_t *program = session->own;

    mce_sandbox_destroy(program->sandbox);
    mce_buf_free(&program->line);
    free(program);
}

static bool
serves(const mce_server_t *server)
{
    return server->command != NULL;
}

static bool
is_shared(const mce_server_t *server)
{
    return server->shared;
}

const mce_mcp_transport_t mce_mcp_stdio = {
    .serves = serves,
    .is_shared = is_shared,
    .send = send_message,
    .tell = tell,
    .close = close_program,
    .idle_ms = IDLE_MS,
    .silence_ms = SILENCE_MS,
    .max_sessions = MAX_PROGRAMS,
};
