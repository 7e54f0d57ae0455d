/* The commands for executions, approvals and the audit trail. */

#include "base/clock.h"
#include "cli/local.h"
#include "cli/remote.h"
#include "state/moment.h"

#define AUDIT_DEFAULT_ROWS 100

static const mce_option_t json_only[] = {MCE_JSON_OPTION, {0}};

/* clang-format off */
#define REASON_OPTION                                                          \
    {"reason", "TEXT", "why; it is audited, and a denied agent is told"}
/* clang-format on */

static mce_exit_t
run_status(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request = mce_request_begin("status");
    mce_json_t status;
    mce_err_t err;

    if (mce_remote_call(call, &request, MCE_STR_EMPTY, &status, &err) != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_exit_t printed = mce_print_report(call, status, mce_report_status);

    return mce_json_get_bool(status, "healthy") ? printed : MCE_EXIT_FAILED;
}

static mce_exit_t
show_execution(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, "execution.show", "id");

    return mce_remote_show(call, &request, mce_report_execution);
}

static mce_exit_t
run_ps(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request = mce_request_begin("execution.list");

    return call->operand_count > 0
               ? show_execution(call)
               : mce_remote_list(call, &request, &mce_execution_listing);
}

static void
report_approval(mce_document_t *document, mce_json_t approval)
{
    mce_document_field(document, "Caller", MCE_TONE_PLAIN,
                       mce_json_get(approval, "caller"));
    mce_document_field(document, "Execution", MCE_TONE_PLAIN,
                       mce_json_get(approval, "execution_id"));
    mce_document_heading(document, "Request");
    mce_report_request(document, approval);
    mce_document_heading(document, "Script");
    mce_report_script(document, approval);
}

static mce_exit_t
run_approvals(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, "approval.list", "id");

    mce_remote_put_option(&request, "caller", call, "caller");
    mce_remote_put_option(&request, "server", call, "server");
    mce_json_put_bool(&request, "full", mce_option(call, "json") != NULL);

    return call->operand_count > 0
               ? mce_remote_show(call, &request, report_approval)
               : mce_remote_list(call, &request, &mce_approval_listing);
}

/* One that fails does not hold up the others. */
static mce_exit_t
run_decision(const mce_invocation_t *call)
{
    mce_exit_t status = MCE_EXIT_OK;

    for (size_t i = 0; i < call->operand_count; i++) {
        mce_auto_buf mce_buf_t request =
            mce_request_begin(call->command->operation);

        mce_json_put_text(&request, "id", call->operands[i]);
        mce_json_put_bool(&request, "rest", mce_option(call, "rest") != NULL);
        mce_remote_put_option(&request, "reason", call, "reason");

        mce_exit_t outcome = mce_remote_change(call, &request, MCE_STR_EMPTY);

        if (outcome == MCE_EXIT_UNAVAILABLE || outcome == MCE_EXIT_DENIED) {
            return outcome;
        }

        status = status != MCE_EXIT_OK ? status : outcome;
    }

    return status;
}

typedef struct {
    int64_t rows_left;
    int64_t since_ms;
    int64_t before_seq;
} audit_cursor_t;

