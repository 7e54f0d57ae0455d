#include "compile/sources.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compile/describe.h"
#include "compiler/compiler.h"
#include "net/url.h"

/* With a final slash, so that it is a prefix of just what lies below it. */
static const char *
folder_of(const char *path, mce_arena_t *arena)
{
    size_t len = (size_t) (strrchr(path, '/') - path) + 1;

    return mce_arena_copy(arena, (mce_str_t){path, len}).data;
}

static void
add_private(mce_sources_t *s, const char *path)
{
    struct stat st;

    if (stat(path, &st) == 0) {
        mce_arena_push(s->fetcher->arena, s->private_files, s->private_count,
                       st);
    }
}

/* A description is often kept right beside these. */
static void
list_private(mce_sources_t *s)
{
    const mce_config_t *config = s->fetcher->config;

    add_private(s, s->paths->env);
    add_private(s, s->paths->swaggers);
    add_private(s, s->paths->keys);

    for (size_t i = 0; i < config->secret_file_count; i++) {
        add_private(s, config->secret_files[i]);
    }

    for (size_t i = 0; i < config->server_count; i++) {
        if (config->servers[i].client_cert[0] != '\0') {
            add_private(s, config->servers[i].client_cert);
            add_private(s, config->servers[i].client_key);
        }
    }
}

int
mce_sources_open(mce_sources_t *s, const mce_paths_t *paths,
                 mce_fetcher_t *fetcher, mce_err_t *err)
{
    const mce_server_t *server = fetcher->server;
    mce_arena_t *arena = fetcher->arena;
    char real[PATH_MAX];

    *s = (mce_sources_t){.paths = paths,
                         .fetcher = fetcher,
                         .remote = mce_url_is_http(server->location)};

    if (mce_server_describes_itself(server)) {
        s->first = mce_arena_printf(arena, "/%s", server->module).data;
        s->root = "";
        s->remote = true;

        return mce_describe(&s->given, paths, server, arena, err);
    }

    if (server->location[0] == '\0') {
        return mce_fail(err, MCE_E_VALIDATION, "%s", server->fault);
    }

    if (s->remote) {
        s->first = mce_url_public(server->location, arena);
        s->root = mce_url_origin(server->location, arena);

        return s->root[0] != '\0'
                   ? MCE_OK
                   : mce_fail(err, MCE_E_VALIDATION, "the URL is not valid");
    }

    if (realpath(server->location, real) == NULL) {
        return mce_fail_errno(err, "open \"%s\"", server->location);
    }

    s->first = mce_arena_copy(arena, mce_str(real)).data;
    s->root = folder_of(real, arena);

    if (server->ref_root[0] != '\0') {
        if (realpath(server->ref_root, real) == NULL) {
            return mce_fail_errno(err, "ref_root \"%s\"", server->ref_root);
        }

        s->root = mce_arena_printf(arena, "%s/", real[1] ? real : "").data;
    }

    list_private(s);

    return mce_arena_check(arena, "the description's path", err);
}

static bool
is_private(const mce_sources_t *s, const char *real, const struct stat *file)
{
    size_t state_len = strlen(s->paths->state);

    /* Hidden, but for the "..data" of Kubernetes volumes. */
    for (const char *at = real + strlen(s->root) - 1;
         (at = strstr(at, "/.")) != NULL; at += 2)
    {
        if (at[2] != '.') {
            return true;
        }
    }

    for (size_t i = 0; i < s->private_count; i++) {
        if (s->private_files[i].st_ino == file->st_ino
            && s->private_files[i].st_dev == file->st_dev)
        {
            return true;
        }
    }

    return strncmp(real, s->paths->state, state_len) == 0
           && real[state_len] == '/';
}

/*
 * Holds on to a file without opening it, and finds its real path.  Read through
 * "link", it is the file that was checked, whatever has been renamed since.
 */
typedef struct {
    int fd;
    char link[sizeof("/proc/self/fd/2147483647")];
    char real[PATH_MAX];
    struct stat st;
} held_t;

static void
release(held_t *held)
{
    mce_fd_close(&held->fd);
}

static bool
hold(held_t *held, const char *path)
{
    held->fd = open(path, O_PATH | O_CLOEXEC);

    if (held->fd == -1 || fstat(held->fd, &held->st) == -1) {
        return false;
    }

    (void) snprintf(held->link, sizeof(held->link), "/proc/self/fd/%d",
                    held->fd);

    ssize_t len = readlink(held->link, held->real, sizeof(held->real) - 1);

    held->real[MCE_MAX(len, 0)] = '\0';

    return len > 0;
}

