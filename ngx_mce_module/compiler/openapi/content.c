/* Request bodies and responses: their media types, encodings and types. */

#include "base/wildcard.h"
#include "compiler/openapi/unit.h"

#define MEDIA_TYPE_MAX_BYTES   256
#define MAX_MEDIA_TYPES        32
#define HEADER_NAMES_MAX_BYTES (16 << 10)

#define JSON      "application/json"
#define FORM      "application/x-www-form-urlencoded"
#define MULTIPART "multipart/form-data"
#define OCTETS    "application/octet-stream"

/* From the least wanted to the most. */
typedef enum {
    MEDIA_NONE,
    MEDIA_WILDCARD,
    MEDIA_OTHER,
    MEDIA_TEXT,
    MEDIA_MULTIPART,
    MEDIA_FORM,
    MEDIA_JSON_PATCH,
    MEDIA_JSON_LIKE,
    MEDIA_JSON
} media_t;

/* The best of the media types in a "content" map, "consumes" or "produces". */
typedef struct {
    media_t media;
    mce_str_t name;
    mce_node_t *node; /* its Media Type Object */
    mce_str_t all;    /* those that can be sent, separated by LF */
} choice_t;

static mce_str_t
essence(mce_str_t name)
{
    return mce_str_trim(mce_str_before(name, ';'));
}

static bool
can_be_sent(mce_str_t name)
{
    mce_str_t subtype = essence(name);
    mce_str_t type = MCE_STR_EMPTY;

    return name.len <= MEDIA_TYPE_MAX_BYTES
           && mce_str_plain_length(name, 0, 0, 0) == name.len
           && mce_str_find_char(subtype, '*') == MCE_NOT_FOUND
           && mce_str_next(&subtype, '/', &type) && mce_str_is_token(type)
           && mce_str_is_token(subtype);
}

mce_str_t
mce_content_type(mce_str_t declared, const char *fallback)
{
    declared = mce_str_trim(declared);

    return can_be_sent(declared) ? declared : mce_str(fallback);
}

static media_t
classify(mce_str_t name)
{
    mce_str_t type = essence(name);

    if (!can_be_sent(name)) {
        return MEDIA_WILDCARD;
    }

    if (mce_str_is_nocase(type, JSON)) {
        return MEDIA_JSON;
    }

    if (mce_str_is(type, "application/json-patch+json")) {
        return MEDIA_JSON_PATCH;
    }

    if (mce_str_ends(type, "+json") || mce_str_ends(type, "/json")) {
        return MEDIA_JSON_LIKE;
    }

    if (mce_str_is_nocase(type, FORM)) {
        return MEDIA_FORM;
    }

    if (mce_str_starts_nocase(type, "multipart/")) {
        return MEDIA_MULTIPART;
    }

    return mce_str_starts_nocase(type, "text/") || mce_str_ends(type, "xml")
                   || mce_str_ends(type, "yaml")
               ? MEDIA_TEXT
               : MEDIA_OTHER;
}

static void
offer(mce_unit_t *unit, choice_t *choice, mce_str_t name, mce_node_t *node)
{
    name = mce_str_trim(name);

    media_t media = classify(name);

    if (media > MEDIA_WILDCARD) {
        mce_buf_puts(&unit->scratch, unit->scratch.len ? "\n" : "");
        mce_buf_append(&unit->scratch, name);
    }

    if (media > choice->media) {
        *choice = (choice_t){.media = media, .name = name, .node = node};
    }
}

static choice_t
choose(mce_unit_t *unit, const mce_node_t *declared)
{
    choice_t choice = {0};

    if (mce_node_is(declared, MCE_NODE_STRING)) {
        offer(unit, &choice, declared->text, NULL);

    } else if (declared != NULL && declared->kind >= MCE_NODE_LIST) {
        for (size_t i = 0; i < MCE_MIN(declared->count, MAX_MEDIA_TYPES); i++) {
            const mce_entry_t *entry = &declared->entries[i];

            offer(unit, &choice,
                  entry->key.len ? entry->key : mce_node_text(entry->value),
                  entry->value);
        }
    }

    choice.all = mce_unit_take(unit);
    choice.node = mce_ref_follow(&unit->documents, choice.node);

    return choice;
}

