/*
 * What get_functions says: the function, then the types in its signature, then
 * the types inside those while there is space.  Each part is written with less
 * and less detail until it fits its share of the reply.
 */

#include "catalog/render.h"

#include "catalog/python.h"
#include "catalog/syntax.h"

/* Kept short even if more would fit: an agent can ask for the rest. */
#define FUNCTION_MAX_BYTES 9000
#define NESTED_STOP_BYTES  4000

#define FOOTER_BYTES       260
#define FOOTER_NAMES_BYTES 160
#define EXAMPLE_MAX_BYTES  600
#define TITLE_MAX_BYTES    300
#define CUT_NOTE_BYTES     24

typedef struct {
    size_t description_bytes;
    size_t note_bytes;
    bool annotate_optional;
    size_t optional_max;
} detail_t;

static const detail_t function_details[] = {
    {1600, 300, true, SIZE_MAX},
    {800, 160, true, SIZE_MAX},
    {400, 90, true, SIZE_MAX},
    {240, 50, true, SIZE_MAX},
    {160, 0, true, SIZE_MAX},
    {160, 0, false, SIZE_MAX},
    {0, 0, false, 100},
    {0, 0, false, 30},
    {0, 0, false, 0},
};

/* Bytes for the note on each key; with none, a type is one line. */
static const size_t key_note_bytes[] = {240, 120, 70, 40, 0};

typedef struct {
    mce_buf_t text;
    mce_annotator_t annotator;
    mce_type_set_t met;
    mce_type_set_t cut; /* shown in part, or not at all */
} docs_t;

/* Forgets a try that did not fit, and the types that only it named. */
static bool
keep_if_fits(docs_t *docs, size_t start, size_t met_count, size_t end)
{
    if (!docs->text.failed && docs->text.len <= end) {
        return true;
    }

    mce_buf_truncate(&docs->text, start);
    docs->met.count = met_count;

    return false;
}

static void
put_signature(docs_t *docs, const mce_op_t *op, const detail_t *detail)
{
    const mce_annotator_t *annotator = &docs->annotator;
    mce_buf_t *out = &docs->text;
    size_t optional_count = 0;
    size_t shown_count = 0;
    mce_param_t param;

    mce_buf_puts(out, "def ");
    mce_syntax_name(out, op->name);
    mce_buf_putc(out, '(');

    for (size_t i = 0;
         !out->failed && mce_catalog_param(annotator->catalog, op, i, &param);
         i++)
    {
        bool always_shown = param.required || param.in == MCE_IN_BODY;

        if (always_shown || optional_count++ < detail->optional_max) {
            mce_buf_puts(out, shown_count++ ? ", " : "");
            mce_python_parameter(
                out, &param,
                always_shown || detail->annotate_optional ? annotator : NULL);
        }
    }

    mce_buf_puts(out, ") -> ");
    mce_annotation_append(out, annotator, op->returns);

    if (optional_count > detail->optional_max) {
        mce_buf_printf(out, "  # and %zu more optional arguments",
                       optional_count - detail->optional_max);
    }

    mce_buf_putc(out, '\n');
}

static void
put_argument_notes(docs_t *docs, const mce_op_t *op, size_t max_bytes)
{
    mce_buf_t *out = &docs->text;
    mce_param_t param;

    for (size_t i = 0;
         !out->failed
         && mce_catalog_param(docs->annotator.catalog, op, i, &param);
         i++)
    {
        bool has_note = param.description.len > 0 || param.facts.len > 0;

        if (param.in == MCE_IN_BODY || param.credential
            || (has_note && max_bytes > 0)) {
            mce_buf_puts(out, "  ");
            mce_syntax_name(out, param.name);
            mce_buf_puts(out, ": ");
            mce_python_parameter_note(out, op, &param, max_bytes);
            mce_buf_putc(out, '\n');
        }
    }
}

static void
put_paragraph(mce_buf_t *out, mce_str_t text, size_t max_bytes)
{
    if (text.len > 0 && max_bytes > 0) {
        mce_syntax_brief(out, text, max_bytes);
        mce_buf_putc(out, '\n');
    }
}

static void
put_import(docs_t *docs, mce_str_t name)
{
    mce_buf_puts(&docs->text, "from ");
    mce_syntax_name(&docs->text,
                    mce_catalog_info(docs->annotator.catalog).module);
    mce_buf_puts(&docs->text, ".functions import ");
    mce_syntax_name(&docs->text, name);
    mce_buf_putc(&docs->text, '\n');
}

