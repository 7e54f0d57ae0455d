/* A document, wrapped to a canvas and scrolled. */

#ifndef MCE_PAGER_H
#define MCE_PAGER_H

#include "client/document.h"
#include "tui/binding.h"
#include "tui/canvas.h"

#define MCE_PAGER_MAX_BYTES (1 << 20)

typedef struct {
    size_t start;
    size_t len;
    int indent;
} mce_line_t;

typedef struct {
    mce_document_t document;
    mce_arena_t arena; /* of the lines */
    mce_line_t *lines;
    size_t line_count;
    int wrapped_width; /* 0 if the lines are out of date */
    size_t top;
    mce_canvas_t canvas;
} mce_pager_t;

void mce_pager_init(mce_pager_t *pager);

/* Frees the document, and gives it back empty.  The position stays. */
mce_document_t *mce_pager_clear(mce_pager_t *pager);

/* Returns the number of lines at that width. */
int mce_pager_wrap(mce_pager_t *pager, int width);

void mce_pager_place(mce_pager_t *pager, mce_canvas_t canvas);

/* Scrolls; false for any other action. */
bool mce_pager_act(mce_pager_t *pager, mce_action_t action);

void mce_pager_draw(const mce_pager_t *pager);

/* In a box around its canvas, whose edge says how much more there is. */
void mce_pager_draw_boxed(const mce_pager_t *pager, mce_str_t title);

#endif /* MCE_PAGER_H */
