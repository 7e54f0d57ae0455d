/*
 * "mce compile --llm-enhance": a language model describes the functions whose
 * own text is thin.  Its answers are kept in one file for each server.
 *
 * "plain" is a catalog that was compiled without texts.  An answer is used for
 * as long as its function reads the same there, so one that a vendor has since
 * changed or documented goes back to the vendor's words.
 */

#ifndef MCE_ENHANCE_H
#define MCE_ENHANCE_H

#include "base/buf.h"
#include "catalog/catalog.h"
#include "config/settings.h"

#define MCE_ENHANCE_MAX_BYTES (32 << 20) /* of the file, and so of "texts" */

typedef struct {
    const mce_catalog_t *plain;
    const mce_settings_t *settings;
    const char *cache_path; /* its folder must exist */
    const char *module;     /* for the line of progress on a terminal */
} mce_enhance_t;

/*
 * Asks about each thin function that has no answer yet, and blocks meanwhile.
 * A failure is worth a warning, no more: the answers so far are saved, and
 * "count" is right.
 */
int mce_enhance_ask(const mce_enhance_t *job, mce_err_t *err);

/*
 * Appends the "texts" of compiler/core/input.h, to compile again with, or
 * nothing if no saved answer applies.  Needs no model.  A missing file is no
 * error; a damaged one, or one of a later version, is, and stays untouched.
 */
int mce_enhance_texts(mce_buf_t *texts, const mce_catalog_t *plain,
                      const char *cache_path, mce_err_t *err);

#endif /* MCE_ENHANCE_H */
