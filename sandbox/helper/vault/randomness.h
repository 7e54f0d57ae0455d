/* Whether a value reads like something that a person wrote. */

#ifndef MCE_RANDOMNESS_H
#define MCE_RANDOMNESS_H

#include "base/str.h"

/* "postgres", "Admin" or "SECRET"; not "xkqzjvwp" or "passWord". */
bool mce_is_plain_word(mce_str_t text);

/* "c0ffee42" or a UUID; not "ap-southeast-2" or "AcmeCorp2024". */
bool mce_looks_random(mce_str_t text);

#endif /* MCE_RANDOMNESS_H */
