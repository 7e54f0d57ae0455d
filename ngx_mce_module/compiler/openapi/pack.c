/* Writes the image that catalog/image.h describes.  Equal strings are one. */

#include <stdlib.h>

#include "catalog/image.h"
#include "compiler/openapi/unit.h"

#define FLAG(condition, name) ((condition) ? MCE_FLAG_##name : 0)

typedef struct {
    mce_unit_t *unit;
    mce_buf_t sections[MCE_SECTION_COUNT];
    mce_table_t offsets;
} packer_t;

static mce_span_t
put_text(packer_t *packer, mce_str_t text)
{
    mce_buf_t *pool = &packer->sections[MCE_SECTION_TEXT];

    if (text.len == 0) {
        return (mce_span_t){0};
    }

    size_t offset =
        mce_table_add(&packer->offsets, packer->unit->arena, text, pool->len);

    if (offset == pool->len) {
        mce_buf_append(pool, text);
    }

    return (mce_span_t){(uint32_t) offset, (uint32_t) text.len};
}

static void
put_record(packer_t *packer, mce_section_t section, const void *record,
           size_t size)
{
    mce_buf_append(&packer->sections[section], (mce_str_t){record, size});
}

static void
put_params(packer_t *packer, const mce_param_t *params, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const mce_param_t *param = &params[i];
        mce_image_param_t record = {
            .type = param->type,
            .in = (uint8_t) param->in,
            .style = (uint8_t) param->style,
            .flags = FLAG(param->required, REQUIRED)
                     | FLAG(param->explode, EXPLODE)
                     | FLAG(param->allow_reserved, ALLOW_RESERVED)
                     | FLAG(param->credential, CREDENTIAL)
                     | FLAG(param->shape.len > 0, SHAPE),
        };

        record.name = put_text(packer, param->name);
        record.wire_name = put_text(packer, param->wire_name);
        record.description = put_text(packer, param->description);
        record.media_type = put_text(packer, param->media_type);
        record.facts = put_text(packer, param->facts);
        record.example = put_text(packer, param->example);
        record.delimiters = put_text(
            packer, param->shape.len ? param->shape : param->delimiters);

        put_record(packer, MCE_SECTION_PARAMS, &record, sizeof(record));
    }
}

static void
put_operation(packer_t *packer, const mce_operation_t *operation)
{
    const mce_op_t *op = &operation->op;
    mce_image_op_t record = {
        .first_param = (uint32_t) (packer->sections[MCE_SECTION_PARAMS].len
                                   / sizeof(mce_image_param_t)),
        .param_count = (uint32_t) op->param_count,
        .field_count = (uint32_t) op->field_count,
        .returns = op->returns,
        .flags = FLAG(op->deprecated, DEPRECATED)
                 | FLAG(op->body_required, REQUIRED)
                 | FLAG(operation->response_headers.len > 0, HEADERS)
                 | FLAG(operation->links.len > 0, LINKS),
    };

    record.name = put_text(packer, op->name);
    record.method = put_text(packer, op->method);
    record.path = put_text(packer, op->path);
    record.summary = put_text(packer, op->summary);
    record.description = put_text(packer, op->description);
    record.tags = put_text(packer, op->tags);
    record.media_type = put_text(packer, op->media_type);
    record.media_types = put_text(packer, op->media_types);
    record.accept = put_text(packer, op->accept);
    record.base_url = put_text(packer, op->base_url);

    put_record(packer, MCE_SECTION_OPS, &record, sizeof(record));
    put_params(packer, operation->params, op->param_count);
    put_params(packer, operation->fields, op->field_count);
    put_params(packer,
               &(mce_param_t){.name = operation->response_headers,
                              .description = operation->links},
               operation->response_headers.len + operation->links.len > 0);
}

static void
put_member(packer_t *packer, const mce_member_t *member)
{
    mce_image_member_t record = {
        .type = member->type,
        .flags = FLAG(member->required, REQUIRED)
                 | FLAG(member->read_only, READ_ONLY),
    };

    record.name = put_text(packer, member->name);
    record.description = put_text(packer, member->description);
    record.facts = put_text(packer, member->facts);

    put_record(packer, MCE_SECTION_MEMBERS, &record, sizeof(record));
}

