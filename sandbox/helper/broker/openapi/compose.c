#include "helper/broker/openapi/compose.h"

#include "base/encode.h"
#include "base/nearest.h"
#include "base/utf8.h"
#include "catalog/schema.h"
#include "helper/broker/openapi/argument.h"
#include "helper/broker/openapi/style.h"
#include "helper/http/urlpath.h"

#define MAX_NAME_BYTES       256
#define MAX_SHAPE_BYTES      4096
#define MAX_PATH_VALUE_BYTES 256 /* as shown in a result's "calls" */

static int
refuse_name(const mce_composition_t *source, mce_str_t name, mce_err_t *err)
{
    mce_nearest_t nearest = {.wanted = name};

    for (size_t i = 0; i < source->param_count; i++) {
        mce_nearest_offer(&nearest, source->params[i].param.name);
    }

    return mce_fail(err, MCE_E_VALIDATION, "there is no argument \"%.*s\"%s",
                    MCE_STR_ARG(name), mce_nearest_hint(&nearest));
}

/* Where an argument's value goes, or NULL. */
static mce_json_t *
find_slot(const mce_composition_t *source, mce_str_t name, mce_json_t *body)
{
    bool takes_body = false;

    for (size_t i = 0; i < source->param_count; i++) {
        mce_bound_param_t *bound = &source->params[i];
        mce_param_in_t in = bound->param.in;

        if (mce_str_eq(bound->param.name, name)) {
            return in == MCE_IN_BODY ? body : &bound->value;
        }

        takes_body |= in == MCE_IN_BODY || in == MCE_IN_FORM;
    }

    return takes_body && mce_str_is(name, "json_body") ? body : NULL;
}

static int
bind_arguments(const mce_composition_t *source, mce_json_t *body,
               mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(source->args);
    mce_json_t key;
    mce_json_t value;

    if (!iter.object && !mce_json_is_unset(source->args)) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the arguments must be an object");
    }

    while (mce_json_next(&iter, &key, &value)) {
        mce_auto_buf mce_buf_t name = MCE_BUF(MAX_NAME_BYTES);

        mce_json_unescape(&name, key);

        mce_json_t *slot = find_slot(source, mce_buf_str(&name), body);

        if (slot == NULL || name.failed) {
            return refuse_name(source, mce_buf_str(&name), err);
        }

        if (mce_json_type(*slot) != MCE_JSON_ABSENT) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "\"%s\" gives a value that was given already",
                            mce_buf_str(&name).data);
        }

        *slot = value;
    }

    return mce_argument_check(source->args, source->blob, err);
}

static bool
is_in_path(mce_str_t path, mce_str_t name)
{
    for (mce_str_t part; mce_str_next(&path, '{', &part);) {
        if (mce_str_eq(mce_str_slice(path, 0, mce_str_find_char(path, '}')),
                       name)) {
            return true;
        }
    }

    return false;
}

/* An argument is sent or refused, never dropped. */
static int
check_sendable(const mce_composition_t *source, mce_err_t *err)
{
    for (size_t i = 0; i < source->param_count; i++) {
        const mce_param_t *param = &source->params[i].param;
        const char *why = NULL;

        if (mce_json_is_unset(source->params[i].value)) {
            continue;
        }

        if (param->credential) {
            why = "the server's configuration fills it";

        } else if (param->in == MCE_IN_PATH
                   && !is_in_path(source->op->path, param->wire_name))
        {
            why = "the description's path has no place for it";
        }

        if (why != NULL) {
            return mce_fail(
                err, MCE_E_VALIDATION,
                "the argument \"%.*s\" cannot be sent, since %s; leave it out",
                MCE_STR_ARG(param->name), why);
        }
    }

    return MCE_OK;
}

static int
check_required(const mce_composition_t *source, mce_json_t body, mce_err_t *err)
{
    for (size_t i = 0; i < source->param_count; i++) {
        const mce_param_t *param = &source->params[i].param;
        bool in_body = param->in == MCE_IN_BODY || param->in == MCE_IN_FORM;
        bool required = param->required
                        || (param->in == MCE_IN_BODY
                            && source->op->body_required && !source->op->safe);

        if (required && !param->credential
            && mce_json_is_unset(source->params[i].value)
            && (!in_body || mce_json_is_unset(body)))
        {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the argument \"%.*s\" is required",
                            MCE_STR_ARG(param->name));
        }
    }

    return MCE_OK;
}

