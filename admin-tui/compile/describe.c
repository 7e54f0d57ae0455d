#include "compile/describe.h"

#include "base/clock.h"
#include "base/table.h"
#include "client/client.h"

#define DEADLINE_MS     (120 * 1000)
#define MAX_PAGES       1000
#define PAGES_MAX_BYTES (64 << 20)

static int
read_pages(mce_buf_t *out, mce_client_t *client, const mce_server_t *server,
           mce_arena_t *arena, mce_err_t *err)
{
    int64_t deadline_ms = mce_clock_steady_ms() + DEADLINE_MS;
    mce_str_t cursor = MCE_STR_EMPTY;
    mce_table_t seen = {0};

    for (size_t count = 0; count < MAX_PAGES && !out->failed; count++) {
        mce_auto_buf mce_buf_t request = mce_request_begin("server.describe");
        mce_json_t page;

        mce_json_put_text(&request, "name", server->name);
        mce_json_put_str(&request, "cursor", cursor);

        if (mce_client_call(client, &request, MCE_STR_EMPTY,
                            MCE_MAX(deadline_ms - mce_clock_steady_ms(), 1),
                            &page, err)
            != MCE_OK)
        {
            return MCE_ERROR;
        }

        mce_json_put_raw(out, NULL, page.raw);
        cursor = mce_json_str(mce_json_get(page, "nextCursor"), arena);

        if (cursor.len == 0) {
            return MCE_OK;
        }

        if (mce_table_add(&seen, arena, cursor, count) != count) {
            return mce_fail(
                err, MCE_E_VALIDATION,
                "its list never ends: it gave the same cursor twice");
        }
    }

    return mce_fail(err, MCE_E_LIMIT, "its list has over %d pages or %d MiB",
                    MAX_PAGES, PAGES_MAX_BYTES >> 20);
}

int
mce_describe(mce_str_t *pages, const mce_paths_t *paths,
             const mce_server_t *server, mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(PAGES_MAX_BYTES);
    mce_auto_client mce_client_t client = MCE_CLIENT;

    if (server->fault[0] != '\0') {
        return mce_fail(err, MCE_E_VALIDATION, "%s", server->fault);
    }

    mce_json_begin_array(&out, NULL);

    if ((mce_client_open(&client, paths, err) != MCE_OK
         && (err->code != MCE_E_UNAVAILABLE
             || mce_client_start_helper(&client, paths, err) != MCE_OK))
        || read_pages(&out, &client, server, arena, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_json_end_array(&out);
    *pages = mce_arena_copy(arena, mce_buf_str(&out));

    return mce_buf_check(&out, "its description", err) == MCE_OK
               ? mce_arena_check(arena, "its description", err)
               : MCE_ERROR;
}
