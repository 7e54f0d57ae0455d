#include "guard/guard.h"

#include <inttypes.h>

#include "base/json.h"
#include "guard/script.h"

/* Far more than the densest script needs, which has two nodes to a byte. */
#define MEMORY_BYTES(code_bytes) ((1 << 20) + 2048 * (code_bytes))

int
mce_guard_check_size(size_t code_bytes, const mce_view_t *view, mce_err_t *err)
{
    int64_t max_bytes = MCE_MIN(view->limits.max_code_bytes, INT32_MAX);

    if ((int64_t) code_bytes > max_bytes) {
        return mce_fail(err, MCE_E_SECURITY,
                        "SecurityViolationError: the code is %zu bytes, over "
                        "the size limit of %" PRId64
                        " (MCE_MAX_CODE_SIZE_BYTES); fetch data in the script "
                        "rather than pasting it, or split the work",
                        code_bytes, max_bytes);
    }

    return MCE_OK;
}

static int
check(mce_script_t *script, int64_t budget_ms)
{
    if (mce_guard_check_size(script->code.len, script->view, script->err)
        != MCE_OK) {
        return MCE_ERROR;
    }

    if (mce_str_starts(script->code, "\xef\xbb\xbf")) {
        script->code = mce_str_slice(script->code, 3, script->code.len);
    }

    if (script->code.len == 0) {
        return MCE_OK;
    }

    if (mce_source_check(script) != MCE_OK
        || mce_ast_parse(script, budget_ms) != MCE_OK
        || mce_shape_check(script) != MCE_OK
        || mce_blocks_resolve(script) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_literal_mark(script);

    if (mce_imports_check(script) != MCE_OK || mce_names_check(script) != MCE_OK
        || mce_attributes_check(script) != MCE_OK
        || mce_strings_check(script) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (script->import_failed) {
        *script->err = script->import_err;
        return MCE_ERROR;
    }

    return MCE_OK;
}

int
mce_guard_check(mce_str_t code, const mce_view_t *view, mce_str_t scope,
                int64_t budget_ms, mce_buf_t *servers, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MEMORY_BYTES(code.len));
    mce_script_t script = {.code = code,
                           .view = view,
                           .scope = scope,
                           .servers = servers,
                           .arena = &arena,
                           .err = err};

    return check(&script, budget_ms);
}

int
mce_guard_outline(mce_buf_t *out, mce_str_t code, const mce_view_t *view,
                  int64_t budget_ms, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(MEMORY_BYTES(code.len));
    mce_script_t script = {.code = code,
                           .view = view,
                           .scope = MCE_STR(MCE_FULL_SCOPE),
                           .arena = &arena,
                           .err = err,
                           .imports = out};

    mce_json_begin_array(out, "imports");

    if (check(&script, budget_ms) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_json_end_array(out);

    return mce_outline_put(out, &script);
}

void
mce_guard_list_modules(mce_buf_t *out, const mce_view_t *view)
{
    mce_str_t packages = mce_str(view->packages);
    const char *separator = "";

    for (mce_str_t name;
         packages.len > 0 && mce_str_next(&packages, ' ', &name);) {
        mce_buf_printf(out, "%.*s, ", MCE_STR_ARG(name));
    }

    for (const mce_module_t *module = mce_modules; module->name; module++) {
        if (module->advertised) {
            mce_buf_printf(out, "%s%s", separator, module->name);
            separator = ", ";
        }
    }
}
