/*
 * Finds known secrets in text and masks them: as they are, in Base64 or
 * Base64url at any alignment, in UTF-16, and with any of their characters
 * under up to three layers of percent, JSON or HTML escapes.
 */

#ifndef MCE_SCRUB_H
#define MCE_SCRUB_H

#include "helper/vault/mask.h"

/* Masking anything shorter wherever it stands would garble ordinary text. */
#define MCE_SCRUB_MIN_BYTES 6

#define MCE_SCRUB_RETIRED_MS  (24 * 3600 * 1000)
#define MCE_SCRUB_MAX_RETIRED 256

typedef struct mce_scrubber_s mce_scrubber_t;

/* NULL for want of memory. */
mce_scrubber_t *mce_scrubber_open(void);
void mce_scrubber_close(mce_scrubber_t *scrubber);

/* It also masks all that "shared" knows at the time, which must outlive it. */
void mce_scrubber_extend(mce_scrubber_t *scrubber,
                         const mce_scrubber_t *shared);

/* Keeps a copy.  If it cannot, mce_scrub() fails from then on. */
void mce_scrubber_learn(mce_scrubber_t *scrubber, mce_str_t secret);

/*
 * The same for a secret of any length that is masked only as a whole word
 * after its name: "name: secret", "NAME=secret", {"name": ["secret"]}.
 */
void mce_scrubber_learn_named(mce_scrubber_t *scrubber, mce_str_t name,
                              mce_str_t secret);

/*
 * Retires every secret, to be followed by learning those still in use.  The
 * others are masked for a while longer, and then wiped.
 */
void mce_scrubber_retire(mce_scrubber_t *scrubber, int64_t now_ms);

/*
 * Leaves clean "text" alone.  Otherwise, points it at a masked copy in "copy",
 * which must be empty.  False, with "text" empty, if that could not be made.
 */
bool mce_scrub(const mce_scrubber_t *scrubber, mce_str_t *text,
               mce_buf_t *copy);

/* A text that is scrubbed in steps.  Prepare "masker", and zero the rest. */
typedef struct {
    mce_masker_t masker;
    size_t at;
    size_t shared_end; /* of the shared secrets found so far */
} mce_scrubbing_t;

/*
 * Masks the secrets that start in the next "bytes", wherever they end.  True
 * once the whole text is searched.
 */
bool mce_scrub_step(const mce_scrubber_t *scrubber, mce_scrubbing_t *scrubbing,
                    size_t bytes);

/* Gives the text or its copy, after the last step; fails as mce_scrub(). */
bool mce_scrub_end(const mce_scrubber_t *scrubber, mce_scrubbing_t *scrubbing,
                   mce_str_t *clean);

/* Where the first secret that starts in [from, to) does, or MCE_NOT_FOUND. */
size_t mce_scrub_find(const mce_scrubber_t *scrubber, mce_str_t text,
                      size_t from, size_t to);

/* Appends the masked text; a failure shows in the buffer. */
void mce_scrub_append(mce_buf_t *out, const mce_scrubber_t *scrubber,
                      mce_str_t text);

#endif /* MCE_SCRUB_H */
