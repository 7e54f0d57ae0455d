#include "tui/panel.h"

#include <stdlib.h>

#define ARENA_MAX_BYTES (16 << 20)
#define TITLE_MAX_BYTES (128 * 1024)

mce_panel_t *
mce_panel_open(const mce_panel_ops_t *ops, const mce_paths_t *paths,
               mce_json_t subject)
{
    mce_panel_t *panel = calloc(1, MCE_MAX(ops->size, sizeof(*panel)));
    mce_auto_buf mce_buf_t text = MCE_BUF(TITLE_MAX_BYTES);

    if (panel == NULL) {
        return NULL;
    }

    mce_value_append(&text, subject);

    panel->ops = ops;
    panel->paths = paths;
    panel->arena = MCE_ARENA_SECRET(ARENA_MAX_BYTES);
    panel->subject = mce_arena_copy(&panel->arena, mce_buf_str(&text));
    panel->filter = MCE_FIELD;
    panel->load.due = true;
    mce_tui_table_init(&panel->table, ops->listing);
    mce_pager_init(&panel->pager);

    if (ops->open != NULL) {
        ops->open(panel);
    }

    return panel;
}

void
mce_panel_close(mce_panel_t *panel)
{
    if (panel->ops->close != NULL) {
        panel->ops->close(panel);
    }

    mce_tui_table_free(&panel->table);
    mce_pager_clear(&panel->pager);
    mce_buf_free(&panel->filter.text);
    mce_buf_free(&panel->request);
    mce_arena_free(&panel->arena);
    free(panel);
}

mce_json_t
mce_panel_cell(const mce_panel_t *panel, const char *key)
{
    return mce_json_get(mce_tui_table_selected(&panel->table), key);
}

mce_effect_t
mce_panel_push(const mce_panel_t *panel, const mce_panel_ops_t *ops,
               const char *key)
{
    return mce_push(
        mce_panel_open(ops, panel->paths, mce_panel_cell(panel, key)));
}

/* A list that was asked for one id stands for its one row. */
static mce_json_t
one_row(mce_json_t answer)
{
    return mce_json_type(answer) == MCE_JSON_ARRAY ? mce_json_first(answer)
                                                   : answer;
}

static void
describe(mce_panel_t *panel, mce_json_t row)
{
    mce_document_t *document = mce_pager_clear(&panel->pager);

    if (panel->ops->describe != NULL) {
        panel->ops->describe(panel, row);

    } else if (panel->ops->report != NULL && !mce_json_is_unset(row)) {
        panel->ops->report(document, row);
    }
}

void
mce_panel_update(mce_panel_t *panel, mce_json_t answer)
{
    const mce_panel_ops_t *ops = panel->ops;

    panel->loaded = true;
    panel->cut =
        ops->listing != NULL && mce_listing_is_cut(ops->listing, answer);
    panel->fault.message[0] = '\0';
    panel->detail.due = true;

    if (ops->update != NULL) {
        ops->update(panel, answer);

    } else if (ops->listing == NULL) {
        describe(panel, one_row(answer));

    } else if (!mce_tui_table_replace(&panel->table, answer)) {
        mce_err_set(&panel->fault, MCE_E_LIMIT, "not all rows fit in memory");
    }
}

void
mce_panel_detail(mce_panel_t *panel, mce_json_t answer)
{
    mce_json_t row = one_row(answer);

    /* The selection may have moved on while the helper was asked. */
    if (mce_str_is(mce_json_get(row, "id").raw, panel->described)) {
        describe(panel, row);
    }
}

void
mce_panel_follow(mce_panel_t *panel)
{
    const mce_panel_ops_t *ops = panel->ops;

    if (ops->detail_operation != NULL) {
        mce_str_t id = mce_panel_cell(panel, "id").raw;

        if (!mce_str_is(id, panel->described)) {
            mce_str_copy(panel->described, sizeof(panel->described), id);
            describe(panel, (mce_json_t){0});
            panel->detail.due = true;
        }

    } else if (ops->detail_title != NULL) {
        describe(panel, mce_tui_table_selected(&panel->table));
    }
}

void
mce_panel_filter(mce_panel_t *panel)
{
    if (panel->ops->filter != NULL) {
        panel->ops->filter(panel);

    } else {
        mce_tui_table_filter(&panel->table, mce_buf_str(&panel->filter.text));
    }
}

