/*
 * Checks each import, and follows each imported module through the script.
 *
 * A module is followed as long as it is only written before a dot, so "row.os"
 * is nobody's business.  One that is used as a value is "exposed": it could
 * be behind any name, and attributes.c refuses its secrets on every object.
 */

#include "base/json.h"
#include "base/nearest.h"
#include "base/text.h"
#include "catalog/render.h"
#include "guard/guard.h"
#include "guard/script.h"

static const struct {
    const char *module;
    const char *name;
    mce_getter_t getter;
} getters[] = {
    {"operator", "attrgetter", MCE_GETTER_ALL},
    {"operator", "methodcaller", MCE_GETTER_FIRST},
    {"functools", "wraps", MCE_GETTER_WRAPS},
    {"functools", "update_wrapper", MCE_GETTER_UPDATE},
};

mce_getter_t
mce_imports_getter(const mce_module_t *module, mce_str_t name)
{
    for (size_t i = 0; module != NULL && i < MCE_COUNT(getters); i++) {
        if (mce_str_is(name, getters[i].name)
            && mce_str_is(mce_str(module->name), getters[i].module))
        {
            return getters[i].getter;
        }
    }

    return MCE_GETTER_NONE;
}

static bool
is_module(mce_meaning_t meaning)
{
    return meaning.module != NULL || meaning.server != NULL;
}

static bool
is_visible(const mce_script_t *script, const mce_compiled_server_t *server)
{
    return mce_scope_access(script->scope, server->module) != MCE_ACCESS_NONE;
}

/* A server outside the caller's scope is reported as if it did not exist. */
static const mce_compiled_server_t *
find_server(const mce_script_t *script, mce_str_t name)
{
    const mce_compiled_server_t *server = mce_view_find(script->view, name);

    return server != NULL && mce_str_eq(server->module, name)
                   && is_visible(script, server)
               ? server
               : NULL;
}

/* Completes "import_err", whose message says what is missing. */
static void
defer_failure(mce_script_t *script, const mce_ast_t *node, const char *type)
{
    size_t offset = (size_t) (node->text.data - script->code.data);

    mce_err_prefix(&script->import_err, "line %zu: %s",
                   mce_text_line(script->code, offset), type);
    script->import_failed = true;
}

static int
fail_no_server(mce_script_t *script, const mce_ast_t *name)
{
    mce_nearest_t nearest = {.wanted = name->text};

    for (size_t i = 0; i < script->view->server_count; i++) {
        if (is_visible(script, &script->view->servers[i])) {
            mce_nearest_offer(&nearest, script->view->servers[i].module);
        }
    }

    mce_err_set(&script->import_err, MCE_E_EXECUTION,
                "there is no server named %.*s%s", MCE_NAME_ARG(name->text),
                nearest.count ? mce_nearest_hint(&nearest)
                              : "; list_servers has their names");
    defer_failure(script, name, "ModuleNotFoundError");
    *script->err = script->import_err;

    return MCE_ERROR;
}

static void
list_server(const mce_script_t *script, const mce_compiled_server_t *server)
{
    if (script->servers == NULL || server == NULL) {
        return;
    }

    mce_str_t listed = mce_buf_str(script->servers);

    for (mce_str_t name; mce_str_next(&listed, ',', &name);) {
        if (mce_str_eq(name, server->module)) {
            return;
        }
    }

    mce_buf_printf(script->servers, "%.*s,", MCE_STR_ARG(server->module));
}

static void
list_import(const mce_script_t *script, const mce_compiled_server_t *server,
            const mce_ast_t *function)
{
    if (script->imports != NULL && server != NULL) {
        mce_json_begin_object(script->imports, NULL);
        mce_json_put_str(script->imports, "server", server->module);
        mce_json_put_str(script->imports, "function",
                         function && !function->shielded ? function->text
                                                         : MCE_STR_EMPTY);
        mce_json_end_object(script->imports);
    }
}

static void
check_function(mce_script_t *script, const mce_compiled_server_t *server,
               const mce_ast_t *name)
{
    if (script->imports != NULL) {
        list_import(script, server, name);
        return;
    }

    bool may_write =
        mce_server_access(server, script->scope) == MCE_ACCESS_WRITE;

    if (!script->import_failed && !name->shielded
        && mce_render_check_name(&server->catalog, name->text, may_write,
                                 &script->import_err)
               != MCE_OK)
    {
        script->import_err.code = MCE_E_EXECUTION;
        defer_failure(script, name, "ImportError");
    }
}