/* Swagger 2.0's "consumes" or "produces": the operation's, else the API's. */
static choice_t
choose_listed(mce_unit_t *unit, mce_str_t key)
{
    mce_node_t *own = mce_node_find(unit->current->node, key);

    return choose(unit, own ? own : mce_node_find(unit->root, key));
}

static bool
is_bytes(const mce_unit_t *unit, uint32_t id)
{
    const mce_draft_t *draft = mce_types_not_none(unit, id);

    return draft->type.kind == MCE_TYPE_BYTES
           || (draft->type.kind == MCE_TYPE_LIST
               && draft->type.item == MCE_TYPE_BYTES);
}

static void
set_media_type(mce_unit_t *unit, const choice_t *choice, uint32_t type)
{
    mce_op_t *op = &unit->current->op;
    bool opaque =
        is_bytes(unit, type) || mce_str_starts(choice->name, "image/");
    const char *fallback = opaque ? OCTETS : JSON;

    if (mce_str_starts(choice->name, "text/*")) {
        fallback = "text/plain";
    }

    op->media_type = mce_content_type(choice->name, fallback);
    op->media_types = choice->all.len ? choice->all : op->media_type;

    if (choice->media == MEDIA_WILDCARD
        && mce_str_find_char(choice->name, '*') == MCE_NOT_FOUND)
    {
        mce_unit_repair(unit,
                        "\"%.*s\" is no media type, so the body is sent as %s",
                        MCE_STR_ARG(choice->name), fallback);
    }
}

/* A part can carry only the two headers that the broker writes. */
static void
check_part(mce_unit_t *unit, mce_str_t name, const mce_node_t *encoding)
{
    if (mce_node_get(encoding, "encoding")
        || mce_node_get(encoding, "prefixEncoding")
        || mce_node_get(encoding, "itemEncoding"))
    {
        mce_unit_skip(unit, "its part %.*s has parts of its own",
                      MCE_STR_ARG(name));
    }

    for (const mce_entry_t *header =
             mce_node_members(mce_unit_get(unit, encoding, "headers"));
         header->value; header++)
    {
        if (mce_wildcard_fits(header->key, "content-type content-disposition"))
        {
            continue;
        }

        mce_node_t *declared = mce_ref_follow(&unit->documents, header->value);

        if (mce_node_flag(mce_node_get(declared, "required"), false)) {
            mce_unit_skip(unit, "its part %.*s requires the header %.*s",
                          MCE_STR_ARG(name), MCE_STR_ARG(header->key));

        } else {
            mce_unit_repair(
                unit, "its part %.*s is sent without the optional header %.*s",
                MCE_STR_ARG(name), MCE_STR_ARG(header->key));
        }
    }
}

static void
add_encoding(mce_unit_t *unit, const choice_t *choice, mce_str_t name,
             const mce_node_t *node)
{
    mce_operation_t *operation = unit->current;
    mce_str_t types = mce_unit_text(unit, node, "contentType");
    mce_param_t field = {
        .name = name,
        .wire_name = name,
        .in = MCE_IN_FORM,
        .style = MCE_STYLE_CONTENT,
        .explode = true,
        .media_type = mce_content_type(mce_str_before(types, ','), ""),
    };

    bool styled = mce_node_get(node, "style") || mce_node_get(node, "explode")
                  || mce_node_get(node, "allowReserved");

    if (styled) {
        mce_parameter_read_style(unit, node, &field);
    }

    if (choice->media == MEDIA_MULTIPART) {
        check_part(unit, name, node);
    }

    /* An empty place is kept, since "itemEncoding" does not apply to it. */
    if ((styled || field.media_type.len > 0 || mce_str_starts(name, "["))
        && operation->op.field_count < MCE_OP_MAX_PARAMS)
    {
        mce_arena_push(unit->arena, operation->fields,
                       operation->op.field_count, field);
    }
}

