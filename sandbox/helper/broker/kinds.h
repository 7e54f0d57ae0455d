/* The broker's table of the kinds of source. */

#ifndef MCE_BROKER_KINDS_H
#define MCE_BROKER_KINDS_H

#include "helper/broker/kind/kind.h"

/* NULL for a kind that has no row. */
const mce_kind_ops_t *mce_kind_ops(mce_kind_t kind);

#endif /* MCE_BROKER_KINDS_H */