/* A harmless refusal waits, in case the script has a worse one further on. */
static void
defer_refusal(mce_script_t *script, const mce_ast_t *name, const char *advice)
{
    if (!script->import_failed) {
        mce_err_set(&script->import_err, MCE_E_UNSUPPORTED,
                    "the import of %.*s is not allowed; %s",
                    MCE_NAME_ARG(name->text), advice);
        defer_failure(script, name, "SecurityViolationError");
    }
}

/* A top-level name that is no server, and no module of every sandbox. */
static int
follow_package(mce_script_t *script, mce_ast_t *name)
{
    const char *advice = mce_module_advice(name->text);
    mce_refusal_t refusal = mce_module_refusal(name->text);
    mce_auto_buf mce_buf_t list = MCE_BUF(MCE_ERR_MAX_BYTES);

    /* An outline is made without a sandbox; each run checks its packages. */
    bool installed =
        mce_words_have(script->view->packages, name->text)
        || (script->imports != NULL && refusal == MCE_REFUSAL_PACKAGE);

    if (advice == NULL && !script->import_failed) {
        mce_buf_puts(&list, "import from <server>.functions, or one of ");
        mce_guard_list_modules(&list, script->view);
    }

    advice = advice != NULL ? advice : mce_buf_str(&list).data;
    name->meaning.module = mce_package_find(name->text);

    if (mce_str_is(name->text, "os") && script->names_os_path) {
        defer_refusal(script, name, MCE_PATH_ADVICE);

    } else if (refusal == MCE_REFUSAL_DANGEROUS) {
        return mce_refuse(script, name->text.data,
                          "the import of %.*s is not allowed; %s",
                          MCE_NAME_ARG(name->text), advice);

    } else if (!installed) {
        defer_refusal(script, name, advice);
    }

    script->has_pandas |= mce_str_is(name->text, "pandas");

    return MCE_OK;
}

static int
refuse_member(const mce_script_t *script, const mce_module_t *module,
              const mce_ast_t *name)
{
    mce_auto_buf mce_buf_t advice = MCE_BUF(MCE_ERR_MAX_BYTES);
    const char *instead = mce_module_advice(name->text);

    if (module->nested) {
        return mce_refuse(script, name->text.data,
                          "the member %.*s of a package is not allowed: it "
                          "leads to other modules or runs code, so keep to the "
                          "package's everyday functions",
                          MCE_NAME_ARG(name->text));
    }

    if (mce_str_starts(mce_str(module->name), "os")) {
        mce_buf_puts(&advice, mce_module_advice(MCE_STR("os")));

    } else if (module->only != NULL && *module->only != '\0') {
        mce_buf_printf(&advice, "it offers only these: %s", module->only);

    } else if (module->only != NULL) {
        mce_buf_printf(&advice, "of this package, use %s", module[1].name);

    } else if (instead != NULL) {
        mce_buf_puts(&advice, instead);

    } else if (mce_module_find(NULL, name->text) != NULL) {
        mce_buf_printf(&advice, "write \"import %.*s\"",
                       MCE_NAME_ARG(name->text));

    } else {
        mce_buf_puts(&advice, "it leads to other modules or to any attribute, "
                              "so keep to the module's everyday functions");
    }

    return mce_refuse(script, name->text.data, "%s.%.*s is not allowed; %.*s",
                      module->name, MCE_NAME_ARG(name->text),
                      MCE_STR_ARG(mce_buf_str(&advice)));
}

static int
refuse_package(const mce_script_t *script, const mce_ast_t *node)
{
    return mce_refuse(script, node->text.data,
                      "a server has only its module \"functions\"; write "
                      "\"from <server>.functions import ...\"");
}

/* Checks a member of a module, and sets its meaning if it is another. */
static int
step(mce_script_t *script, mce_meaning_t from, mce_ast_t *name)
{
    if (from.server != NULL && from.functions) {
        if (mce_str_starts(name->text, "_")) {
            return mce_refuse(script, name->text.data,
                              "%.*s is private to the module; use the "
                              "functions that search_functions finds",
                              MCE_NAME_ARG(name->text));
        }

        check_function(script, from.server, name);

        return MCE_OK;
    }

    if (from.server != NULL && mce_str_is(name->text, "functions")) {
        name->meaning = (mce_meaning_t){NULL, from.server, true};
        return MCE_OK;
    }

    if (from.module == NULL) {
        return refuse_package(script, name);
    }

    name->meaning.module = mce_module_find(from.module, name->text);

    if (name->meaning.module == NULL
        && !mce_module_offers(from.module, name->text)) {
        return refuse_member(script, from.module, name);
    }

    if (from.module->nested) {
        name->meaning.module = from.module;
    }

    script->uses_io |= mce_str_is(mce_str(from.module->name), "io");

    return MCE_OK;
}

