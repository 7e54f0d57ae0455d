/*
 * Is this "open" the script's own?  In a function it is enough that the name
 * is local.  In a class or at the top level, a name that is not yet bound
 * falls through to the builtin, so it must be bound on every path to its use.
 */

#include "guard/script.h"

/* What a statement binds if control never reaches its end. */
#define EVERYTHING ((mce_builtins_t) ~0u)

static mce_builtins_t
binds_of_children(const mce_ast_t *node)
{
    mce_builtins_t binds = 0;

    for (const mce_ast_t *child = node + 1; child < node->end;
         child = child->end) {
        binds |= child->binds;
    }

    return binds;
}

static mce_builtins_t
binds_of_if(const mce_ast_t *node)
{
    mce_builtins_t common = EVERYTHING;
    bool complete = false;

    for (const mce_ast_t *child = node + 1; child < node->end;
         child = child->end) {
        if (child->field != PY_FIELD_CONDITION) {
            common &= child->binds;
            complete = child->kind == PY_ELSE_CLAUSE;
        }
    }

    return node[1].binds | (complete ? common : 0);
}

static mce_builtins_t
binds_of_try(const mce_ast_t *node)
{
    mce_builtins_t quiet = 0;
    mce_builtins_t handled = EVERYTHING;
    mce_builtins_t last = 0;

    for (const mce_ast_t *child = node + 1; child < node->end;
         child = child->end) {
        if (child->kind == PY_FINALLY_CLAUSE) {
            last = child->binds;

        } else if (child->kind == PY_BLOCK || child->kind == PY_ELSE_CLAUSE) {
            quiet |= child->binds;

        } else {
            handled &= child->binds;
        }
    }

    return (quiet & handled) | last;
}

/* "case _:", but not "case _,:" nor one with a guard. */
static bool
is_catch_all(const mce_ast_t *clause)
{
    const mce_ast_t *pattern = clause + 1;
    mce_str_t rest =
        mce_str_slice(clause->text, pattern->text.data - clause->text.data + 1,
                      clause->text.len);

    return clause->kind == PY_CASE_CLAUSE && mce_str_is(pattern->text, "_")
           && mce_str_starts(mce_str_trim(rest), ":");
}

static mce_builtins_t
binds_of_match(const mce_ast_t *node)
{
    const mce_ast_t *body = mce_ast_field(node, PY_FIELD_BODY);
    mce_builtins_t common = EVERYTHING;

    for (const mce_ast_t *clause = body + 1; clause < body->end;
         clause = clause->end)
    {
        common &= clause->binds;

        if (is_catch_all(clause)) {
            return common;
        }
    }

    return 0;
}

/* Valid alternatives bind the same names, so any capture is sure. */
static mce_builtins_t
binds_of_pattern(const mce_ast_t *pattern)
{
    mce_builtins_t binds = 0;

    for (const mce_ast_t *node = pattern; node < pattern->end; node++) {
        binds |= node->kind == PY_IDENTIFIER ? node->binds : 0;
    }

    return binds;
}

