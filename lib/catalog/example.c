/* A call that an agent can copy: the required arguments, with sample values. */

#include "catalog/annotation.h"
#include "catalog/syntax.h"

#define MAX_DEPTH  4
#define MAX_VALUES 40

typedef struct {
    mce_buf_t *out;
    const mce_catalog_t *catalog;
    size_t value_count;
} sampler_t;

static const struct {
    const char *format;
    const char *sample;
} formats[] = {
    {"date-time", "2025-01-31T12:00:00Z"},
    {"date", "2025-01-31"},
    {"email", "name@example.com"},
    {"uri", "https://example.com"},
};

static void put_sample(sampler_t *sampler, const mce_member_t *slot,
                       size_t depth);

static void
put_string(mce_buf_t *out, mce_str_t facts)
{
    const char *sample = "...";

    for (size_t i = MCE_COUNT(formats); i > 0; i--) {
        if (mce_str_starts(facts, formats[i - 1].format)) {
            sample = formats[i - 1].sample;
        }
    }

    mce_syntax_string(out, mce_str(sample));
}

static size_t
put_keys(sampler_t *sampler, const mce_type_t *type, bool required, size_t max,
         size_t depth)
{
    mce_member_t key;
    size_t count = 0;

    for (size_t i = 0; count < max && sampler->value_count < MAX_VALUES
                       && mce_catalog_member(sampler->catalog, type, i, &key);
         i++)
    {
        if (key.required == required && !key.read_only) {
            mce_buf_puts(sampler->out, count++ ? ", " : "");
            mce_syntax_string(sampler->out, key.name);
            mce_buf_puts(sampler->out, ": ");

            key.name = MCE_STR_EMPTY;
            put_sample(sampler, &key, depth + 1);
        }
    }

    return count;
}

/* The slot's "name" is the text of a sample, if the description has one. */
static void
put_sample(sampler_t *sampler, const mce_member_t *slot, size_t depth)
{
    mce_type_t type = mce_catalog_type(sampler->catalog, slot->type);
    mce_buf_t *out = sampler->out;
    mce_member_t first = {0};

    bool deeper = depth < MAX_DEPTH && ++sampler->value_count < MAX_VALUES;

    for (size_t i = 0; i < MAX_DEPTH && type.kind == MCE_TYPE_UNION; i++) {
        mce_catalog_member(sampler->catalog, &type, 0, &first);
        type = mce_catalog_type(sampler->catalog, first.type);
    }

    switch (type.kind) {
    case MCE_TYPE_LITERAL:
        mce_catalog_member(sampler->catalog, &type, 0, &first);
        mce_annotation_value(out, first.type, first.name, false);
        break;

    case MCE_TYPE_LIST:
        mce_buf_putc(out, '[');

        if (deeper) {
            put_sample(sampler, &(mce_member_t){.type = type.item}, depth + 1);
        }

        mce_buf_putc(out, ']');
        break;

    case MCE_TYPE_MAP:
    case MCE_TYPE_OBJECT:
        mce_buf_putc(out, '{');

        /* A body without required keys still shows how one is passed. */
        if (deeper && !put_keys(sampler, &type, true, MAX_VALUES, depth)
            && depth == 0) {
            put_keys(sampler, &type, false, 1, depth);
        }

        mce_buf_putc(out, '}');
        break;

    case MCE_TYPE_BYTES:
        mce_buf_puts(out, depth > 0 ? "(\"file.txt\", b\"...\")" : "b\"...\"");
        break;

    case MCE_TYPE_BOOL:
        mce_buf_puts(out, "True");
        break;

    case MCE_TYPE_INT:
    case MCE_TYPE_FLOAT:
        mce_annotation_value(out, type.kind,
                             slot->name.len ? slot->name : MCE_STR("1"), false);
        break;

    default:
        if (slot->name.len > 0) {
            mce_syntax_string(out, slot->name);

        } else {
            put_string(out, slot->facts);
        }
    }
}

void
mce_example_call(mce_buf_t *out, const mce_catalog_t *catalog,
                 const mce_op_t *op)
{
    sampler_t sampler = {out, catalog, 0};
    const char *separator = "";
    mce_param_t param;

    mce_syntax_name(out, op->name);
    mce_buf_putc(out, '(');

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        mce_member_t slot = {
            .name = param.example, .facts = param.facts, .type = param.type};
        bool has_keys = mce_catalog_type_not_none(catalog, param.type).kind
                        == MCE_TYPE_OBJECT;

        if (param.required
            || (param.in == MCE_IN_BODY && (op->body_required || has_keys)))
        {
            mce_buf_puts(out, separator);
            mce_syntax_name(out, param.name);
            mce_buf_putc(out, '=');
            put_sample(&sampler, &slot, param.in == MCE_IN_FORM);
            separator = ", ";
        }
    }

    mce_buf_putc(out, ')');
}
