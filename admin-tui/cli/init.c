/* mce init */

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "cli/local.h"
#include "cli/nginx.h"

#define TEXT_MAX_BYTES    (64 << 10)
#define SNIPPET           "nginx-location.conf"
#define PACKAGED_SNIPPETS "/usr/share/mce/nginx"

static const char swaggers[] =
    "# The APIs that agents may use.  Add one here, with \"mce server add\", or\n"
    "# in \"mce admin\".  ${NAME} comes from .env; keep secrets there.\n"
    "#\n"
    "#  - name: tracker\n"
    "#    swagger_url: https://tracker.example.com/openapi.json  # or a path\n"
    "#    base_url: https://tracker.example.com/api\n"
    "#    auth_header: Bearer ${TRACKER_TOKEN}\n"
    "#    writes: ask\n"
    "servers:\n";

static const char env[] =
    "# Secrets and settings.  The real environment wins over this file.\n"
    "\n"
    "# TRACKER_TOKEN=\n"
    "# MCE_ALLOWED_DOMAINS=*.example.com\n"
    "# MCE_EXECUTION_TIMEOUT_SECONDS=30\n";

static const char ignored[] = ".env\nkeys\nrun/\nstate/\nview/\n";

static int
make_folders(const char *dir, mce_err_t *err)
{
    char path[PATH_MAX];
    size_t len = 0;

    do {
        len += 1 + strcspn(dir + len + 1, "/");

        if (mce_path_format(path, err, "%.*s", (int) len, dir) != MCE_OK
            || mce_dir_make(path, 0755, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

    } while (dir[len] != '\0');

    return MCE_OK;
}

static int
create(const mce_invocation_t *call, const char *name, const char *text,
       mode_t mode, mce_err_t *err)
{
    const char *path =
        mce_arena_printf(call->arena, "%s/%s", call->paths.dir, name).data;
    struct stat st;
    bool exists = lstat(path, &st) == 0;

    if (!exists
        && mce_file_replace(path, mce_str(text), mode, true, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_say(stdout, "%s %s", exists ? "kept " : "wrote", path);

    return MCE_OK;
}

/* An existing .gitignore may not keep the secrets out of a repository. */
static void
check_ignored(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(TEXT_MAX_BYTES);
    const char *path =
        mce_arena_printf(call->arena, "%s/.gitignore", call->paths.dir).data;
    mce_err_t err;

    if (mce_file_read_text(path, &text, &err) != MCE_OK) {
        return;
    }

    mce_str_t rest = mce_buf_str(&text);

    for (mce_str_t line; mce_str_next(&rest, '\n', &line);) {
        if (mce_str_is(line, ".env") || mce_str_is(line, "/.env")) {
            return;
        }
    }

    mce_say(stderr,
            "mce: warning: %s does not list .env; add it, and keys, "
            "run/, state/ and view/",
            path);
}

static void
put_snippet(mce_buf_t *out, const mce_paths_t *paths)
{
    mce_buf_puts(out, "# Include this in a server block that has TLS.\n"
                      "location = /mcp {\n"
                      "    mce;\n"
                      "    mce_dir ");
    mce_nginx_quote(out, paths->dir);
    mce_buf_puts(out, ";\n"
                      "    client_body_buffer_size 256k;\n"
                      "    client_max_body_size 8m;\n"
                      "}\n");
}

static void
say_next_steps(const mce_paths_t *paths, bool is_default)
{
    char module[PATH_MAX];
    mce_err_t err;

    puts(
        "\nNext, add an API in swaggers.yaml or in \"mce admin\", and try it:");
    mce_say(stdout, "    mce up --dir %s", paths->dir);
    puts(
        "\nTo serve it from your own nginx, run mce-helper as a service, make a\n"
        "key with \"mce key add NAME\", and add to a server block:");

    /* The pattern keeps nginx working once the package has been removed. */
    if (is_default && access(PACKAGED_SNIPPETS, F_OK) == 0) {
        puts("    include " PACKAGED_SNIPPETS "/*.conf;");

    } else {
        mce_say(stdout, "    include %s/" SNIPPET ";", paths->dir);
    }

    if (mce_nginx_find_module(module, &err) == MCE_OK) {
        puts("and, unless a package has done so, to the top of nginx.conf:");
        mce_say(stdout, "    load_module %s;", module);
    }

    puts("\n\"mce doctor\" checks the result.");
}

static mce_exit_t
run(const mce_invocation_t *call)
{
    mce_auto_buf mce_buf_t snippet = MCE_BUF(TEXT_MAX_BYTES);
    const mce_paths_t *paths = &call->paths;
    bool holds_state = strcmp(paths->var, paths->dir) == 0;
    mce_err_t err;

    put_snippet(&snippet, paths);

    if (mce_buf_check(&snippet, "the snippet", &err) != MCE_OK
        || make_folders(paths->dir, &err) != MCE_OK
        || create(call, "swaggers.yaml", swaggers, 0640, &err) != MCE_OK
        || create(call, ".env", env, 0600, &err) != MCE_OK
        || create(call, SNIPPET, snippet.data, 0644, &err) != MCE_OK
        || (holds_state
            && create(call, ".gitignore", ignored, 0644, &err) != MCE_OK))
    {
        return mce_command_fail(&err);
    }

    check_ignored(call);
    say_next_steps(paths, !holds_state);

    return MCE_EXIT_OK;
}

const mce_command_t mce_command_init = {
    .name = "init",
    .summary = "write a working folder and the nginx snippet",
    .help = "A file that is already there is kept as it is.",
    .run = run,
};
