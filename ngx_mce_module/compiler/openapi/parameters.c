/* Parameter Objects: which apply to an operation, and how each is sent. */

#include "base/wildcard.h"
#include "compiler/openapi/shape.h"
#include "compiler/openapi/unit.h"

#define MAX_LIST_DEPTH 16

static const char *const location_names[] = {
    [MCE_IN_PATH] = "path",     [MCE_IN_QUERY] = "query",
    [MCE_IN_HEADER] = "header", [MCE_IN_QUERYSTRING] = "querystring",
    [MCE_IN_COOKIE] = "cookie", [MCE_IN_FORM] = "formData",
    [MCE_IN_BODY] = "body",
};

#define IN(location) (1U << MCE_IN_##location)

typedef struct {
    const char *name;
    mce_style_t style;
    unsigned locations;
} style_name_t;

static const style_name_t styles[] = {
    {"simple", MCE_STYLE_SIMPLE, IN(PATH) | IN(HEADER)},
    {"label", MCE_STYLE_LABEL, IN(PATH)},
    {"matrix", MCE_STYLE_MATRIX, IN(PATH)},
    {"form", MCE_STYLE_FORM, IN(QUERY) | IN(COOKIE) | IN(FORM)},
    {"spaceDelimited", MCE_STYLE_SPACE_DELIMITED, IN(QUERY) | IN(FORM)},
    {"pipeDelimited", MCE_STYLE_PIPE_DELIMITED, IN(QUERY) | IN(FORM)},
    {"deepObject", MCE_STYLE_DEEP_OBJECT, IN(QUERY) | IN(FORM)},
    {"cookie", MCE_STYLE_COOKIE, IN(COOKIE)},
};

static mce_style_t
default_style(mce_param_in_t in)
{
    return in == MCE_IN_PATH || in == MCE_IN_HEADER ? MCE_STYLE_SIMPLE
                                                    : MCE_STYLE_FORM;
}

mce_param_t *
mce_parameter_add(mce_unit_t *unit, mce_param_in_t in, mce_str_t wire_name)
{
    mce_operation_t *operation = unit->current;
    size_t count = operation->op.param_count;
    mce_param_t *params = unit->gathered;

    if (count == MCE_OP_MAX_PARAMS) {
        mce_unit_skip(unit, "it has more than %d parameters",
                      MCE_OP_MAX_PARAMS);
        return NULL;
    }

    params[count] = (mce_param_t){
        .wire_name = wire_name,
        .in = in,
        .style = default_style(in),
        .explode = default_style(in) == MCE_STYLE_FORM,
        .type = MCE_TYPE_STR,
    };

    operation->params = params;
    operation->op.param_count++;

    return &params[count];
}

static void
read_collection_format(const mce_node_t *node, mce_param_t *param)
{
    mce_str_t format = mce_node_text(mce_node_get(node, "collectionFormat"));

    param->explode =
        param->style == MCE_STYLE_FORM && mce_str_is(format, "multi");

    if (mce_str_is(format, "ssv")) {
        param->style = MCE_STYLE_SPACE_DELIMITED;

    } else if (mce_str_is(format, "tsv")) {
        param->style = MCE_STYLE_TAB_DELIMITED;

    } else if (mce_str_is(format, "pipes")) {
        param->style = MCE_STYLE_PIPE_DELIMITED;
    }
}

/* Each list inside a list has a collectionFormat of its own. */
static mce_str_t
read_delimiters(mce_unit_t *unit, const mce_node_t *node)
{
    char delimiters[MAX_LIST_DEPTH];
    size_t count = 0;

    while (count < MAX_LIST_DEPTH
           && (node = mce_ref_follow(&unit->documents,
                                     mce_node_get(node, "items")))
           && mce_str_is(mce_node_text(mce_node_get(node, "type")), "array"))
    {
        mce_str_t format =
            mce_node_text(mce_node_get(node, "collectionFormat"));

        delimiters[count++] = (char) (mce_str_is(format, "ssv")     ? ' '
                                      : mce_str_is(format, "tsv")   ? '\t'
                                      : mce_str_is(format, "pipes") ? '|'
                                                                    : ',');
    }

    return count ? mce_arena_copy(unit->arena, (mce_str_t){delimiters, count})
                 : MCE_STR_EMPTY;
}

