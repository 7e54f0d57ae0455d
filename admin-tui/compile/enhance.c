/*
 * The file is {"version": 1, "answers": {digest: {"model", "text"}}}, where
 * the digest is that of the question.
 */

#include "compile/enhance.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/encode.h"
#include "base/file.h"
#include "base/json.h"
#include "compile/enhance_model.h"
#include "compile/enhance_text.h"

#define VERSION               1
#define MAX_QUESTIONS         5000 /* in one run, for one server */
#define MAX_FAILURES_IN_A_ROW 3
#define ANSWERS_PER_SAVE      25
#define MAX_ANSWER_BYTES      (256 << 10)

typedef struct {
    size_t thin; /* functions that want a better text */
    size_t cached;
    size_t answered;
    size_t failed;
} count_t;

/* A thin function. */
typedef struct {
    char digest[MCE_HASH_TEXT_SIZE];
    size_t op_index;
    mce_str_t model;
    mce_str_t text; /* empty until it is answered */
} item_t;

typedef struct {
    const mce_catalog_t *catalog;
    const char *path;
    mce_arena_t *arena;
    item_t *items; /* by digest */
    size_t count;
} book_t;

static int
compare_items(const void *a, const void *b)
{
    return mce_str_cmp(mce_str(((const item_t *) a)->digest),
                       mce_str(((const item_t *) b)->digest));
}

static int
find_thin(book_t *book, mce_err_t *err)
{
    mce_op_t op;

    book->items = mce_arena_array(book->arena,
                                  mce_catalog_info(book->catalog).op_count + 1,
                                  sizeof(item_t));

    if (book->items == NULL) {
        return mce_fail_memory(err);
    }

    for (size_t i = 0; mce_catalog_op(book->catalog, i, &op); i++) {
        mce_auto_buf mce_buf_t question = MCE_BUF(MCE_ENHANCE_QUESTION_BYTES);

        if (mce_enhance_is_thin(&op)) {
            item_t *item = &book->items[book->count++];

            mce_enhance_question(&question, book->catalog, &op);
            mce_sha256_text(item->digest, mce_buf_str(&question));
            item->op_index = i;
        }
    }

    qsort(book->items, book->count, sizeof(item_t), compare_items);

    return MCE_OK;
}

/* Leaves "answers" absent if there is no file. */
static int
read_answers(const char *path, mce_json_t *answers, mce_arena_t *arena,
             mce_err_t *err)
{
    mce_json_t file;
    int rc = mce_file_read_json(&file, path, MCE_ENHANCE_MAX_BYTES, arena, err);

    if (rc != MCE_OK || file.raw.len == 0) {
        return rc;
    }

    *answers = mce_json_get(file, "answers");

    int64_t version = mce_json_get_int(file, "version");

    if (version > VERSION) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the model's answers in \"%s\" were saved by a later "
                        "MCE; upgrade, or remove the file",
                        path);
    }

    if (version != VERSION || mce_json_type(*answers) != MCE_JSON_OBJECT) {
        return mce_fail(err, MCE_E_VALIDATION,
                        "the model's answers in \"%s\" are damaged; remove the "
                        "file",
                        path);
    }

    return MCE_OK;
}

static void
take_answers(book_t *book, mce_json_t answers)
{
    mce_json_iter_t iter = mce_json_iter(answers);
    mce_json_t digest;
    mce_json_t answer;

    while (mce_json_next(&iter, &digest, &answer)) {
        item_t key = {0};

        mce_str_copy(key.digest, sizeof(key.digest),
                     mce_json_str(digest, book->arena));

        item_t *item =
            bsearch(&key, book->items, book->count, sizeof(key), compare_items);

        if (item != NULL) {
            item->model = mce_json_get_str(answer, "model", book->arena);
            item->text = mce_json_get_str(answer, "text", book->arena);
        }
    }
}

