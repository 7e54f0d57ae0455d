/* How the helper is.  See also mce_status_put(), in execution.h. */

#ifndef MCE_STATUS_H
#define MCE_STATUS_H

#include "helper/base/context.h"

/* Why a script might not be served now, or "".  Valid until the loop runs. */
const char *mce_status_trouble(const mce_helper_t *helper);

/* Whether the first compile and the first sandbox are still awaited. */
bool mce_status_is_starting(const mce_helper_t *helper);

/* Every metric, in Prometheus's text format. */
void mce_status_write_metrics(mce_buf_t *out, const mce_helper_t *helper);

#endif /* MCE_STATUS_H */
