/* The console's state, shared by its loop, its traffic and its screen. */

#ifndef MCE_CONSOLE_H
#define MCE_CONSOLE_H

#include "tui/panel.h"

#define MCE_VIEW_COUNT   7
#define MCE_MAX_BINDINGS 40

typedef struct {
    const mce_paths_t *paths;
    mce_panel_t *views[MCE_VIEW_COUNT];
    size_t view;
    mce_panel_t *top; /* the view, or the last panel opened over it */
    bool filtering;
    bool pasting;
    bool quitting;

    mce_pager_t notice;
    int64_t notice_until_ms;

    mce_client_t client;
    mce_err_t offline; /* why there is no connection */
    mce_fetch_t heartbeat;
    int64_t heard_ms; /* when the helper last said anything, or was dialled */
    bool healthy;
    int64_t approvals;
} mce_console_t;

/* console.c */

/* Takes over the terminal until the user quits. */
int mce_console_run(const mce_paths_t *paths, mce_err_t *err);

/* Carries out what the top panel returned. */
void mce_console_apply(mce_console_t *console, mce_effect_t effect);

/* Shows a line until the next key press, or for a while. */
void mce_console_notify(mce_console_t *console, mce_tone_t tone,
                        mce_str_t text);

/* traffic.c: all that passes to and from the helper.  None of it waits. */

/* Once a second: dials again if need be, and asks for the status. */
void mce_traffic_tick(mce_console_t *console);

/* Sends the requests that are due. */
void mce_traffic_fetch(mce_console_t *console);

/* Sends the panel's own request. */
void mce_traffic_send(mce_console_t *console, mce_panel_t *panel);

/* When poll() has reported on the socket. */
void mce_traffic_serve(mce_console_t *console);

/* keymap.c */

/* Those that work here and now, the panel's own first; gives their number. */
size_t mce_keymap_collect(const mce_console_t *console,
                          const mce_binding_t *bindings[MCE_MAX_BINDINGS]);

/* A page that lists them; NULL for want of memory. */
mce_panel_t *mce_keymap_help(const mce_console_t *console);

/* screen.c */

/* Lays out and draws one frame. */
void mce_screen_show(mce_console_t *console);

#endif /* MCE_CONSOLE_H */
