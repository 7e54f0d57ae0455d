#include "config/env.h"

#include <string.h>

#include "base/text.h"

typedef struct {
    mce_str_t text;
    size_t at;
    mce_buf_t value;
} reader_t;

/* Each letter that may follow a backslash, then what the two stand for. */
static const char escapes[][2] = {
    {'n', '\n'}, {'r', '\r'}, {'t', '\t'}, {'"', '"'}, {'\\', '\\'}, {'$', '$'},
};

mce_str_t
mce_env_trim(mce_str_t text)
{
    static const char *const blanks[] = {"\xc2\xa0", "\xe2\x80\x8b",
                                         "\xef\xbb\xbf"};
    size_t before;

    do {
        before = text.len;
        text = mce_str_trim(text);

        for (size_t i = 0; i < MCE_COUNT(blanks); i++) {
            if (mce_str_starts(text, blanks[i])) {
                text = mce_str_slice(text, strlen(blanks[i]), text.len);

            } else if (mce_str_ends(text, blanks[i])) {
                text.len -= strlen(blanks[i]);
            }
        }

    } while (text.len < before);

    return text;
}

static mce_str_t
rest_of_line(const reader_t *r)
{
    mce_str_t rest = mce_str_slice(r->text, r->at, r->text.len);

    return mce_str_before(rest, '\n');
}

static void
skip_line(reader_t *r)
{
    r->at = MCE_MIN(r->at + rest_of_line(r).len + 1, r->text.len);
}

static bool
is_blank_or_comment(mce_str_t text)
{
    text = mce_env_trim(text);

    return text.len == 0 || text.data[0] == '#';
}

static void
read_escape(reader_t *r)
{
    mce_str_t rest = mce_str_slice(r->text, r->at, r->text.len);

    for (size_t i = 0; i < MCE_COUNT(escapes) && rest.len > 0; i++) {
        if (rest.data[0] == escapes[i][0]) {
            mce_buf_puts(&r->value, mce_str_starts(rest, "${") ? "$" : "");
            mce_buf_putc(&r->value, escapes[i][1]);
            r->at++;
            return;
        }
    }

    mce_buf_putc(&r->value, '\\');
}

static int
read_quoted(reader_t *r, mce_env_entry_t *entry, mce_err_t *err)
{
    char quote = r->text.data[r->at++];

    entry->literal = quote == '\'';

    for (;;) {
        if (r->at == r->text.len) {
            return mce_fail(err, MCE_E_VALIDATION,
                            "the quote that opens the value is never closed");
        }

        char c = r->text.data[r->at++];

        if (c == quote) {
            break;
        }

        if (c == '\\' && !entry->literal) {
            read_escape(r);

        } else {
            mce_buf_putc(&r->value, c);
        }
    }

    if (!is_blank_or_comment(rest_of_line(r))) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "text follows the closing quote; put a value that "
                        "holds one kind of quote inside the other kind");
    }

    return MCE_OK;
}

static int
read_value(reader_t *r, mce_env_entry_t *entry, mce_err_t *err)
{
    mce_str_t line = rest_of_line(r);
    mce_str_t value = mce_env_trim(line);

    if (mce_str_starts(value, "\"") || mce_str_starts(value, "'")) {
        entry->value_start = r->at = (size_t) (value.data - r->text.data);

        return read_quoted(r, entry, err);
    }

    if (mce_str_starts(value, "\u201c") || mce_str_starts(value, "\u2018")) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the value starts with a curly quote; use \" or '");
    }

    /* As in a shell, a comment starts a word: "a#b" is a value. */
    for (size_t i = 1; i < line.len; i++) {
        if (line.data[i] == '#' && mce_is_space(line.data[i - 1])) {
            line.len = i;
        }
    }

    value = mce_env_trim(line);
    mce_buf_append(&r->value, value);

    entry->value_start =
        value.len > 0 ? (size_t) (value.data - r->text.data) : r->at;
    r->at = entry->value_start + value.len;

    return MCE_OK;
}

