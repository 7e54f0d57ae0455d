#include "wire/attachment.h"

#include <unictype.h>

#include "base/utf8.h"

void
mce_attachment_put_name(mce_buf_t *out, mce_str_t name)
{
    size_t start = out->len;

    /* The end has the extension. */
    name = mce_utf8_tail(mce_str_trim(name), MCE_FILE_NAME_MAX_BYTES);

    while (name.len > 0) {
        uint32_t c = 0;
        size_t len = MCE_MAX(mce_utf8_decode(name, &c), 1);
        bool safe = !uc_is_general_category_withtable(
                        c, UC_CATEGORY_MASK_C | UC_CATEGORY_MASK_Zl
                               | UC_CATEGORY_MASK_Zp)
                    && (c > 127 || strchr("\"*:<>?|", (int) c) == NULL);

        if (c == '/' || c == '\\') {
            mce_buf_truncate(out, start);

        } else if (out->len > start || (c != '.' && c != '-' && c != ' ')) {
            mce_buf_append(out,
                           safe ? mce_str_slice(name, 0, len) : MCE_STR("_"));
        }

        name = mce_str_slice(name, len, name.len);
    }

    if (out->len == start) {
        mce_buf_puts(out, "file");
    }
}
