/*
 * Files, a part for each request, so that a slow client holds no memory.  The
 * owner's key and scope are checked for every part.
 */

#include "helper/worker/workers_private.h"

#include "base/clock.h"
#include "helper/watch/watch.h"
#include "view/authenticate.h"
#include "wire/attachment.h"

static int
check_owner(const mce_workers_t *workers, const mce_row_t *file, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MAX_HEAD_BYTES);

    mce_watch_poll(workers->watch);

    mce_str_t scope = mce_view_scope(
        workers->context->generation->view, mce_row_text(file, "caller_id"),
        mce_row_text(file, "scope"), mce_clock_wall_ms(), &arena);

    if (scope.len == 0 || mce_watch_key_fault(workers->watch)[0] != '\0'
        || mce_servers_check(mce_row_text(file, "servers"), scope, err)
               != MCE_OK)
    {
        return mce_fail(err, MCE_E_VALIDATION, MCE_NO_FILE);
    }

    return MCE_OK;
}

static void
on_part(void *data, const mce_row_t *file, const mce_err_t *failure)
{
    mce_worker_t *connection = data;
    mce_auto_buf mce_buf_t out = MCE_BUF(2 * MCE_PART_BYTES);
    mce_err_t err;

    if (failure != NULL) {
        err = *failure;
        err.code = err.code == MCE_E_NOT_FOUND ? MCE_E_VALIDATION : err.code;
    }

    if (failure != NULL
        || check_owner(connection->workers, file, &err) != MCE_OK) {
        mce_worker_fail(connection, &err);
        return;
    }

    size_t start = mce_frame_begin(&out, "part");

    mce_json_put_str(&out, "name", mce_row_text(file, "name"));
    mce_json_put_str(&out, "media_type", mce_row_text(file, "media_type"));
    mce_json_put_int(&out, "size", mce_row_number(file, "bytes"));
    mce_frame_end(&out, start, mce_row_text(file, "part"));

    mce_worker_await(connection, TURN_READING, READING_MS);
    mce_channel_send(connection->channel, &out);
}

int
mce_worker_read_file(mce_worker_t *connection, mce_str_t token, mce_str_t id,
                     int64_t part, mce_err_t *err)
{
    if (connection->unlisted) {
        return mce_fail(err, MCE_E_UNAVAILABLE, "its user is not listed");
    }

    if (mce_channel_backlog(connection->channel) > MCE_PART_BYTES) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "it has not taken the last part");
    }

    mce_worker_await(connection, TURN_RUNNING, READING_MS);

    return mce_store_get_file(connection->workers->store, token,
                              connection->caller.id, id, part, on_part,
                              connection, err);
}
