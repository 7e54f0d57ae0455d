#include "helper/broker/openapi/style.h"

#include "base/encode.h"
#include "helper/broker/openapi/argument.h"
#include "helper/broker/openapi/media.h"

/* What allowReserved lets by: nothing that would end the value or its part. */
#define PATH_RESERVED   "/:@!$&'()*+,="
#define QUERY_RESERVED  "/?:@!$'()*,;="
#define COOKIE_RESERVED "/?#[]:@!$&'()*+="

#define MAX_DEEP_NAME_BYTES 4096

/* The operators of RFC 6570, which the styles follow. */
typedef struct {
    mce_buf_t *out;
    const mce_param_t *param;
    mce_str_t blob;
    mce_buf_t text;        /* the item being written */
    const char *lead;      /* before the next item */
    const char *separator; /* between exploded items */
    const char *delimiter; /* between the others */
    bool named;
    bool encoded;
    bool unsafe;
} writer_t;

static const char *
delimiter_of(mce_style_t style, bool encoded)
{
    switch (style) {
    case MCE_STYLE_SPACE_DELIMITED:
        return encoded ? "%20" : " ";
    case MCE_STYLE_PIPE_DELIMITED:
        return encoded ? "%7C" : "|";
    case MCE_STYLE_TAB_DELIMITED:
        return encoded ? "%09" : "\t";
    default:
        return ",";
    }
}

static void
choose_operators(writer_t *w)
{
    mce_style_t style = w->param->style;
    mce_param_in_t in = w->param->in;

    w->encoded = in != MCE_IN_HEADER
                 && (in != MCE_IN_COOKIE || style != MCE_STYLE_COOKIE);
    w->delimiter = delimiter_of(style, w->encoded);

    if (in == MCE_IN_PATH && style == MCE_STYLE_LABEL) {
        w->lead = w->separator = ".";

    } else if (in == MCE_IN_PATH && style == MCE_STYLE_MATRIX) {
        w->lead = w->separator = ";";
        w->named = true;

    } else if (in == MCE_IN_PATH || in == MCE_IN_HEADER) {
        w->lead = "";
        w->separator = w->delimiter;

    } else {
        w->separator = in == MCE_IN_COOKIE ? "; " : "&";
        w->lead = w->out->len > 0 ? w->separator : "";
        w->named = true;
    }
}

static void
put_escaped(writer_t *w, mce_str_t text, bool reserved)
{
    if (w->param->in == MCE_IN_COOKIE) {
        w->unsafe |=
            !mce_header_is_value(text)
            || (!w->encoded && mce_str_find_char(text, ';') != MCE_NOT_FOUND);
    }

    if (!w->encoded) {
        mce_buf_append(w->out, text);

    } else if (w->param->shape.len > 0) {
        /* Not ":", which would name another method of the same resource. */
        mce_percent_encode(w->out, text, "/");

    } else if (!reserved) {
        mce_percent_encode(w->out, text, "");

    } else if (w->param->in == MCE_IN_PATH) {
        mce_percent_encode(w->out, text, PATH_RESERVED);

    } else if (w->param->in == MCE_IN_COOKIE) {
        mce_url_encode(w->out, text, COOKIE_RESERVED);

    } else {
        mce_url_encode(w->out, text, QUERY_RESERVED);
    }
}

/* Valid until the next call. */
static mce_str_t
text_of(writer_t *w, mce_json_t value, bool json)
{
    mce_buf_truncate(&w->text, 0);
    (json ? mce_argument_put_json : mce_argument_put_text)(&w->text, value,
                                                           w->blob);
    w->out->failed |= w->text.failed;

    return mce_buf_str(&w->text);
}

/* As in RFC 6570, a null is left out. */
static bool
next_item(const writer_t *w, mce_json_iter_t *iter, mce_json_t *key,
          mce_json_t *item)
{
    while (!w->out->failed && mce_json_next(iter, key, item)) {
        if (!mce_json_is_unset(*item)) {
            return true;
        }
    }

    return false;
}

int
mce_style_check_items(mce_json_t container, mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(container);

    for (mce_json_t item; mce_json_next(&iter, NULL, &item);) {
        if (!mce_json_is_unset(item)) {
            return MCE_OK;
        }
    }

    return mce_fail(
        err, MCE_E_VALIDATION,
        "an empty list or dict cannot be sent here, and the API would act as if it had not been given; leave it out, or pass \"\" for an empty value");
}

/* A list is joined by the first of "delimiters", and its lists by the rest. */
static void
put_nested(writer_t *w, mce_json_t value, bool json, mce_str_t delimiters)
{
    if (delimiters.len == 0 || mce_json_type(value) != MCE_JSON_ARRAY) {
        put_escaped(w, text_of(w, value, json), w->param->allow_reserved);
        return;
    }

    mce_str_t delimiter = mce_str_slice(delimiters, 0, 1);
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t item;

    for (bool first = true; next_item(w, &iter, NULL, &item); first = false) {
        if (!first && mce_str_is(delimiter, ",")) {
            mce_buf_putc(w->out, ',');

        } else if (!first) {
            put_escaped(w, delimiter, false);
        }

        put_nested(w, item, json, mce_str_slice(delimiters, 1, delimiters.len));
    }
}

static void
put_value(writer_t *w, mce_json_t value, bool json)
{
    put_nested(w, value, json,
               mce_str_slice(w->param->delimiters, 0, MCE_STYLE_MAX_DEPTH));
}

static void
begin_item(writer_t *w)
{
    mce_buf_puts(w->out, w->lead);
    w->lead = w->separator;
}

