#include "catalog/python.h"

#include "catalog/syntax.h"

#define INDENT         4
#define NOTE_MAX_BYTES 240
#define BODY_MAX_KEYS  512
#define BODY_MAX_PARTS 32

#define SCRATCH_MAX_BYTES (1 << 20)

/* A bracketed list that is one line if it fits, else a line for each item. */
typedef struct {
    mce_buf_t *out;
    size_t start; /* of the first item's line end */
    size_t indent;
} list_t;

static void
put_line_start(mce_buf_t *out, size_t indent)
{
    mce_buf_append(out,
                   mce_str_slice(MCE_STR("\n                "), 0, indent + 1));
}

static list_t
list_open(mce_buf_t *out, const char *opening, size_t indent)
{
    mce_buf_puts(out, opening);

    return (list_t){out, out->len, indent};
}

static void
list_next(const list_t *list)
{
    if (list->out->len > list->start) {
        mce_buf_putc(list->out, ',');
    }

    put_line_start(list->out, list->indent + INDENT);
}

static size_t
column_of(const mce_buf_t *out, size_t offset)
{
    size_t start = offset;

    while (start > 0 && out->data[start - 1] != '\n') {
        start--;
    }

    return offset - start;
}

/*
 * Each line end here is the list's own: literals hold none, and an inner list
 * that has any is too wide for the outer one to be joined.
 */
static void
list_join_lines(const list_t *list)
{
    mce_buf_t *out = list->out;
    size_t to = list->start;

    for (size_t from = list->start; from < out->len; from++) {
        if (out->data[from] != '\n') {
            out->data[to++] = out->data[from];
            continue;
        }

        if (to > list->start) {
            out->data[to++] = ' ';
        }

        from += list->indent + INDENT;
    }

    mce_buf_truncate(out, to);
}

/* "closing" is what follows on the last line. */
static void
list_close(const list_t *list, mce_str_t closing, size_t count)
{
    mce_buf_t *out = list->out;

    if (out->failed) {
        return;
    }

    size_t width = column_of(out, list->start) + out->len - list->start
                   - count * (list->indent + INDENT) + closing.len;

    if (count == 0 || width <= MCE_PYTHON_COLUMNS) {
        list_join_lines(list);

    } else {
        mce_buf_putc(out, ',');
        put_line_start(out, list->indent);
    }

    mce_buf_append(out, closing);
}

static void
close_tuple(const list_t *list, size_t count)
{
    size_t before = list->out->len;

    list_close(list, MCE_STR_EMPTY, count);
    mce_buf_puts(list->out, count == 1 && list->out->len < before ? ",)" : ")");
}

static bool
is_renamed(const mce_param_t *param)
{
    return param->in != MCE_IN_BODY
           && !mce_str_eq(param->name, param->wire_name);
}

static bool
is_form_field(const mce_param_t *param)
{
    return param->in == MCE_IN_FORM;
}

/* Returns whether any parameter is one of those wanted. */
static bool
put_names(const list_t *arguments, const mce_catalog_t *catalog,
          const mce_op_t *op, bool (*wanted)(const mce_param_t *))
{
    bool pairs = wanted == is_renamed;
    mce_buf_t *out = arguments->out;
    list_t names = {0};
    mce_param_t param;
    size_t count = 0;

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        if (!wanted(&param)) {
            continue;
        }

        if (count++ == 0) {
            list_next(arguments);
            names = list_open(out, pairs ? "wire={" : "form=(", INDENT);
        }

        list_next(&names);
        mce_syntax_string(out, param.name);

        if (pairs) {
            mce_buf_puts(out, ": ");
            mce_syntax_string(out, param.wire_name);
        }
    }

    if (count > 0 && pairs) {
        list_close(&names, MCE_STR("}"), count);

    } else if (count > 0) {
        close_tuple(&names, count);
    }

    return count > 0;
}

typedef struct {
    mce_str_t names[BODY_MAX_KEYS];
    size_t count;
    size_t part_count;
} keys_t;

