#include "helper/result_private.h"

#include <stdlib.h>

#include "common/utf8.h"
#include "helper/preview.h"

#define MAX_VALUE_DEPTH (MCE_JSON_MAX_DEPTH - 16)

#define MAX_PREVIEW_BYTES 4096
#define HINT_BYTES        256

/* Of a preview: the id, the size and the members' names. */
#define PREVIEW_FRAMING_BYTES 128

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

static size_t
measure_depth(mce_json_t value)
{
    size_t deepest = 0;
    size_t depth = 0;
    bool quoted = false;

    for (size_t i = 0; i < value.raw.len; i++) {
        char c = value.raw.data[i];

        if (c == '\\') {
            i++;

        } else if (c == '"') {
            quoted = !quoted;

        } else if (!quoted && (c == '[' || c == '{')) {
            depth++;
            deepest = MCE_MAX(deepest, depth);

        } else if (!quoted && (c == ']' || c == '}')) {
            depth--;
        }
    }

    return deepest;
}

int
mce_result_parse_value(mce_str_t text, mce_json_t *value, mce_err_t *err)
{
    if (mce_json_parse(text, value, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (measure_depth(*value) > MAX_VALUE_DEPTH) {
        return mce_fail(err, MCE_E_LIMIT, "nested over %d deep",
                        MAX_VALUE_DEPTH);
    }

    return MCE_OK;
}

void
mce_result_print(mce_result_t *result, uint32_t skipped_bytes, mce_str_t text)
{
    mce_prints_skip(&current(result)->prints, skipped_bytes);
    mce_prints_append(&current(result)->prints, text);
}

/* A warning that an earlier entry gave is not given again. */
static void
warn(mce_result_t *result, entry_t *entry, mce_str_t text)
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
    mce_json_put_str(&entry->warnings, NULL, text);
}

void
mce_result_warn(mce_result_t *result, mce_str_t text)
{
    warn(result, current(result), text);
}

void
mce_result_set_calls(mce_result_t *result, mce_str_t calls)
{
    mce_buf_append(&current(result)->calls, calls);
}

static void
put_hint(mce_buf_t *out, const mce_result_t *result, const char *id)
{
    mce_auto_buf mce_buf_t hint = MCE_BUF(HINT_BYTES);

    mce_buf_printf(&hint,
                   "The value is " TOO_BIG ", and was stored. Narrow it in a "
                   "new script, without calling the API again: "
                   "from mce import load_result; value = load_result('%s')",
                   result->options.max_output_bytes, id);
    mce_json_put_str(out, "hint", mce_buf_str(&hint));
}

/* The script has had its effects, so a value that is lost is no failure. */
static void
put_stored(mce_buf_t *out, mce_result_t *result, entry_t *entry,
           mce_json_t value)
{
    const mce_result_options_t *options = &result->options;
    char id[MCE_ID_TEXT_SIZE];
    mce_err_t err;

    if (options->keep(options->data, value.raw, id, &err) != MCE_OK) {
        mce_err_prefix(&err, "a value is " TOO_BIG " and could not be stored",
                       options->max_output_bytes);
        warn(result, entry, mce_str(err.message));
        mce_json_put_null(out, "result_id");
        return;
    }

    mce_json_put_text(out, "result_id", id);

    if (!is_list(result)) {
        put_hint(out, result, id);
    }
}

/* "value" may be the entry's own. */
static void
replace_by_preview(mce_result_t *result, entry_t *entry, mce_json_t value)
{
    size_t share = result->options.max_output_bytes / result->count;
    size_t framing = PREVIEW_FRAMING_BYTES + (is_list(result) ? 0 : HINT_BYTES);
    size_t room = MCE_MIN(share - MCE_MIN(share, framing), MAX_PREVIEW_BYTES);
    size_t half = MCE_MAX(room / 2, MCE_PREVIEW_MIN_BYTES);
    mce_buf_t preview = MCE_BUF(entry->value.max_bytes);

    mce_json_begin_object(&preview, NULL);
    mce_json_put_bool(&preview, "truncated", true);
    put_stored(&preview, result, entry, value);
    mce_json_put_int(&preview, "size_bytes", (int64_t) value.raw.len);
    mce_preview_put_shape(&preview, "shape", value, half);
    mce_preview_put_sample(&preview, "sample", value, half);
    mce_json_end_object(&preview);

    mce_buf_free(&entry->value);
    entry->value = preview;
    entry->previewed = true;
}

void
mce_result_succeed(mce_result_t *result, mce_json_t value)
{
    entry_t *entry = current(result);

    mce_json_put_compact(&entry->value, NULL, value);

    if (entry->value.failed) {
        mce_result_fail(result, MCE_E_INTERNAL, MCE_STR("out of memory"));
        return;
    }

    if (entry->value.len > result->options.max_output_bytes) {
        replace_by_preview(result, entry,
                           (mce_json_t){mce_buf_str(&entry->value)});
    }

    result->ended++;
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
mce_result_fail(mce_result_t *result, mce_code_t code, mce_str_t error)
{
    entry_t *entry = current(result);

    entry->failed = true;
    entry->code = code;
    mce_buf_free(&entry->value);
    mce_result_append_ends(&entry->error, error, MAX_ERROR_BYTES);

    if (result->culprit == NULL) {
        result->culprit = entry;
    }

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

void
mce_result_fit_values(mce_result_t *result)
{
    for (;;) {
        entry_t *biggest = NULL;
        size_t total = 0;

        for (size_t i = 0; i < result->count; i++) {
            entry_t *entry = &result->entries[i];

            total += entry->value.len;

            if (!entry->previewed
                && (biggest == NULL || entry->value.len > biggest->value.len))
            {
                biggest = entry;
            }
        }

        if (total <= result->options.max_output_bytes || biggest == NULL
            || biggest->value.len <= PREVIEW_FRAMING_BYTES)
        {
            return;
        }

        replace_by_preview(result, biggest,
                           (mce_json_t){mce_buf_str(&biggest->value)});
    }
}
