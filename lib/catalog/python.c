/*
 * Whole modules: functions.py, and the blob of a "module" frame.  Classes come
 * first, since their annotations are not evaluated; then the other named
 * types, in the order of their numbers, which puts parts before wholes.
 */

#include "catalog/python.h"

#include <stdlib.h>

#include "catalog/render.h"
#include "catalog/syntax.h"

#define COMMENT_MAX_BYTES   100
#define CLASS_DOC_MAX_BYTES 400
#define SCRATCH_MAX_BYTES   (16 << 20)

#define FUTURE_IMPORT "from __future__ import annotations\n\n"
#define TYPING_IMPORT "from typing import Any, Literal, TypedDict\n\n"

typedef struct {
    mce_buf_t *out;
    mce_annotator_t annotator;
    bool with_docs;
} module_t;

static void
put_api(mce_buf_t *out, const mce_catalog_t *catalog)
{
    mce_buf_puts(out, "from mce import Api as _Api\n\n_api = _Api(");
    mce_syntax_string(out, mce_catalog_info(catalog).module);
    mce_buf_puts(out, ")\n");
}

static void
put_key_comment(const module_t *module, const mce_member_t *key)
{
    mce_buf_t *out = module->out;
    bool has_note = key->description.len > 0 || key->facts.len > 0;

    if (!module->with_docs || !(has_note || key->required || key->read_only)) {
        return;
    }

    mce_buf_puts(out, "  #");
    mce_buf_puts(out, key->required ? " Required." : "");
    mce_buf_puts(out, key->read_only ? " Read-only." : "");
    mce_buf_puts(out, has_note ? " " : "");
    mce_python_note(out, key->description, key->facts, COMMENT_MAX_BYTES);
}

static bool
keys_are_names(const mce_catalog_t *catalog, const mce_type_t *type)
{
    mce_member_t key;

    for (size_t i = 0; mce_catalog_member(catalog, type, i, &key); i++) {
        if (!mce_syntax_is_name(key.name)) {
            return false;
        }
    }

    return type->member_count > 0;
}

static void
put_class(const module_t *module, const mce_type_t *type)
{
    mce_auto_buf mce_buf_t doc = MCE_BUF(SCRATCH_MAX_BYTES);
    mce_buf_t *out = module->out;
    mce_member_t key;

    mce_buf_puts(out, "\n\nclass ");
    mce_syntax_name(out, type->name);
    mce_buf_puts(out, "(TypedDict, total=False):\n");

    if (module->with_docs && type->description.len > 0) {
        mce_syntax_brief(&doc, type->description, CLASS_DOC_MAX_BYTES);
        mce_buf_puts(out, "    \"\"\"");

        if (doc.len + 2 * sizeof("\"\"\" ") <= MCE_PYTHON_COLUMNS) {
            mce_syntax_doc_line(out, mce_buf_str(&doc));

        } else {
            mce_python_doc_text(out, mce_buf_str(&doc), 4, 4);
            mce_buf_puts(out, "\n    ");
        }

        mce_buf_puts(out, "\"\"\"\n\n");
    }

    for (size_t i = 0;
         mce_catalog_member(module->annotator.catalog, type, i, &key); i++)
    {
        mce_buf_puts(out, "    ");
        mce_buf_append(out, key.name);
        mce_buf_puts(out, ": ");
        mce_annotation_append(out, &module->annotator, key.type);
        put_key_comment(module, &key);
        mce_buf_putc(out, '\n');
    }
}

/* For keys such as "from" and "@type".  Here annotations must be quoted. */
static void
put_class_call(const module_t *module, const mce_type_t *type)
{
    mce_auto_buf mce_buf_t annotation = MCE_BUF(SCRATCH_MAX_BYTES);
    mce_buf_t *out = module->out;
    mce_member_t key;

    mce_buf_puts(out, "\n\n");
    mce_syntax_name(out, type->name);
    mce_buf_puts(out, " = TypedDict(\n    ");
    mce_syntax_string(out, type->name);
    mce_buf_puts(out, ",\n    {\n");

    for (size_t i = 0;
         mce_catalog_member(module->annotator.catalog, type, i, &key); i++)
    {
        mce_buf_truncate(&annotation, 0);
        mce_annotation_append(&annotation, &module->annotator, key.type);

        mce_buf_puts(out, "        ");
        mce_syntax_string(out, key.name);
        mce_buf_puts(out, ": ");

        if (key.type <= MCE_TYPE_BYTES) {
            mce_buf_append(out, mce_buf_str(&annotation));

        } else {
            mce_syntax_string(out, mce_buf_str(&annotation));
        }

        mce_buf_putc(out, ',');
        put_key_comment(module, &key);
        mce_buf_putc(out, '\n');
    }

    mce_buf_puts(out, "    },\n    total=False,\n)\n");
}

/* One pass takes the objects, and another the rest. */
static void
put_named_type(const module_t *module, uint32_t id, bool objects)
{
    const mce_catalog_t *catalog = module->annotator.catalog;
    mce_type_t type = mce_catalog_type(catalog, id);

    if (type.name.len == 0 || (type.kind == MCE_TYPE_OBJECT) != objects
        || module->out->failed)
    {
        return;
    }

    if (!objects) {
        mce_buf_puts(module->out, "\n\n");
        mce_syntax_name(module->out, type.name);
        mce_buf_puts(module->out, " = ");
        mce_annotation_define(module->out, &module->annotator, &type);
        mce_buf_putc(module->out, '\n');

    } else if (keys_are_names(catalog, &type)) {
        put_class(module, &type);

    } else {
        put_class_call(module, &type);
    }
}

static bool
is_second_name(const mce_catalog_t *catalog, const mce_symbol_t *symbol)
{
    return symbol->kind == MCE_SYMBOL_TYPE
           && !mce_str_eq(mce_catalog_type(catalog, symbol->target).name,
                          symbol->name);
}

