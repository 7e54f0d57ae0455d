/* Answers a sandbox's imports, with Python for the functions that it names. */

#include "helper/execution/execution_private.h"

#include "base/nearest.h"
#include "base/utf8.h"
#include "catalog/render.h"

/* These are answered on the loop, so one execution's share of it is bounded. */
#define MAX_LOOKUPS      10000
#define MAX_LOOKUP_BYTES (512 * 1024 * 1024)
#define MAX_MODULE_BYTES (64 * 1024 * 1024)
#define MAX_NAMES        4096
#define MAX_NAME_BYTES   512

/* Suggesting the right name reads the whole catalog. */
#define MAX_MISSING_PER_IMPORT 32
#define MAX_MISSING            1000

#define MAX_ARENA_BYTES (2 * MAX_NAMES * MAX_NAME_BYTES)

typedef struct {
    mce_buf_t *out;
    mce_execution_t *execution;
    mce_json_t head;
    int64_t id;
    mce_arena_t *arena;
} lookup_t;

static size_t
begin_answer(const lookup_t *lookup, const char *type)
{
    mce_buf_truncate(lookup->out, 0);

    size_t start = mce_frame_begin(lookup->out, type);

    mce_json_put_int(lookup->out, "id", lookup->id);

    return start;
}

static int
answer_fault(const lookup_t *lookup, const char *kind, mce_str_t message)
{
    size_t start = begin_answer(lookup, "fault");

    mce_json_put_text(lookup->out, "kind", kind);
    mce_json_put_str(lookup->out, "message", message);
    mce_frame_end(lookup->out, start, MCE_STR_EMPTY);

    return MCE_OK;
}

static bool
is_name(mce_json_t value)
{
    return mce_json_type(value) == MCE_JSON_STRING
           && value.raw.len <= MAX_NAME_BYTES;
}

/* A server outside the caller's scope is answered as one that is not there. */
static int
answer_no_server(const lookup_t *lookup, mce_str_t name)
{
    const mce_view_t *view = lookup->execution->generation->view;
    mce_str_t scope = lookup->execution->request.caller.scope;
    mce_auto_buf mce_buf_t message = MCE_BUF(8 * MAX_NAME_BYTES);
    mce_nearest_t nearest = {.wanted = name};

    for (size_t i = 0; i < view->server_count; i++) {
        mce_str_t module = view->servers[i].module;

        if (mce_scope_access(scope, module) != MCE_ACCESS_NONE) {
            mce_nearest_offer(&nearest, module);
        }
    }

    mce_buf_printf(&message, "no server is named '%.*s' (see list_servers)",
                   MCE_STR_ARG(name));
    mce_buf_puts(&message, mce_nearest_hint(&nearest));

    return answer_fault(lookup, "not_found", mce_buf_str(&message));
}

/* Leaves in "names" those that exist; false if too many do not. */
static bool
put_missing(const lookup_t *lookup, const mce_catalog_t *catalog,
            bool may_write, mce_str_t *names, size_t *count)
{
    size_t *missing = &lookup->execution->missing_names;
    size_t max_missing =
        MCE_MIN(*missing + MAX_MISSING_PER_IMPORT, MAX_MISSING);
    size_t kept = 0;

    mce_json_begin_object(lookup->out, "missing");

    for (size_t i = 0; i < *count; i++) {
        mce_err_t err;

        if (*missing >= max_missing) {
            return false;
        }

        if (mce_str_is(names[i], "*")
            || mce_render_check_name(catalog, names[i], may_write, &err)
                   == MCE_OK)
        {
            names[kept++] = names[i];
            continue;
        }

        mce_json_put_key(lookup->out, names[i]);
        mce_json_put_text(lookup->out, NULL, err.message);
        (*missing)++;
    }

    mce_json_end_object(lookup->out);
    *count = kept;

    return true;
}

