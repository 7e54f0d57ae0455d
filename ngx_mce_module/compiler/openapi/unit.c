#include "compiler/openapi/unit.h"

#include "base/text.h"
#include "base/utf8.h"

#define MAX_REPAIRS_REPORTED 1000
#define SHOWN_MAX_BYTES      200

mce_str_t
mce_unit_take(mce_unit_t *unit)
{
    mce_str_t text = mce_arena_copy(unit->arena, mce_buf_str(&unit->scratch));

    unit->arena->failed |= unit->scratch.failed;
    mce_buf_truncate(&unit->scratch, 0);

    return text;
}

void
mce_unit_put_label(mce_unit_t *unit, mce_buf_t *out,
                   const mce_operation_t *operation)
{
    mce_auto_buf mce_buf_t label = MCE_BUF(MCE_NAME_MAX_BYTES * 4);

    if (operation == NULL) {
        mce_json_put_text(out, "operation", "the description");
        return;
    }

    mce_str_t id = mce_unit_text(unit, operation->node, "operationId");

    if (operation->op.method.len > 0) {
        mce_buf_append(&label, operation->op.method);
        mce_buf_putc(&label, ' ');
    }

    mce_text_append_inert(
        &label, mce_utf8_head(operation->route, SHOWN_MAX_BYTES), false);

    if (id.len > 0) {
        mce_buf_puts(&label, " (");
        mce_text_append_inert(&label, mce_utf8_head(id, SHOWN_MAX_BYTES),
                              false);
        mce_buf_putc(&label, ')');
    }

    mce_json_put_str(out, "operation", mce_buf_str(&label));
}

/* A reason quotes the description, and ends up on a terminal. */
static mce_str_t format_reason(mce_unit_t *unit, const char *fmt, va_list args)
    MCE_PRINTF(2, 0);

static mce_str_t
format_reason(mce_unit_t *unit, const char *fmt, va_list args)
{
    mce_auto_buf mce_buf_t raw = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES);
    mce_auto_buf mce_buf_t inert = MCE_BUF(MCE_ERR_MAX_BYTES * 4);

    mce_buf_vprintf(&raw, fmt, args);
    mce_text_append_inert(
        &inert, mce_utf8_head(mce_buf_str(&raw), MCE_ERR_MAX_BYTES), false);

    return mce_arena_copy(unit->arena, mce_buf_str(&inert));
}

void
mce_unit_repair(mce_unit_t *unit, const char *fmt, ...)
{
    mce_buf_t *out = &unit->repaired;
    va_list args;

    if ((unit->current != NULL && unit->current->withheld)
        || ++unit->repaired_count > MAX_REPAIRS_REPORTED)
    {
        return;
    }

    mce_json_begin_object(out, NULL);
    mce_unit_put_label(unit, out, unit->current);

    va_start(args, fmt);
    mce_json_put_str(out, "reason", format_reason(unit, fmt, args));
    va_end(args);

    mce_json_end_object(out);
}

int
mce_unit_skip(mce_unit_t *unit, const char *fmt, ...)
{
    va_list args;

    va_start(args, fmt);
    unit->current->fault = format_reason(unit, fmt, args).data;
    va_end(args);

    return MCE_ERROR;
}

const char *
mce_unit_broken_ref(mce_unit_t *unit)
{
    static const char *const verdicts[] = {
        [MCE_REF_UNSEEN] = "cannot be followed",
        [MCE_REF_FOLLOWED] = "leads nowhere",
        [MCE_REF_LOOPS] = "is in a loop of references",
        [MCE_REF_REFUSED] = "names a file that is refused",
    };
    const mce_node_t *ref = mce_ref_of(unit->documents.broken);

    if (ref == NULL) {
        return "a $ref cannot be followed";
    }

    mce_str_t text = mce_utf8_head(ref->text, SHOWN_MAX_BYTES);

    return mce_arena_printf(unit->arena, "%s: $ref \"%.*s\" %s",
                            mce_documents_place(&unit->documents, ref),
                            MCE_STR_ARG(text), verdicts[ref->ref_state])
        .data;
}

void
mce_unit_add_symbol(mce_unit_t *unit, mce_str_t name, mce_symbol_kind_t kind,
                    size_t target)
{
    mce_arena_push(unit->arena, unit->symbols, unit->symbol_count,
                   (mce_symbol_t){name, kind, (uint32_t) target});
}

mce_str_t
mce_unit_claim(mce_unit_t *unit, mce_table_t *taken, mce_str_t name,
               const char *separator, size_t value)
{
    mce_str_t claimed = name;

    /* Thousands may share a name, so remember where the count had got to. */
    while (mce_table_get(taken, claimed) != MCE_NOT_FOUND) {
        size_t number = mce_table_count_up(taken, name) + 1;

        claimed = mce_arena_printf(unit->arena, "%.*s%s%zu", MCE_STR_ARG(name),
                                   separator, number);

        if (unit->arena->failed) {
            return name;
        }
    }

    mce_table_add(taken, unit->arena, claimed, value);

    return claimed;
}
