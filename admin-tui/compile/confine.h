#ifndef MCE_CONFINE_H
#define MCE_CONFINE_H

#include "base/error.h"

#define MCE_CONFINE_CPU_SECONDS 60
#define MCE_CONFINE_MEMORY_MB   2048

/* The first step: gives up root, and all but the standard descriptors. */
int mce_confine_privileges(mce_err_t *err);

/*
 * The second leaves every thread, for good, with standard input, standard
 * output and memory: none can open a file or a socket, or start a program or a
 * thread.  Under a sanitizer, which needs all of those, it does nothing.
 */
int mce_confine_calls(mce_err_t *err);

#endif /* MCE_CONFINE_H */
