/* Starting another program, for callers that have no event loop. */

#ifndef MCE_PROCESS_H
#define MCE_PROCESS_H

#include "base/file.h"

typedef struct {
    const char *program; /* a path; NULL for argv[0] */
    const char *const *argv;
    char *const *env;
    int stdio[3]; /* what become its 0, 1 and 2; -1 for /dev/null */

    /* If set, SIGALRM ends it after so long. */
    unsigned max_seconds;

    /* It has its own session, out of Ctrl-C's reach, and ends when we do. */
    bool service;
} mce_process_t;

/* Fails if the program could not be run.  The caller waits for the child. */
int mce_process_start(pid_t *pid, const mce_process_t *process, mce_err_t *err);

#endif /* MCE_PROCESS_H */
