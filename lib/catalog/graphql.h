/*
 * What the compiler and the broker share of GraphQL: its tokens, and how a
 * schema stands in a catalog.
 *
 * Objects, interfaces and unions are all objects there.  The last two have a
 * member "__typename", whose values are the types that they may be.  An
 * argument's "media_type" is its GraphQL type, such as "[ID!]!".
 */

#ifndef MCE_CATALOG_GRAPHQL_H
#define MCE_CATALOG_GRAPHQL_H

#include "base/json.h"

#define MCE_GRAPHQL_NAME_MAX_BYTES 256
#define MCE_GRAPHQL_MAX_DEPTH      32 /* of selections and of values */
#define MCE_GRAPHQL_MAX_LISTS      8  /* around one type */

/* The wire name of "select", which no argument in a schema can have. */
#define MCE_GRAPHQL_SELECT "$select"

/* A member whose facts start with one of these is in no default selection. */
#define MCE_GRAPHQL_NEEDS      "needs "
#define MCE_GRAPHQL_DEPRECATED "deprecated"

typedef enum {
    MCE_GRAPHQL_END,
    MCE_GRAPHQL_MARK, /* punctuation */
    MCE_GRAPHQL_NAME,
    MCE_GRAPHQL_NUMBER,
    MCE_GRAPHQL_STRING,
    MCE_GRAPHQL_BLOCK /* a string in three quotes */
} mce_graphql_token_t;

/*
 * Failure is sticky: the first sets "failed" and the error, and from then on
 * the token is the end.  So a parser checks once, when it has finished.
 */
typedef struct {
    mce_str_t text;
    mce_str_t token; /* the current one, as it is written */
    mce_graphql_token_t kind;
    mce_err_t *err;
    bool failed;
} mce_graphql_lexer_t;

mce_graphql_lexer_t mce_graphql_lex(mce_str_t text, mce_err_t *err);

/* Moves on, and returns the token that was current. */
mce_str_t mce_graphql_next(mce_graphql_lexer_t *lexer);

/* Moves on if the token is this mark or name. */
bool mce_graphql_accept(mce_graphql_lexer_t *lexer, const char *token);

/* These fail if the token is another. */
void mce_graphql_expect(mce_graphql_lexer_t *lexer, const char *token);
mce_str_t mce_graphql_name(mce_graphql_lexer_t *lexer);

/* For a loop over a bracket's contents: false at "closing", or on failure. */
bool mce_graphql_until(mce_graphql_lexer_t *lexer, const char *closing);

void mce_graphql_fail(mce_graphql_lexer_t *lexer, const char *fmt, ...)
    MCE_PRINTF(2, 3);

/* "expected WANTED, not TOKEN". */
void mce_graphql_unexpected(mce_graphql_lexer_t *lexer, const char *wanted);

/* Read a type, or a value without variables, and append it in a fixed form. */
void mce_graphql_type(mce_graphql_lexer_t *lexer, mce_buf_t *out);
void mce_graphql_value(mce_graphql_lexer_t *lexer, mce_buf_t *out);

/* Appends the text of a token that is a string, of either kind. */
void mce_graphql_unquote(mce_buf_t *out, mce_str_t token);

bool mce_graphql_is_name(mce_str_t text);

/*
 * What goes before a type's name in a catalog: "T_" if the name could be taken
 * for a function's or for one of Python's, and else nothing.
 */
const char *mce_graphql_type_prefix(mce_str_t name);

#endif /* MCE_CATALOG_GRAPHQL_H */
