/* Named values: the arguments of a store operation, and its answer. */

#ifndef MCE_ROW_H
#define MCE_ROW_H

#include "base/str.h"

typedef enum {
    MCE_CELL_NUMBER,
    MCE_CELL_TEXT,
    MCE_CELL_BYTES
} mce_cell_type_t;

typedef struct {
    const char *name;
    mce_cell_type_t type;
    mce_str_t text;
    int64_t number;
} mce_cell_t;

typedef struct {
    const mce_cell_t *cells;
    size_t count;
} mce_row_t;

/* clang-format off */
#define MCE_NUMBER(name, n)  { name, MCE_CELL_NUMBER, .number = (int64_t) (n) }
#define MCE_TEXT(name, s)    { name, MCE_CELL_TEXT, .text = (s) }
#define MCE_BYTES(name, s)   { name, MCE_CELL_BYTES, .text = (s) }

#define MCE_ROW(...)                                                           \
    ((mce_row_t) {                                                             \
        (const mce_cell_t[]) { __VA_ARGS__ },                                  \
        sizeof((const mce_cell_t[]) { __VA_ARGS__ }) / sizeof(mce_cell_t) })
/* clang-format on */

/* A copy with its names and texts in one allocation, for free(); or NULL. */
mce_row_t *mce_row_copy(mce_row_t row);

/* NULL if there is none. */
const mce_cell_t *mce_row_find(const mce_row_t *row, const char *name);

/* Empty, or 0, if there is none. */
mce_str_t mce_row_text(const mce_row_t *row, const char *name);
int64_t mce_row_number(const mce_row_t *row, const char *name);

#endif /* MCE_ROW_H */
