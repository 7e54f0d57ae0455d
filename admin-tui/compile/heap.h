/*
 * Fresh pages can be a third of a large compile.  This is advice to malloc()
 * and the kernel, for a process that ends soon, and nothing fails without it.
 */

#ifndef MCE_HEAP_H
#define MCE_HEAP_H

#include <stddef.h>

/*
 * Asks for one heap for all threads, of huge pages, that keeps what is freed.
 * Comes before any thread is started.
 */
void mce_heap_prepare(void);

/* Has the pages of its first "len" bytes made ready, which takes a while. */
void mce_heap_populate(size_t len);

#endif /* MCE_HEAP_H */
