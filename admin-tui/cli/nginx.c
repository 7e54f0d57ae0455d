#include "cli/nginx.h"

#include <grp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "cli/local.h"
#include "cli/probe.h"
#include "cli/user.h"

#define ARENA_MAX_BYTES (16 << 20)
#define TEXT_MAX_BYTES  (64 << 10)

/* At start, nginx makes each one's temporary folder, and changes its owner. */
static const char *const modules_with_folders[] = {"proxy", "fastcgi", "uwsgi",
                                                   "scgi"};

int
mce_nginx_find_module(char path[PATH_MAX], mce_err_t *err)
{
    return mce_paths_locate(path, "ngx_http_mce_module.so",
                            "../lib/nginx/modules:/usr/lib/nginx/modules", err);
}

int
mce_nginx_find(mce_nginx_t *nginx, mce_err_t *err)
{
    mce_auto_buf mce_buf_t about = MCE_BUF(TEXT_MAX_BYTES);

    *nginx = (mce_nginx_t){0};

    if (mce_probe_program(nginx->program, "nginx", err) != MCE_OK
        || mce_nginx_find_module(nginx->module, err) != MCE_OK
        || mce_probe_output((const char *[]){nginx->program, "-V", NULL},
                            &about, err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    const char *text = mce_buf_str(&about).data;
    const char *version = text + strspn(text, "abcdefghijklmnopqrstuvwxyz :/");

    mce_str_copy(nginx->version, sizeof(nginx->version),
                 (mce_str_t){version, strspn(version, "0123456789.")});

    for (size_t i = 0; i < MCE_COUNT(modules_with_folders); i++) {
        char flag[64];

        (void) snprintf(flag, sizeof(flag), "--without-http_%s_module",
                        modules_with_folders[i]);
        nginx->omitted |= strstr(text, flag) != NULL ? 1U << i : 0;
    }

    return MCE_OK;
}

void
mce_nginx_quote(mce_buf_t *out, const char *text)
{
    bool plain = strpbrk(text, " \t\r\n\"'\\;{}#$") == NULL;

    mce_buf_puts(out, plain ? "" : "\"");

    for (; *text != '\0'; text++) {
        mce_buf_puts(out, *text == '"' || *text == '\\' ? "\\" : "");
        mce_buf_putc(out, *text);
    }

    mce_buf_puts(out, plain ? "" : "\"");
}

static void
put_directive(mce_buf_t *out, const char *name, const char *argument)
{
    mce_buf_printf(out, "%s ", name);
    mce_nginx_quote(out, argument);
    mce_buf_puts(out, ";\n");
}

static void
put_user(mce_buf_t *out, const mce_paths_t *paths, const char *users,
         const char *home)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(ARENA_MAX_BYTES);
    const char *why = "MCE_WORKER_USERS names no user of this machine";
    mce_str_t rest = mce_str(users);

    for (const struct passwd *user; (user = mce_user_next(&rest, &arena));) {
        const char *closed_path =
            mce_worker_find_closed_path(user, paths, &arena);

        if (closed_path == NULL) {
            closed_path =
                mce_user_find_closed_path(user, home, S_IXOTH, &arena);
        }

        const struct group *group = getgrgid(user->pw_gid);

        if (closed_path == NULL && group != NULL) {
            mce_buf_puts(out, "user ");
            mce_nginx_quote(out, user->pw_name);
            put_directive(out, "", group->gr_name);
            return;
        }

        why = closed_path != NULL
                  ? mce_arena_printf(&arena, "%s is closed to %s", closed_path,
                                     user->pw_name)
                        .data
                  : "their user's group has no name";
    }

    mce_say(stderr, "mce: nginx's workers run as root, since %s", why);
    mce_buf_puts(out, "user root;\n");
}

int
mce_nginx_configure(const mce_nginx_t *nginx, const mce_paths_t *paths,
                    const char *home, const char *listen, mce_err_t *err)
{
    mce_auto_config mce_config_t config = {0};
    mce_auto_buf mce_buf_t out = MCE_BUF(TEXT_MAX_BYTES);
    char path[PATH_MAX];

    put_directive(&out, "load_module", nginx->module);

    if (geteuid() == 0) {
        if (mce_config_load(&config, paths, err) != MCE_OK) {
            return MCE_ERROR;
        }

        put_user(&out, paths, config.settings.worker_users, home);
    }

    mce_buf_puts(&out, "daemon off;\n"
                       "worker_processes 2;\n"
                       "pid nginx.pid;\n"
                       "error_log stderr warn;\n"
                       "thread_pool mce threads=4;\n"
                       "events { worker_connections 1000; }\n"
                       "http {\n"
                       "access_log off;\n"
                       "keepalive_requests 100000;\n"
                       "client_max_body_size 16m;\n"
                       "client_body_buffer_size 256k;\n"
                       "client_body_temp_path body;\n");

    for (size_t i = 0; i < MCE_COUNT(modules_with_folders); i++) {
        if (!(nginx->omitted & 1U << i)) {
            mce_buf_printf(&out, "%s_temp_path body;\n",
                           modules_with_folders[i]);
        }
    }

    mce_buf_puts(&out, "server {\n");
    put_directive(&out, "listen", listen);
    put_directive(&out, "mce_dir", paths->dir);
    mce_buf_puts(&out,
                 "mce_thread_pool mce;\n"
                 "mce_origin loopback;\n"
                 "location /mcp { mce; mce_anonymous on; }\n"
                 "location /.well-known/oauth-protected-resource { mce; }\n"
                 "location = /health { mce_health; }\n"
                 "}\n"
                 "}\n");

    if (mce_buf_check(&out, "nginx's configuration", err) != MCE_OK
        || mce_path_format(path, err, "%s/nginx.conf", home) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return mce_file_replace(path, mce_buf_str(&out), 0600, false, err);
}