static int
put_param(mce_buf_t *out, const mce_bound_param_t *bound, mce_str_t blob,
          mce_err_t *err)
{
    if (mce_style_put(out, &bound->param, bound->value, blob, err) != MCE_OK) {
        return mce_wrap(err, "argument \"%.*s\"",
                        MCE_STR_ARG(bound->param.name));
    }

    return MCE_OK;
}

static bool
fits_shape(mce_str_t text, mce_str_t shape)
{
    if (mce_str_starts(text, "/") || mce_str_ends(text, "/")
        || mce_str_find(text, MCE_STR("//")) != MCE_NOT_FOUND)
    {
        return false;
    }

    for (mce_str_t glob; mce_str_next(&shape, '|', &glob);) {
        if (mce_urlpath_fits_glob(text, glob)) {
            return true;
        }
    }

    return false;
}

static int
put_path_value(mce_buf_t *out, const mce_composition_t *source, mce_str_t name,
               mce_err_t *err)
{
    const mce_bound_param_t *bound = source->params;
    const mce_bound_param_t *end = bound + source->param_count;

    while (bound < end
           && (bound->param.in != MCE_IN_PATH
               || !mce_str_eq(bound->param.wire_name, name)))
    {
        bound++;
    }

    if (bound == end) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the description has no parameter for a part of "
                        "the path");
    }

    size_t start = out->len;

    if (!mce_json_is_unset(bound->value)
        && put_param(out, bound, source->blob, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    /* Otherwise DELETE /pets/{id} could become DELETE /pets/. */
    mce_str_t text = mce_str_slice(mce_buf_str(out), start, out->len);
    mce_str_t shape = mce_str_slice(bound->param.shape, 0, MAX_SHAPE_BYTES);

    if (shape.len > 0 && text.len > 0 && !fits_shape(text, shape)) {
        return mce_fail(
            err, MCE_E_VALIDATION,
            "the argument \"%.*s\" must have the form %.*s, where {} is one segment, * is one or more, and none is empty",
            MCE_STR_ARG(bound->param.name), MCE_STR_ARG(shape));
    }

    if (mce_method_writes(source->op->method)) {
        text = mce_str_strip(text, '/');
    }

    if (text.len == 0 && !out->failed) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the argument \"%.*s\" is part of the path, and may "
                        "not be empty",
                        MCE_STR_ARG(bound->param.name));
    }

    return MCE_OK;
}

static int
expand(mce_buf_t *out, const mce_composition_t *source, mce_str_t template,
       mce_err_t *err)
{
    for (;;) {
        size_t open = mce_str_find_char(template, '{');
        mce_str_t rest = mce_str_slice(template, open, template.len);
        size_t close = mce_str_find_char(rest, '}');

        if (close == MCE_NOT_FOUND) {
            mce_url_encode(out, template, MCE_URL_DELIMITERS);
            return MCE_OK;
        }

        mce_url_encode(out, mce_str_slice(template, 0, open),
                       MCE_URL_DELIMITERS);

        if (put_path_value(out, source, mce_str_slice(rest, 1, close), err)
            != MCE_OK) {
            return MCE_ERROR;
        }

        template = mce_str_slice(rest, close + 1, rest.len);
    }
}

static int
keep(mce_str_t *kept, const mce_buf_t *text, const char *what,
     mce_arena_t *arena, mce_err_t *err)
{
    *kept = mce_arena_copy(arena, mce_buf_str(text));

    return mce_buf_check(text, what, err);
}

static int
compose_path(mce_url_t *url, const mce_composition_t *source,
             mce_str_t template, mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t path = MCE_BUF(MCE_URLPATH_MAX_BYTES);

    while (mce_str_starts(template, "/")) {
        template = mce_str_slice(template, 1, template.len);
    }

    mce_buf_append(&path, mce_str_strip(url->path, '/'));
    mce_buf_putc(&path, '/');

    if (expand(&path, source, template, err) != MCE_OK) {
        return MCE_ERROR;
    }

    return keep(&url->path, &path, "the path", arena, err);
}

static void
separate(mce_buf_t *query)
{
    if (query->len > 0) {
        mce_buf_putc(query, '&');
    }
}

