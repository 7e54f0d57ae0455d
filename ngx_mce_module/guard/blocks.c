/*
 * Python's rules of naming and binding: gives each node its block and role,
 * and each identifier its variable.
 */

#include <sodium.h>

#include "guard/script.h"

/* It bounds a look-up.  CPython allows 100 levels of indentation. */
#define MAX_BLOCK_DEPTH 100

static bool
is_comprehension(const mce_ast_t *node)
{
    return node->kind == PY_LIST_COMPREHENSION
           || node->kind == PY_SET_COMPREHENSION
           || node->kind == PY_DICTIONARY_COMPREHENSION
           || node->kind == PY_GENERATOR_EXPRESSION;
}

static mce_var_t **
find_slot(const mce_script_t *script, const mce_block_t *block, mce_str_t name)
{
    uint64_t hash = mce_str_hash(name) + (uintptr_t) block;
    size_t mask = ((size_t) 1 << script->variable_bits) - 1;
    size_t i = hash * script->hash_factor >> (64 - script->variable_bits);

    for (;; i = (i + 1) & mask) {
        const mce_var_t *variable = script->variables[i];

        if (variable == NULL
            || (variable->block == block && mce_str_eq(variable->name, name)))
        {
            return &script->variables[i];
        }
    }
}

static mce_var_t *
add_variable(mce_script_t *script, mce_block_t *block, mce_str_t name)
{
    mce_var_t **slot = find_slot(script, block, name);

    if (*slot == NULL) {
        *slot = mce_arena_alloc(script->arena, sizeof(**slot));

        if (*slot != NULL) {
            **slot = (mce_var_t){.name = name, .block = block};
        }
    }

    return *slot;
}

mce_var_t *
mce_blocks_find(const mce_script_t *script, mce_block_t *block, mce_str_t name)
{
    for (mce_block_t *at = block; at->parent != NULL; at = at->parent) {
        /* What is inside a class does not see the names of that class. */
        if (at != block && at->node->kind == PY_CLASS_DEFINITION) {
            continue;
        }

        mce_var_t *variable = *find_slot(script, at, name);

        if (variable != NULL && variable->global) {
            break;
        }

        if (variable != NULL && !variable->nonlocal) {
            return variable;
        }
    }

    return *find_slot(script, script->root->opens, name);
}

mce_var_t *
mce_blocks_source(const mce_script_t *script, const mce_ast_t *identifier)
{
    mce_var_t *variable = identifier->variable;
    mce_var_t *global =
        variable->block->node->kind == PY_CLASS_DEFINITION
            ? *find_slot(script, script->root->opens, identifier->text)
            : NULL;

    return global != NULL ? global : variable;
}

static mce_role_t
role_in_dotted_name(const mce_ast_t *node)
{
    const mce_ast_t *name = node->parent;
    bool first = node == name + 1;

    switch (name->parent->kind) {
    case PY_IMPORT_STATEMENT:
    case PY_IMPORT_FROM_STATEMENT:
    case PY_FUTURE_IMPORT_STATEMENT:
        return first && name->field == PY_FIELD_NAME ? MCE_ROLE_IMPORT
                                                     : MCE_ROLE_LABEL;

    case PY_ALIASED_IMPORT:
    case PY_RELATIVE_IMPORT:
        return MCE_ROLE_LABEL;

    default:
        /* In a pattern, a name that stands alone captures. */
        if (!first) {
            return MCE_ROLE_ATTRIBUTE;
        }

        return node->before_dot || name->parent->kind == PY_CLASS_PATTERN
                   ? MCE_ROLE_LOAD
                   : MCE_ROLE_STORE;
    }
}

static mce_role_t
role_in_assignment(const mce_ast_t *node)
{
    if (node->field != PY_FIELD_LEFT) {
        return MCE_ROLE_LOAD;
    }

    if (mce_ast_field(node->parent, PY_FIELD_RIGHT) != NULL) {
        return MCE_ROLE_STORE;
    }

    /* "x: int" makes x local, and "(x): int" does not. */
    return node->kind == PY_IDENTIFIER ? MCE_ROLE_DECLARE : MCE_ROLE_LOAD;
}

static mce_role_t
role_of_alias(const mce_ast_t *alias)
{
    const mce_ast_t *holder = alias->parent->parent;

    if (holder->kind == PY_CASE_PATTERN) {
        return alias->kind == PY_IDENTIFIER ? MCE_ROLE_STORE : MCE_ROLE_LOAD;
    }

    if (alias->kind != PY_AS_PATTERN_TARGET) {
        return MCE_ROLE_LOAD;
    }

    if (holder->kind == PY_PARENTHESIZED_EXPRESSION) {
        holder = holder->parent;
    }

    return holder->kind == PY_WITH_ITEM ? MCE_ROLE_STORE : MCE_ROLE_DELETE;
}

