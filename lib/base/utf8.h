/* UTF-8, strictly: no overlong forms, surrogates or values past U+10FFFF. */

#ifndef MCE_UTF8_H
#define MCE_UTF8_H

#include "base/buf.h"

#define MCE_UTF8_REPLACEMENT 0xfffd

/* The length of the first character, or 0 if it is malformed or missing. */
size_t mce_utf8_decode(mce_str_t s, uint32_t *code_point);

/* Takes the first character off; a malformed byte counts as U+FFFD. */
uint32_t mce_utf8_take(mce_str_t *text);

/* Writes one to four bytes.  A value that is no character becomes U+FFFD. */
size_t mce_utf8_encode(char out[4], uint32_t code_point);
void mce_utf8_append(mce_buf_t *out, uint32_t code_point);

/*
 * Reads "\uXXXX" at the start, or the two that make a surrogate pair.  Gives
 * the length: 0 if there is none.  A lone surrogate is read as it is.
 */
size_t mce_utf16_unescape(mce_str_t s, uint32_t *code_point);

/* The offset of the first malformed byte, or MCE_NOT_FOUND. */
size_t mce_utf8_find_invalid(mce_str_t s);

mce_str_t mce_utf8_tail(mce_str_t s, size_t max_bytes);

#endif /* MCE_UTF8_H */