/* Gives each part of a dotted_name its meaning. */
static int
follow_path(mce_script_t *script, mce_ast_t *path)
{
    mce_ast_t *top = path + 1;

    top->meaning.module = mce_module_find(NULL, top->text);
    top->meaning.server = find_server(script, top->text);

    bool functions =
        top + 2 == path->end && mce_str_is(top[1].text, "functions");

    if (functions || top->meaning.module == NULL) {
        list_import(script, top->meaning.server, NULL);
        list_server(script, top->meaning.server);
    }

    if (functions && top->meaning.server == NULL
        && mce_module_advice(top->text) == NULL)
    {
        return fail_no_server(script, top);
    }

    /* A server that is named like a refused module does not unlock it. */
    if (top->meaning.module == NULL
        && (top->meaning.server == NULL
            || (!functions
                && (mce_module_advice(top->text) != NULL
                    || mce_words_have(script->view->packages, top->text))))
        && follow_package(script, top) != MCE_OK)
    {
        return MCE_ERROR;
    }

    if (script->io_import == NULL && mce_str_is(top->text, "io")) {
        script->io_import = top;
    }

    for (mce_ast_t *part = top + 1; part < path->end; part++) {
        if (step(script, part[-1].meaning, part) != MCE_OK) {
            return MCE_ERROR;
        }

        if (!is_module(part->meaning)) {
            return mce_refuse(script, part->text.data,
                              "%.*s is not a module that may be imported; "
                              "write \"from ... import %.*s\"",
                              MCE_NAME_ARG(part->text),
                              MCE_NAME_ARG(part->text));
        }
    }

    return MCE_OK;
}

static int
expose(mce_script_t *script, const mce_ast_t *node, mce_meaning_t meaning)
{
    const mce_module_t *module = meaning.module;

    if (module == NULL) {
        return meaning.server == NULL || meaning.functions
                   ? MCE_OK
                   : refuse_package(script, node);
    }

    if (module->only != NULL) {
        return mce_refuse(script, node->text.data,
                          "the module %s may not be used as a value, or share "
                          "its name; write %s.<name> each time",
                          module->name, module->name);
    }

    mce_modules_add(&script->exposed, module);

    return MCE_OK;
}

static void
bind_getter(mce_var_t *variable, mce_getter_t getter)
{
    if (variable != NULL && getter != MCE_GETTER_NONE) {
        bool clash =
            variable->getter != MCE_GETTER_NONE && variable->getter != getter;

        variable->getter = clash ? MCE_GETTER_ALL : getter;
    }
}

static int
bind(mce_script_t *script, const mce_ast_t *name, mce_meaning_t meaning,
     mce_getter_t getter)
{
    mce_var_t *variable = name->variable;
    mce_meaning_t old = variable->meaning;

    if (!is_module(meaning) && getter == MCE_GETTER_NONE) {
        return MCE_OK;
    }

    if (variable->block->node->kind == PY_CLASS_DEFINITION) {
        return mce_refuse(script, name->text.data,
                          "this import is not allowed in the body of a class; "
                          "move it to the top of the script");
    }

    bind_getter(variable, getter);

    if (!is_module(old)) {
        variable->meaning = meaning;
        return MCE_OK;
    }

    if (!is_module(meaning)
        || (old.module == meaning.module && old.server == meaning.server
            && old.functions == meaning.functions))
    {
        return MCE_OK;
    }

    /* "import orjson as json" beside "import json": it may be either. */
    if (expose(script, name, old) != MCE_OK) {
        return MCE_ERROR;
    }

    return expose(script, name, meaning);
}

