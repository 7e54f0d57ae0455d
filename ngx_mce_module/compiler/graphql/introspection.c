/* The answer to an introspection query: section 4 of the specification. */

#include "compiler/core/prose.h"
#include "compiler/graphql/schema.h"

#define TYPE_MAX_BYTES    (MCE_GRAPHQL_NAME_MAX_BYTES + 4 * MCE_GRAPHQL_MAX_LISTS)
#define MESSAGE_MAX_BYTES 300

#define text_of(node, key) mce_node_text(mce_node_get(node, key))

typedef struct {
    mce_graphql_schema_t *schema;
    const mce_node_t *flawed; /* the first without a usable name or type */
} reader_t;

static const struct {
    const char *name;
    const char *fields;
} kinds[MCE_GRAPHQL_KIND_COUNT] = {
    {"SCALAR", "fields"},
    {"ENUM", "enumValues"},
    {"INPUT_OBJECT", "inputFields"},
    {"OBJECT", "fields"},
    {"INTERFACE", "fields"},
    {"UNION", "fields"},
};

static const char *const root_keys[MCE_GRAPHQL_ROOT_COUNT] = {
    "queryType", "mutationType", "subscriptionType"};

static void
require(reader_t *r, bool condition, const mce_node_t *node)
{
    if (!condition && r->flawed == NULL) {
        r->flawed = node;
    }
}

static mce_str_t
read_name(reader_t *r, const mce_node_t *node)
{
    mce_str_t name = text_of(node, "name");

    require(r, mce_graphql_is_name(name), node);

    return name;
}

static bool
put_type(mce_buf_t *out, const mce_node_t *node, size_t lists)
{
    bool non_null = mce_str_is(text_of(node, "kind"), "NON_NULL");
    bool sound;

    node = non_null ? mce_node_get(node, "ofType") : node;

    if (mce_str_is(text_of(node, "kind"), "LIST")) {
        mce_buf_putc(out, '[');
        sound = lists < MCE_GRAPHQL_MAX_LISTS
                && put_type(out, mce_node_get(node, "ofType"), lists + 1);
        mce_buf_putc(out, ']');

    } else {
        sound = mce_graphql_is_name(text_of(node, "name"));
        mce_buf_append(out, text_of(node, "name"));
    }

    mce_buf_puts(out, non_null ? "!" : "");

    return sound;
}

static mce_graphql_fields_t
read_fields(reader_t *r, const mce_node_t *list, bool typed)
{
    mce_arena_t *arena = r->schema->arena;
    mce_auto_buf mce_buf_t type = MCE_BUF(TYPE_MAX_BYTES);
    mce_graphql_fields_t fields = {0};

    if (mce_node_is(list, MCE_NODE_LIST) && list->count > 0) {
        fields.items =
            mce_arena_array(arena, list->count, sizeof(*fields.items));
    }

    for (const mce_entry_t *item = mce_node_items(list);
         fields.items != NULL && item->value != NULL; item++)
    {
        const mce_node_t *node = item->value;

        mce_buf_truncate(&type, 0);
        require(r, !typed || put_type(&type, mce_node_get(node, "type"), 0),
                node);

        fields.items[fields.count++] = (mce_graphql_field_t){
            .name = read_name(r, node),
            .description = text_of(node, "description"),
            .type = mce_arena_copy(arena, mce_buf_str(&type)),
            .fallback = text_of(node, "defaultValue"),
            .arguments = read_fields(r, mce_node_get(node, "args"), true),
            .deprecated =
                mce_node_flag(mce_node_get(node, "isDeprecated"), false),
        };
    }

    return fields;
}

static void
read_type(reader_t *r, const mce_node_t *node)
{
    mce_graphql_type_t *type =
        mce_graphql_mention(r->schema, read_name(r, node));

    for (size_t kind = 0; type != NULL && kind < MCE_COUNT(kinds); kind++) {
        if (mce_str_is(text_of(node, "kind"), kinds[kind].name)) {
            type->defined = true;
            type->kind = (mce_graphql_kind_t) kind;
            type->description = text_of(node, "description");
            type->fields =
                read_fields(r, mce_node_find(node, mce_str(kinds[kind].fields)),
                            kind != MCE_GRAPHQL_ENUM);
            type->possible =
                read_fields(r, mce_node_get(node, "possibleTypes"), false);
        }
    }
}

static int
explain_absence(mce_arena_t *arena, const mce_node_t *root, mce_err_t *err)
{
    const mce_node_t *error =
        mce_node_items(mce_node_get(root, "errors"))->value;
    mce_str_t message =
        mce_prose_line(arena, text_of(error, "message"), MESSAGE_MAX_BYTES);

    if (error == NULL) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "there is no \"__schema\" with \"types\": this is not "
                        "the answer to a GraphQL introspection query");
    }

    return mce_fail(err, MCE_E_VALIDATION,
                    "introspection failed with \"%.*s\"; if the server has it "
                    "turned off, name a file in graphql_schema",
                    MCE_STR_ARG(message));
}

int
mce_graphql_read_introspection(mce_graphql_schema_t *schema,
                               const mce_node_t *root, mce_err_t *err)
{
    const mce_node_t *data = mce_node_get(root, "data");
    const mce_node_t *top = mce_node_get(data ? data : root, "__schema");
    const mce_node_t *types = mce_node_get(top, "types");
    reader_t r = {.schema = schema};

    if (types == NULL) {
        return explain_absence(schema->arena, root, err);
    }

    schema->description = text_of(top, "description");

    for (size_t i = 0; i < MCE_COUNT(root_keys); i++) {
        const mce_node_t *node = mce_node_find(top, mce_str(root_keys[i]));

        schema->roots[i] = node ? read_name(&r, node) : MCE_STR_EMPTY;
    }

    for (const mce_entry_t *item = mce_node_items(types); item->value; item++) {
        read_type(&r, item->value);
    }

    if (r.flawed != NULL) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "line %u: a name or a type is missing, or is not one "
                        "that GraphQL allows",
                        r.flawed->line);
    }

    return mce_arena_check(schema->arena, "the schema", err);
}
