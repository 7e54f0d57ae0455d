/* The schema definition language: section 3 of the GraphQL specification. */

#include "base/text.h"
#include "compiler/graphql/schema.h"

typedef struct {
    mce_graphql_schema_t *schema;
    mce_graphql_lexer_t lexer;
    mce_buf_t scratch;
    bool names_roots;
} reader_t;

static const char *const keywords[MCE_GRAPHQL_KIND_COUNT] = {
    "scalar", "enum", "input", "type", "interface", "union"};

static const struct {
    const char *keyword;
    const char *usual_name;
} roots[MCE_GRAPHQL_ROOT_COUNT] = {
    {"query", "Query"},
    {"mutation", "Mutation"},
    {"subscription", "Subscription"},
};

static mce_str_t
take(reader_t *r)
{
    mce_str_t text = mce_arena_copy(r->schema->arena, mce_buf_str(&r->scratch));

    r->schema->arena->failed |= r->scratch.failed;
    mce_buf_truncate(&r->scratch, 0);

    return text;
}

static void
add(reader_t *r, mce_graphql_fields_t *list, mce_graphql_field_t field)
{
    mce_arena_push(r->schema->arena, list->items, list->count, field);
}

static mce_str_t
read_description(reader_t *r)
{
    if (r->lexer.kind < MCE_GRAPHQL_STRING) {
        return MCE_STR_EMPTY;
    }

    mce_graphql_unquote(&r->scratch, mce_graphql_next(&r->lexer));

    return take(r);
}

/* Returns whether @deprecated is among them. */
static bool
read_directives(reader_t *r)
{
    mce_graphql_lexer_t *lexer = &r->lexer;
    bool deprecated = false;

    while (mce_graphql_accept(lexer, "@")) {
        deprecated |= mce_str_is(mce_graphql_name(lexer), "deprecated");

        if (!mce_graphql_accept(lexer, "(")) {
            continue;
        }

        while (mce_graphql_until(lexer, ")")) {
            mce_graphql_name(lexer);
            mce_graphql_expect(lexer, ":");
            mce_graphql_value(lexer, &r->scratch);
            mce_buf_truncate(&r->scratch, 0);
        }
    }

    return deprecated;
}

/* Arguments are read as the fields of an input, so this goes one deep. */
static void
read_fields(reader_t *r, mce_graphql_fields_t *list, mce_graphql_kind_t kind,
            const char *closing)
{
    mce_graphql_lexer_t *lexer = &r->lexer;

    while (mce_graphql_until(lexer, closing)) {
        mce_graphql_field_t field = {.description = read_description(r)};

        field.name = mce_graphql_name(lexer);

        if (kind >= MCE_GRAPHQL_OBJECT && mce_graphql_accept(lexer, "(")) {
            read_fields(r, &field.arguments, MCE_GRAPHQL_INPUT, ")");
        }

        if (kind != MCE_GRAPHQL_ENUM) {
            mce_graphql_expect(lexer, ":");
            mce_graphql_type(lexer, &r->scratch);
            field.type = take(r);
        }

        if (kind == MCE_GRAPHQL_INPUT && mce_graphql_accept(lexer, "=")) {
            mce_graphql_value(lexer, &r->scratch);
            field.fallback = take(r);
        }

        field.deprecated = read_directives(r);
        add(r, list, field);
    }
}

/* Names with a separator between them, which may also come first. */
static mce_graphql_fields_t
read_names(reader_t *r, mce_graphql_fields_t list, const char *separator)
{
    mce_graphql_accept(&r->lexer, separator);

    do {
        add(r, &list,
            (mce_graphql_field_t){.name = mce_graphql_name(&r->lexer)});
    } while (mce_graphql_accept(&r->lexer, separator));

    return list;
}

static void
read_interfaces(reader_t *r, mce_str_t name)
{
    mce_graphql_fields_t names = read_names(r, (mce_graphql_fields_t){0}, "&");

    for (size_t i = 0; i < names.count; i++) {
        mce_graphql_type_t *interface =
            mce_graphql_mention(r->schema, names.items[i].name);

        if (interface != NULL) {
            add(r, &interface->possible, (mce_graphql_field_t){.name = name});
        }
    }
}

