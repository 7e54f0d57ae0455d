/* The mce program: finds the command, reads its options, and runs it. */

#include <fcntl.h>
#include <sodium.h>
#include <string.h>
#include <unistd.h>

#include "base/nearest.h"
#include "base/version.h"
#include "cli/help.h"
#include "cli/local.h"
#include "compile/child.h"

#define ARENA_MAX_BYTES (512 << 20)
#define MAX_COMMANDS    64
#define MAX_OPTIONS     64

/* The arguments, sorted by one command's table of options. */
typedef struct {
    char **words; /* all that are not options */
    size_t word_count;
    const char *values[MAX_OPTIONS];
    const char *dir;
    bool help;
    bool failed;
    mce_err_t err; /* the first */
} arguments_t;

static const mce_command_t *const local_commands[] = {
    &mce_command_init,
    &mce_command_up,
    &mce_command_stdio,
    &mce_command_doctor,
    &mce_command_compile,
    &mce_command_clean,
    NULL,
};

static const mce_option_t *
find_option(const mce_option_t *option, mce_str_t name, mce_nearest_t *nearest)
{
    for (; option != NULL && option->name != NULL; option++) {
        if (mce_str_is(name, option->name)) {
            return option;
        }

        mce_nearest_offer(nearest, mce_str(option->name));
    }

    return NULL;
}

/* Reads the option at "**argv", and moves on to its value if that follows. */
static int
read_option(arguments_t *args, const mce_option_t *options, char ***argv,
            mce_err_t *err)
{
    const char *text = **argv + (strncmp(**argv, "--", 2) == 0 ? 2 : 1);
    mce_str_t name = {text, strcspn(text, "=")};
    const char *value = text[name.len] == '=' ? text + name.len + 1 : NULL;

    if (mce_str_is(name, "help") || mce_str_is(name, "h")) {
        args->help = true;
        return MCE_OK;
    }

    mce_nearest_t nearest = {.wanted = name};
    const mce_option_t *own = find_option(options, name, &nearest);
    const mce_option_t *option =
        own != NULL ? own : find_option(mce_common_options, name, &nearest);

    if (option == NULL) {
        bool near = nearest.count > 0;

        return mce_fail(err, MCE_E_VALIDATION, "unknown option %.*s%s%s%s",
                        (int) (text + name.len - **argv), **argv,
                        near ? "; did you mean --" : "",
                        near ? nearest.names[0].data : "", near ? "?" : "");
    }

    if (option->argument == NULL && value != NULL) {
        return mce_fail(err, MCE_E_VALIDATION, "--%s takes no value",
                        option->name);
    }

    if (option->argument != NULL && value == NULL) {
        if ((*argv)[1] == NULL) {
            return mce_fail(err, MCE_E_VALIDATION, "--%s needs a value: %s",
                            option->name, option->argument);
        }

        value = *++*argv;
    }

    const char **slot = own != NULL ? &args->values[own - options] : &args->dir;

    if (*slot != NULL) {
        return mce_fail(err, MCE_E_VALIDATION, "--%s is given twice",
                        option->name);
    }

    *slot = value != NULL ? value : "";

    return MCE_OK;
}

/* It goes on after a mistake, to find the command and --help all the same. */
static void
read_arguments(arguments_t *args, const mce_option_t *options, char **argv)
{
    bool only_words = false;
    mce_err_t err;

    *args = (arguments_t){.words = args->words};

    for (; *argv != NULL; argv++) {
        if (only_words || (*argv)[0] != '-' || (*argv)[1] == '\0') {
            args->words[args->word_count++] = *argv;

        } else if (strcmp(*argv, "--") == 0) {
            only_words = true;

        } else if (read_option(args, options, &argv, &err) != MCE_OK
                   && !args->failed) {
            args->failed = true;
            args->err = err;
        }
    }

    args->words[args->word_count] = NULL;
}

/* How many words the command's name takes up; 0 if they are not its name. */
static size_t
match(const mce_command_t *command, const arguments_t *args)
{
    mce_str_t rest = mce_str(command->name);
    size_t count = 0;

    for (mce_str_t word; mce_str_next(&rest, ' ', &word); count++) {
        if (count == args->word_count || !mce_str_is(word, args->words[count]))
        {
            return 0;
        }
    }

    return count;
}

/* Options may come first, so only a command's table tells which are words. */
static const mce_command_t *
find_command(const mce_command_t *const *commands, arguments_t *args,
             char **argv)
{
    const mce_command_t *best = NULL;
    size_t longest = 0;

    for (; *commands != NULL; commands++) {
        read_arguments(args, (*commands)->options, argv);

        if (match(*commands, args) > longest) {
            best = *commands;
            longest = match(best, args);
        }
    }

    read_arguments(args, best != NULL ? best->options : NULL, argv);

    return best;
}

