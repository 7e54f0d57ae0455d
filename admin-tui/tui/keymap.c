/* The keys that are the same everywhere, and the help that lists all keys. */

#include "tui/console.h"

#define QUIET MCE_BIND_HELP_ONLY

static const mce_binding_t filter_bindings[] = {
    {{MCE_PRESS_ENTER}, MCE_DO_OPEN, "keep", 0},
    {{MCE_PRESS_ESCAPE}, MCE_DO_BACK, "clear", 0},
    {{MCE_PRESS_UP}, MCE_DO_UP, "up", QUIET},
    {{MCE_PRESS_DOWN}, MCE_DO_DOWN, "down", QUIET},
    {{0}, 0, NULL, 0},
};

static const mce_binding_t table_bindings[] = {
    {{'/'}, MCE_DO_FILTER, "filter", 0},
    {{'s'}, MCE_DO_SORT, "sort by the next column", QUIET | MCE_BIND_ROW},
    {{'S'}, MCE_DO_REVERSE, "reverse the order", QUIET | MCE_BIND_ROW},
    {{0}, 0, NULL, 0},
};

static const mce_binding_t back_bindings[] = {
    {{MCE_PRESS_ESCAPE}, MCE_DO_BACK, "back", 0},
    {{0}, 0, NULL, 0},
};

static const mce_binding_t move_bindings[] = {
    {{MCE_PRESS_DOWN, 'j'}, MCE_DO_DOWN, "down", QUIET},
    {{MCE_PRESS_UP, 'k'}, MCE_DO_UP, "up", QUIET},
    {{MCE_PRESS_PAGE_DOWN, ' '}, MCE_DO_PAGE_DOWN, "a page down", QUIET},
    {{MCE_PRESS_PAGE_UP, 'b'}, MCE_DO_PAGE_UP, "a page up", QUIET},
    {{MCE_PRESS_HOME, 'g'}, MCE_DO_FIRST, "to the top", QUIET},
    {{MCE_PRESS_END, 'G'}, MCE_DO_LAST, "to the end", QUIET},
    {{0}, 0, NULL, 0},
};

static const mce_binding_t help_bindings[] = {
    {{'?'}, MCE_DO_BACK, "back", QUIET},
    {{0}, 0, NULL, 0},
};

static const mce_binding_t global_bindings[] = {
    {{'1', '2', '3', '4', '5', '6', '7'}, MCE_DO_GO_TO_VIEW, "a view", QUIET},
    {{MCE_PRESS_TAB}, MCE_DO_NEXT_VIEW, "the next view", QUIET},
    {{MCE_PRESS_BACK_TAB}, MCE_DO_PREVIOUS_VIEW, "the view before", QUIET},
    {{MCE_PRESS_CTRL('L')}, MCE_DO_REPAINT, "repaint the screen", QUIET},
    {{'?'}, MCE_DO_HELP, "help", 0},
    {{'q'}, MCE_DO_QUIT, "quit", 0},
    {{0}, 0, NULL, 0},
};

static const mce_panel_ops_t help_page = {
    .title = "Keys that work here",
    .bindings = help_bindings,
};

static bool
works(const mce_console_t *console, const mce_binding_t *binding)
{
    const mce_panel_t *panel = console->top;

    return (!(binding->flags & MCE_BIND_ONLINE) || console->client.welcomed)
           && (!(binding->flags & MCE_BIND_ROW) || panel->table.shown_count > 0)
           && (panel->ops->allows == NULL
               || panel->ops->allows(panel, binding->action));
}

size_t
mce_keymap_collect(const mce_console_t *console,
                   const mce_binding_t *bindings[MCE_MAX_BINDINGS])
{
    const mce_panel_t *panel = console->top;
    bool typing = console->filtering || panel->ops->type != NULL;
    bool way_back = panel->parent != NULL || panel->filter.text.len > 0;
    size_t count = 0;

    const mce_binding_t *tables[] = {
        console->filtering ? filter_bindings : panel->ops->bindings,
        !typing && panel->ops->listing != NULL ? table_bindings : NULL,
        !typing && way_back ? back_bindings : NULL,
        !typing ? move_bindings : NULL,
        !typing ? global_bindings : NULL,
    };

    for (size_t i = 0; i < MCE_COUNT(tables); i++) {
        for (const mce_binding_t *b = tables[i]; b && b->hint != NULL; b++) {
            if (works(console, b) && count < MCE_MAX_BINDINGS) {
                bindings[count++] = b;
            }
        }
    }

    return count;
}

static void
add_binding(mce_document_t *document, const mce_binding_t *binding)
{
    mce_auto_buf mce_buf_t keys = MCE_BUF(256);
    bool destructive = binding->flags & MCE_BIND_DESTRUCTIVE;

    for (size_t i = 0; i < MCE_COUNT(binding->presses); i++) {
        if (binding->presses[i] != MCE_PRESS_NONE) {
            mce_press_name(&keys, binding->presses[i]);
            mce_buf_putc(&keys, ' ');
        }
    }

    mce_document_printf(document, destructive ? MCE_TONE_BAD : MCE_TONE_HEADING,
                        "%-16s", mce_buf_str(&keys).data);
    mce_document_printf(document, MCE_TONE_PLAIN, "%s%s\n", binding->hint,
                        destructive ? " (asks first)" : "");
}

mce_panel_t *
mce_keymap_help(const mce_console_t *console)
{
    const mce_binding_t *bindings[MCE_MAX_BINDINGS];
    size_t count = mce_keymap_collect(console, bindings);
    mce_panel_t *page =
        mce_panel_open(&help_page, console->paths, (mce_json_t){0});

    for (size_t i = 0; page != NULL && i < count; i++) {
        if (bindings[i] == move_bindings || bindings[i] == global_bindings) {
            mce_document_add(&page->pager.document, MCE_TONE_PLAIN,
                             i > 0 ? MCE_STR("\n") : MCE_STR_EMPTY);
        }

        add_binding(&page->pager.document, bindings[i]);
    }

    return page;
}
