/*
 * Admin actions taken while the helper was down.  The database is the helper's
 * alone, so each waits as a file in the state folder until it takes them in.
 */

#ifndef MCE_SPOOL_H
#define MCE_SPOOL_H

#include "base/paths.h"

typedef struct {
    int64_t time_ms;
    const char *user;
    const char *action;
    const char *target;
    const char *detail;
} mce_spool_record_t;

/* Makes the spool and checks it, so that no action goes without its record. */
int mce_spool_prepare(const mce_paths_t *paths, mce_err_t *err);

int mce_spool_put(const mce_paths_t *paths, const mce_spool_record_t *record,
                  mce_err_t *err);

/* It removes the file at "path", once the record is safe elsewhere. */
typedef void (*mce_spool_take_pt)(void *data, const mce_spool_record_t *record,
                                  const char *path);

/*
 * Hands over the records, oldest first.  One that is damaged or of a later
 * version is passed over, and fails the call after the rest.
 */
int mce_spool_read(const mce_paths_t *paths, mce_spool_take_pt take, void *data,
                   mce_err_t *err);

#endif /* MCE_SPOOL_H */
