#include "mcp/script.h"

#include "base/utf8.h"
#include "mcp/parameters.h"

#define MAX_DESCRIPTION_BYTES 1024
#define MAX_NAME_BYTES        128
#define MAX_PARAMS_LIST       100

#define EXECUTE_USAGE                                                          \
    "{\"code\": \"result = ...\", \"description\": \"...\"}, with inputs as "  \
    "top-level assignments in the code" MORE_USAGE
#define RUN_USAGE                                                              \
    "{\"cache_id\": \"...\", \"params\": {\"name\": value}}, or "              \
    "\"params_list\" for several runs" MORE_USAGE
#define MORE_USAGE                                                             \
    "; it may also have timeout_seconds, background, dry_run, resume, settle and save_as"
#define GET_USAGE                                                              \
    "{\"execution_id\": \"...\", \"wait_seconds\": 50}, and perhaps \"cancel\" or \"cursor\""

/* What both tools that run a script take, in the order of read_options(). */
/* clang-format off */
#define OPTIONS                                                                \
    {.name = "timeout_seconds", .alias = "timeout"}, {.name = "background"},   \
    {.name = "dry_run"}, {.name = "resume"}, {.name = "save_as"},              \
    {.name = "settle"}
/* clang-format on */

static bool
is_empty(mce_json_t value, mce_json_type_t type)
{
    return mce_json_type(value) == type && mce_json_count(value) == 0;
}

/* An id or a name; "" if absent. */
static int
read_name(const mce_argument_t *argument, mce_arena_t *arena, mce_str_t *name,
          mce_err_t *err)
{
    if (mce_argument_text(argument, arena, name, err) != MCE_OK) {
        return MCE_ERROR;
    }

    *name = mce_str_trim(*name);

    if (name->len > MAX_NAME_BYTES) {
        return mce_fail(err, MCE_E_VALIDATION, "\"%s\" is over %d bytes",
                        argument->name, MAX_NAME_BYTES);
    }

    return MCE_OK;
}

/* The helper judges the values. */
static int
read_options(mce_job_t *job, const mce_argument_t *args, mce_err_t *err)
{
    mce_arena_t *arena = job->arena;
    mce_json_t settle = mce_argument_unwrap(args[5].value, arena);

    if (mce_argument_number(&args[0], arena, &job->timeout_seconds, err)
            != MCE_OK
        || mce_argument_flag(&args[1], arena, &job->background, err) != MCE_OK
        || mce_argument_flag(&args[2], arena, &job->dry_run, err) != MCE_OK
        || read_name(&args[3], arena, &job->resume, err) != MCE_OK
        || read_name(&args[4], arena, &job->save_as, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (!is_empty(settle, MCE_JSON_ARRAY)) {
        job->settle = settle;
    }

    return MCE_OK;
}

/* No Python starts with a Markdown fence, so taking one off loses nothing. */
static mce_str_t
strip_fence(mce_str_t code)
{
    mce_str_t fenced = mce_str_trim(code);
    size_t line_end = mce_str_find_char(fenced, '\n');

    if (!mce_str_starts(fenced, "```") || !mce_str_ends(fenced, "\n```")) {
        return code;
    }

    return mce_str_slice(fenced, line_end + 1, fenced.len - 3);
}

int
mce_execute_code(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err)
{
    mce_argument_t args[] = {
        {.name = "code", .alias = "script"},
        {.name = "description"},
        OPTIONS,
    };
    mce_str_t description;

    if (mce_arguments_read(call->arguments, args, MCE_COUNT(args),
                           EXECUTE_USAGE, err)
            != MCE_OK
        || mce_argument_text(&args[1], call->arena, &description, err) != MCE_OK
        || read_options(job, &args[2], err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_str_t code = strip_fence(mce_json_str(args[0].value, call->arena));

    if (mce_str_trim(code).len == 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"code\" must be a Python script, as one string; "
                        "send " EXECUTE_USAGE);
    }

    job->description = mce_utf8_head(description, MAX_DESCRIPTION_BYTES);
    mce_job_start_script(job, code);

    return MCE_OK;
}

static int
check_params_list(mce_json_t list, mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(list);
    mce_json_t entry;
    size_t count = 0;

    while (!iter.object && mce_json_next(&iter, NULL, &entry)) {
        count++;

        if (mce_json_type(entry) != MCE_JSON_OBJECT) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "entry %zu of \"params_list\" must be an object, "
                            "{\"name\": value}",
                            count);
        }
    }

    if (count == 0 || count > MAX_PARAMS_LIST) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"params_list\" must be a list of 1 to %d objects, "
                        "not %zu",
                        MAX_PARAMS_LIST, count);
    }

    return MCE_OK;
}

