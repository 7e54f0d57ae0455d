/* One character of text whose escapes may be of any kind, and nested. */

#ifndef MCE_UNESCAPE_H
#define MCE_UNESCAPE_H

#include "base/str.h"

#define MCE_UNESCAPE_END UINT32_MAX

static inline bool
mce_starts_escape(uint32_t c)
{
    return c == '%' || c == '\\' || c == '&';
}

/*
 * The byte or code point at "*at" once "layers" of percent, JSON and HTML
 * escapes are undone.  It moves "*at" past it.
 */
uint32_t mce_unescape_next(mce_str_t text, size_t *at, int layers);

#endif /* MCE_UNESCAPE_H */
