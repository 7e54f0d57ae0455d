/* Text as people save it, and foreign text made safe to show. */

#ifndef MCE_TEXT_H
#define MCE_TEXT_H

#include "base/buf.h"

/*
 * Turns a file's bytes into clean UTF-8, in place: UTF-16 is converted if it
 * has a byte order mark; any such mark goes; CRLF and a lone CR become LF.
 * Another encoding, or a NUL, is MCE_E_VALIDATION: "line N: ...".
 */
int mce_text_normalize(mce_buf_t *text, mce_err_t *err);

/* "UTF-16LE" or "UTF-16BE" if the bytes start with its mark; else NULL. */
const char *mce_text_utf16_of(mce_str_t bytes);

/* From "UTF-8" to one of those two, or back, in place. */
int mce_text_convert(mce_buf_t *text, const char *from, const char *to,
                     mce_err_t *err);

/* The line, from 1, on which the byte at "offset" stands. */
size_t mce_text_line(mce_str_t text, size_t offset);

/* A control (C0, DEL, C1), a line separator or a bidirectional mark. */
bool mce_text_is_control(uint32_t code_point);

/*
 * Appends text that can do nothing to a terminal or a log: controls and
 * malformed bytes are spelled out, as \n, \x1b or \u202e.  With "multiline",
 * LF and tab pass.
 */
void mce_text_append_inert(mce_buf_t *out, mce_str_t text, bool multiline);

#endif /* MCE_TEXT_H */
