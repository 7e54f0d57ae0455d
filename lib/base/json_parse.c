/* The strict check that every reader in json_read.c relies on. */

#include "base/json.h"

#include "base/text.h"
#include "base/utf8.h"

typedef struct {
    const char *at;
    const char *end;
    const char *fault;
    size_t depth;
    char closers[MCE_JSON_MAX_DEPTH];
} scanner_t;

static bool
refuse(scanner_t *s, const char *fault)
{
    s->fault = s->at == s->end ? "the text ends too early" : fault;

    return false;
}

static mce_str_t
rest(const scanner_t *s)
{
    return (mce_str_t){s->at, (size_t) (s->end - s->at)};
}

static char
peek(const scanner_t *s)
{
    return (char) (s->at < s->end ? *s->at : '\0');
}

static bool
take(scanner_t *s, char c)
{
    if (peek(s) != c) {
        return false;
    }

    s->at++;

    return true;
}

static void
skip_blanks(scanner_t *s)
{
    const char *at = s->at;

    while (at < s->end
           && (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')) {
        at++;
    }

    s->at = at;
}

static bool
scan_digits(scanner_t *s)
{
    const char *start = s->at;

    while (mce_is_digit(peek(s))) {
        s->at++;
    }

    return s->at > start || refuse(s, "expected a digit");
}

static bool
scan_number(scanner_t *s)
{
    take(s, '-');

    if (!take(s, '0') && !scan_digits(s)) {
        return false;
    }

    if (take(s, '.') && !scan_digits(s)) {
        return false;
    }

    if (take(s, 'e') || take(s, 'E')) {
        if (!take(s, '+')) {
            take(s, '-');
        }

        return scan_digits(s);
    }

    return true;
}

static bool
scan_escape(scanner_t *s)
{
    if (take(s, 'u')) {
        for (int i = 0; i < 4; i++, s->at++) {
            if (mce_hex_value(peek(s)) < 0) {
                return refuse(s, "\\u needs four hexadecimal digits");
            }
        }

        return true;
    }

    if (mce_str_find_char(MCE_STR("\"\\/bfnrt"), peek(s)) == MCE_NOT_FOUND) {
        return refuse(s, "unknown escape");
    }

    s->at++;

    return true;
}

/* After the opening quote. */
static bool
scan_string(scanner_t *s)
{
    for (;;) {
        s->at += mce_str_plain_length(rest(s), '"', '\\', '\0');

        if (take(s, '"')) {
            return true;
        }

        if (take(s, '\\')) {
            if (!scan_escape(s)) {
                return false;
            }

            continue;
        }

        uint32_t c = 0;
        size_t len = mce_utf8_decode(rest(s), &c);

        if (c < ' ') {
            return refuse(s, len ? "a raw control character in a string"
                                 : "invalid UTF-8");
        }

        s->at += len;
    }
}

static bool
scan_word(scanner_t *s, const char *word)
{
    if (!mce_str_starts(rest(s), word)) {
        return refuse(s, "expected a value");
    }

    s->at += mce_str(word).len;

    return true;
}

static bool
scan_scalar(scanner_t *s)
{
    switch (peek(s)) {
    case '"':
        s->at++;
        return scan_string(s);

    case 't':
        return scan_word(s, "true");

    case 'f':
        return scan_word(s, "false");

    case '-':
        return scan_number(s);

    default:
        return mce_is_digit(peek(s)) ? scan_number(s) : scan_word(s, "null");
    }
}

static bool
scan_key(scanner_t *s)
{
    if (!take(s, '"')) {
        return refuse(s, "expected a key in double quotes");
    }

    if (!scan_string(s)) {
        return false;
    }

    skip_blanks(s);

    if (!take(s, ':')) {
        return refuse(s, "expected \":\"");
    }

    skip_blanks(s);

    return true;
}

/* After a value: closes what ends here, and stops behind the next comma. */
static bool
scan_closers(scanner_t *s)
{
    for (; s->depth > 0; s->depth--) {
        char closer = s->closers[s->depth - 1];

        skip_blanks(s);

        if (take(s, ',')) {
            skip_blanks(s);
            break;
        }

        if (!take(s, closer)) {
            return refuse(s, closer == '}' ? "expected \",\" or \"}\""
                                           : "expected \",\" or \"]\"");
        }
    }

    return true;
}

static bool
scan_value(scanner_t *s)
{
    do {
        if (s->depth > 0 && s->closers[s->depth - 1] == '}' && !scan_key(s)) {
            return false;
        }

        if (peek(s) == '{' || peek(s) == '[') {
            if (s->depth == MCE_JSON_MAX_DEPTH) {
                return refuse(s, "nested deeper than 256 levels");
            }

            char closer = *s->at++ == '{' ? '}' : ']';

            skip_blanks(s);

            if (!take(s, closer)) {
                s->closers[s->depth++] = closer;
                continue;
            }

        } else if (!scan_scalar(s)) {
            return false;
        }

        if (!scan_closers(s)) {
            return false;
        }

    } while (s->depth > 0);

    return true;
}

int
mce_json_parse(mce_str_t text, mce_json_t *value, mce_err_t *err)
{
    text = mce_str_slice(text, 0, text.len);

    scanner_t s = {.at = text.data, .end = text.data + text.len};

    skip_blanks(&s);

    const char *start = s.at;

    if (scan_value(&s)) {
        mce_str_t raw = {start, (size_t) (s.at - start)};

        skip_blanks(&s);

        if (s.at == s.end) {
            value->raw = raw;
            return MCE_OK;
        }

        s.fault = "text after the value";
    }

    const char *line = s.at;

    while (line > text.data && line[-1] != '\n') {
        line--;
    }

    *value = (mce_json_t){0};

    return mce_fail(err, MCE_E_SYNTAX, "line %zu, column %zu: %s",
                    mce_text_line(text, (size_t) (s.at - text.data)),
                    (size_t) (s.at - line) + 1, s.fault);
}
