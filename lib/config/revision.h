/* One of the operator's files while it is changed.  Private to config/. */

#ifndef MCE_REVISION_H
#define MCE_REVISION_H

#include "base/encode.h"

#define mce_auto_revision __attribute__((cleanup(mce_revision_free)))

typedef struct {
    const char *path;
    mce_buf_t text; /* normalized; it ends with LF unless it is empty */
    char digest[MCE_HASH_TEXT_SIZE]; /* of the file as it was found */

    /* How it was saved, and so will be again. */
    const char *utf16; /* as mce_text_utf16_of() gives it */
    bool has_mark;
    bool has_crlf;
} mce_revision_t;

/* A missing file is an empty one.  Free the revision even if this fails. */
int mce_revision_open(mce_revision_t *revision, const char *path,
                      mce_err_t *err);

/* Replaces the bytes [start, end) of the text. */
void mce_revision_splice(mce_revision_t *revision, size_t start, size_t end,
                         const mce_buf_t *with);

/* MCE_E_CONFLICT if an editor, which takes no lock, has changed the file. */
int mce_revision_save(const mce_revision_t *revision, unsigned mode,
                      mce_err_t *err);

void mce_revision_free(mce_revision_t *revision);

#endif /* MCE_REVISION_H */
