/* One of the operator's files while it is being changed.  Private to folder/.
 */

#ifndef MCE_DRAFT_H
#define MCE_DRAFT_H

#include "common/encode.h"

#define mce_auto_draft __attribute__((cleanup(mce_draft_free)))

typedef struct {
    const char *path;
    mce_buf_t text; /* normalized; it ends with LF unless it is empty */
    char digest[MCE_HASH_TEXT_SIZE]; /* of the file as it was found */

    /* How it was saved, and so will be again. */
    enum {
        MCE_UTF8,
        MCE_UTF16_LITTLE,
        MCE_UTF16_BIG
    } encoding;
    bool has_mark;
    bool has_crlf;
} mce_draft_t;

/* A missing file is an empty one.  Free the draft whether or not this fails. */
int mce_draft_open(mce_draft_t *draft, const char *path, mce_err_t *err);

/* Replaces the bytes [start, end) of the text. */
void mce_draft_splice(mce_draft_t *draft, size_t start, size_t end,
                      const mce_buf_t *with);

/* MCE_E_CONFLICT if an editor, which takes no lock, has changed the file. */
int mce_draft_save(const mce_draft_t *draft, unsigned mode, mce_err_t *err);

void mce_draft_free(mce_draft_t *draft);

#endif /* MCE_DRAFT_H */
