#ifndef MCE_CONFINE_H
#define MCE_CONFINE_H

#include "base/error.h"

#define MCE_CONFINE_CPU_SECONDS 60
#define MCE_CONFINE_MEMORY_MB   2048

/*
 * Gives up root, and leaves the process, for good, with standard input,
 * standard output and memory: it cannot open a file or a socket, or start a
 * program or a thread.  Under a sanitizer, which needs all of those, it only
 * gives up root and the other descriptors.
 */
int mce_confine(mce_err_t *err);

#endif /* MCE_CONFINE_H */
