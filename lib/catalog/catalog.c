/* Every read is checked against the image, and copied: nothing is aligned. */

#include "catalog/catalog.h"

#include <string.h>

#include "catalog/image.h"
#include "catalog/schema.h"

/* With more arguments that keep slashes, all of a path's are taken to. */
#define MAX_SPANNING_PARAMS 8

static mce_str_t
slice(mce_str_t whole, mce_span_t span)
{
    if (span.len == 0 || span.offset > whole.len
        || span.len > whole.len - span.offset)
    {
        return MCE_STR_EMPTY;
    }

    return (mce_str_t){whole.data + span.offset, span.len};
}

static mce_str_t
section(const mce_catalog_t *catalog, mce_section_t which)
{
    mce_span_t span;

    if (catalog->image.len < sizeof(mce_image_header_t)) {
        return MCE_STR_EMPTY;
    }

    memcpy(&span,
           catalog->image.data + offsetof(mce_image_header_t, sections)
               + which * sizeof(span),
           sizeof(span));

    return slice(catalog->image, span);
}

static bool
read_record(const mce_catalog_t *catalog, mce_section_t which, size_t index,
            void *record, size_t size)
{
    mce_str_t records = section(catalog, which);

    if (index >= records.len / size) {
        return false;
    }

    memcpy(record, records.data + index * size, size);

    return true;
}

int
mce_catalog_open(mce_catalog_t *catalog, mce_str_t image, mce_err_t *err)
{
    mce_image_header_t header = {0};

    *catalog = (mce_catalog_t){0};

    if (image.len >= sizeof(header)) {
        memcpy(&header, image.data, sizeof(header));
    }

    if (header.magic != MCE_IMAGE_MAGIC) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "not a catalog; run \"mce compile\"");
    }

    if (header.version != MCE_IMAGE_VERSION) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "a catalog of format %u, where this version of MCE "
                        "reads format %d; run \"mce compile\"",
                        header.version, MCE_IMAGE_VERSION);
    }

    for (size_t i = 0; i < MCE_SECTION_COUNT; i++) {
        if (slice(image, header.sections[i]).len != header.sections[i].len) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the catalog is cut short; run \"mce compile\"");
        }
    }

    catalog->image = image;

    return MCE_OK;
}

mce_catalog_info_t
mce_catalog_info(const mce_catalog_t *catalog)
{
    mce_image_header_t header = {0};

    if (catalog->image.len >= sizeof(header)) {
        memcpy(&header, catalog->image.data, sizeof(header));
    }

    mce_str_t text = section(catalog, MCE_SECTION_TEXT);
    size_t op_count =
        section(catalog, MCE_SECTION_OPS).len / sizeof(mce_image_op_t);
    size_t read_count = header.read_count;

    for (size_t i = 0; i < catalog->reads.len; i++) {
        read_count += catalog->reads.data[i] == '1';
    }

    return (mce_catalog_info_t){
        .module = slice(text, header.module),
        .title = slice(text, header.title),
        .description = slice(text, header.description),
        .base_url = slice(text, header.base_url),
        .op_count = op_count,
        .read_count = MCE_MIN(read_count, op_count),
        .read_only = header.flags & MCE_FLAG_READ_ONLY,
    };
}

bool
mce_catalog_op(const mce_catalog_t *catalog, size_t index, mce_op_t *op)
{
    mce_image_op_t record;

    if (!read_record(catalog, MCE_SECTION_OPS, index, &record, sizeof(record)))
    {
        return false;
    }

    mce_str_t text = section(catalog, MCE_SECTION_TEXT);
    mce_str_t method = slice(text, record.method);
    bool safe = mce_str_is(method, "GET") || mce_str_is(method, "HEAD");

    *op = (mce_op_t){
        .index = index,
        .name = slice(text, record.name),
        .method = method,
        .path = slice(text, record.path),
        .summary = slice(text, record.summary),
        .description = slice(text, record.description),
        .tags = slice(text, record.tags),
        .media_type = slice(text, record.media_type),
        .media_types = slice(text, record.media_types),
        .accept = slice(text, record.accept),
        .base_url = slice(text, record.base_url),
        .first_param = record.first_param,
        .param_count = MCE_MIN(record.param_count, MCE_OP_MAX_PARAMS),
        .field_count = MCE_MIN(record.field_count, MCE_OP_MAX_PARAMS),
        .returns = record.returns,
        .deprecated = record.flags & MCE_FLAG_DEPRECATED,
        .body_required = record.flags & MCE_FLAG_REQUIRED,
        .has_response_headers = record.flags & MCE_FLAG_HEADERS,
        .has_links = record.flags & MCE_FLAG_LINKS,

        /* Not stored, so that no image can pass a write off as a read. */
        .safe = safe,
        .write = !safe && !mce_catalog_lists_read(catalog, index),
    };

    return true;
}

