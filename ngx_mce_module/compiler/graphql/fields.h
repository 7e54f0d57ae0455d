/* The fields of Query and Mutation as operations; see catalog/graphql.h. */

#ifndef MCE_GRAPHQL_FIELDS_H
#define MCE_GRAPHQL_FIELDS_H

#include "compiler/openapi/unit.h"

/* Loads the schema, and fills in the unit's operations and types. */
int mce_graphql_compile(mce_unit_t *unit, mce_err_t *err);

#endif /* MCE_GRAPHQL_FIELDS_H */
