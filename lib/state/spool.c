#include "state/spool.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/json.h"

#define SPOOL_VERSION    1
#define SPOOL_FOLDER     "%s/spool"
#define LIST_MAX_BYTES   (256 << 20)
#define RECORD_MAX_BYTES (256 * 1024)

int
mce_spool_prepare(const mce_paths_t *paths, mce_err_t *err)
{
    char folder[PATH_MAX];

    if (mce_path_format(folder, err, SPOOL_FOLDER, paths->state) != MCE_OK
        || mce_dir_make(paths->var, 0755, err) != MCE_OK
        || mce_dir_make(paths->state, 0700, err) != MCE_OK
        || mce_dir_make(folder, 0700, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (access(folder, W_OK | X_OK) == -1) {
        return mce_fail_errno(err, "write in \"%s\"", folder);
    }

    return MCE_OK;
}

int
mce_spool_put(const mce_paths_t *paths, const mce_spool_record_t *record,
              mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(RECORD_MAX_BYTES);
    char unique[MCE_ID_TEXT_SIZE];
    char path[PATH_MAX];

    mce_json_begin_object(&text, NULL);
    mce_json_put_int(&text, "version", SPOOL_VERSION);
    mce_json_put_int(&text, "time_ms", record->time_ms);
    mce_json_put_text(&text, "user", record->user);
    mce_json_put_text(&text, "action", record->action);
    mce_json_put_text(&text, "target", record->target);
    mce_json_put_text(&text, "detail", record->detail);
    mce_json_end_object(&text);

    mce_random_text(unique, sizeof(unique));

    if (mce_buf_check(&text, "the audit record", err) != MCE_OK
        || mce_path_format(path, err, SPOOL_FOLDER "/%015" PRId64 "-%s.json",
                           paths->state, record->time_ms, unique)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_file_replace(path, mce_buf_str(&text), 0600, true, err);
}

static int
take_file(const char *path, mce_spool_take_pt take, void *data, mce_err_t *err)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(RECORD_MAX_BYTES);
    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * RECORD_MAX_BYTES);
    mce_json_t json;

    if (mce_file_read(path, &text, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (mce_json_parse(mce_buf_str(&text), &json, err) != MCE_OK) {
        return mce_wrap(err, "%s", path);
    }

    if (mce_json_get_int(json, "version") != SPOOL_VERSION) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "%s was written by another version of MCE", path);
    }

    mce_spool_record_t record = {
        .time_ms = mce_json_get_int(json, "time_ms"),
        .user = mce_json_get_str(json, "user", &arena).data,
        .action = mce_json_get_str(json, "action", &arena).data,
        .target = mce_json_get_str(json, "target", &arena).data,
        .detail = mce_json_get_str(json, "detail", &arena).data,
    };

    if (mce_arena_check(&arena, path, err) != MCE_OK) {
        return MCE_ERROR;
    }

    take(data, &record, path);

    return MCE_OK;
}

int
mce_spool_read(const mce_paths_t *paths, mce_spool_take_pt take, void *data,
               mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(LIST_MAX_BYTES);
    const char *folder =
        mce_arena_printf(&arena, SPOOL_FOLDER, paths->state).data;
    const char *const *name;
    int status = MCE_OK;

    /* A record that could not be removed would be taken again and again. */
    if (access(folder, W_OK) == -1 && errno != ENOENT) {
        return mce_fail_errno(err, "empty \"%s\"", folder);
    }

    if (mce_dir_list(&name, folder, ".json", &arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (; *name != NULL; name++) {
        if (take_file(mce_arena_printf(&arena, "%s/%s", folder, *name).data,
                      take, data, err)
            != MCE_OK)
        {
            status = MCE_ERROR;
        }
    }

    return status;
}
