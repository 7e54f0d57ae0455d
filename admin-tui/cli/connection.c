/* mce connection: the credentials that callers have of their own. */

#include "cli/remote.h"

#define VALUE_MAX_BYTES (64 * 1024)

static mce_exit_t
run_list(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, "connection.list", "text");

    return mce_remote_list(call, &request, &mce_connection_listing);
}

static mce_exit_t
send_change(const mce_invocation_t *call, mce_str_t value)
{
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, call->command->operation, "server");

    if (call->operand_count > 1) {
        mce_json_put_text(&request, "name", call->operands[1]);
    }

    return mce_remote_change(call, &request, value);
}

static mce_exit_t
run_set(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t value = MCE_BUF_SECRET(VALUE_MAX_BYTES);
    mce_err_t err;

    return mce_secret_read(&value, &err) == MCE_OK
               ? send_change(call, mce_buf_str(&value))
               : mce_command_fail(&err);
}

static mce_exit_t
run_change(const mce_invocation_t *call)
{
    return send_change(call, MCE_STR_EMPTY);
}

const mce_command_t mce_connection_commands[] = {
    {
        .name = "connection list",
        .operands = "[TEXT]",
        .summary = "list who has a credential of their own, latest first",
        .help = "TEXT is looked for in each name, id and server.",
        .options = (const mce_option_t[]){MCE_JSON_OPTION, {0}},
        .run = run_list,
    },
    {
        .name = "connection set",
        .operands = "SERVER [KEY]",
        .summary = "give a key its own API token, from standard input",
        .help = "Without KEY, the token is your own, for \"mce run\".",
        .run = run_set,
        .operation = "connection.set",
    },
    {
        .name = "connection remove",
        .operands = "SERVER [NAME]",
        .summary = "forget a person's or a key's credential",
        .help =
            "NAME is a name or an id from \"mce connection list\". Without it, your own goes.",
        .run = run_change,
        .operation = "connection.remove",
    },
    {
        .name = "connection rotate",
        .summary = "encrypt all connections under a new key",
        .run = run_change,
        .slow = true,
        .operation = "connection.rotate",
    },
    {0},
};