/* A type that no function uses keeps its number, and nothing else. */
static void
put_type(packer_t *packer, const mce_draft_t *draft)
{
    const mce_type_t *type = &draft->type;
    mce_image_type_t record = {0};

    if (draft->used || type->id <= MCE_TYPE_BYTES) {
        record.name = put_text(packer, type->name);
        record.description = put_text(packer, type->description);
        record.item = type->item;
        record.first_member =
            (uint32_t) (packer->sections[MCE_SECTION_MEMBERS].len
                        / sizeof(mce_image_member_t));
        record.member_count = (uint32_t) type->member_count;
        record.kind = (uint16_t) type->kind;
        record.flags = FLAG(type->open, OPEN);
    }

    put_record(packer, MCE_SECTION_TYPES, &record, sizeof(record));

    for (size_t i = 0; i < record.member_count; i++) {
        put_member(packer, &draft->members[i]);
    }
}

static int
compare_symbols(const void *a, const void *b)
{
    return mce_str_cmp(((const mce_symbol_t *) a)->name,
                       ((const mce_symbol_t *) b)->name);
}

static void
put_symbols(packer_t *packer)
{
    mce_unit_t *unit = packer->unit;

    if (unit->symbol_count > 0) {
        qsort(unit->symbols, unit->symbol_count, sizeof(*unit->symbols),
              compare_symbols);
    }

    for (size_t i = 0; i < unit->symbol_count; i++) {
        const mce_symbol_t *symbol = &unit->symbols[i];
        mce_image_symbol_t record = {put_text(packer, symbol->name),
                                     symbol->kind, symbol->target};

        put_record(packer, MCE_SECTION_SYMBOLS, &record, sizeof(record));
    }
}

static void
put_image(packer_t *packer, mce_buf_t *out)
{
    const mce_catalog_info_t *info = &packer->unit->info;
    mce_image_header_t header = {
        .magic = MCE_IMAGE_MAGIC,
        .version = MCE_IMAGE_VERSION,
        .read_count = (uint32_t) info->read_count,
        .flags = FLAG(info->read_only, READ_ONLY),
    };
    size_t offset = sizeof(header);

    header.module = put_text(packer, info->module);
    header.title = put_text(packer, info->title);
    header.description = put_text(packer, info->description);
    header.base_url = put_text(packer, info->base_url);

    for (size_t i = 0; i < MCE_SECTION_COUNT; i++) {
        size_t len = packer->sections[i].len;

        header.sections[i] = (mce_span_t){(uint32_t) offset, (uint32_t) len};
        offset += len;
    }

    mce_buf_reserve(out, offset);
    mce_buf_append(out, (mce_str_t){(const char *) &header, sizeof(header)});

    for (size_t i = 0; i < MCE_SECTION_COUNT; i++) {
        mce_buf_append(out, mce_buf_str(&packer->sections[i]));
        out->failed |= packer->sections[i].failed;
        mce_buf_free(&packer->sections[i]);
    }
}

void
mce_pack_catalog(mce_unit_t *unit, mce_buf_t *out)
{
    packer_t packer = {.unit = unit};

    /* So that all of them together stay within 32 bits. */
    for (size_t i = 0; i < MCE_SECTION_COUNT; i++) {
        packer.sections[i] = MCE_BUF(UINT32_MAX / (MCE_SECTION_COUNT + 1));
    }

    for (size_t i = 0; i < unit->operation_count; i++) {
        const mce_operation_t *operation = &unit->operations[i];

        if (mce_operation_is_compiled(operation)) {
            mce_unit_add_symbol(unit, operation->op.name, MCE_SYMBOL_FUNCTION,
                                unit->info.op_count++);
            unit->info.read_count += !operation->op.write;
            put_operation(&packer, operation);

        } else if (operation->withheld && operation->op.name.len > 0) {
            mce_unit_add_symbol(unit, operation->op.name, MCE_SYMBOL_WITHHELD,
                                0);
        }
    }

    for (size_t i = 0; i < unit->type_count; i++) {
        put_type(&packer, unit->types[i]);
    }

    put_symbols(&packer);
    put_image(&packer, out);
}
