/* mce stdio */

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cli/bridge.h"
#include "cli/local.h"
#include "cli/stack.h"
#include "net/url.h"

#define READ_BYTES    65536
#define MAX_IN_FLIGHT 256
#define KEY_MAX_BYTES 4096
#define START_MS      20000 /* clients give up on a server after 30 s or 60 */

typedef struct {
    mce_bridge_t bridge;
    mce_stack_t *stack; /* NULL with --url */
    mce_buf_t input;
    size_t scanned; /* this much of "input" holds no newline */
    bool skipping;  /* the rest of a line that is too long */
    bool ended;
} session_t;

static const char *
option_or_variable(const mce_invocation_t *call, const char *option,
                   const char *variable)
{
    const char *value = mce_option(call, option);

    value = value != NULL ? value : getenv(variable);

    return value != NULL ? value : "";
}

static int
read_key(const mce_invocation_t *call, mce_buf_t *key, mce_err_t *err)
{
    const char *file = option_or_variable(call, "key-file", "MCE_KEY_FILE");

    if (file[0] == '\0') {
        mce_buf_append(key, mce_str(getenv("MCE_KEY")));

    } else if (mce_file_read_text(file, key, err) != MCE_OK) {
        return mce_wrap(err, "read the key");
    }

    mce_str_t text = mce_str_trim(mce_buf_str(key));
    bool valid = !key->failed && (text.len > 0 || file[0] == '\0');

    for (size_t i = 0; i < text.len; i++) {
        valid = valid && text.data[i] > ' ' && text.data[i] <= '~';
    }

    if (!valid) {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "%s should hold just a key, as \"mce key add\" printed it",
            file[0] != '\0' ? file : "MCE_KEY");
    }

    mce_buf_consume(key, text.len > 0 ? (size_t) (text.data - key->data) : 0);
    mce_buf_truncate(key, text.len);

    return MCE_OK;
}

static void
read_input(session_t *s)
{
    if (s->input.len + READ_BYTES > s->input.max_bytes) {
        if (!s->skipping) {
            mce_bridge_refuse(&s->bridge, "the message is over 64 MiB");
        }

        mce_buf_truncate(&s->input, 0);
        s->scanned = 0;
        s->skipping = true;
    }

    char *dest = mce_buf_reserve(&s->input, READ_BYTES);
    ssize_t n = dest != NULL ? read(STDIN_FILENO, dest, READ_BYTES) : 0;

    if (n > 0) {
        mce_buf_commit(&s->input, (size_t) n);

    } else if (n == 0 || (errno != EINTR && errno != EAGAIN)) {
        mce_buf_putc(&s->input, '\n');
        s->ended = true;
    }
}

static void
send_lines(session_t *s)
{
    mce_str_t rest = mce_buf_str(&s->input);

    while (s->bridge.exchange_count < MAX_IN_FLIGHT) {
        size_t end =
            mce_str_find_char(mce_str_slice(rest, s->scanned, rest.len), '\n');

        if (end == MCE_NOT_FOUND) {
            s->scanned = rest.len;
            break;
        }

        mce_str_t line = mce_str_trim(mce_str_slice(rest, 0, s->scanned + end));

        if (line.len > 0 && !s->skipping) {
            mce_bridge_send(&s->bridge, line);
        }

        rest = mce_str_slice(rest, s->scanned + end + 1, rest.len);
        s->scanned = 0;
        s->skipping = false;
    }

    mce_buf_consume(&s->input, s->input.len - rest.len);
}

/* Serve even if the start is slow, so that the client is told the reason. */
static int
await_stack(mce_stack_t *stack, mce_err_t *err)
{
    return mce_stack_wait_ready(stack, START_MS, err) == MCE_ERROR ? MCE_ERROR
                                                                   : MCE_OK;
}

/* A helper that we shared with another "mce stdio" ends when that one does. */
static int
tend_stack(mce_stack_t *stack, mce_err_t *err)
{
    bool had_helper = stack->helper > 0;

    if (mce_stack_wait(stack, 0, err) != MCE_OK
        || (!had_helper && !stack->stopping
            && mce_stack_start_helper(stack, err) != MCE_OK))
    {
        return MCE_ERROR;
    }

    if (had_helper || stack->helper <= 0) {
        return MCE_OK;
    }

    return await_stack(stack, err);
}

