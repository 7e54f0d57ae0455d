/* Builtins that a script may not name, unless the name is its own. */

#include "guard/script.h"

#define RUN_ADVICE       "write the code in the script, and read data as JSON"
#define VARIABLES_ADVICE "keep values in a dict of your own"

static const struct {
    mce_str_t name;
    const char *advice;
} builtins[] = {
    {MCE_STR_INIT("eval"), RUN_ADVICE},
    {MCE_STR_INIT("exec"), RUN_ADVICE},
    {MCE_STR_INIT("compile"), RUN_ADVICE "; for a pattern, use re.compile"},
    {MCE_STR_INIT("open"),
     "a script has no files: write \"from mce import StringIO, BytesIO, attach\", and attach(name, data) to give the user one"},
    {MCE_STR_INIT("globals"), VARIABLES_ADVICE},
    {MCE_STR_INIT("locals"), VARIABLES_ADVICE},
    {MCE_STR_INIT("vars"), "use dataclasses.asdict(x) or x.model_dump()"},
    {MCE_STR_INIT("dir"), "use list(x) for the keys of a dict, and "
                          "search_functions for what a server has"},
    {MCE_STR_INIT("setattr"), "write x.name = value, or use a dict"},
    {MCE_STR_INIT("delattr"), "write del x.name, or use a dict"},
    {MCE_STR_INIT("breakpoint"), "use print()"},
    {MCE_STR_INIT("help"), "ask get_functions"},
    {MCE_STR_INIT("getattr"), NULL},
};

_Static_assert(MCE_COUNT(builtins) <= 8 * sizeof(mce_builtins_t),
               "each builtin needs a bit");

mce_builtins_t
mce_builtin_bit(mce_str_t name)
{
    for (size_t i = 0; i < MCE_COUNT(builtins); i++) {
        if (name.len == builtins[i].name.len
            && mce_str_eq(name, builtins[i].name)) {
            return (mce_builtins_t) (1u << i);
        }
    }

    return 0;
}

static int
check_builtin(mce_script_t *script, const mce_ast_t *node)
{
    mce_builtins_t bit = mce_builtin_bit(node->text);

    if (bit == 0 || mce_flow_is_own(script, node)) {
        return MCE_OK;
    }

    const char *advice = builtins[__builtin_ctz(bit)].advice;

    if (advice == NULL) {
        return mce_getter_check(script, node, MCE_GETTER_SECOND);
    }

    if (node->variable->assigned || node->variable->imported) {
        advice = "your own variable of that name may be unbound here, which "
                 "would give the builtin, so rename it";
    }

    return mce_refuse(script, node->text.data,
                      "the builtin %.*s is not allowed; %s",
                      MCE_NAME_ARG(node->text), advice);
}

/* What "from module import *" may have put behind a top-level name. */
static int
check_starred(const mce_script_t *script, const mce_ast_t *node)
{
    for (size_t i = 0; i < script->starred.count; i++) {
        const mce_module_t *module = &mce_modules[script->starred.members[i]];

        if (mce_words_have(module->withheld, node->text)) {
            return mce_refuse(script, node->text.data,
                              "%s.%.*s is not allowed, and \"import *\" brings "
                              "it; import the names that you need one by one",
                              module->name, MCE_NAME_ARG(node->text));
        }
    }

    return MCE_OK;
}

static int
check_load(mce_script_t *script, const mce_ast_t *node)
{
    const mce_var_t *variable = mce_blocks_source(script, node);
    const mce_ast_t *home = variable->block->node;

    if (variable->getter != MCE_GETTER_NONE
        && mce_getter_check(script, node, variable->getter) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if ((home->kind == PY_MODULE || home->kind == PY_CLASS_DEFINITION)
        && check_starred(script, node) != MCE_OK)
    {
        return MCE_ERROR;
    }

    return check_builtin(script, node);
}

int
mce_names_check(mce_script_t *script)
{
    for (mce_ast_t *node = script->root; node < script->root->end; node++) {
        if (node->kind != PY_IDENTIFIER) {
            continue;
        }

        if (mce_str_starts(node->text, "__")
            && mce_words_have("__builtins__ __import__ __loader__ __spec__",
                              node->text))
        {
            return mce_refuse(script, node->text.data,
                              "%.*s is not allowed; use an import statement, "
                              "and call builtins by their names",
                              MCE_NAME_ARG(node->text));
        }

        if (mce_ast_loads(node) && check_load(script, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}