static void
put_example(docs_t *docs, const mce_op_t *op)
{
    mce_auto_buf mce_buf_t call = MCE_BUF(EXAMPLE_MAX_BYTES);

    mce_example_call(&call, docs->annotator.catalog, op);

    if (!call.failed) {
        mce_buf_printf(&docs->text, "Example: result = %s\n", call.data);
    }
}

static void
put_function(docs_t *docs, const mce_op_t *op, const detail_t *detail)
{
    mce_buf_t *out = &docs->text;

    put_import(docs, op->name);
    put_signature(docs, op, detail);

    mce_syntax_brief(out, op->method, TITLE_MAX_BYTES);
    mce_buf_putc(out, ' ');
    mce_syntax_brief(out, op->path, TITLE_MAX_BYTES);
    mce_buf_puts(out, op->deprecated ? " (deprecated)" : "");
    mce_buf_puts(out, op->summary.len ? " - " : "");
    mce_syntax_brief(out, op->summary, TITLE_MAX_BYTES);
    mce_buf_putc(out, '\n');

    if (!mce_str_eq(op->description, op->summary)) {
        put_paragraph(out, op->description, detail->description_bytes);
    }

    put_argument_notes(docs, op, detail->note_bytes);
    put_example(docs, op);
}

/* Descriptions are cut to leave space for types, but arguments are not. */
static void
fit_function(docs_t *docs, const mce_op_t *op, size_t end)
{
    for (size_t i = 0; i < MCE_COUNT(function_details); i++) {
        const detail_t *detail = &function_details[i];

        put_function(docs, op, detail);

        bool shares = docs->met.count > 0 && detail->note_bytes > 0;

        if (keep_if_fits(docs, 0, 0, shares ? end * 3 / 5 : end)) {
            return;
        }
    }

    put_import(docs, op->name);
}

static void
put_key(docs_t *docs, const mce_member_t *key, size_t note_bytes)
{
    mce_buf_t *out = &docs->text;

    if (mce_syntax_is_name(key->name)) {
        mce_buf_append(out, key->name);

    } else {
        mce_syntax_string(out, key->name);
    }

    mce_buf_puts(out, key->required && !key->read_only ? "*: " : ": ");
    mce_annotation_append(out, &docs->annotator, key->type);

    if (note_bytes > 0
        && (key->description.len > 0 || key->facts.len > 0 || key->read_only))
    {
        mce_buf_puts(out, key->read_only ? "  # Read-only. " : "  # ");
        mce_python_note(out, key->description, key->facts, note_bytes);
    }
}

static void
put_member(docs_t *docs, const mce_type_t *type, const mce_member_t *member,
           size_t note_bytes, bool first)
{
    mce_buf_t *out = &docs->text;

    if (type->kind == MCE_TYPE_OBJECT) {
        mce_buf_puts(out, note_bytes ? "\n  " : first ? "" : ", ");
        put_key(docs, member, note_bytes);

    } else if (type->kind == MCE_TYPE_LITERAL) {
        mce_buf_puts(out, first ? "" : ", ");
        mce_annotation_value(out, member->type, member->name, false);

    } else {
        mce_buf_puts(out, first ? "" : " | ");
        mce_annotation_append(out, &docs->annotator, member->type);
    }
}

/* Required keys first, so that a cut spares them.  Returns how many fit. */
static size_t
put_members(docs_t *docs, const mce_type_t *type, size_t note_bytes, size_t end)
{
    size_t count = 0;
    mce_member_t member;

    for (int required = 1; required >= 0; required--) {
        for (size_t i = 0;
             mce_catalog_member(docs->annotator.catalog, type, i, &member); i++)
        {
            size_t start = docs->text.len;
            size_t met_count = docs->met.count;

            if (member.required != required) {
                continue;
            }

            put_member(docs, type, &member, note_bytes, count == 0);

            if (!keep_if_fits(docs, start, met_count, end)) {
                return count;
            }

            count++;
        }
    }

    return count;
}

/* Returns how many members are left out. */
static size_t
put_type(docs_t *docs, const mce_type_t *type, size_t note_bytes, size_t end)
{
    mce_buf_t *out = &docs->text;
    const char *closing = "\n";

    mce_syntax_name(out, type->name);

    if (type->kind == MCE_TYPE_OBJECT) {
        mce_buf_puts(out, note_bytes ? ":" : ": {");
        closing = note_bytes ? "\n" : "}\n";

    } else if (type->kind == MCE_TYPE_LITERAL) {
        mce_buf_puts(out, " = Literal[");
        closing = "]\n";

    } else {
        mce_buf_puts(out, " = ");
    }

    if (type->kind == MCE_TYPE_LIST || type->kind == MCE_TYPE_MAP) {
        mce_annotation_define(out, &docs->annotator, type);
    }

    size_t left = type->member_count
                  - put_members(docs, type, note_bytes,
                                end - MCE_MIN(end, CUT_NOTE_BYTES));

    if (left > 0) {
        mce_buf_printf(out, " ... %zu more", left);

    } else if (type->open) {
        mce_buf_puts(out, note_bytes ? "\n  ... any other key" : ", ...");
    }

    mce_buf_puts(out, closing);

    return left;
}