/* At the end of the input, the requests in flight are still answered. */
static int
pump(session_t *s, mce_err_t *err)
{
    mce_bridge_t *bridge = &s->bridge;

    while (!bridge->output_closed && (!s->ended || bridge->exchange_count > 0)
           && !(s->stack != NULL && s->stack->stopping))
    {
        bool reading = !s->ended && bridge->exchange_count < MAX_IN_FLIGHT;
        struct pollfd input = {reading ? STDIN_FILENO : -1, POLLIN, 0};
        struct curl_waitfd others[] = {
            {input.fd, CURL_WAIT_POLLIN, 0},
            {s->stack != NULL ? s->stack->signals : -1, CURL_WAIT_POLLIN, 0},
        };

        mce_bridge_poll(bridge, others, MCE_COUNT(others));

        /* Poll it ourselves, since libcurl does not report a hang-up. */
        bool readable = poll(&input, 1, 0) > 0;

        if (s->stack != NULL && (readable || others[1].revents != 0)
            && tend_stack(s->stack, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

        if (readable) {
            read_input(s);
        }

        send_lines(s);
    }

    return MCE_OK;
}

static int
serve(session_t *s, mce_err_t *err)
{
    if (s->stack != NULL) {
        if (mce_stack_start(s->stack, err) != MCE_OK
            || await_stack(s->stack, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

        s->bridge.socket = s->stack->socket;
    }

    return mce_bridge_open(&s->bridge, err) == MCE_OK ? pump(s, err)
                                                      : MCE_ERROR;
}

static mce_exit_t
run(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t key = MCE_BUF_SECRET(KEY_MAX_BYTES);
    const char *url = option_or_variable(call, "url", "MCE_URL");
    const char *ca_file = mce_option(call, "ca-file");
    bool private = url[0] == '\0';
    mce_url_t address;
    mce_err_t err;

    url = private ? "http://localhost/mcp" : url;

    if (mce_url_parse(&address, mce_str(url), call->arena, &err) != MCE_OK) {
        return mce_command_usage(call, "the URL must be such as "
                                       "https://mcp.example.com/mcp");
    }

    if (read_key(call, &key, &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    if (key.len > 0 && !address.tls && !mce_url_is_loopback(&address)) {
        mce_say(stderr, "mce: warning: the key is sent unencrypted; use https");
    }

    mce_stack_t stack = {
        .paths = &call->paths, .shares_helper = true, .port = -1};
    session_t session = {
        .bridge = {.url = url,
                   .address = address,
                   .key = mce_buf_str(&key).data,
                   .ca_file = ca_file != NULL ? ca_file : ""},
        .stack = private ? &stack : NULL,
        .input = MCE_BUF(MCE_BRIDGE_MAX_MESSAGE_BYTES),
    };

    (void) signal(SIGPIPE, SIG_IGN);

    int rc = serve(&session, &err);

    mce_bridge_close(&session.bridge);
    mce_buf_free(&session.input);

    if (session.stack != NULL) {
        mce_stack_stop(&stack);
    }

    return rc == MCE_OK ? MCE_EXIT_OK : mce_command_fail(&err);
}

const mce_command_t mce_command_stdio = {
    .name = "stdio",
    .summary = "speak MCP on standard input and output, for desktop clients",
    .help =
        "With a URL it is a bridge to that server. Without one it serves the "
        "folder from a private nginx and helper, which open no port. The key "
        "comes from $MCE_KEY or from a file; a private server needs none "
        "until the first \"mce key add\".",
    .options =
        (const mce_option_t[]){
            {"url", "URL", "the server's endpoint (default: $MCE_URL)"},
            {"key-file", "FILE",
             "a file that holds the key (default: $MCE_KEY_FILE)"},
            {"ca-file", "FILE", "the CA that signed the server's certificate"},
            {0},
        },
    .run = run,
};
