/* Quick questions to the helper, the engine and other programs. */

#ifndef MCE_PROBE_H
#define MCE_PROBE_H

#include "base/json.h"
#include "config/config.h"

#define MCE_ENVIRONMENT_SIZE 8

/* MCE_E_BUSY, with its reason, if it answers but is not healthy. */
int mce_probe_helper(const mce_paths_t *paths, mce_err_t *err);

/* The same of a private nginx: on 127.0.0.1, or at "socket" for port -1. */
int mce_probe_nginx(int port, const char *socket, mce_err_t *err);

/*
 * A GET of the Docker Engine API.  MCE_E_NOT_FOUND for a 404; otherwise
 * MCE_E_DENIED or MCE_E_UNAVAILABLE, with a hint.
 */
int mce_probe_engine(const mce_settings_t *settings, const char *path,
                     mce_buf_t *body, mce_err_t *err);

/* Finds a program in $PATH or in the folders that root's $PATH adds. */
int mce_probe_program(char path[PATH_MAX], const char *name, mce_err_t *err);

/*
 * Our environment may hold secrets, so another program gets only the variables
 * that it needs to load.
 */
void mce_probe_environment(char *env[MCE_ENVIRONMENT_SIZE]);

/* Runs a program, and appends all that it prints.  Fails unless it exits 0. */
int mce_probe_output(const char *const *argv, mce_buf_t *out, mce_err_t *err);

#endif /* MCE_PROBE_H */
