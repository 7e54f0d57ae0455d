/*
 * A direct tool's arguments, made into a script's.  Clients write lists and
 * objects into strings, send every number as a float, and have no bytes.
 */

#include "helper/execution/direct.h"

#include <math.h>
#include <stdlib.h>

#include "base/encode.h"
#include "base/utf8.h"
#include "catalog/render.h"
#include "catalog/schema.h"
#include "helper/http/message.h"

#define MAX_DEPTH        128
#define MAX_UNION_DEPTH  4
#define MAX_NAME_BYTES   256
#define MAX_NUMBER_BYTES 64

/* Bytes read, once for each level that they are in; and types looked at. */
#define MAX_STEPS (64 << 20)

/* From here on, a float stands for several integers. */
#define MAX_EXACT_FLOAT 0x1p53

#define KIND(name) (1U << MCE_TYPE_##name)
#define OBJECTS    (KIND(MAP) | KIND(OBJECT))

typedef struct {
    mce_buf_t *out;
    mce_buf_t *blob;
    const mce_catalog_t *catalog;
    int64_t steps_left;
    mce_err_t *err;
} reader_t;

/* What a type admits, over all the alternatives of a union. */
typedef struct {
    unsigned kinds;
    mce_json_t key; /* of an object's member; absent for a list's item */
    uint32_t inner; /* the type of that member or item */
} wanted_t;

/* Where alternatives differ on it, nothing is known of the inner type. */
static void
offer_inner(wanted_t *wanted, uint32_t id)
{
    bool agree = wanted->inner == MCE_TYPE_NONE || wanted->inner == id;

    wanted->inner = agree ? id : MCE_TYPE_ANY;
}

static void
gather(reader_t *reader, wanted_t *wanted, uint32_t id, size_t depth)
{
    mce_type_t type = mce_catalog_type(reader->catalog, id);
    bool has_key = wanted->key.raw.len > 0;
    mce_member_t member;

    if (depth > MAX_UNION_DEPTH) {
        wanted->kinds |= KIND(ANY);
        return;
    }

    wanted->kinds |= 1U << type.kind;

    if (type.kind == (has_key ? MCE_TYPE_MAP : MCE_TYPE_LIST)) {
        offer_inner(wanted, type.item);
    }

    for (size_t i = 0;
         (has_key || type.kind != MCE_TYPE_OBJECT) && reader->steps_left > 0
         && mce_catalog_member(reader->catalog, &type, i, &member);
         i++)
    {
        reader->steps_left -= 8;

        if (type.kind != MCE_TYPE_OBJECT) {
            gather(reader, wanted, member.type, depth + 1);

        } else if (mce_json_eq(wanted->key, member.name)) {
            offer_inner(wanted, member.type);
            break;
        }
    }
}

static wanted_t
ask_type(reader_t *reader, uint32_t id, mce_json_t key)
{
    wanted_t wanted = {.key = key, .inner = MCE_TYPE_NONE};

    reader->steps_left -= 8;
    gather(reader, &wanted, id, 0);

    if (wanted.inner == MCE_TYPE_NONE || (wanted.kinds & KIND(ANY))) {
        wanted.inner = MCE_TYPE_ANY;
    }

    return wanted;
}

/* The text of {"$base64": "..."}; absent for any other value. */
static mce_json_t
base64_of(mce_json_t value)
{
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t key;
    mce_json_t text;
    mce_json_t other;

    bool is_bytes = iter.object && mce_json_next(&iter, &key, &text)
                    && mce_json_is(key, "$base64")
                    && !mce_json_next(&iter, NULL, &other);

    return is_bytes ? text : (mce_json_t){0};
}

