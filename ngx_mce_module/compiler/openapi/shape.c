#include "compiler/openapi/shape.h"

#include "base/buf.h"

#define PATTERN_MAX_BYTES 1024
#define SHAPE_MAX_BYTES   4096
#define MAX_DEPTH         16

/*
 * While a pattern is read, "?" stands for text without a slash and "*" for any
 * text.  Each alternative ends with "|", so "|" alone is the empty text.
 */
typedef struct {
    mce_str_t rest;
    mce_arena_t arena;
    bool failed;
} reader_t;

static mce_str_t read_alternatives(reader_t *reader, size_t depth);

static bool
has(mce_str_t text, char c)
{
    return mce_str_find_char(text, c) != MCE_NOT_FOUND;
}

static bool
accept(reader_t *reader, const char *text)
{
    bool found = mce_str_starts(reader->rest, text);

    reader->rest =
        mce_str_slice(reader->rest, found ? strlen(text) : 0, SIZE_MAX);

    return found;
}

static char
take(reader_t *reader)
{
    char c = (char) (reader->rest.len > 0 ? reader->rest.data[0] : '\0');

    reader->failed |= c == '\0';
    reader->rest = mce_str_slice(reader->rest, 1, SIZE_MAX);

    return c;
}

static mce_str_t
take_until(reader_t *reader, char end)
{
    size_t len = mce_str_find_char(reader->rest, end);
    mce_str_t text = mce_str_slice(reader->rest, 0, len);

    reader->rest = mce_str_slice(reader->rest, text.len, SIZE_MAX);
    take(reader);

    return text;
}

static mce_str_t
keep(reader_t *reader, const mce_buf_t *text)
{
    reader->failed |= text->failed;

    return mce_arena_copy(&reader->arena, mce_buf_str(text));
}

/* After the "[": whether a slash is among its characters. */
static bool
read_class(reader_t *reader)
{
    bool negated = accept(reader, "^");
    bool slash = false;

    for (char c = 0, last = 0; !reader->failed && !accept(reader, "]");) {
        last = c;
        c = take(reader);

        if (c == '\\') {
            c = take(reader);
            slash |= c == 'S' || c == 'D' || c == 'W';

        } else if (c == '-' && last != 0 && last < '/' && reader->rest.len > 0)
        {
            slash |= reader->rest.data[0] >= '/' && reader->rest.data[0] != ']';
        }

        slash |= c == '/';
    }

    return slash != negated;
}

static mce_str_t
read_group(reader_t *reader, size_t depth)
{
    bool looks_around = accept(reader, "?=") || accept(reader, "?!")
                        || accept(reader, "?<=") || accept(reader, "?<!");

    if (!looks_around && (accept(reader, "?<") || accept(reader, "?P<"))) {
        take_until(reader, '>');
    }

    accept(reader, "?:");

    mce_str_t inside = read_alternatives(reader, depth + 1);

    reader->failed |= !accept(reader, ")");

    return looks_around ? MCE_STR("|") : inside;
}

/* Sets "any" for a single character that may be a slash. */
static mce_str_t
read_atom(reader_t *reader, size_t depth, bool *any)
{
    char c = take(reader);

    if (c == '(') {
        return read_group(reader, depth);
    }

    if (c == '^' || c == '$') {
        return MCE_STR("|");
    }

    if (c == '[' || c == '.') {
        *any = c == '.' || read_class(reader);
        return MCE_STR("?|");
    }

    if (c == '\\' && mce_is_alnum(c = take(reader))) {
        *any = c == 'S' || c == 'D' || c == 'W';

        if ((c == 'p' || c == 'P') && accept(reader, "{")) {
            take_until(reader, '}');
        }

        return has(MCE_STR("AZzb"), c) ? MCE_STR("|") : MCE_STR("?|");
    }

    /* Any other character is percent-encoded by the time it is compared. */
    return mce_is_alnum(c) || has(MCE_STR("/-._~"), c)
               ? mce_arena_printf(&reader->arena, "%c|", c)
               : MCE_STR("?|");
}

