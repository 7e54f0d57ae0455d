/* "Did you mean": the few candidates that are closest to a wrong name. */

#ifndef MCE_NEAREST_H
#define MCE_NEAREST_H

#include "base/buf.h"

#define MCE_NEAREST_MAX 3

/* Start with { .wanted = name }.  It borrows the candidates that it keeps. */
typedef struct {
    mce_str_t wanted;
    size_t count;
    mce_str_t names[MCE_NEAREST_MAX]; /* best first */
    size_t distances[MCE_NEAREST_MAX];
    char hint[MCE_ERR_MAX_BYTES];
} mce_nearest_t;

/*
 * Edits between two names, a swap of neighbours being one, and case ignored;
 * "limit" + 1 if there are more.  Only the first 128 bytes count.
 */
size_t mce_edit_distance(mce_str_t a, mce_str_t b, size_t limit);

/* Keeps the candidate if it is among the closest, and close at all. */
void mce_nearest_offer(mce_nearest_t *nearest, mce_str_t candidate);

/* "; did you mean a, b or c?", or "" if none was kept. */
const char *mce_nearest_hint(mce_nearest_t *nearest);

#endif /* MCE_NEAREST_H */
