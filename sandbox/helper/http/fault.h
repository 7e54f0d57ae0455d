/* Why a call has no reply, as the sandbox is told (docs/protocols.md). */

#ifndef MCE_FAULT_H
#define MCE_FAULT_H

#include "base/error.h"

typedef struct {
    const char *kind; /* set for a fault of the network; else the code tells */
    mce_err_t err;    /* it names no host */
} mce_fault_t;

static inline const char *
mce_fault_kind(const mce_fault_t *fault)
{
    if (fault->kind != NULL) {
        return fault->kind;
    }

    switch (fault->err.code) {
    case MCE_E_DENIED:
    case MCE_E_CONNECT:
        return "denied";
    case MCE_E_VALIDATION:
        return "invalid";
    case MCE_E_NOT_FOUND:
        return "not_found";
    default:
        return "limit";
    }
}

#endif /* MCE_FAULT_H */
