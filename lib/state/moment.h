/* Times as an admin writes them. */

#ifndef MCE_MOMENT_H
#define MCE_MOMENT_H

#include "base/error.h"

/*
 * A moment, from a date ("2027-01-31", at 00:00 UTC) or from a span such as
 * "90s", "15m", "12h", "30d" or "2w", which is added to "now_ms" times "sign".
 */
int mce_moment_parse(int64_t *moment_ms, mce_str_t text, int64_t now_ms,
                     int sign, mce_err_t *err);

#endif /* MCE_MOMENT_H */
