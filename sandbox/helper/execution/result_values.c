/* A result's values: checking them, and choosing those that are stored. */

#include "helper/execution/result_private.h"

#include "helper/execution/preview.h"

#define MAX_VALUE_DEPTH   (MCE_JSON_MAX_DEPTH - 16)
#define MAX_PREVIEW_BYTES 4096

/* Beside a preview: the id, the size and the members' names; and the hint. */
#define FRAMING_BYTES 128
#define HINT_BYTES    256

int
mce_result_parse_value(mce_str_t text, mce_json_t *value, mce_err_t *err)
{
    if (mce_json_parse(text, value, err) != MCE_OK) {
        return MCE_ERROR;
    }

    if (mce_json_depth(*value) > MAX_VALUE_DEPTH) {
        return mce_fail(err, MCE_E_LIMIT, "nested over %d deep",
                        MAX_VALUE_DEPTH);
    }

    return MCE_OK;
}

size_t
mce_result_value_bytes(const mce_result_t *result)
{
    size_t total = 0;

    for (size_t i = 0; i < result->ended; i++) {
        total += result->entries[i].value.len;
    }

    return total;
}

/* The script has had its effects, so a value that is lost is no failure. */
static void
drop_over_quota(const mce_result_t *result, entry_t *entry)
{
    mce_buf_printf(&entry->not_stored, "%s over MCE_RESULT_QUOTA_BYTES (%zu)",
                   is_list(result) ? "the values are together" : "it is",
                   result->options.max_stored_bytes);
    mce_buf_free(&entry->value);
}

/* Values wait in memory until the end, so keep no more than can be stored. */
static void
end_with_value(mce_result_t *result, entry_t *entry)
{
    size_t max_bytes = MCE_MAX(result->options.max_stored_bytes,
                               result->options.max_output_bytes);

    if (entry->value.failed) {
        mce_result_fail(result, MCE_E_INTERNAL, MCE_STR("out of memory"));
        return;
    }

    if (entry->value.len > result->options.max_output_bytes
        && mce_result_value_bytes(result) > max_bytes)
    {
        entry->unchecked = false;
        entry->size_bytes = entry->value.len;
        drop_over_quota(result, entry);
    }

    result->ended++;
}

void
mce_result_succeed(mce_result_t *result, mce_json_t value)
{
    entry_t *entry = &result->entries[result->ended];

    mce_json_put_compact(&entry->value, NULL, value);
    end_with_value(result, entry);
}

void
mce_result_succeed_with_text(mce_result_t *result, mce_buf_t *text)
{
    entry_t *entry = &result->entries[result->ended];

    entry->value = *text;
    entry->unchecked = true;
    *text = MCE_BUF(text->max_bytes);
    end_with_value(result, entry);
}

static void
check(mce_result_t *result, entry_t *entry)
{
    mce_auto_buf mce_buf_t text = entry->value;
    mce_json_t value;
    mce_err_t err;

    entry->value = MCE_BUF(MCE_RESULT_MAX_BYTES);

    if (mce_result_parse_value(mce_buf_str(&text), &value, &err) == MCE_OK) {
        mce_json_put_compact(&entry->value, NULL, value);

        if (mce_buf_check(&entry->value, "it", &err) == MCE_OK) {
            return;
        }
    }

    mce_err_prefix(&err, "the script's value");
    mce_result_fail_entry(result, entry, MCE_E_EXECUTION, mce_str(err.message));
}

static void
make_preview(const mce_result_t *result, entry_t *entry)
{
    size_t share = result->options.max_output_bytes / result->count;
    size_t framing = FRAMING_BYTES + (is_list(result) ? 0 : HINT_BYTES);
    size_t bytes = MCE_MIN(share - MCE_MIN(share, framing), MAX_PREVIEW_BYTES);
    size_t half = MCE_MAX(bytes / 2, MCE_PREVIEW_MIN_BYTES);
    mce_json_t value = {mce_buf_str(&entry->value)};

    entry->size_bytes = value.raw.len;
    mce_preview_put_shape(&entry->preview, "shape", value, half);
    mce_preview_put_sample(&entry->preview, "sample", value, half);
}

/* NULL once the values fit, or if no preview would be shorter. */
static entry_t *
find_biggest(mce_result_t *result)
{
    entry_t *biggest = NULL;
    size_t total = 0;

    for (size_t i = 0; i < result->count; i++) {
        entry_t *entry = &result->entries[i];

        if (is_too_big(entry)) {
            total += FRAMING_BYTES + entry->preview.len;
            continue;
        }

        total += entry->value.len;

        if (entry->value.len > (biggest ? biggest->value.len : FRAMING_BYTES)) {
            biggest = entry;
        }
    }

    return total > result->options.max_output_bytes ? biggest : NULL;
}

void
mce_result_fit_values(mce_result_t *result)
{
    size_t left_bytes = result->options.max_stored_bytes;

    for (size_t i = 0; i < result->count; i++) {
        if (result->entries[i].unchecked) {
            check(result, &result->entries[i]);
        }
    }

    /* Past the quota, a value would push an earlier one of this reply out. */
    for (entry_t *entry; (entry = find_biggest(result)) != NULL;) {
        make_preview(result, entry);

        if (entry->size_bytes > left_bytes) {
            drop_over_quota(result, entry);

        } else {
            left_bytes -= entry->size_bytes;
            mce_random_text(entry->id, sizeof(entry->id));
        }
    }
}

static entry_t *
find_unstored(mce_result_t *result)
{
    for (size_t i = 0; i < result->count; i++) {
        entry_t *entry = &result->entries[i];

        if (is_too_big(entry) && entry->value.len > 0) {
            return entry;
        }
    }

    return NULL;
}

bool
mce_result_next_value(mce_result_t *result, const char **id, mce_str_t *json)
{
    const entry_t *entry = find_unstored(result);

    if (entry != NULL) {
        *id = entry->id;
        *json = mce_buf_str(&entry->value);
    }

    return entry != NULL;
}

void
mce_result_value_stored(mce_result_t *result, const mce_err_t *failure)
{
    entry_t *entry = find_unstored(result);

    if (failure != NULL) {
        mce_buf_puts(&entry->not_stored, failure->message);
    }

    mce_buf_free(&entry->value);
}
