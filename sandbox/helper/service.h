/* The helper from start to stop: its parts, in order, and its signals. */

#ifndef MCE_SERVICE_H
#define MCE_SERVICE_H

#include "common/paths.h"

/*
 * Serves the folder until a signal ends it.  Fails if it could not start.
 * The caller holds the helper's lock.
 */
int mce_service_run(const mce_paths_t *paths, bool trial, mce_err_t *err);

#endif /* MCE_SERVICE_H */
