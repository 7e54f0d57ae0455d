#include "helper/execution/result_private.h"

#include <stdlib.h>

#include "base/utf8.h"

mce_result_t *
mce_result_open(const mce_result_options_t *options)
{
    size_t count = MCE_MAX(options->list_count, 1);
    mce_result_t *result = calloc(1, sizeof(*result) + count * sizeof(entry_t));

    if (result == NULL) {
        return NULL;
    }

    result->options = *options;
    result->count = count;

    for (entry_t *entry = result->entries; count-- > 0; entry++) {
        entry->value = MCE_BUF(MCE_RESULT_MAX_BYTES);
        entry->preview = MCE_BUF(MCE_RESULT_MAX_BYTES);
        entry->not_stored = MCE_BUF(MCE_ERR_MAX_BYTES);
        entry->error = MCE_BUF(2 * MAX_ERROR_BYTES);
        entry->calls = MCE_BUF(MCE_RESULT_MAX_BYTES);
        entry->warnings = MCE_BUF(MCE_RESULT_MAX_BYTES);
        mce_prints_init(&entry->prints, options->max_print_bytes);
    }

    return result;
}

void
mce_result_close(mce_result_t *result)
{
    for (size_t i = 0; i < result->count; i++) {
        entry_t *entry = &result->entries[i];

        mce_buf_free(&entry->value);
        mce_buf_free(&entry->preview);
        mce_buf_free(&entry->not_stored);
        mce_buf_free(&entry->error);
        mce_buf_free(&entry->calls);
        mce_buf_free(&entry->warnings);
        mce_prints_free(&entry->prints);
    }

    free(result);
}

static entry_t *
current(mce_result_t *result)
{
    return &result->entries[result->ended];
}

void
mce_result_print(mce_result_t *result, uint32_t skipped_bytes, mce_str_t text)
{
    mce_prints_skip(&current(result)->prints, skipped_bytes);
    mce_prints_append(&current(result)->prints, text);
}

/* A warning that an earlier entry gave is not given again. */
void
mce_result_warn(mce_result_t *result, mce_str_t text)
{
    text = mce_utf8_head(text, MAX_WARNING_BYTES);

    uint64_t hash = mce_str_hash(text);

    for (size_t i = 0; i < result->warning_count; i++) {
        if (result->warning_hashes[i] == hash) {
            return;
        }
    }

    if (result->warning_count == MAX_WARNINGS) {
        result->dropped_warnings++;
        return;
    }

    result->warning_hashes[result->warning_count++] = hash;
    mce_json_put_str(&current(result)->warnings, NULL, text);
}

void
mce_result_set_calls(mce_result_t *result, mce_str_t calls)
{
    mce_buf_append(&current(result)->calls, calls);
}

/* The line comes first in a traceback, and the exception last. */
void
mce_result_append_ends(mce_buf_t *out, mce_str_t text, size_t max_bytes)
{
    if (text.len <= max_bytes) {
        mce_buf_append(out, text);
        return;
    }

    mce_buf_append(out, mce_utf8_head(text, max_bytes - max_bytes / 4));
    mce_buf_puts(out, " [...] ");
    mce_buf_append(out, mce_utf8_tail(text, max_bytes / 4));
}

void
mce_result_fail_entry(mce_result_t *result, entry_t *entry, mce_code_t code,
                      mce_str_t error)
{
    entry->failed = true;
    entry->code = code;
    mce_buf_free(&entry->value);
    mce_result_append_ends(&entry->error, error, MAX_ERROR_BYTES);

    if (result->culprit == NULL) {
        result->culprit = entry;
    }
}

void
mce_result_fail(mce_result_t *result, mce_code_t code, mce_str_t error)
{
    mce_result_fail_entry(result, current(result), code, error);
    result->ended++;
}

void
mce_result_skip_rest(mce_result_t *result)
{
    while (!mce_result_is_complete(result)) {
        mce_result_fail(result, result->culprit->code,
                        MCE_STR("not run: the execution had ended"));
    }
}

void
mce_result_abort(mce_result_t *result, const mce_err_t *why)
{
    result->culprit = NULL;
    mce_result_fail(result, why->code, mce_str(why->message));
    mce_result_skip_rest(result);
}

void
mce_result_leave_space(mce_result_t *result, size_t bytes)
{
    result->options.max_stored_bytes -=
        MCE_MIN(bytes, result->options.max_stored_bytes);
}

bool
mce_result_is_complete(const mce_result_t *result)
{
    return result->ended == result->count;
}

size_t
mce_result_count_failures(const mce_result_t *result)
{
    size_t count = 0;

    for (size_t i = 0; i < result->ended; i++) {
        count += result->entries[i].failed;
    }

    return count;
}

bool
mce_result_has_success(const mce_result_t *result)
{
    return mce_result_count_failures(result) < result->ended;
}

const char *
mce_result_verdict(const mce_result_t *result)
{
    return result->culprit ? mce_code_name(result->culprit->code) : "success";
}

mce_str_t
mce_result_error(const mce_result_t *result)
{
    return result->culprit ? mce_buf_str(&result->culprit->error)
                           : MCE_STR_EMPTY;
}
