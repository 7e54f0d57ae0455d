#include "helper/execution/prints.h"

#include <inttypes.h>

#include "base/utf8.h"

#define GAP_FORMAT                                                             \
    "\n[... %" PRIu64 " bytes left out: MCE_MAX_PRINT_SIZE_BYTES ...]\n"
#define GAP_MAX_BYTES (sizeof(GAP_FORMAT) + 20)

void
mce_prints_init(mce_prints_t *prints, size_t max_bytes)
{
    *prints = (mce_prints_t){
        .head = MCE_BUF(max_bytes),
        .tail = MCE_BUF(2 * max_bytes),
        .max_bytes = max_bytes,
    };
}

void
mce_prints_free(mce_prints_t *prints)
{
    mce_buf_free(&prints->head);
    mce_buf_free(&prints->tail);
    prints->total_bytes = 0;
}

/*
 * The two ends are kept apart, and overlap while the text is short.  The tail
 * may grow to twice its size, so that it is seldom moved.
 */
void
mce_prints_append(mce_prints_t *prints, mce_str_t text)
{
    size_t max = prints->max_bytes;
    mce_buf_t *tail = &prints->tail;

    prints->total_bytes += text.len;
    mce_buf_append(&prints->head,
                   mce_str_slice(text, 0, max - prints->head.len));

    text = mce_str_slice(text, text.len - MCE_MIN(text.len, max), text.len);

    if (text.len > 2 * max - tail->len) {
        mce_buf_consume(tail, tail->len + text.len - max);
    }

    mce_buf_append(tail, text);
}

void
mce_prints_skip(mce_prints_t *prints, uint32_t bytes)
{
    prints->total_bytes += bytes;
}

void
mce_prints_write(mce_buf_t *out, const mce_prints_t *prints, size_t max_bytes)
{
    size_t max = MCE_MIN(max_bytes, prints->max_bytes);

    if (prints->total_bytes <= max) {
        mce_buf_append(out, mce_buf_str(&prints->head));
        return;
    }

    /* Under a tiny limit, the gap's line would leave room for nothing else. */
    size_t kept = max >= 2 * GAP_MAX_BYTES ? max - GAP_MAX_BYTES : max;
    mce_str_t head = mce_utf8_head(mce_buf_str(&prints->head), kept / 2);
    mce_str_t tail = mce_utf8_tail(mce_buf_str(&prints->tail), kept / 2);

    mce_buf_append(out, head);
    mce_buf_printf(out, GAP_FORMAT, prints->total_bytes - head.len - tail.len);
    mce_buf_append(out, tail);
}
