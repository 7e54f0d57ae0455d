/* mce run: a script goes the way of an agent's, through guard and sandbox. */

#include <string.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/text.h"
#include "cli/local.h"
#include "cli/remote.h"
#include "guard/guard.h"
#include "state/keys.h"

#define SCRIPT_MAX_BYTES (8 << 20)
#define GUARD_BUDGET_MS  2000

/* The helper limits the script's time, and each wait for an admin. */
#define WAIT_MS (INT64_MAX / 2)

typedef struct {
    const mce_invocation_t *call;
    char id[MCE_ID_TEXT_SIZE]; /* of the execution, once it has begun */
} run_t;

static int
read_script(mce_buf_t *code, const char *path, mce_err_t *err)
{
    if (strcmp(path, "-") != 0) {
        return mce_file_read_text(path, code, err);
    }

    if (mce_fd_read_all(STDIN_FILENO, code, err) != MCE_OK
        || mce_text_normalize(code, err) != MCE_OK)
    {
        return mce_wrap(err, "standard input");
    }

    return MCE_OK;
}

/* Begins "run", or else "run.refused", so that a refusal is audited too. */
static int
begin_guarded(mce_buf_t *request, const mce_invocation_t *call, mce_str_t code,
              mce_err_t *err)
{
    mce_view_t *view = mce_view_open(&call->paths, err);
    mce_auto_buf mce_buf_t servers = MCE_BUF(MCE_GUARD_SERVERS_MAX_BYTES);
    mce_err_t refusal;

    if (view == NULL) {
        return MCE_ERROR;
    }

    bool passed = mce_guard_check(code, view, MCE_STR(MCE_FULL_SCOPE),
                                  GUARD_BUDGET_MS, &servers, &refusal)
                  == MCE_OK;

    mce_view_release(view);
    *request = mce_request_begin(passed ? "run" : "run.refused");
    mce_json_put_str(request, "imports", mce_buf_str(&servers));

    if (!passed) {
        mce_json_put_text(request, "error_type", mce_code_name(refusal.code));
        mce_json_put_text(request, "error", refusal.message);
    }

    return MCE_OK;
}

static mce_exit_t
print_outcome(const mce_invocation_t *call, mce_json_t result)
{
    mce_auto_document mce_document_t text = MCE_DOCUMENT(MCE_ANSWER_MAX_BYTES);
    mce_json_t data = mce_json_get(
        result, mce_option(call, "dry-run") != NULL ? "plan" : "data");
    mce_err_t err;

    mce_print_prepare();
    mce_document_add(&text, MCE_TONE_PLAIN,
                     mce_json_get_str(result, "prints", call->arena));
    mce_document_break(&text);
    (void) mce_fd_write_all(STDERR_FILENO, mce_buf_str(&text.text), &err);

    mce_json_each (warning, mce_json_get(result, "warnings")) {
        mce_print_note("warning: ", warning);
    }

    if (!mce_json_get_bool(result, "success")) {
        mce_str_t type = mce_json_get_str(result, "error_type", call->arena);

        mce_print_note(mce_arena_printf(call->arena, "%s: ", type.data).data,
                       mce_json_get(result, "error"));
    }

    return mce_json_is_unset(data) ? MCE_EXIT_OK : mce_print_json(data);
}

/* False unless the option is left out or is a JSON object. */
static bool
put_object(mce_buf_t *members, const mce_invocation_t *call, const char *option)
{
    const char *given = mce_option(call, option);
    mce_json_t object;
    mce_err_t err;

    if (given == NULL) {
        return true;
    }

    if (mce_json_parse(mce_str(given), &object, &err) != MCE_OK) {
        return false;
    }

    mce_json_put_compact(members, option, object);

    return mce_json_type(object) == MCE_JSON_OBJECT;
}

