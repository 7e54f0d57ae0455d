#include "helper/vault/scrub.h"

#include <stdlib.h>
#include <string.h>

#include "base/encode.h"
#include "base/json.h"
#include "base/utf8.h"
#include "helper/vault/unescape.h"

#define MAX_SECRET_BYTES (64 << 10)
#define MAX_LAYERS       3
#define MAX_FILLERS      3   /* between two characters: UTF-32's NULs */
#define MAX_GAP          256 /* characters between a name and its secret */
#define MAX_CHOICES      64  /* bounds the backtracking of one match */

/*
 * Three spellings of a secret, each in Base64 at three alignments and in
 * hexadecimal in two cases; and the secret itself.
 */
#define MAX_PATTERNS 16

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
    mce_str_t text;
    mce_str_t name; /* empty if it is masked anywhere */
    secret_t *next_named;
    pattern_t patterns[MAX_PATTERNS];
    size_t pattern_count;
};

typedef struct {
    size_t start;
    size_t end;        /* 0 for none */
    size_t shared_end; /* of the shared secret in it, if any */
} span_t;

struct mce_scrubber_s {
    secret_t *secrets; /* the latest learnt first */
    secret_t *named;
    const mce_scrubber_t *shared; /* or NULL */
    bool failed;
    pattern_t *lists[0x80 + 1];

    /* Whether a match can start with these two bytes; most pairs cannot. */
    bool may_start[256][256];
};

/* The other way to write a byte, in Base64url or in a form. */
static unsigned char
equivalent(unsigned char c)
{
    return c == '+' ? '-' : c == '/' ? '_' : c == ' ' ? '+' : c;
}

/* What UTF-16 and wrapped Base64 put between characters. */
static bool
is_filler(uint32_t c)
{
    return c == '\0' || c == '\r' || c == '\n';
}

/* Names are equal in any case, and with "_" for "-", as under CGI. */
static uint32_t
fold(uint32_t c)
{
    return c == '_' ? '-' : c < 0x80 ? (uint32_t) mce_to_lower((char) c) : c;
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
    const unsigned char firsts[] = {bytes[0], equivalent(bytes[0])};

    pattern->next = scrubber->lists[list_of(bytes[0])];
    scrubber->lists[list_of(bytes[0])] = pattern;

    for (size_t i = 0; i < MCE_COUNT(firsts); i++) {
        for (unsigned c = 0; c < 256; c++) {
            scrubber->may_start[firsts[i]][c] |=
                c == bytes[1] || c == equivalent(bytes[1]) || is_filler(c)
                || mce_starts_escape(c) || (c >= 0x80 && bytes[1] >= 0x80);
        }
    }
}

static void
index_name(mce_scrubber_t *scrubber, secret_t *secret)
{
    const unsigned char *bytes = (const unsigned char *) secret->name.data;

    secret->next_named = scrubber->named;
    scrubber->named = secret;

    for (unsigned first = 0; first < 256; first++) {
        for (unsigned c = 0; fold(first) == fold(bytes[0]) && c < 256; c++) {
            scrubber->may_start[first][c] |=
                secret->name.len == 1 || fold(c) == fold(bytes[1]) || c == '\0'
                || mce_starts_escape(c);
        }
    }
}

