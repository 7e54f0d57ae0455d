#include <errno.h>
#include <ftw.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/text.h"
#include "cli/local.h"

#define LINE_MAX_BYTES     (16 << 10)
#define LOCATION_MAX_BYTES (64 << 10)
#define OPEN_FOLDERS       16

const char *
mce_location(const mce_invocation_t *call, const char *argument)
{
    mce_auto_buf mce_buf_t text = MCE_BUF_SECRET(LOCATION_MAX_BYTES);
    mce_err_t err;

    /* Treat it as a path, so that the error names the missing file. */
    if (argument == NULL || argument[0] != '@'
        || mce_file_read_text(argument + 1, &text, &err) != MCE_OK)
    {
        return argument;
    }

    return mce_arena_copy(call->arena, mce_str_trim(mce_buf_str(&text))).data;
}

const char *
mce_option(const mce_invocation_t *call, const char *name)
{
    const mce_option_t *options = call->command->options;

    for (size_t i = 0; options != NULL && options[i].name != NULL; i++) {
        if (strcmp(options[i].name, name) == 0) {
            return mce_str_is(mce_str(options[i].argument), MCE_LOCATION)
                       ? mce_location(call, call->values[i])
                       : call->values[i];
        }
    }

    return NULL;
}

void
mce_say(FILE *stream, const char *fmt, ...)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(8 * LINE_MAX_BYTES);
    char text[LINE_MAX_BYTES];
    va_list args;

    va_start(args, fmt);
    (void) vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);

    mce_text_append_inert(&line, mce_str(text), false);
    mce_buf_putc(&line, '\n');

    (void) fputs(mce_buf_str(&line).data, stream);
    (void) fflush(stream);
}

int
mce_say_json(const mce_buf_t *json, mce_err_t *err)
{
    mce_auto_buf mce_buf_t pretty = MCE_BUF(16 * json->len);
    mce_auto_buf mce_buf_t out = MCE_BUF(64 * json->len);

    if (mce_buf_check(json, "the output", err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (isatty(STDOUT_FILENO)) {
        mce_json_pretty(&pretty, (mce_json_t){mce_buf_str(json)});
        mce_text_append_inert(&out, mce_buf_str(&pretty), true);

    } else {
        mce_buf_append(&out, mce_buf_str(json));
    }

    mce_buf_putc(&out, '\n');

    return mce_fd_write_all(STDOUT_FILENO, mce_buf_str(&out), err);
}

mce_exit_t
mce_command_fail(const mce_err_t *err)
{
    mce_say(stderr, "mce: %s", err->message);

    switch (err->code) {
    case MCE_E_UNAVAILABLE:
        return MCE_EXIT_UNAVAILABLE;

    case MCE_E_DENIED:
        return MCE_EXIT_DENIED;

    case MCE_E_NOT_FOUND:
        return MCE_EXIT_NOT_FOUND;

    default:
        return err->saved_errno == EACCES ? MCE_EXIT_DENIED : MCE_EXIT_FAILED;
    }
}

mce_exit_t
mce_command_usage(const mce_invocation_t *call, const char *fmt, ...)
{
    char text[MCE_ERR_MAX_BYTES];
    va_list args;

    va_start(args, fmt);
    (void) vsnprintf(text, sizeof(text), fmt, args);
    va_end(args);

    mce_say(stderr, "mce: %s", text);
    mce_say(stderr, "Try \"mce %s --help\".", call->command->name);

    return MCE_EXIT_USAGE;
}

int
mce_folder_require(const mce_paths_t *paths, mce_err_t *err)
{
    if (access(paths->dir, F_OK) == -1 && errno == ENOENT) {
        return mce_fail(err, MCE_E_NOT_FOUND,
                        "there is no folder %s; name yours with --dir, or make "
                        "one with \"mce init\"",
                        paths->dir);
    }

    return MCE_OK;
}

int
mce_swaggers_require(const mce_paths_t *paths, mce_err_t *err)
{
    /* The first is where the Python MCE kept it. */
    static const char *const others[] = {"config/swaggers.yaml",
                                         "swaggers.yml"};
    char path[PATH_MAX];

    if (access(paths->swaggers, F_OK) == 0 || errno != ENOENT) {
        return MCE_OK;
    }

    for (size_t i = 0; i < MCE_COUNT(others); i++) {
        if (mce_path_format(path, err, "%s/%s", paths->dir, others[i]) == MCE_OK
            && access(path, F_OK) == 0)
        {
            return mce_fail(err, MCE_E_NOT_FOUND,
                            "there is no %s; in that folder, run \"ln -s %s "
                            "swaggers.yaml\"",
                            paths->swaggers, others[i]);
        }
    }

    return mce_fail(err, MCE_E_NOT_FOUND,
                    "there is no %s; name your folder with --dir, or write one "
                    "with \"mce init\"",
                    paths->swaggers);
}

static int
remove_entry(const char *path, const struct stat *st, int kind, struct FTW *at)
{
    (void) st;
    (void) kind;
    (void) at;

    return remove(path);
}

int
mce_tree_remove(const char *path, mce_err_t *err)
{
    if (nftw(path, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS) == -1
        && errno != ENOENT)
    {
        return mce_fail_errno(err, "remove \"%s\"", path);
    }

    return MCE_OK;
}
