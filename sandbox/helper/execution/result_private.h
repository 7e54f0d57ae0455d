/* Between result.c, which gathers, and result_write.c. */

#ifndef MCE_RESULT_PRIVATE_H
#define MCE_RESULT_PRIVATE_H

#include "helper/execution/result.h"

#define MAX_ERROR_BYTES   8192
#define MAX_WARNING_BYTES 1024
#define MAX_WARNINGS      20

#define TOO_BIG "over MCE_MAX_OUTPUT_SIZE_BYTES (%zu)"

typedef struct {
    bool failed;
    bool unchecked; /* "value" is still as the sandbox sent it */
    mce_code_t code;
    mce_buf_t value;

    /* Of a value that is too big to return. */
    size_t size_bytes;
    mce_buf_t preview; /* members of an object */
    char id[MCE_ID_TEXT_SIZE];
    mce_buf_t not_stored; /* why */

    mce_buf_t error;
    mce_buf_t calls;
    mce_buf_t warnings; /* JSON strings, with commas between them */
    mce_prints_t prints;
} entry_t;

struct mce_result_s {
    mce_result_options_t options;

    size_t warning_count;
    size_t dropped_warnings;
    uint64_t warning_hashes[MAX_WARNINGS];

    const entry_t *culprit; /* the entry that explains a failure */
    size_t ended;
    size_t count;
    entry_t entries[];
};

static inline bool
is_list(const mce_result_t *result)
{
    return result->options.list_count > 0;
}

size_t mce_result_count_failures(const mce_result_t *result);

static inline bool
is_too_big(const entry_t *entry)
{
    return entry->size_bytes > 0;
}

/* Turns an entry that has ended into a failure. */
void mce_result_fail_entry(mce_result_t *result, entry_t *entry,
                           mce_code_t code, mce_str_t error);

#endif /* MCE_RESULT_PRIVATE_H */
