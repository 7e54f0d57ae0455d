/*
 * Explains a script that did not parse.  tree-sitter recovers from an error
 * wherever that is cheapest, often lines away, so the common mistakes are
 * looked for in the text.  Nothing here decides whether a script passes.
 */

#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "guard/script.h"

#define MAX_BRACKETS  200 /* as in CPython */
#define EXCERPT_BYTES 60

#define BLOCK_WORDS                                                            \
    "async class def elif else except finally for if try while with"

typedef struct {
    const mce_script_t *script;
    const char *at;
    const char *end;
    const char *header; /* the start of a statement that still needs a colon */
    const char *brackets[MAX_BRACKETS];
    size_t depth;
} scan_t;

static mce_str_t
rest_of(const scan_t *scan)
{
    return (mce_str_t){scan->at, (size_t) (scan->end - scan->at)};
}

/* Stops on the last character of the string. */
static int
skip_string(scan_t *scan)
{
    const char *start = scan->at;
    char quotes[] = {*start, *start, *start, '\0'};
    size_t len = mce_str_starts(rest_of(scan), quotes) ? 3 : 1;

    quotes[len] = '\0';

    for (scan->at += len; scan->at < scan->end; scan->at++) {
        if (mce_str_starts(rest_of(scan), quotes)) {
            scan->at += len - 1;
            return MCE_OK;
        }

        if (*scan->at == '\n' && len == 1) {
            break;
        }

        if (*scan->at == '\\' && scan->at + 1 < scan->end) {
            scan->at += mce_str_starts(rest_of(scan), "\\\r\n") ? 2 : 1;
        }
    }

    return mce_refuse_syntax(scan->script, start,
                             "the string that starts here has no closing %s",
                             quotes);
}

static int
refuse_unclosed(const scan_t *scan)
{
    const char *bracket = scan->brackets[scan->depth - 1];

    return mce_refuse_syntax(scan->script, bracket, "\"%c\" is never closed",
                             *bracket);
}

static int
close_bracket(scan_t *scan)
{
    static const char pairs[] = "()[]{}";

    if (scan->depth == 0) {
        return mce_refuse_syntax(scan->script, scan->at,
                                 "\"%c\" has no opening bracket", *scan->at);
    }

    if (strchr(pairs, *scan->brackets[scan->depth - 1])[1] != *scan->at) {
        return refuse_unclosed(scan);
    }

    scan->depth--;

    return MCE_OK;
}

static int
start_statement(scan_t *scan)
{
    if (scan->header != NULL) {
        return mce_refuse_syntax(scan->script, scan->header,
                                 "expected \":\" at the end of this statement");
    }

    mce_str_t word = rest_of(scan);

    while (word.len > 0 && (word.data[0] == ' ' || word.data[0] == '\t')) {
        word = mce_str_slice(word, 1, word.len);
    }

    if (mce_words_have(BLOCK_WORDS, mce_str_word(word, "_"))) {
        scan->header = word.data;
    }

    return MCE_OK;
}

static int
scan_character(scan_t *scan)
{
    mce_str_t rest = rest_of(scan);

    switch (*scan->at) {
    case '#':
        scan->at += MCE_MIN(mce_str_find_char(rest, '\n'), rest.len) - 1;
        return MCE_OK;

    case '\'':
    case '"':
        return skip_string(scan);

    case '\\':
        scan->at += mce_str_starts(rest, "\\\r\n") ? 2 : rest.len > 1;
        return MCE_OK;

    case '(':
    case '[':
    case '{':
        if (scan->depth == MAX_BRACKETS) {
            return mce_refuse_syntax(scan->script, scan->at,
                                     "brackets are nested over %d deep",
                                     MAX_BRACKETS);
        }

        scan->brackets[scan->depth++] = scan->at;
        return MCE_OK;

    case ')':
    case ']':
    case '}':
        return close_bracket(scan);

    case ':':
        scan->header = scan->depth == 0 ? NULL : scan->header;
        return MCE_OK;

    default:
        return MCE_OK;
    }
}

static int
find_slip(const mce_script_t *script)
{
    scan_t scan = {
        .script = script,
        .at = script->code.data,
        .end = script->code.data + script->code.len,
    };

    for (bool fresh = true; scan.at < scan.end; scan.at++) {
        if (fresh && start_statement(&scan) != MCE_OK) {
            return MCE_ERROR;
        }

        fresh = *scan.at == '\n' && scan.depth == 0;

        if (scan_character(&scan) != MCE_OK) {
            return MCE_ERROR;
        }
    }

    return scan.depth > 0 ? refuse_unclosed(&scan) : start_statement(&scan);
}

void
mce_diagnose(const mce_script_t *script, size_t offset)
{
    if (find_slip(script) != MCE_OK) {
        return;
    }

    mce_str_t code = script->code;
    mce_str_t rest = mce_str_trim(mce_str_slice(code, offset, code.len));
    mce_str_t line = mce_str_before(rest, '\n');
    mce_auto_buf mce_buf_t excerpt = MCE_BUF(8 * EXCERPT_BYTES);

    mce_text_append_inert(
        &excerpt, mce_utf8_head(mce_str_trim(line), EXCERPT_BYTES), false);

    mce_script_report(script, MCE_E_SYNTAX,
                      rest.len > 0 ? rest.data : code.data + code.len - 1,
                      "invalid syntax near `%.*s`; if it is valid, see that "
                      "lines in brackets are indented as far as their "
                      "statement, and avoid f\"{x:=...}\" and [T = default]",
                      MCE_STR_ARG(mce_buf_str(&excerpt)));
}
