/* The socket for nginx's workers: "Worker to helper" in docs/protocols.md. */

#ifndef MCE_WORKERS_H
#define MCE_WORKERS_H

#include <sys/socket.h>

#include "helper/execution/execution.h"
#include "helper/pages/page.h"

typedef struct mce_workers_s mce_workers_t;

mce_workers_t *mce_workers_open(mce_pages_t *pages,
                                mce_executions_t *executions,
                                mce_watch_t *watch, mce_err_t *err);

/* Serves one connection, as the listener does.  It takes "fd". */
void mce_workers_accept(mce_workers_t *workers, int fd,
                        const struct ucred *peer);

/* Results that have been sent are given time to leave. */
void mce_workers_close(mce_workers_t *workers);

#endif /* MCE_WORKERS_H */