static mce_exit_t
put_options(mce_buf_t *members, const mce_invocation_t *call)
{
    const char *description = mce_option(call, "description");
    const char *timeout = mce_option(call, "timeout");
    const char *resume = mce_option(call, "resume");
    int64_t seconds = 0;

    if (!put_object(members, call, "params")) {
        return mce_command_usage(
            call, "--params takes a JSON object, such as {\"city\": \"Oslo\"}");
    }

    if (!put_object(members, call, "settle")) {
        return mce_command_usage(
            call, "--settle takes a JSON object, such as {\"7\": \"sent\"}");
    }

    if (timeout != NULL
        && (!mce_str_to_int(mce_str(timeout), &seconds) || seconds < 1))
    {
        return mce_command_usage(call, "--timeout takes a number of seconds");
    }

    /* An unset variable in a shell must not lead to every write again. */
    if (resume != NULL && resume[0] == '\0') {
        return mce_command_usage(call, "--resume takes an execution's id");
    }

    mce_json_put_text(members, "description",
                      description != NULL ? description : call->operands[0]);
    mce_json_put_bool(members, "whole_value", mce_option(call, "json") == NULL);
    mce_json_put_bool(members, "dry_run", mce_option(call, "dry-run") != NULL);
    mce_json_put_int(members, "timeout_seconds", seconds);
    mce_remote_put_option(members, "resume", call, "resume");

    return MCE_EXIT_OK;
}

static void
on_progress(void *data, mce_json_t head)
{
    run_t *run = data;
    mce_json_t message = mce_json_get(head, "message");

    mce_str_copy(run->id, sizeof(run->id),
                 mce_json_get_str(head, "execution_id", run->call->arena));

    if (!mce_json_is(message, "")) {
        mce_print_note("", message);

    } else if (mce_option(run->call, "timeout") != NULL) {
        mce_say(
            stderr,
            "mce: waiting for the script; \"mce ps %s\" shows how far it is",
            run->id);
    }
}

/* The result lasts as long as the client. */
static int
await_result(mce_client_t *client, const mce_invocation_t *call,
             mce_buf_t *request, mce_str_t code, mce_json_t *result,
             mce_err_t *err)
{
    run_t run = {.call = call};

    if (mce_client_open(client, &call->paths, err) != MCE_OK) {
        return MCE_ERROR;
    }

    client->progress = on_progress;
    client->data = &run;

    int rc = mce_client_call(client, request, code, WAIT_MS, result, err);

    client->progress = NULL;
    client->data = NULL;

    if (rc != MCE_OK && run.id[0] != '\0') {
        mce_say(stderr,
                "mce: the script may have written; to go on without "
                "repeating a write, run it with --resume %s",
                run.id);
    }

    return rc;
}

static mce_exit_t
run_script(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t code = MCE_BUF(SCRIPT_MAX_BYTES);
    mce_auto_buf mce_buf_t members = MCE_BUF(SCRIPT_MAX_BYTES);
    mce_auto_buf mce_buf_t request = {0};
    mce_auto_client mce_client_t client = MCE_CLIENT;
    mce_exit_t usage = put_options(&members, call);
    mce_json_t result;
    mce_err_t err;

    if (usage != MCE_EXIT_OK) {
        return usage;
    }

    if (mce_buf_check(&members, "the options", &err) != MCE_OK
        || read_script(&code, call->operands[0], &err) != MCE_OK
        || begin_guarded(&request, call, mce_buf_str(&code), &err) != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_json_put_raw(&request, NULL, mce_buf_str(&members));

    if (await_result(&client, call, &request, mce_buf_str(&code), &result, &err)
        != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_exit_t printed = mce_option(call, "json") != NULL
                             ? mce_print_json(result)
                             : print_outcome(call, result);

    if (mce_run_save_files(call, result, &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    if (mce_json_get_bool(result, "success")) {
        return printed;
    }

    return mce_json_is(mce_json_get(result, "error_type"), "unavailable")
               ? MCE_EXIT_UNAVAILABLE
               : MCE_EXIT_FAILED;
}

const mce_command_t mce_run_commands[] = {
    {
        .name = "run",
        .operands = "FILE",
        .summary = "run a script as an agent would, guard included",
        .help =
            "FILE may be - for standard input. The script's value goes to\n"
            "standard output as JSON, and its prints to standard error. It\n"
            "runs as the caller admin:USER, under each server's policy. The\n"
            "command waits to the end, for approvals too.",
        .options =
            (const mce_option_t[]){
                {"params", "JSON", "values for the script's top-level names"},
                {"description", "TEXT", "for the audit trail; by default FILE"},
                {"timeout", "SECONDS", "a longer clock, for waiting on APIs"},
                {"dry-run", NULL,
                 "send no write, and print the plan of writes"},
                {"resume", "ID",
                 "repeat no write that this execution finished"},
                {"settle", "JSON", "which of its doubtful writes were sent"},
                {"files", "FOLDER",
                 "for the files that it attaches; by default mce-files"},
                {"json", NULL,
                 "print the whole result object, as an agent gets it"},
                {0},
            },
        .run = run_script,
    },
    {0},
};
