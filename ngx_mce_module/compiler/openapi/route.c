/*
 * From a key under "paths" to the path that is sent: percent-encoded, with
 * one "{wire name}" for each path parameter.  Vendors add fragments and
 * queries to tell operations apart, and write their routers' own patterns.
 */

#include "base/wildcard.h"
#include "catalog/naming.h"
#include "compiler/openapi/shape.h"
#include "compiler/openapi/unit.h"
#include "net/url.h"

#define ROUTE_MAX_BYTES 4096
#define PATH_CHARACTERS "/:@!$&'()*+,;="

static size_t
length_before(mce_str_t text, const char *stops)
{
    size_t len = 0;

    while (len < text.len
           && mce_str_find_char(mce_str(stops), text.data[len])
                  == MCE_NOT_FOUND)
    {
        len++;
    }

    return len;
}

/* Without case and punctuation: {userId} may be declared as user_id. */
static bool
are_alike(mce_str_t a, mce_str_t b)
{
    mce_auto_buf mce_buf_t first = MCE_BUF(ROUTE_MAX_BYTES);
    mce_auto_buf mce_buf_t second = MCE_BUF(ROUTE_MAX_BYTES);

    mce_name_class(&first, a);
    mce_name_class(&second, b);

    return first.len > 0
           && mce_str_eq_nocase(mce_buf_str(&first), mce_buf_str(&second));
}

static mce_param_t *
find_param(const mce_operation_t *operation, mce_param_in_t in, mce_str_t name,
           bool (*matches)(mce_str_t, mce_str_t))
{
    for (size_t i = 0; i < operation->op.param_count; i++) {
        if (operation->params[i].in == in
            && matches(operation->params[i].wire_name, name))
        {
            return &operation->params[i];
        }
    }

    return NULL;
}

/* "{+path}", "{proxy+}", "{rest*}", "{name=**}" and "{id:[0-9]+}". */
static mce_str_t
bare_name(mce_str_t text, bool *many_segments)
{
    size_t start = mce_str_starts(text, "+") || mce_str_starts(text, "*");
    size_t end =
        start + length_before(mce_str_slice(text, start, text.len), "+*=:?");
    mce_str_t pattern = mce_str_slice(text, end, text.len);

    *many_segments =
        start > 0 || mce_str_is(pattern, "+") || mce_str_is(pattern, "*")
        || mce_str_is(pattern, ":.*") || mce_str_is(pattern, ":.+")
        || (mce_str_starts(pattern, "=") && !mce_str_is(pattern, "=*"));

    return mce_str_trim(mce_str_slice(text, start, end));
}

/* Google's "{name=SEGMENTS}" has its pattern in the path. */
static mce_str_t
read_inline_shape(mce_unit_t *unit, mce_str_t text)
{
    mce_str_t rest =
        mce_str_slice(text, length_before(text, "=") + 1, text.len);

    for (mce_str_t segment; mce_str_next(&rest, '/', &segment);) {
        mce_buf_append(&unit->scratch, mce_str_is(segment, "**") ? MCE_STR(".+")
                                       : mce_str_is(segment, "*")
                                           ? MCE_STR("[^/]+")
                                           : segment);
        mce_buf_puts(&unit->scratch, rest.len > 0 ? "/" : "");
    }

    return mce_shape_from_pattern(mce_unit_take(unit), true, unit->arena);
}

static mce_param_t *
bind_placeholder(mce_unit_t *unit, mce_str_t text)
{
    mce_operation_t *operation = unit->current;
    bool many_segments;
    mce_str_t name = bare_name(text, &many_segments);
    mce_param_t *param = find_param(operation, MCE_IN_PATH, text, mce_str_eq);

    if (param == NULL) {
        param = find_param(operation, MCE_IN_PATH, name, mce_str_eq);
    }

    if (param == NULL) {
        param = find_param(operation, MCE_IN_PATH, name, are_alike);

        /* It is taken if the path names it too: "/{id}/{ID}". */
        if (param != NULL
            && mce_str_find(operation->route,
                            mce_arena_printf(unit->arena, "{%.*s}",
                                             MCE_STR_ARG(param->wire_name)))
                   != MCE_NOT_FOUND)
        {
            param = NULL;
        }
    }

    if (param == NULL && name.len == 0) {
        mce_unit_skip(unit, "its path has a placeholder without a name");
        return NULL;
    }

    if (param == NULL) {
        mce_unit_repair(unit,
                        "the path's {%.*s} is not declared, so it is a string",
                        MCE_STR_ARG(name));
        param = mce_parameter_add(unit, MCE_IN_PATH, name);
    }

    if (param != NULL) {
        param->allow_reserved |= many_segments;
    }

    if (param != NULL && many_segments && param->shape.len == 0) {
        param->shape = read_inline_shape(unit, text);
    }

    return param;
}

