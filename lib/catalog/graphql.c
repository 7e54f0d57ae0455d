/* Section 2 of the GraphQL specification (October 2021). */

#include "catalog/graphql.h"

#include <stdio.h>

#include "base/utf8.h"
#include "base/wildcard.h"

#define QUOTES          "\"\"\""
#define SHOWN_MAX_BYTES 40

static size_t
name_length(mce_str_t text)
{
    size_t len = 0;

    while (len < text.len
           && (mce_is_alnum(text.data[len]) || text.data[len] == '_'))
    {
        len++;
    }

    return len;
}

bool
mce_graphql_is_name(mce_str_t text)
{
    return text.len > 0 && text.len <= MCE_GRAPHQL_NAME_MAX_BYTES
           && !mce_is_digit(text.data[0]) && name_length(text) == text.len;
}

const char *
mce_graphql_type_prefix(mce_str_t name)
{
    return name.len > 0 && mce_is_upper(name.data[0])
                   && !mce_str_starts(name, "T_")
                   && !mce_words_have(
                       "Any False Literal None True TypedDict Union", name)
               ? ""
               : "T_";
}

void
mce_graphql_fail(mce_graphql_lexer_t *lexer, const char *fmt, ...)
{
    char message[MCE_ERR_MAX_BYTES];
    va_list args;

    if (lexer->failed) {
        return;
    }

    va_start(args, fmt);
    (void) vsnprintf(message, sizeof(message), fmt, args);
    va_end(args);

    mce_err_set(lexer->err, MCE_E_VALIDATION, "%s", message);
    lexer->failed = true;
    lexer->kind = MCE_GRAPHQL_END;
    lexer->token.len = 0;
}

void
mce_graphql_unexpected(mce_graphql_lexer_t *lexer, const char *wanted)
{
    mce_str_t shown = mce_utf8_head(lexer->token, SHOWN_MAX_BYTES);

    if (lexer->kind == MCE_GRAPHQL_END) {
        mce_graphql_fail(lexer, "expected %s, but the text ends", wanted);

    } else if (lexer->kind >= MCE_GRAPHQL_STRING) {
        mce_graphql_fail(lexer, "expected %s, not a string", wanted);

    } else {
        mce_graphql_fail(lexer, "expected %s, not \"%.*s\"", wanted,
                         MCE_STR_ARG(shown));
    }
}

/* Commas count as white space. */
static mce_str_t
skip_ignored(mce_str_t text)
{
    bool in_comment = false;
    size_t at = 0;

    for (; at < text.len; at++) {
        char c = text.data[at];

        in_comment = c == '#' || (in_comment && c != '\n' && c != '\r');

        if (!in_comment && c != ',' && !mce_is_space(c)) {
            break;
        }
    }

    return mce_str_slice(text, at, text.len);
}

/* These give 0 for a token that has no end. */
static size_t
block_length(mce_str_t text)
{
    for (size_t at = 3; at + 3 <= text.len; at++) {
        if (text.data[at] != '"' || memcmp(text.data + at, QUOTES, 3) != 0) {
            continue;
        }

        if (text.data[at - 1] != '\\') {
            return at + 3;
        }

        at += 2;
    }

    return 0;
}

static size_t
string_length(mce_str_t text)
{
    for (size_t at = 1; at < text.len && text.data[at] != '\n'; at++) {
        if (text.data[at] == '"') {
            return at + 1;
        }

        at += text.data[at] == '\\';
    }

    return 0;
}

static bool
is_json(mce_str_t text)
{
    mce_json_t value;
    mce_err_t ignored;

    return mce_json_parse(text, &value, &ignored) == MCE_OK;
}

/* Numbers are written as in JSON. */
static size_t
number_length(mce_str_t text)
{
    size_t len = 1;

    while (len < text.len
           && (mce_is_alnum(text.data[len]) || text.data[len] == '.'
               || text.data[len] == '+' || text.data[len] == '-'))
    {
        len++;
    }

    return is_json(mce_str_slice(text, 0, len)) ? len : 0;
}

