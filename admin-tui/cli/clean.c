/* mce clean */

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/local.h"
#include "config/lock.h"
#include "state/kept_names.h"
#include "state/record.h"

static const char *
join(const mce_invocation_t *call, const char *folder, const char *name)
{
    return mce_arena_printf(call->arena, "%s/%s", folder, name).data;
}

/* Only the files that a compile writes: any other is the operator's. */
static int
remove_products(const mce_invocation_t *call, const char *folder, size_t *count,
                mce_err_t *err)
{
    static const char *const names[] = {"functions.py", "manifest.json"};
    bool found = false;

    for (size_t i = 0; i < MCE_COUNT(names); i++) {
        const char *path = join(call, folder, names[i]);

        if (unlink(path) == 0) {
            found = true;

        } else if (errno != ENOENT) {
            return mce_fail_errno(err, "remove \"%s\"", path);
        }
    }

    *count += found;
    rmdir(folder);

    return MCE_OK;
}

/* Of each server but those in "kept", which may be NULL. */
static int
remove_compiled(const mce_invocation_t *call, const mce_config_t *kept,
                size_t *count, mce_err_t *err)
{
    const char *compiled = call->paths.compiled;
    const char *const *name;
    int rc = mce_dir_list(&name, compiled, "", call->arena, err);

    for (; rc == MCE_OK && *name != NULL; name++) {
        const char *folder = join(call, compiled, *name);
        struct stat st;

        if (lstat(folder, &st) == 0 && S_ISDIR(st.st_mode)
            && (kept == NULL || mce_config_find(kept, mce_str(*name)) == NULL))
        {
            rc = remove_products(call, folder, count, err);
        }
    }

    return rc;
}

int
mce_compiled_prune(const mce_invocation_t *call, const mce_config_t *config,
                   mce_err_t *err)
{
    size_t count = 0;

    return remove_compiled(call, config, &count, err);
}

/*
 * Keep the record's accepted origin.  Without it, the next compile would send
 * the credentials to whatever host the description then names.
 */
static int
remove_build_file(const mce_invocation_t *call, const char *builds,
                  const char *name, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(2 * MCE_RECORD_MAX_BYTES);
    const char *module =
        mce_arena_copy(&arena, (mce_str_t){name, strcspn(name, ".")}).data;
    mce_record_t old;

    if (strcmp(name + strlen(module), ".json") != 0
        || mce_record_read(&old, &call->paths, module, &arena, err) != MCE_OK
        || old.source[0] == '\0')
    {
        return mce_tree_remove(join(call, builds, name), err);
    }

    mce_record_t pin = {.catalog = "",
                        .index = "",
                        .skills = "",
                        .source = old.source,
                        .base_url = "",
                        .pinned_url = old.pinned_url,
                        .error = ""};

    return mce_record_write(&pin, &call->paths, module, err);
}

/* Release 0.1.0 kept function names only in the files about to be removed. */
static int
keep_names(const mce_invocation_t *call, const char *builds, const char *name,
           mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MCE_KEPT_NAMES_ARENA_BYTES);
    const char *module =
        mce_arena_copy(&arena, (mce_str_t){name, strcspn(name, ".")}).data;
    mce_kept_names_t names;

    (void) builds;

    int rc = mce_kept_names_read(&names, &call->paths, module, &arena, err);

    if (names.stored || (rc == MCE_OK && mce_json_count(names.functions) == 0))
    {
        return MCE_OK;
    }

    return rc == MCE_OK ? mce_kept_names_write(&names, &call->paths, err) : rc;
}

static int
for_each_build_file(const mce_invocation_t *call,
                    int (*visit)(const mce_invocation_t *call,
                                 const char *builds, const char *name,
                                 mce_err_t *err),
                    mce_err_t *err)
{
    const char *builds = join(call, call->paths.state, "builds");
    const char *const *name;
    int rc = mce_dir_list(&name, builds, "", call->arena, err);

    while (rc == MCE_OK && *name != NULL) {
        rc = visit(call, builds, *name++, err);
    }

    return rc;
}

static mce_exit_t
run(const mce_invocation_t *call)
{
    const mce_paths_t *paths = &call->paths;
    size_t count = 0;
    mce_err_t err;

    if (mce_folder_require(paths, &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    if (mce_folder_has_helper(paths)) {
        mce_err_set(&err, MCE_E_CONFLICT,
                    "a helper is serving from this folder; stop it first, or "
                    "use \"mce compile --force\"");
        return mce_command_fail(&err);
    }

    mce_auto_close int lock = mce_folder_lock(paths, &err);

    if (lock == -1 || for_each_build_file(call, keep_names, &err) != MCE_OK
        || remove_compiled(call, NULL, &count, &err) != MCE_OK
        || mce_tree_remove(paths->view, &err) != MCE_OK
        || for_each_build_file(call, remove_build_file, &err) != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    rmdir(paths->compiled);
    mce_say(stdout, "Removed what was compiled for %zu server%s.", count,
            count == 1 ? "" : "s");

    return MCE_EXIT_OK;
}

const mce_command_t mce_command_clean = {
    .name = "clean",
    .summary = "remove what \"mce compile\" has made",
    .help =
        "That is the generated Python, the view that nginx reads, saved "
        "copies of descriptions and a model's answers. The configuration, the "
        "keys, the database, the functions' names, the operations that were accepted and the origins that credentials keep to all stay.",
    .run = run,
};