/* False if the type takes other keys too, or is no object at all. */
static bool
collect_keys(keys_t *keys, const mce_catalog_t *catalog, uint32_t id)
{
    mce_type_t type = mce_catalog_type(catalog, id);
    size_t earlier_count = keys->count;
    mce_member_t member;

    if (++keys->part_count > BODY_MAX_PARTS || type.open
        || type.kind == MCE_TYPE_ANY || type.kind == MCE_TYPE_MAP)
    {
        return false;
    }

    for (size_t i = 0; type.kind >= MCE_TYPE_OBJECT
                       && mce_catalog_member(catalog, &type, i, &member);
         i++)
    {
        size_t at = 0;

        if (type.kind == MCE_TYPE_UNION) {
            if (!collect_keys(keys, catalog, member.type)) {
                return false;
            }

            continue;
        }

        while (at < earlier_count && !mce_str_eq(keys->names[at], member.name))
        {
            at++;
        }

        if (keys->count == BODY_MAX_KEYS) {
            return false;
        }

        if (at == earlier_count) {
            keys->names[keys->count++] = member.name;
        }
    }

    return true;
}

/* Returns how many arguments it has added. */
static size_t
put_body(const list_t *arguments, const mce_catalog_t *catalog,
         const mce_op_t *op)
{
    mce_buf_t *out = arguments->out;
    mce_param_t param;
    keys_t keys;
    size_t at = 0;

    do {
        if (!mce_catalog_param(catalog, op, at++, &param)) {
            return 0;
        }

    } while (param.in != MCE_IN_BODY);

    list_next(arguments);
    mce_buf_puts(out, "body=");
    mce_syntax_string(out, param.name);

    size_t count = 1;

    /* Vendors also mark as required the body of a read, which takes none. */
    if (op->body_required && !param.required) {
        list_next(arguments);
        mce_buf_puts(out, op->safe ? "without_body=\"warn\""
                                   : "without_body=\"fail\"");
        count++;
    }

    keys.count = keys.part_count = 0;

    if (!collect_keys(&keys, catalog, param.type) || keys.count == 0) {
        return count;
    }

    list_next(arguments);

    list_t names = list_open(out, "body_keys=(", INDENT);

    for (size_t i = 0; i < keys.count; i++) {
        list_next(&names);
        mce_syntax_string(out, keys.names[i]);
    }

    close_tuple(&names, keys.count);

    return count + 1;
}

static void
put_decorator(mce_buf_t *out, const mce_catalog_t *catalog, const mce_op_t *op)
{
    list_t arguments = list_open(out, "\n\n@_api.operation(", 0);
    size_t count = 2;

    list_next(&arguments);
    mce_syntax_string(out, op->method);
    list_next(&arguments);
    mce_syntax_string(out, op->path);

    if (!op->safe && !op->write) {
        list_next(&arguments);
        mce_buf_puts(out, "reads=True");
        count++;
    }

    count += put_names(&arguments, catalog, op, is_renamed);
    count += put_body(&arguments, catalog, op);
    count += put_names(&arguments, catalog, op, is_form_field);

    list_close(&arguments, MCE_STR(")"), count);
}

void
mce_python_parameter(mce_buf_t *out, const mce_param_t *param,
                     const mce_annotator_t *annotator)
{
    mce_syntax_name(out, param->name);

    if (annotator == NULL) {
        mce_buf_puts(out, param->required ? "" : "=None");
        return;
    }

    mce_buf_puts(out, ": ");

    if (param->required) {
        mce_annotation_append(out, annotator, param->type);

    } else {
        mce_annotation_optional(out, annotator, param->type);
        mce_buf_puts(out, " = None");
    }
}

void
mce_python_note(mce_buf_t *out, mce_str_t text, mce_str_t facts,
                size_t max_bytes)
{
    size_t start = out->len;

    mce_syntax_brief(out, text, max_bytes);

    if (facts.len > 0) {
        mce_buf_puts(out, out->len > start ? " (" : "(");
        mce_syntax_brief(out, facts, NOTE_MAX_BYTES);
        mce_buf_putc(out, ')');
    }
}