static mce_role_t
role_if(bool condition, mce_role_t role)
{
    return condition ? role : MCE_ROLE_LOAD;
}

static mce_role_t
role_of(const mce_ast_t *node)
{
    const mce_ast_t *parent = node->parent;
    bool named = node->field == PY_FIELD_NAME;

    if (node->after_dot && parent->kind != PY_DOTTED_NAME) {
        return MCE_ROLE_ATTRIBUTE;
    }

    switch (parent->kind) {
    case PY_DOTTED_NAME:
        return role_in_dotted_name(node);

    case PY_ASSIGNMENT:
        return role_in_assignment(node);

    case PY_AS_PATTERN:
        return role_of_alias(node);

    case PY_AUGMENTED_ASSIGNMENT:
        return role_if(node->field == PY_FIELD_LEFT, MCE_ROLE_UPDATE);

    case PY_FOR_STATEMENT:
    case PY_FOR_IN_CLAUSE:
        return role_if(node->field == PY_FIELD_LEFT, MCE_ROLE_STORE);

    case PY_NAMED_EXPRESSION:
    case PY_FUNCTION_DEFINITION:
    case PY_CLASS_DEFINITION:
        return role_if(named, MCE_ROLE_STORE);

    case PY_SPLAT_PATTERN:
        return MCE_ROLE_STORE;

    case PY_PARAMETERS:
    case PY_LAMBDA_PARAMETERS:
        return role_if(node->kind != PY_TUPLE_PATTERN, MCE_ROLE_PARAMETER);

    case PY_DEFAULT_PARAMETER:
    case PY_TYPED_DEFAULT_PARAMETER:
    case PY_TYPED_PARAMETER:
        return role_if(node == parent + 1 && node->kind != PY_TUPLE_PATTERN,
                       MCE_ROLE_PARAMETER);

    case PY_ALIASED_IMPORT:
        return role_if(!named, MCE_ROLE_IMPORT);

    case PY_DELETE_STATEMENT:
        return MCE_ROLE_DELETE;

    case PY_EXCEPT_CLAUSE:
    case PY_EXCEPT_GROUP_CLAUSE:
        return role_if(node != parent + 1, MCE_ROLE_DELETE);

    case PY_KEYWORD_ARGUMENT:
        return role_if(named, MCE_ROLE_LABEL);

    case PY_GLOBAL_STATEMENT:
    case PY_NONLOCAL_STATEMENT:
        return MCE_ROLE_LABEL;

    case PY_KEYWORD_PATTERN:
        return role_if(node == parent + 1, MCE_ROLE_ATTRIBUTE);

    case PY_AS_PATTERN_TARGET:
    case PY_DICTIONARY_SPLAT_PATTERN:
    case PY_EXPRESSION_LIST:
    case PY_LIST:
    case PY_LIST_PATTERN:
    case PY_LIST_SPLAT:
    case PY_LIST_SPLAT_PATTERN:
    case PY_PARENTHESIZED_EXPRESSION:
    case PY_PATTERN_LIST:
    case PY_TUPLE:
    case PY_TUPLE_PATTERN:
        return parent->role;

    default:
        return MCE_ROLE_LOAD;
    }
}

static mce_block_t *
block_of(const mce_ast_t *node)
{
    const mce_ast_t *parent = node->parent;
    mce_block_t *block = parent->block;

    if (node->kind == PY_IDENTIFIER && node->role == MCE_ROLE_PARAMETER) {
        while (parent->opens == NULL) {
            parent = parent->parent;
        }

        return parent->opens;
    }

    /* Decorators, defaults, annotations and bases are evaluated outside. */
    if (parent->opens != NULL) {
        return node->field == PY_FIELD_BODY || is_comprehension(parent)
                   ? parent->opens
                   : block;
    }

    /* So is the first iterable of a comprehension. */
    if (parent->kind == PY_FOR_IN_CLAUSE && node->field != PY_FIELD_LEFT
        && parent == mce_ast_child(parent->parent, 1))
    {
        return block->parent;
    }

    if (parent->kind == PY_NAMED_EXPRESSION && node->field == PY_FIELD_NAME) {
        while (is_comprehension(block->node)) {
            block = block->parent;
        }
    }

    return block;
}

