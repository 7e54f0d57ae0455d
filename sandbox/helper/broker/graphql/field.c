#include "helper/broker/graphql/field.h"

#include "helper/broker/graphql/answer.h"
#include "helper/broker/graphql/selection.h"
#include "helper/broker/openapi/argument.h"

#define DOCUMENT_MAX_BYTES (256 << 10)

/* A description has two pages, so that a test of the server reads little. */
#define FIRST_PAGE  "{\"query\":\"query { __typename }\"}"
#define SECOND_PAGE "{\"nextCursor\":\"schema\"}"

/* It asks for nothing that servers from before 2018 lack. */
#define INTROSPECTION                                                          \
    "query IntrospectionQuery { __schema { queryType { name } "                \
    "mutationType { name } subscriptionType { name } "                         \
    "types { kind name description fields(includeDeprecated: true) { "         \
    "name description isDeprecated args { ...Input } type { ...Type } } "      \
    "inputFields { ...Input } enumValues(includeDeprecated: true) { name } "   \
    "possibleTypes { name } } } } "                                            \
    "fragment Input on __InputValue { name description defaultValue "          \
    "type { ...Type } } "                                                      \
    "fragment Type on __Type { kind name ofType { kind name ofType { "         \
    "kind name ofType { kind name ofType { kind name ofType { kind name "      \
    "ofType { kind name ofType { kind name } } } } } } } }"

static bool
is_select(const mce_bound_param_t *bound)
{
    return mce_str_is(bound->param.wire_name, MCE_GRAPHQL_SELECT);
}

static bool
is_variable(const mce_bound_param_t *bound)
{
    return !is_select(bound) && !mce_json_is_unset(bound->value);
}

/* A catalog is untrusted, so only names and types are taken from it. */
static bool
put_field(mce_buf_t *out, const mce_composition_t *source)
{
    mce_auto_buf mce_buf_t arguments = MCE_BUF(DOCUMENT_MAX_BYTES);
    mce_str_t field = mce_str_slice(source->op->path, 1, SIZE_MAX);
    bool sound = mce_graphql_is_name(field);
    mce_err_t ignored;

    mce_buf_puts(out, source->op->safe ? "query" : "mutation");

    for (size_t i = 0; i < source->param_count; i++) {
        const mce_param_t *param = &source->params[i].param;
        const char *lead = arguments.len > 0 ? ", " : "(";

        if (!is_variable(&source->params[i])) {
            continue;
        }

        mce_graphql_lexer_t type = mce_graphql_lex(param->media_type, &ignored);

        mce_buf_printf(&arguments, "%s%.*s: $%.*s", lead,
                       MCE_STR_ARG(param->wire_name),
                       MCE_STR_ARG(param->wire_name));
        mce_buf_printf(out, "%s$%.*s: ", lead, MCE_STR_ARG(param->wire_name));
        mce_graphql_type(&type, out);
        sound &= !type.failed && mce_graphql_is_name(param->wire_name);
    }

    const char *closing = arguments.len > 0 ? ")" : "";

    mce_buf_printf(out, "%s { %.*s%s%s", closing, MCE_STR_ARG(field),
                   mce_buf_str(&arguments).data, closing);
    out->failed |= arguments.failed;

    return sound;
}

