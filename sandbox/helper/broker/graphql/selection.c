#include "helper/broker/graphql/selection.h"

#include "base/nearest.h"

#define PAGE_INFO       " pageInfo { hasNextPage endCursor }"
#define NAMES_MAX_BYTES 400

typedef struct {
    const mce_selection_t *selection;
    const mce_catalog_t *catalog;
    mce_graphql_lexer_t lexer;
    mce_buf_t *out;
    size_t field_count;
    size_t paged_count;
} checker_t;

/* Where a selection stands. */
typedef struct {
    mce_type_t type; /* without its lists; a scalar unless it is an object */
    size_t depth;
    bool repeats; /* it is inside a list */
} place_t;

/* How a Relay connection holds its items. */
typedef struct {
    const char *opening; /* NULL if the type is no connection */
    const char *closing;
    place_t node;
} connection_t;

static void put_set(checker_t *c, place_t place);

static place_t
enter(const checker_t *c, place_t place, uint32_t id)
{
    place.type = mce_catalog_type_not_none(c->catalog, id);
    place.depth++;

    for (size_t i = 0;
         i < MCE_GRAPHQL_MAX_LISTS && place.type.kind == MCE_TYPE_LIST; i++)
    {
        place.type = mce_catalog_type_not_none(c->catalog, place.type.item);
        place.repeats = true;
    }

    return place;
}

static bool
is_object(place_t place)
{
    return place.type.kind == MCE_TYPE_OBJECT;
}

/* Moves "place" into one of its fields, if it has that. */
static bool
descend(const checker_t *c, place_t *place, mce_str_t name)
{
    mce_member_t member;

    for (size_t i = 0;
         is_object(*place)
         && mce_catalog_member(c->catalog, &place->type, i, &member);
         i++)
    {
        if (mce_str_eq(member.name, name)) {
            *place = enter(c, *place, member.type);
            return true;
        }
    }

    return false;
}

static bool
has_field(const checker_t *c, place_t place, mce_str_t name)
{
    return descend(c, &place, name);
}

static connection_t
as_connection(const checker_t *c, place_t place)
{
    place_t info = place;

    if (!descend(c, &info, MCE_STR("pageInfo"))
        || !has_field(c, info, MCE_STR("hasNextPage"))
        || !has_field(c, info, MCE_STR("endCursor")))
    {
        return (connection_t){0};
    }

    if (descend(c, &place, MCE_STR("nodes"))) {
        return (connection_t){" nodes", "", place};
    }

    if (descend(c, &place, MCE_STR("edges"))
        && descend(c, &place, MCE_STR("node"))) {
        return (connection_t){" edges { node", " }", place};
    }

    return (connection_t){0};
}

/* As the schema has it. */
static mce_str_t
type_name(mce_str_t name)
{
    return mce_str_slice(name, mce_str_starts(name, "T_") ? 2 : 0, name.len);
}

static void
put_scalars(checker_t *c, place_t place)
{
    size_t start = c->out->len;
    mce_member_t member;

    for (size_t i = 0; mce_catalog_member(c->catalog, &place.type, i, &member);
         i++) {
        if (!is_object(enter(c, place, member.type))
            && mce_graphql_is_name(member.name)
            && !mce_str_starts(member.facts, MCE_GRAPHQL_NEEDS)
            && !mce_str_starts(member.facts, MCE_GRAPHQL_DEPRECATED))
        {
            mce_buf_putc(c->out, ' ');
            mce_buf_append(c->out, member.name);
        }
    }

    mce_buf_puts(c->out,
                 c->out->len == start && as_connection(c, place).opening == NULL
                     ? " __typename"
                     : "");
}

static void
put_default(checker_t *c, place_t place)
{
    connection_t connection = as_connection(c, place);

    put_scalars(c, place);

    if (connection.opening == NULL) {
        return;
    }

    mce_buf_puts(c->out, connection.opening);

    if (is_object(connection.node)) {
        mce_buf_puts(c->out, " {");
        put_scalars(c, connection.node);
        mce_buf_puts(c->out, " }");
    }

    mce_buf_puts(c->out, connection.closing);
    mce_buf_puts(c->out, place.depth > 1 ? PAGE_INFO : "");
}

static mce_nearest_t
nearest_member(const checker_t *c, place_t place, mce_str_t name)
{
    mce_nearest_t nearest = {.wanted = name};
    mce_member_t member;

    for (size_t i = 0; mce_catalog_member(c->catalog, &place.type, i, &member);
         i++) {
        mce_nearest_offer(&nearest, member.name);
    }

    return nearest;
}

