/* mce clean */

#include <dirent.h>
#include <errno.h>
#include <unistd.h>

#include "cli/local.h"
#include "folder/lock.h"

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

        } else if (errno != ENOENT && errno != ENOTDIR) {
            return mce_fail_errno(err, "remove \"%s\"", path);
        }
    }

    *count += found;
    rmdir(folder);

    return MCE_OK;
}

static int
remove_compiled(const mce_invocation_t *call, size_t *count, mce_err_t *err)
{
    const char *compiled = call->paths.compiled;
    DIR *folder = opendir(compiled);
    int rc = MCE_OK;

    if (folder == NULL) {
        return errno == ENOENT ? MCE_OK
                               : mce_fail_errno(err, "open \"%s\"", compiled);
    }

    for (struct dirent *entry; rc == MCE_OK && (entry = readdir(folder));) {
        if (entry->d_name[0] != '.' && entry->d_type != DT_LNK) {
            rc = remove_products(call, join(call, compiled, entry->d_name),
                                 count, err);
        }
    }

    closedir(folder);
    rmdir(compiled);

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

    if (lock == -1 || remove_compiled(call, &count, &err) != MCE_OK
        || mce_tree_remove(paths->view, &err) != MCE_OK
        || mce_tree_remove(join(call, paths->state, "builds"), &err) != MCE_OK)
    {
        return mce_command_fail(&err);
    }

    mce_say(stdout, "Removed what was compiled for %zu server%s.", count,
            count == 1 ? "" : "s");

    return MCE_EXIT_OK;
}

const mce_command_t mce_command_clean = {
    .name = "clean",
    .summary = "remove what \"mce compile\" has made",
    .help =
        "That is the generated Python, the view that nginx reads, saved "
        "copies of descriptions, the accepted origins and a model's answers. "
        "The configuration, the keys and the database stay.",
    .run = run,
};
