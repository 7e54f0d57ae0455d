#include "tui/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/utf8.h"

#define ROWS_MAX_BYTES (256 << 20)
#define TEXT_MAX_BYTES (64 * 1024)
#define ID_SIZE        512

/* Measuring more would cost time, and seldom change a width. */
#define MEASURED_ROWS 1000

void
mce_tui_table_init(mce_tui_table_t *table, const mce_listing_t *listing)
{
    *table = (mce_tui_table_t){.listing = listing,
                               .arena = MCE_ARENA(ROWS_MAX_BYTES)};
}

void
mce_tui_table_free(mce_tui_table_t *table)
{
    mce_arena_free(&table->arena);
    free(table->shown);
    mce_tui_table_init(table, table->listing);
}

mce_json_t
mce_tui_table_selected(const mce_tui_table_t *table)
{
    return table->selected < table->shown_count
               ? table->rows[table->shown[table->selected]]
               : (mce_json_t){0};
}

static mce_str_t
id_of(const mce_tui_table_t *table, mce_json_t row)
{
    return mce_json_get(row, table->listing->id_key).raw;
}

static bool
passes_filter(const mce_tui_table_t *table, mce_json_t row)
{
    mce_auto_buf mce_buf_t cell = MCE_BUF(TEXT_MAX_BYTES);
    mce_str_t rest = mce_str(table->filter);
    mce_str_t field;

    while (mce_str_next(&rest, ' ', &field)) {
        char word[sizeof(table->filter)];
        bool found = field.len == 0;

        mce_str_copy(word, sizeof(word), field);

        for (const mce_column_t *column = table->listing->columns;
             column->title != NULL && !found; column++)
        {
            (void) mce_listing_cell(&cell, column, row);
            found = strcasestr(mce_buf_str(&cell).data, word) != NULL;
        }

        if (!found) {
            return false;
        }
    }

    return true;
}

static int
compare_values(mce_json_t a, mce_json_t b)
{
    if (mce_json_type(a) == MCE_JSON_STRING
        || mce_json_type(a) == MCE_JSON_ARRAY) {
        return mce_str_cmp(a.raw, b.raw);
    }

    int64_t first = mce_json_int(a, 0);
    int64_t second = mce_json_int(b, 0);

    return (first > second) - (first < second);
}

/* "data" has the value of each row.  Equal ones keep their order. */
static int
compare_rows(const void *a, const void *b, void *data)
{
    const mce_json_t *values = data;
    size_t first = *(const size_t *) a;
    size_t second = *(const size_t *) b;
    int order = compare_values(values[first], values[second]);

    return order != 0 ? order : (first > second) - (first < second);
}

static void
sort(mce_tui_table_t *table)
{
    const char *key = table->listing->columns[table->sort_column - 1].key;
    mce_json_t *values = calloc(table->row_count + 1, sizeof(*values));

    if (values == NULL) {
        return;
    }

    for (size_t i = 0; i < table->row_count; i++) {
        values[i] = mce_json_get(table->rows[i], key);
    }

    qsort_r(table->shown, table->shown_count, sizeof(size_t), compare_rows,
            values);
    free(values);
}

static void
reverse(size_t *items, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        size_t item = items[i];

        items[i] = items[count - 1 - i];
        items[count - 1 - i] = item;
    }
}

static void
select_id(mce_tui_table_t *table, mce_str_t id)
{
    size_t count = table->shown_count;

    /* It has seldom moved far, so the search starts where it was. */
    for (size_t i = 0; id.len > 0 && i < count; i++) {
        size_t at = (table->selected + i) % count;

        if (mce_str_eq(id_of(table, table->rows[table->shown[at]]), id)) {
            table->selected = at;
            return;
        }
    }

    table->selected = MCE_MIN(table->selected, count - (count > 0));
}

static bool
arrange(mce_tui_table_t *table, mce_str_t selected_id)
{
    free(table->shown);
    table->shown = calloc(table->row_count + 1, sizeof(size_t));
    table->shown_count = 0;

    if (table->shown == NULL) {
        return false;
    }

    for (size_t i = 0; i < table->row_count; i++) {
        if (table->filter[0] == '\0' || passes_filter(table, table->rows[i])) {
            table->shown[table->shown_count++] = i;
        }
    }

    if (table->sort_column > 0) {
        sort(table);
    }

    if (table->reversed) {
        reverse(table->shown, table->shown_count);
    }

    select_id(table, selected_id);

    return true;
}

static bool
add_rows(mce_tui_table_t *table, mce_json_t rows)
{
    mce_json_t copy = {mce_arena_copy(&table->arena, rows.raw)};
    mce_json_iter_t iter = mce_json_iter(copy);
    mce_json_t row;

    for (size_t i = 0; mce_json_next(&iter, NULL, &row); i++) {
        if (!mce_arena_push(&table->arena, table->rows, table->row_count, row))
        {
            return false;
        }

        if (i < MEASURED_ROWS) {
            mce_listing_measure(table->listing, row, table->widths);
        }
    }

    return !table->arena.failed;
}