static void
refuse_field(checker_t *c, place_t place, mce_str_t name)
{
    mce_auto_buf mce_buf_t names = MCE_BUF(MCE_ERR_MAX_BYTES);
    mce_nearest_t nearest = nearest_member(c, place, name);
    mce_member_t member;

    for (size_t i = 0;
         names.len < NAMES_MAX_BYTES
         && mce_catalog_member(c->catalog, &place.type, i, &member);
         i++)
    {
        mce_buf_printf(&names, "%s%.*s", i > 0 ? ", " : "; it has ",
                       MCE_STR_ARG(member.name));
        mce_buf_puts(&names, names.len < NAMES_MAX_BYTES ? "" : ", ...");
    }

    mce_graphql_fail(&c->lexer, "%.*s has no field \"%.*s\"%s",
                     MCE_STR_ARG(type_name(place.type.name)), MCE_STR_ARG(name),
                     nearest.count > 0 ? mce_nearest_hint(&nearest)
                                       : mce_buf_str(&names).data);
}

/* Whether paginate() walks the field that leads here. */
static bool
starts_paging(checker_t *c, place_t place)
{
    if (!c->selection->paged || place.repeats
        || as_connection(c, place).opening == NULL)
    {
        return false;
    }

    if (c->paged_count++ > 0) {
        mce_graphql_fail(
            &c->lexer, "paginate() walks one connection, and this has several");
    }

    return true;
}

static void
put_arguments(checker_t *c, bool paged)
{
    mce_graphql_lexer_t *lexer = &c->lexer;
    bool has_cursor = paged && c->selection->cursor.len > 0;
    bool given = mce_graphql_accept(lexer, "(");
    size_t count = 0;

    while (given && mce_graphql_until(lexer, ")")) {
        mce_str_t name = mce_graphql_name(lexer);

        if (paged && (mce_str_is(name, "after") || mce_str_is(name, "last"))) {
            mce_graphql_fail(
                lexer,
                "paginate() goes forward from the start; leave out \"%.*s\"",
                MCE_STR_ARG(name));
        }

        mce_graphql_expect(lexer, ":");
        mce_buf_printf(c->out, "%s%.*s: ", count++ > 0 ? ", " : "(",
                       MCE_STR_ARG(name));
        mce_graphql_value(lexer, c->out);
    }

    if (has_cursor) {
        mce_buf_puts(c->out, count++ > 0 ? ", after: \"" : "(after: \"");
        mce_json_escape(c->out, c->selection->cursor);
        mce_buf_putc(c->out, '"');
    }

    mce_buf_puts(c->out, count > 0 ? ")" : "");
}

static void
put_field(checker_t *c, place_t place)
{
    mce_graphql_lexer_t *lexer = &c->lexer;
    mce_str_t name = mce_graphql_next(lexer);

    if (mce_graphql_accept(lexer, ":")) {
        mce_buf_printf(c->out, " %.*s:", MCE_STR_ARG(name));
        name = mce_graphql_name(lexer);
    }

    if (mce_str_is(name, "__typename")) {
        place = enter(c, place, MCE_TYPE_STR);

    } else if (!descend(c, &place, name)) {
        refuse_field(c, place, name);
        return;
    }

    bool paged = starts_paging(c, place);

    mce_buf_printf(c->out, " %.*s", MCE_STR_ARG(name));
    put_arguments(c, paged);

    if (is_object(place)) {
        mce_buf_puts(c->out, paged ? " { mcePage:" PAGE_INFO : " {");

        if (mce_str_is(lexer->token, "{")) {
            put_set(c, place);

        } else {
            put_default(c, place);
        }

        mce_buf_puts(c->out, " }");

    } else if (mce_str_is(lexer->token, "{")) {
        mce_graphql_fail(lexer, "\"%.*s\" is a scalar, and has no fields",
                         MCE_STR_ARG(name));
    }
}

static void
refuse_type(checker_t *c, place_t place, mce_str_t name)
{
    mce_nearest_t nearest = {0};

    if (descend(c, &place, MCE_STR("__typename"))) {
        nearest = nearest_member(c, place, name);
    }

    mce_graphql_fail(&c->lexer, "there is no type \"%.*s\" to select from%s",
                     MCE_STR_ARG(name), mce_nearest_hint(&nearest));
}