static void
put_query_text(mce_buf_t *query, mce_json_t value)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(MCE_URL_MAX_BYTES);

    mce_json_unescape(&text, value);
    separate(query);
    mce_url_encode(query, mce_buf_str(&text), MCE_URL_DELIMITERS);
    query->failed |= text.failed;
}

static int
put_querystring(mce_buf_t *query, const mce_bound_param_t *bound,
                mce_str_t blob, mce_err_t *err)
{
    mce_str_t type = bound->param.media_type;

    if (type.len > 0 && !mce_media_is_form(type)) {
        mce_bound_param_t bare = *bound;

        /* Encoded and without a name, as it would be in a path. */
        bare.param.in = MCE_IN_PATH;
        bare.param.style = MCE_STYLE_CONTENT;
        separate(query);

        return put_param(query, &bare, blob, err);
    }

    if (mce_json_type(bound->value) == MCE_JSON_STRING) {
        put_query_text(query, bound->value);
        return MCE_OK;
    }

    return mce_body_put_form(
        query, &(mce_body_source_t){.value = bound->value, .blob = blob}, err);
}

static bool
is_sent(const mce_bound_param_t *bound, mce_param_in_t in)
{
    return bound->param.in == in && !mce_json_is_unset(bound->value);
}

/* Whether a query has a pair with the name of "pair", however it is encoded. */
static bool
has_name(mce_str_t query, mce_str_t pair)
{
    mce_auto_buf mce_buf_t wanted = MCE_BUF(MCE_URL_MAX_BYTES);
    mce_auto_buf mce_buf_t name = MCE_BUF(MCE_URL_MAX_BYTES);
    mce_str_t other;

    if (query.len > 0) {
        mce_percent_decode(&wanted, mce_pair_split(pair).name);
    }

    while (mce_str_next(&query, '&', &other)) {
        mce_buf_truncate(&name, 0);
        mce_percent_decode(&name, mce_pair_split(other).name);

        if (mce_str_eq(mce_buf_str(&name), mce_buf_str(&wanted))) {
            return true;
        }
    }

    return false;
}

/* Adds the pairs whose names neither "query" nor "rival" has so far. */
static void
merge_query(mce_buf_t *query, mce_str_t pairs, mce_str_t rival)
{
    size_t earlier_len = query->len;
    mce_str_t pair;

    while (mce_str_next(&pairs, '&', &pair)) {
        if (!has_name(mce_str_slice(mce_buf_str(query), 0, earlier_len), pair)
            && !has_name(rival, pair))
        {
            separate(query);
            mce_buf_append(query, pair);
        }
    }
}

static bool
has_pair(mce_str_t query, mce_str_t pair)
{
    for (mce_str_t other; mce_str_next(&query, '&', &other);) {
        if (mce_str_eq(other, pair)) {
            return true;
        }
    }

    return false;
}

/* A script may repeat a pair that is fixed, but not change it. */
static int
check_unfixed(mce_str_t given, mce_str_t fixed, mce_err_t *err)
{
    for (mce_str_t pair; mce_str_next(&given, '&', &pair);) {
        if (has_name(fixed, pair) && !has_pair(fixed, pair)) {
            return mce_fail(
                err, MCE_E_VALIDATION,
                "the query parameter \"%.*s\" cannot be sent, since the base URL or the function's path sets it; leave it out",
                MCE_STR_ARG(
                    mce_utf8_head(mce_pair_split(pair).name, MAX_NAME_BYTES)));
        }
    }

    return MCE_OK;
}

/* The names of the query parameters that have a value, as a query. */
static void
put_given_names(mce_buf_t *names, const mce_composition_t *source)
{
    for (size_t i = 0; i < source->param_count; i++) {
        if (is_sent(&source->params[i], MCE_IN_QUERY)) {
            separate(names);
            mce_percent_encode(names, source->params[i].param.wire_name, "");
        }
    }
}

/*
 * No name comes from two sources.  A pair in the operation's path yields to a
 * parameter of that very name, but not to a key of a free-form object.
 */