/* Appends one page of rows, and moves the cursor past them. */
static int
fetch_page(mce_buf_t *rows, mce_client_t *client, const mce_invocation_t *call,
           audit_cursor_t *cursor, mce_err_t *err)
{
    static const char *const filters[] = {"caller", "server", "verdict",
                                          "text"};
    mce_auto_buf mce_buf_t request = mce_request_begin("audit.list");
    mce_json_t page;

    for (size_t i = 0; i < MCE_COUNT(filters); i++) {
        mce_remote_put_option(&request, filters[i], call, filters[i]);
    }

    mce_json_put_bool(&request, "full", mce_option(call, "json") != NULL);
    mce_json_put_int(&request, "since_ms", cursor->since_ms);
    mce_json_put_int(&request, "before_seq", cursor->before_seq);
    mce_json_put_int(&request, "limit",
                     MCE_MIN(cursor->rows_left, MCE_ADMIN_PAGE_ROWS));

    if (mce_client_call(client, &request, MCE_STR_EMPTY, MCE_REMOTE_TIMEOUT_MS,
                        &page, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (mce_json_count(page) == 0) {
        cursor->rows_left = 0;
    }

    mce_json_each (row, page) {
        cursor->rows_left--;
        mce_json_put_raw(rows, NULL, row.raw);
        cursor->before_seq = mce_json_int(mce_json_get(row, "seq"), 1);
    }

    if (rows->failed) {
        return mce_fail(
            err, MCE_E_LIMIT,
            "that is over 1 GiB; narrow it with --limit or --since");
    }

    return MCE_OK;
}

static mce_exit_t
run_audit(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t rows = MCE_BUF(MCE_ANSWER_MAX_BYTES);
    mce_auto_client mce_client_t client = MCE_CLIENT;
    const char *limit = mce_option(call, "limit");
    const char *since = mce_option(call, "since");
    bool json = mce_option(call, "json") != NULL;
    audit_cursor_t cursor = {json ? INT64_MAX : AUDIT_DEFAULT_ROWS, 0, 0};
    mce_err_t err;

    if (call->operand_count > 0) {
        return show_execution(call);
    }

    if (limit != NULL
        && (!mce_str_to_int(mce_str(limit), &cursor.rows_left)
            || cursor.rows_left < 1))
    {
        return mce_command_usage(call, "--limit takes a number above 0");
    }

    if (since != NULL
        && mce_moment_parse(&cursor.since_ms, mce_str(since),
                            mce_clock_wall_ms(), -1, &err)
               != MCE_OK)
    {
        return mce_command_usage(call, "--since: %s", err.message);
    }

    int status = mce_client_open(&client, &call->paths, &err);

    mce_json_begin_array(&rows, NULL);

    while (status == MCE_OK && cursor.rows_left > 0) {
        status = fetch_page(&rows, &client, call, &cursor, &err);
    }

    mce_json_end_array(&rows);

    if (status != MCE_OK || mce_buf_check(&rows, "the list", &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    mce_json_t list = {mce_buf_str(&rows)};
    mce_exit_t printed = mce_print_rows(call, list, &mce_audit_listing);

    if (!json && limit == NULL && mce_json_count(list) == AUDIT_DEFAULT_ROWS) {
        mce_say(stderr,
                "mce: the list stops at the %d latest; --limit gives more",
                AUDIT_DEFAULT_ROWS);
    }

    return printed;
}

const mce_command_t mce_status_command = {
    .name = "status",
    .summary = "show the health of helper, engine and pool",
    .help = "It exits with 1 if the helper is unhealthy, and 3 if it is down.",
    .options = json_only,
    .run = run_status,
};

const mce_command_t mce_activity_commands[] = {
    {
        .name = "ps",
        .operands = "[ID]",
        .summary = "list the live executions, or show one",
        .options = json_only,
        .run = run_ps,
    },
    {
        .name = "kill",
        .operands = "ID",
        .summary = "end an execution; its client is told who did",
        .run = mce_remote_act,
        .operation = "execution.kill",
        .operand_key = "id",
    },
    {
        .name = "approvals",
        .operands = "[ID]",
        .summary = "list the writes that wait for an admin, or show one",
        .options =
            (const mce_option_t[]){
                {"caller", "NAME", "those of this key"},
                {"server", "NAME", "those to this server"},
                MCE_JSON_OPTION,
                {0},
            },
        .run = run_approvals,
    },
    {
        .name = "approve",
        .operands = "ID...",
        .summary = "let waiting writes or plans be sent, once",
        .options =
            (const mce_option_t[]){
                {"rest", NULL,
                 "and that execution's further calls of the function"},
                REASON_OPTION,
                {0},
            },
        .run = run_decision,
        .operation = "approval.grant",
    },
    {
        .name = "deny",
        .operands = "ID...",
        .summary = "refuse waiting writes or plans",
        .options = (const mce_option_t[]){REASON_OPTION, {0}},
        .run = run_decision,
        .operation = "approval.deny",
    },
    {
        .name = "audit",
        .operands = "[ID]",
        .summary = "list the audit trail, newest first, or show one execution",
        .options =
            (const mce_option_t[]){
                {"caller", "NAME", "by this key, or this admin"},
                {"server", "NAME", "with a call to this server"},
                {"verdict", "WORD",
                 "success, running, unsupported, or an error_type"},
                {"text", "TEXT", "in the id, description, code or error"},
                {"since", "WHEN", "a span (15m, 2d) ago, or a date (UTC)"},
                {"limit", "N", "at most so many: 100, or all with --json"},
                {"json", NULL, "print JSON, with each entry's code and calls"},
                {0},
            },
        .run = run_audit,
    },
    {0},
};