/* The offset of the brace that closes the one at the start, if any. */
static size_t
closing_brace(mce_str_t text)
{
    size_t depth = 0;

    for (size_t at = 0; at < text.len; at++) {
        depth += text.data[at] == '{';

        if (text.data[at] == '}' && --depth == 0) {
            return at;
        }
    }

    return MCE_NOT_FOUND;
}

static void
put_placeholder(mce_buf_t *out, mce_param_t *param)
{
    mce_buf_putc(out, '{');
    mce_buf_append(out, param->wire_name);
    mce_buf_putc(out, '}');
    param->required = true;
}

/* Each of these returns the bytes that it has used; 0 skips the operation. */

static size_t
put_braced(mce_unit_t *unit, mce_buf_t *out, mce_str_t rest)
{
    size_t end = closing_brace(rest);
    mce_str_t inside = mce_str_slice(rest, 1, end);

    if (end == MCE_NOT_FOUND) {
        mce_unit_skip(unit, "its path has a \"{\" without a \"}\"");
        return 0;
    }

    /* RFC 6570's "{?page,size}" only repeats the query parameters. */
    if (mce_str_starts(inside, "?") || mce_str_starts(inside, "&")) {
        return end + 1;
    }

    while (mce_str_starts(inside, "{") && mce_str_ends(inside, "}")) {
        inside = mce_str_slice(inside, 1, inside.len - 1);
    }

    /* Its "{/id}" and "{.format}" bring their own separators. */
    bool separated =
        (mce_str_starts(inside, "/") || mce_str_starts(inside, "."))
        && find_param(unit->current, MCE_IN_PATH, inside, mce_str_eq) == NULL;
    mce_param_t *param =
        bind_placeholder(unit, mce_str_slice(inside, separated, inside.len));

    if (param == NULL) {
        return 0;
    }

    if (separated && param->style != MCE_STYLE_LABEL
        && !(inside.data[0] == '/' && mce_str_ends(mce_buf_str(out), "/")))
    {
        mce_buf_putc(out, inside.data[0]);
    }

    /* Its name must not look like part of the path. */
    if (length_before(param->wire_name, "{}/?#") < param->wire_name.len) {
        mce_name_param(&unit->scratch, param->wire_name);
        param->wire_name = mce_unit_take(unit);
    }

    put_placeholder(out, param);

    return end + 1;
}

/*
 * The declared parameter with which a segment starts, in a router's own
 * notation: ":id.json", "*rest" or "<int:id>".  Sets "len" past it.
 */
static mce_param_t *
find_routed(const mce_operation_t *operation, mce_str_t segment, size_t *len)
{
    mce_str_t name = mce_str_slice(segment, 2, segment.len);
    size_t close = mce_str_find_char(name, '>');

    if (mce_str_starts(segment, "/:") || mce_str_starts(segment, "/*")) {
        name.len = length_before(name, ".:");
        *len = name.len + 2;

    } else if (mce_str_starts(segment, "/<") && close != MCE_NOT_FOUND) {
        size_t colon = mce_str_find_char(name, ':');

        name = mce_str_slice(name, colon < close ? colon + 1 : 0, close);
        *len = close + 3;

    } else {
        return NULL;
    }

    mce_param_t *param = find_param(operation, MCE_IN_PATH, name, mce_str_eq);

    if (param != NULL) {
        param->allow_reserved |=
            mce_str_starts(segment, "/<path:") || mce_str_starts(segment, "/*");
    }

    return param;
}

static size_t
put_literal(mce_unit_t *unit, mce_buf_t *out, mce_str_t rest)
{
    size_t len = 1 + length_before(mce_str_slice(rest, 1, rest.len), "{/?#");
    mce_str_t piece = mce_str_slice(rest, 0, len);
    bool whole = len == rest.len || rest.data[len] != '{';
    size_t routed_len;

    if (whole && (mce_str_is(piece, "/.") || mce_str_is(piece, "/.."))) {
        mce_unit_skip(unit, "its path has a dot segment");
        return 0;
    }

    mce_param_t *param = find_routed(unit->current, piece, &routed_len);

    if (param != NULL) {
        mce_buf_putc(out, '/');
        put_placeholder(out, param);
        piece = mce_str_slice(piece, routed_len, len);
    }

    mce_url_encode(out, piece, PATH_CHARACTERS);

    return len;
}