static void
put_fragment(checker_t *c, place_t place)
{
    mce_auto_buf mce_buf_t known = MCE_BUF(2 * MCE_GRAPHQL_NAME_MAX_BYTES);
    mce_symbol_t symbol;

    if (!mce_graphql_accept(&c->lexer, "on")) {
        mce_graphql_fail(
            &c->lexer,
            "a fragment must be written in place: ... on Type { fields }");
    }

    mce_str_t name = mce_graphql_name(&c->lexer);

    mce_buf_printf(&known, "%s%.*s", mce_graphql_type_prefix(name),
                   MCE_STR_ARG(name));

    if (!mce_catalog_find_symbol(c->catalog, mce_buf_str(&known), &symbol)
        || symbol.kind != MCE_SYMBOL_TYPE
        || !is_object(enter(c, place, symbol.target)))
    {
        refuse_type(c, place, name);
        return;
    }

    mce_buf_printf(c->out, " ... on %.*s {", MCE_STR_ARG(name));
    put_set(c, enter(c, place, symbol.target));
    mce_buf_puts(c->out, " }");
}

/* One or more, up to a closing brace or the end. */
static void
put_fields(checker_t *c, place_t place)
{
    mce_graphql_lexer_t *lexer = &c->lexer;

    do {
        if (place.depth > MCE_GRAPHQL_MAX_DEPTH
            || ++c->field_count > MCE_SELECTION_MAX_FIELDS)
        {
            mce_graphql_fail(lexer, "it may have %d fields, nested %d deep",
                             MCE_SELECTION_MAX_FIELDS, MCE_GRAPHQL_MAX_DEPTH);

        } else if (mce_graphql_accept(lexer, "...")) {
            put_fragment(c, place);

        } else if (lexer->kind == MCE_GRAPHQL_NAME) {
            put_field(c, place);

        } else if (mce_str_is(lexer->token, "@")) {
            mce_graphql_fail(lexer, "a directive cannot be used");

        } else {
            mce_graphql_unexpected(lexer, "a field");
        }

    } while (lexer->kind != MCE_GRAPHQL_END && !mce_str_is(lexer->token, "}"));
}

/* It writes no braces, so that the caller can add fields. */
static void
put_set(checker_t *c, place_t place)
{
    mce_graphql_expect(&c->lexer, "{");
    put_fields(c, place);
    mce_graphql_expect(&c->lexer, "}");
}

/* Whether the text starts with a field of the nodes, not of the connection. */
static bool
is_about_nodes(const checker_t *c, place_t place, connection_t connection)
{
    mce_graphql_lexer_t ahead = c->lexer;
    mce_str_t name;

    do {
        name = mce_graphql_next(&ahead);
    } while (mce_str_is(name, "__typename") || mce_graphql_accept(&ahead, ":"));

    if (connection.opening == NULL || !is_object(connection.node)
        || has_field(c, place, name))
    {
        return false;
    }

    /* A wrong name is the connection's if that has one like it. */
    return has_field(c, connection.node, name)
           || nearest_member(c, place, name).count == 0;
}

static void
put_chosen(checker_t *c, place_t place, connection_t connection)
{
    bool braced = mce_graphql_accept(&c->lexer, "{");

    if (is_about_nodes(c, place, connection)) {
        mce_buf_printf(c->out, "%s {", connection.opening);
        put_fields(c, connection.node);
        mce_buf_printf(c->out, " }%s", connection.closing);

    } else {
        put_fields(c, place);
    }

    if (braced) {
        mce_graphql_expect(&c->lexer, "}");
    }
}

int
mce_selection_put(mce_buf_t *out, const mce_selection_t *selection,
                  mce_err_t *err)
{
    checker_t c = {.selection = selection,
                   .catalog = selection->catalog,
                   .lexer = mce_graphql_lex(selection->text, err),
                   .out = out};
    place_t place = enter(&c, (place_t){0}, selection->type);
    connection_t connection = as_connection(&c, place);

    if (selection->text.len > MCE_SELECTION_MAX_BYTES) {
        return mce_fail(err, MCE_E_VALIDATION, "select: it is over %d bytes",
                        MCE_SELECTION_MAX_BYTES);
    }

    if (is_object(place)) {
        mce_buf_puts(out,
                     starts_paging(&c, place) ? " { mcePage:" PAGE_INFO : " {");

        if (c.lexer.kind == MCE_GRAPHQL_END) {
            put_default(&c, place);

        } else {
            put_chosen(&c, place, connection);
        }

        /* Always, so that a script is warned of pages that it has not read. */
        mce_buf_puts(out, connection.opening ? PAGE_INFO " }" : " }");
    }

    if (c.lexer.kind != MCE_GRAPHQL_END) {
        mce_graphql_unexpected(&c.lexer, "the end");
    }

    if (c.lexer.failed) {
        return mce_wrap(err, "select");
    }

    if (selection->paged && c.paged_count == 0) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "paginate() finds no Relay connection in what is "
                        "selected; select one, or pass offset_arg or page_arg");
    }

    return MCE_OK;
}
