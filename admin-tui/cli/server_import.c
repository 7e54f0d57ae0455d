/* mce server import: the MCP servers that a client's file lists. */

#include "cli/local.h"
#include "config/edit.h"
#include "config/import.h"

/* ~/.claude.json also holds a history. */
#define MAX_FILE_BYTES (64 << 20)

/* The entry goes first, so that one which is refused leaves no secret. */
static int
import_one(const mce_invocation_t *call, mce_str_t name, mce_json_t server,
           mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA_SECRET(MAX_FILE_BYTES);
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(MCE_CONFIG_MAX_BYTES);
    const mce_paths_t *paths = &call->paths;
    mce_env_t env = {0};
    __attribute__((cleanup(mce_import_free))) mce_import_t import = {
        .env = &env,
        .arena = &arena,
        .network = mce_option(call, "network") != NULL,
    };

    if (mce_config_read_text(paths->env, &text, err) != MCE_OK
        || mce_env_parse(&env, paths->env, mce_buf_str(&text), &arena, err)
               != MCE_OK
        || mce_import_server(&import, name, server, err) != MCE_OK
        || mce_edit_add_server(paths, NULL,
                               (mce_json_t){mce_buf_str(&import.entry)}, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_json_iter_t iter =
        mce_json_iter((mce_json_t){mce_buf_str(&import.secrets)});

    mce_say(
        stdout, "Added %s%s.", name.data,
        mce_json_has(server, "url") ? ""
        : import.network
            ? "; it sees only the folders in its \"mounts\""
            : "; it has no network, and sees only the folders in its \"mounts\"");

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        const char *variable = mce_json_str(key, &arena).data;

        if (mce_edit_set_variable(paths, variable, mce_json_str(value, &arena),
                                  err)
            != MCE_OK)
        {
            return MCE_ERROR;
        }

        mce_say(stdout, "  %s is now in %s.", variable, paths->env);
    }

    return MCE_OK;
}

mce_exit_t
mce_server_import(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t file = MCE_BUF_SECRET(MAX_FILE_BYTES);
    mce_exit_t status = MCE_EXIT_OK;
    mce_json_t servers;
    mce_err_t err;

    if (mce_folder_require(&call->paths, &err) != MCE_OK
        || mce_file_read(call->operands[0], &file, &err) != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    if (mce_import_list(&file, &servers, &err) != MCE_OK) {
        (void) mce_wrap(&err, "%s", call->operands[0]);
        return mce_command_fail(&err);
    }

    mce_json_iter_t iter = mce_json_iter(servers);

    for (mce_json_t key, server; mce_json_next(&iter, &key, &server);) {
        mce_str_t name = mce_json_str(key, call->arena);

        if (import_one(call, name, server, &err) != MCE_OK) {
            mce_say(stderr, "mce: %s: %s", name.data, err.message);
            status = MCE_EXIT_FAILED;
        }
    }

    return status;
}
