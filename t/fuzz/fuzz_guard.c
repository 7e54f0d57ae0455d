/* Any bytes get a verdict, in valid UTF-8.  They are a search query too. */

#include <stdlib.h>

#include "../unit/small_api.h"
#include "base/json.h"
#include "base/utf8.h"
#include "guard/guard.h"
#include "search/search.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static small_api_t api;
    static mce_compiled_server_t server;

    if (server.module.len == 0) {
        server =
            small_api_open(&api, "shop", " /pets: {get: {}, post: {}}", false);
    }

    mce_view_t view = {
        .servers = &server,
        .server_count = 1,
        .limits.max_code_bytes = 65536,
    };
    mce_str_t code = {(const char *) data, size};
    mce_search_query_t query = {code, MCE_STR("*:read"), NULL, 10};
    mce_search_hit_t hits[MCE_SEARCH_MAX_HITS];
    size_t count;
    mce_err_t err;

    if (mce_guard_check(code, &view, query.scope, 200, NULL, &err) != MCE_OK
        && (err.code == MCE_E_INTERNAL
            || mce_utf8_find_invalid(mce_str(err.message)) != MCE_NOT_FOUND))
    {
        abort();
    }

    mce_search(view.servers, view.server_count, &query, hits, &count, &err);

    return 0;
}
