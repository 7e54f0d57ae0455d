/* mce run: a script goes the way of an agent's, through guard and sandbox. */

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/remote.h"
#include "guard/guard.h"
#include "state/keys.h"

#define SCRIPT_MAX_BYTES (8 << 20)
#define GUARD_BUDGET_MS  2000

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
    mce_err_t refusal;

    if (view == NULL) {
        return MCE_ERROR;
    }

    bool passed = mce_guard_check(code, view, MCE_STR(MCE_FULL_SCOPE),
                                  GUARD_BUDGET_MS, &refusal)
                  == MCE_OK;

    mce_view_release(view);
    *request = mce_request_begin(passed ? "run" : "run.refused");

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
    mce_json_iter_t warnings = mce_json_iter(mce_json_get(result, "warnings"));
    mce_json_t data = mce_json_get(result, "data");
    mce_json_t warning;
    mce_err_t err;

    mce_print_prepare();
    mce_document_add(&text, MCE_TONE_PLAIN,
                     mce_json_str(mce_json_get(result, "prints"), call->arena));
    mce_document_break(&text);
    (void) mce_fd_write_all(STDERR_FILENO, mce_buf_str(&text.text), &err);

    while (mce_json_next(&warnings, NULL, &warning)) {
        mce_print_note("warning: ", warning);
    }

    if (!mce_json_is_true(mce_json_get(result, "success"))) {
        mce_str_t type =
            mce_json_str(mce_json_get(result, "error_type"), call->arena);

        mce_print_note(mce_arena_printf(call->arena, "%s: ", type.data).data,
                       mce_json_get(result, "error"));
    }

    return mce_json_is_unset(data) ? MCE_EXIT_OK : mce_print_json(data);
}

static mce_exit_t
run_script(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t code = MCE_BUF(SCRIPT_MAX_BYTES);
    mce_auto_buf mce_buf_t request = {0};
    const char *given = mce_option(call, "params");
    const char *description = mce_option(call, "description");
    mce_json_t params = {0};
    mce_json_t result;
    mce_err_t err;

    if (given != NULL
        && (mce_json_parse(mce_str(given), &params, &err) != MCE_OK
            || mce_json_type(params) != MCE_JSON_OBJECT))
    {
        return mce_command_usage(
            call, "--params takes a JSON object, such as {\"city\": \"Oslo\"}");
    }

    if (read_script(&code, call->operands[0], &err) != MCE_OK
        || begin_guarded(&request, call, mce_buf_str(&code), &err) != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_json_put_text(&request, "description",
                      description != NULL ? description : call->operands[0]);

    mce_json_put_bool(&request, "whole_value",
                      mce_option(call, "json") == NULL);

    if (given != NULL) {
        mce_json_put_compact(&request, "params", params);
    }

    if (mce_remote_call(call, &request, mce_buf_str(&code), &result, &err)
        != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_exit_t printed = mce_option(call, "json") != NULL
                             ? mce_print_json(result)
                             : print_outcome(call, result);

    if (mce_json_is_true(mce_json_get(result, "success"))) {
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
        .min_operands = 1,
        .max_operands = 1,
        .summary = "run a script as an agent would, guard included",
        .help =
            "FILE may be - for standard input. The script's value goes to\n"
            "standard output as JSON, and its prints to standard error. It\n"
            "runs as the caller admin:USER, under each server's policy.",
        .options =
            (const mce_option_t[]){
                {"params", "JSON", "values for the script's top-level names"},
                {"description", "TEXT", "for the audit trail; by default FILE"},
                {"json", NULL,
                 "print the whole result object, as an agent gets it"},
                {0},
            },
        .run = run_script,
        .slow = true,
    },
    {0},
};
