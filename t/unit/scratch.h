/* An empty folder and an empty environment, for one test. */

#ifndef MCE_TEST_SCRATCH_H
#define MCE_TEST_SCRATCH_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "base/paths.h"

#define scratch_test(test)                                                     \
    cmocka_unit_test_setup_teardown(test, scratch_set_up, scratch_tear_down)

typedef struct {
    mce_paths_t paths;
    mce_arena_t arena;
    mce_err_t err;
} scratch_t;

extern scratch_t scratch;

int scratch_set_up(void **state);
int scratch_tear_down(void **state);

/* Names are relative to the folder.  What is returned lasts for the test. */
const char *scratch_path(const char *name);
void scratch_write(const char *name, mce_str_t bytes);
mce_str_t scratch_read(const char *name);

/* Fails, showing both, unless "text" holds "part". */
void assert_holds(const char *text, const char *part);

#endif /* MCE_TEST_SCRATCH_H */
