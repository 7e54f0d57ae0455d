#include "helper/base/generation.h"

#include <pwd.h>
#include <stdlib.h>

#include "state/publish.h"

/* A build's report, which lists skipped operations, passes through here. */
#define MAX_ARENA_BYTES (256 * 1024 * 1024)

static mce_generation_t *
create(mce_err_t *err)
{
    mce_generation_t *generation = calloc(1, sizeof(*generation));

    if (generation == NULL) {
        (void) mce_fail_memory(err);
        return NULL;
    }

    generation->arena = MCE_ARENA_SECRET(MAX_ARENA_BYTES);
    generation->references = 1;

    return generation;
}

static void
add_note(mce_generation_t *generation, const char *note)
{
    mce_arena_push(&generation->arena, generation->notes,
                   generation->note_count, note);
}

static void
note_trouble(mce_generation_t *generation, const mce_server_t *server,
             const char *trouble)
{
    if (trouble[0] != '\0') {
        add_note(generation,
                 mce_arena_printf(&generation->arena, "server \"%s\": %s",
                                  server->name, trouble)
                     .data);
    }
}

static void
note_scripts(mce_generation_t *generation)
{
    mce_arena_t *arena = &generation->arena;

    mce_json_each (script, generation->view->scripts) {
        mce_json_t error = mce_json_get(script, "error");

        if (!mce_json_is_unset(error)) {
            add_note(
                generation,
                mce_arena_printf(arena, "scripts/%s.py: %s",
                                 mce_json_get_str(script, "name", arena).data,
                                 mce_json_str(error, arena).data)
                    .data);
        }
    }
}

/* A damaged build makes only its own server unavailable. */
static const char *
read_base_url(mce_generation_t *generation, const mce_paths_t *paths,
              const mce_server_t *server)
{
    mce_auto_arena mce_arena_t scratch = MCE_ARENA(MAX_ARENA_BYTES);
    mce_build_t build;
    mce_err_t err;

    note_trouble(generation, server, server->fault);

    if (mce_build_read(&build, paths, server, &scratch, &err) != MCE_OK) {
        note_trouble(generation, server, err.message);
        return server->base_url;
    }

    note_trouble(generation, server, build.error);

    return server->base_url[0] != '\0'
               ? server->base_url
               : mce_arena_copy(&generation->arena, mce_str(build.base_url))
                     .data;
}

static void
read_bindings(mce_generation_t *generation, const mce_paths_t *paths,
              const mce_server_t *server, mce_bindings_t *bindings)
{
    const mce_compiled_server_t *compiled =
        mce_view_find(generation->view, mce_str(server->module));

    if (compiled != NULL) {
        mce_bindings_read(bindings, paths, server, &compiled->catalog,
                          MCE_BIND_NOTHING, &generation->arena);
    }

    for (size_t i = 0; i < bindings->note_count; i++) {
        note_trouble(generation, server, bindings->notes[i]);
    }
}

static bool
find_user(mce_str_t name, uid_t *uid)
{
    char text[256];
    int64_t number;

    if (mce_str_to_int(name, &number)) {
        *uid = (uid_t) number;
        return number >= 0 && number < UINT32_MAX;
    }

    const struct passwd *user =
        mce_str_copy(text, sizeof(text), name) ? getpwnam(text) : NULL;

    if (user != NULL) {
        *uid = user->pw_uid;
    }

    return user != NULL;
}

/* Looking a name up may block, so it is not left to each connection. */
static void
find_workers(mce_generation_t *generation)
{
    mce_str_t rest = mce_str(generation->config.settings.worker_users);
    uid_t *uids =
        mce_arena_array(&generation->arena, rest.len + 1, sizeof(*uids));
    mce_str_t name;

    while (uids != NULL && mce_str_next(&rest, ',', &name)) {
        if (find_user(mce_str_trim(name), &uids[generation->worker_uid_count]))
        {
            generation->worker_uid_count++;
        }
    }

    generation->worker_uids = uids;
}

static int
open_view(mce_generation_t *generation, const mce_paths_t *paths,
          mce_err_t *err)
{
    const mce_config_t *config = &generation->config;

    generation->view = mce_view_open(paths, err);

    if (generation->view == NULL) {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < config->warning_count; i++) {
        add_note(generation, config->warnings[i]);
    }

    generation->base_urls = mce_arena_array(
        &generation->arena, config->server_count + 1, sizeof(mce_url_t));

    for (size_t i = 0; generation->base_urls && i < config->server_count; i++) {
        const char *text =
            read_base_url(generation, paths, &config->servers[i]);
        mce_url_t *url = &generation->base_urls[i];
        mce_err_t ignored;

        if (mce_url_parse(url, mce_str(text), &generation->arena, &ignored)
            != MCE_OK) {
            *url = (mce_url_t){0};
        }
    }

    generation->bindings = mce_arena_array(
        &generation->arena, config->server_count + 1, sizeof(mce_bindings_t));

    for (size_t i = 0; generation->bindings && i < config->server_count; i++) {
        read_bindings(generation, paths, &config->servers[i],
                      &generation->bindings[i]);
    }

    note_scripts(generation);
    find_workers(generation);

    return mce_arena_check(&generation->arena, "the generation", err);
}

mce_generation_t *
mce_generation_load(const mce_paths_t *paths, bool trial, const char *packages,
                    mce_err_t *err)
{
    mce_generation_t *generation = create(err);

    if (generation == NULL
        || mce_config_load(&generation->config, paths, err) != MCE_OK
        || mce_publish(paths, &generation->config, trial, packages, err)
               != MCE_OK
        || open_view(generation, paths, err) != MCE_OK)
    {
        mce_generation_release(generation);
        return NULL;
    }

    return generation;
}

mce_generation_t *
mce_generation_rekey(mce_generation_t *last, const mce_paths_t *paths,
                     mce_err_t *err)
{
    mce_generation_t *generation = create(err);

    if (generation == NULL) {
        return NULL;
    }

    generation->config_owner =
        mce_generation_retain(last->config_owner ? last->config_owner : last);
    generation->config = last->config;

    if (mce_publish_keys(paths, err) != MCE_OK
        || open_view(generation, paths, err) != MCE_OK)
    {
        mce_generation_release(generation);
        return NULL;
    }

    return generation;
}

mce_generation_t *
mce_generation_retain(mce_generation_t *generation)
{
    generation->references++;

    return generation;
}

void
mce_generation_release(mce_generation_t *generation)
{
    if (generation == NULL || --generation->references > 0) {
        return;
    }

    if (generation->config_owner != NULL) {
        mce_generation_release(generation->config_owner);

    } else {
        mce_config_free(&generation->config);
    }

    mce_view_release(generation->view);
    mce_arena_free(&generation->arena);
    free(generation);
}
