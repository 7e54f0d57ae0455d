#include "helper/vault/unescape.h"

#include <string.h>

#define NONE MCE_UNESCAPE_END

#define MAX_ENTITY_BYTES 8

/* The inside of an escape, which is itself under the outer layers. */
typedef struct {
    mce_str_t text;
    size_t at;
    int layers;
} reader_t;

/* NUL stands for the end, and for all that is not ASCII. */
static char
next_ascii(reader_t *r)
{
    uint32_t c = mce_unescape_next(r->text, &r->at, r->layers);

    return (char) (c < 0x80 ? c : 0);
}

static uint32_t
read_hex(reader_t *r, int digits)
{
    uint32_t value = 0;

    while (digits-- > 0) {
        int digit = mce_hex_value(next_ascii(r));

        if (digit < 0) {
            return NONE;
        }

        value = value << 4 | (uint32_t) digit;
    }

    return value;
}

static uint32_t
read_utf16(reader_t *r)
{
    uint32_t high = read_hex(r, 4);

    if (high < 0xd800 || high > 0xdbff) {
        return high;
    }

    char backslash = next_ascii(r);
    uint32_t low =
        backslash == '\\' && next_ascii(r) == 'u' ? read_hex(r, 4) : NONE;

    if (low < 0xdc00 || low > 0xdfff) {
        return NONE;
    }

    return 0x10000 + ((high & 0x3ff) << 10) + (low & 0x3ff);
}

/* JSON's, and the few more that Python and JavaScript write. */
static uint32_t
read_backslash(reader_t *r)
{
    char c = next_ascii(r);

    switch (c) {
    case 'u':
        return read_utf16(r);
    case 'x':
        return read_hex(r, 2);
    case 'b':
        return '\b';
    case 'f':
        return '\f';
    case 'n':
        return '\n';
    case 'r':
        return '\r';
    case 't':
        return '\t';
    default:
        return c == '\0' || mce_is_alnum(c) ? NONE : (uint32_t) c;
    }
}

static uint32_t
read_number(const char *digits)
{
    bool hex = mce_to_lower(*digits) == 'x';
    int base = hex ? 16 : 10;
    uint32_t value = 0;

    for (digits += hex; *digits != '\0'; digits++) {
        int digit = mce_hex_value(*digits);

        if (digit < 0 || digit >= base) {
            return NONE;
        }

        value = value * (uint32_t) base + (uint32_t) digit;
    }

    return value ? value : NONE;
}

static uint32_t
read_entity(reader_t *r)
{
    static const struct {
        const char *name;
        char value;
    } entities[] = {
        {"amp", '&'}, {"lt", '<'}, {"gt", '>'}, {"quot", '"'}, {"apos", '\''},
    };

    char name[MAX_ENTITY_BYTES + 1] = "";
    size_t len = 0;

    for (char c; (c = next_ascii(r)) != ';'; name[len++] = c) {
        if (len == MAX_ENTITY_BYTES || (!mce_is_alnum(c) && c != '#')) {
            return NONE;
        }
    }

    for (size_t i = 0; i < MCE_COUNT(entities); i++) {
        if (strcmp(name, entities[i].name) == 0) {
            return (uint32_t) entities[i].value;
        }
    }

    return name[0] == '#' ? read_number(name + 1) : NONE;
}

uint32_t
mce_unescape_next(mce_str_t text, size_t *at, int layers)
{
    if (*at == text.len) {
        return NONE;
    }

    uint32_t c = (unsigned char) text.data[(*at)++];

    for (int done = 0; done < layers && mce_starts_escape(c); done++) {
        reader_t inside = {text, *at, done};
        uint32_t value = c == '%'    ? read_hex(&inside, 2)
                         : c == '\\' ? read_backslash(&inside)
                                     : read_entity(&inside);

        if (value == NONE) {
            break;
        }

        c = value;
        *at = inside.at;
    }

    return c;
}