static mce_str_t
read_repeated(reader_t *reader, size_t depth)
{
    bool any = false;
    mce_str_t atom = read_atom(reader, depth, &any);
    bool optional =
        mce_str_starts(reader->rest, "*") || mce_str_starts(reader->rest, "{0");

    if (accept(reader, "?")) {
        accept(reader, "?");
        return mce_str_is(atom, "?|")
                   ? atom
                   : mce_arena_printf(&reader->arena, "|%s", atom.data);
    }

    if (accept(reader, "{")) {
        take_until(reader, '}');

    } else if (!accept(reader, "*") && !accept(reader, "+")) {
        return atom;
    }

    accept(reader, "?");

    if (!has(atom, '/')) {
        return any || has(atom, '*') ? MCE_STR("*|") : MCE_STR("?|");
    }

    /* "(/[^/]+)*" is nothing, or a slash and then any text. */
    return mce_arena_printf(&reader->arena, "%s%s", optional ? "|" : "",
                            atom.data[0] == '/'        ? "/*|"
                            : mce_str_ends(atom, "/|") ? "*/|"
                                                       : "*/*|");
}

/* Each of "heads" followed by each of "tails". */
static mce_str_t
combine(reader_t *reader, mce_str_t heads, mce_str_t tails)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(SHAPE_MAX_BYTES);

    for (mce_str_t head; !out.failed && mce_str_next(&heads, '|', &head);) {
        for (mce_str_t rest = tails, tail; mce_str_next(&rest, '|', &tail);) {
            mce_buf_append(&out, head);
            mce_buf_append(&out, tail);
            mce_buf_putc(&out, '|');
        }
    }

    return keep(reader, &out);
}

static mce_str_t
read_alternatives(reader_t *reader, size_t depth)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(SHAPE_MAX_BYTES);

    reader->failed |= depth > MAX_DEPTH;

    do {
        mce_str_t sequence = MCE_STR("|");

        while (!reader->failed && reader->rest.len > 0
               && !has(MCE_STR("|)"), reader->rest.data[0]))
        {
            sequence = combine(reader, sequence, read_repeated(reader, depth));
        }

        mce_buf_append(&out, sequence);

    } while (!reader->failed && accept(reader, "|"));

    /* Within one segment, only a choice of whole words is worth keeping. */
    mce_str_t all = keep(reader, &out);

    if (depth > 0 && !has(all, '/') && (has(all, '?') || has(all, '*'))) {
        return has(all, '*') ? MCE_STR("*|") : MCE_STR("?|");
    }

    return all;
}

/* False if a segment is empty. */
static bool
put_glob(mce_buf_t *out, mce_str_t text)
{
    bool whole = text.len > 0 && !mce_str_ends(text, "/");

    for (mce_str_t segment; mce_str_next(&text, '/', &segment);) {
        mce_buf_append(out, has(segment, '*')   ? MCE_STR("*")
                            : has(segment, '?') ? MCE_STR("{}")
                                                : segment);
        mce_buf_puts(out, text.len > 0 ? "/" : "");
        whole &= segment.len > 0;
    }

    return whole;
}

mce_str_t
mce_shape_from_pattern(mce_str_t pattern, bool only_slashed, mce_arena_t *arena)
{
    if (pattern.len > PATTERN_MAX_BYTES || (only_slashed && !has(pattern, '/')))
    {
        return MCE_STR_EMPTY;
    }

    mce_auto_buf mce_buf_t out = MCE_BUF(SHAPE_MAX_BYTES);
    reader_t reader = {
        .rest = pattern,
        .arena = MCE_ARENA((size_t) 4 * PATTERN_MAX_BYTES * SHAPE_MAX_BYTES),
    };
    mce_str_t all = read_alternatives(&reader, 0);
    bool usable = !reader.failed && !reader.arena.failed && !reader.rest.len;

    for (mce_str_t one; usable && mce_str_next(&all, '|', &one);) {
        mce_buf_puts(&out, out.len > 0 ? "|" : "");
        usable = put_glob(&out, one) && (!only_slashed || has(one, '/'));
    }

    mce_arena_free(&reader.arena);

    return usable && !out.failed ? mce_arena_copy(arena, mce_buf_str(&out))
                                 : MCE_STR_EMPTY;
}
