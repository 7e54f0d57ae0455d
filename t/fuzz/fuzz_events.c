/* A stream of events must read the same whole as in slices. */

#include "net/sse.h"
#include "require.h"

#define MAX_BYTES 256 /* small, so that inputs reach it */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void
on_event(void *out, mce_str_t data)
{
    require(data.len <= MAX_BYTES);
    mce_buf_printf(out, "%zu:", data.len);
    mce_buf_append(out, data);
}

static bool
read_stream(mce_buf_t *out, mce_str_t stream, size_t step)
{
    mce_sse_t sse = {.line = MCE_BUF(MAX_BYTES),
                     .data = MCE_BUF(MAX_BYTES),
                     .id = MCE_BUF(MAX_BYTES)};
    bool fits = true;

    for (size_t at = 0; at < stream.len && fits; at += step) {
        fits = mce_sse_feed(&sse, mce_str_slice(stream, at, at + step),
                            on_event, out);
    }

    mce_buf_free(&sse.line);
    mce_buf_free(&sse.data);
    mce_buf_free(&sse.id);

    return fits;
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    mce_str_t stream = {(const char *) data, size};
    mce_auto_buf mce_buf_t whole = MCE_BUF(size);
    mce_auto_buf mce_buf_t sliced = MCE_BUF(size);

    require(read_stream(&whole, stream, size)
            == read_stream(&sliced, stream, 1 + size % 13));
    require(!whole.failed);
    require(mce_str_eq(mce_buf_str(&whole), mce_buf_str(&sliced)));

    return 0;
}
