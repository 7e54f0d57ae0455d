/* What the helper is doing and has done: executions, approvals, the store. */

#include "base/clock.h"
#include "helper/admin/request.h"
#include "helper/broker/broker.h"
#include "helper/store/store.h"
#include "helper/watch/watch.h"
#include "helper/worker/status.h"
#include "wire/page.h"

/* Empties the answer, and gives what it held as a value to build on. */
static mce_json_t
take_answer(mce_admin_request_t *request)
{
    mce_str_t text =
        request->answer.failed ? MCE_STR_EMPTY : mce_buf_str(&request->answer);
    mce_json_t value = {mce_arena_copy(&request->arena, text)};

    mce_buf_truncate(&request->answer, 0);

    return value;
}

int
mce_admin_status(mce_admin_request_t *request, mce_err_t *err)
{
    mce_context_t *context = request->context;
    const mce_config_t *config = &context->generation->config;
    const mce_view_t *view = context->generation->view;
    mce_buf_t *out = &request->answer;
    size_t functions = 0;

    (void) err;

    for (size_t i = 0; view != NULL && i < view->server_count; i++) {
        functions += mce_catalog_info(&view->servers[i].catalog).op_count;
    }

    mce_status_put(out, NULL, request->parts->executions,
                   request->parts->watch);

    mce_json_t status = take_answer(request);

    mce_json_begin_object(out, NULL);
    mce_admin_put_members(out, status);
    mce_json_put_int(out, "servers", (int64_t) config->server_count);
    mce_json_put_int(out, "functions", (int64_t) functions);
    mce_json_put_int(
        out, "approvals",
        (int64_t) mce_approval_pending_count(request->parts->store));
    mce_json_put_bool(out, "compiling",
                      mce_watch_is_compiling(request->parts->watch));
    mce_json_put_text(out, "folder_fault",
                      mce_watch_fault(request->parts->watch));
    mce_json_put_text(out, "store_fault",
                      mce_store_fault(request->parts->store));
    mce_json_begin_array(out, "warnings");

    for (size_t i = 0; i < config->warning_count; i++) {
        mce_json_put_text(out, NULL, config->warnings[i]);
    }

    mce_json_end_array(out);
    mce_json_end_object(out);

    return MCE_OK;
}

static void
on_rows(void *data, mce_str_t json, const mce_err_t *failure)
{
    mce_admin_request_t *request = data;

    mce_buf_append(&request->answer, json);
    mce_admin_finish(request, failure);
}

int
mce_admin_query(mce_admin_request_t *request, mce_query_t query,
                mce_answered_pt done, mce_err_t *err)
{
    mce_json_t args = request->args;
    int64_t limit =
        mce_json_int(mce_json_get(args, "limit"), MCE_ADMIN_PAGE_ROWS);

    if (limit < 1 || limit > MCE_ADMIN_PAGE_ROWS) {
        return mce_fail(err, MCE_E_VALIDATION, "limit must be from 1 to %d",
                        MCE_ADMIN_PAGE_ROWS);
    }

    /*
     * It would filter nothing, and the first row would be mistaken for the
     * answer.
     */
    if (mce_json_is(mce_json_get(args, "id"), "")) {
        return mce_fail(err, MCE_E_VALIDATION, "id must not be empty");
    }

    query.id = mce_admin_text(request, "id");
    query.caller = mce_admin_text(request, "caller");
    query.server = mce_admin_text(request, "server");
    query.verdict = mce_admin_text(request, "verdict");
    query.text = mce_admin_text(request, "text");
    query.since_ms = mce_json_get_int(args, "since_ms");
    query.before_seq = mce_json_get_int(args, "before_seq");
    query.limit = (size_t) limit;
    query.full = mce_json_get_bool(args, "full");

    int rc = mce_store_query(request->parts->store, &query,
                             done ? done : on_rows, request, err);

    return rc == MCE_OK ? MCE_AGAIN : MCE_ERROR;
}

static mce_json_t
live_executions(mce_admin_request_t *request)
{
    mce_executions_put(&request->answer, NULL, request->parts->executions);

    return take_answer(request);
}

static mce_json_t
find_row(mce_json_t rows, mce_json_t id)
{
    mce_json_each (row, rows) {
        if (mce_str_eq(mce_json_get(row, "id").raw, id.raw)) {
            return row;
        }
    }

    return (mce_json_t){0};
}

/* A row of the audit trail, in the shape of a live execution. */
static void
put_ended(mce_buf_t *out, mce_json_t row)
{
    static const char *const members[][2] = {
        {"id", "id"},
        {"caller", "caller"},
        {"description", "description"},
        {"started_ms", "time_ms"},
        {"state", "verdict"},
        {"calls", "call_count"},
        {"duration_ms", "duration_ms"},
    };

    mce_json_begin_object(out, NULL);

    for (size_t i = 0; i < MCE_COUNT(members); i++) {
        mce_json_put_raw(out, members[i][0],
                         mce_json_get(row, members[i][1]).raw);
    }

    mce_json_end_object(out);
}

static void
on_recent(void *data, mce_str_t json, const mce_err_t *failure)
{
    mce_admin_request_t *request = data;
    mce_buf_t *out = &request->answer;

    if (failure != NULL || request->owner == NULL) {
        mce_admin_finish(request, failure);
        return;
    }

    mce_json_t live = live_executions(request);

    mce_json_begin_array(out, NULL);
    mce_admin_put_members(out, live);

    mce_json_each (row, (mce_json_t){json}) {
        if (mce_json_is(mce_json_get(row, "kind"), "execution")
            && mce_json_is_unset(find_row(live, mce_json_get(row, "id"))))
        {
            put_ended(out, row);
        }
    }

    mce_json_end_array(out);
    mce_admin_finish(request, NULL);
}

