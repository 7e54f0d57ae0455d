/* A function's arguments as JSON Schema, as deep as the size allows. */

#include "catalog/render.h"

#include <inttypes.h>
#include <stdio.h>

#include "catalog/python.h"

#define SCHEMA_MAX_BYTES 6000
#define NOTE_MAX_BYTES   4096
#define UNION_MAX_SHOWN  8

#define BYTES_NOTE "Text, or bytes as {\"$base64\": \"...\"}."

typedef struct {
    size_t depth; /* of types that are spelled out */
    size_t note_bytes;
    bool optional; /* whether optional arguments are listed */
} detail_t;

static const detail_t details[] = {
    {5, 200, true}, {3, 120, true}, {2, 80, true},
    {2, 0, true},   {0, 0, true},   {0, 0, false},
};

static const char *const type_names[] = {
    [MCE_TYPE_NONE] = "null",     [MCE_TYPE_STR] = "string",
    [MCE_TYPE_INT] = "integer",   [MCE_TYPE_FLOAT] = "number",
    [MCE_TYPE_BOOL] = "boolean",  [MCE_TYPE_BYTES] = "string",
    [MCE_TYPE_LIST] = "array",    [MCE_TYPE_MAP] = "object",
    [MCE_TYPE_OBJECT] = "object", [MCE_TYPE_UNION] = NULL,
};

/* Every step writes, so the buffer's ceiling ends any walk. */
typedef struct {
    mce_buf_t out;
    const mce_catalog_t *catalog;
    const detail_t *detail;
} writer_t;

static void put_type(writer_t *writer, uint32_t id, size_t depth);

static bool
next_member(const writer_t *writer, const mce_type_t *type, size_t index,
            mce_member_t *member)
{
    return !writer->out.failed
           && mce_catalog_member(writer->catalog, type, index, member);
}

static void
put_property(writer_t *writer, const mce_member_t *property, size_t depth)
{
    mce_auto_buf mce_buf_t note = MCE_BUF(NOTE_MAX_BYTES);
    mce_buf_t *out = &writer->out;

    mce_json_put_key(out, property->name);
    mce_json_begin_object(out, NULL);
    put_type(writer, property->type, depth);

    if (writer->detail->note_bytes > 0) {
        mce_python_note(&note, property->description, property->facts,
                        writer->detail->note_bytes);
    }

    if (mce_catalog_type_not_none(writer->catalog, property->type).kind
        == MCE_TYPE_BYTES)
    {
        mce_buf_puts(&note, note.len > 0 ? " " BYTES_NOTE : BYTES_NOTE);
    }

    if (note.len > 0) {
        mce_json_put_str(out, "description", mce_buf_str(&note));
    }

    mce_json_end_object(out);
}

static void
put_keys(writer_t *writer, const mce_type_t *type, size_t depth)
{
    mce_buf_t *out = &writer->out;
    mce_member_t key;

    mce_json_begin_object(out, "properties");

    for (size_t i = 0; next_member(writer, type, i, &key); i++) {
        if (!key.read_only) {
            put_property(writer, &key, depth + 1);
        }
    }

    mce_json_end_object(out);
    mce_json_begin_array(out, "required");

    for (size_t i = 0; next_member(writer, type, i, &key); i++) {
        if (key.required && !key.read_only) {
            mce_json_put_str(out, NULL, key.name);
        }
    }

    mce_json_end_array(out);
}

static void
put_alternatives(writer_t *writer, const mce_type_t *type, size_t depth)
{
    mce_buf_t *out = &writer->out;
    mce_member_t member;

    mce_json_begin_array(out, "anyOf");

    for (size_t i = 0; next_member(writer, type, i, &member); i++) {
        mce_json_begin_object(out, NULL);
        put_type(writer, member.type, depth + 1);
        mce_json_end_object(out);
    }

    mce_json_end_array(out);
}

/* As mce_annotation_value() writes it, whatever a catalog says. */
static uint32_t
value_kind(const mce_member_t *value)
{
    bool is_scalar = value->type > MCE_TYPE_STR && value->type <= MCE_TYPE_BOOL;

    return is_scalar ? value->type : MCE_TYPE_STR;
}

static void
put_values(writer_t *writer, const mce_type_t *type, uint32_t kind, bool listed)
{
    mce_buf_t *out = &writer->out;
    mce_member_t member;
    size_t count = 0;

    mce_json_put_text(out, "type", type_names[kind]);

    if (!listed) {
        return;
    }

    mce_json_begin_array(out, "enum");

    for (size_t i = 0; next_member(writer, type, i, &member); i++) {
        if (value_kind(&member) == kind) {
            mce_buf_puts(out, count++ ? "," : "");
            mce_annotation_value(out, kind, member.name, true);
        }
    }

    mce_json_end_array(out);
}