/* Parts without names become the fields "[0]", "[1]", ..., and "[]" for the
 * rest. */
static int
read_encodings(mce_unit_t *unit, const choice_t *choice)
{
    const mce_entry_t *prefix =
        mce_node_items(mce_unit_get(unit, choice->node, "prefixEncoding"));
    const mce_node_t *rest = mce_unit_get(unit, choice->node, "itemEncoding");

    for (const mce_entry_t *entry =
             mce_node_members(mce_unit_get(unit, choice->node, "encoding"));
         entry->value; entry++)
    {
        add_encoding(unit, choice, entry->key, entry->value);
    }

    if (choice->media == MEDIA_MULTIPART && (prefix->value || rest)) {
        if (mce_str_is_nocase(essence(choice->name), MULTIPART)) {
            return mce_unit_skip(
                unit,
                "the parts of its form are described by position, not by name");
        }

        add_encoding(unit, choice, MCE_STR("[]"), rest);

        for (size_t i = 0; prefix[i].value != NULL; i++) {
            add_encoding(unit, choice,
                         mce_arena_printf(unit->arena, "[%zu]", i),
                         prefix[i].value);
        }
    }

    return unit->current->fault == NULL ? MCE_OK : MCE_ERROR;
}

/* The type of what is declared without a schema. */
static uint32_t
implied_type(const choice_t *choice)
{
    if (choice->media == MEDIA_TEXT) {
        return MCE_TYPE_STR;
    }

    /* JSON Lines and application/x-amz-json-1.1 are no opaque bytes. */
    bool has_json =
        mce_str_find(choice->name, MCE_STR("json")) != MCE_NOT_FOUND;

    return choice->media == MEDIA_OTHER && !has_json ? MCE_TYPE_BYTES
                                                     : MCE_TYPE_ANY;
}

/* Some generators give every read a body that can hold nothing. */
static bool
is_empty_body(mce_unit_t *unit, const choice_t *choice)
{
    mce_node_t *schema = mce_unit_get(unit, choice->node, "schema");
    mce_node_t *properties = mce_node_get(schema, "properties");
    mce_node_t *others = mce_node_get(schema, "additionalProperties");

    return !unit->current->op.write
           && (schema == NULL
               || (mce_node_is(properties, MCE_NODE_MAP) && !properties->count
                   && (others == NULL || !mce_node_flag(others, true))));
}

static bool
is_schema(const mce_node_t *node)
{
    return mce_node_get(node, "type") || mce_node_get(node, "properties")
           || mce_node_get(node, "allOf") || mce_node_get(node, "oneOf")
           || mce_node_get(node, "anyOf");
}

static uint32_t
body_type(mce_unit_t *unit, mce_node_t *entry, const choice_t *choice)
{
    mce_node_t *body = mce_ref_follow(&unit->documents, entry);
    mce_node_t *schema = mce_node_get(choice->node, "schema");
    mce_node_t *item = mce_node_get(choice->node, "itemSchema");
    mce_origin_t origin = mce_operation_origin(unit, MCE_STR("Body"));

    /* OpenAPI 3.2's sequences, such as JSON Lines. */
    if (schema == NULL && item != NULL) {
        mce_origin_t inside = {.word = origin.word, .suffix = MCE_STR("Item")};

        return mce_types_holder(unit, MCE_TYPE_LIST,
                                mce_schema_type(unit, item, inside), origin);
    }

    /* A schema, or Swagger 2.0's holder of one, in the place of "content". */
    if (choice->media == MEDIA_NONE) {
        schema = is_schema(body) ? entry : mce_node_get(body, "schema");
    }

    uint32_t type = mce_schema_type(unit, schema, origin);

    return type == MCE_TYPE_ANY ? implied_type(choice) : type;
}

