#include "helper/vault/mask.h"

#define BOM "\xef\xbb\xbf"

#define MAX_NUMBER_BYTES 4096

typedef enum {
    PUNCTUATION, /* quotes and blanks too */
    CHARACTER,   /* of a string: a byte, or a whole escape */
    LITERAL,     /* a number, true, false or null */
    NOT_JSON
} piece_t;

static bool
is_in(char c, const char *set)
{
    return c != '\0' && strchr(set, c) != NULL;
}

static size_t
literal_length(mce_str_t rest)
{
    size_t len = 0;

    if (mce_str_starts(rest, "true") || mce_str_starts(rest, "null")) {
        len = 4;

    } else if (mce_str_starts(rest, "false")) {
        len = 5;

    } else if (mce_is_digit(rest.data[0]) || rest.data[0] == '-') {
        while (len < MCE_MIN(rest.len, MAX_NUMBER_BYTES)
               && is_in(rest.data[len], "0123456789+-.eE"))
        {
            len++;
        }
    }

    return len == rest.len || is_in(rest.data[len], ",]} \t\r\n") ? len : 0;
}

/* The next piece of JSON, and where it ends.  It does not move past it. */
static piece_t
peek(const mce_masker_t *m, size_t *end)
{
    mce_str_t rest = mce_str_slice(m->text, m->read_to, m->text.len);
    char c = rest.data[0];
    piece_t piece = PUNCTUATION;
    size_t len = 1;

    if (m->in_string && c != '"') {
        piece = c == '\0' ? NOT_JSON : CHARACTER;
        len = c != '\\' ? 1 : mce_str_starts(rest, "\\u") ? 6 : 2;

    } else if (m->read_to == 0 && mce_str_starts(rest, BOM)) {
        len = strlen(BOM);

    } else if (!is_in(c, "\"{}[],: \t\r\n")) {
        /* Undeclared, a number at the top may be plain text or CSV. */
        bool is_value = m->declared_json || m->read_to > 0;

        len = is_value ? literal_length(rest) : 0;
        piece = len > 0 ? LITERAL : NOT_JSON;
    }

    *end = m->read_to + MCE_MIN(len, rest.len);

    return piece;
}

static void
take(mce_masker_t *m, piece_t piece, size_t end)
{
    m->not_json = piece == NOT_JSON;
    m->in_string ^= piece == PUNCTUATION && m->text.data[m->read_to] == '"';
    m->read_to = end;
}

bool
mce_mask_seek(mce_masker_t *m, size_t start, size_t bytes)
{
    for (size_t from = m->read_to; !m->not_json && m->read_to < start;) {
        size_t end;
        piece_t piece = peek(m, &end);

        if (end > start) {
            break;
        }

        if (m->read_to - from >= bytes) {
            return false;
        }

        take(m, piece, end);
    }

    return true;
}

/* In UTF-16 and UTF-32, NULs stand between the mask's characters too. */
static void
put_mask(mce_masker_t *m, size_t start, size_t end, const char *mask)
{
    size_t nuls = 0;

    while (nuls < 3 && start + nuls + 1 < end
           && m->text.data[start + nuls + 1] == '\0')
    {
        nuls++;
    }

    mce_buf_append(&m->copy, mce_str_slice(m->text, m->masked_to, start));

    for (; *mask != '\0'; mask++) {
        mce_buf_putc(&m->copy, *mask);
        mce_buf_append(&m->copy, (mce_str_t){"\0\0\0", mask[1] ? nuls : 0});
    }
}

void
mce_mask_span(mce_masker_t *m, size_t start, size_t end)
{
    /* Whether the last mask also stands for what follows it. */
    bool extends = start < m->masked_to;

    m->not_json |= memchr(m->text.data + start, '\0', end - start) != NULL;

    while (!m->not_json && m->read_to < end) {
        size_t next;
        piece_t piece = peek(m, &next);

        if (piece == LITERAL) {
            put_mask(m, m->read_to, next, "\"" MCE_SCRUB_MASK "\"");

        } else if (piece == CHARACTER
                   && !(extends && m->masked_to == m->read_to)) {
            put_mask(m, m->read_to, next, MCE_SCRUB_MASK);
        }

        if (piece == LITERAL || piece == CHARACTER) {
            m->masked_to = next;
            extends = true;
        }

        take(m, piece, next);
    }

    /* A secret that is all brackets and commas. */
    m->not_json |= !extends && !m->declared_json;

    if (m->not_json && end > m->masked_to) {
        if (!extends) {
            put_mask(m, start, end, MCE_SCRUB_MASK);
        }

        m->masked_to = end;
    }
}

mce_str_t
mce_mask_end(mce_masker_t *m)
{
    if (m->masked_to == 0) {
        return m->text;
    }

    mce_buf_append(&m->copy, mce_str_slice(m->text, m->masked_to, m->text.len));

    return mce_buf_str(&m->copy);
}
