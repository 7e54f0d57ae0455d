#ifndef MCE_PROSE_H
#define MCE_PROSE_H

#include "base/arena.h"

/*
 * A description's text as a reader wants it, cut to about "max_bytes": without
 * HTML tags, the targets of Markdown links, controls and runs of empty lines.
 * The result may borrow "text".
 */
mce_str_t mce_prose_clean(mce_arena_t *arena, mce_str_t text, size_t max_bytes);

/* The same, on one line. */
mce_str_t mce_prose_line(mce_arena_t *arena, mce_str_t text, size_t max_bytes);

#endif /* MCE_PROSE_H */
