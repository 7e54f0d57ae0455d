#include "config/scope.h"

#include "caller/caller.h"
#include "config/module.h"

#define SCOPE_MAX_BYTES 4096

static bool
is_access(mce_str_t word)
{
    return mce_str_is_nocase(word, "read") || mce_str_is_nocase(word, "write");
}

static int
append_grant(mce_buf_t *out, mce_str_t entry, const mce_paths_t *paths,
             mce_arena_t *arena, mce_err_t *err)
{
    size_t colon = mce_str_find_char(entry, ':');
    mce_str_t name = mce_str_trim(mce_str_slice(entry, 0, colon));
    mce_str_t access = MCE_STR("write");

    if (colon != MCE_NOT_FOUND) {
        access = mce_str_trim(mce_str_slice(entry, colon + 1, entry.len));

    } else if (is_access(name)) {
        access = name;
        name = MCE_STR("*");
    }

    bool all = mce_str_is(name, "*");

    if (name.len == 0 || !is_access(access)
        || (!all && mce_str_find_char(name, '*') != MCE_NOT_FOUND))
    {
        return mce_fail(err, MCE_E_VALIDATION,
                        "a scope is SERVER:read or SERVER:write, separated by "
                        "commas, with \"*\" for every server");
    }

    const char *module = all ? "*" : mce_module_of(paths, name, arena);

    if (mce_scope_names(mce_buf_str(out), mce_str(module))) {
        return mce_fail(err, MCE_E_VALIDATION, "the scope names %s twice",
                        module);
    }

    mce_buf_printf(out, "%s%s:%s", out->len > 0 ? "," : "", module,
                   mce_str_is_nocase(access, "read") ? "read" : "write");

    return mce_buf_check(out, "the scope", err);
}

int
mce_scope_normalize(const char **scope, mce_str_t text,
                    const mce_paths_t *paths, mce_arena_t *arena,
                    mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(SCOPE_MAX_BYTES);
    mce_str_t entry = MCE_STR_EMPTY;

    do {
        mce_str_next(&text, ',', &entry);

        if (append_grant(&out, entry, paths, arena, err) != MCE_OK) {
            return MCE_ERROR;
        }

    } while (text.len > 0);

    *scope = mce_arena_copy(arena, mce_buf_str(&out)).data;

    return mce_arena_check(arena, "the scope", err);
}