static int
add_request_body(mce_unit_t *unit, mce_node_t *entry)
{
    mce_node_t *body = mce_ref_follow(&unit->documents, entry);

    if (body == NULL) {
        return mce_unit_skip(unit, "its body is unknown: %s",
                             mce_unit_broken_ref(unit));
    }

    choice_t choice = choose(unit, mce_unit_get(unit, body, "content"));

    bool empty_body = is_empty_body(unit, &choice);

    /* But JSON may be a search whose keys nobody has written down. */
    if (empty_body && choice.media < MEDIA_JSON_PATCH) {
        return MCE_OK;
    }

    mce_param_t *param =
        mce_parameter_add(unit, MCE_IN_BODY, MCE_STR("json_body"));

    if (param == NULL) {
        return MCE_ERROR;
    }

    param->description = mce_schema_description(unit, entry);
    param->type = body_type(unit, entry, &choice);

    unit->current->has_request_body = true;
    unit->current->op.body_required =
        !empty_body && mce_node_flag(mce_node_get(body, "required"), false);

    set_media_type(unit, &choice, param->type);

    return choice.media == MEDIA_FORM || choice.media == MEDIA_MULTIPART
               ? read_encodings(unit, &choice)
               : MCE_OK;
}

static void
drop_form_params(mce_unit_t *unit)
{
    mce_operation_t *operation = unit->current;
    size_t kept = 0;

    for (size_t i = 0; i < operation->op.param_count; i++) {
        if (operation->params[i].in != MCE_IN_FORM) {
            operation->params[kept++] = operation->params[i];
        }
    }

    operation->op.param_count = kept;
    mce_unit_repair(unit, "it has both a body and formData parameters, "
                          "so those are left out");
}

/* Swagger 2.0's body and formData parameters. */
static bool
use_body_params(mce_unit_t *unit)
{
    mce_op_t *op = &unit->current->op;
    const mce_param_t *body = NULL;
    bool has_form = false;
    bool has_file = false;

    for (size_t i = 0; i < op->param_count; i++) {
        const mce_param_t *param = &unit->current->params[i];

        body = param->in == MCE_IN_BODY ? param : body;
        has_form |= param->in == MCE_IN_FORM;
        has_file |= param->in == MCE_IN_FORM && is_bytes(unit, param->type);
    }

    if (body == NULL && !has_form) {
        return false;
    }

    choice_t choice = choose_listed(unit, MCE_STR("consumes"));

    if (body == NULL) {
        bool only_multipart =
            mce_str_find(choice.all, MCE_STR(MULTIPART)) != MCE_NOT_FOUND
            && mce_str_find(choice.all, MCE_STR(FORM)) == MCE_NOT_FOUND;

        op->media_type = mce_str(has_file || only_multipart ? MULTIPART : FORM);
        op->media_types = op->media_type;

        return true;
    }

    /* Bytes are not JSON, whatever the API as a whole consumes. */
    if (choice.media == MEDIA_JSON && body->type == MCE_TYPE_BYTES) {
        choice.name = MCE_STR(OCTETS);
    }

    op->body_required = body->required;
    set_media_type(unit, &choice, body->type);

    if (has_form) {
        drop_form_params(unit);
    }

    return true;
}

int
mce_body_compile(mce_unit_t *unit)
{
    mce_node_t *body = mce_node_get(unit->current->node, "requestBody");

    if (use_body_params(unit) || !mce_node_is(body, MCE_NODE_MAP)) {
        return MCE_OK;
    }

    return add_request_body(unit, body);
}

