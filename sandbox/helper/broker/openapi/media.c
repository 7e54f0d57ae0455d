#include "helper/broker/openapi/media.h"

#include "helper/broker/openapi/argument.h"

typedef bool (*suits_pt)(mce_str_t type);

bool
mce_media_holds_json(mce_str_t type)
{
    mce_str_t essence = mce_media_essence(type);

    return mce_media_is_json(type) || mce_str_ends(essence, "yaml")
           || mce_str_find(essence, MCE_STR("json")) != MCE_NOT_FOUND;
}

int
mce_media_check(mce_str_t type, mce_json_t value, mce_err_t *err)
{
    if (!mce_argument_is_container(value) || mce_media_holds_json(type)) {
        return MCE_OK;
    }

    return mce_fail(err, MCE_E_VALIDATION,
                    "a %s cannot be sent as %.*s: pass a string or bytes in "
                    "that format",
                    mce_json_type(value) == MCE_JSON_ARRAY ? "list" : "dict",
                    MCE_STR_ARG(mce_media_essence(type)));
}

static bool
is_json_patch(mce_str_t type)
{
    return mce_str_starts_nocase(type, "application/json-patch+json");
}

static bool
is_xml(mce_str_t type)
{
    return mce_str_ends(mce_media_essence(type), "xml");
}

static bool
is_opaque(mce_str_t type)
{
    return !mce_media_is_json(type) && !mce_media_is_form(type)
           && !mce_media_is_multipart(type);
}

static bool
is_other_text(mce_str_t type)
{
    return is_opaque(type) && !is_xml(type)
           && (mce_str_starts_nocase(type, "text/")
               || mce_str_ends(mce_media_essence(type), "yaml"));
}

static bool
has_bytes(const mce_body_source_t *source)
{
    bool found = mce_argument_has_bytes(source->value);

    for (size_t i = 0; i < source->field_count; i++) {
        found |= mce_argument_has_bytes(source->fields[i].value);
    }

    return found;
}

static bool
looks_like_json(mce_str_t text)
{
    return mce_str_starts(text, "{") || mce_str_starts(text, "[");
}

/* Text or bytes in the place of a described structure are that, written out. */
static suits_pt
find_need(const mce_body_source_t *source)
{
    mce_json_t value = source->value;
    mce_upload_t file;

    if (mce_argument_upload(value, source->blob, &file)) {
        if (source->structured && mce_str_starts(file.bytes, "<")) {
            return is_xml;
        }

        return source->structured && looks_like_json(file.bytes)
                   ? mce_media_is_json
                   : is_opaque;
    }

    if (has_bytes(source)) {
        return mce_media_is_multipart;
    }

    if (mce_json_type(value) == MCE_JSON_STRING && source->structured) {
        mce_str_t text = mce_str_slice(value.raw, 1, value.raw.len);

        while (mce_str_starts(text, " ") || mce_str_starts(text, "\\n")) {
            text = mce_str_slice(text, text.data[0] == ' ' ? 1 : 2, text.len);
        }

        if (mce_str_starts(text, "<")) {
            return is_xml;
        }

        return looks_like_json(text) || !mce_media_is_json(source->media_type)
                   ? NULL
                   : is_other_text;
    }

    if (mce_argument_is_container(value) && is_opaque(source->media_type)) {
        return mce_media_holds_json;
    }

    return mce_json_type(value) == MCE_JSON_ARRAY ? is_json_patch : NULL;
}

/* The type that a file names, if the operation takes it or any bytes. */
static mce_str_t
find_named(const mce_body_source_t *source, mce_arena_t *arena)
{
    mce_str_t types = source->media_types;
    mce_upload_t file;
    mce_str_t type;

    if (!mce_argument_upload(source->value, source->blob, &file)) {
        return MCE_STR_EMPTY;
    }

    mce_str_t named = mce_json_str(file.media_type, arena);

    while (is_opaque(named) && mce_str_next(&types, '\n', &type)) {
        if (mce_str_eq_nocase(mce_media_essence(type), mce_media_essence(named))
            || mce_str_is(type, "application/octet-stream"))
        {
            return named;
        }
    }

    return MCE_STR_EMPTY;
}

mce_str_t
mce_media_choose(const mce_body_source_t *source, mce_arena_t *arena)
{
    mce_str_t types = source->media_types;
    mce_str_t type = find_named(source, arena);

    if (type.len > 0) {
        return type;
    }

    suits_pt suits =
        mce_str_eq(types, source->media_type) ? NULL : find_need(source);

    if (suits != NULL && !suits(source->media_type)) {
        while (mce_str_next(&types, '\n', &type)) {
            if (suits(type)) {
                return type;
            }
        }
    }

    return source->media_type;
}