bool
mce_catalog_find(const mce_catalog_t *catalog, mce_str_t name, mce_op_t *op)
{
    mce_symbol_t symbol;

    return mce_catalog_find_symbol(catalog, name, &symbol)
           && symbol.kind == MCE_SYMBOL_FUNCTION
           && mce_catalog_op(catalog, symbol.target, op)
           && mce_str_eq(op->name, name);
}

static bool
read_param(const mce_catalog_t *catalog, size_t index, mce_param_t *param)
{
    mce_image_param_t record;

    if (!read_record(catalog, MCE_SECTION_PARAMS, index, &record,
                     sizeof(record))
        || record.in > MCE_IN_BODY || record.style > MCE_STYLE_CONTENT)
    {
        return false;
    }

    mce_str_t text = section(catalog, MCE_SECTION_TEXT);

    *param = (mce_param_t){
        .name = slice(text, record.name),
        .wire_name = slice(text, record.wire_name),
        .description = slice(text, record.description),
        .media_type = slice(text, record.media_type),
        .facts = slice(text, record.facts),
        .example = slice(text, record.example),
        .delimiters = slice(text, record.delimiters),
        .type = record.type,
        .in = record.in,
        .style = record.style,
        .explode = record.flags & MCE_FLAG_EXPLODE,
        .required = record.flags & MCE_FLAG_REQUIRED,
        .allow_reserved = record.flags & MCE_FLAG_ALLOW_RESERVED,
        .credential = record.flags & MCE_FLAG_CREDENTIAL,
    };

    if (record.flags & MCE_FLAG_SHAPE) {
        param->shape = param->delimiters;
        param->delimiters = MCE_STR_EMPTY;
    }

    return true;
}

bool
mce_catalog_param(const mce_catalog_t *catalog, const mce_op_t *op,
                  size_t index, mce_param_t *param)
{
    return index < op->param_count
           && read_param(catalog, op->first_param + index, param);
}

bool
mce_catalog_field(const mce_catalog_t *catalog, const mce_op_t *op,
                  size_t index, mce_param_t *field)
{
    return index < op->field_count
           && read_param(catalog, op->first_param + op->param_count + index,
                         field);
}

void
mce_catalog_path_glob(mce_buf_t *out, const mce_catalog_t *catalog,
                      const mce_op_t *op)
{
    mce_str_t rest = mce_str_before(op->path, '?');
    mce_str_t spanning[MAX_SPANNING_PARAMS];
    size_t count = 0;
    mce_param_t param;

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        if (param.in == MCE_IN_PATH && param.allow_reserved) {
            spanning[count++ % MAX_SPANNING_PARAMS] = param.wire_name;
        }
    }

    while (rest.len > 0 && !out->failed) {
        size_t start = MCE_MIN(mce_str_find_char(rest, '{'), rest.len);

        mce_buf_append(out, mce_str_slice(rest, 0, start));
        rest = mce_str_slice(rest, start, rest.len);

        size_t end = MCE_MIN(mce_str_find_char(rest, '}'), rest.len);
        bool spans = count > MAX_SPANNING_PARAMS && rest.len > 0;

        for (size_t i = 0; i < count && !spans && rest.len > 0; i++) {
            spans = mce_str_eq(spanning[i], mce_str_slice(rest, 1, end));
        }

        mce_buf_append(out,
                       spans ? MCE_STR("*") : mce_str_slice(rest, 0, end + 1));
        rest = mce_str_slice(rest, end + 1, rest.len);
    }
}

