/* The text of a result object. */

#include "helper/execution/result_private.h"

/* The least that each entry of a long list may show. */
#define MIN_ERROR_BYTES 256
#define MIN_PRINT_BYTES 256

/* What each entry that printed may show. */
static size_t
print_share(const mce_result_t *result)
{
    size_t max = result->options.max_print_bytes;
    size_t printers = 0;
    uint64_t total = 0;

    for (size_t i = 0; i < result->count; i++) {
        printers += result->entries[i].prints.total_bytes > 0;
        total += result->entries[i].prints.total_bytes;
    }

    return total <= max || printers == 0
               ? max
               : MCE_MAX(max / printers, MIN_PRINT_BYTES);
}

void
mce_result_write_prints(mce_buf_t *out, const mce_result_t *result)
{
    size_t share = print_share(result);

    for (size_t i = 0; i < result->count; i++) {
        mce_prints_write(out, &result->entries[i].prints, share);
    }
}

static void
put_failure(mce_buf_t *out, mce_code_t code, mce_str_t error)
{
    mce_json_put_str(out, "error", error);
    mce_json_put_text(out, "error_type", mce_code_error_type(code));
}

static void
put_calls(mce_buf_t *out, mce_str_t calls)
{
    mce_json_put_raw(out, "calls", calls.len > 0 ? calls : MCE_STR("[]"));
}

static void
put_preview(mce_buf_t *out, const mce_result_t *result, const entry_t *entry)
{
    mce_auto_buf mce_buf_t hint = MCE_BUF(2 * MCE_ERR_MAX_BYTES);

    mce_json_begin_object(out, "data");
    mce_json_put_bool(out, "truncated", true);

    if (entry->not_stored.len > 0) {
        mce_json_put_null(out, "result_id");
        mce_buf_printf(&hint, "Too big to return, and not stored: %s",
                       entry->not_stored.data);

    } else {
        mce_json_put_text(out, "result_id", entry->id);
    }

    if (hint.len == 0 && !is_list(result)) {
        mce_buf_printf(&hint,
                       "The value is " TOO_BIG ", and was stored. Narrow it in "
                       "a new script, without calling the API again: "
                       "from mce import load_result; value = load_result('%s')",
                       result->options.max_output_bytes, entry->id);
    }

    if (hint.len > 0) {
        mce_json_put_str(out, "hint", mce_buf_str(&hint));
    }

    mce_json_put_int(out, "size_bytes", (int64_t) entry->size_bytes);

    if (entry->preview.len > 0) {
        mce_json_put_raw(out, NULL, mce_buf_str(&entry->preview));
    }

    mce_json_end_object(out);
}

static void
put_output(mce_buf_t *out, const mce_result_t *result, const entry_t *entry,
           size_t max_print_bytes)
{
    mce_auto_buf mce_buf_t prints = MCE_BUF(MCE_RESULT_MAX_BYTES);

    if (is_too_big(entry)) {
        put_preview(out, result, entry);

    } else {
        mce_json_put_raw(out, "data", mce_buf_str(&entry->value));
    }

    mce_prints_write(&prints, &entry->prints, max_print_bytes);
    mce_json_put_str(out, "prints", mce_buf_str(&prints));
}

static void
put_entries(mce_buf_t *out, const mce_result_t *result)
{
    size_t failures = mce_result_count_failures(result);
    size_t max_error_bytes =
        MCE_MAX(MAX_ERROR_BYTES / MCE_MAX(failures, 1), MIN_ERROR_BYTES);
    size_t max_print_bytes = print_share(result);

    mce_json_begin_array(out, "results");

    for (size_t i = 0; i < result->count; i++) {
        const entry_t *entry = &result->entries[i];

        mce_json_begin_object(out, NULL);
        mce_json_put_bool(out, "success", !entry->failed);
        put_output(out, result, entry, max_print_bytes);
        put_calls(out, mce_buf_str(&entry->calls));
        mce_json_begin_array(out, "warnings");
        mce_buf_append(out, mce_buf_str(&entry->warnings));
        mce_json_end_array(out);

        if (entry->failed) {
            mce_auto_buf mce_buf_t error = MCE_BUF(2 * MAX_ERROR_BYTES);

            mce_result_append_ends(&error, mce_buf_str(&entry->error),
                                   max_error_bytes);
            put_failure(out, entry->code, mce_buf_str(&error));
        }

        mce_json_end_object(out);
    }

    mce_json_end_array(out);
}

