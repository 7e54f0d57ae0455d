/* A schema's types as those of a catalog. */

#ifndef MCE_GRAPHQL_TYPES_H
#define MCE_GRAPHQL_TYPES_H

#include "compiler/graphql/schema.h"
#include "compiler/openapi/unit.h"

/* Fails if a type is used but not defined, or has too many fields. */
int mce_graphql_add_types(mce_unit_t *unit, mce_graphql_schema_t *schema,
                          mce_err_t *err);

/* Whether a field gives Query or Mutation, and so a way to other functions. */
bool mce_graphql_leads_to_root(const mce_graphql_schema_t *schema,
                               const mce_graphql_field_t *field);

/* A field or an argument, with its type's number. */
mce_member_t mce_graphql_member(mce_unit_t *unit,
                                const mce_graphql_schema_t *schema,
                                const mce_graphql_field_t *field);

/* The innermost type of "[ID!]!"; NULL if it is not defined. */
const mce_graphql_type_t *mce_graphql_named(const mce_graphql_schema_t *schema,
                                            mce_str_t type);

#endif /* MCE_GRAPHQL_TYPES_H */
