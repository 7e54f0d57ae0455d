#include <setjmp.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cmocka.h>

#include "helper/base/log.h"

#define LINE_COUNT 4000

/* Lines that wait would hang this test; each must be read or counted. */
static void
log_to_a_reader_that_has_stopped(const int fds[2])
{
    int saved = dup(STDERR_FILENO);

    assert_int_equal(dup2(fds[1], STDERR_FILENO), STDERR_FILENO);

    for (int i = 0; i < LINE_COUNT; i++) {
        mce_log(MCE_LOG_ERROR, NULL, "%d %*s", i, 1000, "");
    }

    FILE *reader = fdopen(fds[0], "r");
    char line[2048];
    long next = 0;
    long dropped = 0;
    bool ordered = true;

    while (ordered && next < LINE_COUNT && fgets(line, sizeof(line), reader)) {
        const char *gap = strstr(line, " dropped=");
        const char *message = strstr(line, " msg=\"");

        if (gap != NULL) {
            long count = strtol(gap + strlen(" dropped="), NULL, 10);

            dropped += count;
            next += count;

        } else {
            ordered =
                message != NULL
                && strtol(message + strlen(" msg=\""), NULL, 10) == next++;
        }
    }

    mce_log_flush();
    assert_int_equal(dup2(saved, STDERR_FILENO), STDERR_FILENO);
    assert_int_equal(close(saved) | close(fds[1]) | fclose(reader), 0);

    assert_true(ordered);
    assert_int_equal(next, LINE_COUNT);
    assert_in_range(dropped, LINE_COUNT / 2, LINE_COUNT - 400);
}

static void
a_full_pipe_stops_nothing(void **state)
{
    int fds[2];

    (void) state;

    assert_int_equal(pipe(fds), 0);
    log_to_a_reader_that_has_stopped(fds);
}

static void
nor_does_a_full_socket(void **state)
{
    int fds[2];

    (void) state;

    assert_int_equal(socketpair(AF_UNIX, SOCK_STREAM, 0, fds), 0);
    log_to_a_reader_that_has_stopped(fds);
}

int
main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_full_pipe_stops_nothing),
        cmocka_unit_test(nor_does_a_full_socket),
    };

    return cmocka_run_group_tests_name("log", tests, NULL, NULL);
}
