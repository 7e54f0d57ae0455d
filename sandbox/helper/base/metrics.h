/* What has been executed: totals, durations, and the last few minutes. */

#ifndef MCE_METRICS_H
#define MCE_METRICS_H

#include "base/json.h"

typedef struct mce_metrics_s mce_metrics_t;

/* NULL for want of memory. */
mce_metrics_t *mce_metrics_open(void);
void mce_metrics_close(mce_metrics_t *metrics);

/* "verdict" is "success" or an error_type.  Times are steady. */
void mce_metrics_count(mce_metrics_t *metrics, const char *verdict,
                       int64_t duration_ms, size_t call_count, int64_t now_ms);

/* The members "totals" and "seconds" of mce_status_put(). */
void mce_metrics_put(mce_buf_t *out, const mce_metrics_t *metrics,
                     int64_t now_ms);

/* In Prometheus's text format. */
void mce_metrics_write(mce_buf_t *out, const mce_metrics_t *metrics);

/* The two comment lines that open a metric in that format. */
void mce_metrics_describe(mce_buf_t *out, const char *name, const char *type,
                          const char *help);

#endif /* MCE_METRICS_H */
