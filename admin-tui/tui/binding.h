/* Keys, the actions that they stand for, and the tables that join the two. */

#ifndef MCE_BINDING_H
#define MCE_BINDING_H

#include "base/buf.h"

#define MCE_PRESS_CTRL(letter) ((letter) - 'A' + 1)

/* A key press is a character's code point, or one of these. */
enum {
    MCE_PRESS_NONE = 0,
    MCE_PRESS_TAB = '\t',
    MCE_PRESS_ENTER = '\r',
    MCE_PRESS_ESCAPE = 0x1b,
    MCE_PRESS_BACKSPACE = 0x7f,

    MCE_PRESS_UP = 0x110000,
    MCE_PRESS_DOWN,
    MCE_PRESS_LEFT,
    MCE_PRESS_RIGHT,
    MCE_PRESS_PAGE_UP,
    MCE_PRESS_PAGE_DOWN,
    MCE_PRESS_HOME,
    MCE_PRESS_END,
    MCE_PRESS_DELETE,
    MCE_PRESS_BACK_TAB,
    MCE_PRESS_PASTE_BEGIN,
    MCE_PRESS_PASTE_END
};

typedef enum {
    MCE_DO_UP,
    MCE_DO_DOWN,
    MCE_DO_PAGE_UP,
    MCE_DO_PAGE_DOWN,
    MCE_DO_FIRST,
    MCE_DO_LAST,
    MCE_DO_FILTER,
    MCE_DO_SORT,
    MCE_DO_REVERSE,

    MCE_DO_BACK,
    MCE_DO_HELP,
    MCE_DO_QUIT,
    MCE_DO_REPAINT,
    MCE_DO_GO_TO_VIEW,
    MCE_DO_NEXT_VIEW,
    MCE_DO_PREVIOUS_VIEW,

    MCE_DO_OPEN,
    MCE_DO_ADD,
    MCE_DO_EDIT,
    MCE_DO_REMOVE,
    MCE_DO_REMOVE_ALL,
    MCE_DO_DETAILS,
    MCE_DO_FUNCTIONS,
    MCE_DO_PEOPLE,
    MCE_DO_COMPILE,
    MCE_DO_TEST,
    MCE_DO_ACCEPT,
    MCE_DO_APPROVE,
    MCE_DO_APPROVE_REST,
    MCE_DO_APPROVE_ALL,
    MCE_DO_DENY,
    MCE_DO_DENY_ALL,
    MCE_DO_YES,
    MCE_DO_SCRIPTS
} mce_action_t;

enum {
    MCE_BIND_DESTRUCTIVE = 1 << 0,
    MCE_BIND_HELP_ONLY = 1 << 1, /* not worth a place in the footer */
    MCE_BIND_ROW = 1 << 2,       /* it needs a selected row */
    MCE_BIND_ONLINE = 1 << 3,    /* it needs the helper */
    MCE_BIND_CHANGE = MCE_BIND_ROW | MCE_BIND_ONLINE
};

/* A table of these ends with a zeroed one. */
typedef struct {
    uint32_t presses[7];
    mce_action_t action;
    const char *hint;
    unsigned flags;
} mce_binding_t;

bool mce_binding_has(const mce_binding_t *binding, uint32_t press);

/* "Enter", "Ctrl-L", "x" */
void mce_press_name(mce_buf_t *out, uint32_t press);

/* Where an action leaves a position from 0 to "last"; false if no move. */
bool mce_action_move(mce_action_t action, size_t *position, size_t last,
                     int page);

#endif /* MCE_BINDING_H */
