#ifndef MCE_CONFINE_H
#define MCE_CONFINE_H

#include "common/error.h"

#define MCE_CONFINE_CPU_SECONDS 60
#define MCE_CONFINE_MEMORY_MB   2048

/*
 * Leaves this process, for good, with its standard descriptors and memory and
 * nothing else: it can open no file or socket, and start no program.  Under a
 * sanitizer, which needs all of those, it only gives up its privileges.
 */
int mce_confine(mce_err_t *err);

#endif /* MCE_CONFINE_H */
