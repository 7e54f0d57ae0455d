/* load_result(): a stored result, if the caller may still see its servers. */

#include "helper/execution/execution_private.h"

#include <stdlib.h>

#include "helper/store/store.h"

#define MAX_LOADING 1024

typedef struct {
    mce_execution_t *execution;
    int64_t id;
    mce_buf_t reply;
} load_t;

void
mce_execution_note_server(mce_execution_t *execution, mce_str_t module)
{
    mce_str_t rest = mce_buf_str(&execution->servers);

    for (mce_str_t known; mce_str_next(&rest, ',', &known);) {
        if (mce_str_eq(known, module)) {
            return;
        }
    }

    mce_buf_printf(&execution->servers, "%.*s,", MCE_STR_ARG(module));
}

int
mce_servers_check(mce_str_t servers, mce_str_t scope, mce_err_t *err)
{
    for (mce_str_t module; mce_str_next(&servers, ',', &module);) {
        if (mce_scope_access(scope, module) == MCE_ACCESS_NONE) {
            return mce_fail(err, MCE_E_DENIED,
                            "this result holds data of the server %.*s, which "
                            "is no longer in this key's scope",
                            MCE_STR_ARG(module));
        }
    }

    return MCE_OK;
}

/* What the script makes of the value may hold the same servers' data. */
static int
inherit_servers(mce_execution_t *execution, mce_str_t servers, mce_err_t *err)
{
    const mce_view_t *view = execution->generation->view;
    mce_str_t scope = execution->request.caller.scope;

    if (mce_str_is(servers, MCE_UNKNOWN_SERVERS)) {
        for (size_t i = 0; i < view->server_count; i++) {
            mce_str_t module = view->servers[i].module;

            if (mce_scope_access(scope, module) != MCE_ACCESS_NONE) {
                mce_execution_note_server(execution, module);
            }
        }

        return MCE_OK;
    }

    if (mce_servers_check(servers, scope, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (mce_str_t module; mce_str_next(&servers, ',', &module);) {
        mce_execution_note_server(execution, module);
    }

    return MCE_OK;
}

static void
put_fault(load_t *load, const mce_err_t *failure)
{
    const char *kind = failure->code == MCE_E_NOT_FOUND ? "not_found"
                       : failure->code == MCE_E_DENIED  ? "denied"
                                                        : "limit";

    mce_buf_free(&load->reply);
    mce_frame_begin(&load->reply, "fault");
    mce_json_put_int(&load->reply, "id", load->id);
    mce_json_put_text(&load->reply, "kind", kind);
    mce_json_put_text(&load->reply, "message", failure->message);
    mce_frame_end(&load->reply, 0, MCE_STR_EMPTY);
}

static void
on_read(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    load_t *load = data;
    mce_execution_t *execution = load->execution;

    (void) row;

    if (failure != NULL) {
        put_fault(load, failure);
    }

    if (execution->stage == MCE_STAGE_SCRIPT) {
        mce_frame_extend(&load->reply);
        mce_monitor_send(execution, &load->reply);
    }

    mce_buf_free(&load->reply);
    free(load);

    execution->loading--;
    mce_execution_proceed(execution);
}

static void
on_found(void *data, const mce_row_t *row, const mce_err_t *failure)
{
    load_t *load = data;
    mce_execution_t *execution = load->execution;
    mce_err_t err;

    if (mce_lookup_charge(execution, (uint64_t) mce_row_number(row, "bytes"),
                          &err)
        != MCE_OK)
    {
        mce_execution_stop(execution, &err);
    }

    if (failure != NULL || execution->stage != MCE_STAGE_SCRIPT) {
        on_read(load, NULL, failure);
        return;
    }

    mce_frame_begin(&load->reply, "reply");
    mce_json_put_int(&load->reply, "id", load->id);
    mce_json_put_int(&load->reply, "status", 200);
    mce_json_put_raw(&load->reply, "headers", MCE_STR("[]"));
    mce_json_put_text(&load->reply, "url", "");
    mce_json_put_text(&load->reply, "form",
                      mce_row_text(row, "name").len > 0 ? "bytes" : "json");
    mce_frame_end(&load->reply, 0, MCE_STR_EMPTY);

    if (inherit_servers(execution, mce_row_text(row, "servers"), &err) != MCE_OK
        || mce_store_read_result(execution->executions->parts.store, row,
                                 &load->reply, on_read, load, &err)
               != MCE_OK)
    {
        on_read(load, NULL, &err);
    }
}

int
mce_load_start(mce_execution_t *execution, const mce_frame_t *frame,
               mce_err_t *err)
{
    mce_json_t member = mce_json_get(frame->head, "result_id");
    int64_t id = mce_json_int(mce_json_get(frame->head, "id"), -1);
    mce_auto_buf mce_buf_t result_id = MCE_BUF(2 * MCE_ID_TEXT_SIZE);

    if (id < 0) {
        return mce_fail(err, MCE_E_EXECUTION, "\"id\" is not a number");
    }

    if (mce_json_type(member) != MCE_JSON_STRING) {
        return mce_fail(err, MCE_E_EXECUTION, "\"result_id\" is not text");
    }

    if (execution->loading >= MAX_LOADING) {
        return mce_fail(err, MCE_E_EXECUTION,
                        "a script may load %d results at once", MAX_LOADING);
    }

    load_t *load = malloc(sizeof(*load));

    if (load == NULL) {
        return mce_fail_memory(err);
    }

    *load = (load_t){execution, id, MCE_BUF(MCE_RESULT_MAX_BYTES)};
    mce_json_unescape(&result_id, member);

    if (mce_store_find_result(
            execution->executions->parts.store, &execution->request.caller,
            result_id.failed ? MCE_STR_EMPTY : mce_buf_str(&result_id),
            on_found, load, err)
        != MCE_OK)
    {
        free(load);
        return MCE_ERROR;
    }

    execution->loading++;
    execution->awaited++;

    return MCE_OK;
}
