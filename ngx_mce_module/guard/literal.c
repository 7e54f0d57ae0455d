/* The values of string literals, however they are escaped or joined. */

#include "base/utf8.h"
#include "guard/script.h"

static bool
has_prefix(const mce_ast_t *string, char letter)
{
    mce_str_t prefix = mce_str_word(string->text, "");

    return mce_str_find_char(prefix, letter) != MCE_NOT_FOUND
           || mce_str_find_char(prefix, mce_to_upper(letter)) != MCE_NOT_FOUND;
}

static bool
is_sum(const mce_ast_t *node)
{
    const mce_ast_t *left = node + 1;
    const char *start = left->text.data + left->text.len;
    mce_str_t between = {start, (size_t) (left->end->text.data - start)};

    return mce_str_is(mce_str_trim(between), "+");
}

static bool
is_literal(const mce_ast_t *node)
{
    if (node->kind == PY_STRING) {
        for (const mce_ast_t *child = node + 1; child < node->end;
             child = child->end) {
            /* Only Python knows the names of characters. */
            if (child->kind == PY_INTERPOLATION
                || (child->kind == PY_STRING_CONTENT
                    && mce_str_find(child->text, MCE_STR("\\N{"))
                           != MCE_NOT_FOUND))
            {
                return false;
            }
        }

        return true;
    }

    if (node->kind != PY_CONCATENATED_STRING
        && node->kind != PY_PARENTHESIZED_EXPRESSION
        && node->kind != PY_BINARY_OPERATOR)
    {
        return false;
    }

    for (const mce_ast_t *child = node + 1; child < node->end;
         child = child->end) {
        if (!child->literal) {
            return false;
        }
    }

    return node->kind != PY_BINARY_OPERATOR || is_sum(node);
}

void
mce_literal_mark(mce_script_t *script)
{
    mce_ast_t *root = script->root;

    for (mce_ast_t *node = root->end - 1; node > root; node--) {
        node->literal = is_literal(node);
    }
}

/* Appends the character of up to "max" digits, and returns how many. */
static size_t
append_number(mce_buf_t *out, mce_str_t digits, int base, size_t max)
{
    uint32_t value = 0;
    size_t len = 0;

    for (; len < MCE_MIN(digits.len, max); len++) {
        int digit = mce_hex_value(digits.data[len]);

        if (digit < 0 || digit >= base) {
            break;
        }

        value = value * (uint32_t) base + (uint32_t) digit;
    }

    mce_utf8_append(out, value);

    return len;
}

/* "text" follows a backslash; returns the bytes of it that were used. */
static size_t
append_escape(mce_buf_t *out, mce_str_t text)
{
    mce_str_t digits = mce_str_slice(text, 1, text.len);
    char c = text.data[0];

    if (c >= '0' && c <= '7') {
        return append_number(out, text, 8, 3);
    }

    if (c == 'x' || c == 'u' || c == 'U') {
        size_t max = c == 'x' ? 2 : c == 'u' ? 4 : 8;

        return 1 + append_number(out, digits, 16, max);
    }

    if (c == '\n' || c == '\r') {
        return c == '\r' ? 2 : 1;
    }

    size_t at = mce_str_find_char(MCE_STR("abfnrtv\\'\""), c);

    if (at != MCE_NOT_FOUND) {
        mce_buf_putc(out, "\a\b\f\n\r\t\v\\'\""[at]);
        return 1;
    }

    mce_buf_putc(out, '\\');
    mce_buf_putc(out, c);

    return 1;
}

static void
append_string(mce_buf_t *out, const mce_ast_t *string)
{
    bool raw = has_prefix(string, 'r');
    bool format = has_prefix(string, 'f');

    for (const mce_ast_t *child = string + 1; child < string->end;
         child = child->end)
    {
        mce_str_t text = child->text;

        if (child->kind == PY_INTERPOLATION) {
            mce_buf_putc(out, '0');
        }

        for (size_t i = 0; child->kind == PY_STRING_CONTENT && i < text.len;) {
            char c = text.data[i++];

            if (c == '\\' && !raw && i < text.len) {
                i += append_escape(out, mce_str_slice(text, i, text.len));
                continue;
            }

            mce_buf_putc(out, c);
            i += format && (c == '{' || c == '}');
        }
    }
}

void
mce_literal_append(mce_buf_t *out, const mce_ast_t *node)
{
    for (const mce_ast_t *at = node; at < node->end;) {
        if (at->kind == PY_STRING) {
            append_string(out, at);
            at = at->end;

        } else {
            at++;
        }
    }
}
