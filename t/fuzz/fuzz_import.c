/* A client's list of MCP servers: each entry that is made must be JSON. */

#include "config/import.h"
#include "require.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(16 << 20);
    mce_auto_buf mce_buf_t file = MCE_BUF(size);
    mce_env_t env = {0};
    mce_json_t servers;
    mce_err_t err;

    mce_buf_append(&file, (mce_str_t){(const char *) data, size});

    if (mce_import_list(&file, &servers, &err) != MCE_OK) {
        return 0;
    }

    mce_json_iter_t iter = mce_json_iter(servers);

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        mce_import_t import = {.env = &env, .arena = &arena};

        if (mce_import_server(&import, mce_json_str(key, &arena), value, &err)
            == MCE_OK)
        {
            require(mce_json_parse(mce_buf_str(&import.entry), &value, &err)
                    == MCE_OK);
            require(mce_json_parse(mce_buf_str(&import.secrets), &value, &err)
                    == MCE_OK);
        }

        mce_import_free(&import);
    }

    return 0;
}
