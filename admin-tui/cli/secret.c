/* mce secret: the variables that servers take their credentials from. */

#include <string.h>
#include <termios.h>
#include <unistd.h>

#include "base/text.h"
#include "base/utf8.h"
#include "cli/remote.h"

#define VALUE_MAX_BYTES (1 << 20)

/* One line, without echo.  Ctrl-C ends it, or the echo would stay off. */
static int
read_hidden(mce_buf_t *value, const struct termios *saved, mce_err_t *err)
{
    struct termios quiet = *saved;
    bool interrupted = false;
    char c = '\0';

    quiet.c_lflag &= ~(tcflag_t) (ECHO | ISIG | ICANON);
    quiet.c_cc[VMIN] = 1;
    quiet.c_cc[VTIME] = 0;

    if (tcsetattr(STDIN_FILENO, TCSAFLUSH, &quiet) == -1) {
        return mce_fail_errno(err, "hide the input");
    }

    (void) mce_fd_write_all(STDERR_FILENO, MCE_STR("Value (hidden): "), err);

    while (!interrupted && read(STDIN_FILENO, &c, 1) == 1 && c != '\n') {
        cc_t key = (cc_t) c;

        interrupted = key == saved->c_cc[VINTR] || key == saved->c_cc[VEOF];

        if (key == saved->c_cc[VERASE]) {
            size_t len = value->len - (value->len > 0);

            mce_buf_truncate(value, mce_utf8_head(mce_buf_str(value), len).len);

        } else if (key == saved->c_cc[VKILL]) {
            mce_buf_truncate(value, 0);

        } else {
            mce_buf_putc(value, c);
        }
    }

    (void) tcsetattr(STDIN_FILENO, TCSAFLUSH, saved);
    (void) mce_fd_write_all(STDERR_FILENO, MCE_STR("\n"), err);

    return c == '\n' ? mce_buf_check(value, "the value", err)
                     : mce_fail(err, MCE_E_VALIDATION, "nothing was set");
}

int
mce_secret_read(mce_buf_t *value, mce_err_t *err)
{
    struct termios terminal;

    if (tcgetattr(STDIN_FILENO, &terminal) == 0) {
        return read_hidden(value, &terminal, err);
    }

    if (mce_fd_read_all(STDIN_FILENO, value, err) != MCE_OK
        || mce_text_normalize(value, err) != MCE_OK)
    {
        /* The reader's own message would quote a byte of the secret. */
        return mce_fail(err, MCE_E_VALIDATION,
                        "standard input must be text of at most %d bytes",
                        VALUE_MAX_BYTES);
    }

    mce_buf_truncate(value, mce_str_strip(mce_buf_str(value), '\n').len);

    return MCE_OK;
}

static mce_exit_t
run_set(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t value = MCE_BUF_SECRET(VALUE_MAX_BYTES);
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, "secret.set", "name");
    mce_err_t err;

    if (call->operand_count > 1 || strchr(call->operands[0], '=') != NULL) {
        return mce_command_usage(call,
                                 "give the value on standard input; other "
                                 "users can read a command's arguments");
    }

    if (mce_secret_read(&value, &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    return mce_remote_change(call, &request, mce_buf_str(&value));
}

const mce_command_t mce_secret_commands[] = {
    {
        .name = "secret list",
        .summary =
            "list the credentials that servers use, without their values",
        .options = (const mce_option_t[]){MCE_JSON_OPTION, {0}},
        .run = mce_remote_act,
        .operation = "secret.list",
        .listing = &mce_secret_listing,
    },

    {
        .name = "secret set",
        .operands = "NAME",
        .summary = "set or rotate a credential, from standard input",
        .help =
            "On a terminal the value is asked for, and hidden. Line ends after\n"
            "it are dropped. It is kept in .env, and applies to the next call.",
        .run = run_set,
        .takes_surplus = true,
    },
    {
        .name = "secret remove",
        .operands = "NAME",
        .summary = "remove a credential from .env",
        .run = mce_remote_act,
        .operation = "secret.remove",
        .operand_key = "name",
    },
    {0},
};
