/* Health, and the last four minutes as charts. */

#include <inttypes.h>

#include "tui/views.h"

#define SECONDS        240
#define CHART_MIN_ROWS 3
#define CHART_MAX_ROWS 14
#define EIGHTHS        8

static const struct {
    const char *key;
    const char *title;
    const char *unit;
    mce_tone_t tone;
} charts[] = {
    {"executions", "Executions a second", "", MCE_TONE_ACCENT},
    {"latency_ms", "Latency", " ms", MCE_TONE_KEYWORD},
    {"errors", "Errors a second", "", MCE_TONE_BAD},
};

#define CHART_COUNT ((int) MCE_COUNT(charts))

typedef struct {
    mce_panel_t panel;
    int64_t series[CHART_COUNT][SECONDS];
    int chart_rows;
} overview_t;

static void
update(mce_panel_t *panel, mce_json_t status)
{
    overview_t *overview = (overview_t *) panel;
    mce_json_t seconds = mce_json_get(status, "seconds");

    mce_report_status(mce_pager_clear(&panel->pager), status);

    for (int i = 0; i < CHART_COUNT; i++) {
        mce_json_iter_t iter =
            mce_json_iter(mce_json_get(seconds, charts[i].key));
        mce_json_t item;

        for (int at = 0; at < SECONDS && mce_json_next(&iter, NULL, &item);
             at++) {
            int64_t value = mce_json_int(item, 0);

            overview->series[i][at] = MCE_MIN(MCE_MAX(value, 0), INT32_MAX);
        }
    }
}

static void
place(mce_panel_t *panel, mce_canvas_t canvas)
{
    overview_t *overview = (overview_t *) panel;
    int wanted = mce_pager_wrap(&panel->pager, canvas.width - 4) + 2;
    int rows = (canvas.height - wanted) / CHART_COUNT;

    overview->chart_rows =
        MCE_MIN(MCE_MAX(rows, CHART_MIN_ROWS), CHART_MAX_ROWS);

    mce_pager_place(&panel->pager,
                    mce_canvas_inside(mce_canvas_part(
                        canvas, 0, 0, canvas.width,
                        canvas.height - CHART_COUNT * overview->chart_rows)));
}

static void
draw_bars(mce_canvas_t canvas, const int64_t *values, int count, int64_t peak,
          mce_tone_t tone)
{
    static const char *const blocks[] = {" ", "▁", "▂", "▃", "▄",
                                         "▅", "▆", "▇", "█"};
    static const char *const marks[] = {" ", ".", ".", ".", ":",
                                        ":", ":", "#", "#"};
    const char *const *glyphs = mce_display_is_utf8() ? blocks : marks;
    mce_auto_buf mce_buf_t line = MCE_BUF(4 * SECONDS);

    for (int y = 0; peak > 0 && y < canvas.height; y++) {
        mce_buf_truncate(&line, 0);

        for (int x = 0; x < count; x++) {
            /* Rounded up, so that no event is too small to see. */
            int64_t bar =
                (values[x] * canvas.height * EIGHTHS + peak - 1) / peak;
            int64_t part = bar - (canvas.height - 1 - y) * EIGHTHS;

            mce_buf_puts(&line, glyphs[MCE_MIN(MCE_MAX(part, 0), EIGHTHS)]);
        }

        mce_canvas_text(canvas, canvas.width - count, y, tone,
                        mce_buf_str(&line));
    }
}

static void
draw_chart(const overview_t *overview, int index, mce_canvas_t box)
{
    mce_canvas_t inside = mce_canvas_inside(box);
    int count = MCE_MIN(inside.width, SECONDS);
    const int64_t *values = overview->series[index] + SECONDS - count;
    const char *unit = charts[index].unit;
    mce_auto_buf mce_buf_t figures = MCE_BUF(256);
    int64_t peak = 0;

    for (int i = 0; i < count; i++) {
        peak = MCE_MAX(peak, values[i]);
    }

    mce_buf_printf(&figures, " now %" PRId64 "%s, peak %" PRId64 "%s in %d s ",
                   values[count - 1], unit, peak, unit, count);

    mce_canvas_box(box, MCE_TONE_DIM, mce_str(charts[index].title));
    mce_canvas_right(box, box.width - 2, 0, MCE_TONE_PLAIN,
                     mce_buf_str(&figures));
    draw_bars(inside, values, count, peak, charts[index].tone);
}

static void
draw(const mce_panel_t *panel)
{
    const overview_t *overview = (const overview_t *) panel;
    mce_canvas_t canvas = panel->canvas;
    int rows = overview->chart_rows;

    if (!panel->loaded) {
        mce_canvas_box(canvas, MCE_TONE_DIM, mce_str(panel->ops->title));
        mce_canvas_centre(canvas, canvas.height / 2, MCE_TONE_STRONG,
                          MCE_STR("Waiting for the helper."));
        return;
    }

    mce_pager_draw_boxed(&panel->pager, mce_str(panel->ops->title));

    for (int i = 0; i < CHART_COUNT; i++) {
        int y = canvas.height - (CHART_COUNT - i) * rows;

        draw_chart(overview, i,
                   mce_canvas_part(canvas, 0, y, canvas.width, rows));
    }
}

/* It has no operation: the console's heartbeat brings it the status. */
const mce_panel_ops_t mce_overview_view = {
    .title = "Overview",
    .size = sizeof(overview_t),
    .update = update,
    .place = place,
    .draw = draw,
};
