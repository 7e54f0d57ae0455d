/* The terminal, through curses.  There is one, so its state is static. */

#ifndef MCE_TERMINAL_H
#define MCE_TERMINAL_H

#include "client/display.h"

/* A rectangle of the screen. */
typedef struct {
    int x;
    int y;
    int width;
    int height;
} mce_canvas_t;

/* From here on, a fatal signal too restores the terminal. */
int mce_terminal_open(mce_err_t *err);
void mce_terminal_close(void);

/* Readable when mce_terminal_handle_signal() has work. */
int mce_terminal_signal_fd(void);

/* Resizes or suspends.  False if the signal asks the program to end. */
bool mce_terminal_handle_signal(void);

/* The next key press, or MCE_PRESS_NONE.  It never waits. */
uint32_t mce_terminal_read(void);

/* A frame: the whole screen, blank and without a cursor; then its output. */
mce_canvas_t mce_terminal_begin(void);
void mce_terminal_end(void);

/* The next frame is sent whole, for a screen that something else wrote on. */
void mce_terminal_repaint(void);

/* Text from mce_display_append() that fits there; see canvas.h. */
void mce_terminal_put(int x, int y, mce_tone_t tone, mce_str_t text);

/* Dims what is drawn there, as the background of a dialog. */
void mce_terminal_fade(mce_canvas_t canvas);

void mce_terminal_place_cursor(int x, int y);

#endif /* MCE_TERMINAL_H */