static int
put_bytes(reader_t *reader, mce_json_t base64)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(2 * base64.raw.len);
    size_t start = reader->blob->len;

    mce_json_unescape(&text, base64);

    if (mce_json_type(base64) != MCE_JSON_STRING || text.failed
        || !mce_base64_decode(reader->blob, mce_buf_str(&text)))
    {
        return mce_fail(reader->err, MCE_E_VALIDATION,
                        "\"$base64\" must hold standard Base64, padded and "
                        "on one line");
    }

    mce_json_begin_object(reader->out, NULL);
    mce_buf_printf(reader->out, "\"$mce.bytes\":[%zu,%zu]}", start,
                   reader->blob->len - start);

    return MCE_OK;
}

/* 31000000.0 and 3.1e7 are 31000000, where an integer is wanted. */
static int
put_number(reader_t *reader, mce_json_t value, unsigned kinds, size_t depth)
{
    char text[MAX_NUMBER_BYTES];
    bool is_float = mce_str_copy(text, sizeof(text), value.raw)
                    && strpbrk(text, ".eE") != NULL;
    double number = is_float ? strtod(text, NULL) : 0;
    bool is_whole = is_float && number == trunc(number);

    if (is_whole && (kinds & KIND(INT)) && fabs(number) < MAX_EXACT_FLOAT) {
        mce_json_put_int(reader->out, NULL, (int64_t) number);
        return MCE_OK;
    }

    /* Too large to be exact; or text, which may have been "7" or "7.0". */
    if (is_whole && !(kinds & (KIND(ANY) | KIND(FLOAT)))
        && ((kinds & KIND(INT)) || (depth == 0 && (kinds & KIND(STR)))))
    {
        return mce_fail(
            reader->err, MCE_E_VALIDATION,
            "%s is a float, which may not have the digits that were meant; send them in a string",
            text);
    }

    mce_json_put_raw(reader->out, NULL, value.raw);

    return MCE_OK;
}

static int put_value(reader_t *reader, mce_json_t value, uint32_t id,
                     unsigned kinds, size_t depth);

/* Where no text is wanted, a string that holds JSON stands for that JSON. */
static int
put_string(reader_t *reader, mce_json_t value, uint32_t id, unsigned kinds,
           size_t depth)
{
    mce_auto_buf mce_buf_t copy = MCE_BUF(2 * value.raw.len);
    bool wants_json = (kinds & (KIND(LIST) | OBJECTS))
                      && !(kinds & (KIND(ANY) | KIND(STR) | KIND(BYTES)));
    mce_json_t inner;
    mce_err_t why;

    if (wants_json || (kinds & KIND(BYTES))) {
        mce_json_unescape(&copy, value);
        reader->out->failed |= copy.failed;
    }

    mce_str_t text = mce_str_trim(mce_buf_str(&copy));

    if (mce_str_starts(text, "[") || mce_str_starts(text, "{")) {
        bool parses = mce_json_parse(text, &inner, &why) == MCE_OK;

        if (parses && (wants_json || base64_of(inner).raw.len > 0)) {
            return put_value(reader, inner, id, kinds, depth + 1);
        }

        if (wants_json) {
            return mce_fail(
                reader->err, MCE_E_VALIDATION,
                "a string holds broken JSON (%s); send the list or object itself",
                why.message);
        }
    }

    mce_json_put_raw(reader->out, NULL, value.raw);

    return MCE_OK;
}

