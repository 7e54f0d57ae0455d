#include "catalog/annotation.h"

#include "base/json.h"
#include "catalog/syntax.h"

/* The compiler names any long type, so only a forged image comes near these. */
#define MAX_DEPTH 40
#define MAX_STEPS (4 * MCE_TYPE_MAX_MEMBERS)

static const char *const kind_names[] = {
    [MCE_TYPE_ANY] = "Any",     [MCE_TYPE_NONE] = "None",
    [MCE_TYPE_STR] = "str",     [MCE_TYPE_INT] = "int",
    [MCE_TYPE_FLOAT] = "float", [MCE_TYPE_BOOL] = "bool",
    [MCE_TYPE_BYTES] = "bytes", [MCE_TYPE_LIST] = "list",
    [MCE_TYPE_MAP] = "dict",
};

typedef struct {
    mce_buf_t *out;
    const mce_annotator_t *annotator;
    size_t steps;
} writer_t;

bool
mce_type_set_add(mce_type_set_t *set, uint32_t id)
{
    for (size_t i = 0; i < set->count; i++) {
        if (set->ids[i] == id) {
            return true;
        }
    }

    if (set->count == MCE_TYPE_SET_MAX) {
        return false;
    }

    set->ids[set->count++] = id;

    return true;
}

void
mce_annotation_value(mce_buf_t *out, uint32_t id, mce_str_t text, bool json)
{
    mce_json_t number;
    mce_err_t ignored;

    if (id == MCE_TYPE_BOOL) {
        bool value = mce_str_is_nocase(text, "true");

        mce_buf_puts(out, json ? (value ? "true" : "false")
                               : (value ? "True" : "False"));

    } else if ((id == MCE_TYPE_INT || id == MCE_TYPE_FLOAT)
               && mce_json_parse(text, &number, &ignored) == MCE_OK
               && mce_json_type(number) == MCE_JSON_NUMBER)
    {
        mce_buf_append(out, number.raw);

    } else if (json) {
        mce_buf_putc(out, '"');
        mce_json_escape(out, text);
        mce_buf_putc(out, '"');

    } else {
        mce_syntax_string(out, text);
    }
}

void
mce_annotation_import_hidden(mce_buf_t *out, mce_annotator_t *annotator)
{
    mce_op_t op;

    for (size_t kind = 0; kind < MCE_COUNT(kind_names); kind++) {
        const char *name = kind_names[kind];

        if (name != NULL
            && mce_catalog_find(annotator->catalog, mce_str(name), &op)) {
            mce_buf_printf(out, "from builtins import %s as _%s\n", name, name);
            annotator->hidden |= 1U << kind;
        }
    }
}

void
mce_annotation_builtin(mce_buf_t *out, const mce_annotator_t *annotator,
                       mce_type_kind_t kind)
{
    mce_buf_puts(out, annotator->hidden & 1U << kind ? "_" : "");
    mce_buf_puts(out, kind_names[kind]);
}

/* "list[" or "dict[str, ". */
static void
put_opening(const writer_t *writer, mce_type_kind_t kind)
{
    mce_annotation_builtin(writer->out, writer->annotator, kind);
    mce_buf_putc(writer->out, '[');

    if (kind == MCE_TYPE_MAP) {
        mce_annotation_builtin(writer->out, writer->annotator, MCE_TYPE_STR);
        mce_buf_puts(writer->out, ", ");
    }
}

static void put_type(writer_t *writer, uint32_t id, size_t depth);

static void
put_members(writer_t *writer, const mce_type_t *type, size_t depth)
{
    mce_buf_t *out = writer->out;
    mce_member_t member;

    for (size_t i = 0;
         mce_catalog_member(writer->annotator->catalog, type, i, &member); i++)
    {
        if (type->kind == MCE_TYPE_LITERAL) {
            mce_buf_puts(out, i ? ", " : "");
            mce_annotation_value(out, member.type, member.name, false);

        } else {
            mce_buf_puts(out, i ? " | " : "");
            put_type(writer, member.type, depth + 1);
        }

        if (++writer->steps > MAX_STEPS || out->failed) {
            break;
        }
    }
}

static void
put_definition(writer_t *writer, const mce_type_t *type, size_t depth)
{
    mce_buf_t *out = writer->out;

    switch (type->kind) {
    case MCE_TYPE_LITERAL:
        mce_buf_puts(out, "Literal[");
        put_members(writer, type, depth);
        mce_buf_putc(out, ']');
        break;

    case MCE_TYPE_LIST:
    case MCE_TYPE_MAP:
        put_opening(writer, type->kind);
        put_type(writer, type->item, depth + 1);
        mce_buf_putc(out, ']');
        break;

    case MCE_TYPE_OBJECT:
        put_opening(writer, MCE_TYPE_MAP);
        mce_buf_puts(out, "Any]");
        break;

    case MCE_TYPE_UNION:
        put_members(writer, type, depth);
        break;

    default:
        mce_annotation_builtin(out, writer->annotator, type->kind);
    }
}

static void
put_type(writer_t *writer, uint32_t id, size_t depth)
{
    const mce_annotator_t *annotator = writer->annotator;

    if (id <= MCE_TYPE_BYTES) {
        mce_annotation_builtin(writer->out, annotator, id);
        return;
    }

    mce_type_t type = mce_catalog_type(annotator->catalog, id);

    if (type.name.len == 0 && depth < MAX_DEPTH && ++writer->steps <= MAX_STEPS)
    {
        put_definition(writer, &type, depth);

    } else if (type.name.len > 0
               && (annotator->met == NULL
                   || mce_type_set_add(annotator->met, id)
                   || !annotator->only_met))
    {
        mce_syntax_name(writer->out, type.name);

    } else {
        mce_buf_puts(writer->out, "Any");
    }
}

void
mce_annotation_append(mce_buf_t *out, const mce_annotator_t *annotator,
                      uint32_t id)
{
    put_type(&(writer_t){out, annotator, 0}, id, 0);
}

void
mce_annotation_optional(mce_buf_t *out, const mce_annotator_t *annotator,
                        uint32_t id)
{
    mce_annotation_append(out, annotator, id);

    if (id > MCE_TYPE_NONE && !mce_str_ends(mce_buf_str(out), " | None")) {
        mce_buf_puts(out, " | None");
    }
}

void
mce_annotation_define(mce_buf_t *out, const mce_annotator_t *annotator,
                      const mce_type_t *type)
{
    put_definition(&(writer_t){out, annotator, 0}, type, 0);
}