static void
read_style_name(mce_unit_t *unit, mce_str_t name, mce_param_t *param)
{
    for (size_t i = 0; i < MCE_COUNT(styles); i++) {
        if (mce_str_is_nocase(name, styles[i].name)
            && (styles[i].locations & 1U << param->in))
        {
            param->style = styles[i].style;
            return;
        }
    }

    mce_unit_repair(unit,
                    "\"%.*s\" has the style \"%.*s\", which is not one for "
                    "the %s, so it takes the default",
                    MCE_STR_ARG(param->wire_name), MCE_STR_ARG(name),
                    location_names[param->in]);
}

void
mce_parameter_read_style(mce_unit_t *unit, const mce_node_t *node,
                         mce_param_t *param)
{
    mce_str_t name = mce_node_text(mce_node_get(node, "style"));
    const mce_node_t *explode = mce_node_get(node, "explode");

    param->style = default_style(param->in);
    param->allow_reserved =
        mce_node_flag(mce_node_get(node, "allowReserved"), false)
        || mce_node_flag(mce_node_get(node, "x-multi-segment"), false)
        || mce_node_flag(mce_node_get(node, "x-ms-skip-url-encoding"), false);

    if (name.len > 0) {
        read_style_name(unit, name, param);

    } else if (explode == NULL
               && (unit->swagger || mce_node_get(node, "collectionFormat")))
    {
        read_collection_format(node, param);
        param->delimiters = read_delimiters(unit, node);
        return;
    }

    /* "simple" in a query is a common way to ask for commas. */
    param->explode = mce_node_flag(
        explode, (param->style == MCE_STYLE_FORM && !mce_str_is(name, "simple"))
                     || param->style == MCE_STYLE_COOKIE
                     || param->style == MCE_STYLE_DEEP_OBJECT);
}

/* Sets the style too, where "content" stands in for a schema. */
static mce_node_t *
find_schema(mce_unit_t *unit, mce_node_t *node, mce_param_t *param)
{
    mce_node_t *schema = mce_node_get(node, "schema");
    const mce_entry_t *content =
        mce_node_members(mce_unit_get(unit, node, "content"));

    if (schema == NULL && content->value != NULL) {
        param->style = MCE_STYLE_CONTENT;
        param->media_type = mce_content_type(content->key, "application/json");

        return mce_node_get(mce_ref_follow(&unit->documents, content->value),
                            "schema");
    }

    /* Swagger 2.0 puts the schema's keywords in the parameter itself. */
    return schema ? schema : node;
}

/* Whether a path parameter keeps its slashes, and where they may stand. */
static void
read_shape(mce_unit_t *unit, mce_node_t *node, mce_node_t *schema,
           mce_param_t *param)
{
    mce_str_t pattern = mce_schema_pattern(unit, schema);
    bool reserved =
        mce_node_flag(mce_node_get(node, "x-reservedExpansion"), false)
        || mce_node_flag(mce_node_get(schema, "x-reservedExpansion"), false);

    /* Amazon wants the slashes of its resource names encoded. */
    if (mce_str_find(mce_str_slice(pattern, 0, 8), MCE_STR("arn:"))
            != MCE_NOT_FOUND
        && !reserved)
    {
        return;
    }

    param->shape =
        reserved && pattern.len == 0
            ? MCE_STR("*")
            : mce_shape_from_pattern(pattern, !reserved, unit->arena);

    if (reserved && param->shape.len == 0) {
        param->shape = MCE_STR("{}");
        mce_unit_repair(
            unit,
            "the pattern of \"%.*s\" does not make plain where slashes may stand, so they are refused",
            MCE_STR_ARG(param->wire_name));

    } else if (mce_str_find_char(param->shape, '/') != MCE_NOT_FOUND) {
        param->facts = mce_arena_printf(unit->arena, "like %.*s",
                                        MCE_STR_ARG(param->shape));
    }
}

