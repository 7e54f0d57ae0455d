/* The one table: rows of JSON, with selection, scrolling, filter and order. */

#ifndef MCE_TUI_TABLE_H
#define MCE_TUI_TABLE_H

#include "client/listing.h"
#include "tui/binding.h"
#include "tui/canvas.h"

typedef struct {
    const mce_listing_t *listing;
    mce_arena_t arena; /* of the rows */
    mce_json_t *rows;
    size_t row_count;
    int widths[MCE_LISTING_MAX_COLUMNS]; /* that would show every cell whole */

    size_t *shown; /* the rows that pass the filter, in order */
    size_t shown_count;
    size_t selected; /* these two index "shown" */
    size_t top;

    char filter[256];
    size_t sort_column; /* from 1; 0 keeps the order in which rows came */
    bool reversed;
    mce_canvas_t canvas;
} mce_tui_table_t;

void mce_tui_table_init(mce_tui_table_t *table, const mce_listing_t *listing);
void mce_tui_table_free(mce_tui_table_t *table);

/*
 * These copy a JSON array, and give false if it does not fit.  Through all
 * that follows, the selection stays on its row's id while there is one.
 */
bool mce_tui_table_replace(mce_tui_table_t *table, mce_json_t rows);
bool mce_tui_table_append(mce_tui_table_t *table, mce_json_t rows);

/* Shows the rows in which each word is in some cell, in any case. */
void mce_tui_table_filter(mce_tui_table_t *table, mce_str_t words);

/* Moves or sorts; false for any other action. */
bool mce_tui_table_act(mce_tui_table_t *table, mce_action_t action);

/* Absent if no row is shown. */
mce_json_t mce_tui_table_selected(const mce_tui_table_t *table);

/* Gives it a place, and scrolls the selection into sight. */
void mce_tui_table_place(mce_tui_table_t *table, mce_canvas_t canvas);
void mce_tui_table_draw(const mce_tui_table_t *table);

#endif /* MCE_TUI_TABLE_H */