mce_str_t
mce_graphql_next(mce_graphql_lexer_t *lexer)
{
    mce_str_t last = lexer->token;

    if (lexer->failed) {
        return last;
    }

    size_t end = (size_t) (last.data - lexer->text.data) + last.len;
    mce_str_t rest =
        skip_ignored(mce_str_slice(lexer->text, end, lexer->text.len));
    char c = (char) (rest.len > 0 ? rest.data[0] : '\0');
    const char *flaw = "a string does not end";
    size_t len = 0;

    if (rest.len == 0) {
        lexer->kind = MCE_GRAPHQL_END;

    } else if (c == '"') {
        bool is_block = mce_str_starts(rest, QUOTES);

        lexer->kind = is_block ? MCE_GRAPHQL_BLOCK : MCE_GRAPHQL_STRING;
        len = is_block ? block_length(rest) : string_length(rest);

    } else if (c == '-' || mce_is_digit(c)) {
        lexer->kind = MCE_GRAPHQL_NUMBER;
        len = number_length(rest);
        flaw = "a number is malformed";

    } else if (mce_is_alnum(c) || c == '_') {
        lexer->kind = MCE_GRAPHQL_NAME;
        len = name_length(rest);
        len = len <= MCE_GRAPHQL_NAME_MAX_BYTES ? len : 0;
        flaw = "a name is longer than 256 bytes";

    } else {
        lexer->kind = MCE_GRAPHQL_MARK;
        len = mce_str_starts(rest, "...")
                  ? 3
                  : c != '\0' && strchr("!$&():=@[]{|}", c) != NULL;
        flaw = "there is a character that GraphQL does not have";
    }

    lexer->token = mce_str_slice(rest, 0, len);

    if (len == 0 && rest.len > 0) {
        mce_graphql_fail(lexer, "%s", flaw);
    }

    return last;
}

mce_graphql_lexer_t
mce_graphql_lex(mce_str_t text, mce_err_t *err)
{
    text = mce_str_slice(text, 0, text.len);

    mce_graphql_lexer_t lexer = {
        .text = text, .token = {text.data, 0}, .err = err};

    mce_graphql_next(&lexer);

    return lexer;
}

bool
mce_graphql_accept(mce_graphql_lexer_t *lexer, const char *token)
{
    bool found = mce_str_is(lexer->token, token);

    if (found) {
        mce_graphql_next(lexer);
    }

    return found;
}

void
mce_graphql_expect(mce_graphql_lexer_t *lexer, const char *token)
{
    char wanted[SHOWN_MAX_BYTES];

    if (!mce_graphql_accept(lexer, token)) {
        (void) snprintf(wanted, sizeof(wanted), "\"%s\"", token);
        mce_graphql_unexpected(lexer, wanted);
    }
}

mce_str_t
mce_graphql_name(mce_graphql_lexer_t *lexer)
{
    if (lexer->kind != MCE_GRAPHQL_NAME) {
        mce_graphql_unexpected(lexer, "a name");
    }

    return mce_graphql_next(lexer);
}

bool
mce_graphql_until(mce_graphql_lexer_t *lexer, const char *closing)
{
    if (lexer->kind != MCE_GRAPHQL_END && !mce_str_is(lexer->token, closing)) {
        return true;
    }

    mce_graphql_expect(lexer, closing);

    return false;
}

void
mce_graphql_type(mce_graphql_lexer_t *lexer, mce_buf_t *out)
{
    size_t lists = 0;

    for (; lists < MCE_GRAPHQL_MAX_LISTS && mce_graphql_accept(lexer, "[");
         lists++) {
        mce_buf_putc(out, '[');
    }

    mce_buf_append(out, mce_graphql_name(lexer));
    mce_buf_puts(out, mce_graphql_accept(lexer, "!") ? "!" : "");

    for (; lists > 0; lists--) {
        mce_graphql_expect(lexer, "]");
        mce_buf_puts(out, mce_graphql_accept(lexer, "!") ? "]!" : "]");
    }
}

