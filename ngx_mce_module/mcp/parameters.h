/* The arguments of a tool that is a script, checked against its parameters. */

#ifndef MCE_PARAMETERS_H
#define MCE_PARAMETERS_H

#include "mcp/arguments.h"

/*
 * Gives the script's own as an object, and fills in "options" from the rest.
 * Fails with MCE_E_VALIDATION.
 */
int mce_parameters_read(mce_json_t *params, const mce_tool_call_t *call,
                        mce_argument_t *options, size_t option_count,
                        mce_err_t *err);

#endif /* MCE_PARAMETERS_H */
