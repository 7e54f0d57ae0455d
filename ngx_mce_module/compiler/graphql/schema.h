/* A GraphQL schema as it was read, the same for SDL and for introspection. */

#ifndef MCE_GRAPHQL_SCHEMA_H
#define MCE_GRAPHQL_SCHEMA_H

#include "catalog/graphql.h"
#include "compiler/core/node.h"

typedef enum {
    MCE_GRAPHQL_SCALAR,
    MCE_GRAPHQL_ENUM,
    MCE_GRAPHQL_INPUT,
    MCE_GRAPHQL_OBJECT,
    MCE_GRAPHQL_INTERFACE,
    MCE_GRAPHQL_UNION,
    MCE_GRAPHQL_KIND_COUNT
} mce_graphql_kind_t;

typedef enum {
    MCE_GRAPHQL_QUERY,
    MCE_GRAPHQL_MUTATION,
    MCE_GRAPHQL_SUBSCRIPTION,
    MCE_GRAPHQL_ROOT_COUNT
} mce_graphql_root_t;

typedef struct mce_graphql_field_s mce_graphql_field_t;

typedef struct {
    mce_graphql_field_t *items;
    size_t count;
} mce_graphql_fields_t;

/* Also an argument, or a value of an enum.  Names and types are well formed. */
struct mce_graphql_field_s {
    mce_str_t name;
    mce_str_t description;
    mce_str_t type;     /* "[ID!]!" */
    mce_str_t fallback; /* the default value, in GraphQL; or empty */
    mce_graphql_fields_t arguments;
    bool deprecated;
};

typedef struct {
    mce_str_t name;
    mce_str_t description;
    mce_graphql_kind_t kind;
    mce_graphql_fields_t fields;
    mce_graphql_fields_t possible; /* the names of the types that it may be */
    bool defined;                  /* and not just mentioned */
    uint32_t id;                   /* in the catalog */
} mce_graphql_type_t;

/* Set "arena", and zero the rest.  It borrows the text that was read. */
typedef struct {
    mce_arena_t *arena;
    mce_str_t description;
    mce_str_t roots[MCE_GRAPHQL_ROOT_COUNT]; /* names; any may be empty */
    mce_graphql_type_t **types;
    size_t type_count;
    mce_table_t by_name;
} mce_graphql_schema_t;

/* NULL if there is none. */
static inline mce_graphql_type_t *
mce_graphql_find(const mce_graphql_schema_t *schema, mce_str_t name)
{
    size_t index = mce_table_get(&schema->by_name, name);

    return index < schema->type_count ? schema->types[index] : NULL;
}

/* Finds a type, or adds it.  NULL if the arena has failed. */
static inline mce_graphql_type_t *
mce_graphql_mention(mce_graphql_schema_t *schema, mce_str_t name)
{
    mce_graphql_type_t *type = mce_graphql_find(schema, name);

    if (type == NULL
        && (type = mce_arena_alloc(schema->arena, sizeof(*type))) != NULL)
    {
        type->name = name;
        mce_table_add(&schema->by_name, schema->arena, name,
                      schema->type_count);
        mce_arena_push(schema->arena, schema->types, schema->type_count, type);
    }

    return type;
}

/* sdl.c: errors start with "line N". */
int mce_graphql_read_sdl(mce_graphql_schema_t *schema, mce_str_t text,
                         mce_err_t *err);

/* introspection.c: the answer to the query, with or without its "data". */
int mce_graphql_read_introspection(mce_graphql_schema_t *schema,
                                   const mce_node_t *root, mce_err_t *err);

#endif /* MCE_GRAPHQL_SCHEMA_H */
