/*
 * Runs the guard, without servers, on each line of its input: a script as a
 * JSON string.  Prints one JSON object for each: "verdict" ("ok" or an
 * error_type), "error" and "microseconds".
 */

#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/json.h"
#include "guard/guard.h"

#define MAX_CODE_BYTES (1 << 20)
#define BUDGET_MS      2000

static int64_t
cpu_microseconds(void)
{
    struct timespec now;

    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);

    return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static void
check(mce_json_t script)
{
    mce_auto_buf mce_buf_t code = MCE_BUF(MAX_CODE_BYTES);
    mce_auto_buf mce_buf_t out = MCE_BUF(8 * MCE_ERR_MAX_BYTES);
    mce_view_t view = {.limits.max_code_bytes = MAX_CODE_BYTES - 1};
    mce_err_t err;

    mce_json_unescape(&code, script);

    int64_t start = cpu_microseconds();
    bool ok = mce_guard_check(mce_buf_str(&code), &view, MCE_STR("*:write"),
                              BUDGET_MS, NULL, &err)
              == MCE_OK;
    int64_t spent = cpu_microseconds() - start;

    mce_json_begin_object(&out, NULL);
    mce_json_put_text(&out, "verdict", ok ? "ok" : mce_code_name(err.code));
    mce_json_put_text(&out, "error", ok ? "" : err.message);
    mce_json_put_int(&out, "microseconds", spent);
    mce_json_end_object(&out);
    puts(mce_buf_str(&out).data);
}

int
main(void)
{
    char *line = NULL;
    size_t size = 0;
    ssize_t len;
    int status = 0;

    while (status == 0 && (len = getline(&line, &size, stdin)) != -1) {
        mce_json_t script;
        mce_err_t err;

        if (mce_json_parse((mce_str_t){line, (size_t) len}, &script, &err)
            == MCE_OK) {
            check(script);

        } else {
            fprintf(stderr, "guard_check: %s\n", err.message);
            status = 1;
        }
    }

    free(line);

    return status;
}
