#include "cli/help.h"

#include <string.h>

#define WIDTH          79
#define COMMAND_COLUMN 20
#define OPTION_COLUMN  24

const mce_option_t mce_common_options[] = {
    {"dir", "DIR", "MCE's folder (default: $MCE_DIR, or " MCE_DEFAULT_DIR ")"},
    {"help", NULL, "show this help"},
    {0},
};

static const char *
or_empty(const char *text)
{
    return text != NULL ? text : "";
}

/* Goes on from "column", filling lines that start at "margin". */
static void
print_wrapped(FILE *stream, mce_str_t text, int column, int margin)
{
    if (column > 0 && column + 2 > margin) {
        fputc('\n', stream);
        column = 0;
    }

    column += fprintf(stream, "%*s", margin - column, "");

    bool first = true;

    for (mce_str_t word; mce_str_next(&text, ' ', &word); first = false) {
        if (!first && column + 1 + (int) word.len > WIDTH) {
            column = fprintf(stream, "\n%*s", margin, "") - 1;
            first = true;
        }

        column +=
            fprintf(stream, "%s%.*s", first ? "" : " ", MCE_STR_ARG(word));
    }

    fputc('\n', stream);
}

bool
mce_help_in_group(const mce_command_t *command, const char *group)
{
    size_t len = strlen(group);

    return len == 0
           || (strncmp(command->name, group, len) == 0
               && command->name[len] == ' ');
}

void
mce_help_list(FILE *stream, const mce_command_t *const *commands,
              const char *group)
{
    const char *space = group[0] != '\0' ? " " : "";

    fprintf(stream, "Usage: mce %s%sCOMMAND [OPTION...]\n\nCommands:\n", group,
            space);

    for (; *commands != NULL; commands++) {
        if (mce_help_in_group(*commands, group)) {
            print_wrapped(stream, mce_str((*commands)->summary),
                          fprintf(stream, "  %s", (*commands)->name),
                          COMMAND_COLUMN);
        }
    }

    fprintf(stream,
            "\nEvery command takes --dir DIR.  \"mce help %s%sCOMMAND\" says "
            "more.\n",
            group, space);
}

static void
print_options(const mce_option_t *option)
{
    for (; option != NULL && option->name != NULL; option++) {
        int column = printf("  --%s%s%s", option->name,
                            option->argument != NULL ? " " : "",
                            or_empty(option->argument));

        print_wrapped(stdout, mce_str(option->help), column, OPTION_COLUMN);
    }
}

void
mce_help_command(const mce_command_t *command)
{
    const char *operands = or_empty(command->operands);
    mce_str_t rest = mce_str(command->help);

    printf("Usage: mce %s [OPTION...]%s%s\n\n", command->name,
           operands[0] != '\0' ? " " : "", operands);
    print_wrapped(stdout, mce_str(command->summary), 0, 0);
    fputs(rest.len > 0 ? "\n" : "", stdout);

    for (mce_str_t line; mce_str_next(&rest, '\n', &line);) {
        print_wrapped(stdout, line, 0, 0);
    }

    fputs("\nOptions:\n", stdout);
    print_options(command->options);
    print_options(mce_common_options);
}

static void
dump_options(const char *command, const mce_option_t *option)
{
    for (; option != NULL && option->name != NULL; option++) {
        printf("option\t%s\t%s\t%s\t%s\n", command, option->name,
               or_empty(option->argument), or_empty(option->help));
    }
}

void
mce_help_dump(const mce_command_t *const *commands)
{
    dump_options("", mce_common_options);

    for (; *commands != NULL; commands++) {
        const mce_command_t *command = *commands;
        mce_str_t rest = mce_str(command->help);

        printf("command\t%s\t%s\t%s\n", command->name,
               or_empty(command->operands), command->summary);

        for (mce_str_t line; mce_str_next(&rest, '\n', &line);) {
            printf("help\t%s\t%.*s\n", command->name, MCE_STR_ARG(line));
        }

        dump_options(command->name, command->options);
    }
}
