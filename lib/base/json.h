/*
 * JSON in messages: a strict check, then reading in place, and a writer.
 *
 * MCE has two JSON readers, for two jobs.  Ids, arguments and results must pass
 * through byte for byte, which cJSON cannot promise: it keeps a number as a
 * double, so that 9007199254740993 comes back changed, and it cuts a string at
 * \u0000.  So a value here is just the span of its text.  The compiler wants a
 * whole description as a tree and sends none of it on, so it uses cJSON, once
 * mce_json_parse() has accepted the text.
 */

#ifndef MCE_JSON_H
#define MCE_JSON_H

#include "base/arena.h"
#include "base/buf.h"

#define MCE_JSON_MAX_DEPTH 256

typedef enum {
    MCE_JSON_ABSENT,
    MCE_JSON_NULL,
    MCE_JSON_BOOL,
    MCE_JSON_NUMBER,
    MCE_JSON_STRING,
    MCE_JSON_ARRAY,
    MCE_JSON_OBJECT
} mce_json_type_t;

/*
 * One checked value, without surrounding blanks; it borrows the text.  A
 * zeroed one is absent.  Every reader takes any value, so look-ups chain.
 */
typedef struct {
    mce_str_t raw;
} mce_json_t;

typedef struct {
    const char *at;
    const char *end;
    bool object;
} mce_json_iter_t;

/*
 * RFC 8259 in valid UTF-8, and nothing after it.  Fails with MCE_E_SYNTAX:
 * "line L, column C: ...".
 */
int mce_json_parse(mce_str_t text, mce_json_t *value, mce_err_t *err);

mce_json_type_t mce_json_type(mce_json_t value);

/* Absent or null. */
bool mce_json_is_unset(mce_json_t value);

/* Scans the whole object.  Of duplicate keys the last wins, as in Python. */
mce_json_t mce_json_get(mce_json_t object, const char *key);
mce_json_t mce_json_find(mce_json_t object, mce_str_t key);

/* A member of that very name, or else one down a path such as "data.token". */
mce_json_t mce_json_follow(mce_json_t object, mce_str_t path);

/* Over an array or object.  "key" may be NULL; in an array it is absent. */
mce_json_iter_t mce_json_iter(mce_json_t container);
bool mce_json_next(mce_json_iter_t *iter, mce_json_t *key, mce_json_t *value);

/* A loop over the values of an array or object, which declares "value". */
#define mce_json_each(value, container)                                        \
    for (mce_json_iter_t value##_iter = mce_json_iter(container),              \
                         *value##_once = &value##_iter;                        \
         value##_once; value##_once = NULL)                                    \
        for (mce_json_t value; mce_json_next(&value##_iter, NULL, &(value));)

/* Absent if it is empty. */
mce_json_t mce_json_first(mce_json_t container);
size_t mce_json_count(mce_json_t container);

/* How deeply its arrays and objects nest. */
size_t mce_json_depth(mce_json_t value);

bool mce_json_is_true(mce_json_t value);

/* "fallback", unless the value is written as an integer that fits. */
int64_t mce_json_int(mce_json_t value, int64_t fallback);

/* Whether the value is a string with this text. */
bool mce_json_is(mce_json_t value, const char *text);
bool mce_json_eq(mce_json_t value, mce_str_t text);

/*
 * The text of a string; "" for any other value.  It may hold NUL; a lone
 * surrogate becomes U+FFFD.  mce_json_str() copies, and adds a NUL.
 */
mce_str_t mce_json_str(mce_json_t value, mce_arena_t *arena);
void mce_json_unescape(mce_buf_t *out, mce_json_t value);

/* A member by its type; of any other type, it is "", 0 or false. */
mce_str_t mce_json_get_str(mce_json_t object, const char *key,
                           mce_arena_t *arena);
int64_t mce_json_get_int(mce_json_t object, const char *key);
bool mce_json_get_bool(mce_json_t object, const char *key);

/* Whether it has the member, and that is not null. */
bool mce_json_has(mce_json_t object, const char *key);

/*
 * The writer keeps no state: it adds a comma when the buffer ends in a value.
 * "key" is NULL in an array, at the top, and after mce_json_put_key().
 * Malformed UTF-8 is written as U+FFFD, so the output is always valid.
 */
void mce_json_begin_object(mce_buf_t *out, const char *key);
void mce_json_end_object(mce_buf_t *out);
void mce_json_begin_array(mce_buf_t *out, const char *key);
void mce_json_end_array(mce_buf_t *out);
void mce_json_put_key(mce_buf_t *out, mce_str_t key);
void mce_json_put_str(mce_buf_t *out, const char *key, mce_str_t text);
void mce_json_put_text(mce_buf_t *out, const char *key, const char *text);
void mce_json_put_int(mce_buf_t *out, const char *key, int64_t value);
void mce_json_put_bool(mce_buf_t *out, const char *key, bool value);
void mce_json_put_null(mce_buf_t *out, const char *key);

/* A string, unless it is empty. */
void mce_json_put_filled(mce_buf_t *out, const char *key, mce_str_t text);

/* An array of "texts", which end with NULL.  NULL itself has none. */
void mce_json_put_texts(mce_buf_t *out, const char *key,
                        const char *const *texts);

/* Text that is JSON already, as it is; if empty, null. */
void mce_json_put_raw(mce_buf_t *out, const char *key, mce_str_t raw);

/* The same without blanks between tokens, and so on one line. */
void mce_json_put_compact(mce_buf_t *out, const char *key, mce_json_t value);

/*
 * Text that may be JSON: as a value if it is and fits, and else as a string,
 * which ends in "..." if it is cut.
 */
void mce_json_put_excerpt(mce_buf_t *out, const char *key, mce_str_t text,
                          size_t max_bytes);

/* The inside of a string literal, without its quotes. */
void mce_json_escape(mce_buf_t *out, mce_str_t text);

/* A value indented by two spaces, for people to read. */
void mce_json_pretty(mce_buf_t *out, mce_json_t value);

#endif /* MCE_JSON_H */
