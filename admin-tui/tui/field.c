#include "tui/field.h"

#include <string.h>

#include "base/text.h"
#include "base/utf8.h"
#include "tui/binding.h"

void
mce_field_set(mce_field_t *field, mce_str_t text)
{
    mce_buf_truncate(&field->text, 0);
    mce_buf_append(&field->text, text);
    field->cursor = field->text.len;
}

static size_t
previous(const mce_field_t *field)
{
    size_t at = field->cursor - (field->cursor > 0);

    return mce_utf8_head(mce_buf_str(&field->text), at).len;
}

static size_t
next(const mce_field_t *field)
{
    mce_str_t text = mce_buf_str(&field->text);
    mce_str_t rest = mce_str_slice(text, field->cursor, text.len);
    uint32_t c;

    return field->cursor + mce_utf8_decode(rest, &c);
}

static size_t
word_start(const mce_field_t *field)
{
    size_t at = field->cursor;

    while (at > 0 && field->text.data[at - 1] == ' ') {
        at--;
    }

    while (at > 0 && field->text.data[at - 1] != ' ') {
        at--;
    }

    return at;
}

static void
cut(mce_field_t *field, size_t start, size_t end)
{
    mce_buf_t *text = &field->text;

    if (start < end) {
        memmove(text->data + start, text->data + end, text->len - end);
        mce_buf_truncate(text, text->len - (end - start));
        field->cursor = start;
    }
}

static void
insert(mce_field_t *field, uint32_t c)
{
    char bytes[4];
    size_t len = mce_utf8_encode(bytes, c);

    if (mce_buf_reserve(&field->text, len) != NULL) {
        char *at = field->text.data + field->cursor;

        memmove(at + len, at, field->text.len - field->cursor);
        memcpy(at, bytes, len);
        mce_buf_commit(&field->text, len);
        field->cursor += len;
    }
}

bool
mce_field_press(mce_field_t *field, uint32_t press)
{
    switch (press) {
    case MCE_PRESS_LEFT:
        field->cursor = previous(field);
        return true;

    case MCE_PRESS_RIGHT:
        field->cursor = next(field);
        return true;

    case MCE_PRESS_HOME:
    case MCE_PRESS_CTRL('A'):
        field->cursor = 0;
        return true;

    case MCE_PRESS_END:
    case MCE_PRESS_CTRL('E'):
        field->cursor = field->text.len;
        return true;

    case MCE_PRESS_BACKSPACE:
        cut(field, previous(field), field->cursor);
        return true;

    case MCE_PRESS_DELETE:
        cut(field, field->cursor, next(field));
        return true;

    case MCE_PRESS_CTRL('W'):
        cut(field, word_start(field), field->cursor);
        return true;

    case MCE_PRESS_CTRL('U'):
        cut(field, 0, field->cursor);
        return true;

    default:
        break;
    }

    if (press >= MCE_PRESS_UP || mce_text_is_control(press)) {
        return false;
    }

    insert(field, press);

    return true;
}

static void
append_shown(mce_buf_t *out, mce_str_t text, bool hidden)
{
    if (!hidden) {
        mce_display_append(out, text, false);
    }

    for (size_t i = 0; hidden && i < text.len; i++) {
        mce_buf_puts(out, (text.data[i] & 0xc0) == 0x80 ? "" : "*");
    }
}

void
mce_field_draw(const mce_field_t *field, mce_canvas_t canvas, mce_tone_t tone,
               bool hidden, bool focused)
{
    mce_auto_buf mce_buf_t shown = MCE_BUF(8 * MCE_FIELD_MAX_BYTES);
    mce_str_t text = mce_buf_str(&field->text);
    size_t cursor = focused ? field->cursor : 0;
    size_t start = 0;

    append_shown(&shown, mce_str_slice(text, 0, cursor), hidden);

    int x = mce_display_width(mce_buf_str(&shown));

    for (int width = 0; x > 0 && x >= canvas.width; x -= width) {
        mce_str_t rest = mce_str_slice(mce_buf_str(&shown), start, shown.len);

        start += mce_display_next(rest, &width).len;
    }

    append_shown(&shown, mce_str_slice(text, cursor, text.len), hidden);

    mce_canvas_fill(canvas, tone, " ");
    mce_canvas_text(canvas, 0, 0, tone,
                    mce_str_slice(mce_buf_str(&shown), start, shown.len));

    if (focused) {
        mce_terminal_place_cursor(canvas.x + x, canvas.y);
    }
}
