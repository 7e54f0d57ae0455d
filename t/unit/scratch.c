#include "scratch.h"

#include <stdlib.h>
#include <string.h>

#include "cli/local.h"

scratch_t scratch;

int
scratch_set_up(void **state)
{
    char dir[] = "/tmp/mce-scratch-XXXXXX";

    (void) state;

    clearenv();
    scratch.arena = MCE_ARENA(256 << 20);

    return mkdtemp(dir) == NULL ? -1
                                : mce_paths_init(&scratch.paths, dir,
                                                 &scratch.arena, &scratch.err);
}

int
scratch_tear_down(void **state)
{
    int rc = mce_tree_remove(scratch.paths.dir, &scratch.err);

    (void) state;

    mce_arena_free(&scratch.arena);

    return rc;
}

const char *
scratch_path(const char *name)
{
    return mce_arena_printf(&scratch.arena, "%s/%s", scratch.paths.dir, name)
        .data;
}

void
scratch_write(const char *name, mce_str_t bytes)
{
    assert_int_equal(
        mce_file_replace(scratch_path(name), bytes, 0600, false, &scratch.err),
        MCE_OK);
}

mce_str_t
scratch_read(const char *name)
{
    mce_auto_buf mce_buf_t bytes = MCE_BUF(64 << 20);
    mce_err_t err;

    assert_int_equal(mce_file_read(scratch_path(name), &bytes, &err), MCE_OK);

    return mce_arena_copy(&scratch.arena, mce_buf_str(&bytes));
}

void
assert_holds(const char *text, const char *part)
{
    if (strstr(text, part) == NULL) {
        fail_msg("wanted: %s\nin: %s", part, text);
    }
}