/* "q={term}" is the query parameter q, whatever it was declared as. */
static int
bind_query_pair(mce_unit_t *unit, mce_str_t key, mce_str_t name)
{
    mce_operation_t *operation = unit->current;
    mce_param_t *param = find_param(operation, MCE_IN_PATH, name, mce_str_eq);

    if (find_param(operation, MCE_IN_QUERY, key, mce_str_eq) != NULL) {
        return MCE_OK;
    }

    if (param == NULL) {
        param = find_param(operation, MCE_IN_QUERY, name, mce_str_eq);
    }

    if (param == NULL) {
        param = mce_parameter_add(unit, MCE_IN_QUERY, name);

        if (param == NULL) {
            return MCE_ERROR;
        }

        param->required = true;
    }

    param->required |= param->in == MCE_IN_PATH;
    param->name = param->wire_name;
    param->wire_name = key;
    param->in = MCE_IN_QUERY;
    param->style = MCE_STYLE_FORM;
    param->shape = MCE_STR_EMPTY;

    return MCE_OK;
}

static int
put_query(mce_unit_t *unit, mce_buf_t *out, mce_str_t query)
{
    char separator = '?';
    mce_str_t pair;

    while (mce_str_next(&query, '&', &pair)) {
        mce_str_t value = pair;
        mce_str_t key = MCE_STR_EMPTY;

        mce_str_next(&value, '=', &key);

        const mce_param_t *declared =
            find_param(unit->current, MCE_IN_QUERY, key, mce_str_eq);

        if (key.len > 0 && mce_str_starts(value, "{")
            && mce_str_ends(value, "}")) {
            if (bind_query_pair(unit, key,
                                mce_str_slice(value, 1, value.len - 1))
                != MCE_OK)
            {
                return MCE_ERROR;
            }

        } else if (key.len > 0 && !mce_str_is(key, "_overload")
                   && (declared == NULL || !declared->required))
        {
            mce_buf_putc(out, separator);
            mce_url_encode(out, pair, PATH_CHARACTERS);
            separator = '&';
        }
    }

    return MCE_OK;
}

static int
check_route(mce_unit_t *unit, mce_str_t route)
{
    if (route.len > ROUTE_MAX_BYTES) {
        return mce_unit_skip(unit, "its path is longer than %d bytes",
                             ROUTE_MAX_BYTES);
    }

    if (mce_wildcard_fits(route, "http://* https://*")) {
        return mce_unit_skip(unit, "its path is a whole URL");
    }

    for (size_t at = 0; at < route.len; at++) {
        if ((unsigned char) route.data[at] < ' ') {
            return mce_unit_skip(unit, "its path holds a control character");
        }
    }

    return MCE_OK;
}

/* A path parameter is required only if the path has a place for it. */
static void
report_unused(mce_unit_t *unit)
{
    for (size_t i = 0; i < unit->current->op.param_count; i++) {
        const mce_param_t *param = &unit->current->params[i];

        if (param->in == MCE_IN_PATH && !param->required) {
            mce_unit_repair(unit,
                            "the path has no {%.*s}, so that parameter is "
                            "optional, and a value for it is refused",
                            MCE_STR_ARG(param->wire_name));
        }
    }
}

int
mce_route_compile(mce_unit_t *unit)
{
    mce_operation_t *operation = unit->current;
    mce_auto_buf mce_buf_t path = MCE_BUF(MCE_DESCRIPTION_MAX_BYTES);
    mce_str_t rest = mce_str_trim(operation->route);

    if (check_route(unit, rest) != MCE_OK) {
        return MCE_ERROR;
    }

    while (mce_str_starts(rest, "//")) {
        rest = mce_str_slice(rest, 1, rest.len);
    }

    if (!mce_str_starts(rest, "/")) {
        rest = mce_arena_printf(unit->arena, "/%.*s", MCE_STR_ARG(rest));
    }

    while (rest.len > 0 && rest.data[0] != '?' && rest.data[0] != '#') {
        size_t used = rest.data[0] == '{' ? put_braced(unit, &path, rest)
                                          : put_literal(unit, &path, rest);

        if (used == 0) {
            return MCE_ERROR;
        }

        rest = mce_str_slice(rest, used, rest.len);
    }

    mce_str_t query = mce_str_slice(rest, 1, mce_str_find_char(rest, '#'));

    if (put_query(unit, &path, query) != MCE_OK) {
        return MCE_ERROR;
    }

    report_unused(unit);
    operation->op.path = mce_arena_copy(unit->arena, mce_buf_str(&path));

    return MCE_OK;
}