static void
read_parameter(mce_unit_t *unit, mce_node_t *entry, mce_node_t *node,
               mce_param_t *param)
{
    mce_parameter_read_style(unit, node, param);

    mce_node_t *schema = find_schema(unit, node, param);
    mce_str_t word =
        param->in == MCE_IN_BODY ? MCE_STR("Body") : param->wire_name;

    param->description = mce_schema_description(unit, entry);
    param->facts = mce_schema_facts(unit, schema);
    param->example = mce_schema_example(unit, node, schema);
    param->type =
        mce_schema_type(unit, schema, mce_operation_origin(unit, word));

    if (param->in == MCE_IN_PATH && param->style == MCE_STYLE_SIMPLE) {
        read_shape(unit, node, schema, param);
    }

    /* The path says which of its parameters are required. */
    param->required = param->in != MCE_IN_PATH
                      && mce_node_flag(mce_node_get(node, "required"), false);

    if (param->description.len == 0) {
        param->description = mce_schema_description(unit, schema);
    }

    if (schema != node
        && mce_node_flag(mce_node_get(node, "deprecated"), false)) {
        param->facts = MCE_STR("deprecated");
    }

    if (param->type == MCE_TYPE_ANY && param->in != MCE_IN_BODY
        && schema == node && mce_node_get(node, "type") == NULL)
    {
        param->type = MCE_TYPE_STR;
    }

    /* The request itself says these, so no script has to. */
    if (param->in == MCE_IN_HEADER
        && mce_wildcard_fits(param->wire_name,
                             "accept content-length content-type host"))
    {
        param->required = false;
    }
}

static void
read_shared_parameter(mce_unit_t *unit, mce_node_t *node, mce_param_t *param)
{
    if (node->param != 0) {
        *param = unit->known_params[node->param - 1];
        return;
    }

    read_parameter(unit, node, node, param);

    if (mce_arena_push(unit->arena, unit->known_params, unit->known_param_count,
                       *param))
    {
        node->param = (uint32_t) unit->known_param_count;
    }
}

/* The one that a later declaration overrides, if any. */
static mce_param_t *
find_same(const mce_operation_t *operation, mce_param_in_t in, mce_str_t name)
{
    for (size_t i = 0; i < operation->op.param_count; i++) {
        mce_param_t *param = &operation->params[i];

        if (param->in == in
            && (in == MCE_IN_BODY || mce_str_eq(param->wire_name, name)
                || (in == MCE_IN_HEADER
                    && mce_str_eq_nocase(param->wire_name, name))))
        {
            return param;
        }
    }

    return NULL;
}

static bool
find_location(mce_unit_t *unit, const mce_node_t *node, mce_str_t name,
              mce_param_in_t *in)
{
    mce_str_t text = mce_unit_text(unit, node, "in");

    for (size_t i = 0; i < MCE_COUNT(location_names); i++) {
        if (mce_str_is_nocase(text, location_names[i])) {
            *in = (mce_param_in_t) i;
            return true;
        }
    }

    mce_str_t braced =
        mce_arena_printf(unit->arena, "{%.*s}", MCE_STR_ARG(name));

    *in = MCE_IN_PATH;

    return mce_str_find(unit->current->route, braced) != MCE_NOT_FOUND;
}

static const char *
find_flaw(mce_unit_t *unit, const mce_node_t *node, mce_str_t name,
          mce_param_in_t *in)
{
    if (!find_location(unit, node, name, in)) {
        return "has no valid \"in\"";
    }

    /* The names of these two are never sent. */
    if (*in != MCE_IN_BODY && *in != MCE_IN_QUERYSTRING
        && (name.len == 0 || name.len > MCE_NAME_MAX_BYTES))
    {
        return "has no usable name";
    }

    if (*in == MCE_IN_HEADER && !mce_str_is_token(name)) {
        return "has a name that no header can have";
    }

    return NULL;
}

