/*
 * The tools that need the helper.  Each reads its arguments and starts the
 * job, or fails with MCE_E_VALIDATION.
 */

#ifndef MCE_SCRIPT_H
#define MCE_SCRIPT_H

#include "mcp/arguments.h"
#include "mcp/job.h"

int mce_execute_code(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err);
int mce_run_cached_code(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err);
int mce_get_execution(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err);

/* For the call's "script". */
int mce_tool_run_script(mce_tool_call_t *call, mce_job_t *job, mce_err_t *err);

/* The caller has set the job's "server" and "function". */
int mce_tool_call_directly(mce_tool_call_t *call, mce_job_t *job,
                           mce_err_t *err);

#endif /* MCE_SCRIPT_H */
