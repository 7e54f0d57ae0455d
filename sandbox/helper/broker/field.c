#include "helper/broker/field.h"

#include "base/encode.h"
#include "base/utf8.h"

#define MAX_DEPTH      16 /* deeper steps are left out */
#define MAX_NAME_BYTES 64

typedef struct {
    bool is_array;
    size_t index;
    mce_str_t key; /* without data until it is read */
} step_t;

/* The offset of the quote that closes the string which opens at "at". */
static size_t
string_end(mce_str_t text, size_t at)
{
    for (at++; at < text.len && text.data[at] != '"'; at++) {
        at += text.data[at] == '\\';
    }

    return at;
}

void
mce_field_in_json(mce_buf_t *out, mce_str_t text, size_t at)
{
    /* The first stands for the top, and the last for all that is too deep. */
    step_t steps[MAX_DEPTH + 2] = {0};
    size_t depth = 0;

    for (size_t i = 0; i < at; i++) {
        step_t *step = &steps[MCE_MIN(depth, MAX_DEPTH + 1)];
        char c = text.data[i];

        if (c == '"') {
            size_t end = string_end(text, i);

            if (step->key.data == NULL) {
                step->key = mce_str_slice(text, i + 1, end);
            }

            i = end;

        } else if (c == '{' || c == '[') {
            depth++;
            steps[MCE_MIN(depth, MAX_DEPTH + 1)] =
                (step_t){.is_array = c == '['};

        } else if (c == '}' || c == ']') {
            depth -= depth > 0;

        } else if (c == ',') {
            *step = (step_t){step->is_array, step->index + 1, {0}};
        }
    }

    for (size_t i = 1; i <= MCE_MIN(depth, MAX_DEPTH); i++) {
        if (steps[i].is_array) {
            mce_buf_printf(out, "[%zu]", steps[i].index);

        } else if (steps[i].key.data != NULL) {
            mce_buf_puts(out, i > 1 ? "." : "");
            mce_buf_append(out, mce_utf8_head(steps[i].key, MAX_NAME_BYTES));
        }
    }
}

void
mce_field_in_form(mce_buf_t *out, mce_str_t text, size_t at)
{
    const char *before = memrchr(text.data, '&', at);
    mce_str_t pair = mce_str_slice(
        text, before ? (size_t) (before - text.data) + 1 : 0, text.len);

    pair = mce_str_slice(pair, 0, mce_str_find_char(pair, '&'));
    pair = mce_str_slice(pair, 0, mce_str_find_char(pair, '='));
    mce_percent_decode(out, mce_utf8_head(pair, MAX_NAME_BYTES));
}

void
mce_field_in_multipart(mce_buf_t *out, mce_str_t text, size_t at)
{
    mce_str_t start = MCE_STR("form-data; name=\"");
    mce_str_t name = MCE_STR_EMPTY;

    for (size_t from = 0, found;
         (found = mce_str_find(mce_str_slice(text, from, at), start))
         != MCE_NOT_FOUND;)
    {
        from += found + start.len;
        name = mce_str_slice(text, from, from + MAX_NAME_BYTES);
    }

    mce_buf_append(out, mce_str_slice(name, 0, mce_str_find_char(name, '"')));
}