static int
open_block(mce_script_t *script, mce_ast_t *node)
{
    mce_block_t *outer = node->block;
    bool function = node->kind == PY_FUNCTION_DEFINITION;

    if (outer != NULL && outer->depth == MAX_BLOCK_DEPTH) {
        return mce_refuse_syntax(script, node->text.data,
                                 "functions, classes and comprehensions are "
                                 "nested over %d deep; flatten them",
                                 MAX_BLOCK_DEPTH);
    }

    node->opens = mce_arena_alloc(script->arena, sizeof(*node->opens));

    if (node->opens == NULL) {
        return mce_fail_memory(script->err);
    }

    *node->opens = (mce_block_t){
        .node = node,
        .parent = outer,
        .depth = outer != NULL ? outer->depth + 1 : 0,
        .in_function = function || (outer != NULL && outer->in_function),
    };

    return MCE_OK;
}

/* Notes what an identifier makes of its name, in its own block. */
static int
declare(mce_script_t *script, const mce_ast_t *node)
{
    mce_block_t *block = node->block;
    bool global = node->parent->kind == PY_GLOBAL_STATEMENT;
    bool nonlocal = node->parent->kind == PY_NONLOCAL_STATEMENT;

    if (nonlocal && (block->parent == NULL || !block->parent->in_function)) {
        return mce_refuse(script, node->text.data,
                          "nonlocal is only allowed in a nested function; use "
                          "\"global\" for a top-level variable");
    }

    if (node->role == MCE_ROLE_LOAD || node->role == MCE_ROLE_ATTRIBUTE
        || (node->role == MCE_ROLE_LABEL && !global && !nonlocal))
    {
        return MCE_OK;
    }

    mce_var_t *variable = add_variable(script, block, node->text);

    if (variable == NULL) {
        return mce_fail_memory(script->err);
    }

    variable->global |= global;
    variable->nonlocal |= nonlocal;

    return MCE_OK;
}

static int
place_node(mce_script_t *script, mce_ast_t *node)
{
    node->role = role_of(node);
    node->block = block_of(node);

    if (node->kind == PY_IDENTIFIER) {
        return declare(script, node);
    }

    if (node->kind == PY_FUNCTION_DEFINITION || node->kind == PY_LAMBDA
        || node->kind == PY_CLASS_DEFINITION || is_comprehension(node))
    {
        return open_block(script, node);
    }

    return MCE_OK;
}

static int
resolve(mce_script_t *script, mce_ast_t *node)
{
    mce_var_t *variable = mce_blocks_find(script, node->block, node->text);

    if (variable == NULL) {
        variable = add_variable(script, script->root->opens, node->text);

        if (variable == NULL) {
            return mce_fail_memory(script->err);
        }
    }

    node->variable = variable;
    variable->imported |= node->role == MCE_ROLE_IMPORT;
    variable->deleted |= node->role == MCE_ROLE_DELETE;
    variable->assigned |=
        node->role != MCE_ROLE_LOAD && node->role != MCE_ROLE_IMPORT;

    return MCE_OK;
}

static int
make_table(mce_script_t *script)
{
    /* An identifier adds a variable to its block and one to the module. */
    size_t slots = 4 * (size_t) (script->root->end - script->root);

    while ((size_t) 1 << script->variable_bits < slots) {
        script->variable_bits++;
    }

    /*
     * Keep the hash unpredictable, or a script could choose many names that
     * collide.
     */
    script->hash_factor = 0x9e3779b97f4a7c15;

    if (slots > 4096) {
        randombytes_buf(&script->hash_factor, sizeof(script->hash_factor));
        script->hash_factor |= 1;
    }

    script->variables = mce_arena_array(
        script->arena, (size_t) 1 << script->variable_bits, sizeof(void *));

    return script->variables != NULL ? MCE_OK : mce_fail_memory(script->err);
}

int
mce_blocks_resolve(mce_script_t *script)
{
    mce_ast_t *root = script->root;

    if (make_table(script) != MCE_OK || open_block(script, root) != MCE_OK) {
        return MCE_ERROR;
    }

    root->block = root->opens;

    for (mce_ast_t *node = root + 1; node < root->end; node++) {
        if (place_node(script, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    for (mce_ast_t *node = root; node < root->end; node++) {
        if (node->kind == PY_IDENTIFIER && node->role != MCE_ROLE_ATTRIBUTE
            && node->role != MCE_ROLE_LABEL && resolve(script, node) != MCE_OK)
        {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}
