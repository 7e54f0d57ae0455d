#include "compiler/naming.h"

#include "catalog/syntax.h"

static bool
starts_camel_word(mce_str_t text, size_t at)
{
    if (at == 0 || !mce_is_upper(text.data[at])) {
        return false;
    }

    return !mce_is_upper(text.data[at - 1])
           || (at + 1 < text.len && mce_is_lower(text.data[at + 1]));
}

static void
append_words(mce_buf_t *out, mce_str_t text, bool split_camel)
{
    size_t start = out->len;
    bool gap = false;

    for (size_t at = 0; at < text.len; at++) {
        if (!mce_is_alnum(text.data[at])) {
            gap = true;
            continue;
        }

        gap |= split_camel && starts_camel_word(text, at);

        if (gap && out->len > start) {
            mce_buf_putc(out, '_');
        }

        mce_buf_putc(out, mce_to_lower(text.data[at]));
        gap = false;
    }
}

static void
append_identifier(mce_buf_t *out, mce_str_t text, bool split_camel,
                  const char *before_digit, const char *if_empty)
{
    size_t first = 0;

    while (first < text.len && !mce_is_alnum(text.data[first])) {
        first++;
    }

    if (first == text.len) {
        mce_buf_puts(out, if_empty);
        return;
    }

    size_t start = out->len;

    if (mce_is_digit(text.data[first])) {
        mce_buf_puts(out, before_digit);
    }

    append_words(out, text, split_camel);

    if (mce_syntax_is_keyword(mce_str_slice(mce_buf_str(out), start, out->len)))
    {
        mce_buf_putc(out, '_');
    }
}

void
mce_name_snake(mce_buf_t *out, mce_str_t text)
{
    append_words(out, text, true);
}

void
mce_name_module(mce_buf_t *out, mce_str_t server_name)
{
    append_identifier(out, server_name, false, "m_", "module");
}

void
mce_name_function(mce_buf_t *out, mce_str_t operation_id)
{
    append_identifier(out, operation_id, true, "fn_", "endpoint");
}

void
mce_name_param(mce_buf_t *out, mce_str_t wire_name)
{
    append_identifier(out, wire_name, true, "p_", "param");
}

static void
append_capitalized(mce_buf_t *out, mce_str_t text, bool keep_capitals)
{
    for (size_t at = 0; at < text.len; at++) {
        char c = text.data[at];

        if (!mce_is_alnum(c)) {
            continue;
        }

        if (at == 0 || !mce_is_alnum(text.data[at - 1])) {
            c = mce_to_upper(c);

        } else if (!keep_capitals) {
            c = mce_to_lower(c);
        }

        mce_buf_putc(out, c);
    }
}

void
mce_name_pascal(mce_buf_t *out, mce_str_t text)
{
    append_capitalized(out, text, false);
}

void
mce_name_class(mce_buf_t *out, mce_str_t text)
{
    append_capitalized(out, text, true);
}
