#include "tui/pager.h"

#define LINES_MAX_BYTES (128 << 20)

void
mce_pager_init(mce_pager_t *pager)
{
    *pager = (mce_pager_t){.document = MCE_DOCUMENT(MCE_PAGER_MAX_BYTES),
                           .arena = MCE_ARENA(LINES_MAX_BYTES)};
}

static void
forget_lines(mce_pager_t *pager)
{
    mce_arena_free(&pager->arena);
    pager->lines = NULL;
    pager->line_count = 0;
    pager->wrapped_width = 0;
}

mce_document_t *
mce_pager_clear(mce_pager_t *pager)
{
    forget_lines(pager);
    mce_document_free(&pager->document);

    return &pager->document;
}

static bool
may_break_after(char c)
{
    return mce_str_find_char(MCE_STR(" /?&("), c) != MCE_NOT_FOUND;
}

/*
 * Sets the line's length: to its end, or to the last word or character that
 * fits.  "hang" is where what follows on the same line of text should start.
 */
static void
fill_line(mce_line_t *line, const mce_document_t *document, int width,
          int *hang)
{
    mce_str_t text = mce_buf_str(&document->text);
    size_t at = line->start;
    size_t last_break = 0;
    bool hanging = false;

    for (int x = line->indent; at < text.len && text.data[at] != '\n';) {
        int needed = 0;
        size_t len =
            mce_display_next(mce_str_slice(text, at, text.len), &needed).len;

        if (x + needed > width && at > line->start) {
            at = last_break > 0 && text.data[at] != ' ' ? last_break : at;
            break;
        }

        /* Indented text hangs under its first word. */
        hanging |= (document->tones.data[at] & MCE_DOCUMENT_HANG) != 0;

        if (hanging && x < width / 2) {
            *hang = x;
        }

        hanging &= text.data[at] == ' ';

        if (may_break_after(text.data[at]) && x > width / 2) {
            last_break = at + 1;
        }

        at += len;
        x += needed;
    }

    line->len = at - line->start;
}

int
mce_pager_wrap(mce_pager_t *pager, int width)
{
    mce_str_t text = mce_buf_str(&pager->document.text);
    int hang = 0;

    if (width == pager->wrapped_width) {
        return (int) pager->line_count;
    }

    forget_lines(pager);
    pager->wrapped_width = width;

    for (size_t at = 0; at < text.len;) {
        mce_line_t line = {.start = at, .indent = hang};

        fill_line(&line, &pager->document, width, &hang);
        at += line.len;

        if (!mce_arena_push(&pager->arena, pager->lines, pager->line_count,
                            line)) {
            break;
        }

        if (at < text.len && text.data[at] == '\n') {
            hang = 0;
            at++;
        }
    }

    return (int) pager->line_count;
}

static size_t
last_top(const mce_pager_t *pager)
{
    size_t height = (size_t) pager->canvas.height;

    return pager->line_count - MCE_MIN(pager->line_count, height);
}

void
mce_pager_place(mce_pager_t *pager, mce_canvas_t canvas)
{
    pager->canvas = canvas;
    mce_pager_wrap(pager, canvas.width);
    pager->top = MCE_MIN(pager->top, last_top(pager));
}

bool
mce_pager_act(mce_pager_t *pager, mce_action_t action)
{
    mce_pager_wrap(pager, pager->canvas.width);

    return mce_action_move(action, &pager->top, last_top(pager),
                           pager->canvas.height - 1);
}

static void
draw_line(const mce_pager_t *pager, const mce_line_t *line, int y)
{
    mce_str_t text = mce_buf_str(&pager->document.text);
    const char *tones = pager->document.tones.data;
    size_t end = line->start + line->len;
    int x = line->indent;

    for (size_t start = line->start, at = start; start < end; start = at) {
        int tone = tones[start] & ~MCE_DOCUMENT_HANG;

        while (at < end && (tones[at] & ~MCE_DOCUMENT_HANG) == tone) {
            at++;
        }

        x = mce_canvas_text(pager->canvas, x, y, (mce_tone_t) tone,
                            mce_str_slice(text, start, at));
    }
}

void
mce_pager_draw(const mce_pager_t *pager)
{
    for (int y = 0; y < pager->canvas.height; y++) {
        size_t index = pager->top + (size_t) y;

        if (index < pager->line_count) {
            draw_line(pager, &pager->lines[index], y);
        }
    }
}

void
mce_pager_draw_boxed(const mce_pager_t *pager, mce_str_t title)
{
    mce_canvas_t inside = pager->canvas;
    mce_canvas_t box = {inside.x - 2, inside.y - 1, inside.width + 4,
                        inside.height + 2};
    mce_auto_buf mce_buf_t note = MCE_BUF(256);
    size_t below = last_top(pager) - pager->top;

    mce_canvas_box(box, MCE_TONE_DIM, title);
    mce_pager_draw(pager);

    if (below > 0) {
        mce_buf_printf(&note, " %zu more line%s ", below, below > 1 ? "s" : "");
    }

    if (pager->document.text.failed) {
        mce_buf_puts(&note, " cut at 1 MiB ");
    }

    mce_canvas_right(box, box.width - 2, box.height - 1, MCE_TONE_WARNING,
                     mce_buf_str(&note));
}
