/* get_execution: a caller asks after one of its executions, or after all. */

#ifndef MCE_INQUIRY_H
#define MCE_INQUIRY_H

#include "helper/execution/execution.h"

typedef struct mce_inquiry_s mce_inquiry_t;

/* All of it is copied. */
typedef struct {
    const mce_caller_t *caller;
    mce_str_t id; /* empty for a list */
    int64_t wait_seconds;
    bool cancel;
    int64_t first_write; /* of the page; 0 for no page */
} mce_question_t;

/*
 * NULL for want of memory.  Otherwise the handler's "finished" follows, from
 * the loop, with the result object and these members more: "started_ms",
 * "updated_ms", "write_count", and with a page "writes" and "next_cursor".
 */
mce_inquiry_t *mce_inquiry_start(mce_executions_t *executions,
                                 const mce_question_t *question,
                                 const mce_execution_handler_t *handler,
                                 void *data);

/* No callback follows. */
void mce_inquiry_cancel(mce_inquiry_t *inquiry);

#endif /* MCE_INQUIRY_H */
