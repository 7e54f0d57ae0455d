/*
 * The nodes and fields of tree-sitter-python that the guard tells apart.  The
 * grammar has each of these names, in lower case.
 */

#ifndef MCE_GUARD_GRAMMAR_H
#define MCE_GUARD_GRAMMAR_H

#include <tree_sitter/api.h>

/* clang-format off */
#define MCE_KINDS(X)                                                           \
    X(ALIASED_IMPORT) X(ARGUMENT_LIST) X(AS_PATTERN) X(AS_PATTERN_TARGET)      \
    X(ASSIGNMENT) X(AUGMENTED_ASSIGNMENT) X(BINARY_OPERATOR) X(BLOCK)          \
    X(BOOLEAN_OPERATOR) X(BREAK_STATEMENT) X(CALL) X(CASE_CLAUSE)              \
    X(CASE_PATTERN) X(CLASS_DEFINITION) X(CLASS_PATTERN) X(COMMENT)            \
    X(COMPARISON_OPERATOR) X(CONCATENATED_STRING) X(CONTINUE_STATEMENT)        \
    X(DECORATED_DEFINITION) X(DECORATOR) X(DEFAULT_PARAMETER)                  \
    X(DELETE_STATEMENT) X(DICTIONARY_COMPREHENSION) X(DICTIONARY_SPLAT)        \
    X(DICTIONARY_SPLAT_PATTERN) X(DOTTED_NAME) X(ELIF_CLAUSE) X(ELSE_CLAUSE)   \
    X(EXCEPT_CLAUSE) X(EXCEPT_GROUP_CLAUSE) X(EXEC_STATEMENT)                  \
    X(EXPRESSION_LIST) X(EXPRESSION_STATEMENT) X(FINALLY_CLAUSE)               \
    X(FOR_IN_CLAUSE) X(FOR_STATEMENT) X(FORMAT_EXPRESSION)                     \
    X(FUNCTION_DEFINITION) X(FUTURE_IMPORT_STATEMENT) X(GENERATOR_EXPRESSION)  \
    X(GENERIC_TYPE) X(GLOBAL_STATEMENT) X(IDENTIFIER) X(IF_CLAUSE)             \
    X(IF_STATEMENT) X(IMPORT_FROM_STATEMENT) X(IMPORT_STATEMENT)               \
    X(INTERPOLATION) X(KEYWORD_ARGUMENT) X(KEYWORD_PATTERN) X(LAMBDA)          \
    X(LAMBDA_PARAMETERS) X(LINE_CONTINUATION) X(LIST) X(LIST_COMPREHENSION)    \
    X(LIST_PATTERN) X(LIST_SPLAT) X(LIST_SPLAT_PATTERN) X(MATCH_STATEMENT)     \
    X(MODULE) X(NAMED_EXPRESSION) X(NONLOCAL_STATEMENT) X(NOT_OPERATOR)        \
    X(PARAMETERS) X(PARENTHESIZED_EXPRESSION) X(PATTERN_LIST)                  \
    X(PRINT_STATEMENT) X(RAISE_STATEMENT) X(RELATIVE_IMPORT)                   \
    X(RETURN_STATEMENT) X(SET_COMPREHENSION) X(SPLAT_PATTERN) X(STRING)        \
    X(STRING_CONTENT) X(SUBSCRIPT) X(TRY_STATEMENT) X(TUPLE) X(TUPLE_PATTERN)  \
    X(TYPE) X(TYPE_ALIAS_STATEMENT) X(TYPED_DEFAULT_PARAMETER)                 \
    X(TYPED_PARAMETER) X(WHILE_STATEMENT) X(WILDCARD_IMPORT) X(WITH_CLAUSE)    \
    X(WITH_ITEM) X(WITH_STATEMENT) X(DICTIONARY) X(PAIR)

#define MCE_FIELDS(X)                                                          \
    X(ALIAS) X(ALTERNATIVE) X(BODY) X(CONDITION) X(CONSEQUENCE) X(EXPRESSION)  \
    X(GUARD) X(LEFT) X(MODULE_NAME) X(NAME) X(RIGHT) X(SUBSCRIPT)              \
    X(SUPERCLASSES) X(TYPE) X(VALUE)

#define MCE_KIND(name)   PY_##name,
#define MCE_FIELD(name)  PY_FIELD_##name,

typedef enum { PY_OTHER, PY_DOT, PY_OPEN, MCE_KINDS(MCE_KIND) } mce_ast_kind_t;
typedef enum { PY_FIELD_OTHER, MCE_FIELDS(MCE_FIELD) } mce_ast_field_t;
/* clang-format on */

/* Call this first.  It is safe on any thread. */
const TSLanguage *mce_grammar_language(void);

/* Of the unnamed tokens, only "." and "(" have a kind. */
mce_ast_kind_t mce_grammar_kind(TSSymbol symbol);
mce_ast_field_t mce_grammar_field(TSFieldId id);

#endif /* MCE_GUARD_GRAMMAR_H */
