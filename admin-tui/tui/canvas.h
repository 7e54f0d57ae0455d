/* Drawing inside a rectangle.  Nothing leaves it, and all text is inert. */

#ifndef MCE_CANVAS_H
#define MCE_CANVAS_H

#include "tui/terminal.h"

/* The first in a UTF-8 locale, and otherwise the second. */
const char *mce_glyph(const char *utf8, const char *ascii);

/* In the canvas's own coordinates, and cut to it. */
mce_canvas_t mce_canvas_part(mce_canvas_t canvas, int x, int y, int width,
                             int height);

/* One line, with an ellipsis if it is cut.  These return the x after it. */
int mce_canvas_text(mce_canvas_t canvas, int x, int y, mce_tone_t tone,
                    mce_str_t text);
int mce_canvas_printf(mce_canvas_t canvas, int x, int y, mce_tone_t tone,
                      const char *fmt, ...) MCE_PRINTF(5, 6);

/* Text that ends at "end_x"; it returns the x before it. */
int mce_canvas_right(mce_canvas_t canvas, int end_x, int y, mce_tone_t tone,
                     mce_str_t text);
void mce_canvas_centre(mce_canvas_t canvas, int y, mce_tone_t tone,
                       mce_str_t text);

/* With a glyph one column wide. */
void mce_canvas_fill(mce_canvas_t canvas, mce_tone_t tone, const char *glyph);

/* Blanks the canvas, and draws a border with a title on its edge. */
void mce_canvas_box(mce_canvas_t canvas, mce_tone_t border, mce_str_t title);

/* What a box leaves for its contents. */
mce_canvas_t mce_canvas_inside(mce_canvas_t box);

#endif /* MCE_CANVAS_H */
