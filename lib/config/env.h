/* The syntax of .env. */

#ifndef MCE_ENV_H
#define MCE_ENV_H

#include "base/arena.h"
#include "base/buf.h"

#define MCE_ENV_MAX_ENTRIES 5000

typedef struct {
    const char *name;
    const char *value; /* ${VAR} is not resolved, and "$${" stands for "${" */
    bool literal;      /* in single quotes, so neither of those applies */
    size_t line;

    /* Offsets in the text: of its whole lines, and of the value as written. */
    size_t start;
    size_t end;
    size_t value_start;
    size_t value_end;
} mce_env_entry_t;

typedef struct {
    mce_env_entry_t *entries;
    size_t count;
} mce_env_t;

/* Of normalized text.  Errors start with "file:line: " and quote no value. */
int mce_env_parse(mce_env_t *env, const char *file, mce_str_t text,
                  mce_arena_t *arena, mce_err_t *err);

/* The last of that name, or NULL. */
const mce_env_entry_t *mce_env_find(const mce_env_t *env, const char *name);

/* Appends a value in a form that is read back exactly. */
void mce_env_quote(mce_buf_t *out, mce_str_t value);

/* Also without the invisible blanks that come with text pasted from a page. */
mce_str_t mce_env_trim(mce_str_t text);

#endif /* MCE_ENV_H */