/* Gemini refuses an enum without a type, so a mixed one is split by type. */
static void
put_enum(writer_t *writer, const mce_type_t *type, bool listed)
{
    mce_buf_t *out = &writer->out;
    mce_member_t member;
    uint32_t kind = MCE_TYPE_STR;
    unsigned kinds = 0;

    for (size_t i = 0; next_member(writer, type, i, &member); i++) {
        kind = value_kind(&member);
        kinds |= 1U << kind;
    }

    if ((kinds & ~(1U << kind)) == 0) {
        put_values(writer, type, kind, listed);
        return;
    }

    mce_json_begin_array(out, "anyOf");

    for (kind = MCE_TYPE_STR; kind <= MCE_TYPE_BOOL; kind++) {
        if (kinds & (1U << kind)) {
            mce_json_begin_object(out, NULL);
            put_values(writer, type, kind, listed);
            mce_json_end_object(out);
        }
    }

    mce_json_end_array(out);
}

/* The members of a schema object that is open. */
static void
put_type(writer_t *writer, uint32_t id, size_t depth)
{
    mce_type_t type = depth == 0
                          ? mce_catalog_type_not_none(writer->catalog, id)
                          : mce_catalog_type(writer->catalog, id);
    bool deeper = depth < writer->detail->depth;
    mce_buf_t *out = &writer->out;

    if (type_names[type.kind] != NULL) {
        mce_json_put_text(out, "type", type_names[type.kind]);
    }

    /* Some clients refuse an array without "items". */
    if (type.kind == MCE_TYPE_LIST) {
        mce_json_begin_object(out, "items");
        put_type(writer, deeper ? type.item : MCE_TYPE_ANY, depth + 1);
        mce_json_end_object(out);

    } else if (deeper && type.kind == MCE_TYPE_OBJECT) {
        put_keys(writer, &type, depth);

    } else if (type.kind == MCE_TYPE_LITERAL) {
        put_enum(writer, &type, deeper);

    } else if (deeper && type.member_count > 0
               && type.member_count <= UNION_MAX_SHOWN)
    {
        put_alternatives(writer, &type, depth);
    }
}

mce_str_t
mce_render_argument_name(char buffer[MCE_TOOL_ARGUMENT_SIZE], mce_str_t name)
{
    if (name.len < MCE_TOOL_ARGUMENT_SIZE) {
        return name;
    }

    /* Long names differ mostly at their ends. */
    (void) snprintf(buffer, MCE_TOOL_ARGUMENT_SIZE, "%.24s_%08" PRIx32 "_%.30s",
                    name.data, (uint32_t) mce_str_hash(name),
                    name.data + name.len - 30);

    return mce_str(buffer);
}

static void
put_arguments(writer_t *writer, const mce_op_t *op)
{
    mce_auto_buf mce_buf_t required = MCE_BUF(SCHEMA_MAX_BYTES);
    mce_buf_t *out = &writer->out;
    mce_param_t param;

    mce_json_begin_object(out, NULL);
    mce_json_put_text(out, "type", "object");
    mce_json_begin_object(out, "properties");

    for (size_t i = 0;
         !out->failed && mce_catalog_param(writer->catalog, op, i, &param); i++)
    {
        char name[MCE_TOOL_ARGUMENT_SIZE];
        mce_member_t property = {mce_render_argument_name(name, param.name),
                                 param.description, param.facts,
                                 .type = param.type};
        bool needed =
            param.required || (param.in == MCE_IN_BODY && op->body_required);

        if (needed) {
            mce_json_put_str(&required, NULL, property.name);
        }

        if (needed || (writer->detail->optional && !param.credential)) {
            put_property(writer, &property, 0);
        }
    }

    mce_json_end_object(out);
    mce_json_begin_array(out, "required");
    mce_buf_append(out, mce_buf_str(&required));
    mce_json_end_array(out);
    mce_json_end_object(out);
}

void
mce_render_input_schema(mce_buf_t *out, const char *key,
                        const mce_catalog_t *catalog, const mce_op_t *op)
{
    writer_t writer = {MCE_BUF(SCHEMA_MAX_BYTES), catalog, details};

    do {
        mce_buf_truncate(&writer.out, 0);
        put_arguments(&writer, op);

    } while (writer.out.failed
             && ++writer.detail < details + MCE_COUNT(details));

    mce_json_put_raw(out, key,
                     writer.out.failed ? MCE_STR("{\"type\":\"object\"}")
                                       : mce_buf_str(&writer.out));
    mce_buf_free(&writer.out);
}