static void
put_pair(writer_t *w, mce_str_t name, mce_json_t value, bool json)
{
    begin_item(w);
    put_escaped(w, name, false);

    if (w->param->style != MCE_STYLE_MATRIX || !mce_json_is(value, "")) {
        mce_buf_putc(w->out, '=');
    }

    put_value(w, value, json);
}

static void
put_single(writer_t *w, mce_json_t value, bool json)
{
    if (w->named) {
        put_pair(w, w->param->wire_name, value, json);

    } else {
        begin_item(w);
        put_value(w, value, json);
    }
}

static int
put_exploded(writer_t *w, mce_json_t value, mce_err_t *err)
{
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t key;
    mce_json_t item;

    while (next_item(w, &iter, &key, &item)) {
        if (!iter.object) {
            put_single(w, item, false);
            continue;
        }

        /* A free-form object holds parameters, and one may be a list. */
        bool repeated = w->named && mce_json_type(item) == MCE_JSON_ARRAY;
        mce_json_iter_t list = mce_json_iter(item);

        if (!repeated) {
            put_pair(w, text_of(w, key, false), item, false);

        } else if (mce_style_check_items(item, err) != MCE_OK) {
            return MCE_ERROR;
        }

        while (repeated && next_item(w, &list, NULL, &item)) {
            put_pair(w, text_of(w, key, false), item, false);
        }
    }

    return MCE_OK;
}

static void
put_joined(writer_t *w, mce_json_t value)
{
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t key;
    mce_json_t item;

    for (bool first = true; next_item(w, &iter, &key, &item); first = false) {
        mce_buf_puts(w->out, first ? w->lead : w->delimiter);

        if (first && w->named) {
            put_escaped(w, w->param->wire_name, false);
            mce_buf_putc(w->out, '=');
        }

        if (iter.object) {
            put_value(w, key, false);
            mce_buf_puts(w->out, w->delimiter);
        }

        put_value(w, item, false);
    }
}

/*
 * OpenAPI defines deepObject for one level.  Below that, this writes what
 * Stripe, Rails and PHP read: a[b][]=1 and a[c][0][d]=2.
 */
static int
put_deep(writer_t *w, mce_buf_t *name, mce_json_t value, size_t depth,
         mce_err_t *err)
{
    if (!mce_argument_is_container(value)) {
        put_pair(w, mce_buf_str(name), value, false);
        return MCE_OK;
    }

    if (mce_style_check_items(value, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (depth == MCE_STYLE_MAX_DEPTH) {
        return mce_fail(err, MCE_E_LIMIT, "it is nested over %d levels deep",
                        MCE_STYLE_MAX_DEPTH);
    }

    mce_json_iter_t iter = mce_json_iter(value);
    bool numbered = !iter.object && mce_argument_is_nested(value);
    size_t name_len = name->len;
    mce_json_t key;
    mce_json_t item;

    for (size_t i = 0; next_item(w, &iter, &key, &item); i++) {
        mce_buf_putc(name, '[');
        mce_json_unescape(name, key);

        if (numbered) {
            mce_buf_printf(name, "%zu", i);
        }

        mce_buf_putc(name, ']');

        if (mce_buf_check(name, "a nested name", err) != MCE_OK
            || put_deep(w, name, item, depth + 1, err) != MCE_OK)
        {
            return MCE_ERROR;
        }

        mce_buf_truncate(name, name_len);
    }

    return MCE_OK;
}

/* A list or a dict, as a media type other than JSON. */
static int
put_content(writer_t *w, mce_json_t value, mce_err_t *err)
{
    const mce_param_t *param = w->param;
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t item;

    /* A form's encoding applies to each item; by default, it is JSON. */
    if (param->in == MCE_IN_FORM && !iter.object) {
        if (mce_style_check_items(value, err) != MCE_OK) {
            return MCE_ERROR;
        }

        while (next_item(w, &iter, NULL, &item)) {
            if (param->media_type.len > 0
                && mce_media_check(param->media_type, item, err) != MCE_OK)
            {
                return MCE_ERROR;
            }

            put_single(w, item, false);
        }

        return MCE_OK;
    }

    put_single(w, value, true);

    return param->media_type.len > 0
               ? mce_media_check(param->media_type, value, err)
               : MCE_OK;
}

static int
put_styled(writer_t *w, mce_json_t value, mce_err_t *err)
{
    const mce_param_t *param = w->param;
    bool content = param->style == MCE_STYLE_CONTENT;
    bool json = content && mce_media_is_json(param->media_type);

    if (json || !mce_argument_is_container(value)) {
        put_single(w, value, json);

    } else if (param->style == MCE_STYLE_DEEP_OBJECT) {
        mce_auto_buf mce_buf_t name = MCE_BUF(MAX_DEEP_NAME_BYTES);

        mce_buf_append(&name, param->wire_name);

        return put_deep(w, &name, value, 0, err);

    } else if (content) {
        return put_content(w, value, err);

    } else if (param->in != MCE_IN_PATH
               && mce_style_check_items(value, err) != MCE_OK)
    {
        return MCE_ERROR;

    } else if (param->explode) {
        return put_exploded(w, value, err);

    } else {
        put_joined(w, value);
    }

    return MCE_OK;
}

int
mce_style_put(mce_buf_t *out, const mce_param_t *param, mce_json_t value,
              mce_str_t blob, mce_err_t *err)
{
    writer_t w = {.out = out,
                  .param = param,
                  .blob = blob,
                  .text = MCE_BUF(out->max_bytes)};

    choose_operators(&w);

    int rc = put_styled(&w, value, err);

    mce_buf_free(&w.text);

    if (w.unsafe) {
        return mce_fail(err, MCE_E_DENIED,
                        "a cookie may not hold a line break, another control "
                        "character or a bare \";\"");
    }

    return rc;
}
