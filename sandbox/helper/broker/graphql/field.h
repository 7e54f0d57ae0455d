/* A field of Query or Mutation, as a call. */

#ifndef MCE_GRAPHQL_FIELD_H
#define MCE_GRAPHQL_FIELD_H

#include "helper/broker/kind/kind.h"

extern const mce_kind_ops_t mce_graphql_ops;

#endif /* MCE_GRAPHQL_FIELD_H */
