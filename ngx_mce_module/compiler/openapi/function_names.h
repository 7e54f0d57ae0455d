/* Gives each operation its function's name: the one it had before, if any. */

#ifndef MCE_FUNCTION_NAMES_H
#define MCE_FUNCTION_NAMES_H

#include "compiler/openapi/unit.h"

/* Reads the input's "names", and writes its "new_names". */
void mce_functions_name(mce_unit_t *unit);

#endif /* MCE_FUNCTION_NAMES_H */
