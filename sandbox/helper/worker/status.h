/* How the helper is, for nginx's health check, for metrics and for admins. */

#ifndef MCE_STATUS_H
#define MCE_STATUS_H

#include "helper/execution/execution.h"
#include "helper/watch/watch.h"

/* Why a script might not be served now, or "".  Valid until the loop runs. */
const char *mce_status_problem(const mce_executions_t *executions,
                               const mce_watch_t *watch);

/* Whether the first compile and the first sandbox are still awaited. */
bool mce_status_is_starting(const mce_executions_t *executions,
                            const mce_watch_t *watch);

/* Every metric, in Prometheus's text format. */
void mce_status_write_metrics(mce_buf_t *out,
                              const mce_executions_t *executions,
                              const mce_watch_t *watch);

/*
 * {"healthy", "reason", "version", "started_ms", "backend", "mode",
 *  "engine": {"ok", "detail"},
 *  "pool": {"ready", "starting", "busy", "limit", "queued"},
 *  "totals": {verdict: count},
 *  "seconds": {"executions": [], "errors": [], "latency_ms": []}}
 * where each series has the last 240 whole seconds, oldest first.
 */
void mce_status_put(mce_buf_t *out, const char *key,
                    const mce_executions_t *executions,
                    const mce_watch_t *watch);

#endif /* MCE_STATUS_H */