mce_effect_t
mce_panel_act(mce_panel_t *panel, mce_action_t action)
{
    const mce_panel_ops_t *ops = panel->ops;
    mce_effect_t effect =
        ops->act != NULL ? ops->act(panel, action) : MCE_EFFECT(UNHANDLED);

    if (effect.kind != MCE_EFFECT_UNHANDLED) {
        return effect;
    }

    bool moved = ops->listing != NULL ? mce_tui_table_act(&panel->table, action)
                                      : mce_pager_act(&panel->pager, action);

    return moved ? MCE_EFFECT(REDRAW) : effect;
}

static int
table_height(const mce_panel_t *panel)
{
    int height = panel->canvas.height;
    bool split =
        panel->ops->detail_title != NULL && panel->table.shown_count > 0;

    return split ? height - height * 2 / 5 : height;
}

void
mce_panel_place(mce_panel_t *panel, mce_canvas_t canvas)
{
    panel->canvas = canvas;

    if (panel->ops->place != NULL) {
        panel->ops->place(panel, canvas);
        return;
    }

    int y = panel->ops->listing != NULL ? table_height(panel) : 0;
    mce_canvas_t upper = mce_canvas_part(canvas, 0, 0, canvas.width, y);
    mce_canvas_t lower =
        mce_canvas_part(canvas, 0, y, canvas.width, canvas.height);

    mce_tui_table_place(&panel->table, mce_canvas_inside(upper));
    mce_pager_place(&panel->pager, mce_canvas_inside(lower));
}

static void
append_title(mce_buf_t *title, const mce_panel_t *panel)
{
    const char *dot = mce_glyph("·", "-");

    mce_buf_puts(title, panel->ops->title);

    if (panel->subject.len > 0) {
        mce_buf_printf(title, " %s %s", dot, panel->subject.data);
    }

    if (panel->ops->listing != NULL && panel->cut) {
        mce_buf_printf(title, " %s stops at the %zu %s", dot,
                       panel->table.row_count, panel->ops->listing->first);
    }

    if (panel->filter.text.len > 0) {
        mce_buf_printf(title, " %s /%s", dot, panel->filter.text.data);
    }

    if (panel->note != NULL) {
        mce_buf_printf(title, " %s %s", dot, panel->note);
    }
}

/* What stands in for contents that are not there. */
static void
draw_absence(const mce_panel_t *panel, mce_canvas_t canvas, const char *what,
             const char *advice)
{
    int y = (canvas.height - 1) / 2;

    if (panel->fault.message[0] != '\0') {
        what = "This could not be loaded.";
        advice = NULL;

    } else if (!panel->loaded) {
        what = panel->load.tag != 0 ? "Loading..." : "Waiting for the helper.";
        advice = NULL;
    }

    mce_canvas_centre(canvas, y - 1, MCE_TONE_STRONG, mce_str(what));
    mce_canvas_centre(canvas, y + 1, MCE_TONE_DIM, mce_str(advice));
}

void
mce_panel_draw_table(const mce_panel_t *panel, mce_canvas_t box)
{
    const mce_tui_table_t *table = &panel->table;
    mce_auto_buf mce_buf_t text = MCE_BUF(TITLE_MAX_BYTES);

    append_title(&text, panel);
    mce_canvas_box(box, MCE_TONE_DIM, mce_buf_str(&text));

    if (table->shown_count > 0) {
        mce_tui_table_draw(table);
        mce_buf_truncate(&text, 0);
        mce_buf_printf(&text, " %zu of %zu ", table->selected + 1,
                       table->shown_count);
        mce_canvas_right(box, box.width - 2, box.height - 1, MCE_TONE_DIM,
                         mce_buf_str(&text));

    } else if (panel->filter.text.len > 0) {
        draw_absence(panel, table->canvas, "Nothing matches.",
                     "Esc clears the filter.");

    } else {
        draw_absence(panel, table->canvas, table->listing->empty,
                     panel->ops->advice);
    }
}

void
mce_panel_draw(const mce_panel_t *panel)
{
    const mce_panel_ops_t *ops = panel->ops;
    mce_canvas_t canvas = panel->canvas;
    mce_auto_buf mce_buf_t title = MCE_BUF(TITLE_MAX_BYTES);

    if (ops->draw != NULL) {
        ops->draw(panel);

    } else if (ops->listing == NULL) {
        append_title(&title, panel);
        mce_pager_draw_boxed(&panel->pager, mce_buf_str(&title));

        if (panel->pager.line_count == 0) {
            draw_absence(panel, panel->pager.canvas, "It is gone.",
                         "Esc goes back.");
        }

    } else {
        int y = table_height(panel);

        mce_panel_draw_table(panel,
                             mce_canvas_part(canvas, 0, 0, canvas.width, y));

        if (y < canvas.height) {
            mce_pager_draw_boxed(&panel->pager, mce_str(ops->detail_title));
        }
    }
}
