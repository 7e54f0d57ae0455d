/* Inert text with tones, which a command prints and the console pages. */

#ifndef MCE_DOCUMENT_H
#define MCE_DOCUMENT_H

#include "client/display.h"

/* In "tones": if this line is wrapped, the rest of it goes under this byte. */
#define MCE_DOCUMENT_HANG 0x40

typedef struct {
    mce_buf_t text;  /* "failed" once something was left out */
    mce_buf_t tones; /* an mce_tone_t for each byte of the text */
    bool hang;       /* the next byte gets MCE_DOCUMENT_HANG */
} mce_document_t;

/* clang-format off */
#define MCE_DOCUMENT(max)                                                      \
    ((mce_document_t) { .text = MCE_BUF_SECRET(max), .tones = MCE_BUF(max) })

#define mce_auto_document  __attribute__((cleanup(mce_document_free)))
/* clang-format on */

/* Leaves an empty document that may be used again. */
void mce_document_free(mce_document_t *document);

/* Any text, with its line breaks. */
void mce_document_add(mce_document_t *document, mce_tone_t tone,
                      mce_str_t text);
void mce_document_printf(mce_document_t *document, mce_tone_t tone,
                         const char *fmt, ...) MCE_PRINTF(3, 4);

/* A JSON value as mce_value_append() has it, kept on one line. */
void mce_document_value(mce_document_t *document, mce_tone_t tone,
                        mce_json_t value);

/* These start a new line, unless the document is at the start of one. */

void mce_document_break(mce_document_t *document);

/* After a blank line. */
void mce_document_heading(mce_document_t *document, const char *title);

/* "Label    ", for a value to follow. */
void mce_document_label(mce_document_t *document, const char *label);

/* A label and a value; nothing if the value is unset or empty. */
void mce_document_field(mce_document_t *document, const char *label,
                        mce_tone_t tone, mce_json_t value);

/* Indented, so that no line of it can pass for one of ours. */
void mce_document_block(mce_document_t *document, mce_tone_t tone,
                        mce_str_t text);

/* Highlighted, and "numbered" or else indented. */
void mce_document_python(mce_document_t *document, mce_str_t code,
                         bool numbered);

/* Laid out and highlighted if it is JSON, and otherwise a block. */
void mce_document_json(mce_document_t *document, mce_str_t text);

#endif /* MCE_DOCUMENT_H */
