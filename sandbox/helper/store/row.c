#include "helper/store/row.h"

#include <stdlib.h>

/* Copies the text and a NUL to "*end", and moves that on. */
static mce_str_t
append(char **end, mce_str_t text)
{
    char *start = *end;

    if (text.len > 0) {
        memcpy(start, text.data, text.len);
    }

    start[text.len] = '\0';
    *end += text.len + 1;

    return (mce_str_t){start, text.len};
}

mce_row_t *
mce_row_copy(mce_row_t row)
{
    size_t size = sizeof(row) + row.count * sizeof(mce_cell_t);

    for (size_t i = 0; i < row.count; i++) {
        size += strlen(row.cells[i].name) + 1 + row.cells[i].text.len + 1;
    }

    mce_row_t *copy = malloc(size);

    if (copy == NULL) {
        return NULL;
    }

    mce_cell_t *cells = (mce_cell_t *) (copy + 1);
    char *end = (char *) (cells + row.count);

    for (size_t i = 0; i < row.count; i++) {
        cells[i] = row.cells[i];
        cells[i].name = append(&end, mce_str(row.cells[i].name)).data;
        cells[i].text = append(&end, row.cells[i].text);
    }

    *copy = (mce_row_t){cells, row.count};

    return copy;
}

const mce_cell_t *
mce_row_find(const mce_row_t *row, const char *name)
{
    for (size_t i = 0; row != NULL && i < row->count; i++) {
        if (strcmp(row->cells[i].name, name) == 0) {
            return &row->cells[i];
        }
    }

    return NULL;
}

mce_str_t
mce_row_text(const mce_row_t *row, const char *name)
{
    const mce_cell_t *cell = mce_row_find(row, name);

    return cell != NULL ? cell->text : MCE_STR_EMPTY;
}

int64_t
mce_row_number(const mce_row_t *row, const char *name)
{
    const mce_cell_t *cell = mce_row_find(row, name);

    return cell != NULL ? cell->number : 0;
}