/* Loops may not run, and "with" may swallow an exception: they bind nothing. */
static mce_builtins_t
find_binds(const mce_ast_t *node)
{
    switch (node->kind) {
    case PY_IDENTIFIER:
        return node->role == MCE_ROLE_STORE || node->role == MCE_ROLE_IMPORT
                   ? mce_builtin_bit(node->text)
                   : 0;

    case PY_BREAK_STATEMENT:
    case PY_CONTINUE_STATEMENT:
    case PY_RAISE_STATEMENT:
    case PY_RETURN_STATEMENT:
        return EVERYTHING;

    case PY_IF_STATEMENT:
        return binds_of_if(node);

    case PY_TRY_STATEMENT:
        return binds_of_try(node);

    case PY_MATCH_STATEMENT:
        return binds_of_match(node);

    case PY_CASE_PATTERN:
        return node->parent->kind == PY_CASE_CLAUSE ? binds_of_pattern(node)
                                                    : 0;

    case PY_BOOLEAN_OPERATOR:
    case PY_CLASS_DEFINITION:
    case PY_COMPARISON_OPERATOR:
    case PY_FUNCTION_DEFINITION:
    case PY_NAMED_EXPRESSION:
    case PY_NOT_OPERATOR:
    case PY_WHILE_STATEMENT:
        return node[1].binds;

    case PY_ALIASED_IMPORT:
    case PY_AS_PATTERN:
    case PY_AS_PATTERN_TARGET:
    case PY_ASSIGNMENT:
    case PY_BLOCK:
    case PY_CASE_CLAUSE:
    case PY_DECORATED_DEFINITION:
    case PY_DOTTED_NAME:
    case PY_ELIF_CLAUSE:
    case PY_ELSE_CLAUSE:
    case PY_EXCEPT_CLAUSE:
    case PY_EXCEPT_GROUP_CLAUSE:
    case PY_EXPRESSION_STATEMENT:
    case PY_FINALLY_CLAUSE:
    case PY_IMPORT_FROM_STATEMENT:
    case PY_IMPORT_STATEMENT:
    case PY_LIST_PATTERN:
    case PY_LIST_SPLAT_PATTERN:
    case PY_PARENTHESIZED_EXPRESSION:
    case PY_PATTERN_LIST:
    case PY_TUPLE:
    case PY_TUPLE_PATTERN:
    case PY_WITH_CLAUSE:
    case PY_WITH_ITEM:
        return binds_of_children(node);

    default:
        return 0;
    }
}

/* Whether each child runs only after all before it have ended normally. */
static bool
is_sequence(const mce_ast_t *node)
{
    switch (node->kind) {
    case PY_BLOCK:
        return node->parent->kind != PY_MATCH_STATEMENT;

    case PY_CASE_CLAUSE:
    case PY_ELIF_CLAUSE:
    case PY_MODULE:
    case PY_WITH_CLAUSE:
    case PY_WITH_STATEMENT:
        return true;

    default:
        return false;
    }
}

/* Whether a child runs only after its parent's first child has. */
static bool
follows_first(const mce_ast_t *child)
{
    switch (child->parent->kind) {
    case PY_BOOLEAN_OPERATOR:
    case PY_IF_STATEMENT:
    case PY_WHILE_STATEMENT:
        return child != child->parent + 1;

    case PY_FOR_STATEMENT:
        return child->field == PY_FIELD_BODY;

    case PY_TRY_STATEMENT:
        return child->kind == PY_ELSE_CLAUSE;

    default:
        return false;
    }
}

/* The body of a function, class or comprehension starts with nothing. */
static void
hand_down(mce_ast_t *node)
{
    mce_builtins_t bound = node->bound;

    for (mce_ast_t *child = node + 1; child < node->end; child = child->end) {
        if (child->block == node->block) {
            child->bound = bound | (follows_first(child) ? node[1].binds : 0);

        } else if (child->block == node->block->parent) {
            child->bound = node->block->node->bound;
        }

        bound |= is_sequence(node) ? child->binds : 0;
    }
}

/*
 * A function at the top level cannot run before something mentions it, so it
 * may rely on what is bound by then.  "queue" can hold all of them.
 */
static void
wake_mentioned(const mce_script_t *script, const mce_ast_t *start,
               const mce_ast_t *end, mce_builtins_t bound, mce_ast_t **queue)
{
    size_t count = 0;

    for (;;) {
        for (const mce_ast_t *node = start; node < end; node++) {
            if (!mce_ast_loads(node)) {
                continue;
            }

            mce_var_t *variable = mce_blocks_source(script, node);

            variable->mentioned = true;

            if (variable->dormant != NULL) {
                queue[count++] = variable->dormant;
                variable->dormant = NULL;
            }
        }

        if (count == 0) {
            return;
        }

        mce_ast_t *function = queue[--count];

        function->bound |= bound;
        start = function;
        end = function->end;
    }
}

