/*
 * A copy of a text with masks in place of some of its bytes.  JSON stays JSON,
 * and UTF-16 stays UTF-16.
 */

#ifndef MCE_MASK_H
#define MCE_MASK_H

#include "base/buf.h"

/*
 * The tag tells a mask from text that merely says "[REDACTED]".  Stored results
 * hold it, so it must never change.  No escaping alters letters and digits.
 */
#define MCE_MASK_TAG   "mce7f3a9c"
#define MCE_SCRUB_MASK "[REDACTED:" MCE_MASK_TAG "]"

/* At worst, a copy is this many times as long as its text. */
#define MCE_MASK_MAX_GROWTH (sizeof(MCE_SCRUB_MASK) + 2)

/* Set "text" and an empty "copy", and zero the rest. */
typedef struct {
    mce_str_t text;
    mce_buf_t copy;
    bool declared_json; /* so a text that is just a number is JSON too */

    size_t masked_to; /* the copy stands for the text up to here */
    size_t read_to;   /* as JSON */
    bool in_string;
    bool not_json;
} mce_masker_t;

/*
 * Reads at most "bytes" on the way to "start", to learn what stands there.
 * True once it has arrived.
 */
bool mce_mask_seek(mce_masker_t *masker, size_t start, size_t bytes);

/* Masks [start, end), having sought "start".  Spans may overlap. */
void mce_mask_span(mce_masker_t *masker, size_t start, size_t end);

/* The text if nothing was masked, else the whole copy.  Call it once. */
mce_str_t mce_mask_end(mce_masker_t *masker);

#endif /* MCE_MASK_H */
