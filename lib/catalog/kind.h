/*
 * The kinds of source that a server can be.  Each has a row in the compiler's
 * table (compiler/compiler.c) and in the broker's (helper/broker/kinds.c).
 *
 * A catalog has no kind: the operator's configuration alone says it.  A tool or
 * a field is stored as the operation "POST /NAME", or "GET /NAME" if its kind
 * can send it in a way that only reads.  Its arguments are query parameters.
 */

#ifndef MCE_KIND_H
#define MCE_KIND_H

typedef enum {
    MCE_KIND_OPENAPI,
    MCE_KIND_MCP,
    MCE_KIND_GRAPHQL,
    MCE_KIND_COUNT
} mce_kind_t;

#endif /* MCE_KIND_H */