static int
add_declared(mce_unit_t *unit, mce_node_t *entry)
{
    mce_node_t *node = mce_ref_follow(&unit->documents, entry);

    if (node == NULL) {
        return mce_unit_skip(unit, "a parameter is unknown: %s",
                             mce_unit_broken_ref(unit));
    }

    mce_str_t name = mce_unit_text(unit, node, "name");
    mce_param_in_t in;
    const char *flaw = find_flaw(unit, node, name, &in);

    if (flaw != NULL) {
        const char *place = mce_documents_place(&unit->documents, node);

        if (mce_node_flag(mce_node_get(node, "required"), false)) {
            return mce_unit_skip(unit, "%s: the required parameter \"%.*s\" %s",
                                 place, MCE_STR_ARG(name), flaw);
        }

        mce_unit_repair(unit, "%s: the parameter \"%.*s\" %s, and is left out",
                        place, MCE_STR_ARG(name), flaw);
        return MCE_OK;
    }

    if (name.len == 0 || name.len > MCE_NAME_MAX_BYTES) {
        name = mce_str(location_names[in]);
    }

    mce_param_t *param = find_same(unit->current, in, name);

    if (param == NULL && (param = mce_parameter_add(unit, in, name)) == NULL) {
        return MCE_ERROR;
    }

    *param = (mce_param_t){.wire_name = name, .in = in};

    if (entry != node && entry->count == 1 && node->kind == MCE_NODE_MAP) {
        read_shared_parameter(unit, node, param);

    } else {
        read_parameter(unit, entry, node, param);
    }

    return MCE_OK;
}

/* An alias or a reference may put a shared list inside the list. */
static int
add_item(mce_unit_t *unit, mce_node_t *item)
{
    mce_node_t *inner = mce_ref_follow(&unit->documents, item);

    if (!mce_node_is(inner, MCE_NODE_LIST)) {
        return item->kind == MCE_NODE_NULL ? MCE_OK : add_declared(unit, item);
    }

    for (const mce_entry_t *entry = inner->entries; entry->value; entry++) {
        if (add_declared(unit, entry->value) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

static int
add_list(mce_unit_t *unit, mce_node_t *list)
{
    if (list == NULL) {
        return MCE_OK;
    }

    mce_node_t *found = mce_ref_follow(&unit->documents, list);

    if (found == NULL) {
        return mce_unit_skip(unit, "its parameters are unknown: %s",
                             mce_unit_broken_ref(unit));
    }

    /* One parameter, without the list around it. */
    if (mce_node_get(found, "in") != NULL) {
        return add_declared(unit, list);
    }

    if (found->kind < MCE_NODE_LIST) {
        mce_unit_repair(unit, "%s: \"parameters\" is no list, and is ignored",
                        mce_documents_place(&unit->documents, found));
        return MCE_OK;
    }

    for (const mce_entry_t *item = found->entries; item->value; item++) {
        if (add_item(unit, item->value) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return MCE_OK;
}

int
mce_parameters_compile(mce_unit_t *unit)
{
    if (add_list(unit, mce_operation_inherited(unit, "parameters")) != MCE_OK) {
        return MCE_ERROR;
    }

    return add_list(unit, mce_node_get(unit->current->node, "parameters"));
}

const char *
mce_parameter_location(mce_param_in_t in)
{
    return location_names[in];
}

const char *
mce_parameter_style(mce_style_t style)
{
    for (size_t i = 0; i < MCE_COUNT(styles); i++) {
        if (styles[i].style == style) {
            return styles[i].name;
        }
    }

    return style == MCE_STYLE_TAB_DELIMITED ? "tabDelimited" : "content";
}
