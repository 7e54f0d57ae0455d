#include "helper/broker/scrub.h"

#include <stdlib.h>
#include <string.h>

#include "common/encode.h"
#include "common/json.h"
#include "common/utf8.h"
#include "helper/broker/unescape.h"

#define MAX_SECRET_BYTES (64 << 10)
#define MAX_LAYERS       3
#define MAX_FILLERS      3  /* between two characters: UTF-32's NULs */
#define MAX_CHOICES      64 /* bounds the backtracking of one match */

/* The secret, and three spellings of it in Base64 at three alignments each. */
#define MAX_PATTERNS 10

typedef struct pattern_s pattern_t;
typedef struct secret_s secret_t;

struct pattern_s {
    mce_str_t text;
    pattern_t *next; /* in its list */
};

struct secret_s {
    secret_t *next;
    bool retired;
    int64_t retired_ms;
    mce_arena_t arena;
    pattern_t patterns[MAX_PATTERNS];
    size_t pattern_count;
};

struct mce_scrubber_s {
    secret_t *secrets; /* the latest learnt first */
    bool failed;
    pattern_t *lists[0x80 + 1];

    /* Whether a match can start with these two bytes; most pairs cannot. */
    bool may_start[256][256];
};

/* The other way to write a byte, in Base64url or in a form. */
static unsigned char
twin(unsigned char c)
{
    return c == '+' ? '-' : c == '/' ? '_' : c == ' ' ? '+' : c;
}

/* What UTF-16 and wrapped Base64 put between characters. */
static bool
is_filler(uint32_t c)
{
    return c == '\0' || c == '\r' || c == '\n';
}

/* The list in which to find the patterns that may start with "c". */
static unsigned char
list_of(uint32_t c)
{
    if (c >= 0x80) {
        return 0x80;
    }

    if (mce_starts_escape(c)) {
        return '%';
    }

    return c == '-' || c == ' ' ? '+' : c == '_' ? '/' : (unsigned char) c;
}

static void
index_pattern(mce_scrubber_t *scrubber, pattern_t *pattern)
{
    const unsigned char *bytes = (const unsigned char *) pattern->text.data;
    const unsigned char firsts[] = {bytes[0], twin(bytes[0])};

    pattern->next = scrubber->lists[list_of(bytes[0])];
    scrubber->lists[list_of(bytes[0])] = pattern;

    for (size_t i = 0; i < MCE_COUNT(firsts); i++) {
        for (unsigned c = 0; c < 256; c++) {
            scrubber->may_start[firsts[i]][c] |=
                c == bytes[1] || c == twin(bytes[1]) || is_filler(c)
                || mce_starts_escape(c) || (c >= 0x80 && bytes[1] >= 0x80);
        }
    }
}

static void
index_secret(mce_scrubber_t *scrubber, secret_t *secret)
{
    for (size_t i = 0; i < secret->pattern_count; i++) {
        index_pattern(scrubber, &secret->patterns[i]);
    }

    for (unsigned c = 0; c < 256; c++) {
        if (mce_starts_escape(c)) {
            memset(scrubber->may_start[c], true, 256);
        }
    }
}

static void
add_pattern(secret_t *secret, mce_str_t text)
{
    secret->patterns[secret->pattern_count++].text =
        mce_arena_copy(&secret->arena, text);
}

/* Only the digits that do not depend on the bytes before and behind. */
static void
add_base64(secret_t *secret, mce_str_t text)
{
    for (size_t shift = 0; shift < 3; shift++) {
        mce_auto_buf mce_buf_t bytes = MCE_BUF_SECRET(text.len + 2);
        mce_auto_buf mce_buf_t digits = MCE_BUF_SECRET(2 * text.len + 8);

        mce_buf_append(&bytes, (mce_str_t){"..", shift});
        mce_buf_append(&bytes, text);
        mce_base64_encode(&digits, mce_buf_str(&bytes));

        secret->arena.failed |= bytes.failed || digits.failed;
        add_pattern(secret,
                    mce_str_slice(mce_buf_str(&digits), (shift * 8 + 5) / 6,
                                  bytes.len * 8 / 6));
    }
}

static void
add_patterns(secret_t *secret, mce_str_t text)
{
    mce_auto_buf mce_buf_t in_url = MCE_BUF_SECRET(6 * MAX_SECRET_BYTES);
    mce_auto_buf mce_buf_t in_json = MCE_BUF_SECRET(6 * MAX_SECRET_BYTES);

    add_pattern(secret, text);
    add_base64(secret, text);

    mce_percent_encode(&in_url, text, "");
    mce_json_escape(&in_json, text);
    secret->arena.failed |= in_url.failed || in_json.failed;

    if (in_url.len > text.len) {
        add_base64(secret, mce_buf_str(&in_url));
    }

    if (in_json.len > text.len) {
        add_base64(secret, mce_buf_str(&in_json));
    }
}

static void
free_secret(secret_t *secret)
{
    mce_arena_free(&secret->arena);
    free(secret);
}

