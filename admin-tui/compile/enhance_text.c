#include "compile/enhance_text.h"

#include <string.h>

#include "base/text.h"
#include "base/utf8.h"

#define THIN_WORDS        7 /* fewer than this */
#define MIN_ANSWER_WORDS  3
#define MAX_ANSWER_BYTES  500
#define MAX_SUMMARY_BYTES 160
#define MAX_PART_BYTES    200
#define MAX_PARAMS        16

const char mce_enhance_instructions[] =
    "You write reference documentation for HTTP APIs. Given one operation, "
    "say in one or two short sentences of everyday English what it does. "
    "Start with a verb. Use only the facts given. Reply with those sentences "
    "alone: no heading, list, code or link.";

static bool
next_word(mce_str_t *rest, mce_str_t *word)
{
    size_t len = 0;

    *rest = mce_str_trim(*rest);

    while (len < rest->len && !mce_is_space(rest->data[len])) {
        len++;
    }

    *word = mce_str_slice(*rest, 0, len);
    *rest = mce_str_slice(*rest, len, rest->len);

    return len > 0;
}

static size_t
count_words(mce_str_t text, size_t max)
{
    mce_str_t word;
    size_t count = 0;

    while (count < max && next_word(&text, &word)) {
        count++;
    }

    return count;
}

bool
mce_enhance_is_thin(const mce_op_t *op)
{
    bool repeated = mce_str_find(op->description, op->summary) != MCE_NOT_FOUND;
    size_t words = count_words(op->description, THIN_WORDS)
                   + (repeated ? 0 : count_words(op->summary, THIN_WORDS));

    return words < THIN_WORDS;
}

static mce_str_t
host_of(mce_str_t url)
{
    size_t start = mce_str_find(url, MCE_STR("//"));

    if (start == MCE_NOT_FOUND) {
        return MCE_STR_EMPTY;
    }

    url = mce_str_slice(url, start + 2, url.len);

    return mce_str_before(mce_str_before(url, '/'), ':');
}

static bool
is_printable(mce_str_t word)
{
    while (word.len > 0) {
        uint32_t c = 0;
        size_t len = mce_utf8_decode(word, &c);

        if (len == 0 || mce_text_is_control(c)) {
            return false;
        }

        word = mce_str_slice(word, len, word.len);
    }

    return true;
}

static bool
is_address(mce_str_t word, mce_str_t host)
{
    return mce_str_find(word, MCE_STR("://")) != MCE_NOT_FOUND
           || (host.len > 0 && mce_str_find(word, host) != MCE_NOT_FOUND);
}

/* Whole words, a space between each, but for addresses and controls. */
static void
append_words(mce_buf_t *out, mce_str_t text, mce_str_t host, size_t max_bytes)
{
    size_t start = out->len;
    mce_str_t word;

    while (next_word(&text, &word)) {
        if (is_address(word, host) || !is_printable(word)) {
            continue;
        }

        if (out->len - start + word.len >= max_bytes) {
            return;
        }

        mce_buf_puts(out, out->len > start ? " " : "");
        mce_buf_append(out, word);
    }
}

static void
append_fact(mce_buf_t *out, const char *label, mce_str_t text, mce_str_t host)
{
    if (text.len > 0) {
        mce_buf_printf(out, "%s: ", label);
        append_words(out, text, host, MAX_PART_BYTES);
        mce_buf_putc(out, '\n');
    }
}

void
mce_enhance_question(mce_buf_t *out, const mce_catalog_t *catalog,
                     const mce_op_t *op)
{
    mce_catalog_info_t info = mce_catalog_info(catalog);
    mce_str_t host = host_of(op->base_url.len ? op->base_url : info.base_url);
    mce_str_t path = op->path;
    mce_param_t param;

    append_fact(out, "API", info.title, host);
    append_fact(out, "Operation", op->name, host);
    append_fact(out, "Method", op->method, host);
    append_fact(out, "Path", mce_str_before(path, '?'), host);
    append_fact(out, "Tags", op->tags, host);
    append_fact(out, "Summary", op->summary, host);
    append_fact(out, "Notes", op->description, host);

    for (size_t i = 0;
         i < MAX_PARAMS && mce_catalog_param(catalog, op, i, &param); i++)
    {
        if (!param.credential) {
            mce_buf_puts(out, "Argument: ");
            append_words(out, param.name, host, MAX_PART_BYTES / 2);
            mce_buf_puts(out, param.description.len > 0 ? " - " : "");
            append_words(out, param.description, host, MAX_PART_BYTES);
            mce_buf_putc(out, '\n');
        }
    }

    mce_buf_puts(out, "\nWhat does this operation do?");
}

void
mce_enhance_clean(mce_buf_t *out, mce_str_t answer)
{
    size_t thought = mce_str_find(answer, MCE_STR("</think>"));
    size_t start = out->len;

    if (thought != MCE_NOT_FOUND) {
        answer =
            mce_str_slice(answer, thought + strlen("</think>"), answer.len);
    }

    answer = mce_str_trim(answer);

    /* Small models go on, with lists and code, after a good first paragraph. */
    answer = mce_str_slice(answer, 0, mce_str_find(answer, MCE_STR("\n\n")));
    answer = mce_str_slice(answer, 0, mce_str_find(answer, MCE_STR("```")));

    if (!mce_str_starts(answer, "<think>")) {
        append_words(out, answer, MCE_STR_EMPTY, MAX_ANSWER_BYTES);
    }

    mce_str_t line = mce_str_slice(mce_buf_str(out), start, out->len);
    const char *stop = memrchr(line.data, '.', line.len);

    /* A sentence that the token limit cut is left out. */
    if (stop != NULL && stop + 1 < line.data + line.len && stop[1] == ' ') {
        line.len = (size_t) (stop + 1 - line.data);
    }

    bool enough = count_words(line, MIN_ANSWER_WORDS) == MIN_ANSWER_WORDS;

    mce_buf_truncate(out, start + (enough ? line.len : 0));
}

mce_str_t
mce_enhance_summary(mce_str_t line)
{
    line = mce_str_slice(line, 0, mce_str_find(line, MCE_STR(". ")));

    if (line.len <= MAX_SUMMARY_BYTES) {
        return line;
    }

    const char *space = memrchr(line.data, ' ', MAX_SUMMARY_BYTES);

    return mce_utf8_head(line, space != NULL ? (size_t) (space - line.data)
                                             : MAX_SUMMARY_BYTES);
}