/* For paginate(), a frame's "query" is the cursor: empty for the first page. */
static int
put_document(mce_buf_t *out, const mce_composition_t *source,
             mce_arena_t *arena, mce_err_t *err)
{
    mce_selection_t selection = {
        .catalog = source->catalog,
        .type = source->op->returns,
        .paged = !mce_json_is_unset(source->query),
        .cursor = mce_json_str(source->query, arena),
    };

    for (size_t i = 0; i < source->param_count; i++) {
        mce_json_t value = source->params[i].value;

        if (!is_select(&source->params[i]) || mce_json_is_unset(value)) {
            continue;
        }

        if (mce_json_type(value) != MCE_JSON_STRING) {
            return mce_fail(
                err, MCE_E_VALIDATION,
                "select must be a string, such as \"id author { name }\"");
        }

        selection.text = mce_json_str(value, arena);
    }

    if (!put_field(out, source)) {
        return mce_fail(err, MCE_E_INTERNAL,
                        "its compile is damaged; run \"mce compile\"");
    }

    if (mce_selection_put(out, &selection, err) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_buf_puts(out, " }");

    return mce_buf_check(out, "the GraphQL query", err);
}

/* The body is the one that is sent, so that an approver sees the query. */
static int
compose(mce_http_request_t *request, mce_str_t *path_args,
        const mce_composition_t *source, mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t document = MCE_BUF(DOCUMENT_MAX_BYTES);
    mce_composition_t arguments = *source;
    mce_buf_t *body = &request->body;

    (void) path_args;

    arguments.query = (mce_json_t){0};

    if (mce_compose_named(request, &arguments, arena, err) != MCE_OK
        || put_document(&document, source, arena, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    request->method = mce_str(source->op->safe ? "GET" : "POST");

    mce_buf_truncate(body, 0);
    mce_json_begin_object(body, NULL);
    mce_json_put_str(body, "query", mce_buf_str(&document));
    mce_json_begin_object(body, "variables");

    for (size_t i = 0; i < source->param_count; i++) {
        const mce_bound_param_t *bound = &source->params[i];

        if (is_variable(bound)) {
            mce_json_put_key(body, bound->param.wire_name);
            mce_argument_put_json(body, bound->value, source->blob);
        }
    }

    mce_json_end_object(body);
    mce_json_end_object(body);

    return mce_buf_check(body, "the request (MCE_MAX_REQUEST_SIZE_BYTES)", err);
}

static void
describe(mce_http_request_t *request, mce_str_t cursor)
{
    request->method = MCE_STR("POST");
    mce_buf_puts(&request->body, cursor.len == 0 ? FIRST_PAGE
                                                 : "{\"query\":\"" INTROSPECTION
                                                   "\"}");
}

static void
add_default(mce_http_request_t *request, const char *name, const char *value,
            mce_arena_t *arena)
{
    if (mce_headers_find(&request->headers, mce_str(name)) == NULL) {
        mce_headers_add(&request->headers, mce_str(name), mce_str(value),
                        arena);
    }
}

static int
send_call(mce_delivery_t *delivery, mce_err_t *err)
{
    mce_http_request_t *request =
        mce_arena_alloc(delivery->arena, sizeof(*request));

    if (request != NULL) {
        *request = *delivery->request;
        request->method = MCE_STR("POST");
        request->url = delivery->endpoint;
        add_default(request, "Content-Type", "application/json",
                    delivery->arena);
        add_default(request, "Accept",
                    "application/graphql-response+json, application/json",
                    delivery->arena);
    }

    if (mce_arena_check(delivery->arena, "the request", err) != MCE_OK
        || mce_exchange_start(delivery->exchange, request, &delivery->options,
                              err)
               != MCE_OK)
    {
        return MCE_ERROR;
    }

    /* Though it is a POST, a query may be sent again if its connection dies. */
    delivery->exchange->write = delivery->writes;

    return MCE_OK;
}

static int
decode(mce_delivery_t *delivery, mce_decoded_t *decoded, mce_err_t *err)
{
    mce_http_response_t *response = &delivery->exchange->response;

    if (!delivery->describes) {
        return mce_graphql_decode(response, decoded, err);
    }

    if (mce_str_is(mce_buf_str(&delivery->request->body), FIRST_PAGE)) {
        mce_graphql_decode_test(response, MCE_STR(SECOND_PAGE));

    } else if (response->status == 400 && mce_graphql_has_errors(response)) {
        /* Introspection is turned off, which the compiler will explain. */
        response->status = 200;
    }

    return MCE_OK;
}

const mce_kind_ops_t mce_graphql_ops = {
    .compose = compose,
    .describe = describe,
    .send = send_call,
    .decode = decode,
};
