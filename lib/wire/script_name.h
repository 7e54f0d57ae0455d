/* The name of a saved script, or of one that is a tool. */

#ifndef MCE_SCRIPT_NAME_H
#define MCE_SCRIPT_NAME_H

#include "base/error.h"
#include "base/str.h"

/* Clients put a prefix before a tool's name, and allow 64 bytes in all. */
#define MCE_SCRIPT_NAME_SIZE (40 + 1)

/* Fails with MCE_E_VALIDATION, and states the rule. */
int mce_script_name_check(mce_str_t name, mce_err_t *err);

#endif /* MCE_SCRIPT_NAME_H */