mce_scrubber_t *
mce_scrubber_open(void)
{
    return calloc(1, sizeof(mce_scrubber_t));
}

void
mce_scrubber_close(mce_scrubber_t *scrubber)
{
    if (scrubber == NULL) {
        return;
    }

    for (secret_t *next; scrubber->secrets != NULL; scrubber->secrets = next) {
        next = scrubber->secrets->next;
        free_secret(scrubber->secrets);
    }

    explicit_bzero(scrubber, sizeof(*scrubber));
    free(scrubber);
}

static secret_t *
unlink_known(mce_scrubber_t *scrubber, mce_str_t text)
{
    for (secret_t **link = &scrubber->secrets; *link; link = &(*link)->next) {
        secret_t *secret = *link;

        if (mce_str_eq(secret->patterns[0].text, text)) {
            *link = secret->next;
            return secret;
        }
    }

    return NULL;
}

static secret_t *
add_secret(mce_scrubber_t *scrubber, mce_str_t text)
{
    secret_t *secret = calloc(1, sizeof(*secret));

    if (secret == NULL) {
        return NULL;
    }

    secret->arena = MCE_ARENA_SECRET(64 * MAX_SECRET_BYTES);
    add_patterns(secret, text);

    if (secret->arena.failed) {
        free_secret(secret);
        return NULL;
    }

    index_secret(scrubber, secret);

    return secret;
}

void
mce_scrubber_learn(mce_scrubber_t *scrubber, mce_str_t text)
{
    text = mce_str_slice(text, 0, MAX_SECRET_BYTES);

    if (text.len < MCE_SCRUB_MIN_BYTES) {
        return;
    }

    secret_t *secret = unlink_known(scrubber, text);

    if (secret == NULL) {
        secret = add_secret(scrubber, text);
    }

    if (secret == NULL) {
        scrubber->failed = true;
        return;
    }

    secret->retired = false;
    secret->next = scrubber->secrets;
    scrubber->secrets = secret;
}

void
mce_scrubber_retire(mce_scrubber_t *scrubber, int64_t now_ms)
{
    size_t retired_count = 0;

    memset(scrubber->lists, 0, sizeof(scrubber->lists));
    memset(scrubber->may_start, 0, sizeof(scrubber->may_start));

    for (secret_t **link = &scrubber->secrets; *link != NULL;) {
        secret_t *secret = *link;

        if (!secret->retired) {
            secret->retired = true;
            secret->retired_ms = now_ms;

        } else if (++retired_count > MCE_SCRUB_MAX_RETIRED
                   || now_ms - secret->retired_ms > MCE_SCRUB_RETIRED_MS)
        {
            *link = secret->next;
            free_secret(secret);
            continue;
        }

        index_secret(scrubber, secret);
        link = &secret->next;
    }
}

/* How many bytes at the start of "rest" the character "c" can stand for. */
static size_t
stands_for(uint32_t c, mce_str_t rest)
{
    unsigned char byte = (unsigned char) rest.data[0];

    if (c >= 0x80) {
        uint32_t wanted;
        size_t len = mce_utf8_decode(rest, &wanted);

        if (len > 0 && wanted == c) {
            return len;
        }
    }

    return c == byte || c == twin(byte);
}

static size_t match(mce_str_t rest, mce_str_t text, size_t at, int *choices);

/*
 * A "%", "\" or "&" in a secret may be plain in the text, or escaped: only what
 * follows can tell.  With no choices left, enough has matched to mask it.
 */
static size_t
match_ambiguous(mce_str_t rest, mce_str_t text, size_t at, int *choices)
{
    size_t tried = at;

    for (int layers = MAX_LAYERS; layers >= 0; layers--) {
        size_t end = at;

        if (mce_unescape_next(text, &end, layers) != (uint32_t) rest.data[0]
            || end == tried)
        {
            continue;
        }

        tried = end;

        if (--*choices >= 0) {
            end = match(mce_str_slice(rest, 1, rest.len), text, end, choices);
        }

        if (end != MCE_NOT_FOUND) {
            return end;
        }
    }

    return MCE_NOT_FOUND;
}

/* U+00C3 has the number of its own first byte, so that may be what was read. */
static size_t
match_as_bytes(mce_str_t rest, mce_str_t text, size_t at, int *choices)
{
    size_t next = at;

    if (mce_unescape_next(text, &next, MAX_LAYERS)
        != (unsigned char) rest.data[1]) {
        return MCE_NOT_FOUND;
    }

    return --*choices >= 0
               ? match(mce_str_slice(rest, 1, rest.len), text, at, choices)
               : next;
}