static int
put_fixed_query(mce_buf_t *query, mce_str_t base, mce_str_t fixed,
                const mce_composition_t *source, mce_err_t *err)
{
    mce_auto_buf mce_buf_t given = *query;
    mce_auto_buf mce_buf_t own = MCE_BUF(MCE_URL_MAX_BYTES);
    mce_auto_buf mce_buf_t names = MCE_BUF(MCE_URL_MAX_BYTES);
    int rc = expand(&own, source, fixed, err);

    put_given_names(&names, source);

    *query = MCE_BUF(MCE_URL_MAX_BYTES);
    mce_buf_append(query, base);
    merge_query(query, mce_buf_str(&own), mce_buf_str(&names));

    if (rc == MCE_OK) {
        rc = check_unfixed(mce_buf_str(&given), mce_buf_str(query), err);
    }

    merge_query(query, mce_buf_str(&given), MCE_STR_EMPTY);
    query->failed |= given.failed || own.failed || names.failed;

    return rc;
}

static int
compose_query(mce_url_t *url, const mce_composition_t *source, mce_str_t fixed,
              mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t query = MCE_BUF(MCE_URL_MAX_BYTES);

    if (mce_json_type(source->query) == MCE_JSON_STRING) {
        if (mce_method_writes(source->op->method)) {
            return mce_fail(err, MCE_E_DENIED,
                            "only a read may replace its query");
        }

        put_query_text(&query, source->query);

        return keep(&url->query, &query, "the query", arena, err);
    }

    int rc = MCE_OK;

    for (size_t i = 0; i < source->param_count && rc == MCE_OK; i++) {
        const mce_bound_param_t *bound = &source->params[i];

        if (is_sent(bound, MCE_IN_QUERY)) {
            rc = put_param(&query, bound, source->blob, err);

        } else if (is_sent(bound, MCE_IN_QUERYSTRING)) {
            rc = put_querystring(&query, bound, source->blob, err);
        }
    }

    if (rc == MCE_OK && url->query.len + fixed.len > 0) {
        rc = put_fixed_query(&query, url->query, fixed, source, err);
    }

    return rc == MCE_OK ? keep(&url->query, &query, "the query", arena, err)
                        : rc;
}

static int
add_header(mce_http_headers_t *headers, mce_str_t name, const mce_buf_t *text,
           mce_arena_t *arena, mce_err_t *err)
{
    mce_str_t value;
    int rc = keep(&value, text, "a header", arena, err);

    mce_headers_add(headers, name, value, arena);

    return rc;
}

