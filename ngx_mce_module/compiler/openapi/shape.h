/*
 * What a path parameter's "pattern" says of its segments.  A shape is a glob,
 * or several separated by "|", in which "{}" stands for one segment and "*"
 * for one or more: "^projects/[^/]+$" gives "projects/{}".
 */

#ifndef MCE_SHAPE_H
#define MCE_SHAPE_H

#include "base/arena.h"

/*
 * Empty if the pattern is too intricate or allows an empty segment; and with
 * "only_slashed", if a value without a slash could fit it.
 */
mce_str_t mce_shape_from_pattern(mce_str_t pattern, bool only_slashed,
                                 mce_arena_t *arena);

#endif /* MCE_SHAPE_H */
