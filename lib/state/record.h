/*
 * What is kept of each server's compiles, in state/builds/:
 *
 *     MODULE.json       the record; replacing it is what commits a compile
 *     MODULE.sources    the documents that the latest attempt read
 */

#ifndef MCE_RECORD_H
#define MCE_RECORD_H

#include "base/json.h"
#include "config/config.h"

#define MCE_RECORD_VERSION   1
#define MCE_RECORD_MAX_BYTES (32 << 20)
#define MCE_DIGEST_TEXT_SIZE (32 + 1)

/* No string is NULL. */
typedef struct {
    const char *catalog; /* objects of the view; "" before a good compile */
    const char *index;
    const char *skills;

    const char *source;     /* a digest of swagger_url */
    const char *base_url;   /* as the description has it now */
    const char *pinned_url; /* the latest one at the origin first accepted */

    const char *error;
    int64_t compiled_ms;
    mce_json_t report;
} mce_record_t;

/* state/builds/MODULE.KIND */
const char *mce_record_path(const mce_paths_t *paths, const char *module,
                            const char *kind, mce_arena_t *arena);

/* Such a file's JSON.  Unset if it is missing or damaged. */
int mce_record_read_json(mce_json_t *json, const char *path, mce_arena_t *arena,
                         mce_err_t *err);

int mce_record_read(mce_record_t *record, const mce_paths_t *paths,
                    const char *module, mce_arena_t *arena, mce_err_t *err);

/* Whether the record's catalog and index are there, and can be used. */
bool mce_record_is_usable(const mce_record_t *record, const mce_paths_t *paths);

/* The state of one server's compiles.  The arena owns it. */
typedef struct {
    bool compiled;     /* there is a good compile, if perhaps an old one */
    const char *error; /* why the latest attempt failed, or "" */
    int64_t compiled_ms;
    mce_json_t report; /* of the good one; see compiler/compiler.h */

    /*
     * Where calls go when the server has no base_url: the description's, but
     * for a server with credentials always at the origin first accepted.
     */
    const char *base_url;
} mce_build_t;

/* A server that was never compiled is no error. */
int mce_build_read(mce_build_t *build, const mce_paths_t *paths,
                   const mce_server_t *server, mce_arena_t *arena,
                   mce_err_t *err);

/* The rest need the folder's lock.  They leave an equal file untouched. */

int mce_record_prepare(const mce_paths_t *paths, mce_err_t *err);
int mce_record_write(const mce_record_t *record, const mce_paths_t *paths,
                     const char *module, mce_err_t *err);
int mce_object_write(const char **name, mce_str_t bytes,
                     const mce_paths_t *paths, mce_arena_t *arena,
                     mce_err_t *err);
int mce_file_update(const char *path, mce_str_t bytes, mode_t mode,
                    bool durable, mce_err_t *err);

/* BLAKE2b, which is several times as quick as SHA-256. */
const char *mce_digest_text(char text[MCE_DIGEST_TEXT_SIZE], mce_str_t bytes);

/* A digest of what stat() says of a file; never negative. */
int64_t mce_file_stamp(const char *path);

#endif /* MCE_RECORD_H */