int
mce_admin_execution_list(mce_admin_request_t *request, mce_err_t *err)
{
    if (mce_json_get_bool(request->args, "recent")) {
        return mce_admin_query(request, (mce_query_t){.kind = MCE_QUERY_AUDIT},
                               on_recent, err);
    }

    mce_executions_put(&request->answer, NULL, request->parts->executions);

    return MCE_OK;
}

/* Adds to the entry, which is still open, its writes that await approval. */
static void
on_held(void *data, mce_str_t json, const mce_err_t *failure)
{
    mce_admin_request_t *request = data;
    mce_buf_t *out = &request->answer;
    mce_str_t id = mce_admin_text(request, "id");

    mce_json_begin_array(out, "held");

    mce_json_each (row, (mce_json_t){json}) {
        if (mce_json_eq(mce_json_get(row, "execution_id"), id)) {
            mce_json_put_raw(out, NULL, row.raw);
        }
    }

    mce_json_end_array(out);
    mce_json_end_object(out);
    mce_admin_finish(request, failure);
}

static void
ask_for_held(mce_admin_request_t *request, mce_json_t caller)
{
    mce_query_t query = {.kind = MCE_QUERY_APPROVALS,
                         .caller = mce_json_str(caller, &request->arena)};
    mce_err_t err;

    if (mce_store_query(request->parts->store, &query, on_held, request, &err)
        != MCE_OK)
    {
        mce_admin_finish(request, &err);
    }
}

static void
on_execution(void *data, mce_str_t json, const mce_err_t *failure)
{
    mce_admin_request_t *request = data;
    mce_buf_t *out = &request->answer;
    mce_str_t id = mce_admin_text(request, "id");
    mce_json_t row = mce_json_first((mce_json_t){json});
    mce_err_t err;

    if (failure != NULL || request->owner == NULL) {
        mce_admin_finish(request, failure);
        return;
    }

    if (mce_json_is_unset(row)) {
        mce_err_set(&err, MCE_E_NOT_FOUND, "the audit trail has no entry %s",
                    id.data);
        mce_admin_finish(request, &err);
        return;
    }

    mce_json_t live =
        find_row(live_executions(request), mce_json_get(request->args, "id"));
    mce_auto_buf mce_buf_t prints = MCE_BUF(out->max_bytes);

    mce_json_begin_object(out, NULL);
    mce_admin_put_members(out, row);

    if (mce_execution_prints(&prints, request->parts->executions, id)) {
        mce_json_put_raw(out, "state", mce_json_get(live, "state").raw);
        mce_json_put_str(out, "prints_so_far", mce_buf_str(&prints));
    }

    if (mce_json_is(mce_json_get(live, "state"), "waiting")) {
        ask_for_held(request, mce_json_get(row, "caller"));
        return;
    }

    mce_json_end_object(out);
    mce_admin_finish(request, NULL);
}

int
mce_admin_execution_show(mce_admin_request_t *request, mce_err_t *err)
{
    return mce_admin_query(request, (mce_query_t){.kind = MCE_QUERY_AUDIT},
                           on_execution, err);
}

int
mce_admin_execution_kill(mce_admin_request_t *request, mce_err_t *err)
{
    mce_str_t id = mce_admin_text(request, "id");

    if (mce_execution_kill(request->parts->executions, id, request->peer.user,
                           err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_admin_audit(request, id.data, "");

    return mce_admin_say(request, "execution %s is killed", id.data);
}

int
mce_admin_approval_list(mce_admin_request_t *request, mce_err_t *err)
{
    return mce_admin_query(request, (mce_query_t){.kind = MCE_QUERY_APPROVALS},
                           NULL, err);
}

static void
on_decided(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    mce_admin_request_t *request = data;
    mce_str_t id = mce_admin_text(request, "id");
    mce_err_t err;

    if (failure != NULL) {
        err = *failure;
        mce_err_prefix(&err, "approval %s", id.data);
        mce_admin_finish(request, &err);
        return;
    }

    mce_str_t function = mce_row_text(row, "function");

    mce_approvals_wake(request->parts->brokers, mce_row_number(row, "id"),
                       mce_row_number(row, "wide") != 0);
    mce_admin_say(
        request, "request %s is %s%s%s", id.data,
        mce_row_number(row, "approved") ? "approved" : "denied",
        function.len > 0 ? ", and so are its execution's further calls of "
        : mce_row_number(row, "taken_over")
            ? ", but only that one, since its script has changed; read the new one, and give --rest to its next request"
            : "",
        function.len > 0 ? function.data : "");
    mce_admin_finish(request, NULL);
}

int
mce_admin_approval_decide(mce_admin_request_t *request, mce_err_t *err)
{
    mce_str_t text = mce_admin_text(request, "id");
    mce_decision_t decision = {
        .approve = strcmp(request->operation, "approval.grant") == 0,
        .rest = mce_json_get_bool(request->args, "rest"),
        .user = request->peer.user,
        .reason = mce_admin_text(request, "reason"),
    };

    if (!mce_str_to_int(text, &decision.id)) {
        return mce_fail(err, MCE_E_NOT_FOUND,
                        "there is no approval %s; \"mce approvals\" lists them",
                        text.data);
    }

    return mce_approval_decide(request->parts->store, &decision, on_decided,
                               request, err)
                   == MCE_OK
               ? MCE_AGAIN
               : MCE_ERROR;
}

int
mce_admin_audit_list(mce_admin_request_t *request, mce_err_t *err)
{
    /* A command may have found the helper down just as it was starting. */
    mce_admin_take_spool(request->parts);

    return mce_admin_query(request, (mce_query_t){.kind = MCE_QUERY_AUDIT},
                           NULL, err);
}