bool
mce_tui_table_replace(mce_tui_table_t *table, mce_json_t rows)
{
    char id[ID_SIZE];

    mce_str_copy(id, sizeof(id), id_of(table, mce_tui_table_selected(table)));

    /* The widths stay, so that columns do not jump as rows come and go. */
    mce_arena_free(&table->arena);
    table->rows = NULL;
    table->row_count = 0;

    bool added = add_rows(table, rows);

    return arrange(table, mce_str(id)) && added;
}

bool
mce_tui_table_append(mce_tui_table_t *table, mce_json_t rows)
{
    mce_str_t id = id_of(table, mce_tui_table_selected(table));
    bool added = add_rows(table, rows);

    return arrange(table, id) && added;
}

void
mce_tui_table_filter(mce_tui_table_t *table, mce_str_t words)
{
    mce_str_copy(table->filter, sizeof(table->filter),
                 mce_utf8_head(words, sizeof(table->filter) - 1));
    arrange(table, id_of(table, mce_tui_table_selected(table)));
}

static void
fit_columns(const mce_tui_table_t *table, int widths[MCE_LISTING_MAX_COLUMNS])
{
    memcpy(widths, table->widths, sizeof(table->widths));
    mce_listing_fit(table->listing, table->canvas.width, widths);
}

static void
sort_by_next_column(mce_tui_table_t *table)
{
    size_t count = mce_listing_column_count(table->listing);
    int widths[MCE_LISTING_MAX_COLUMNS];

    fit_columns(table, widths);

    do {
        table->sort_column = (table->sort_column + 1) % (count + 1);
    } while (table->sort_column > 0 && widths[table->sort_column - 1] == 0);
}

bool
mce_tui_table_act(mce_tui_table_t *table, mce_action_t action)
{
    if (action == MCE_DO_SORT) {
        sort_by_next_column(table);

    } else if (action == MCE_DO_REVERSE) {
        table->reversed = !table->reversed;

    } else {
        return mce_action_move(action, &table->selected,
                               table->shown_count - (table->shown_count > 0),
                               table->canvas.height - 1);
    }

    arrange(table, id_of(table, mce_tui_table_selected(table)));

    return true;
}

void
mce_tui_table_place(mce_tui_table_t *table, mce_canvas_t canvas)
{
    size_t height = (size_t) MCE_MAX(canvas.height - 1, 1);
    size_t last_top = table->shown_count - MCE_MIN(table->shown_count, height);

    table->canvas = canvas;
    table->top = MCE_MIN(table->top, MCE_MIN(table->selected, last_top));

    if (table->selected >= table->top + height) {
        table->top = table->selected + 1 - height;
    }
}

static void
draw_cell(mce_canvas_t cell, bool right, mce_tone_t tone, mce_str_t text)
{
    if (right) {
        mce_canvas_right(cell, cell.width, 0, tone, text);

    } else {
        mce_canvas_text(cell, 0, 0, tone, text);
    }
}

static void
draw_titles(const mce_tui_table_t *table, const int *widths)
{
    const mce_column_t *columns = table->listing->columns;
    int x = 0;

    for (size_t i = 0; columns[i].title != NULL; i++) {
        mce_canvas_t cell = mce_canvas_part(table->canvas, x, 0, widths[i], 1);
        mce_str_t title = mce_str(columns[i].title);
        bool sorted = table->sort_column == i + 1 && widths[i] > 0;

        draw_cell(cell, columns[i].right,
                  sorted ? MCE_TONE_HEADING : MCE_TONE_DIM, title);

        if (sorted) {
            mce_canvas_text(
                table->canvas,
                x + (columns[i].right ? widths[i] : (int) title.len), 0,
                MCE_TONE_HEADING,
                mce_str(table->reversed ? mce_glyph("↓", "v")
                                        : mce_glyph("↑", "^")));
        }

        x += widths[i] > 0 ? widths[i] + 2 : 0;
    }
}

static void
draw_row(const mce_tui_table_t *table, const int *widths, size_t index)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(TEXT_MAX_BYTES);
    const mce_column_t *columns = table->listing->columns;
    mce_canvas_t line = mce_canvas_part(
        table->canvas, 0, (int) (index - table->top) + 1, INT16_MAX, 1);
    bool selected = index == table->selected;
    int x = 0;

    if (selected) {
        mce_canvas_fill(line, MCE_TONE_SELECTED, " ");
    }

    for (size_t i = 0; columns[i].title != NULL; i++) {
        if (widths[i] == 0) {
            continue;
        }

        mce_tone_t tone = mce_listing_cell(&text, &columns[i],
                                           table->rows[table->shown[index]]);

        draw_cell(mce_canvas_part(line, x, 0, widths[i], 1), columns[i].right,
                  selected ? MCE_TONE_SELECTED : tone, mce_buf_str(&text));
        x += widths[i] + 2;
    }
}

void
mce_tui_table_draw(const mce_tui_table_t *table)
{
    size_t end = table->top + (size_t) MCE_MAX(table->canvas.height - 1, 0);
    int widths[MCE_LISTING_MAX_COLUMNS];

    fit_columns(table, widths);
    draw_titles(table, widths);

    for (size_t i = table->top; i < MCE_MIN(end, table->shown_count); i++) {
        draw_row(table, widths, i);
    }
}
