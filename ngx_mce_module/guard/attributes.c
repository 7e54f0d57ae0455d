/* Attributes that lead out of the script, whether written or in a string. */

#include <string.h>

#include "guard/script.h"

#define MAX_NAME_BYTES 1024

static const struct {
    const char *names;
    const char *reason;
} refused[] = {
    {"__base__ __bases__ __mro__ __objclass__ __subclasses__",
     "it reaches the class tree; use isinstance() or issubclass()"},
    {"__builtins__ __closure__ __code__ __globals__ __import__ __loader__ "
     "__pydantic_parent_namespace__ __self__ __spec__ _convert_ _evaluate "
     "cell_contents func_globals",
     "it reaches the globals or code of other modules; pass the values that "
     "you need as arguments"},
    {"ag_code ag_frame cr_code cr_frame f_back f_builtins f_code f_globals "
     "f_locals f_trace gi_code gi_frame tb_frame",
     "it reaches the interpreter's frames; for an error, use str(e) or "
     "traceback.format_exc()"},
    {"_get_loop get_loop subprocess_exec subprocess_shell",
     "it reaches the event loop's processes and sockets; keep to asyncio.run, "
     "gather, sleep and Semaphore"},
    {"__reduce__ __reduce_ex__",
     "it hands out the builtins; use copy.copy() or copy.deepcopy()"},
};

/* Methods that take the name of an attribute. */
#define NAMING_METHODS "__delattr__ __getattribute__ __setattr__"

static const char *
find_reason(mce_str_t name)
{
    if (mce_str_find_char(name, '_') == MCE_NOT_FOUND) {
        return NULL;
    }

    for (size_t i = 0; i < MCE_COUNT(refused); i++) {
        if (mce_words_have(refused[i].names, name)) {
            return refused[i].reason;
        }
    }

    return NULL;
}

bool
mce_attribute_is_refused(mce_str_t name)
{
    return find_reason(name) != NULL;
}

static bool
is_private(mce_str_t name)
{
    if (mce_str_starts(name, "__") && mce_str_ends(name, "__")) {
        return mce_words_have("__dict__ __getattr__ __getstate__", name);
    }

    return mce_str_starts(name, "_")
           && !mce_words_have("_asdict _field_defaults _fields _make _replace",
                              name);
}

static bool
is_of_self(const mce_ast_t *node)
{
    return node->owner != NULL && mce_words_have("cls self", node->owner->text);
}

/* An exposed module that this attribute would pry into, or NULL. */
static const mce_module_t *
find_exposed(const mce_script_t *script, const mce_ast_t *node, mce_str_t name)
{
    bool of_self = is_of_self(node) && !mce_str_starts(name, "__");

    for (size_t i = 0; i < script->exposed.count; i++) {
        const mce_module_t *module = &mce_modules[script->exposed.members[i]];

        if (module->nested) {
            if (mce_words_have(module->withheld, name)) {
                return module;
            }

            continue;
        }

        /* A restricted module is only exposed by way of its package. */
        bool restricted = module->only != NULL
                          && mce_str_is(name, strrchr(module->name, '.') + 1);

        if (restricted || mce_words_have(module->holds, name)
            || mce_words_have(module->withheld, name)
            || (is_private(name) && !of_self))
        {
            return module;
        }
    }

    return NULL;
}

static mce_getter_t
find_exposed_getter(const mce_script_t *script, mce_str_t name)
{
    mce_getter_t getter = MCE_GETTER_NONE;

    for (size_t i = 0; i < script->exposed.count && !getter; i++) {
        getter =
            mce_imports_getter(&mce_modules[script->exposed.members[i]], name);
    }

    return getter;
}

static int
check_name(const mce_script_t *script, const mce_ast_t *node, mce_str_t name)
{
    const char *reason = find_reason(name);

    /* typing has such a method, but so may any class of the script's. */
    if (reason != NULL && !(mce_str_is(name, "_evaluate") && is_of_self(node)))
    {
        return mce_refuse(script, node->text.data,
                          "the attribute %.*s is not allowed: %s",
                          MCE_NAME_ARG(name), reason);
    }

    const mce_module_t *module = find_exposed(script, node, name);

    if (module != NULL && module->nested) {
        return mce_refuse(script, node->text.data,
                          "the attribute %.*s is not allowed where it may be "
                          "that of an imported package; for a column or a key, "
                          "write [\"%.*s\"]",
                          MCE_NAME_ARG(name), MCE_NAME_ARG(name));
    }

    if (module != NULL) {
        return mce_refuse(script, node->text.data,
                          "the attribute %.*s is not allowed where it may be "
                          "that of the module %s, which the script uses as a "
                          "value; write the module only before a dot",
                          MCE_NAME_ARG(name), module->name);
    }

    return MCE_OK;
}

int
mce_attribute_check_named(const mce_script_t *script, const mce_ast_t *node,
                          mce_str_t name)
{
    if (mce_words_have(NAMING_METHODS " __dict__ mro", name)
        || find_exposed_getter(script, name) != MCE_GETTER_NONE)
    {
        return mce_refuse(script, node->text.data,
                          "the attribute %.*s is not allowed by name, since it "
                          "gives any other; write the one that you need",
                          MCE_NAME_ARG(name));
    }

    return check_name(script, node, name);
}