static int
answer_module(const lookup_t *lookup, const mce_catalog_t *catalog,
              bool may_write, mce_str_t *names, size_t count)
{
    mce_auto_buf mce_buf_t source = MCE_BUF(MAX_MODULE_BYTES);
    size_t start = begin_answer(lookup, "module");

    if (!put_missing(lookup, catalog, may_write, names, &count)) {
        return answer_fault(lookup, "limit",
                            MCE_STR("too many imported names do not exist; "
                                    "search_functions finds the right ones"));
    }

    /* With a star, the other names add nothing. */
    for (size_t i = 0; i < count; i++) {
        if (mce_str_is(names[i], "*")) {
            names[0] = names[i];
            count = 1;
        }
    }

    mce_render_module(&source, catalog, names, count, may_write);

    if (source.failed) {
        lookup->execution->lookup_bytes += MAX_MODULE_BYTES;

        return answer_fault(lookup, "limit",
                            MCE_STR("too much code for one import; name the "
                                    "functions that the script needs"));
    }

    mce_frame_end(lookup->out, start, mce_buf_str(&source));

    return MCE_OK;
}

static int
read_names(const lookup_t *lookup, mce_str_t **names, size_t *count,
           mce_err_t *err)
{
    mce_json_t list = mce_json_get(lookup->head, "names");
    mce_json_iter_t iter = mce_json_iter(list);
    mce_json_t name;

    *count = mce_json_count(list);

    if (mce_json_type(list) != MCE_JSON_ARRAY || *count > MAX_NAMES) {
        return mce_fail(err, MCE_E_EXECUTION,
                        "\"names\" is not a list of up to %d", MAX_NAMES);
    }

    *names = mce_arena_array(lookup->arena, *count + 1, sizeof(**names));

    if (*names == NULL) {
        return mce_fail_memory(err);
    }

    for (size_t i = 0; mce_json_next(&iter, NULL, &name); i++) {
        if (!is_name(name)) {
            return mce_fail(err, MCE_E_EXECUTION,
                            "a name is not text of up to %d bytes",
                            MAX_NAME_BYTES);
        }

        (*names)[i] = mce_json_str(name, lookup->arena);
    }

    return mce_arena_check(lookup->arena, "the list of names", err);
}

static int
answer_import(const lookup_t *lookup, mce_err_t *err)
{
    const mce_execution_t *execution = lookup->execution;
    mce_json_t member = mce_json_get(lookup->head, "server");
    mce_str_t *names;
    size_t count;

    if (!is_name(member)) {
        return mce_fail(err, MCE_E_EXECUTION, "\"server\" is not a name");
    }

    if (read_names(lookup, &names, &count, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_str_t name = mce_json_str(member, lookup->arena);
    const mce_compiled_server_t *server =
        mce_view_find(execution->generation->view, name);
    mce_access_t access =
        server != NULL
            ? mce_scope_access(execution->request.caller.scope, server->module)
            : MCE_ACCESS_NONE;

    if (access == MCE_ACCESS_NONE) {
        return answer_no_server(lookup, name);
    }

    return answer_module(lookup, &server->catalog,
                         access == MCE_ACCESS_WRITE && !server->read_only,
                         names, count);
}

int
mce_lookup_charge(mce_execution_t *execution, uint64_t bytes, mce_err_t *err)
{
    if (++execution->lookups > MAX_LOOKUPS
        || execution->lookup_bytes > MAX_LOOKUP_BYTES)
    {
        return mce_fail(err, MCE_E_EXECUTION,
                        "a script may import and load %d times, and %d MB in "
                        "all; keep what load_result returns in a variable",
                        MAX_LOOKUPS, MAX_LOOKUP_BYTES / (1024 * 1024));
    }

    execution->lookup_bytes += bytes;

    return MCE_OK;
}

int
mce_lookup_import(mce_execution_t *execution, const mce_frame_t *frame,
                  mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_ARENA_BYTES);
    mce_auto_buf mce_buf_t answer = MCE_BUF(MCE_RESULT_MAX_BYTES);
    int64_t id = mce_json_int(mce_json_get(frame->head, "id"), -1);

    if (id < 0) {
        return mce_fail(err, MCE_E_EXECUTION, "\"id\" is not a number");
    }

    lookup_t lookup = {&answer, execution, frame->head, id, &arena};

    if (answer_import(&lookup, err) != MCE_OK
        || mce_lookup_charge(execution, answer.len, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_monitor_send(execution, &answer);

    return MCE_OK;
}
