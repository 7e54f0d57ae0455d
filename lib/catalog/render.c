/* Names that scripts ask for, and the one-line form of a function. */

#include "catalog/render.h"

#include "base/nearest.h"
#include "catalog/schema.h"
#include "catalog/syntax.h"

#define SHOWN_NAME_MAX_BYTES 200
#define LINE_ARGS_MAX_BYTES  160
#define LINE_TEXT_MAX_BYTES  120

/* Only what the caller may import, and of the kind that it seems to want. */
static void
append_nearest(mce_buf_t *out, const mce_catalog_t *catalog, mce_str_t name,
               bool may_write)
{
    mce_nearest_t nearest = {.wanted = name};
    bool wants_type = name.len > 0 && mce_is_upper(name.data[0]);
    mce_symbol_t symbol;
    mce_op_t op;

    for (size_t i = 0; mce_catalog_symbol(catalog, i, &symbol); i++) {
        if (symbol.kind == MCE_SYMBOL_TYPE
                ? wants_type
                : symbol.kind == MCE_SYMBOL_FUNCTION
                      && mce_catalog_op(catalog, symbol.target, &op)
                      && (may_write || !op.write))
        {
            mce_nearest_offer(&nearest, symbol.name);
        }
    }

    mce_buf_puts(out, nearest.count
                          ? mce_nearest_hint(&nearest)
                          : "; find the function with search_functions");
}

int
mce_render_check_name(const mce_catalog_t *catalog, mce_str_t name,
                      bool may_write, mce_err_t *err)
{
    mce_symbol_t symbol;
    mce_op_t op;

    bool known = mce_catalog_find_symbol(catalog, name, &symbol);
    bool is_function = known && mce_catalog_find(catalog, name, &op);

    if (is_function ? may_write || !op.write
                    : known && symbol.kind == MCE_SYMBOL_TYPE)
    {
        return MCE_OK;
    }

    mce_auto_buf mce_buf_t text = MCE_BUF(4 * MCE_ERR_MAX_BYTES);
    mce_str_t module = mce_catalog_info(catalog).module;

    mce_buf_puts(&text, "cannot import name '");
    mce_syntax_brief(&text, name, SHOWN_NAME_MAX_BYTES);
    mce_buf_printf(&text, "' from '%.*s.functions'", MCE_STR_ARG(module));

    if (is_function && !mce_catalog_info(catalog).read_only) {
        mce_buf_puts(&text, ": it is a write, and this key is read-only for "
                            "that server; ask the operator for write access");

    } else if (is_function || (known && symbol.kind == MCE_SYMBOL_WITHHELD)) {
        mce_buf_puts(&text, ": it is a write, and the server is read-only; "
                            "only its reads can be called");

    } else {
        append_nearest(&text, catalog, name, may_write);
    }

    return mce_fail(err, MCE_E_EXECUTION, "%s", mce_buf_str(&text).data);
}

static void
append_required_names(mce_buf_t *out, const mce_catalog_t *catalog,
                      const mce_op_t *op)
{
    size_t start = out->len;
    mce_param_t param;

    for (size_t i = 0; mce_catalog_param(catalog, op, i, &param); i++) {
        if (!param.required && param.in != MCE_IN_BODY) {
            continue;
        }

        mce_buf_puts(out, out->len > start ? ", " : "");

        if (out->len - start + param.name.len > LINE_ARGS_MAX_BYTES) {
            mce_buf_puts(out, "...");
            return;
        }

        mce_syntax_name(out, param.name);
        mce_buf_puts(out, param.required || op->body_required ? "" : "=None");
    }
}

void
mce_render_line(mce_buf_t *out, const mce_catalog_t *catalog,
                const mce_op_t *op)
{
    mce_str_t text = op->summary.len ? op->summary : op->description;

    mce_syntax_brief(out, mce_catalog_info(catalog).module,
                     SHOWN_NAME_MAX_BYTES);
    mce_buf_putc(out, '.');
    mce_syntax_brief(out, op->name, SHOWN_NAME_MAX_BYTES);
    mce_buf_putc(out, '(');
    append_required_names(out, catalog, op);
    mce_buf_puts(out, op->deprecated ? ") - (deprecated) " : ") - ");

    if (text.len == 0) {
        mce_syntax_brief(out, op->method, LINE_TEXT_MAX_BYTES);
        mce_buf_putc(out, ' ');
        text = op->path;
    }

    mce_syntax_brief(out, text, LINE_TEXT_MAX_BYTES);
}

void
mce_render_forecast(mce_buf_t *out, const mce_compiled_server_t *server,
                    mce_str_t name)
{
    mce_op_t op;

    if (!mce_catalog_find(&server->catalog, name, &op)
        || op.index >= server->forecast.len)
    {
        return;
    }

    int may = server->forecast.data[op.index] - '0';

    if (may == MCE_MAY_HOLD) {
        mce_buf_puts(
            out, "# Policy: each call is held until an admin approves it.\n");

    } else if (may == MCE_MAY_DENY) {
        mce_buf_puts(out, "# Policy: each call is denied.\n");

    } else if (may != MCE_MAY_SEND) {
        mce_buf_printf(
            out, "# Policy: depending on its arguments, a call is %s%s%s.\n",
            may & MCE_MAY_SEND ? "sent or " : "",
            may & MCE_MAY_HOLD ? "held until an admin approves it" : "denied",
            may & MCE_MAY_HOLD && may & MCE_MAY_DENY ? ", or denied" : "");
    }
}
