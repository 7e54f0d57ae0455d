/*
 * Whatever a sandbox says, its execution ends once, with a valid result.  The
 * first line chooses the request; each later one is a frame.
 */

#include "rig.h"

static void
on_finished(void *data, const char *verdict, mce_str_t result)
{
    unsigned *results = data;

    rig_check_result(mce_str(verdict), result);
    rig_require(result.len < 128 * 1024, "a bounded result");
    (*results)++;
}

static bool
has_word(mce_str_t line, const char *word)
{
    return mce_str_find(line, mce_str(word)) != MCE_NOT_FOUND;
}

static void
start(mce_str_t choice, unsigned *results)
{
    static const mce_execution_handler_t handler = {.finished = on_finished};
    static mce_watcher_t watcher;
    mce_err_t err;
    mce_execution_request_t request = {
        .caller = {.id = "admin-0", .name = "fuzzer"},
        .code = MCE_STR("result = 1"),
    };

    request.caller.scope =
        has_word(choice, "read") ? MCE_STR("*:read") : MCE_STR("*:write");

    if (has_word(choice, "list")) {
        request.params_list.raw = MCE_STR("[{},{},{}]");
    }

    request.dry_run = has_word(choice, "dry");
    rig.generation->config.settings.lint_enabled = has_word(choice, "lint");
    watcher = (mce_watcher_t){.handler = &handler, .data = results};
    rig_require(mce_execution_start(rig_executions, &request, &watcher, &err)
                    == MCE_OK,
                "memory");
}

int
LLVMFuzzerInitialize(int *argc, char ***argv)
{
    (void) argc;
    (void) argv;

    rig_open(MCE_SANDBOX_WARM);

    return 0;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_str_t rest = {(const char *) data, size};
    mce_str_t line = MCE_STR_EMPTY;
    mce_sandbox_t *sandbox;
    unsigned results = 0;

    mce_str_next(&rest, '\n', &line);
    start(line, &results);
    rig_turn();

    while (mce_str_next(&rest, '\n', &line) && (sandbox = rig_running())) {
        rig_say(sandbox, line);
        rig_turn();
    }

    /* An empty line breaks the framing. */
    while ((sandbox = rig_running()) != NULL) {
        rig_say(sandbox, MCE_STR_EMPTY);
        rig_turn();
    }

    rig_turn();
    rig_require(results == 1 && mce_executions_count(rig_executions) == 0,
                "one result");

    return 0;
}
