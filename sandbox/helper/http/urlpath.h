/* The path of a URL, as the servers behind it may come to read it. */

#ifndef MCE_URLPATH_H
#define MCE_URLPATH_H

#include "base/buf.h"

#define MCE_URLPATH_MAX_BYTES (8 << 10)

/* Servers differ, so a rule must hold under each of these. */
typedef enum {
    /* Decoded once, but for "%2F". */
    MCE_READ_EXACT,

    /* Also in lower case, without ";parameters", blanks or empty segments. */
    MCE_READ_LOOSE,

    /* The same once fully decoded, with "%2F" and "\" as slashes. */
    MCE_READ_LOOSEST
} mce_urlpath_reading_t;

void mce_urlpath_read(mce_buf_t *out, mce_str_t path,
                      mce_urlpath_reading_t reading);

/* MCE_E_DENIED for a dot segment, CR, LF or NUL under any reading. */
int mce_urlpath_check(mce_str_t path, mce_err_t *err);

/* If "path" is "base" or lies under it, takes "base" off. */
bool mce_urlpath_strip(mce_str_t *path, mce_str_t base);

/*
 * In both, "{name}" stands for some text within one segment.  In a glob, "*"
 * also stands for any text, slashes included, and "?" for any one byte.
 */
bool mce_urlpath_fits_glob(mce_str_t path, mce_str_t glob);
bool mce_urlpath_fits_template(mce_str_t path, mce_str_t template);

#endif /* MCE_URLPATH_H */