/* An extension reads the same as a definition, and adds to the type. */
static void
read_type(reader_t *r, mce_graphql_kind_t kind, mce_str_t description)
{
    mce_graphql_lexer_t *lexer = &r->lexer;
    mce_graphql_type_t *type =
        mce_graphql_mention(r->schema, mce_graphql_name(lexer));

    if (type == NULL) {
        return;
    }

    if (type->defined && type->kind != kind) {
        mce_graphql_fail(lexer, "%.*s is already defined with \"%s\"",
                         MCE_STR_ARG(type->name), keywords[type->kind]);
    }

    type->defined = true;
    type->kind = kind;
    type->description = description.len ? description : type->description;

    if (mce_graphql_accept(lexer, "implements")) {
        read_interfaces(r, type->name);
    }

    read_directives(r);

    if (kind == MCE_GRAPHQL_UNION && mce_graphql_accept(lexer, "=")) {
        type->possible = read_names(r, type->possible, "|");

    } else if (mce_graphql_accept(lexer, "{")) {
        read_fields(r, &type->fields, kind, "}");
    }
}

static void
read_roots(reader_t *r)
{
    mce_graphql_lexer_t *lexer = &r->lexer;

    read_directives(r);

    if (!mce_graphql_accept(lexer, "{")) {
        return;
    }

    while (mce_graphql_until(lexer, "}")) {
        size_t i = 0;

        while (i < MCE_COUNT(roots)
               && !mce_graphql_accept(lexer, roots[i].keyword)) {
            i++;
        }

        if (i == MCE_COUNT(roots)) {
            mce_graphql_unexpected(lexer, "query, mutation or subscription");
            return;
        }

        mce_graphql_expect(lexer, ":");
        r->schema->roots[i] = mce_graphql_name(lexer);
    }
}

static void
skip_directive_definition(reader_t *r)
{
    mce_graphql_fields_t unused = {0};

    mce_graphql_expect(&r->lexer, "@");
    mce_graphql_name(&r->lexer);

    if (mce_graphql_accept(&r->lexer, "(")) {
        read_fields(r, &unused, MCE_GRAPHQL_INPUT, ")");
    }

    mce_graphql_accept(&r->lexer, "repeatable");
    mce_graphql_expect(&r->lexer, "on");
    read_names(r, unused, "|");
}

static void
read_definition(reader_t *r)
{
    mce_str_t description = read_description(r);
    bool extends = mce_graphql_accept(&r->lexer, "extend");

    for (mce_graphql_kind_t kind = 0; kind < MCE_GRAPHQL_KIND_COUNT; kind++) {
        if (mce_graphql_accept(&r->lexer, keywords[kind])) {
            read_type(r, kind, description);
            return;
        }
    }

    if (mce_graphql_accept(&r->lexer, "schema")) {
        r->schema->description = extends ? r->schema->description : description;
        r->names_roots |= !extends;
        read_roots(r);

    } else if (mce_graphql_accept(&r->lexer, "directive")) {
        skip_directive_definition(r);

    } else {
        mce_graphql_unexpected(&r->lexer, "a definition of a GraphQL schema, "
                                          "such as \"type\"");
    }
}

int
mce_graphql_read_sdl(mce_graphql_schema_t *schema, mce_str_t text,
                     mce_err_t *err)
{
    reader_t r = {.schema = schema,
                  .lexer = mce_graphql_lex(text, err),
                  .scratch = MCE_BUF(schema->arena->max_bytes)};

    while (r.lexer.kind != MCE_GRAPHQL_END && !schema->arena->failed) {
        read_definition(&r);
    }

    mce_buf_free(&r.scratch);

    if (r.lexer.failed) {
        size_t at = (size_t) (r.lexer.token.data - r.lexer.text.data);

        return mce_wrap(err, "line %zu", mce_text_line(text, at));
    }

    for (size_t i = 0; i < MCE_COUNT(roots) && !r.names_roots; i++) {
        mce_str_t name = mce_str(roots[i].usual_name);

        if (schema->roots[i].len == 0 && mce_graphql_find(schema, name)) {
            schema->roots[i] = name;
        }
    }

    return mce_arena_check(schema->arena, "the schema", err);
}