int
mce_attribute_check_literal(const mce_script_t *script, const mce_ast_t *getter,
                            const mce_ast_t *argument)
{
    mce_auto_buf mce_buf_t value = MCE_BUF(MAX_NAME_BYTES);
    bool literal = argument != NULL && argument->literal;

    if (literal) {
        mce_literal_append(&value, argument);
    }

    if (!literal || value.failed) {
        return mce_refuse(script, getter->text.data,
                          "%.*s is only allowed with each attribute spelled "
                          "out as a string literal; for a name that varies, "
                          "index a dict, such as "
                          "dataclasses.asdict(x) or x.model_dump()",
                          MCE_NAME_ARG(getter->text));
    }

    mce_str_t rest = mce_buf_str(&value);
    mce_str_t name;

    while (mce_str_next(&rest, '.', &name)) {
        if (mce_attribute_check_named(script, argument, name) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

/* The grammar hides some stars inside the argument: "*a.b", "*f()". */
static bool
is_positional(const mce_ast_t *argument)
{
    return argument != NULL && argument->kind != PY_KEYWORD_ARGUMENT
           && !mce_str_starts(argument->text, "*");
}

static int
check_wrapper(const mce_script_t *script, const mce_ast_t *identifier,
              size_t count)
{
    const mce_ast_t *arguments = mce_ast_arguments(identifier);
    bool plain = arguments != NULL && mce_ast_child(arguments, count) == NULL;

    for (size_t i = 0; plain && i < count; i++) {
        plain = is_positional(mce_ast_child(arguments, i));
    }

    return plain ? MCE_OK
                 : mce_refuse(script, identifier->text.data,
                              "%.*s copies attributes by name, and is only "
                              "allowed in its plain form; write @wraps(f)",
                              MCE_NAME_ARG(identifier->text));
}

int
mce_getter_check(const mce_script_t *script, const mce_ast_t *identifier,
                 mce_getter_t getter)
{
    if (getter == MCE_GETTER_WRAPS || getter == MCE_GETTER_UPDATE) {
        return check_wrapper(script, identifier,
                             getter == MCE_GETTER_WRAPS ? 1 : 2);
    }

    const mce_ast_t *arguments = mce_ast_arguments(identifier);
    const mce_ast_t *first = arguments ? mce_ast_child(arguments, 0) : NULL;

    if (!is_positional(first)) {
        return mce_attribute_check_literal(script, identifier, NULL);
    }

    if (getter != MCE_GETTER_ALL) {
        size_t index = getter == MCE_GETTER_FIRST ? 0 : 1;

        return mce_attribute_check_literal(script, identifier,
                                           mce_ast_child(arguments, index));
    }

    for (const mce_ast_t *argument = arguments + 1; argument < arguments->end;
         argument = argument->end)
    {
        if (mce_attribute_check_literal(script, identifier, argument) != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

/* Whether the attribute is taken from the result of "function(...)". */
static bool
follows_call(const mce_ast_t *attribute, const char *function)
{
    const mce_ast_t *object = attribute->parent + 1;

    return object != attribute && object->kind == PY_CALL
           && mce_str_is(object[1].text, function);
}

/*
 * object.__setattr__(self, "name", value) is how a frozen dataclass sets a
 * field, and super().__setattr__(name, value) how a class passes one on.
 */
static int
check_naming_method(const mce_script_t *script, const mce_ast_t *node)
{
    const mce_ast_t *arguments = mce_ast_arguments(node);

    if (arguments != NULL && !mce_str_is(node->text, "__getattribute__")
        && follows_call(node, "super"))
    {
        return MCE_OK;
    }

    /* An unbound method has one argument more, and the object comes first. */
    size_t count = mce_str_is(node->text, "__setattr__") ? 2 : 1;
    bool unbound = arguments != NULL && mce_ast_child(arguments, count) != NULL;

    return mce_getter_check(script, node,
                            unbound ? MCE_GETTER_SECOND : MCE_GETTER_FIRST);
}

/* An instance's __dict__ is ordinary code, but a builtin class's is refused. */
static int
check_dict(const mce_script_t *script, const mce_ast_t *node)
{
    const mce_ast_t *owner = node->owner;
    bool own;

    if (owner == NULL) {
        mce_ast_kind_t object = node->parent[1].kind;

        own = object == PY_SUBSCRIPT
              || (object == PY_CALL && !follows_call(node, "type"));

    } else {
        while (owner->owner != NULL && !mce_str_starts(owner->text, "__")) {
            owner = owner->owner;
        }

        own = !mce_str_starts(owner->text, "__")
              && (owner->variable == NULL
                  || (owner->variable->assigned && !owner->variable->imported));
    }

    return own ? MCE_OK
               : mce_refuse(script, node->text.data,
                            "__dict__ is only allowed on the script's own "
                            "objects; write the attribute that you need");
}

static int
check_attribute(const mce_script_t *script, const mce_ast_t *node)
{
    mce_str_t name = node->text;
    const mce_module_t *module =
        node->owner != NULL ? node->owner->meaning.module : NULL;
    mce_getter_t getter = mce_imports_getter(module, name);

    if (getter == MCE_GETTER_NONE) {
        getter = find_exposed_getter(script, name);
    }

    if (check_name(script, node, name) != MCE_OK) {
        return MCE_ERROR;
    }

    if (getter != MCE_GETTER_NONE) {
        return mce_getter_check(script, node, getter);
    }

    if (mce_str_is(name, "mro") && node->before_call) {
        return mce_refuse(script, name.data, "mro() is not allowed: %s",
                          find_reason(MCE_STR("__mro__")));
    }

    if (mce_str_is(name, "__dict__")) {
        return check_dict(script, node);
    }

    return mce_words_have(NAMING_METHODS, name)
               ? check_naming_method(script, node)
               : MCE_OK;
}

int
mce_attributes_check(mce_script_t *script)
{
    for (mce_ast_t *node = script->root; node < script->root->end; node++) {
        if (node->kind == PY_IDENTIFIER && node->role == MCE_ROLE_ATTRIBUTE
            && check_attribute(script, node) != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}
