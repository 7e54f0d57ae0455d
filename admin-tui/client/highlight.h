/* Just enough of Python's and JSON's syntax to colour them. */

#ifndef MCE_HIGHLIGHT_H
#define MCE_HIGHLIGHT_H

#include "client/display.h"

/* The length and tone of the first token of any text that is not empty. */
typedef size_t (*mce_highlight_pt)(mce_str_t text, mce_tone_t *tone);

size_t mce_highlight_python(mce_str_t text, mce_tone_t *tone);
size_t mce_highlight_json(mce_str_t text, mce_tone_t *tone);

#endif /* MCE_HIGHLIGHT_H */