static void
put_second_name(const module_t *module, const mce_symbol_t *symbol)
{
    mce_syntax_name(module->out, symbol->name);
    mce_buf_puts(module->out, " = ");
    mce_annotation_append(module->out, &module->annotator, symbol->target);
    mce_buf_putc(module->out, '\n');
}

static void
put_file_head(module_t *module)
{
    const mce_catalog_t *catalog = module->annotator.catalog;
    mce_buf_t *out = module->out;
    mce_catalog_info_t info = mce_catalog_info(catalog);

    mce_buf_puts(out, "\"\"\"");
    mce_syntax_doc_line(out, info.title.len ? info.title : info.module);
    mce_buf_puts(out,
                 "\n\nWritten by \"mce compile\", which replaces any change. "
                 "An argument that is left out,\nor None, is not sent.");
    mce_buf_puts(out, info.read_only ? " The server is read-only." : "");
    mce_buf_puts(out, "\n\"\"\"\n\n" FUTURE_IMPORT);
    mce_annotation_import_hidden(out, &module->annotator);
    mce_buf_puts(out, TYPING_IMPORT);
    put_api(out, catalog);
}

void
mce_python_file(mce_buf_t *out, const mce_catalog_t *catalog)
{
    module_t module = {out, {.catalog = catalog}, true};
    const char *heading = "\n\n# Responses, by the names of their functions.\n";
    size_t type_count = mce_catalog_type_count(catalog);
    mce_symbol_t symbol;
    mce_op_t op;

    put_file_head(&module);

    for (uint32_t id = 0; id < type_count; id++) {
        put_named_type(&module, id, true);
    }

    for (uint32_t id = 0; id < type_count; id++) {
        put_named_type(&module, id, false);
    }

    for (size_t i = 0; !out->failed && mce_catalog_op(catalog, i, &op); i++) {
        mce_python_function(out, catalog, &op, &module.annotator);
    }

    for (size_t i = 0; mce_catalog_symbol(catalog, i, &symbol); i++) {
        if (is_second_name(catalog, &symbol)) {
            mce_buf_puts(out, heading);
            put_second_name(&module, &symbol);
            heading = "";
        }
    }
}

static int
compare_ids(const void *a, const void *b)
{
    uint32_t first = *(const uint32_t *) a;
    uint32_t second = *(const uint32_t *) b;

    return (first > second) - (first < second);
}

/* The types in the set, and as many of those that they hold as it can take. */
static void
put_type_closure(const module_t *module)
{
    mce_auto_buf mce_buf_t unused = MCE_BUF(SCRATCH_MAX_BYTES);
    module_t dry_run = {&unused, module->annotator, false};
    mce_type_set_t *set = module->annotator.met;

    for (size_t i = 0; i < set->count; i++) {
        put_named_type(&dry_run, set->ids[i], true);
        put_named_type(&dry_run, set->ids[i], false);
    }

    qsort(set->ids, set->count, sizeof(set->ids[0]), compare_ids);

    for (size_t i = 0; i < set->count; i++) {
        put_named_type(module, set->ids[i], true);
    }

    for (size_t i = 0; i < set->count; i++) {
        put_named_type(module, set->ids[i], false);
    }
}

/*
 * For "import *", a type is just dict, which works both in annotations and as a
 * constructor.
 */
static void
put_everything(const module_t *module, bool may_write)
{
    const mce_catalog_t *catalog = module->annotator.catalog;
    mce_buf_t *out = module->out;
    mce_symbol_t symbol;
    mce_op_t op;

    for (size_t i = 0; !out->failed && mce_catalog_symbol(catalog, i, &symbol);
         i++) {
        if (symbol.kind == MCE_SYMBOL_TYPE
            && mce_str_find(symbol.name, MCE_STR("Response")) != MCE_NOT_FOUND)
        {
            mce_syntax_name(out, symbol.name);
            mce_buf_puts(out, " = ");
            mce_annotation_builtin(out, &module->annotator, MCE_TYPE_MAP);
            mce_buf_putc(out, '\n');
        }
    }

    for (size_t i = 0; !out->failed && mce_catalog_op(catalog, i, &op); i++) {
        if (may_write || !op.write) {
            mce_python_function(out, catalog, &op, NULL);
        }
    }
}

void
mce_render_module(mce_buf_t *out, const mce_catalog_t *catalog,
                  const mce_str_t *names, size_t count, bool may_write)
{
    mce_type_set_t types = {0};
    module_t module = {out, {catalog, &types, true, 0}, false};
    bool everything = false;
    mce_symbol_t symbol;
    mce_op_t op;

    for (size_t i = 0; i < count; i++) {
        everything |= mce_str_is(names[i], "*");

        if (mce_catalog_find_symbol(catalog, names[i], &symbol)
            && symbol.kind == MCE_SYMBOL_TYPE)
        {
            mce_type_set_add(&types, symbol.target);
        }
    }

    mce_buf_puts(out, types.count ? FUTURE_IMPORT TYPING_IMPORT : "");

    if (types.count > 0 || everything) {
        mce_annotation_import_hidden(out, &module.annotator);
    }

    put_api(out, catalog);

    if (everything) {
        put_everything(&module, may_write);
    }

    put_type_closure(&module);

    for (size_t i = 0; i < count && !out->failed; i++) {
        if (mce_catalog_find(catalog, names[i], &op)) {
            if (may_write || !op.write) {
                mce_python_function(out, catalog, &op, NULL);
            }

        } else if (mce_catalog_find_symbol(catalog, names[i], &symbol)
                   && is_second_name(catalog, &symbol))
        {
            put_second_name(&module, &symbol);
        }
    }
}
