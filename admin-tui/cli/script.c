/* mce script and mce cache */

#include "cli/remote.h"

static mce_exit_t
run(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, call->command->operation, "id");

    mce_remote_put_option(&request, "caller", call, "caller");
    mce_remote_put_option(&request, "text", call, "text");
    mce_remote_put_option(&request, "name", call, "as");
    mce_json_put_bool(&request, "all", mce_option(call, "all") != NULL);
    mce_json_put_bool(&request, "replace", mce_option(call, "replace") != NULL);

    return mce_remote_send(call, &request);
}

static mce_exit_t
run_cache_remove(const mce_invocation_t *call)
{
    if ((mce_option(call, "all") != NULL) == (call->operand_count > 0)) {
        return mce_command_usage(call, "give one ID, or --all");
    }

    return run(call);
}

/* clang-format off */
#define CALLER_OPTION  {"caller", "NAME", "among the scripts of this key"}
#define TEXT_OPTION    {"text", "TEXT", "in the id, name, description or code"}
/* clang-format on */

const mce_command_t mce_script_commands[] = {
    {
        .name = "script list",
        .summary =
            "list the scripts that are tools, and those that callers saved",
        .options =
            (const mce_option_t[]){
                CALLER_OPTION,
                TEXT_OPTION,
                {"all", NULL, "and the cached ones"},
                MCE_JSON_OPTION,
                {0},
            },
        .run = run,
        .operation = "script.list",
        .listing = &mce_script_listing,
    },
    {
        .name = "script show",
        .operands = "NAME_OR_ID",
        .summary = "show a script's code, and a tool's parameters",
        .options = (const mce_option_t[]){CALLER_OPTION, MCE_JSON_OPTION, {0}},
        .run = run,
        .operation = "script.show",
        .report = mce_report_kept_script,
    },
    {
        .name = "script publish",
        .operands = "NAME_OR_ID",
        .summary = "make a saved or cached script a tool for all callers",
        .help =
            "It writes scripts/NAME.py. Read the script first, and give its id:\n"
            "a caller can put other code under a name, but not under an id.",
        .options =
            (const mce_option_t[]){
                CALLER_OPTION,
                {"as", "NAME", "the tool's name; by default the script's"},
                {"replace", NULL, "overwrite a file of that name"},
                {0},
            },
        .run = run,
        .slow = true,
        .operation = "script.publish",
    },
    {
        .name = "script remove",
        .operands = "NAME_OR_ID",
        .summary = "remove a saved script, or a tool and its file",
        .options = (const mce_option_t[]){CALLER_OPTION, {0}},
        .run = run,
        .slow = true,
        .operation = "script.remove",
    },
    {
        .name = "cache list",
        .operands = "[ID]",
        .summary = "list the cached scripts, or show one",
        .options =
            (const mce_option_t[]){
                CALLER_OPTION, TEXT_OPTION, MCE_JSON_OPTION, {0}},
        .run = run,
        .operation = "cache.list",
        .listing = &mce_cache_listing,
        .report = mce_report_script,
    },
    {
        .name = "cache remove",
        .operands = "[ID]",
        .summary = "remove a cached script, or all of them",
        .options =
            (const mce_option_t[]){{"all", NULL, "of every caller"}, {0}},
        .run = run_cache_remove,
        .operation = "cache.remove",
    },
    {0},
};
