#include "compile/heap.h"

#include <malloc.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/str.h"

#define STEP_BYTES     (96 << 20)
#define ITEM_MAX_BYTES (32 << 20) /* anything larger is mapped apart */

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23 /* Linux 5.14; before that it is refused */
#endif

static void *start; /* the heap is the process's, and so is this */

void
mce_heap_prepare(void)
{
    /* A thread's own heap would need mprotect(), which the child has lost. */
    mallopt(M_ARENA_MAX, 1);
    mallopt(M_MMAP_THRESHOLD, ITEM_MAX_BYTES);
    mallopt(M_TOP_PAD, STEP_BYTES);
    mallopt(M_TRIM_THRESHOLD, 4 * STEP_BYTES);

    void *block = aligned_alloc((size_t) getpagesize(), ITEM_MAX_BYTES / 2);

    if (block != NULL) {
        madvise(block, STEP_BYTES, MADV_HUGEPAGE);

        /* All but its start goes back, to be handed out from there. */
        start = realloc(block, 1);
    }
}

void
mce_heap_populate(size_t len)
{
    madvise(start, MCE_MIN(len, STEP_BYTES), MADV_POPULATE_WRITE);
}
