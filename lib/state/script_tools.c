#include "state/script_tools.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "catalog/render.h"
#include "config/loader.h"

#define ARENA_MAX_BYTES (8 << 20)
#define SUFFIX          ".py"

int
mce_script_files_list(mce_script_file_t **files, size_t *count,
                      const mce_paths_t *paths, mce_arena_t *arena,
                      mce_err_t *err)
{
    const char *const *file;

    *files = NULL;
    *count = 0;

    if (mce_dir_list(&file, paths->scripts, SUFFIX, arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (; *file != NULL; file++) {
        mce_str_t name = {*file, strlen(*file) - strlen(SUFFIX)};

        /* Python names its own files "__x__.py". */
        if (!mce_str_starts(name, "_")) {
            mce_script_file_t script = {
                mce_arena_copy(arena, name).data,
                mce_arena_printf(arena, "%s/%s", paths->scripts, *file).data};

            (void) mce_arena_push(arena, *files, *count, script);
        }
    }

    size_t found = *count;

    if (found > MCE_MAX_SCRIPT_TOOLS) {
        *count = 0;
        return mce_fail(err, MCE_E_LIMIT, "%s has %zu scripts, and may have %d",
                        paths->scripts, found, MCE_MAX_SCRIPT_TOOLS);
    }

    return mce_arena_check(arena, paths->scripts, err);
}

uint64_t
mce_script_files_stamp(const mce_paths_t *paths)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_script_file_t *files;
    size_t count;
    mce_err_t ignored;
    uint64_t stamp =
        mce_script_files_list(&files, &count, paths, &arena, &ignored)
        != MCE_OK;

    for (size_t i = 0; i < count; i++) {
        stamp = stamp * 31 + mce_str_hash(mce_str(files[i].name))
                + (uint64_t) mce_file_stamp(files[i].path);
    }

    return stamp;
}

int64_t
mce_script_files_count_open(const mce_paths_t *paths)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_script_file_t *files;
    int64_t open_count = 0;
    size_t count;
    mce_err_t err;

    (void) mce_script_files_list(&files, &count, paths, &arena, &err);

    for (size_t i = 0; i < count; i++) {
        mce_auto_buf mce_buf_t nothing = MCE_BUF(0);

        open_count +=
            mce_file_read_closed(files[i].path, &nothing, &err) != MCE_OK
            && err.code == MCE_E_BUSY;
    }

    return open_count;
}

const char *
mce_outlines_path(const mce_paths_t *paths, mce_arena_t *arena)
{
    return mce_record_path(paths, "scripts", "outlines", arena);
}

mce_json_t
mce_outlines_read(const mce_paths_t *paths, mce_arena_t *arena)
{
    mce_json_t record;
    mce_err_t ignored;

    return mce_record_read_json(&record, mce_outlines_path(paths, arena), arena,
                                &ignored)
                   == MCE_OK
               ? mce_json_get(record, "outlines")
               : (mce_json_t){0};
}

int
mce_outlines_write(const mce_paths_t *paths, mce_json_t outlines,
                   mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_RECORD_MAX_BYTES);
    const char *path = mce_outlines_path(paths, &arena);

    if (mce_json_count(outlines) == 0) {
        return unlink(path) == 0 || errno == ENOENT
                   ? MCE_OK
                   : mce_fail_errno(err, "remove \"%s\"", path);
    }

    mce_json_begin_object(&out, NULL);
    mce_json_put_int(&out, "version", MCE_RECORD_VERSION);
    mce_json_put_raw(&out, "outlines", outlines.raw);
    mce_json_end_object(&out);

    if (mce_buf_check(&out, path, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_file_update(path, mce_buf_str(&out), 0600, false, err);
}

/* Raises what is needed of each server to what this import takes. */
static int
look_up(mce_access_t *needs, mce_json_t import, const mce_view_t *view,
        mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_str_t module = mce_json_get_str(import, "server", &arena);
    mce_str_t name = mce_json_get_str(import, "function", &arena);
    const mce_compiled_server_t *server = mce_view_find(view, module);
    mce_op_t op;

    if (server == NULL) {
        return mce_fail(err, MCE_E_NOT_FOUND, "the server %s is not compiled",
                        module.data);
    }

    mce_access_t *need = &needs[server - view->servers];
    bool writes = mce_catalog_find(&server->catalog, name, &op) && op.write;

    *need = MCE_MAX(*need, writes ? MCE_ACCESS_WRITE : MCE_ACCESS_READ);

    return name.len > 0 ? mce_render_check_name(&server->catalog, name,
                                                !server->read_only, err)
                        : MCE_OK;
}

static int
put_needs(mce_buf_t *out, mce_json_t outline, const mce_view_t *view,
          mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_auto_buf mce_buf_t scope = MCE_BUF(ARENA_MAX_BYTES);
    mce_access_t *needs =
        mce_arena_array(&arena, view->server_count + 1, sizeof(*needs));

    if (needs == NULL) {
        return mce_fail_memory(err);
    }

    mce_json_each (import, mce_json_get(outline, "imports")) {
        if (look_up(needs, import, view, err) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    for (size_t i = 0; i < view->server_count; i++) {
        if (needs[i] != MCE_ACCESS_NONE) {
            mce_buf_printf(&scope, "%s%.*s:%s", scope.len > 0 ? "," : "",
                           MCE_STR_ARG(view->servers[i].module),
                           needs[i] == MCE_ACCESS_WRITE ? "write" : "read");
        }
    }

    mce_json_put_str(out, "needs", mce_buf_str(&scope));

    return mce_buf_check(&scope, "its servers", err);
}

static void
put_tool(mce_buf_t *out, mce_json_t outline, const mce_view_t *view,
         const char *taken_names)
{
    static const char *const copied[] = {
        "name", "description", "parameters", "required", "code", "error"};
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_str_t name = mce_json_get_str(outline, "name", &arena);
    mce_err_t err;

    for (size_t i = 0; i < MCE_COUNT(copied); i++) {
        mce_json_t value = mce_json_get(outline, copied[i]);

        if (!mce_json_is_unset(value)) {
            mce_json_put_raw(out, copied[i], value.raw);
        }
    }

    if (mce_json_has(outline, "error")) {
        return;
    }

    if (mce_words_find(taken_names, name) != MCE_NOT_FOUND) {
        mce_json_put_text(out, "error",
                          "another tool has this name; rename the file");

    } else if (put_needs(out, outline, view, &err) != MCE_OK) {
        mce_json_put_text(out, "error", err.message);
        mce_json_put_bool(out, "awaits_server", err.code == MCE_E_NOT_FOUND);
    }
}

void
mce_script_tools_put(mce_buf_t *out, const char *key, mce_json_t outlines,
                     const mce_view_t *view, const char *taken_names)
{
    mce_json_begin_array(out, key);

    mce_json_each (outline, outlines) {
        mce_json_begin_object(out, NULL);
        put_tool(out, outline, view, taken_names);
        mce_json_end_object(out);
    }

    mce_json_end_array(out);
}