static bool
calls_or_raises(const mce_ast_t *statement)
{
    for (const mce_ast_t *node = statement; node < statement->end; node++) {
        if (node->kind == PY_CALL || node->kind == PY_RAISE_STATEMENT
            || node->kind == PY_DECORATOR)
        {
            return true;
        }
    }

    return false;
}

static void
wake_functions(mce_script_t *script, mce_ast_t **queue)
{
    mce_ast_t *root = script->root;
    mce_builtins_t bound = 0;

    /* The runtime calls main() once the script ends, which may be early. */
    mce_ast_t main_call = {
        .kind = PY_IDENTIFIER,
        .text = MCE_STR("main"),
        .variable = mce_blocks_find(script, root->block, MCE_STR("main")),
    };
    const mce_ast_t *main_end = &main_call + (main_call.variable != NULL);

    for (mce_ast_t *statement = root + 1; statement < root->end;
         statement = statement->end)
    {
        mce_var_t *name = statement[1].variable;

        if (statement->kind == PY_FUNCTION_DEFINITION && !name->mentioned
            && name->dormant == NULL)
        {
            wake_mentioned(script, statement,
                           mce_ast_field(statement, PY_FIELD_BODY), bound,
                           queue);

            if (!name->mentioned) {
                name->dormant = statement;
                bound |= statement->binds;
                continue;
            }
        }

        wake_mentioned(script, statement, statement->end, bound, queue);

        if (calls_or_raises(statement)) {
            wake_mentioned(script, &main_call, main_end, bound, queue);
        }

        bound |= statement->binds;
    }

    for (mce_ast_t *statement = root + 1; statement < root->end;
         statement = statement->end)
    {
        if (statement->kind == PY_FUNCTION_DEFINITION
            && statement[1].variable->dormant == statement)
        {
            statement->bound |= bound;
        }
    }
}

/*
 * A script's own metaclass could give the class a namespace that drops names.
 */
static bool
has_plain_bases(const mce_ast_t *class)
{
    const mce_ast_t *bases = mce_ast_field(class, PY_FIELD_SUPERCLASSES);

    if (bases == NULL) {
        return true;
    }

    for (const mce_ast_t *node = bases; node < bases->end; node++) {
        if (node->kind == PY_CALL
            || (mce_ast_loads(node) && node->variable->assigned)) {
            return false;
        }
    }

    return true;
}

static void
find_flow(mce_script_t *script)
{
    mce_ast_t *root = script->root;

    for (mce_ast_t *node = root->end - 1; node > root; node--) {
        node->binds = find_binds(node);
    }

    for (mce_ast_t *node = root; node < root->end; node++) {
        hand_down(node);

        if (node->kind == PY_CLASS_DEFINITION) {
            node->opens->plain = has_plain_bases(node);
        }
    }

    mce_ast_t **queue =
        mce_arena_array(script->arena, root->end - root, sizeof(void *));

    if (queue != NULL) {
        wake_functions(script, queue);
    }

    script->flow_known = true;
}

static bool
is_reliable(const mce_var_t *variable)
{
    return variable != NULL && (variable->assigned || variable->imported)
           && !variable->deleted;
}

bool
mce_flow_is_own(mce_script_t *script, const mce_ast_t *identifier)
{
    mce_block_t *home = identifier->variable->block;
    mce_builtins_t bit = mce_builtin_bit(identifier->text);
    bool in_class = home->node->kind == PY_CLASS_DEFINITION;

    if (home->parent != NULL && !in_class) {
        return true;
    }

    if (!script->flow_known) {
        find_flow(script);
    }

    if (in_class && (identifier->bound & bit)
        && is_reliable(identifier->variable) && home->plain)
    {
        return true;
    }

    const mce_var_t *global =
        mce_blocks_find(script, script->root->block, identifier->text);

    /* It is enough that it was bound when any enclosing block was entered. */
    for (const mce_ast_t *at = identifier;
         at != script->root && is_reliable(global); at = at->block->node)
    {
        if ((at->bound & bit)
            && mce_blocks_find(script, at->block, identifier->text) == global)
        {
            return true;
        }
    }

    return false;
}
