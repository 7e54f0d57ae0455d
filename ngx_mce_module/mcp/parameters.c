#include "mcp/parameters.h"

#include "mcp/rpc.h"

#define MAX_ARGUMENTS_BYTES (32 << 20)
#define MAX_ARGUMENTS       100

static bool
has_type(mce_json_t value, mce_json_t type)
{
    static const char *const names[] = {
        [MCE_JSON_ABSENT] = "",       [MCE_JSON_NULL] = "null",
        [MCE_JSON_BOOL] = "boolean",  [MCE_JSON_NUMBER] = "number",
        [MCE_JSON_STRING] = "string", [MCE_JSON_ARRAY] = "array",
        [MCE_JSON_OBJECT] = "object",
    };

    if (mce_json_is(type, "integer")) {
        return mce_json_type(value) == MCE_JSON_NUMBER
               && mce_str_plain_length(value.raw, '.', 'e', 'E')
                      == value.raw.len;
    }

    return mce_json_is_unset(type)
           || mce_json_is(type, names[mce_json_type(value)]);
}

/* Takes "5" and 5.0 for 5, "[1]" for [1], and 5 for "5". */
static bool
put_value(mce_buf_t *out, mce_json_t value, mce_json_t type, mce_arena_t *arena)
{
    mce_err_t ignored;

    if (mce_json_is(type, "string")
        && has_type(value, (mce_json_t){MCE_STR("\"integer\"")}))
    {
        mce_json_put_str(out, NULL, value.raw);
        return true;
    }

    if (!has_type(value, type) && mce_json_type(value) == MCE_JSON_STRING
        && mce_json_parse(mce_json_str(value, arena), &value, &ignored)
               != MCE_OK)
    {
        return false;
    }

    if (mce_json_is(type, "integer") && mce_str_ends(value.raw, ".0")) {
        value.raw.len -= strlen(".0");
    }

    mce_json_put_raw(out, NULL, value.raw);

    return has_type(value, type);
}

/* The script's own go to "own", and the others to "rest". */
static int
sort_arguments(mce_buf_t *own, mce_buf_t *rest, const mce_tool_call_t *call,
               mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(call->arguments);

    if ((!iter.object && !mce_json_is_unset(call->arguments))
        || mce_json_count(call->arguments) > MAX_ARGUMENTS)
    {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "the arguments must be an object, {\"name\": value}, of up to %d members",
            MAX_ARGUMENTS);
    }

    mce_json_begin_object(own, NULL);
    mce_json_begin_object(rest, NULL);

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        mce_str_t name = mce_json_str(key, call->arena);
        mce_json_t schema = mce_json_find(call->script->parameters, name);
        mce_json_t type = mce_json_get(schema, "type");
        mce_buf_t *out = mce_json_is_unset(schema) ? rest : own;

        if (mce_json_is_unset(value)) {
            continue;
        }

        mce_json_put_key(out, name);

        if (!put_value(out, value, type, call->arena)) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "%.*s must be of the type %.*s, and is %.*s",
                            MCE_ECHO(key.raw), MCE_ECHO(type.raw),
                            MCE_ECHO(value.raw));
        }
    }

    mce_json_end_object(own);
    mce_json_end_object(rest);

    return own->failed || rest->failed ? mce_fail_memory(err) : MCE_OK;
}

int
mce_parameters_read(mce_json_t *params, const mce_tool_call_t *call,
                    mce_argument_t *options, size_t option_count,
                    mce_err_t *err)
{
    mce_auto_buf mce_buf_t own = MCE_BUF(MAX_ARGUMENTS_BYTES);
    mce_auto_buf mce_buf_t rest = MCE_BUF(MAX_ARGUMENTS_BYTES);
    mce_auto_buf mce_buf_t usage = MCE_BUF(MCE_ERR_MAX_BYTES);
    mce_json_iter_t iter = mce_json_iter(call->script->parameters);
    mce_json_t name;
    mce_json_t schema;

    mce_buf_puts(&usage, "only these: ");

    while (mce_json_next(&iter, &name, &schema)) {
        mce_buf_printf(&usage, "%s, ", mce_json_str(name, call->arena).data);
    }

    mce_buf_puts(&usage,
                 "timeout_seconds, background, dry_run, resume, settle");

    if (sort_arguments(&own, &rest, call, err) != MCE_OK
        || mce_arguments_read(
               (mce_json_t){mce_arena_copy(call->arena, mce_buf_str(&rest))},
               options, option_count, mce_buf_str(&usage).data, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    params->raw = mce_arena_copy(call->arena, mce_buf_str(&own));
    iter = mce_json_iter(mce_json_get(call->script->entry, "required"));

    while (mce_json_next(&iter, NULL, &name)) {
        if (mce_json_is_unset(
                mce_json_find(*params, mce_json_str(name, call->arena)))) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the argument %.*s is missing", MCE_ECHO(name.raw));
        }
    }

    return MCE_OK;
}
