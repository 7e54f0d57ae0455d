#include "net/sse.h"

bool
mce_sse_feed(mce_sse_t *sse, mce_str_t bytes, mce_sse_event_pt event,
             void *context)
{
    for (;;) {
        size_t end = mce_str_find_char(bytes, '\n');

        mce_buf_append(&sse->line, mce_str_slice(bytes, 0, end));

        if (end == MCE_NOT_FOUND || sse->line.failed || sse->data.failed) {
            return !sse->line.failed && !sse->data.failed;
        }

        mce_str_t line = mce_buf_str(&sse->line);

        if (mce_str_starts(line, "data:")) {
            mce_buf_append(&sse->data, mce_str_slice(line, 5, line.len));
            mce_buf_putc(&sse->data, '\n');

        } else if (mce_str_starts(line, "id:")) {
            mce_buf_truncate(&sse->id, 0);
            mce_buf_append(&sse->id,
                           mce_str_trim(mce_str_slice(line, 3, line.len)));

        } else if (mce_str_starts(line, "retry:")) {
            (void) mce_str_to_int(
                mce_str_trim(mce_str_slice(line, 6, line.len)), &sse->retry_ms);

        } else if (mce_str_trim(line).len == 0 && sse->data.len > 0) {
            event(context, mce_str_trim(mce_buf_str(&sse->data)));
            mce_buf_truncate(&sse->data, 0);
        }

        mce_buf_truncate(&sse->line, 0);
        bytes = mce_str_slice(bytes, end + 1, bytes.len);
    }
}