static void
index_secret(mce_scrubber_t *scrubber, secret_t *secret)
{
    for (size_t i = 0; i < secret->pattern_count; i++) {
        index_pattern(scrubber, &secret->patterns[i]);
    }

    if (secret->name.len > 0) {
        index_name(scrubber, secret);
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
add_encoded(secret_t *secret, mce_str_t text)
{
    for (int upper = 0; upper <= 1; upper++) {
        mce_auto_buf mce_buf_t digits = MCE_BUF_SECRET(2 * text.len);

        for (size_t i = 0; i < text.len; i++) {
            mce_buf_printf(&digits, upper ? "%02X" : "%02x",
                           (unsigned char) text.data[i]);
        }

        secret->arena.failed |= digits.failed;
        add_pattern(secret, mce_buf_str(&digits));
    }

    add_base64(secret, text);
}

static void
add_patterns(secret_t *secret, mce_str_t text)
{
    mce_auto_buf mce_buf_t in_url = MCE_BUF_SECRET(6 * MAX_SECRET_BYTES);
    mce_auto_buf mce_buf_t in_json = MCE_BUF_SECRET(6 * MAX_SECRET_BYTES);

    add_pattern(secret, text);
    add_encoded(secret, text);

    mce_percent_encode(&in_url, text, "");
    mce_json_escape(&in_json, text);
    secret->arena.failed |= in_url.failed || in_json.failed;

    if (in_url.len > text.len) {
        add_encoded(secret, mce_buf_str(&in_url));
    }

    if (in_json.len > text.len) {
        add_encoded(secret, mce_buf_str(&in_json));
    }
}

/* An encoding hides where a name ends, so it is sought with the secret. */
static void
add_named_patterns(secret_t *secret)
{
    static const char *const separators[] = {"=", ": ", " "};

    for (size_t i = 0; i < MCE_COUNT(separators); i++) {
        mce_str_t pair = mce_arena_printf(
            &secret->arena, "%.*s%s%.*s", MCE_STR_ARG(secret->name),
            separators[i], MCE_STR_ARG(secret->text));

        if (pair.len >= MCE_SCRUB_MIN_BYTES) {
            add_encoded(secret, pair);
        }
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
mce_scrubber_extend(mce_scrubber_t *scrubber, const mce_scrubber_t *shared)
{
    scrubber->shared = shared;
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
unlink_known(mce_scrubber_t *scrubber, mce_str_t name, mce_str_t text)
{
    for (secret_t **link = &scrubber->secrets; *link; link = &(*link)->next) {
        secret_t *secret = *link;

        if (mce_str_eq(secret->text, text) && mce_str_eq(secret->name, name)) {
            *link = secret->next;
            return secret;
        }
    }

    return NULL;
}

static secret_t *
add_secret(mce_scrubber_t *scrubber, mce_str_t name, mce_str_t text)
{
    secret_t *secret = calloc(1, sizeof(*secret));

    if (secret == NULL) {
        return NULL;
    }

    secret->arena = MCE_ARENA_SECRET(128 * MAX_SECRET_BYTES);
    secret->text = mce_arena_copy(&secret->arena, text);
    secret->name = mce_arena_copy(&secret->arena, name);

    if (name.len > 0) {
        add_named_patterns(secret);

    } else {
        add_patterns(secret, text);
    }

    if (secret->arena.failed) {
        free_secret(secret);
        return NULL;
    }

    index_secret(scrubber, secret);

    return secret;
}

static void
learn(mce_scrubber_t *scrubber, mce_str_t name, mce_str_t text)
{
    text = mce_str_slice(text, 0, MAX_SECRET_BYTES);

    secret_t *secret = unlink_known(scrubber, name, text);

    if (secret == NULL) {
        secret = add_secret(scrubber, name, text);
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
mce_scrubber_learn(mce_scrubber_t *scrubber, mce_str_t text)
{
    if (text.len >= MCE_SCRUB_MIN_BYTES) {
        learn(scrubber, MCE_STR_EMPTY, text);
    }
}

void
mce_scrubber_learn_named(mce_scrubber_t *scrubber, mce_str_t name,
                         mce_str_t text)
{
    if (name.len > 0 && text.len > 0) {
        learn(scrubber, name, text);
    }
}

void
mce_scrubber_retire(mce_scrubber_t *scrubber, int64_t now_ms)
{
    size_t retired_count = 0;

    scrubber->named = NULL;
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

    return c == byte || c == equivalent(byte);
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

    return second == bytes[1] || second == equivalent(bytes[1])
           || is_filler(second) || (bytes[0] | bytes[1]) >= 0x80
           || mce_starts_escape(bytes[0]) || mce_starts_escape(bytes[1]);
}

static span_t span_at(const mce_scrubber_t *scrubber, mce_str_t text,
                      size_t at);

static bool
may_start(const mce_scrubber_t *scrubber, mce_str_t text, size_t at)
{
    const unsigned char *data = (const unsigned char *) text.data;

    return scrubber != NULL && scrubber->may_start[data[at]][data[at + 1]];
}

/*
 * A match that starts or ends inside a shared secret does not count.  People
 * choose their own tokens, and its mask would confirm a guess at that part.
 */
static bool
ends_inside(const mce_scrubber_t *shared, mce_str_t text, size_t at, size_t end)
{
    for (; shared != NULL && at < end && at + 1 < text.len; at++) {
        span_t span = may_start(shared, text, at) ? span_at(shared, text, at)
                                                  : (span_t){0};

        if (span.start < end && end < span.end) {
            return true;
        }
    }

    return false;
}

static size_t
longest_of(const pattern_t *pattern, const mce_scrubber_t *shared,
           mce_str_t text, size_t at, size_t next)
{
    uint32_t second = pattern ? mce_unescape_next(text, &next, MAX_LAYERS) : 0;
    size_t longest = 0;

    for (; pattern != NULL; pattern = pattern->next) {
        int choices = MAX_CHOICES;
        size_t end = may_match(pattern->text, second)
                         ? match(pattern->text, text, at, &choices)
                         : MCE_NOT_FOUND;

        if (end != MCE_NOT_FOUND && !ends_inside(shared, text, at, end)) {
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
    size_t end =
        longest_of(scrubber->lists[decoded], scrubber->shared, text, at, next);

    if (plain == decoded) {
        return end;
    }

    size_t other =
        longest_of(scrubber->lists[plain], scrubber->shared, text, at, next);

    return MCE_MAX(end, other);
}

static uint32_t
next_character(mce_str_t text, size_t *at)
{
    uint32_t c = mce_unescape_next(text, at, MAX_LAYERS);

    for (int nuls = 0; c == '\0' && nuls < MAX_FILLERS; nuls++) {
        c = mce_unescape_next(text, at, MAX_LAYERS);
    }

    return c;
}

static bool
is_alnum(uint32_t c)
{
    return c < 0x80 && mce_is_alnum((char) c);
}

/* Moves "*at" past the name, if it stands there. */
static bool
skip_name(mce_str_t name, mce_str_t text, size_t *at)
{
    size_t next = *at;

    for (size_t i = 0; i < name.len; i++) {
        if (fold(next_character(text, &next))
            != fold((unsigned char) name.data[i])) {
            return false;
        }
    }

    *at = next;

    return true;
}

/* Only punctuation may come between, or "value", as in a list of pairs. */
static span_t
match_named(const secret_t *secret, mce_str_t text, size_t at)
{
    if (!skip_name(secret->name, text, &at)) {
        return (span_t){0};
    }

    for (int gap = 0; gap < MAX_GAP; gap++) {
        size_t next = at;
        uint32_t c = mce_unescape_next(text, &next, MAX_LAYERS);
        int choices = MAX_CHOICES;
        size_t end = gap > 0 && !is_filler(c)
                         ? match(secret->text, text, at, &choices)
                         : MCE_NOT_FOUND;
        size_t after = end;

        if (end != MCE_NOT_FOUND && !is_alnum(next_character(text, &after))) {
            return (span_t){.start = at, .end = end};
        }

        if (c != MCE_UNESCAPE_END && !is_alnum(c)) {
            at = next;

        } else if (!skip_name(MCE_STR("value"), text, &at)) {
            break;
        }
    }

    return (span_t){0};
}

static void
widen(span_t *span, span_t other)
{
    if (other.end > 0) {
        span->start =
            span->end > 0 ? MCE_MIN(span->start, other.start) : other.start;
        span->end = MCE_MAX(span->end, other.end);
    }
}

static span_t
span_at(const mce_scrubber_t *scrubber, mce_str_t text, size_t at)
{
    span_t span = {.start = at, .end = longest_match(scrubber, text, at)};

    for (const secret_t *secret = scrubber->named; secret != NULL;
         secret = secret->next_named)
    {
        span_t named = match_named(secret, text, at);

        if (!ends_inside(scrubber->shared, text, at, named.end)) {
            widen(&span, named);
        }
    }

    return span;
}

/* The next secret that starts, or whose name does, from "*at" up to "stop". */
static span_t
next_span(const mce_scrubber_t *scrubber, mce_str_t text, size_t *from,
          size_t stop, size_t shared_end)
{
    const mce_scrubber_t *shared = scrubber->shared;

    for (size_t at = *from; at < stop && at + 1 < text.len; at++) {
        if (!may_start(scrubber, text, at) && !may_start(shared, text, at)) {
            continue;
        }

        span_t span = shared != NULL ? span_at(shared, text, at) : (span_t){0};

        span.shared_end = span.end;

        if (at >= shared_end) {
            widen(&span, span_at(scrubber, text, at));
        }

        if (span.end > 0) {
            *from = at;
            return span;
        }
    }

    *from = stop;

    return (span_t){0};
}

size_t
mce_scrub_find(const mce_scrubber_t *scrubber, mce_str_t text, size_t from,
               size_t to)
{
    span_t span = next_span(scrubber, text, &from, to, 0);

    return span.end > 0 ? span.start : MCE_NOT_FOUND;
}

bool
mce_scrub_step(const mce_scrubber_t *scrubber, mce_scrubbing_t *scrubbing,
               size_t bytes)
{
    mce_masker_t *masker = &scrubbing->masker;
    mce_str_t text = masker->text;
    size_t stop = scrubbing->at + MCE_MIN(bytes, text.len - scrubbing->at);

    if (scrubber->secrets == NULL
        && (scrubber->shared == NULL || scrubber->shared->secrets == NULL))
    {
        return true;
    }

    /* The search goes on inside a match, since two secrets may overlap. */
    for (;; scrubbing->at++) {
        span_t span = next_span(scrubber, text, &scrubbing->at, stop,
                                scrubbing->shared_end);

        if (span.end == 0) {
            return stop == text.len;
        }

        if (!mce_mask_seek(masker, span.start, bytes)) {
            return false;
        }

        mce_mask_span(masker, span.start, span.end);
        scrubbing->shared_end = MCE_MAX(scrubbing->shared_end, span.shared_end);
    }
}

bool
mce_scrub_end(const mce_scrubber_t *scrubber, mce_scrubbing_t *scrubbing,
              mce_str_t *clean)
{
    *clean = mce_mask_end(&scrubbing->masker);

    if (scrubbing->masker.copy.failed || scrubber->failed
        || (scrubber->shared != NULL && scrubber->shared->failed))
    {
        *clean = MCE_STR_EMPTY;
        return false;
    }

    return true;
}

bool
mce_scrub(const mce_scrubber_t *scrubber, mce_str_t *text, mce_buf_t *copy)
{
    mce_scrubbing_t scrubbing = {.masker = {.text = *text, .copy = *copy}};

    (void) mce_scrub_step(scrubber, &scrubbing, SIZE_MAX);

    bool made = mce_scrub_end(scrubber, &scrubbing, text);

    *copy = scrubbing.masker.copy;

    return made;
}

void
mce_scrub_append(mce_buf_t *out, const mce_scrubber_t *scrubber, mce_str_t text)
{
    mce_auto_buf mce_buf_t copy = MCE_BUF(out->max_bytes);

    out->failed |= !mce_scrub(scrubber, &text, &copy);
    mce_buf_append(out, text);
}
