#include "compiler/core/prose.h"

#include <string.h>

#include "base/text.h"
#include "base/utf8.h"

/* How far the end of a tag or a link is looked for. */
#define MARKUP_MAX_BYTES 400

typedef struct {
    const char *markup;
    const char *text;
} replacement_t;

/* Only these are tags: in "<name>" or "List<Pet>" the brackets are meant. */
static const replacement_t tags[] = {
    {"a", ""},      {"b", ""},    {"br", "\n"}, {"code", "`"}, {"div", "\n"},
    {"em", ""},     {"h1", "\n"}, {"h2", "\n"}, {"h3", "\n"},  {"h4", "\n"},
    {"i", ""},      {"img", ""},  {"li", "\n"}, {"ol", "\n"},  {"p", "\n"},
    {"pre", "\n"},  {"span", ""}, {"sup", ""},  {"td", " "},   {"th", " "},
    {"strong", ""}, {"tr", "\n"}, {"ul", "\n"}, {"table", ""}, {"tbody", ""},
};

static const replacement_t entities[] = {
    {"&amp;", "&"},   {"&lt;", "<"},  {"&gt;", ">"},
    {"&quot;", "\""}, {"&#39;", "'"}, {"&nbsp;", " "},
};

/* Nothing is replaced by something longer, so the input's size is enough. */
typedef struct {
    char *data;
    size_t len;
    bool one_line;
} writer_t;

static void
put_text(writer_t *writer, mce_str_t text)
{
    memcpy(writer->data + writer->len, text.data, text.len);
    writer->len += text.len;
}

static void
put_break(writer_t *writer)
{
    while (writer->len > 0 && writer->data[writer->len - 1] == ' ') {
        writer->len--;
    }

    if (!mce_str_ends((mce_str_t){writer->data, writer->len}, "\n\n")) {
        put_text(writer, writer->one_line ? MCE_STR(" ") : MCE_STR("\n"));
    }
}

/* Each of these returns the bytes that it has used, or 0. */

static size_t
put_tag(writer_t *writer, mce_str_t text)
{
    size_t end = mce_str_find_char(text, '>');
    size_t start = mce_str_starts(text, "</") ? 2 : 1;
    size_t at = start;

    if (end == MCE_NOT_FOUND) {
        return 0;
    }

    while (at < end && text.data[at] != '/' && !mce_is_space(text.data[at])) {
        at++;
    }

    for (size_t i = 0; i < MCE_COUNT(tags); i++) {
        if (!mce_str_is_nocase(mce_str_slice(text, start, at), tags[i].markup))
        {
            continue;
        }

        if (tags[i].text[0] == '\n') {
            put_break(writer);

        } else {
            put_text(writer, mce_str(tags[i].text));
        }

        return end + 1;
    }

    return 0;
}

static size_t
put_entity(writer_t *writer, mce_str_t text)
{
    for (size_t i = 0; i < MCE_COUNT(entities); i++) {
        if (mce_str_starts(text, entities[i].markup)) {
            put_text(writer, mce_str(entities[i].text));
            return strlen(entities[i].markup);
        }
    }

    return 0;
}

static void put_prose(writer_t *writer, mce_str_t text);

static size_t
put_link(writer_t *writer, mce_str_t text)
{
    size_t label_end = mce_str_find_char(text, ']');
    mce_str_t target = mce_str_slice(text, label_end, text.len);
    size_t target_end = mce_str_find_char(target, ')');

    /* "[a-z]([a-z0-9]*)" is a pattern, not a link. */
    if (target_end == MCE_NOT_FOUND
        || !(mce_str_starts(target, "](http") || mce_str_starts(target, "](/")
             || mce_str_starts(target, "](#")))
    {
        return 0;
    }

    /* The label holds no "]", and so no link. */
    put_prose(writer, mce_str_slice(text, 1, label_end));

    return label_end + target_end + 1;
}

static size_t
put_character(writer_t *writer, mce_str_t text)
{
    uint32_t c = 0;
    size_t len = mce_utf8_decode(text, &c);

    if (c == '\n') {
        put_break(writer);

    } else if (mce_text_is_control(c)) {
        put_text(writer, MCE_STR(" "));

    } else {
        put_text(writer, mce_str_slice(text, 0, len));
    }

    return MCE_MAX(len, 1);
}

static size_t
plain_length(mce_str_t text)
{
    return mce_str_plain_length(text, '<', '&', '[');
}

static void
put_prose(writer_t *writer, mce_str_t text)
{
    while (text.len > 0) {
        mce_str_t near = mce_str_slice(text, 0, MARKUP_MAX_BYTES);
        size_t used = plain_length(text);

        if (used > 0) {
            put_text(writer, mce_str_slice(text, 0, used));

        } else if (text.data[0] == '<') {
            used = put_tag(writer, near);

        } else if (text.data[0] == '&') {
            used = put_entity(writer, near);

        } else if (text.data[0] == '[') {
            used = put_link(writer, near);
        }

        if (used == 0) {
            used = put_character(writer, text);
        }

        text = mce_str_slice(text, used, text.len);
    }
}

static mce_str_t
clean(mce_arena_t *arena, mce_str_t text, size_t max_bytes, bool one_line)
{
    text = mce_str_trim(text);

    mce_str_t head = mce_utf8_head(text, max_bytes);

    if (plain_length(head) == text.len) {
        return text;
    }

    writer_t writer = {mce_arena_alloc(arena, head.len + 3), 0, one_line};

    if (writer.data == NULL) {
        return MCE_STR_EMPTY;
    }

    put_prose(&writer, head);

    if (head.len < text.len) {
        put_text(&writer, MCE_STR("..."));
    }

    return mce_str_trim((mce_str_t){writer.data, writer.len});
}

mce_str_t
mce_prose_clean(mce_arena_t *arena, mce_str_t text, size_t max_bytes)
{
    return clean(arena, text, max_bytes, false);
}

mce_str_t
mce_prose_line(mce_arena_t *arena, mce_str_t text, size_t max_bytes)
{
    return clean(arena, text, max_bytes, true);
}
