/* Text that tree-sitter and CPython read differently, or that stalls one. */

#include "base/utf8.h"
#include "guard/script.h"

/* The grammar keeps each level of indentation in one byte. */
#define MAX_INDENT_COLUMNS 255

/* Its scanner looks over the whole of such a run once for each line. */
#define MAX_RUN_LINES 200

static int
check_bytes(const mce_script_t *script)
{
    mce_str_t code = script->code;
    size_t at = mce_str_find_char(code, '\0');

    if (at != MCE_NOT_FOUND) {
        return mce_refuse_syntax(script, code.data + at,
                                 "the code has a NUL byte; in a string, "
                                 "write \\x00");
    }

    at = mce_utf8_find_invalid(code);

    if (at != MCE_NOT_FOUND) {
        return mce_refuse_syntax(script, code.data + at,
                                 "byte 0x%02x is not UTF-8; send the code as "
                                 "UTF-8",
                                 (unsigned char) code.data[at]);
    }

    for (at = 0; at < code.len; at++) {
        if (code.data[at] == '\r'
            && (at + 1 == code.len || code.data[at + 1] != '\n')) {
            return mce_refuse(script, code.data + at,
                              "a carriage return without a line feed is not "
                              "allowed; end lines with LF or CRLF, and write "
                              "\\r in a string");
        }
    }

    return MCE_OK;
}

/* The encoding that a comment declares (PEP 263), or "". */
static mce_str_t
declared_encoding(mce_str_t comment)
{
    for (;;) {
        size_t at = mce_str_find(comment, MCE_STR("coding"));

        if (at == MCE_NOT_FOUND) {
            return MCE_STR_EMPTY;
        }

        comment = mce_str_slice(comment, at + 6, comment.len);

        if (!mce_str_starts(comment, ":") && !mce_str_starts(comment, "=")) {
            continue;
        }

        mce_str_t name = mce_str_slice(comment, 1, comment.len);

        while (mce_str_starts(name, " ") || mce_str_starts(name, "\t")) {
            name = mce_str_slice(name, 1, name.len);
        }

        name = mce_str_word(name, "-_.");

        if (name.len > 0) {
            return name;
        }
    }
}

static int
check_encoding(const mce_script_t *script, mce_str_t comment)
{
    mce_str_t name = declared_encoding(comment);

    if (name.len == 0 || mce_wildcard_fits(name, "utf-8 utf_8 utf8 utf-8-sig"))
    {
        return MCE_OK;
    }

    return mce_refuse(script, comment.data,
                      "this comment declares the coding \"%.*s\", and only "
                      "UTF-8 is allowed; remove or reword it",
                      MCE_NAME_ARG(name));
}

/* As the grammar counts them. */
static size_t
indent_columns(mce_str_t line)
{
    size_t columns = 0;

    for (size_t i = 0; i < line.len && mce_is_space(line.data[i]); i++) {
        columns += line.data[i] == '\t' ? 8 : 1;
    }

    return columns;
}

/* The quotes of the string that is open after the line, given those before. */
static mce_str_t
follow_strings(mce_str_t line, mce_str_t open)
{
    for (size_t i = 0; i < line.len; i++) {
        mce_str_t rest = mce_str_slice(line, i, line.len);
        char c = line.data[i];

        if (open.len > 0 && c == '\\') {
            i++;

        } else if (open.len > 0 && mce_str_starts(rest, open.data)) {
            i += open.len - 1;
            open = MCE_STR_EMPTY;

        } else if (open.len == 0 && c == '#') {
            break;

        } else if (open.len == 0 && (c == '"' || c == '\'')) {
            const char *triple = c == '"' ? "\"\"\"" : "'''";

            open = mce_str(mce_str_starts(rest, triple) ? triple : triple + 2);
            i += open.len - 1;
        }
    }

    return open.len == 3 || mce_str_ends(line, "\\") ? open : MCE_STR_EMPTY;
}

/*
 * A field of an f-string can mislead follow_strings().  That may only hide a
 * run of lines, which the parser's deadline then ends.
 */
int
mce_source_check(mce_script_t *script)
{
    if (check_bytes(script) != MCE_OK) {
        return MCE_ERROR;
    }

    mce_str_t rest = script->code;
    mce_str_t line;
    mce_str_t open = MCE_STR_EMPTY;
    bool before_code = true;
    size_t run = 0;

    for (size_t number = 1; mce_str_next(&rest, '\n', &line); number++) {
        mce_str_t text = mce_str_trim(line);
        bool comment = mce_str_starts(text, "#");

        if (text.len == 0) {
            continue;
        }

        before_code &= comment;

        if (before_code && number <= 2
            && check_encoding(script, text) != MCE_OK) {
            return MCE_ERROR;
        }

        if (indent_columns(line) > MAX_INDENT_COLUMNS) {
            return mce_refuse(script, line.data,
                              "indentation of over %d columns is not allowed; "
                              "move the inner code to a function",
                              MAX_INDENT_COLUMNS);
        }

        run = open.len == 0 && (comment || mce_str_ends(text, "\\")) ? run + 1
                                                                     : 0;
        open = follow_strings(text, open);

        if (run > MAX_RUN_LINES) {
            return mce_refuse(script, line.data,
                              "more than %d comment or continuation lines in "
                              "a row are not allowed; shorten the comment, or "
                              "use brackets in place of backslashes",
                              MAX_RUN_LINES);
        }
    }

    return MCE_OK;
}
