/* One run of "mce compile", which reads what the helper itself must not. */

#ifndef MCE_JOB_H
#define MCE_JOB_H

#include "helper/watch.h"

typedef struct mce_job_s mce_job_t;

/*
 * Runs "mce compile --dir DIR" with the arguments, of which the last is NULL.
 * Unless this fails, "done" is called once, from the loop, and the job is over.
 * A report counts whatever the exit status, since one server's failure leaves
 * the others compiled.
 */
mce_job_t *mce_job_start(mce_helper_t *helper, const char *const *arguments,
                         mce_compiled_pt done, void *data, mce_err_t *err);

/* Kills it.  No callback follows. */
void mce_job_cancel(mce_job_t *job);

#endif /* MCE_JOB_H */