static int
success_rank(mce_str_t status)
{
    static const char *const prefixes[] = {"default", "204", "2", "201", "200"};
    int rank = 0;

    for (size_t i = 0; i < MCE_COUNT(prefixes); i++) {
        if (mce_str_is(status, prefixes[i])) {
            return (int) i + 1;
        }

        rank = mce_str_starts(status, prefixes[i]) ? (int) i + 1 : rank;
    }

    return rank;
}

/* The response that says most about what a call returns, or NULL. */
static const mce_entry_t *
find_success(const mce_node_t *responses)
{
    const mce_entry_t *best = NULL;

    for (const mce_entry_t *entry = mce_node_members(responses); entry->value;
         entry++)
    {
        if (success_rank(entry->key) > (best ? success_rank(best->key) : 0)) {
            best = entry;
        }
    }

    return best;
}

static mce_str_t
accept_header(mce_unit_t *unit, const choice_t *choice)
{
    mce_str_t rest = choice->all;
    mce_str_t name;

    if (choice->media >= MEDIA_JSON_PATCH) {
        return choice->name;
    }

    while (mce_str_next(&rest, '\n', &name)) {
        mce_buf_puts(&unit->scratch, unit->scratch.len ? ", " : "");
        mce_buf_append(&unit->scratch, name);
    }

    return mce_unit_take(unit);
}

/* Those of every status, each once. */
static mce_str_t
list_headers(mce_unit_t *unit, const mce_node_t *responses)
{
    mce_auto_arena mce_arena_t slots = MCE_ARENA(unit->arena->max_bytes);
    mce_table_t seen = {0};
    size_t count = 0;

    for (const mce_entry_t *status = mce_node_members(responses); status->value;
         status++)
    {
        mce_node_t *response = mce_ref_follow(&unit->documents, status->value);

        for (const mce_entry_t *header =
                 mce_node_members(mce_unit_get(unit, response, "headers"));
             header->value; header++)
        {
            if (unit->scratch.len + header->key.len > HEADER_NAMES_MAX_BYTES) {
                mce_str_t names = mce_unit_take(unit);

                mce_unit_repair(
                    unit,
                    "its response headers' names pass %d bytes, so the rest are not passed on",
                    HEADER_NAMES_MAX_BYTES);
                return names;
            }

            if (mce_str_is_token(header->key)
                && mce_table_add(&seen, &slots, header->key, count) == count)
            {
                mce_buf_puts(&unit->scratch, count++ ? "\n" : "");
                mce_buf_append(&unit->scratch, header->key);
            }
        }
    }

    return mce_unit_take(unit);
}

void
mce_response_compile(mce_unit_t *unit)
{
    mce_op_t *op = &unit->current->op;
    mce_node_t *responses =
        mce_unit_get(unit, unit->current->node, "responses");
    const mce_entry_t *success = find_success(responses);
    mce_node_t *response =
        success ? mce_ref_follow(&unit->documents, success->value) : NULL;

    if (success != NULL && response == NULL) {
        mce_unit_repair(unit, "%s, so the response has no type",
                        mce_unit_broken_ref(unit));
    }

    mce_node_t *content = mce_unit_get(unit, response, "content");
    choice_t choice = content ? choose(unit, content)
                              : choose_listed(unit, MCE_STR("produces"));
    mce_node_t *schema =
        mce_node_get(content ? choice.node : response, "schema");

    /* A response's reference that points at a schema. */
    if (schema == NULL && content == NULL && is_schema(response)) {
        schema = success->value;
    }

    unit->current->response_headers = list_headers(unit, responses);
    unit->current->links = mce_links_list(unit, response);
    op->accept = accept_header(unit, &choice);
    op->returns = mce_schema_type(
        unit, schema, mce_operation_origin(unit, MCE_STR("Response")));

    if (schema == NULL && success != NULL && mce_str_is(success->key, "204")) {
        op->returns = MCE_TYPE_NONE;

    } else if (content != NULL && op->returns == MCE_TYPE_ANY) {
        op->returns = implied_type(&choice);
    }
}