static mce_exit_t
no_command(const mce_command_t *const *commands, const arguments_t *args,
           mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t hint = MCE_BUF(MCE_ERR_MAX_BYTES);
    const char *first = args->word_count > 0 ? args->words[0] : "";
    bool group = false;

    for (size_t i = 0; commands[i] != NULL; i++) {
        group |= mce_help_in_group(commands[i], first);
    }

    if (group && args->word_count <= 1) {
        mce_help_list(args->help ? stdout : stderr, commands, first);
        return args->help ? MCE_EXIT_OK : MCE_EXIT_USAGE;
    }

    mce_nearest_t nearest = {
        .wanted = group
                      ? mce_arena_printf(arena, "%s %s", first, args->words[1])
                      : mce_str(first)};
    mce_str_t last = MCE_STR_EMPTY;

    for (size_t i = 0; commands[i] != NULL; i++) {
        mce_str_t name = mce_str(commands[i]->name);

        name.len = group ? name.len : strcspn(name.data, " ");

        if (!mce_str_eq(name, last)
            && mce_help_in_group(commands[i], group ? first : ""))
        {
            mce_nearest_offer(&nearest, name);
        }

        last = name;
    }

    mce_nearest_append(&hint, &nearest);
    mce_say(stderr, "mce: unknown command \"%s\"%s", nearest.wanted.data,
            mce_buf_str(&hint).data);
    mce_say(stderr, "Try \"mce help\".");

    return MCE_EXIT_USAGE;
}

static mce_exit_t
run(const mce_command_t *command, arguments_t *args, mce_arena_t *arena)
{
    size_t name_words = match(command, args);
    mce_invocation_t call = {.command = command,
                             .arena = arena,
                             .operands = args->words + name_words,
                             .operand_count = args->word_count - name_words,
                             .values = args->values};
    mce_err_t err;

    if (args->failed) {
        return mce_command_usage(&call, "%s", args->err.message);
    }

    /* An operand is never repeated: it may be a secret in the wrong place. */
    if (call.operand_count < command->min_operands
        || call.operand_count > command->max_operands)
    {
        return mce_command_usage(&call, "\"mce %s\" takes %s", command->name,
                                 command->max_operands > 0 ? command->operands
                                                           : "only options");
    }

    if (args->dir != NULL && args->dir[0] == '\0') {
        return mce_command_usage(&call, "--dir is empty");
    }

    if (mce_paths_init(&call.paths, args->dir, arena, &err) != MCE_OK) {
        return mce_command_fail(&err);
    }

    return command->run(&call);
}

static mce_exit_t
dispatch(const mce_command_t *const *commands, char **argv, size_t count)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    arguments_t args = {.words =
                            mce_arena_array(&arena, count + 1, sizeof(char *))};
    mce_str_t first = mce_str(argv[0]);
    bool help = mce_str_is(first, "help");

    if (args.words == NULL) {
        return MCE_EXIT_FAILED;
    }

    if (mce_str_is(first, "--version") || mce_str_is(first, "version")) {
        puts("mce " MCE_VERSION);
        return MCE_EXIT_OK;
    }

    if (mce_str_is(first, "__commands")) {
        mce_help_dump(commands);
        return MCE_EXIT_OK;
    }

    const mce_command_t *command = find_command(commands, &args, argv + help);

    args.help |= help;

    if (command == NULL) {
        return no_command(commands, &args, &arena);
    }

    if (args.help) {
        mce_help_command(command);
        return MCE_EXIT_OK;
    }

    return run(command, &args, &arena);
}

/* Or a file of ours could be given a standard descriptor, and be written to. */
static bool
open_standard_descriptors(void)
{
    for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) == -1 && open("/dev/null", O_RDWR) != fd) {
            return false;
        }
    }

    return true;
}

int
main(int argc, char **argv)
{
    const mce_command_t *const *lists[] = {local_commands, mce_admin_commands};
    const mce_command_t *commands[MAX_COMMANDS + 1] = {0};
    size_t count = 0;

    if (argc == 0 || !open_standard_descriptors() || sodium_init() == -1) {
        return MCE_EXIT_FAILED;
    }

    if (argc == 2 && strcmp(argv[1], MCE_CHILD_COMMAND) == 0) {
        mce_child_main();
    }

    for (size_t i = 0; i < MCE_COUNT(lists); i++) {
        for (size_t j = 0; lists[i][j] != NULL && count < MAX_COMMANDS; j++) {
            commands[count++] = lists[i][j];
        }
    }

    mce_exit_t status = dispatch(commands, argv + 1, (size_t) argc - 1);

    if ((fflush(stdout) == EOF || ferror(stdout)) && status == MCE_EXIT_OK) {
        mce_say(stderr, "mce: the output could not be written");
        return MCE_EXIT_FAILED;
    }

    return status;
}