/* Where the match of "rest" at "at" ends, or MCE_NOT_FOUND. */
static size_t
match(mce_str_t rest, mce_str_t text, size_t at, int *choices)
{
    for (int fillers = 0; rest.len > 0;) {
        size_t start = at;
        uint32_t c = mce_unescape_next(text, &at, MAX_LAYERS);

        if (mce_starts_escape((unsigned char) rest.data[0])) {
            size_t end = match_ambiguous(rest, text, start, choices);

            if (end != MCE_NOT_FOUND || !is_filler(c)) {
                return end;
            }
        }

        size_t len = stands_for(c, rest);

        if (len > 1 && c == (unsigned char) rest.data[0]) {
            size_t end = match_as_bytes(rest, text, at, choices);

            if (end != MCE_NOT_FOUND) {
                return end;
            }
        }

        if (len > 0) {
            rest = (mce_str_t){rest.data + len, rest.len - len};
            fillers = 0;

        } else if (!is_filler(c) || ++fillers > MAX_FILLERS) {
            return MCE_NOT_FOUND;
        }
    }

    return at;
}

/* A quick test, by the text's second character once it is fully unescaped. */
static bool
may_match(mce_str_t pattern, uint32_t second)
{
    const unsigned char *bytes = (const unsigned char *) pattern.data;

    return second == bytes[1] || second == twin(bytes[1]) || is_filler(second)
           || (bytes[0] | bytes[1]) >= 0x80 || mce_starts_escape(bytes[0])
           || mce_starts_escape(bytes[1]);
}

static size_t
longest_of(const pattern_t *pattern, mce_str_t text, size_t at, size_t next)
{
    uint32_t second = pattern ? mce_unescape_next(text, &next, MAX_LAYERS) : 0;
    size_t longest = 0;

    for (; pattern != NULL; pattern = pattern->next) {
        int choices = MAX_CHOICES;
        size_t end = may_match(pattern->text, second)
                         ? match(pattern->text, text, at, &choices)
                         : MCE_NOT_FOUND;

        if (end != MCE_NOT_FOUND) {
            longest = MCE_MAX(longest, end);
        }
    }

    return longest;
}

/* The end of the longest match at "at", or 0. */
static size_t
longest_match(const mce_scrubber_t *scrubber, mce_str_t text, size_t at)
{
    size_t next = at;
    unsigned char decoded = list_of(mce_unescape_next(text, &next, MAX_LAYERS));
    unsigned char plain = list_of((unsigned char) text.data[at]);
    size_t end = longest_of(scrubber->lists[decoded], text, at, next);

    if (plain == decoded) {
        return end;
    }

    size_t other = longest_of(scrubber->lists[plain], text, at, next);

    return MCE_MAX(end, other);
}

bool
mce_scrub_step(const mce_scrubber_t *scrubber, mce_scrubbing_t *scrubbing,
               size_t bytes)
{
    mce_str_t text = scrubbing->text;
    const unsigned char *data = (const unsigned char *) text.data;
    size_t at = scrubbing->at;
    size_t last = text.len - MCE_MIN(text.len, MCE_SCRUB_MIN_BYTES - 1);
    size_t stop = at + MCE_MIN(bytes, last - at);

    if (scrubber->secrets == NULL) {
        at = stop = last;
    }

    /* The search goes on inside a match, since two secrets may overlap. */
    for (; at < stop; at++) {
        if (!scrubber->may_start[data[at]][data[at + 1]]) {
            continue;
        }

        size_t end = longest_match(scrubber, text, at);

        if (end > 0 && at >= scrubbing->masked_to) {
            mce_buf_append(&scrubbing->copy,
                           mce_str_slice(text, scrubbing->masked_to, at));
            mce_buf_puts(&scrubbing->copy, MCE_SCRUB_MASK);
        }

        scrubbing->masked_to = MCE_MAX(scrubbing->masked_to, end);
    }

    scrubbing->at = stop;

    return stop == last;
}

bool
mce_scrub_end(const mce_scrubber_t *scrubber, mce_scrubbing_t *scrubbing,
              mce_str_t *clean)
{
    *clean = scrubbing->text;

    if (scrubbing->masked_to > 0) {
        mce_buf_append(&scrubbing->copy,
                       mce_str_slice(*clean, scrubbing->masked_to, clean->len));
        *clean = mce_buf_str(&scrubbing->copy);
    }

    if (scrubbing->copy.failed || scrubber->failed) {
        *clean = MCE_STR_EMPTY;
        return false;
    }

    return true;
}

bool
mce_scrub(const mce_scrubber_t *scrubber, mce_str_t *text, mce_buf_t *copy)
{
    mce_scrubbing_t scrubbing = {.text = *text, .copy = *copy};

    (void) mce_scrub_step(scrubber, &scrubbing, text->len);

    bool made = mce_scrub_end(scrubber, &scrubbing, text);

    *copy = scrubbing.copy;

    return made;
}

void
mce_scrub_append(mce_buf_t *out, const mce_scrubber_t *scrubber, mce_str_t text)
{
    mce_auto_buf mce_buf_t copy = MCE_BUF(out->max_bytes);

    out->failed |= !mce_scrub(scrubber, &text, &copy);
    mce_buf_append(out, text);
}