/* Unless "always", a server that was never enhanced costs one open(). */
static int
open_book(book_t *book, bool always, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(2 * MCE_ENHANCE_MAX_BYTES);
    mce_json_t answers = {0};

    if (read_answers(book->path, &answers, &arena, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (!always && mce_json_is_unset(answers)) {
        return MCE_OK;
    }

    if (find_thin(book, err) != MCE_OK) {
        return MCE_ERROR;
    }

    take_answers(book, answers);

    return mce_arena_check(book->arena, "the model's answers", err);
}

static int
save_book(const book_t *book, mce_err_t *err)
{
    mce_auto_buf mce_buf_t out = MCE_BUF(MCE_ENHANCE_MAX_BYTES);

    mce_json_begin_object(&out, NULL);
    mce_json_put_int(&out, "version", VERSION);
    mce_json_begin_object(&out, "answers");

    for (const item_t *item = book->items; item < book->items + book->count;
         item++) {
        if (item->text.len > 0) {
            mce_json_begin_object(&out, item->digest);
            mce_json_put_str(&out, "model", item->model);
            mce_json_put_str(&out, "text", item->text);
            mce_json_end_object(&out);
        }
    }

    mce_json_end_object(&out);
    mce_json_end_object(&out);

    if (mce_buf_check(&out, "the model's answers", err) != MCE_OK) {
        return MCE_ERROR;
    }

    return mce_file_replace(book->path, mce_buf_str(&out), 0644, true, err);
}

static int
ask_one(book_t *book, mce_model_t *model, item_t *item, mce_err_t *err)
{
    mce_auto_buf mce_buf_t question = MCE_BUF(MCE_ENHANCE_QUESTION_BYTES);
    mce_auto_buf mce_buf_t answer = MCE_BUF(MAX_ANSWER_BYTES);
    mce_auto_buf mce_buf_t line = MCE_BUF(MAX_ANSWER_BYTES);
    mce_op_t op;

    mce_catalog_op(book->catalog, item->op_index, &op);
    mce_enhance_question(&question, book->catalog, &op);

    if (mce_model_ask(model, mce_enhance_instructions, mce_buf_str(&question),
                      &answer, err)
        != MCE_OK)
    {
        return MCE_ERROR;
    }

    mce_enhance_clean(&line, mce_buf_str(&answer));

    if (line.len == 0) {
        return mce_fail(err, MCE_E_UNAVAILABLE,
                        "the model's answer has no sentence in it");
    }

    item->model = mce_str(model->name);
    item->text = mce_arena_copy(book->arena, mce_buf_str(&line));

    return MCE_OK;
}

/* Another model is asked afresh; until it answers, the old answer stands. */
static bool
is_answered(const item_t *item, const mce_settings_t *settings)
{
    return item->text.len > 0 && mce_str_is(item->model, settings->llm_model);
}

/* "err" holds the last failure, if "count" has any. */
static void
ask_all(book_t *book, mce_model_t *model, const mce_enhance_t *job,
        count_t *count, mce_err_t *err)
{
    size_t in_a_row = 0;
    mce_err_t ignored;

    for (size_t i = 0; i < book->count && in_a_row < MAX_FAILURES_IN_A_ROW
                       && count->answered + count->failed < MAX_QUESTIONS;
         i++)
    {
        if (is_answered(&book->items[i], job->settings)) {
            continue;
        }

        if (ask_one(book, model, &book->items[i], err) != MCE_OK) {
            count->failed++;
            in_a_row +=
                err->code == MCE_E_VALIDATION ? MAX_FAILURES_IN_A_ROW : 1;
            continue;
        }

        in_a_row = 0;

        /* An interrupted run loses little.  The last save reports a fault. */
        if (++count->answered % ANSWERS_PER_SAVE == 0) {
            save_book(book, &ignored);
        }

        if (isatty(STDERR_FILENO)) {
            (void) fprintf(
                stderr, "%s: the model has described %zu of %zu functions\r",
                job->module, count->cached + count->answered, count->thin);
        }
    }
}

int
mce_enhance_ask(const mce_enhance_t *job, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * MCE_ENHANCE_MAX_BYTES);
    mce_auto_model mce_model_t model = {0};
    book_t book = {
        .catalog = job->plain, .path = job->cache_path, .arena = &arena};
    count_t count = {0};

    if (mce_model_open(&model, job->settings, err) != MCE_OK
        || open_book(&book, true, err) != MCE_OK)
    {
        return MCE_ERROR;
    }

    count.thin = book.count;

    for (size_t i = 0; i < book.count; i++) {
        count.cached += is_answered(&book.items[i], job->settings);
    }

    mce_err_set(err, MCE_E_LIMIT, "one run asks %d questions; run it again",
                MAX_QUESTIONS);
    ask_all(&book, &model, job, &count, err);

    if (count.answered > 0 && save_book(&book, err) != MCE_OK) {
        return MCE_ERROR;
    }

    size_t left = count.thin - count.cached - count.answered;

    return left == 0 ? MCE_OK
                     : mce_wrap(err,
                                "%zu of %zu thin descriptions stay as "
                                "they were",
                                left, count.thin);
}

/* The vendor's few words stay, after the model's: they may be a warning. */
static void
put_text(mce_buf_t *texts, const mce_op_t *op, mce_str_t answer)
{
    mce_auto_buf mce_buf_t description = MCE_BUF(MAX_ANSWER_BYTES);
    mce_str_t summary = mce_enhance_summary(answer);
    mce_str_t own[] = {op->summary, op->description};

    mce_str_t rest = mce_str_slice(answer, summary.len, answer.len);

    mce_buf_append(
        &description,
        mce_str_trim(mce_str_slice(rest, mce_str_starts(rest, "."), rest.len)));

    for (size_t i = 0; i < MCE_COUNT(own); i++) {
        if (own[i].len > 0
            && mce_str_find(mce_buf_str(&description), own[i]) == MCE_NOT_FOUND)
        {
            mce_buf_printf(&description, "%s%.*s",
                           description.len > 0 ? "\n\n" : "",
                           MCE_STR_ARG(own[i]));
        }
    }

    mce_json_put_key(texts, op->name);
    mce_json_begin_object(texts, NULL);
    mce_json_put_str(texts, "summary", summary);
    mce_json_put_str(texts, "description", mce_buf_str(&description));
    mce_json_end_object(texts);
}

int
mce_enhance_texts(mce_buf_t *texts, const mce_catalog_t *plain,
                  const char *cache_path, mce_err_t *err)
{
    mce_auto_arena mce_arena_t arena = MCE_ARENA(4 * MCE_ENHANCE_MAX_BYTES);
    book_t book = {.catalog = plain, .path = cache_path, .arena = &arena};
    size_t count = 0;
    mce_op_t op;

    if (open_book(&book, false, err) != MCE_OK) {
        return MCE_ERROR;
    }

    for (size_t i = 0; i < book.count; i++) {
        const item_t *item = &book.items[i];

        if (item->text.len > 0 && mce_catalog_op(plain, item->op_index, &op)) {
            if (count++ == 0) {
                mce_json_begin_object(texts, NULL);
            }

            put_text(texts, &op, item->text);
        }
    }

    if (count > 0) {
        mce_json_end_object(texts);
    }

    return mce_buf_check(texts, "the model's answers", err);
}
