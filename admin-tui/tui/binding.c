#include "tui/binding.h"

#include "base/utf8.h"

bool
mce_binding_has(const mce_binding_t *binding, uint32_t press)
{
    for (size_t i = 0; i < MCE_COUNT(binding->presses); i++) {
        if (binding->presses[i] == press && press != MCE_PRESS_NONE) {
            return true;
        }
    }

    return false;
}

void
mce_press_name(mce_buf_t *out, uint32_t press)
{
    static const struct {
        uint32_t press;
        const char *name;
    } names[] = {
        {MCE_PRESS_TAB, "Tab"},
        {MCE_PRESS_BACK_TAB, "Shift-Tab"},
        {MCE_PRESS_ENTER, "Enter"},
        {MCE_PRESS_ESCAPE, "Esc"},
        {MCE_PRESS_UP, "Up"},
        {MCE_PRESS_DOWN, "Down"},
        {MCE_PRESS_PAGE_UP, "PgUp"},
        {MCE_PRESS_PAGE_DOWN, "PgDn"},
        {MCE_PRESS_HOME, "Home"},
        {MCE_PRESS_END, "End"},
        {' ', "Space"},
    };

    for (size_t i = 0; i < MCE_COUNT(names); i++) {
        if (names[i].press == press) {
            mce_buf_puts(out, names[i].name);
            return;
        }
    }

    mce_buf_puts(out, press < ' ' ? "Ctrl-" : "");
    mce_utf8_append(out, press < ' ' ? press + 'A' - 1 : press);
}

bool
mce_action_move(mce_action_t action, size_t *position, size_t last, int page)
{
    bool paging = action == MCE_DO_PAGE_UP || action == MCE_DO_PAGE_DOWN;
    size_t step = paging && page > 1 ? (size_t) page : 1;

    switch (action) {
    case MCE_DO_UP:
    case MCE_DO_PAGE_UP:
        *position -= MCE_MIN(*position, step);
        return true;

    case MCE_DO_DOWN:
    case MCE_DO_PAGE_DOWN:
        *position = MCE_MIN(*position + step, last);
        return true;

    case MCE_DO_FIRST:
        *position = 0;
        return true;

    case MCE_DO_LAST:
        *position = last;
        return true;

    default:
        return false;
    }
}