static int
put_members(reader_t *reader, mce_json_t value, uint32_t id, size_t depth)
{
    mce_json_iter_t iter = mce_json_iter(value);
    mce_json_t key;
    mce_json_t item;

    mce_json_put_raw(reader->out, NULL, mce_str_slice(value.raw, 0, 1));

    while (mce_json_next(&iter, &key, &item)) {
        uint32_t inner = ask_type(reader, id, key).inner;
        unsigned kinds = ask_type(reader, inner, (mce_json_t){0}).kinds;

        if (iter.object) {
            mce_json_put_raw(reader->out, NULL, key.raw);
            mce_buf_putc(reader->out, ':');
        }

        if (put_value(reader, item, inner, kinds, depth + 1) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    mce_buf_putc(reader->out, iter.object ? '}' : ']');

    return MCE_OK;
}

/* "kinds" are those that the type "id" admits in this place. */
static int
put_value(reader_t *reader, mce_json_t value, uint32_t id, unsigned kinds,
          size_t depth)
{
    reader->steps_left -= (int64_t) value.raw.len;

    if (reader->steps_left <= 0 || depth > MAX_DEPTH) {
        return mce_fail(reader->err, MCE_E_VALIDATION,
                        "it is too large or too deep for a direct tool; send "
                        "it from execute_code");
    }

    mce_json_t base64 = base64_of(value);

    if (base64.raw.len > 0) {
        return put_bytes(reader, base64);
    }

    switch (mce_json_type(value)) {
    case MCE_JSON_NUMBER:
        return put_number(reader, value, kinds, depth);

    case MCE_JSON_STRING:
        return put_string(reader, value, id, kinds, depth);

    case MCE_JSON_ARRAY:
    case MCE_JSON_OBJECT:
        return put_members(reader, value, id, depth);

    default:
        mce_json_put_raw(reader->out, NULL, value.raw);
        return MCE_OK;
    }
}

/* By either of its names.  The broker judges one that is not found. */
static bool
find_param(reader_t *reader, const mce_op_t *op, mce_json_t key,
           mce_param_t *param)
{
    char name[MCE_TOOL_ARGUMENT_SIZE];

    for (size_t i = 0; mce_catalog_param(reader->catalog, op, i, param); i++) {
        reader->steps_left -= 64;

        if (mce_json_eq(key, param->name)
            || mce_json_eq(key, mce_render_argument_name(name, param->name))
            || (param->in == MCE_IN_BODY && mce_json_is(key, "json_body")))
        {
            return true;
        }
    }

    *param = (mce_param_t){.in = mce_json_is(key, "json_body") ? MCE_IN_BODY
                                                               : MCE_IN_QUERY};
    return false;
}

static unsigned
param_kinds(reader_t *reader, const mce_op_t *op, const mce_param_t *param)
{
    unsigned kinds = ask_type(reader, param->type, (mce_json_t){0}).kinds;
    bool is_body = param->in == MCE_IN_BODY;
    mce_str_t type = is_body ? op->media_type : param->media_type;

    if (mce_media_is_json(type) || mce_media_is_form(type)
        || mce_media_is_multipart(type))
    {
        return kinds == KIND(ANY) ? KIND(LIST) | OBJECTS : kinds;
    }

    /* A string for any other type of body is that body, written out. */
    if (is_body) {
        return kinds | KIND(BYTES);
    }

    /* In a URL or a header, 7 is right wherever 7.0 is. */
    return kinds & (KIND(ANY) | KIND(FLOAT)) ? kinds | KIND(INT) : kinds;
}

int
mce_direct_put_arguments(mce_buf_t *out, mce_buf_t *blob,
                         const mce_catalog_t *catalog, const mce_op_t *op,
                         mce_json_t arguments, mce_err_t *err)
{
    reader_t reader = {out, blob, catalog, MAX_STEPS, err};
    mce_json_iter_t iter = mce_json_iter(arguments);
    mce_json_t key;
    mce_json_t value;
    mce_param_t param;

    mce_json_begin_object(out, "args");

    while (mce_json_next(&iter, &key, &value)) {
        /* As in a script, None is the same as leaving an argument out. */
        if (mce_json_is_unset(value)) {
            continue;
        }

        if (find_param(&reader, op, key, &param)) {
            mce_json_put_key(out, param.name);

        } else {
            mce_json_put_raw(out, NULL, key.raw);
            mce_buf_putc(out, ':');
        }

        if (put_value(&reader, value, param.type,
                      param_kinds(&reader, op, &param), 0)
            != MCE_OK)
        {
            return mce_wrap(
                err, "argument %.*s",
                MCE_STR_ARG(mce_utf8_head(key.raw, MAX_NAME_BYTES)));
        }
    }

    mce_json_end_object(out);

    return mce_buf_check(blob, "the bytes", err);
}
