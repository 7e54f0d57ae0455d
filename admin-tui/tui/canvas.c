#include "tui/canvas.h"

#include "base/utf8.h"

/* More than the widest terminal can show. */
#define LINE_MAX_BYTES (16 * 1024)

const char *
mce_glyph(const char *utf8, const char *ascii)
{
    return mce_display_is_utf8() ? utf8 : ascii;
}

mce_canvas_t
mce_canvas_part(mce_canvas_t canvas, int x, int y, int width, int height)
{
    x = MCE_MAX(x, 0);
    y = MCE_MAX(y, 0);
    width = MCE_MIN(width, canvas.width - x);
    height = MCE_MIN(height, canvas.height - y);

    return (mce_canvas_t){canvas.x + x, canvas.y + y, MCE_MAX(width, 0),
                          MCE_MAX(height, 0)};
}

static int
make_inert(mce_buf_t *line, mce_str_t text)
{
    mce_display_append(line, mce_utf8_head(text, LINE_MAX_BYTES), false);

    return mce_display_width(mce_buf_str(line));
}

int
mce_canvas_text(mce_canvas_t canvas, int x, int y, mce_tone_t tone,
                mce_str_t text)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(LINE_MAX_BYTES);
    int columns_left = canvas.width - x;

    if (x < 0 || columns_left <= 0 || y < 0 || y >= canvas.height) {
        return x;
    }

    int width = make_inert(&line, text);

    if (width > columns_left) {
        mce_buf_truncate(
            &line, mce_display_clip(mce_buf_str(&line), columns_left - 1).len);
        mce_buf_puts(&line, mce_glyph("…", "~"));
    }

    mce_terminal_put(canvas.x + x, canvas.y + y, tone, mce_buf_str(&line));

    return x + MCE_MIN(width, columns_left);
}

int
mce_canvas_printf(mce_canvas_t canvas, int x, int y, mce_tone_t tone,
                  const char *fmt, ...)
{
    mce_auto_buf mce_buf_t text = MCE_BUF(4 * LINE_MAX_BYTES);
    va_list args;

    va_start(args, fmt);
    mce_buf_vprintf(&text, fmt, args);
    va_end(args);

    return mce_canvas_text(canvas, x, y, tone, mce_buf_str(&text));
}

int
mce_canvas_right(mce_canvas_t canvas, int end_x, int y, mce_tone_t tone,
                 mce_str_t text)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(LINE_MAX_BYTES);
    int x = end_x - make_inert(&line, text);

    x = MCE_MAX(x, 0);
    mce_canvas_text(mce_canvas_part(canvas, 0, 0, end_x, canvas.height), x, y,
                    tone, text);

    return x;
}

void
mce_canvas_centre(mce_canvas_t canvas, int y, mce_tone_t tone, mce_str_t text)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(LINE_MAX_BYTES);
    int x = (canvas.width - make_inert(&line, text)) / 2;

    mce_canvas_text(canvas, MCE_MAX(x, 0), y, tone, text);
}

void
mce_canvas_fill(mce_canvas_t canvas, mce_tone_t tone, const char *glyph)
{
    mce_auto_buf mce_buf_t line = MCE_BUF(LINE_MAX_BYTES);

    for (int x = 0; x < canvas.width; x++) {
        mce_buf_puts(&line, glyph);
    }

    for (int y = 0; y < canvas.height; y++) {
        mce_terminal_put(canvas.x, canvas.y + y, tone, mce_buf_str(&line));
    }
}

void
mce_canvas_box(mce_canvas_t canvas, mce_tone_t border, mce_str_t title)
{
    int right = canvas.width - 1;
    int bottom = canvas.height - 1;
    const char *across = mce_glyph("─", "-");
    const char *down = mce_glyph("│", "|");

    mce_canvas_fill(canvas, MCE_TONE_PLAIN, " ");
    mce_canvas_fill(mce_canvas_part(canvas, 0, 0, right, 1), border, across);
    mce_canvas_fill(mce_canvas_part(canvas, 0, bottom, right, 1), border,
                    across);
    mce_canvas_fill(mce_canvas_part(canvas, 0, 0, 1, bottom), border, down);
    mce_canvas_fill(mce_canvas_part(canvas, right, 0, 1, bottom), border, down);

    mce_canvas_text(canvas, 0, 0, border, mce_str(mce_glyph("╭", "+")));
    mce_canvas_text(canvas, right, 0, border, mce_str(mce_glyph("╮", "+")));
    mce_canvas_text(canvas, 0, bottom, border, mce_str(mce_glyph("╰", "+")));
    mce_canvas_text(canvas, right, bottom, border,
                    mce_str(mce_glyph("╯", "+")));

    mce_canvas_printf(mce_canvas_part(canvas, 1, 0, right - 2, 1), 0, 0,
                      MCE_TONE_HEADING, " %.*s ", MCE_STR_ARG(title));
}

mce_canvas_t
mce_canvas_inside(mce_canvas_t box)
{
    return mce_canvas_part(box, 2, 1, box.width - 4, box.height - 2);
}
