#include "compiler/core/yaml_quirks.h"

#include <stdio.h>
#include <string.h>

#include "base/utf8.h"

/* No rewrite is longer than what it replaces, so "to" never passes "from". */
typedef struct {
    const char *from;
    const char *end;
    char *to;
    bool changed;
} mender_t;

static void
keep(mender_t *mender, size_t len)
{
    memmove(mender->to, mender->from, len);
    mender->to += len;
    mender->from += len;
}

static void
replace(mender_t *mender, size_t len, mce_str_t with)
{
    memcpy(mender->to, with.data, with.len);
    mender->to += with.len;
    mender->from += len;
    mender->changed = true;
}

/* Indentation by tabs alone is left to be refused: its meaning is not plain. */
static void
mend_line_start(mender_t *mender)
{
    size_t spaces = strspn(mender->from, " ");
    size_t blanks = strspn(mender->from, " \t");
    bool empty = strchr("\n#", mender->from[blanks]) != NULL;

    keep(mender, spaces);

    if (blanks > spaces && (spaces > 0 || empty)) {
        replace(mender, blanks - spaces, MCE_STR_EMPTY);
    }

    if (mender->from[0] == '-' && mender->from[1] == '\t') {
        replace(mender, 2, MCE_STR("- "));
    }
}

/* libyaml refuses escaped surrogates, even in pairs. */
static void
mend_escape(mender_t *mender, mce_str_t rest)
{
    char escape[sizeof("\\U0001f600")];
    uint32_t c;
    size_t len = mce_utf16_unescape(rest, &c);

    if (len > 0 && c > 0xffff) {
        (void) snprintf(escape, sizeof(escape), "\\U%08x", c);
        replace(mender, len, mce_str(escape));

    } else if (len > 0 && c >> 11 == 0x1b) {
        replace(mender, len, MCE_STR("\\ufffd"));

    } else {
        keep(mender, mender->from[1] == '\\' ? 2 : 1);
    }
}

/* libyaml also takes U+0085, U+2028 and U+2029 for line breaks. */
static bool
is_refused(uint32_t c)
{
    return (c < ' ' && c != '\t' && c != '\n') || (c >= 0x7f && c <= 0x9f)
           || c == 0x2028 || c == 0x2029 || c == 0xfffe || c == 0xffff;
}

bool
mce_yaml_mend(mce_buf_t *text)
{
    if (text->len == 0) {
        return false;
    }

    mender_t mender = {text->data, text->data + text->len, text->data, false};

    mend_line_start(&mender);

    while (mender.from < mender.end) {
        mce_str_t rest = {mender.from, (size_t) (mender.end - mender.from)};
        uint32_t c = 0;
        size_t len = mce_utf8_decode(rest, &c);

        if (c == '\\') {
            mend_escape(&mender, rest);

        } else if (is_refused(c)) {
            replace(&mender, MCE_MAX(len, 1), MCE_STR(" "));

        } else {
            keep(&mender, len);
        }

        if (c == '\n') {
            mend_line_start(&mender);
        }
    }

    mce_buf_truncate(text, (size_t) (mender.to - text->data));

    return mender.changed;
}
