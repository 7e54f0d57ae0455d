#include "mcp/arguments.h"

#include "base/nearest.h"
#include "mcp/rpc.h"

static mce_argument_t *
find_argument(mce_argument_t *arguments, size_t count, mce_json_t key)
{
    for (size_t i = 0; i < count; i++) {
        const char *alias = arguments[i].alias;

        if (mce_json_is(key, arguments[i].name)
            || (alias != NULL && mce_json_is(key, alias)))
        {
            return &arguments[i];
        }
    }

    return NULL;
}

int
mce_arguments_read(mce_json_t object, mce_argument_t *arguments, size_t count,
                   const char *usage, mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(object);
    mce_json_t key;
    mce_json_t value;

    if (!iter.object && !mce_json_is_unset(object)) {
        return mce_fail(err, MCE_E_VALIDATION, "expected an object: %s", usage);
    }

    while (mce_json_next(&iter, &key, &value)) {
        if (mce_json_is_unset(value) || mce_json_is(value, "")) {
            continue;
        }

        mce_argument_t *argument = find_argument(arguments, count, key);

        if (argument == NULL) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "unknown argument %.*s; send %s", MCE_ECHO(key.raw),
                            usage);
        }

        argument->value = value;
    }

    return MCE_OK;
}

mce_json_t
mce_argument_unwrap(mce_json_t value, mce_arena_t *arena)
{
    mce_json_t inner;
    mce_err_t ignored;

    if (mce_json_type(value) == MCE_JSON_STRING
        && mce_json_parse(mce_json_str(value, arena), &inner, &ignored)
               == MCE_OK
        && mce_json_type(inner) >= MCE_JSON_ARRAY)
    {
        return inner;
    }

    return value;
}

int
mce_argument_text(const mce_argument_t *argument, mce_arena_t *arena,
                  mce_str_t *text, mce_err_t *err)
{
    switch (mce_json_type(argument->value)) {
    case MCE_JSON_ABSENT:
    case MCE_JSON_STRING:
        *text = mce_json_str(argument->value, arena);
        return MCE_OK;

    case MCE_JSON_NUMBER:
        *text = argument->value.raw;
        return MCE_OK;

    default:
        return mce_fail(err, MCE_E_VALIDATION, "\"%s\" must be a string",
                        argument->name);
    }
}

/* The text of a string, or any other value as it was written. */
static mce_str_t
spelling(mce_json_t value, mce_arena_t *arena)
{
    return mce_json_type(value) == MCE_JSON_STRING
               ? mce_str_trim(mce_json_str(value, arena))
               : value.raw;
}

int
mce_argument_number(const mce_argument_t *argument, mce_arena_t *arena,
                    int64_t *number, mce_err_t *err)
{
    mce_str_t text = spelling(argument->value, arena);
    size_t digits = text.len - (mce_str_ends(text, ".0") ? 2 : 0);

    if (text.len > 0
        && (!mce_str_to_int(mce_str_slice(text, 0, digits), number)
            || *number < 0))
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "\"%s\" must be a whole number, such as 30",
                        argument->name);
    }

    return MCE_OK;
}

int
mce_argument_flag(const mce_argument_t *argument, mce_arena_t *arena,
                  bool *flag, mce_err_t *err)
{
    mce_str_t text = spelling(argument->value, arena);

    *flag = mce_str_is_nocase(text, "true") || mce_str_is(text, "1");

    if (!*flag && text.len > 0 && !mce_str_is_nocase(text, "false")
        && !mce_str_is(text, "0"))
    {
        return mce_fail(err, MCE_E_VALIDATION, "\"%s\" must be true or false",
                        argument->name);
    }

    return MCE_OK;
}

const mce_compiled_server_t *
mce_tool_find_server(mce_tool_call_t *call, mce_str_t name, mce_err_t *err)
{
    const mce_view_t *view = mce_toolset_view(call->toolset);

    name = mce_str_trim(name);

    if (mce_str_ends(name, ".functions")) {
        name.len -= sizeof(".functions") - 1;
    }

    const mce_compiled_server_t *exact = mce_view_find(view, name);

    if (exact != NULL
        && mce_server_access(exact, call->scope) != MCE_ACCESS_NONE) {
        return exact;
    }

    mce_nearest_t nearest = {.wanted = mce_utf8_head(name, 128)};

    for (size_t i = 0; i < view->server_count; i++) {
        const mce_compiled_server_t *server = &view->servers[i];

        if (mce_server_access(server, call->scope) == MCE_ACCESS_NONE) {
            continue;
        }

        if (mce_str_eq_nocase(name, server->module)
            || mce_str_eq_nocase(name, server->name))
        {
            return server;
        }

        mce_nearest_offer(&nearest, server->module);
    }

    mce_err_set(err, MCE_E_VALIDATION, "there is no server \"%.*s\"%s",
                MCE_ECHO(name),
                nearest.count ? mce_nearest_hint(&nearest)
                              : "; list_servers names those there are");
    call->missed = true;

    return NULL;
}