static int
read_entry(reader_t *r, mce_env_entry_t *entry, mce_arena_t *arena,
           mce_err_t *err)
{
    mce_str_t line = rest_of_line(r);
    size_t equals = mce_str_find_char(line, '=');
    mce_str_t name = mce_env_trim(mce_str_slice(line, 0, equals));

    if (mce_str_starts(name, "export ") || mce_str_starts(name, "export\t")) {
        name = mce_env_trim(mce_str_slice(name, strlen("export"), name.len));
    }

    /* A name may hold blanks and hyphens, as a server's name may. */
    entry->name = mce_arena_copy(arena, name).data;

    if (equals == MCE_NOT_FOUND || name.len == 0
        || strpbrk(entry->name, ":\"'#$") != NULL)
    {
        return mce_fail(err, MCE_E_VALIDATION, "expected NAME=value");
    }

    entry->start = r->at;
    r->at += equals + 1;
    mce_buf_truncate(&r->value, 0);

    if (read_value(r, entry, err) != MCE_OK) {
        return mce_wrap(err, "%s", entry->name);
    }

    entry->value = mce_arena_copy(arena, mce_buf_str(&r->value)).data;
    entry->value_end = r->at;

    skip_line(r);
    entry->end = r->at;

    return mce_buf_check(&r->value, "the value", err);
}

static int
read_entries(reader_t *r, mce_env_t *env, size_t *line, mce_arena_t *arena,
             mce_err_t *err)
{
    while (r->at < r->text.len) {
        if (is_blank_or_comment(rest_of_line(r))) {
            skip_line(r);
            ++*line;
            continue;
        }

        if (env->count == MCE_ENV_MAX_ENTRIES) {
            return mce_fail(err, MCE_E_LIMIT, "more than %d variables",
                            MCE_ENV_MAX_ENTRIES);
        }

        mce_env_entry_t entry = {.line = *line};

        if (read_entry(r, &entry, arena, err) != MCE_OK) {
            return MCE_ERROR;
        }

        if (!mce_arena_push(arena, env->entries, env->count, entry)) {
            return mce_fail_memory(err);
        }

        mce_str_t lines = mce_str_slice(r->text, entry.start, entry.end);

        *line += mce_text_line(lines, lines.len) - 1;
    }

    return mce_arena_check(arena, "the file", err);
}

int
mce_env_parse(mce_env_t *env, const char *file, mce_str_t text,
              mce_arena_t *arena, mce_err_t *err)
{
    reader_t r = {.text = text, .value = MCE_BUF_SECRET(text.len + 1)};
    size_t line = 1;

    *env = (mce_env_t){0};

    int rc = read_entries(&r, env, &line, arena, err);

    mce_buf_free(&r.value);

    return rc == MCE_OK ? MCE_OK : mce_wrap(err, "%s:%zu", file, line);
}

const mce_env_entry_t *
mce_env_find(const mce_env_t *env, const char *name)
{
    for (size_t i = env->count; i > 0; i--) {
        if (strcmp(env->entries[i - 1].name, name) == 0) {
            return &env->entries[i - 1];
        }
    }

    return NULL;
}

void
mce_env_quote(mce_buf_t *out, mce_str_t value)
{
    bool bare = mce_str_is_word(value, "_-.,:/+=@");

    mce_buf_puts(out, bare ? "" : "\"");

    for (size_t i = 0; i < value.len; i++) {
        char c = value.data[i];

        for (size_t e = 0; e < MCE_COUNT(escapes); e++) {
            if (value.data[i] == escapes[e][1]) {
                mce_buf_putc(out, '\\');
                c = escapes[e][0];
            }
        }

        mce_buf_putc(out, c);
    }

    mce_buf_puts(out, bare ? "" : "\"");
}
