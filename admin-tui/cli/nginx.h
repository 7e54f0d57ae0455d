/* This machine's nginx, and configuration for it. */

#ifndef MCE_NGINX_H
#define MCE_NGINX_H

#include "base/paths.h"

typedef struct {
    char program[PATH_MAX];
    char module[PATH_MAX];
    char version[32];
    unsigned omitted; /* the optional modules that it was built without */
} mce_nginx_t;

int mce_nginx_find(mce_nginx_t *nginx, mce_err_t *err);
int mce_nginx_find_module(char path[PATH_MAX], mce_err_t *err);

/* Appends one argument of a directive, in quotes if it needs them. */
void mce_nginx_quote(mce_buf_t *out, const char *text);

/*
 * Writes HOME/nginx.conf, for a private nginx that touches nothing outside
 * HOME and serves /mcp and /health at the address "listen".  Under root, its
 * workers run as the first of MCE_WORKER_USERS that can reach all they need.
 */
int mce_nginx_configure(const mce_nginx_t *nginx, const mce_paths_t *paths,
                        const char *home, const char *listen, mce_err_t *err);

#endif /* MCE_NGINX_H */
