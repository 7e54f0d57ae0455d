#include "wire/script_name.h"

#include "base/encode.h"

int
mce_script_name_check(mce_str_t name, mce_err_t *err)
{
    bool fits = name.len > 0 && name.len < MCE_SCRIPT_NAME_SIZE;
    bool like_an_id = name.len == MCE_ID_TEXT_SIZE - 1;

    for (size_t i = 0; fits && i < name.len; i++) {
        char c = name.data[i];

        fits = mce_is_alnum(c) || (i > 0 && (c == '_' || c == '-'));
        like_an_id &= mce_hex_value(c) >= 0;
    }

    if (!fits) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "a script's name has 1 to %d ASCII letters, digits, "
                        "\"_\" and \"-\", and starts with a letter or a digit",
                        MCE_SCRIPT_NAME_SIZE - 1);
    }

    if (like_an_id) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "a script's name must not look like an id");
    }

    return MCE_OK;
}
