/*
 * The input is a file in the audit spool.  It is either taken or reported, and
 * does not keep a good record behind it from being taken.
 */

#include "cli/local.h"
#include "require.h"
#include "state/spool.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

typedef struct {
    size_t count;
    bool last_is_good;
} taken_t;

static char dir[] = "/tmp/mce-fuzz-XXXXXX";

static void
take(void *data, const mce_spool_record_t *record, const char *path)
{
    taken_t *taken = data;

    (void) path;

    require(record->user && record->action && record->target && record->detail);
    taken->count++;
    taken->last_is_good = strcmp(record->detail, "good") == 0;
}

static void
clean_up(void)
{
    mce_err_t err;

    (void) mce_tree_remove(dir, &err);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const mce_spool_record_t good = {1, "root", "key.add", "a", "good"};
    static mce_arena_t arena = {.max_bytes = 1 << 20};
    static mce_paths_t paths;
    static char path[PATH_MAX];
    taken_t taken = {0};
    mce_err_t err;

    if (path[0] == '\0') {
        require(mkdtemp(dir) != NULL && atexit(clean_up) == 0);
        require(mce_paths_init(&paths, dir, &arena, &err) == MCE_OK);
        require(mce_spool_prepare(&paths, &err) == MCE_OK);
        require(mce_spool_put(&paths, &good, &err) == MCE_OK);
        require(mce_path_format(path, &err, "%s/spool/000000000000000.json",
                                paths.state)
                == MCE_OK);
    }

    require(mce_file_replace(path, (mce_str_t){(const char *) data, size}, 0600,
                             false, &err)
            == MCE_OK);

    int rc = mce_spool_read(&paths, take, &taken, &err);

    require(taken.last_is_good && taken.count == (rc == MCE_OK ? 2 : 1));

    return 0;
}
