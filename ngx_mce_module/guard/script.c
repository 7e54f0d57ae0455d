#include "guard/script.h"

#include <stdio.h>

#include "base/text.h"

void
mce_script_report(const mce_script_t *script, mce_code_t code, const char *at,
                  const char *fmt, ...)
{
    char message[MCE_ERR_MAX_BYTES];
    va_list args;

    va_start(args, fmt);
    (void) vsnprintf(message, sizeof(message), fmt, args);
    va_end(args);

    mce_err_set(script->err, code, "line %zu: %s: %s",
                mce_text_line(script->code, (size_t) (at - script->code.data)),
                code == MCE_E_SYNTAX ? "SyntaxError" : "SecurityViolationError",
                message);
}

const mce_ast_t *
mce_ast_field(const mce_ast_t *node, mce_ast_field_t field)
{
    for (const mce_ast_t *child = node + 1; child < node->end;
         child = child->end) {
        if (child->field == field) {
            return child;
        }
    }

    return NULL;
}

const mce_ast_t *
mce_ast_child(const mce_ast_t *node, size_t index)
{
    for (const mce_ast_t *child = node + 1; child < node->end;
         child = child->end) {
        if (index-- == 0) {
            return child;
        }
    }

    return NULL;
}

const mce_ast_t *
mce_ast_arguments(const mce_ast_t *identifier)
{
    const mce_ast_t *next = identifier->end;

    return identifier->before_call && next->kind == PY_ARGUMENT_LIST ? next
                                                                     : NULL;
}

bool
mce_ast_loads(const mce_ast_t *node)
{
    return node->kind == PY_IDENTIFIER
           && (node->role == MCE_ROLE_LOAD || node->role == MCE_ROLE_UPDATE);
}
