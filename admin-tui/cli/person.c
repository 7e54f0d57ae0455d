/* mce person: the people who sign in at the identity provider. */

#include "cli/remote.h"

static mce_exit_t
run_block(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t request =
        mce_remote_request(call, call->command->operation, "name");

    mce_json_put_bool(&request, "subject", mce_option(call, "subject") != NULL);

    return mce_remote_change(call, &request, MCE_STR_EMPTY);
}

static const mce_option_t block_options[] = {
    {"subject", NULL,
     "PERSON is a subject at the provider, perhaps never seen here"},
    {0},
};

const mce_command_t mce_person_commands[] = {
    {
        .name = "person list",
        .operands = "[TEXT]",
        .summary = "list the people who have run a script, latest first",
        .help = "TEXT is looked for in each name, id and subject.",
        .options = (const mce_option_t[]){MCE_JSON_OPTION, {0}},
        .run = mce_remote_act,
        .operation = "person.list",
        .operand_key = "text",
        .listing = &mce_person_listing,
    },
    {
        .name = "person block",
        .operands = "PERSON",
        .summary = "refuse a person's tokens, and end their scripts",
        .help =
            "PERSON is a name, an id or a subject from \"mce person list\".",
        .options = block_options,
        .run = run_block,
        .operation = "person.block",
    },
    {
        .name = "person unblock",
        .operands = "PERSON",
        .summary = "admit a person again",
        .options = block_options,
        .run = run_block,
        .operation = "person.unblock",
    },
    {0},
};