static const entry_t *
find_too_big(const mce_result_t *result, bool stored)
{
    for (size_t i = 0; i < result->count; i++) {
        const entry_t *entry = &result->entries[i];

        if (is_too_big(entry) && stored == (entry->not_stored.len == 0)) {
            return entry;
        }
    }

    return NULL;
}

static void
put_warnings(mce_buf_t *out, const mce_result_t *result, mce_str_t advice)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(2 * MAX_WARNING_BYTES);
    const entry_t *lost = find_too_big(result, false);

    mce_json_begin_array(out, "warnings");

    if (!is_list(result)) {
        mce_buf_append(out, mce_buf_str(&result->entries[0].warnings));

    } else if (find_too_big(result, true) != NULL) {
        mce_buf_printf(&text,
                       "Together the values are " TOO_BIG ", so the biggest "
                       "were stored. Narrow one in a new script: from mce "
                       "import load_result; value = load_result(result_id)",
                       result->options.max_output_bytes);
        mce_json_put_str(out, NULL, mce_buf_str(&text));
    }

    if (lost != NULL) {
        mce_buf_truncate(&text, 0);
        mce_buf_printf(&text, "a value is " TOO_BIG " and was not stored: %s",
                       result->options.max_output_bytes, lost->not_stored.data);
        mce_json_put_str(out, NULL, mce_buf_str(&text));
    }

    if (result->dropped_warnings > 0) {
        mce_buf_truncate(&text, 0);
        mce_buf_printf(&text, "%zu more warnings were left out",
                       result->dropped_warnings);
        mce_json_put_str(out, NULL, mce_buf_str(&text));
    }

    for (mce_str_t line;
         result->culprit == NULL && mce_str_next(&advice, '\n', &line);)
    {
        mce_json_put_str(out, NULL, line);
    }

    mce_json_end_array(out);
}

static void
put_error(mce_buf_t *out, const mce_result_t *result, bool listed,
          mce_str_t advice)
{
    mce_auto_buf mce_buf_t error = MCE_BUF(2 * MAX_ERROR_BYTES);
    const entry_t *culprit = result->culprit;

    if (listed) {
        mce_buf_printf(&error, "%zu of %zu entries failed; results[%td]: ",
                       mce_result_count_failures(result), result->count,
                       culprit - result->entries);
    }

    mce_buf_append(&error, mce_buf_str(&culprit->error));

    if (advice.len > 0) {
        mce_buf_putc(&error, '\n');
        mce_buf_append(&error, mce_str_trim(advice));
    }

    put_failure(out, culprit->code, mce_buf_str(&error));
    mce_json_put_bool(out, "isError", true);
}

void
mce_result_write(mce_buf_t *out, const mce_result_t *result,
                 const mce_result_facts_t *facts)
{
    static const entry_t no_output;
    bool listed = is_list(result) && facts->calls.len > 0;

    mce_json_begin_object(out, NULL);
    mce_json_put_bool(out, "success", result->culprit == NULL);
    mce_json_put_text(out, "status", "done");

    if (result->culprit != NULL) {
        put_error(out, result, listed, facts->advice);
    }

    put_output(out, result, is_list(result) ? &no_output : &result->entries[0],
               result->options.max_print_bytes);

    if (listed) {
        put_entries(out, result);
    }

    mce_json_put_int(out, "execution_time_ms", facts->time_ms);

    if (facts->cache_id[0] != '\0') {
        mce_json_put_text(out, "cache_id", facts->cache_id);

    } else {
        mce_json_put_null(out, "cache_id");
    }

    if (facts->members.len > 0) {
        mce_json_put_raw(out, NULL, facts->members);
    }

    put_calls(out, facts->calls);
    put_warnings(out, result, facts->advice);

    if (facts->execution_id != NULL) {
        mce_json_put_text(out, "execution_id", facts->execution_id);
    }

    mce_json_end_object(out);
}

void
mce_result_write_refusal(mce_buf_t *out, const mce_err_t *why)
{
    mce_result_t *result = mce_result_open(&(mce_result_options_t){0});

    if (result == NULL) {
        out->failed = true;
        return;
    }

    mce_result_abort(result, why);
    mce_result_write(out, result, &(mce_result_facts_t){.cache_id = ""});
    mce_result_close(result);
}
