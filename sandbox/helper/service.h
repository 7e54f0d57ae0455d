/* The helper from start to stop: its parts, in order, and its signals. */

#ifndef MCE_SERVICE_H
#define MCE_SERVICE_H

#include "base/paths.h"

typedef enum {
    MCE_SERVICE_NORMAL,
    MCE_SERVICE_TRIAL,      /* under "mce up" */
    MCE_SERVICE_ADMIN_ONLY, /* one admin connection, on standard input */
} mce_service_mode_t;

/*
 * Serves the folder until a signal ends it.  Fails if it could not start.
 * The caller holds the helper's lock.
 */
int mce_service_run(const mce_paths_t *paths, mce_service_mode_t mode,
                    mce_err_t *err);

#endif /* MCE_SERVICE_H */