static int
compose_headers(mce_http_headers_t *headers, const mce_composition_t *source,
                mce_arena_t *arena, mce_err_t *err)
{
    mce_auto_buf mce_buf_t cookies = MCE_BUF(MCE_HEADERS_MAX_BYTES);

    for (size_t i = 0; i < source->param_count; i++) {
        const mce_bound_param_t *bound = &source->params[i];
        mce_auto_buf mce_buf_t text = MCE_BUF(MCE_HEADERS_MAX_BYTES);

        if (is_sent(bound, MCE_IN_COOKIE)
            && put_param(&cookies, bound, source->blob, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

        if (is_sent(bound, MCE_IN_HEADER)
            && (put_param(&text, bound, source->blob, err) != MCE_OK
                || add_header(headers, bound->param.wire_name, &text, arena,
                              err)
                       != MCE_OK))
        {
            return MCE_ERROR;
        }
    }

    if (source->op->accept.len > 0
        && mce_headers_find(headers, MCE_STR("Accept")) == NULL)
    {
        mce_headers_add(headers, MCE_STR("Accept"), source->op->accept, arena);
    }

    if (cookies.len > 0 || cookies.failed) {
        return add_header(headers, MCE_STR("Cookie"), &cookies, arena, err);
    }

    return MCE_OK;
}

static mce_str_t
list_path_args(const mce_composition_t *source, mce_arena_t *arena)
{
    mce_auto_buf mce_buf_t json = MCE_BUF(MCE_URL_MAX_BYTES);

    mce_json_begin_object(&json, NULL);

    for (size_t i = 0; i < source->param_count; i++) {
        const mce_bound_param_t *bound = &source->params[i];
        mce_str_t raw = bound->value.raw;

        if (!is_sent(bound, MCE_IN_PATH)) {
            continue;
        }

        mce_json_put_key(&json, bound->param.name);

        if (raw.len <= MAX_PATH_VALUE_BYTES) {
            mce_json_put_compact(&json, NULL, bound->value);

        } else {
            raw = mce_utf8_head(raw, MAX_PATH_VALUE_BYTES);
            mce_json_put_str(&json, NULL,
                             mce_arena_printf(arena, "%.*s...",
                                              (int) raw.len - 1, raw.data + 1));
        }
    }

    mce_json_end_object(&json);

    return json.failed ? MCE_STR("{}")
                       : mce_arena_copy(arena, mce_buf_str(&json));
}

static bool
has_structured_body(const mce_composition_t *source)
{
    for (size_t i = 0; i < source->param_count; i++) {
        const mce_param_t *param = &source->params[i].param;

        if (param->in == MCE_IN_BODY) {
            mce_type_t type =
                mce_catalog_type_not_none(source->catalog, param->type);

            return type.kind >= MCE_TYPE_LIST && type.kind <= MCE_TYPE_OBJECT;
        }
    }

    return false;
}

int
mce_compose(mce_http_request_t *request, mce_str_t *path_args,
            const mce_composition_t *source, mce_arena_t *arena, mce_err_t *err)
{
    const mce_op_t *op = source->op;
    mce_body_source_t body = {
        .media_type = op->media_type,
        .media_types = op->media_types,
        .blob = source->blob,
        .structured = has_structured_body(source),
        .fields = source->params,
        .field_count = source->param_count + source->field_count,
    };

    /* Some descriptions tell operations apart by a "#fragment". */
    mce_str_t fixed =
        mce_str_slice(op->path, 0, mce_str_find_char(op->path, '#'));
    mce_str_t path = MCE_STR_EMPTY;

    (void) mce_str_next(&fixed, '?', &path);

    if (bind_arguments(source, &body.value, err) != MCE_OK
        || check_sendable(source, err) != MCE_OK
        || (source->strict && check_required(source, body.value, err) != MCE_OK)
        || compose_path(&request->url, source, path, arena, err) != MCE_OK
        || compose_query(&request->url, source, fixed, arena, err) != MCE_OK
        || compose_headers(&request->headers, source, arena, err) != MCE_OK
        || mce_body_put(request, &body, arena, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    request->method = mce_arena_copy(arena, op->method);
    *path_args = list_path_args(source, arena);

    return mce_arena_check(arena, "the request", err);
}

static int
put_members(mce_buf_t *out, const mce_composition_t *source, mce_json_t others,
            mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(others);

    if (!mce_json_is_unset(others)
        && (!iter.object || !mce_argument_is_container(others)))
    {
        return mce_fail(err, MCE_E_VALIDATION, "json_body must be a dict");
    }

    for (mce_json_t key, value; mce_json_next(&iter, &key, &value);) {
        mce_buf_printf(out, "%s%.*s:", out->len > 1 ? "," : "",
                       MCE_STR_ARG(key.raw));
        mce_argument_put_json(out, value, source->blob);
    }

    for (size_t i = 0; i < source->param_count; i++) {
        const mce_bound_param_t *bound = &source->params[i];

        if (mce_json_is_unset(bound->value)) {
            continue;
        }

        if (mce_json_find(others, bound->param.wire_name).raw.len > 0) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "\"%.*s\" is given in json_body too",
                            MCE_STR_ARG(bound->param.name));
        }

        mce_json_put_key(out, bound->param.wire_name);
        mce_argument_put_json(out, bound->value, source->blob);
    }

    return MCE_OK;
}

int
mce_compose_named(mce_http_request_t *request, const mce_composition_t *source,
                  mce_arena_t *arena, mce_err_t *err)
{
    mce_json_t others = {0};

    if (!mce_json_is_unset(source->query)) {
        return mce_fail(err, MCE_E_DENIED,
                        "this function has no query to replace");
    }

    mce_json_begin_object(&request->body, NULL);

    if (bind_arguments(source, &others, err) != MCE_OK
        || (source->strict && check_required(source, others, err) != MCE_OK)
        || compose_path(&request->url, source, source->op->path, arena, err)
               != MCE_OK
        || put_members(&request->body, source, others, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_json_end_object(&request->body);
    request->method = mce_arena_copy(arena, source->op->method);
    mce_headers_add(&request->headers, MCE_STR("Content-Type"),
                    MCE_STR("application/json"), arena);

    return mce_buf_check(&request->body,
                         "the request (MCE_MAX_REQUEST_SIZE_BYTES)", err);
}
