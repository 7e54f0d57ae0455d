/*
 * The result object, as it is gathered.  It has one entry for a script, or one
 * for each item of a params_list; the entries share the limits.
 */

#ifndef MCE_RESULT_H
#define MCE_RESULT_H

#include "base/encode.h"
#include "base/json.h"
#include "helper/execution/prints.h"

#define MCE_RESULT_MAX_BYTES (1024 * 1024 * 1024)

typedef struct {
    size_t max_output_bytes;
    size_t max_print_bytes;
    size_t max_stored_bytes; /* of all entries together */
    size_t list_count;       /* 0 without a params_list */
} mce_result_options_t;

typedef struct mce_result_s mce_result_t;

/* What the execution knows, and the entries do not. */
typedef struct {
    const char *execution_id;
    const char *cache_id; /* "" if the script is not cached */
    int64_t time_ms;
    mce_str_t calls;   /* a JSON list; empty if nothing ran */
    mce_str_t advice;  /* lines for the error, or else warnings */
    mce_str_t members; /* more of the object's, as JSON */
} mce_result_facts_t;

/* NULL for want of memory. */
mce_result_t *mce_result_open(const mce_result_options_t *options);
void mce_result_close(mce_result_t *result);

/* As mce_json_parse(), but leaving levels for the reply around the value. */
int mce_result_parse_value(mce_str_t text, mce_json_t *value, mce_err_t *err);

/* These apply to the first entry that has not ended, and there must be one. */
void mce_result_print(mce_result_t *result, uint32_t skipped_bytes,
                      mce_str_t text);
void mce_result_warn(mce_result_t *result, mce_str_t text);
void mce_result_set_calls(mce_result_t *result, mce_str_t calls);
void mce_result_succeed(mce_result_t *result, mce_json_t value);

/* For a long value that is not yet checked.  It takes the buffer's contents. */
void mce_result_succeed_with_text(mce_result_t *result, mce_buf_t *text);

void mce_result_fail(mce_result_t *result, mce_code_t code, mce_str_t error);

/* After a failure: the remaining entries say that they did not run. */
void mce_result_skip_rest(mce_result_t *result);

/* Fails that entry and skips the rest; this is then the error of the whole. */
void mce_result_abort(mce_result_t *result, const mce_err_t *why);

/* Its stored values are not to push out this many bytes of its files. */
void mce_result_leave_space(mce_result_t *result, size_t bytes);

bool mce_result_is_complete(const mce_result_t *result);
bool mce_result_has_success(const mce_result_t *result);

/* Everything printed so far, by all entries. */
void mce_result_write_prints(mce_buf_t *out, const mce_result_t *result);

/*
 * Values that are too big to return are stored, in these steps.  First the
 * biggest are replaced by previews until the rest fit, which takes time in
 * proportion to mce_result_value_bytes() and may be done on a thread.
 */
size_t mce_result_value_bytes(const mce_result_t *result);
void mce_result_fit_values(mce_result_t *result);

/* Then each is stored under its id, until this gives false. */
bool mce_result_next_value(mce_result_t *result, const char **id,
                           mce_str_t *json);
void mce_result_value_stored(mce_result_t *result, const mce_err_t *failure);

/* These need a complete result, whose values have been through those steps. */
const char *mce_result_verdict(const mce_result_t *result);
mce_str_t mce_result_error(const mce_result_t *result);
void mce_result_write(mce_buf_t *out, const mce_result_t *result,
                      const mce_result_facts_t *facts);

/* The result object of a request that never became an execution. */
void mce_result_write_refusal(mce_buf_t *out, const mce_err_t *why);

/* Appends the text, or its two ends in about "max_bytes". */
void mce_result_append_ends(mce_buf_t *out, mce_str_t text, size_t max_bytes);

#endif /* MCE_RESULT_H */
