/* One line of text that is being typed. */

#ifndef MCE_FIELD_H
#define MCE_FIELD_H

#include "tui/canvas.h"

#define MCE_FIELD_MAX_BYTES (64 * 1024)

typedef struct {
    mce_buf_t text; /* UTF-8; "failed" if more was typed than fits */
    size_t cursor;  /* an offset, between characters */
} mce_field_t;

#define MCE_FIELD ((mce_field_t){.text = MCE_BUF_SECRET(MCE_FIELD_MAX_BYTES)})

void mce_field_set(mce_field_t *field, mce_str_t text);

/* False if the key means nothing to a field. */
bool mce_field_press(mce_field_t *field, uint32_t press);

/* It scrolls to keep the cursor, if it is "focused", in sight. */
void mce_field_draw(const mce_field_t *field, mce_canvas_t canvas,
                    mce_tone_t tone, bool hidden, bool focused);

#endif /* MCE_FIELD_H */