void
mce_python_parameter_note(mce_buf_t *out, const mce_op_t *op,
                          const mce_param_t *param, size_t max_bytes)
{
    if (param->credential) {
        mce_buf_puts(out, "Leave it out: the server's credential fills it.");
        return;
    }

    if (param->in == MCE_IN_BODY) {
        mce_buf_puts(out, op->body_required ? "The body, required; sent as "
                                            : "The body; sent as ");
        mce_syntax_brief(out, op->media_type, NOTE_MAX_BYTES);
        mce_buf_puts(out, param->description.len && max_bytes ? ". " : ".");
    }

    mce_python_note(out, param->description, param->facts, max_bytes);
}

/* The longest start of the line that fits, and ends between words. */
static size_t
wrap_point(mce_str_t line, size_t columns)
{
    if (line.len <= columns) {
        return line.len;
    }

    for (size_t at = columns; at > columns / 4; at--) {
        if (line.data[at] == ' ') {
            return at;
        }
    }

    size_t space =
        mce_str_find_char(mce_str_slice(line, columns, line.len), ' ');

    return space == MCE_NOT_FOUND ? line.len : columns + space;
}

void
mce_python_doc_text(mce_buf_t *out, mce_str_t text, size_t indent,
                    size_t hanging)
{
    mce_str_t line;

    while (mce_str_next(&text, '\n', &line)) {
        do {
            size_t len = wrap_point(line, MCE_PYTHON_COLUMNS - indent);

            put_line_start(out, len ? indent : 0);
            mce_syntax_doc_line(out, mce_str_slice(line, 0, len));

            line = mce_str_trim(mce_str_slice(line, len, line.len));
            indent = hanging;

        } while (line.len > 0);
    }
}

static void
put_argument_docs(mce_buf_t *out, const mce_catalog_t *catalog,
                  const mce_op_t *op)
{
    mce_auto_buf mce_buf_t entry = MCE_BUF(SCRATCH_MAX_BYTES);
    const char *heading = "\n\n    Args:";
    mce_param_t param;

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        mce_buf_truncate(&entry, 0);
        mce_buf_append(&entry, param.name);
        mce_buf_puts(&entry, ": ");
        mce_python_parameter_note(&entry, op, &param, NOTE_MAX_BYTES);

        if (entry.len > param.name.len + 2) {
            mce_buf_puts(out, heading);
            mce_python_doc_text(out, mce_buf_str(&entry), 2 * INDENT,
                                3 * INDENT);
            heading = "";
        }
    }
}

static void
put_docstring(mce_buf_t *out, const mce_catalog_t *catalog, const mce_op_t *op)
{
    mce_buf_puts(out, "\n    \"\"\"");

    if (op->summary.len > 0) {
        mce_syntax_doc_line(out, op->summary);

    } else {
        mce_syntax_doc_line(out, op->method);
        mce_buf_putc(out, ' ');
        mce_syntax_doc_line(out, op->path);
    }

    size_t first_line_end = out->len;

    if (op->deprecated) {
        mce_buf_puts(out, "\n\n    Deprecated.");
    }

    if (op->description.len > 0 && !mce_str_eq(op->description, op->summary)) {
        mce_buf_putc(out, '\n');
        mce_python_doc_text(out, op->description, INDENT, INDENT);
    }

    put_argument_docs(out, catalog, op);
    mce_buf_puts(out, out->len > first_line_end ? "\n    \"\"\"" : "\"\"\"");
}

void
mce_python_function(mce_buf_t *out, const mce_catalog_t *catalog,
                    const mce_op_t *op, const mce_annotator_t *annotator)
{
    mce_auto_buf mce_buf_t closing = MCE_BUF(SCRATCH_MAX_BYTES);
    mce_param_t param;
    size_t count = 0;

    put_decorator(out, catalog, op);
    mce_buf_puts(out, "\ndef ");
    mce_syntax_name(out, op->name);

    list_t params = list_open(out, "(", 0);

    for (; mce_catalog_param(catalog, op, count, &param); count++) {
        list_next(&params);
        mce_python_parameter(out, &param, annotator);
    }

    if (annotator == NULL) {
        list_close(&params, MCE_STR("): ...\n"), count);
        return;
    }

    mce_buf_puts(&closing, ") -> ");
    mce_annotation_append(&closing, annotator, op->returns);
    mce_buf_putc(&closing, ':');

    list_close(&params, mce_buf_str(&closing), count);
    put_docstring(out, catalog, op);
    mce_buf_putc(out, '\n');
}