/* Without the indentation that its lines share, and blank ones at its ends. */
static void
unquote_block(mce_buf_t *out, mce_str_t inside)
{
    mce_str_t rest =
        mce_str_slice(inside, mce_str_find_char(inside, '\n'), inside.len);
    size_t indent = SIZE_MAX;
    mce_str_t line;

    while (mce_str_next(&rest, '\n', &line)) {
        mce_str_t text = mce_str_trim(line);

        if (text.len > 0) {
            indent = MCE_MIN(indent, (size_t) (text.data - line.data));
        }
    }

    rest = mce_str_trim(inside);

    for (bool first = true; mce_str_next(&rest, '\n', &line); first = false) {
        mce_buf_puts(out, first ? "" : "\n");
        line = mce_str_slice(line, first ? 0 : indent, line.len);

        while (line.len > 0) {
            size_t at = mce_str_find(line, MCE_STR("\\" QUOTES));

            mce_buf_append(out, mce_str_slice(line, 0, at));
            line = mce_str_slice(line, MCE_MIN(at, line.len) + 1, line.len);
        }
    }
}

void
mce_graphql_unquote(mce_buf_t *out, mce_str_t token)
{
    if (mce_str_starts(token, QUOTES)) {
        unquote_block(out, mce_str_slice(token, 3, token.len - 3));

    } else if (is_json(token)) {
        mce_json_unescape(out, (mce_json_t){token});

    } else {
        mce_buf_append(out, mce_str_slice(token, 1, token.len - 1));
    }
}

/* Written anew, so that no server can see its end in another place. */
static void
put_string(mce_graphql_lexer_t *lexer, mce_buf_t *out)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(lexer->token.len);

    if (lexer->kind == MCE_GRAPHQL_STRING && !is_json(lexer->token)) {
        mce_graphql_fail(lexer, "a string has a control character, or an "
                                "escape that JSON does not have");
        return;
    }

    mce_graphql_unquote(&text, mce_graphql_next(lexer));
    mce_buf_putc(out, '"');
    mce_json_escape(out, mce_buf_str(&text));
    mce_buf_putc(out, '"');
    out->failed |= text.failed;
}

static void
put_value(mce_graphql_lexer_t *lexer, mce_buf_t *out, size_t depth)
{
    bool is_object = mce_str_is(lexer->token, "{");

    if (depth > MCE_GRAPHQL_MAX_DEPTH) {
        mce_graphql_fail(lexer, "a value is nested over %d deep",
                         MCE_GRAPHQL_MAX_DEPTH);

    } else if (is_object || mce_str_is(lexer->token, "[")) {
        const char *closing = is_object ? "}" : "]";

        mce_buf_append(out, mce_graphql_next(lexer));

        for (size_t i = 0; mce_graphql_until(lexer, closing); i++) {
            mce_buf_puts(out, i > 0 ? ", " : "");

            if (is_object) {
                mce_buf_append(out, mce_graphql_name(lexer));
                mce_graphql_expect(lexer, ":");
                mce_buf_puts(out, ": ");
            }

            put_value(lexer, out, depth + 1);
        }

        mce_buf_puts(out, closing);

    } else if (lexer->kind >= MCE_GRAPHQL_STRING) {
        put_string(lexer, out);

    } else if (lexer->kind >= MCE_GRAPHQL_NAME) {
        mce_buf_append(out, mce_graphql_next(lexer));

    } else if (mce_str_is(lexer->token, "$")) {
        mce_graphql_fail(lexer, "a variable cannot be used; write its value");

    } else {
        mce_graphql_unexpected(lexer, "a value");
    }
}

void
mce_graphql_value(mce_graphql_lexer_t *lexer, mce_buf_t *out)
{
    put_value(lexer, out, 0);
}