mce_str_t
mce_catalog_response_headers(const mce_catalog_t *catalog, const mce_op_t *op)
{
    size_t index = op->first_param + op->param_count + op->field_count;
    mce_param_t list;

    return op->has_response_headers && read_param(catalog, index, &list)
               ? list.name
               : MCE_STR_EMPTY;
}

mce_str_t
mce_catalog_links(const mce_catalog_t *catalog, const mce_op_t *op)
{
    size_t index = op->first_param + op->param_count + op->field_count;
    mce_param_t list;

    return op->has_links && read_param(catalog, index, &list) ? list.description
                                                              : MCE_STR_EMPTY;
}

size_t
mce_catalog_type_count(const mce_catalog_t *catalog)
{
    return section(catalog, MCE_SECTION_TYPES).len / sizeof(mce_image_type_t);
}

mce_type_t
mce_catalog_type(const mce_catalog_t *catalog, uint32_t id)
{
    mce_image_type_t record;

    /* Readers end their recursion with Any, so no image may redefine it. */
    if (id == MCE_TYPE_ANY
        || !read_record(catalog, MCE_SECTION_TYPES, id, &record, sizeof(record))
        || record.kind > MCE_TYPE_UNION)
    {
        record = (mce_image_type_t){.kind = MCE_TYPE_ANY};
    }

    mce_str_t text = section(catalog, MCE_SECTION_TEXT);

    return (mce_type_t){
        .name = slice(text, record.name),
        .description = slice(text, record.description),
        .kind = record.kind,
        .id = id,
        .item = record.item,
        .first_member = record.first_member,
        .member_count = MCE_MIN(record.member_count, MCE_TYPE_MAX_MEMBERS),
        .open = record.flags & MCE_FLAG_OPEN,
    };
}

mce_type_t
mce_catalog_type_not_none(const mce_catalog_t *catalog, uint32_t id)
{
    mce_type_t type = mce_catalog_type(catalog, id);
    mce_member_t first;
    mce_member_t second;

    if (type.kind == MCE_TYPE_UNION && type.member_count == 2
        && mce_catalog_member(catalog, &type, 0, &first)
        && mce_catalog_member(catalog, &type, 1, &second)
        && second.type == MCE_TYPE_NONE)
    {
        return mce_catalog_type(catalog, first.type);
    }

    return type;
}

bool
mce_catalog_member(const mce_catalog_t *catalog, const mce_type_t *type,
                   size_t index, mce_member_t *member)
{
    mce_image_member_t record;

    if (index >= type->member_count
        || !read_record(catalog, MCE_SECTION_MEMBERS,
                        type->first_member + index, &record, sizeof(record)))
    {
        return false;
    }

    mce_str_t text = section(catalog, MCE_SECTION_TEXT);

    *member = (mce_member_t){
        .name = slice(text, record.name),
        .description = slice(text, record.description),
        .facts = slice(text, record.facts),
        .type = record.type,
        .required = record.flags & MCE_FLAG_REQUIRED,
        .read_only = record.flags & MCE_FLAG_READ_ONLY,
    };

    return true;
}

bool
mce_catalog_symbol(const mce_catalog_t *catalog, size_t index,
                   mce_symbol_t *symbol)
{
    mce_image_symbol_t record;

    if (!read_record(catalog, MCE_SECTION_SYMBOLS, index, &record,
                     sizeof(record))
        || record.kind > MCE_SYMBOL_TYPE)
    {
        return false;
    }

    *symbol = (mce_symbol_t){
        .name = slice(section(catalog, MCE_SECTION_TEXT), record.name),
        .kind = record.kind,
        .target = record.target,
    };

    return true;
}

bool
mce_catalog_find_symbol(const mce_catalog_t *catalog, mce_str_t name,
                        mce_symbol_t *symbol)
{
    size_t low = 0;
    size_t high =
        section(catalog, MCE_SECTION_SYMBOLS).len / sizeof(mce_image_symbol_t);

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        if (!mce_catalog_symbol(catalog, middle, symbol)) {
            return false;
        }

        int order = mce_str_cmp(name, symbol->name);

        if (order == 0) {
            return true;
        }

        if (order < 0) {
            high = middle;

        } else {
            low = middle + 1;
        }
    }

    return false;
}
