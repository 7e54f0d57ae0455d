/* Nodes that parse cleanly, but not always as CPython would parse them. */

#include "guard/script.h"

static int
check_identifier(const mce_script_t *script, const mce_ast_t *node)
{
    for (size_t i = 0; i < node->text.len; i++) {
        if ((unsigned char) node->text.data[i] >= 0x80) {
            return mce_refuse(script, node->text.data,
                              "a name with non-ASCII letters is not allowed, "
                              "since Python may read it as another; spell "
                              "names in ASCII (strings may hold any text)");
        }
    }

    return MCE_OK;
}

/* The grammar skips the character after these, even a closing quote. */
static int
check_string(const mce_script_t *script, const mce_ast_t *node)
{
    mce_str_t text = node->text;
    bool bytes = false;
    size_t i = 0;

    for (; i < text.len && mce_is_alnum(text.data[i]); i++) {
        if (mce_to_lower(text.data[i]) == 'r') {
            return MCE_OK;
        }

        bytes |= mce_to_lower(text.data[i]) == 'b';
    }

    for (; bytes && i + 1 < text.len; i++) {
        if (text.data[i] != '\\') {
            continue;
        }

        char c = text.data[++i];

        if (c == 'N' || c == 'u' || c == 'U') {
            return mce_refuse(script, text.data + i,
                              "\\%c is not allowed in a bytes literal; double "
                              "the backslash, or write \"...\".encode()",
                              c);
        }
    }

    return MCE_OK;
}

static int
check_print(const mce_script_t *script, const mce_ast_t *node)
{
    const mce_ast_t *first = mce_ast_child(node, 0);

    if (first != NULL && mce_str_starts(first->text, ">>")) {
        return mce_refuse(script, node->text.data,
                          "\"print >>\" is not allowed; write print(...)");
    }

    return mce_refuse_syntax(script, node->text.data,
                             "print is a function; write print(...)");
}

/*
 * Scopes are only right if blocks are, and the grammar accepts indentation
 * that fits no block.  So each line must stand where its block does.
 */
static int
check_block(const mce_script_t *script, const mce_ast_t *block)
{
    const mce_ast_t *first = mce_ast_child(block, 0);

    if (first == NULL) {
        return block->parent == NULL
                   ? MCE_OK
                   : mce_refuse_syntax(
                       script, block->parent->text.data,
                       "expected an indented block after "
                       "this line; an empty one needs \"pass\"");
    }

    int column = block->parent == NULL ? 0 : first->column;
    bool inside = block->parent == NULL || column > block->parent->column;

    for (const mce_ast_t *statement = block + 1; statement < block->end;
         statement = statement->end)
    {
        if (statement->column >= 0 && (statement->column != column || !inside))
        {
            return mce_refuse_syntax(script, statement->text.data,
                                     "unexpected indentation; line it up with "
                                     "the other statements of its block");
        }
    }

    return MCE_OK;
}

/* "else", "except" and the like, and what follows a decorator. */
static int
check_clause(const mce_script_t *script, const mce_ast_t *node)
{
    const mce_ast_t *parent = node->parent;

    if (node->column < 0 || parent->kind == PY_BLOCK
        || parent->kind == PY_MODULE || node->column == parent->column)
    {
        return MCE_OK;
    }

    return mce_refuse_syntax(script, node->text.data,
                             "unexpected indentation; line it up with the "
                             "statement that it belongs to");
}

static int
check_node(const mce_script_t *script, const mce_ast_t *node)
{
    switch (node->kind) {
    case PY_MODULE:
    case PY_BLOCK:
        return check_block(script, node);

    case PY_IDENTIFIER:
        return check_identifier(script, node);

    case PY_STRING:
        return check_string(script, node);

    case PY_PRINT_STATEMENT:
        return check_print(script, node);

    case PY_EXEC_STATEMENT:
        return mce_refuse(script, node->text.data,
                          "exec is not allowed; write the code in the script");

    case PY_TYPE_ALIAS_STATEMENT:
        return mce_refuse(script, node->text.data,
                          "an assignment that starts with \"type\" is not "
                          "allowed; write Alias = ..., or cls = type(x) and "
                          "then cls.name = ...");

    case PY_NAMED_EXPRESSION:
        if (node->parent->kind == PY_INTERPOLATION
            || node->parent->kind == PY_FORMAT_EXPRESSION)
        {
            return mce_refuse(script, node->text.data,
                              "\":=\" is not allowed directly in an f-string "
                              "field; write {(x := ...)} to assign, or "
                              "format(x, \"=10\") to pad");
        }

        return MCE_OK;

    default:
        return check_clause(script, node);
    }
}

int
mce_shape_check(mce_script_t *script)
{
    for (mce_ast_t *node = script->root; node < script->root->end; node++) {
        if (check_node(script, node) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}
