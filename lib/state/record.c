#include "state/record.h"

#include <sodium.h>
#include <sys/stat.h>

#include "catalog/catalog.h"
#include "view/view_format.h"

#define ARENA_MAX_BYTES (64 << 10)

static const struct {
    const char *key;
    size_t offset;
} strings[] = {
    {"catalog", offsetof(mce_record_t, catalog)},
    {"index", offsetof(mce_record_t, index)},
    {"skills", offsetof(mce_record_t, skills)},
    {"source", offsetof(mce_record_t, source)},
    {"base_url", offsetof(mce_record_t, base_url)},
    {"pinned_url", offsetof(mce_record_t, pinned_url)},
    {"error", offsetof(mce_record_t, error)},
};

const char *
mce_digest_text(char text[MCE_DIGEST_TEXT_SIZE], mce_str_t bytes)
{
    unsigned char digest[MCE_DIGEST_TEXT_SIZE / 2];

    crypto_generichash(digest, sizeof(digest),
                       (const unsigned char *) bytes.data, bytes.len, NULL, 0);

    return sodium_bin2hex(text, MCE_DIGEST_TEXT_SIZE, digest, sizeof(digest));
}

const char *
mce_record_path(const mce_paths_t *paths, const char *module, const char *kind,
                mce_arena_t *arena)
{
    return mce_arena_printf(arena, "%s/builds/%s.%s", paths->state, module,
                            kind)
        .data;
}

int
mce_record_read_json(mce_json_t *json, const char *path, mce_arena_t *arena,
                     mce_err_t *err)
{
    if (mce_file_read_json(json, path, MCE_RECORD_MAX_BYTES, arena, err)
        != MCE_OK) {
        return MCE_ERROR;
    }

    if (mce_json_get_int(*json, "version") > MCE_RECORD_VERSION) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "%s is from a later version of MCE; upgrade, or run "
                        "\"mce clean\"",
                        path);
    }

    return MCE_OK;
}

int
mce_record_read(mce_record_t *record, const mce_paths_t *paths,
                const char *module, mce_arena_t *arena, mce_err_t *err)
{
    mce_json_t json;
    int rc = mce_record_read_json(
        &json, mce_record_path(paths, module, "json", arena), arena, err);

    if (rc != MCE_OK) {
        json = (mce_json_t){0};
    }

    for (size_t i = 0; i < MCE_COUNT(strings); i++) {
        *(const char **) ((char *) record + strings[i].offset) =
            mce_json_get_str(json, strings[i].key, arena).data;
    }

    record->compiled_ms = mce_json_get_int(json, "compiled_ms");
    record->report = mce_json_get(json, "report");

    return rc == MCE_OK ? mce_arena_check(arena, "the compile's record", err)
                        : MCE_ERROR;
}

/* A name ends with the size, which shows up a file that a crash cut short. */
static bool
map_whole(mce_str_t *image, const mce_paths_t *paths, const char *name)
{
    mce_str_t size = mce_str_slice(mce_str(name), MCE_DIGEST_TEXT_SIZE, 64);
    int64_t expected;
    mce_err_t err;

    return mce_object_map(image, paths, name, &err) == MCE_OK
           && (name[0] == '\0'
               || (mce_str_to_int(size, &expected)
                   && (size_t) expected == image->len));
}

bool
mce_record_is_usable(const mce_record_t *record, const mce_paths_t *paths)
{
    const char *names[] = {record->skills, record->index, record->catalog};
    bool usable = record->catalog[0] != '\0';

    for (size_t i = 0; i < MCE_COUNT(names) && usable; i++) {
        mce_catalog_t catalog;
        mce_str_t image;
        mce_err_t err;

        usable = map_whole(&image, paths, names[i])
                 && (names[i] != record->catalog
                     || mce_catalog_open(&catalog, image, &err) == MCE_OK);
        mce_object_unmap(&image);
    }

    return usable;
}

int
mce_build_read(mce_build_t *build, const mce_paths_t *paths,
               const mce_server_t *server, mce_arena_t *arena, mce_err_t *err)
{
    mce_record_t record;
    int rc = mce_record_read(&record, paths, server->module, arena, err);

    *build = (mce_build_t){
        .compiled = mce_record_is_usable(&record, paths),
        .error = record.error,
        .compiled_ms = record.compiled_ms,
        .report = record.report,
        .base_url = mce_server_has_credentials(server) ? record.pinned_url
                                                       : record.base_url,
    };

    return rc;
}

int
mce_file_update(const char *path, mce_str_t bytes, mode_t mode, bool durable,
                mce_err_t *err)
{
    mce_auto_buf mce_buf_t old = MCE_BUF(bytes.len);
    struct stat st;

    if (stat(path, &st) == 0 && (size_t) st.st_size == bytes.len
        && mce_file_read(path, &old, err) == MCE_OK
        && mce_str_eq(mce_buf_str(&old), bytes))
    {
        return MCE_OK;
    }

    return mce_file_replace(path, bytes, mode, durable, err);
}

int
mce_record_prepare(const mce_paths_t *paths, mce_err_t *err)
{
    char builds[PATH_MAX];
    char objects[PATH_MAX];

    if (mce_path_format(builds, err, "%s/builds", paths->state) != MCE_OK
        || mce_path_format(objects, err, "%s/" MCE_VIEW_OBJECTS, paths->view)
               != MCE_OK
        || mce_dir_make(builds, 0700, err) != MCE_OK
        || mce_dir_make(paths->view, 0700, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_dir_make(objects, 0755, err);
}

int
mce_record_write(const mce_record_t *record, const mce_paths_t *paths,
                 const char *module, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_RECORD_MAX_BYTES);

    mce_json_begin_object(&out, NULL);
    mce_json_put_int(&out, "version", MCE_RECORD_VERSION);

    for (size_t i = 0; i < MCE_COUNT(strings); i++) {
        mce_json_put_text(
            &out, strings[i].key,
            *(const char *const *) ((const char *) record + strings[i].offset));
    }

    mce_json_put_int(&out, "compiled_ms", record->compiled_ms);
    mce_json_put_raw(&out, "report", record->report.raw);
    mce_json_end_object(&out);

    if (mce_buf_check(&out, "the compile's record", err) != MCE_OK) {
        return MCE_ERROR;
    }

    /* Durable, because the accepted origin cannot be worked out again. */
    return mce_file_update(mce_record_path(paths, module, "json", &arena),
                           mce_buf_str(&out), 0600, true, err);
}

int
mce_object_write(const char **name, mce_str_t bytes, const mce_paths_t *paths,
                 mce_arena_t *arena, mce_err_t *err)
{
    char digest[MCE_DIGEST_TEXT_SIZE];
    char path[PATH_MAX];

    if (bytes.len == 0) {
        *name = "";
        return MCE_OK;
    }

    mce_str_t text = mce_arena_printf(
        arena, "%s-%zu", mce_digest_text(digest, bytes), bytes.len);

    if (mce_arena_check(arena, "an object's name", err) != MCE_OK
        || mce_path_format(path, err, "%s/" MCE_VIEW_OBJECTS "/%s", paths->view,
                           text.data)
               != MCE_OK
        || mce_file_update(path, bytes, 0644, false, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    *name = text.data;

    return MCE_OK;
}