/* "level" is the first of key_note_bytes to try. */
static void
fit_type(docs_t *docs, uint32_t id, size_t level, size_t end, bool may_cut)
{
    mce_type_t type = mce_catalog_type(docs->annotator.catalog, id);
    size_t start = docs->text.len;
    size_t met_count = docs->met.count;

    for (; level < MCE_COUNT(key_note_bytes); level++) {
        size_t left = put_type(docs, &type, key_note_bytes[level], end);
        bool last = key_note_bytes[level] == 0;
        bool enough =
            left == 0 || (last && may_cut && left < type.member_count);

        if (keep_if_fits(docs, start, met_count, enough ? end : 0)) {
            if (left == 0) {
                return;
            }

            break;
        }
    }

    mce_type_set_add(&docs->cut, id);
}

static void
put_footer(docs_t *docs)
{
    mce_buf_t *out = &docs->text;

    if (docs->cut.count == 0) {
        return;
    }

    mce_buf_puts(out, "Cut or not shown: ");

    size_t start = out->len;

    for (size_t i = 0; i < docs->cut.count; i++) {
        mce_str_t name =
            mce_catalog_type(docs->annotator.catalog, docs->cut.ids[i]).name;

        mce_buf_puts(out, i ? ", " : "");

        if (out->len - start + name.len > FOOTER_NAMES_BYTES) {
            mce_buf_puts(out, "..");
            break;
        }

        mce_syntax_name(out, name);
    }

    mce_buf_puts(out, ". Give get_functions a type's name as function_name "
                      "to see it.\n");
}

/* The first "direct_count" types are what was asked about. */
static void
put_types(docs_t *docs, size_t level, size_t end)
{
    size_t direct_count = docs->met.count;

    if (direct_count == 0) {
        return;
    }

    size_t start = docs->text.len;

    mce_buf_puts(&docs->text, "Types (plain dicts; * marks a required key):\n");
    keep_if_fits(docs, start, direct_count, end);

    for (size_t i = 0; i < docs->met.count; i++) {
        size_t at = docs->text.len;
        size_t bytes_left = end - MCE_MIN(end, at);

        if (i < direct_count) {
            fit_type(
                docs, docs->met.ids[i], level + (i > 0),
                at + (i + 1 < direct_count ? bytes_left * 2 / 3 : bytes_left),
                true);

        } else if (at < NESTED_STOP_BYTES) {
            fit_type(docs, docs->met.ids[i], MCE_COUNT(key_note_bytes) - 1,
                     MCE_MIN(end, NESTED_STOP_BYTES + NESTED_STOP_BYTES / 4),
                     false);

        } else {
            mce_type_set_add(&docs->cut, docs->met.ids[i]);
        }
    }

    put_footer(docs);
}

int
mce_render_docs(mce_buf_t *out, const mce_catalog_t *catalog, mce_str_t name,
                bool may_write, size_t max_bytes, mce_err_t *err)
{
    if (mce_render_check_name(catalog, name, may_write, err) != MCE_OK) {
        return MCE_ERROR;
    }

    docs_t docs = {.text = MCE_BUF(max_bytes)};
    size_t end = max_bytes - MCE_MIN(max_bytes, FOOTER_BYTES);
    mce_symbol_t symbol;
    mce_op_t op;

    docs.annotator = (mce_annotator_t){.catalog = catalog, .met = &docs.met};

    if (mce_catalog_find(catalog, name, &op)) {
        fit_function(&docs, &op, end);
        put_types(&docs, 1,
                  MCE_MIN(end, MCE_MAX(FUNCTION_MAX_BYTES, 2 * docs.text.len)));

    } else if (mce_catalog_find_symbol(catalog, name, &symbol)) {
        put_import(&docs, name);
        put_paragraph(&docs.text,
                      mce_catalog_type(catalog, symbol.target).description,
                      max_bytes / 16);
        mce_type_set_add(&docs.met, symbol.target);
        put_types(&docs, 0, end);
    }

    mce_buf_append(out, mce_buf_str(&docs.text));
    mce_buf_free(&docs.text);

    return MCE_OK;
}
