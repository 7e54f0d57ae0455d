/*
 * Python's lexical rules: the only ways in which foreign text enters generated
 * code.  Whatever the bytes, they stay inside their token.
 */

#ifndef MCE_SYNTAX_H
#define MCE_SYNTAX_H

#include "base/buf.h"

/* Hard keywords only: "match" and "type" are good names. */
bool mce_syntax_is_keyword(mce_str_t text);

/* ASCII, no keyword, and not a name that a class body would mangle. */
bool mce_syntax_is_name(mce_str_t text);

/* A name as it is; anything else becomes "_". */
void mce_syntax_name(mce_buf_t *out, mce_str_t text);

/* A string literal, with its quotes. */
void mce_syntax_string(mce_buf_t *out, mce_str_t text);

/* The inside of one line of a docstring. */
void mce_syntax_doc_line(mce_buf_t *out, mce_str_t text);

/*
 * Text on one line, for a comment or a listing.  Past "max_bytes" it ends with
 * a sentence if it can, or else with a word and "...".
 */
void mce_syntax_brief(mce_buf_t *out, mce_str_t text, size_t max_bytes);

#endif /* MCE_SYNTAX_H */