static int
read_file(mce_sources_t *s, const char *path, mce_buf_t *out, mce_err_t *err)
{
    if (path[0] != '/') {
        return mce_fail(err, MCE_E_DENIED,
                        "a description in a file may refer only to files; "
                        "save \"%.300s\" beside it",
                        path);
    }

    __attribute__((cleanup(release))) held_t held;
    bool found = hold(&held, path);
    int why = errno;

    if (!mce_str_starts(mce_str(found ? held.real : path), s->root)) {
        return mce_fail(err, MCE_E_DENIED,
                        "\"%.300s\" is outside %s; if you trust it, set the "
                        "server's ref_root to a folder that holds both",
                        path, s->root);
    }

    if (!found) {
        return mce_fail(err, why == EACCES ? MCE_E_DENIED : MCE_E_NOT_FOUND,
                        "open \"%.300s\": %s", path, strerror(why));
    }

    if (is_private(s, held.real, &held.st)) {
        return mce_fail(err, MCE_E_DENIED,
                        "\"%.300s\" is hidden or one of MCE's own files, so no "
                        "description may refer to it",
                        path);
    }

    return mce_file_read_as(held.link, path, out, err);
}

static int
read_document(mce_sources_t *s, const char *location, mce_buf_t *out,
              mce_err_t *err)
{
    mce_fetcher_t *fetcher = s->fetcher;

    if (s->given.len > 0) {
        mce_buf_append(out, s->given);
        return mce_buf_check(out, "the description", err);
    }

    if (strcmp(location, s->first) == 0) {
        return s->remote
                   ? mce_fetch(fetcher, fetcher->server->location, out, err)
                   : mce_file_read(location, out, err);
    }

    if (!s->remote) {
        return read_file(s, location, out, err);
    }

    if (strcmp(mce_url_origin(location, fetcher->arena), s->root) != 0) {
        return mce_fail(err, MCE_E_DENIED,
                        "\"%.300s\" is outside the description's origin, %s",
                        location, s->root);
    }

    return mce_fetch(fetcher, location, out, err);
}

/* The stamp is taken before the read, so that a change meanwhile is seen. */
static mce_source_document_t *
add_document(mce_sources_t *s, mce_str_t location, mce_err_t *err)
{
    mce_arena_t *arena = s->fetcher->arena;

    if (location.len >= PATH_MAX
        || mce_str_find_char(location, '\0') != MCE_NOT_FOUND)
    {
        mce_err_set(err, MCE_E_VALIDATION, "not a usable path or URL");
        return NULL;
    }

    const char *copy = mce_arena_copy(arena, location).data;
    mce_source_document_t document = {
        .location = copy, .stamp = s->remote ? 0 : mce_file_stamp(copy)};

    if (s->document_count == MCE_DESCRIPTION_MAX_DOCUMENTS
        || !mce_arena_push(arena, s->documents, s->document_count, document))
    {
        mce_err_set(err, MCE_E_VALIDATION, "more than %d documents",
                    MCE_DESCRIPTION_MAX_DOCUMENTS);
        return NULL;
    }

    return &s->documents[s->document_count - 1];
}

static int
read_and_digest(mce_sources_t *s, mce_source_document_t *document,
                mce_buf_t *out, mce_err_t *err)
{
    if (read_document(s, document->location, out, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_digest_text(document->digest, mce_buf_str(out));

    return MCE_OK;
}

int
mce_sources_load(void *data, mce_str_t location, mce_buf_t *out, mce_err_t *err)
{
    mce_source_document_t *document = add_document(data, location, err);

    return document == NULL ? MCE_ERROR
                            : read_and_digest(data, document, out, err);
}

static bool
matches(mce_sources_t *s, mce_json_t known, size_t *budget)
{
    mce_auto_buf mce_buf_t bytes = MCE_BUF(*budget);
    mce_arena_t *arena = s->fetcher->arena;
    mce_str_t digest = mce_json_get_str(known, "digest", arena);
    mce_err_t err;
    mce_source_document_t *document =
        add_document(s, mce_json_get_str(known, "location", arena), &err);

    if (document == NULL) {
        return false;
    }

    if (!s->remote
        && document->stamp == mce_json_int(mce_json_get(known, "stamp"), -1))
    {
        return mce_str_copy(document->digest, sizeof(document->digest), digest);
    }

    if (read_and_digest(s, document, &bytes, &err) != MCE_OK
        && err.code != MCE_E_NOT_FOUND)
    {
        return false;
    }

    *budget -= bytes.len;

    return mce_str_is(digest, document->digest);
}

bool
mce_sources_match(mce_sources_t *sources, mce_json_t documents)
{
    size_t budget = MCE_DESCRIPTION_MAX_BYTES;

    mce_json_each (known, documents) {
        if (!matches(sources, known, &budget)) {
            sources->documents = NULL;
            sources->document_count = 0;
            break;
        }
    }

    return sources->document_count > 0;
}

void
mce_sources_put(mce_buf_t *out, const char *key, const mce_sources_t *sources)
{
    mce_json_begin_array(out, key);

    for (size_t i = 0; i < sources->document_count; i++) {
        const mce_source_document_t *document = &sources->documents[i];

        mce_json_begin_object(out, NULL);
        mce_json_put_text(out, "location", document->location);
        mce_json_put_int(out, "stamp", document->stamp);
        mce_json_put_text(out, "digest", document->digest);
        mce_json_end_object(out);
    }

    mce_json_end_array(out);
}
