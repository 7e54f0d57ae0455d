#include "small_api.h"

#include <stdio.h>
#include <stdlib.h>

#include "search/search.h"

#define MAX_BYTES (1 << 20)

mce_compiled_server_t
small_api_open(small_api_t *api, const char *module, const char *paths,
               bool read_only)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MAX_BYTES);
    compiled_t *compiled = &api->compiled;

    mce_buf_printf(&text, "openapi: 3.0.3\npaths:\n%s", paths);
    compiled_init(compiled, &(source_t){text.data, .read_only = read_only});
    api->index = MCE_BUF(MAX_BYTES);

    if (compiled->status != MCE_OK
        || mce_search_build(&api->index, &compiled->catalog, &compiled->err)
               != MCE_OK)
    {
        (void) fprintf(stderr, "%s\n", compiled->err.message);
        abort();
    }

    return (mce_compiled_server_t){
        .name = mce_str(module),
        .module = mce_str(module),
        .catalog = compiled->catalog,
        .index = mce_buf_str(&api->index),
        .read_only = read_only,
    };
}

void
small_api_close(small_api_t *api)
{
    compiled_free(&api->compiled);
    mce_buf_free(&api->index);
}