/* Some clients make a model send every argument, the unused one empty. */
static int
read_params(mce_job_t *job, mce_json_t params, mce_json_t list, mce_err_t *err)
{
    if (params.raw.len > 0 && mce_json_type(params) != MCE_JSON_OBJECT) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"params\" must be an object; send " RUN_USAGE);
    }

    bool has_params = params.raw.len > 0 && !is_empty(params, MCE_JSON_OBJECT);

    if (list.raw.len == 0
        || (params.raw.len > 0 && is_empty(list, MCE_JSON_ARRAY))) {
        job->params = params;
        return MCE_OK;
    }

    if (has_params) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "send \"params\" or \"params_list\", not both");
    }

    job->params_list = list;

    return check_params_list(list, err);
}

int
mce_run_cached_code(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err)
{
    mce_argument_t args[] = {
        {.name = "cache_id", .alias = "id"},
        {.name = "params", .alias = "parameters"},
        {.name = "params_list"},
        {.name = "description"}, /* the script keeps its own */
        OPTIONS,
    };

    if (mce_arguments_read(call->arguments, args, MCE_COUNT(args), RUN_USAGE,
                           err)
            != MCE_OK
        || read_name(&args[0], call->arena, &job->cache_id, err) != MCE_OK
        || read_options(job, &args[4], err) != MCE_OK
        || read_params(job, mce_argument_unwrap(args[1].value, call->arena),
                       mce_argument_unwrap(args[2].value, call->arena), err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (job->cache_id.len == 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"cache_id\" is missing; it is in the result of "
                        "execute_code");
    }

    job->frame = MCE_JOB_FETCH;
    job->step = MCE_JOB_SEND;

    return MCE_OK;
}

int
mce_tool_run_script(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err)
{
    const mce_script_tool_t *tool = call->script;
    mce_argument_t args[] = {OPTIONS};
    mce_arena_t *arena = call->arena;
    mce_str_t about =
        mce_json_str(mce_json_get(tool->entry, "description"), arena);

    if (mce_parameters_read(&job->params, call, args, MCE_COUNT(args), err)
            != MCE_OK
        || read_options(job, args, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    about = mce_str_slice(about, 0, mce_str_find_char(about, '\n'));
    job->description =
        mce_utf8_head(mce_arena_printf(arena, "%s: %.*s", tool->name.data,
                                       MCE_STR_ARG(about)),
                      MAX_DESCRIPTION_BYTES);
    mce_job_start_script(
        job, mce_json_str(mce_json_get(tool->entry, "code"), arena));

    return MCE_OK;
}

int
mce_get_execution(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err)
{
    mce_argument_t args[] = {
        {.name = "execution_id", .alias = "id"},
        {.name = "wait_seconds", .alias = "wait"},
        {.name = "cancel"},
        {.name = "cursor"},
    };
    mce_arena_t *arena = call->arena;

    if (mce_arguments_read(call->arguments, args, MCE_COUNT(args), GET_USAGE,
                           err)
            != MCE_OK
        || read_name(&args[0], arena, &job->asked_id, err) != MCE_OK
        || mce_argument_number(&args[1], arena, &job->wait_seconds, err)
               != MCE_OK
        || mce_argument_flag(&args[2], arena, &job->cancel, err) != MCE_OK
        || mce_argument_number(&args[3], arena, &job->cursor, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (job->cancel && job->asked_id.len == 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"cancel\" needs an \"execution_id\"; without "
                        "arguments, get_execution lists your executions");
    }

    job->cursor = MCE_MAX(job->cursor, 1);
    job->frame = MCE_JOB_GET;
    job->step = MCE_JOB_SEND;

    return MCE_OK;
}

/* The broker judges the arguments, as it does a script's. */
int
mce_tool_call_directly(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err)
{
    job->args = call->arguments;

    if (mce_json_is_unset(job->args)) {
        job->args.raw = MCE_STR("{}");
    }

    if (mce_json_type(job->args) != MCE_JSON_OBJECT) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the arguments must be an object, {\"name\": value}");
    }

    job->frame = MCE_JOB_CALL;
    job->step = MCE_JOB_SEND;

    return MCE_OK;
}