static int
import_modules(mce_script_t *script, mce_ast_t *statement)
{
    for (mce_ast_t *item = statement + 1; item < statement->end;
         item = item->end) {
        bool aliased = item->kind == PY_ALIASED_IMPORT;
        mce_ast_t *path = aliased ? item + 1 : item;

        if (follow_path(script, path) != MCE_OK) {
            return MCE_ERROR;
        }

        const mce_ast_t *last = path->end - 1;
        const mce_module_t *module = last->meaning.module;

        if (module != NULL && module->only != NULL && *module->only == '\0') {
            return mce_refuse(script, last->text.data,
                              "the import of %s is not allowed; import %s",
                              module->name, module[1].name);
        }

        if (bind(script, aliased ? path->end : path + 1,
                 aliased ? last->meaning : path[1].meaning, MCE_GETTER_NONE)
            != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
import_all(mce_script_t *script, const mce_ast_t *star, mce_meaning_t from)
{
    const mce_module_t *module = from.module;

    if (module == NULL) {
        return from.functions ? MCE_OK : refuse_package(script, star);
    }

    /* For our own module, we know every name that "import *" binds. */
    if (module->only != NULL && !mce_str_is(mce_str(module->name), "mce")) {
        return refuse_member(script, module, star);
    }

    mce_modules_add(&script->starred, module);

    for (size_t i = 0; i < MCE_COUNT(getters); i++) {
        mce_str_t name = mce_str(getters[i].name);

        bind_getter(mce_blocks_find(script, script->root->block, name),
                    mce_imports_getter(module, name));
    }

    return MCE_OK;
}

static int
import_members(mce_script_t *script, mce_ast_t *statement)
{
    mce_ast_t *path = statement + 1;

    if (path->kind != PY_DOTTED_NAME) {
        return mce_refuse(script, path->text.data,
                          "a relative import is not allowed; write \"from "
                          "<server>.functions import ...\"");
    }

    if (follow_path(script, path) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_meaning_t from = path->end[-1].meaning;

    for (mce_ast_t *item = path->end; item < statement->end; item = item->end) {
        if (item->kind == PY_WILDCARD_IMPORT) {
            return import_all(script, item, from);
        }

        bool aliased = item->kind == PY_ALIASED_IMPORT;
        mce_ast_t *name = aliased ? item + 2 : item + 1;

        if (step(script, from, name) != MCE_OK
            || bind(script, aliased ? item->end - 1 : name, name->meaning,
                    mce_imports_getter(from.module, name->text))
                   != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static bool
catches_import_error(const mce_ast_t *statement)
{
    for (const mce_ast_t *clause = statement + 1; clause < statement->end;
         clause = clause->end)
    {
        if (clause->kind != PY_EXCEPT_CLAUSE) {
            continue;
        }

        if (clause[1].kind == PY_BLOCK) {
            return true;
        }

        for (const mce_ast_t *node = clause + 1; node < clause[1].end; node++) {
            if (node->kind == PY_IDENTIFIER
                && mce_words_have("BaseException Exception ImportError",
                                  node->text))
            {
                return true;
            }
        }
    }

    return false;
}

static int
read_statement(mce_script_t *script, mce_ast_t *node)
{
    switch (node->kind) {
    case PY_IMPORT_STATEMENT:
        return import_modules(script, node);

    case PY_IMPORT_FROM_STATEMENT:
        return import_members(script, node);

    default:
        return MCE_OK;
    }
}

static int
follow_use(mce_script_t *script, mce_ast_t *node)
{
    if (mce_ast_loads(node)) {
        node->meaning = mce_blocks_source(script, node)->meaning;

    } else if (node->role != MCE_ROLE_ATTRIBUTE || node->owner == NULL
               || !is_module(node->owner->meaning))
    {
        return MCE_OK;

    } else if (step(script, node->owner->meaning, node) != MCE_OK) {
        return MCE_ERROR;
    }

    const mce_module_t *module = node->meaning.module;

    if (node->before_dot
        || (node->before_call && module != NULL && module->nested)) {
        return MCE_OK;
    }

    return expose(script, node, node->meaning);
}

static bool
is_os_path(const mce_ast_t *node)
{
    if (node->kind == PY_IMPORT_FROM_STATEMENT) {
        return mce_str_is(node[1].text, "os")
               && mce_str_starts(node[1].end->text, "path");
    }

    return node->owner != NULL && mce_str_is(node->owner->text, "os")
           && mce_str_is(node->text, "path");
}

int
mce_imports_check(mce_script_t *script)
{
    for (mce_ast_t *node = script->root; node < script->root->end; node++) {
        const mce_ast_t *parent = node->parent;

        script->names_os_path |= is_os_path(node);
        node->shielded =
            parent != NULL
            && (parent->shielded
                || (parent->kind == PY_TRY_STATEMENT && node == parent + 1
                    && catches_import_error(parent)));
    }

    for (mce_ast_t *node = script->root; node < script->root->end; node++) {
        if (read_statement(script, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    for (mce_ast_t *node = script->root; node < script->root->end; node++) {
        if (node->kind == PY_IDENTIFIER && follow_use(script, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    if (script->io_import != NULL && !script->uses_io) {
        defer_refusal(script, script->io_import,
                      "write \"from mce import StringIO, BytesIO\", or remove "
                      "the import, which nothing uses");
    }

    return MCE_OK;
}
